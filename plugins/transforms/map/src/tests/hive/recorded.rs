//! The answers that real Hive gave. The tests of `map` compare it with them, and `tests/e2e`
//! asks Hive again.
//!
//! Each file beside this one has a table and its cases, with tabs between cells:
//!
//! ```text
//! columns  i int    s string
//! row      7        NULL
//!
//! i / 3 * 3
//!     2.3  double  7.0     The type, and each row's value or the one that all rows have. Or `error`.
//!     1.2  …               Only if it is another answer.
//!     map  bad rows 1 2    Only if `map` does not simply agree.
//!     why  …               Needed where it gives a value that neither version does.
//! ```
//!
//! To add a case, write its first line. Each test then prints the lines that it misses.
//! Never pad with an empty filler: Hive 1.2 then loops for ever.

/// The newer comes first.
pub const VERSIONS: [&str; 2] = ["2.3", "1.2"];

pub struct Table {
    pub name: String,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
    pub cases: Vec<Case>,
}

#[derive(Default)]
pub struct Case {
    pub sql: String,
    /// The cells of each version's line.
    pub answers: [Vec<String>; 2],
    pub verdict: String,
    pub why: String,
}

pub fn tables(folder: &str) -> Vec<Table> {
    let mut paths = Vec::from_iter(std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "tsv"));
    paths.sort();
    assert!(!paths.is_empty());
    let table = |path: &std::path::PathBuf| {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let mut table = Table { name, columns: Vec::new(), rows: Vec::new(), cases: Vec::new() };
        for line in std::fs::read_to_string(path).unwrap().lines().filter(|line| !line.is_empty()) {
            let cells = Vec::from_iter(line.trim_start_matches('\t').split('\t').map(str::to_owned));
            match (&*cells[0], cells[1..].to_vec(), table.cases.last_mut()) {
                ("columns", columns, _) => table.columns = columns,
                ("row", row, _) => table.rows.push(row),
                ("2.3", answer, Some(case)) => case.answers = [answer.clone(), answer],
                ("1.2", answer, Some(case)) => case.answers[1] = answer,
                ("map", verdict, Some(case)) => case.verdict = verdict.concat(),
                ("why", why, Some(case)) => case.why = why.concat(),
                _ => table.cases.push(Case { sql: line.to_owned(), ..Case::default() }),
            }
        }
        table
    };
    paths.iter().map(table).collect()
}

impl Case {
    /// Those that are not errors, each as its type and its values.
    pub fn given(&self) -> impl Iterator<Item = (&String, &[String])> {
        self.answers.iter().filter_map(|answer| answer.split_first()).filter(|(_, values)| !values.is_empty())
    }

    /// What its `map` line should say of these values, of which None is a bad row.
    pub fn judge(&self, values: &[Option<String>], data_type: &str) -> Vec<String> {
        let is_hives = |row: usize, ours: &str| {
            self.given().any(|(hives_type, hives)| {
                let hives = hives.get(row).unwrap_or(&hives[0]);
                self.is_same(ours, data_type, if hives_type.starts_with("char") { hives.trim_end() } else { hives })
            })
        };
        let list = |words: &str, is_listed: &dyn Fn(usize) -> bool| {
            let rows =
                String::from_iter((0..values.len()).filter(|&row| is_listed(row)).map(|row| format!(" {}", row + 1)));
            (!rows.is_empty()).then(|| words.to_owned() + &rows)
        };
        let bad = list("bad rows", &|row| values[row].is_none());
        let different = list("differs in rows", &|row| values[row].as_ref().is_some_and(|ours| !is_hives(row, ours)));
        bad.into_iter().chain(different).collect()
    }

    fn is_same(&self, ours: &str, data_type: &str, hives: &str) -> bool {
        let plain = |number: &str| match number.contains('.') {
            true => number.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => number.to_owned(),
        };
        let escaped = |text: &str| text.replace('\\', r"\\").replace('\n', r"\n").replace('\r', r"\r");
        let float = |text: &str| text.parse().ok().map(f32::to_bits);
        let double = |text: &str| text.parse().ok().map(f64::to_bits);
        // Java itself leaves the last bit of these to the machine.
        let slack = u64::from(["exp(", "ln(", "log10(", "pow"].iter().any(|name| self.sql.starts_with(name)));
        match data_type.split('(').next().unwrap() {
            _ if ours == "NULL" || hives == "NULL" => ours == hives,
            "decimal" => plain(ours) == plain(hives),
            "float" => float(ours) == float(hives),
            "double" => double(ours).zip(double(hives)).is_some_and(|(ours, hives)| ours.abs_diff(hives) <= slack),
            "char" => escaped(ours.trim_end()) == hives.trim_end(),
            _ => escaped(ours) == hives,
        }
    }
}
