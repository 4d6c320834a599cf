//! `rowferry init`, the examples in `--help`, and completions.

use super::documents::{complaints, parse};
use crate::support::session::{Session, VERSIONS};
use crate::support::{Database, Outcome, Workspace};

const PEOPLE: &str = "id,name\n1,Ada\n2,Bea\n";

fn rowferry(work: &Workspace, arguments: &[&str]) -> Outcome {
    let passwords = ["MYSQL_PASSWORD", "SOURCE_PASSWORD", "TARGET_PASSWORD"].map(|name| (name, Database::PASSWORD));
    work.execute(work.command(arguments).envs(passwords))
}

/// Writes a job, checks it and runs it. Gives what the run printed.
#[track_caller]
fn init_and_run(work: &Workspace, arguments: &[&str]) -> String {
    let written = rowferry(work, &[&["init", "--force"], arguments].concat()).exits(0, &["rowferry check job.toml"]);
    let job = std::fs::read_to_string(work.path("job.toml")).unwrap();
    assert!(!(written.stderr + &job).contains("hunter2"), "{job}");
    // Also with every key that it offers.
    let offered =
        Vec::from_iter(job.lines().skip_while(|line| !line.is_empty()).map(|line| line.trim_start_matches("# ")));
    for text in [&job, &offered.join("\n")] {
        assert_eq!(complaints(&parse(text)), [""; 0], "{text}");
    }
    rowferry(work, &["check", "job.toml"]).succeeds();
    rowferry(work, &["run", "job.toml"]).succeeds().stdout
}

#[test]
fn rows_go_through_mysql_and_every_format() {
    let (work, db) = (Workspace::new(), Database::new("DO 0"));
    let table = |name: &str| format!("{}/{name}", db.url(db.port));
    work.write("people.csv", PEOPLE);
    init_and_run(&work, &["people.csv", &table("a"), "--key", "id", "--mode", "upsert"]);
    init_and_run(&work, &[&table("a"), &table("b.`c")]);
    assert_eq!(db.rows("SELECT * FROM `b.``c` ORDER BY id"), ["1|Ada", "2|Bea"]);

    init_and_run(&work, &[&table("b.`c"), "parquet"]);
    init_and_run(&work, &["parquet", "orc", "--to-format", "orc"]);
    init_and_run(&work, &["orc", "one.jsonl.gz"]);
    init_and_run(&work, &["*.jsonl.gz", "tsv", "--to-format", "tsv"]);
    assert_eq!(init_and_run(&work, &["tsv", "print", "--to-format", "csv"]), PEOPLE);
    assert_eq!(init_and_run(&work, &["generate", "print"]).lines().count(), 100);
    let transactional = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/demo/orders");
    rowferry(&work, &["init", "--force", transactional, "print"]).succeeds();
    let job = std::fs::read_to_string(work.path("job.toml")).unwrap();
    work.run(&job).refuses(&["snapshot = \"all\""]);
    assert!(work.run(&job.replace("# snapshot", "snapshot")).succeeds().stdout.contains("back again"));
}

#[test]
fn rows_go_through_hive_and_hdfs() {
    let (work, mut hive) = (Workspace::new(), Session::new(VERSIONS[1]));
    hive.run("CREATE TABLE t (id string, name string) STORED AS ORC");
    let table = format!("{0},{0}/{1}.t", hive.metastore, hive.database);
    work.write("people.csv", PEOPLE);
    init_and_run(&work, &["people.csv", &table]);
    assert!(std::fs::read_to_string(work.path("job.toml")).unwrap().contains("\nmode = \"append\""));
    let described = hive.run("DESCRIBE FORMATTED t").join(" ");
    let folder = described.split_whitespace().skip_while(|word| *word != "Location:").nth(1).unwrap();
    for source in [&table, folder] {
        assert_eq!(init_and_run(&work, &[source, "print", "--to-format", "csv"]), PEOPLE);
    }
}

