//! `map` and `script` in the sandbox. Their own crates test each function and conversion.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Database, Workspace, assert_rows_are_hives, fixture, hive_reader};

const MAP: &str = "[[transformer]]\nplugin = 'map'\n";
const SCRIPT: &str = "[[transformer]]\nplugin = 'script'\n";

fn people(work: &Workspace) -> String {
    work.rows(&["id int", "name string"], [json!([1, "Ada"]), json!([2, "Xi'an \\d"]), json!([0, "555-0100"])])
}

#[test]
fn a_variable_stays_a_value_in_an_expression_and_a_script() {
    let work = Workspace::new();
    let preview = |keys: String, value: &str| {
        work.execute(work.job_command("preview", &(people(&work) + &keys)).args(["-D", &format!("v={value}")]))
    };
    let second = [json!({"id": 2, "name": "Xi'an \\d"})];
    for filter in ["name = '${v}'", "name = r'${v}'", "name = e'${v}'"] {
        assert_eq!(preview(format!("{MAP}filter = \"{filter}\""), "Xi'an \\d").succeeds().rows(), second);
    }
    assert!(preview(format!("{MAP}filter = \"name = '${{v}}'\""), "' OR ''='").succeeds().rows().is_empty());
    preview(format!("{MAP}filter = 'id = ${{v}}'"), "1 OR TRUE").refuses(&["job.toml:7"]);
    assert_eq!(preview(format!("{MAP}filter = 'id = 1-${{v}} AND TRUE'"), "-1").succeeds().rows(), second);
    preview(format!("{MAP}set.day = '${{v}}'"), "2024-01-31").refuses(&["job.toml:7", "a date needs quotes"]);
    let script =
        format!("{SCRIPT}params.name = '${{v}}'\ncode = 'return `${{row.name}}` === params.name ? row : null'");
    assert_eq!(preview(script, "Xi'an \\d").succeeds().rows(), second);
}

#[test]
fn a_wrong_expression_is_refused_at_its_line_and_a_bad_row_is_named() {
    let work = Workspace::new();
    let preview = |keys: &str| work.preview(&(people(&work) + MAP + keys));
    preview("filter = 'id > 0'\nset.a = 'name + 1'").refuses(&["job.toml:8", "arithmetic needs numbers, not string"]);
    preview("set.a = '6 / id'").fails(&["rows/part, row 3, column a, value \"0\": division by zero"]);
    for long in ["id+".repeat(990), "1+".repeat(1990), "(".repeat(1900), "1 DIV ".repeat(300)] {
        preview(&format!("set.a = '{long}1'")).refuses(&["job.toml:7", "nests over 64 deep"]);
    }
    preview(&format!("filter = '{}id = 1'", "id = 7 OR ".repeat(600))).succeeds();
    preview(&format!("filter = '{}id = 1'", "id = 7 OR ".repeat(100_000))).refuses(&["list values with IN"]);
}

#[test]
fn a_slip_around_a_key_shows_no_part_of_it() {
    let work = Workspace::new();
    for keys in [
        format!("{MAP}set.a = 'hmac_sha256(name, ${{KEY}})'"),
        format!("{MAP}set.a = \"hmac_sha256(name '${{KEY}}')\""),
        format!("{MAP}set.a = \"hmac_sha256(name, unhex(upper('${{KEY}}')))\""),
        format!("{SCRIPT}params.key = '${{KEY}}'\ncode = 'return JSON.parse(params.key)'"),
    ] {
        let outcome = work.execute(work.job_command("preview", &(people(&work) + &keys)).env("KEY", "zqxw-vkjq.7731"));
        let said = outcome.stderr.to_lowercase();
        assert!(outcome.code > Some(0) && !said.contains("zqxw") && !said.contains("vkjq"), "{keys}: {said}");
    }
}

#[test]
fn what_is_made_from_a_sensitive_column_is_hidden() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id TINYINT, name TEXT)"));
    for set in ["set.id = 'CAST(name AS INT)'", "set.id = 'name'", "filter = 'CAST(name AS INT) > 0'"] {
        let job = people(&work) + MAP + set + "\n" + &db.writer("[settings]\nsensitive = 'name'\nreject_file = 'bad'");
        let said = work.run(&job).fails(&["row 1", "(sensitive)"]).stderr
            + &std::fs::read_to_string(work.path("bad")).unwrap();
        assert!(!said.contains("Ada"), "{said}");
    }
}

