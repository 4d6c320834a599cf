//! Every job in `examples/`, run in a copy of that folder.

use std::collections::BTreeSet;
use std::path::Path;

use walkdir::WalkDir;

use crate::support::{Database, Service, Workspace, plugin, repository};

/// With the test's own database and account in place of `demo` and `root`. Gives the jobs' names.
fn copy_examples(examples: &Path, work: &Workspace, db: &Database) -> BTreeSet<String> {
    let mut jobs = BTreeSet::new();
    let entries = WalkDir::new(examples).into_iter().filter_entry(|entry| entry.file_name() != "out");
    for file in entries.map(Result::unwrap).filter(|entry| entry.file_type().is_file()) {
        let name = file.path().strip_prefix(examples).unwrap().to_str().unwrap();
        let text = std::fs::read_to_string(file.path()).unwrap_or_default();
        if name.ends_with(".toml") && text.contains("[reader]") || name.ends_with(".json") && text.contains("\"job\"") {
            let text = text.replace("root", &db.name).replace("/demo\"", &format!("/{}\"", db.name));
            work.write(name, text);
            jobs.insert(name.to_owned());
        } else {
            work.copy(file.path(), name);
        }
    }
    jobs
}

#[test]
fn every_job_runs() {
    run_every_job(&repository("examples"));
}

pub fn run_every_job(examples: &Path) {
    let (work, db) = (Workspace::new(), Database::new("DO 0"));
    let service = Service::new(|request, _| {
        let body = if request.path == "/people" { r#"{"pages": 1}"# } else { r#"[{"id": 1, "name": "Ada"}]"# };
        ("200 OK".into(), body.into())
    });
    let mut untried = copy_examples(examples, &work, &db);
    let mut execute = |verb: &str, job: &str, more: &[&str]| {
        untried.remove(job);
        let mut command = work.command(&[verb, job]);
        command.args(more).env("MYSQL_PASSWORD", Database::PASSWORD).env("MYSQL_PORT", db.port.to_string());
        work.execute(command.env("service", &service.url)).succeeds().stdout
    };

    execute("run", "demo/job.toml", &[]);
    assert_eq!(db.value("SELECT customer, amount, source FROM orders WHERE id = 2"), "changed|102.25|hive");

    let printed = execute("run", "jobs/generate.toml", &["-D", "rows=3"]);
    assert!(printed.starts_with("id,city,amount\n1,") && printed.lines().count() == 4, "{printed}");

    execute("run", "jobs/export-parquet.toml", &[]);
    let exported = work.preview("[reader]\nplugin = 'parquet'\npath = 'jobs/out/orders'").succeeds().rows();
    assert_eq!(exported.len().to_string(), db.value("SELECT COUNT(*) FROM orders"));

    execute("run", "jobs/mirror.toml", &[]);
    db.execute("UPDATE prices SET price = 0 WHERE sku = 'A-1'; INSERT INTO prices VALUES ('C-1', 'Gone', 9)");
    execute("run", "jobs/mirror.toml", &[]);
    let prices = ["A-1|Tea|4.50", "A-2|Coffee, ground|7.25", "B-1|Cocoa|NULL", "B-2|Rice|2.10"];
    assert_eq!(db.rows("SELECT * FROM prices ORDER BY sku"), prices);

    let variables = [format!("-Dpassword={}", Database::PASSWORD), format!("-Dport={}", db.port)];
    assert_eq!(execute("run", "jobs/datax.json", &[&variables[0], &variables[1]]), "A-1\t4.50\nA-2\t7.25\n");

    let mut with_plugin = |name: &str, verb: &str| {
        let folder = Path::new("plugins/rust").join(name).display().to_string();
        work.copy(plugin(name), &format!("{folder}/plugins/{name}.wasm"));
        execute(verb, &format!("{folder}/job.toml"), &[])
    };
    assert!(with_plugin("email-domain", "preview").contains("| example.org "));
    assert!(with_plugin("fixed-width", "preview").contains("| 2024-02-29 |"));
    assert!(with_plugin("http-reader", "preview").contains("| Ada "));
    with_plugin("http-writer", "run");
    assert!(service.take_requests().iter().any(|request| request.path == "/rows" && request.body.contains("Bea")));

    assert!(untried.is_empty(), "add these jobs to this test: {untried:?}");
}