#[test]
fn a_path_stays_text_and_leads_to_the_same_file_from_anywhere() {
    let (work, name) = (Workspace::new(), "a\"'\\ ${HOME} $${x}\n[writer] # 客.csv");
    work.write(name, PEOPLE);
    assert_eq!(init_and_run(&work, &[name, "print", "--to-format", "csv"]), PEOPLE);

    work.write("jobs/printed.toml", rowferry(&work, &["init", name, "print", "--out", "-"]).succeeds().stdout);
    rowferry(&work, &["init", name, "print", "--out", "jobs/written.toml"]).succeeds();
    for job in ["jobs/printed.toml", "jobs/written.toml"] {
        assert!(rowferry(&work, &["run", job]).succeeds().stdout.contains("Bea"));
    }
}

#[test]
fn refusals_keep_files_and_show_no_password() {
    let work = Workspace::new();
    work.write("job.toml", "mine");
    for (arguments, phrase) in [
        ("generate print", "job.toml exists"),
        ("generate mysql://etl:hunter2@db/crm", "the target: it names no table"),
        ("generate mysql://etl@db/crm/t?password=hunter2", "takes no options"),
        ("generate etl:hunter2/x@db/crm/t", "no scheme"),
        ("postgres://etl:hunter2@db/crm/t print", "the source: this kind of URL"),
        ("hdfs://etl:hunter2@namenode/t print", "takes an account"),
        ("generate print mysql://etl:hunter2@db/crm/t", "one source and one target"),
        ("thrift://hms:9083 print", "DATABASE.TABLE"),
        ("generate mysql://etl@db/crm/t --mode upsrt", "did you mean \"upsert\""),
        ("generate one.csv --mode append", "create, overwrite"),
        ("generate print --key id", "only for a target in MySQL"),
        ("print generate", "only a target"),
        ("a.csv a.xlsx", "cannot write .xlsx files"),
        ("a.XLS print", "cannot read .XLS files"),
        ("a.csv a.avro.gz", "cannot write .avro files"),
        ("a.csv a.gz", "tells no format"),
    ] {
        let outcome = rowferry(&work, &Vec::from_iter(["init"].into_iter().chain(arguments.split(' '))));
        assert!(!outcome.refuses(&[phrase]).stderr.contains("hunter2"), "{arguments}");
    }
    assert_eq!(std::fs::read_to_string(work.path("job.toml")).unwrap(), "mine");
}

#[test]
fn every_command_shows_examples_with_flags_that_it_has() {
    let (work, mut commands) = (Workspace::new(), vec![Vec::<String>::new()]);
    while let Some(command) = commands.pop() {
        let help = work.execute(work.command(&[]).args(&command).arg("--help")).succeeds().stdout;
        let examples = Vec::from_iter(help.lines().filter_map(|line| line.strip_prefix("  rowferry ")));
        assert!(!examples.is_empty(), "{command:?} has no example");
        for example in examples {
            // The parser goes through the words in order, so it meets a wrong one first.
            let words = shlex::split(example.split(" > ").next().unwrap()).unwrap();
            assert!(work.execute(work.command(&[]).args(words).arg("--help")).succeeds().stdout.contains("Usage:"));
        }
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = listed.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help");
        commands.extend(names.map(|name| [command.clone(), vec![name.to_owned()]].concat()));
    }
}

#[test]
fn bash_completes_commands_flags_and_values() {
    let work = Workspace::new();
    work.write("completion", rowferry(&work, &["completions", "bash"]).succeeds().stdout);
    let script = r#"source "$0"; COMP_WORDS=(rowferry "$@"); COMP_CWORD=$#
        _rowferry rowferry "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    for (typed, completed) in [("veri", "verify"), ("run --rest", "--restart"), ("preview --format j", "jsonl")] {
        let mut bash = std::process::Command::new("bash");
        let output = bash.args(["-c", script]).arg(work.path("completion")).args(typed.split(' ')).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), completed);
    }
    for shell in ["zsh", "fish"] {
        assert!(rowferry(&work, &["completions", shell]).succeeds().stdout.contains("allow-extra"));
    }
}