#[test]
fn beside_a_sensitive_column_a_script_says_only_its_own_words() {
    let work = Workspace::new();
    let preview =
        |code: &str| work.preview(&format!("{}{SCRIPT}code = {code:?}\n[settings]\nsensitive = 'name'", people(&work)));
    let said = preview("const s = row.name.toUpperCase(); console.log(s); throw new Error('bad ' + s)");
    assert!(!said.fails(&["row 1: line 1 of the script: (hidden"]).stderr.contains("ADA"));
    preview("throw new Error('too young')").fails(&["line 1 of the script: too young"]);
}

#[test]
fn a_script_leaves_hives_values_as_they_are() {
    let table = "h23_orc_zlib";
    let reader = hive_reader(table, fixture(table).join("table").to_str().unwrap());
    for code in ["return row", "return { ...row }"] {
        assert_rows_are_hives(
            table,
            &Workspace::new().preview(&format!("{reader}{SCRIPT}code = '{code}'")).succeeds().rows(),
        );
    }
}

#[test]
fn a_scripts_faults_give_their_line() {
    let work = Workspace::new();
    let preview = |code: &str, more: &str| {
        work.write("clean.js", code);
        work.preview(&format!("{}{SCRIPT}file = 'clean.js'\n{more}", people(&work)))
    };
    preview("if (!row.id)\n  throw new Error('no id');\nreturn row", "").fails(&["row 3: line 2 of clean.js: no id"]);
    preview("\n\nreturn row +;", "").refuses(&["job.toml:7: line 3 of clean.js: SyntaxError"]);
    preview("const f = () => 1 + f();\nreturn f()", "").fails(&["row 1: line 1 of clean.js: RangeError"]);
    preview("for (;;);", "[settings]\nplugin_timeout = 1").fails(&["plugin script was stopped after computing"]);
    preview("for (const all = []; ; ) all.push('x'.repeat(1e6))", "[settings]\nplugin_memory = '32MiB'")
        .fails(&["plugin script was stopped at its memory limit"]);
    let clock = preview("row.name = new Date().toISOString(); return row", "").succeeds().rows();
    assert!(clock[0]["name"].as_str().unwrap() > "2025" && clock[0]["name"] == clock[2]["name"]);
    work.preview(&format!("{}{SCRIPT}file = 'absent.js'", people(&work))).refuses(&["job.toml:7", "absent.js"]);
}

#[test]
fn the_report_has_each_plugins_time_and_memory() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT, name TEXT)"));
    let code = "code = 'globalThis.all ??= new Uint8Array(5e7); for (let i = 0; i < 1e6; i++); return row'\n";
    let report =
        work.run(&(people(&work) + MAP + "filter = 'id > 0'\n" + SCRIPT + code + &db.writer(""))).succeeds().report;
    let [reader, map, script, writer] = &report["plugins"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!([&reader["kind"], &map["name"], &script["name"], &writer["name"]], ["reader", "map", "script", "mysql"]);
    assert!(script["seconds"].as_f64() > Some(0.005) && script["seconds"].as_f64() < report["seconds"].as_f64());
    assert!(map["peak_memory"].as_u64() < Some(10 << 20) && script["peak_memory"].as_u64() > Some(50_000_000));
    assert_eq!((&report["rows_filtered"], &report["rows_written"]), (&json!(1), &json!(2)));
}

/// Expressions that mean the same in `map` and in MySQL.
struct Generator(Rng);

