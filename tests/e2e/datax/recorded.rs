//! The jobs in `fixtures/datax`, unchanged and converted, against what DataX gave for them.

use super::{Site, finish, fixture, repository, sorted};
use crate::support::Outcome;

/// A `datax-output*.txt`.
struct Recording {
    folder: &'static str,
    text: String,
}

impl Recording {
    fn new(folder: &'static str, file: &str) -> Self {
        Self { folder, text: std::fs::read_to_string(fixture(folder).join(file)).unwrap() }
    }

    fn of(folder: &'static str) -> Self {
        Self::new(folder, "datax-output.txt")
    }

    #[track_caller]
    fn but(self, theirs: &str, ours: &str) -> Self {
        assert!(self.text.contains(theirs), "{theirs}");
        Self { text: self.text.replace(theirs, ours), ..self }
    }

    fn field(&self, label: &str) -> &str {
        self.text.lines().find_map(|line| line.strip_prefix(label)).unwrap()
    }

    /// The lines of the summary, what the rows are from, and the rows.
    fn parts(&self) -> (Vec<&str>, &str, Vec<&str>) {
        let mut lines = self.text.lines().skip(2).peekable();
        let summary = std::iter::from_fn(|| lines.next_if(|line| !line.starts_with('#'))).collect();
        (summary, &lines.next().unwrap()[2..], lines.collect())
    }

    fn site(&self) -> Site {
        let is_the_benchmarks = self.folder.starts_with('1');
        let schema = if is_the_benchmarks {
            repository("tests/bench/workload/profiles.sql")
        } else {
            fixture(self.folder).join("setup.sql")
        };
        let mut site = Site::new(&std::fs::read_to_string(schema).unwrap_or_default());
        if self.folder.starts_with('3') {
            // Its own TRUNCATE needs more than the row grants.
            site.db.execute(&format!("GRANT DROP ON dst TO {}", site.db.name));
        }
        site.set(&[("dir", fixture(self.folder).to_str().unwrap())]);
        for (name, value) in self.field("# extra variables:").split(" -D").filter_map(|pair| pair.split_once('=')) {
            site.set(&[(name, value.trim_matches('\''))]);
        }
        site
    }

    fn job(&self) -> String {
        fixture(self.folder).join("job.json").display().to_string()
    }

    #[track_caller]
    fn assert_result(&self, site: &Site, outcome: Outcome) -> Outcome {
        let outcome = outcome.exits(self.field("# exit code: ").parse().unwrap(), &[]);
        match self.parts() {
            (_, query, rows) if query.starts_with("select") => {
                assert_eq!(site.db.rows(query), Vec::from_iter(rows[1..].iter().map(|row| row.replace('\t', "|"))));
            }
            (_, "standard output", rows) => {
                assert_eq!(Vec::from_iter(outcome.stdout.lines().filter(|line| line.contains('\t'))), rows);
            }
            (_, _, rows) => assert_eq!(site.lines_written(), sorted(rows)),
        }
        outcome
    }

    #[track_caller]
    fn assert_met(&self) {
        let site = self.site();
        let outcome = self.assert_result(&site, finish(&site.work, site.command(&self.job()).spawn().unwrap()));
        let ending = outcome.stdout.lines().skip_while(|line| !line.starts_with("读出记录总数"));
        assert_eq!(Vec::from_iter(ending), self.parts().0);

        let mut site = self.site();
        site.work
            .write("job.toml", site.work.execute(&mut site.work.command(&["convert", &self.job()])).succeeds().stdout);
        // In TOML, a variable must be set even to stay as it is written.
        site.set(&[("unset", "${unset}")]);
        self.assert_result(&site, site.rowferry(&["run", "job.toml"]));
    }
}

#[test]
fn orc_to_mysql() {
    // DataX had 20,000 rows. These are pyarrow's figures for the fixture's 120.
    let fewer = Recording::of("1-orc-to-mysql").but("   20000\n", "     120\n");
    fewer
        .but("20000\t1001780591.6245\t2020-09-13 14:17:06\t17995", "120\t5856998.4202\t2020-09-18 02:34:20\t106")
        .assert_met();
}

#[test]
fn hive_text_upsert() {
    Recording::of("2-hive-text-upsert").assert_met();
}

#[test]
fn dolphinscheduler_with_its_microseconds() {
    Recording::of("3-dolphinscheduler").but("03.123000", "03.123456").assert_met();
}

#[test]
fn shards_to_hive_with_their_nulls() {
    Recording::of("4-shards-to-hive").but("1\t\t\t", "1\t\\N\t\\N\t").assert_met();
}

#[test]
fn string_transformers() {
    // It has a dirty row, and no errorLimit.
    let recording = Recording::of("5-string-transformers");
    let summary = recording.parts().0.join("\n") + "\n";
    Recording::of("5-string-transformers").but("exit code: 0", "exit code: 1").but(&summary, "").assert_met();

    let site = recording.site();
    site.work.write("site.toml", "[settings]\nmax_rejects = 1");
    let run = site.command(&recording.job()).env("ROWFERRY_CONFIG", "site.toml").spawn().unwrap();
    assert!(recording.assert_result(&site, finish(&site.work, run)).stdout.ends_with(&summary));
}

#[test]
fn groovy_is_refused_by_name() {
    let recording = Recording::of("6-filter-groovy");
    let site = recording.site();
    let refusal = ["job.json:20: the transformer dx_groovy is not supported", "`script`", "`map`"];
    finish(&site.work, site.command(&recording.job()).spawn().unwrap()).fails(&refusal);
    site.rowferry(&["run", &recording.job()]).refuses(&refusal);
    site.rowferry(&["convert", &recording.job()]).refuses(&refusal);
    assert!(!site.work.path("out").exists());
}

#[test]
fn the_filters_before_that_groovy() {
    let recording = Recording::of("6-filter-groovy");
    let (site, text) = (recording.site(), std::fs::read_to_string(recording.job()).unwrap());
    let mut job: serde_json::Value = serde_json::from_str(&text).unwrap();
    job["job"]["content"][0]["transformer"].as_array_mut().unwrap().pop();
    let (summary, _, rows) = recording.parts();
    assert!(site.launch(&job).succeeds().stdout.ends_with(&(summary.join("\n") + "\n")));
    // The Groovy puts a column in upper case, and adds one.
    assert_eq!(site.lines_written(), sorted(rows.iter().map(|row| row.rsplit_once("||").unwrap().0.to_lowercase())));
}

#[test]
fn lenient_stream() {
    Recording::of("7-lenient-stream").assert_met();
}

/// February 31 is a sixth dirty row of the eight, which takes them past the recorded limit of 0.7.
#[test]
fn dirty_rows_under_and_over_the_limit() {
    let corrected = |file| Recording::new("8-dirty-rows", file).but("6\troll\t2024-03-02\n", "");
    corrected("datax-output.txt").but("limit=0.7", "limit=0.75").but("   5\n", "   6\n").assert_met();
    corrected("datax-output-over-limit.txt").assert_met();
    corrected("datax-output-over-limit.txt").but("limit=0.5", "limit=0.7").assert_met();
}