impl Generator {
    /// Fills `N`, `T` and `B` with a number, a text and a truth.
    fn fill(&mut self, kind: char, depth: u32) -> String {
        let (leaves, forms): (&[&str], &[&str]) = match kind {
            'N' => (
                &["a", "b", "d", "2", "-3", "0.25", "NULL"],
                &[
                    "(N + N)",
                    "(N - N)",
                    "(N * N)",
                    "(N % nullif(N, 0))",
                    "abs(N)",
                    "round(N, 1)",
                    "truncate(N, 1)",
                    "floor(N)",
                    "ceil(N)",
                    "coalesce(N, N)",
                    "least(N, N)",
                    "if(B, N, N)",
                    "CASE N WHEN N THEN N END",
                    "CASE WHEN B THEN N WHEN B THEN N ELSE N END",
                    "char_length(T)",
                    "instr(T, 'b')",
                ],
            ),
            'T' => (
                &["s", "'ab'", "'武b'", "''"],
                &[
                    "concat(T, T)",
                    "concat_ws('-', T, T)",
                    "substring(T, 2)",
                    "substring(T, -2, 1)",
                    "left(T, b)",
                    "right(T, 2)",
                    "lpad(T, 4, 'xy')",
                    "reverse(T)",
                    "replace(T, 'b', T)",
                    "substring_index(T, 'b', b)",
                    "nullif(T, T)",
                    "md5(T)",
                ],
            ),
            _ => (
                &["TRUE", "(a > b)", "(s IS NULL)"],
                &[
                    "(B AND B)",
                    "(B OR B)",
                    "(NOT B)",
                    "(N < N)",
                    "(N = N)",
                    "(N <=> N)",
                    "(N BETWEEN N AND N)",
                    "(N IN (N, 2, N))",
                    "(N NOT IN (1, N))",
                    "(B IS NOT TRUE)",
                    "(T LIKE '_b%')",
                    "(T = T)",
                ],
            ),
        };
        if depth == 0 || self.0.u8(..5) == 0 {
            return self.0.choice(leaves).unwrap().to_string();
        }
        let form = self.0.choice(forms).unwrap();
        let is_letter =
            |at: Option<usize>| at.and_then(|at| form.as_bytes().get(at)).is_some_and(u8::is_ascii_alphabetic);
        let part = |(at, sign): (usize, char)| match "NTB".contains(sign)
            && !is_letter(at.checked_sub(1))
            && !is_letter(Some(at + 1))
        {
            true => self.fill(sign, depth - 1),
            false => sign.to_string(),
        };
        form.char_indices().map(part).collect()
    }
}

#[test]
fn random_expressions_agree_with_mysql() {
    let (work, mut random) = (Workspace::new(), Rng::with_seed(7));
    let db =
        Database::new("CREATE TABLE t (n INT KEY, a BIGINT, b INT, d DECIMAL(6,2), s VARCHAR(9) COLLATE utf8mb4_bin)");
    let rows = Vec::from_iter((0..40).map(|n| {
        let (a, b, d) =
            (random.i64(-50..50), random.i32(-2..3), format!("{:.2}", f64::from(random.i32(-999..999)) / 100.0));
        let cells = [json!(a), json!(b), json!(d), json!(random.choice(["", "b", "abab", "武汉b"]))];
        Value::from_iter(
            [json!(n)].into_iter().chain(cells.map(|cell| if random.u8(..5) == 0 { Value::Null } else { cell })),
        )
    }));
    let reader = work.rows(&["n int", "a bigint", "b int", "d decimal(6,2)", "s string"], rows);
    work.run(&(reader.clone() + &db.writer(""))).succeeds();
    db.execute("SET NAMES utf8mb4 COLLATE utf8mb4_bin");

    let mut generator = Generator(random);
    let expressions = Vec::from_iter("NTB".chars().cycle().take(600).map(|kind| (kind, generator.fill(kind, 3))));
    let set = String::from_iter((0..).zip(&expressions).map(|(index, (_, sql))| format!("set.e{index} = {sql:?}\n")));
    let ours = work.preview(&(reader + MAP + &set)).succeeds().rows();
    for (index, (kind, sql)) in expressions.iter().enumerate() {
        let plain = |text: String| match kind {
            'N' if text.contains('.') => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
            _ => text,
        };
        let spell = |row: &Value| match &row[format!("e{index}")] {
            Value::Null => "NULL".to_owned(),
            Value::Bool(truth) => u8::from(*truth).to_string(),
            other => other.as_str().map_or(other.to_string(), str::to_owned),
        };
        let theirs = db.rows(&format!("SELECT {sql} FROM t ORDER BY n")).into_iter().map(plain);
        let theirs = theirs.map(|text| if text == "-0" { "0".to_owned() } else { text });
        assert_eq!(Vec::from_iter(ours.iter().map(spell).map(plain)), Vec::from_iter(theirs), "{sql}");
    }
}
