//! No secret reaches a message.

use serde_json::{Value, json};

use crate::support::{Database, Outcome, Workspace, plugin};

/// SQL, JSON and URLs each escape it in their own way.
const TRICKY: &str = r#"Zq7'xW4\p "k9@Lm2%"#;
const PLAIN: &str = "zq7xw4-pk9lm2";

fn one_row(work: &Workspace) -> String {
    work.rows(&["phone string"], [json!(["13812345678"])])
}

#[track_caller]
fn assert_hides(text: &str) {
    assert!(!["zq7", "xw4", "lm2"].iter().any(|part| text.to_lowercase().contains(part)), "{text}");
}

#[track_caller]
fn execute(work: &Workspace, verb: &str, job: &str, flags: &[&str], variable: (&str, &str)) -> Outcome {
    let outcome = work.execute(work.job_command(verb, job).args(flags).env(variable.0, variable.1));
    let said = format!("{}{}{}", outcome.stdout, outcome.stderr, outcome.report);
    // The folder's name is random.
    assert_hides(&said.replace(work.path("").to_str().unwrap(), ""));
    outcome
}

#[test]
fn a_miswritten_expression_does_not_show_its_key() {
    let work = Workspace::new();
    for expression in [
        "hmac_sha256(phone, ${KEY})",
        "hmac_sha256(phone ${KEY})",
        "hmac_sha256(phone '${KEY}')",
        "hmac_sha256(phone, '${KEY})",
        "hmac_sha256(phone, ${KEY}')",
        "hmac_sha256(phone, `${KEY}`)",
        "hmac_sha256(phone, '${KEY}'",
        "hmac_sha256('${KEY}')",
        "hmac_sha265(phone, '${KEY}')",
        "${KEY}",
    ] {
        for variable in [("KEY", PLAIN), ("KEY", "Zq7xW4pk9Lm2'\\"), ("K", PLAIN)] {
            let set = format!("set = {{ phone = \"{}\" }}", expression.replace("KEY", variable.0));
            let job = format!("{}[[transformer]]\nplugin = 'map'\n{set}\n[writer]\nplugin = 'print'", one_row(&work));
            execute(&work, "run", &job, &["-v", "--log-format", "json"], variable).refuses(&["job.toml:"]);
        }
    }
}

#[test]
fn a_value_in_the_wrong_key_shows_as_its_variable() {
    let work = Workspace::new();
    work.write("site.toml", "[settings]\nmemory = '${V}'");
    for rest in [
        "[settings]\nchannels = '${V}'",
        "[settings]\ntime_zone = '${V}'",
        "[settings]\nspill_dir = '${V}'",
        "[[transformer]]\nplugin = '${V}'",
        "[[transformer]]\nplugin = 'map'\nselect = ['${V}']",
    ] {
        let job = format!("{}{rest}\n[writer]\nplugin = 'print'", one_row(&work));
        let outcome = execute(&work, "run", &job, &[], ("V", TRICKY)).refuses(&["job.toml:", "${V}"]);
        assert!(outcome.report["error"].as_str().unwrap().contains("${V}"));
    }
    let mut preview = work.job_command("preview", &one_row(&work));
    let outcome = work.execute(preview.env("ROWFERRY_CONFIG", "site.toml").env("V", TRICKY));
    assert_hides(&outcome.refuses(&["site.toml:2", "${V}"]).stderr);
}

#[test]
fn what_the_server_quotes_and_check_prints_is_hidden() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (phone VARCHAR(20) KEY)"));
    // The server quotes 80 characters, so that the padding cuts the value short.
    for padding in [0, 58] {
        let statement = format!("pre_sql = \"DO 1 oops {}'${{V}}'\"", "-".repeat(padding));
        execute(&work, "run", &(one_row(&work) + &db.writer(&statement)), &[], ("V", "Zq7xW4pk9Lm2aaaa'bbbb"))
            .fails(&["pre_sql", "${V}"]);
    }
    let job = one_row(&work) + &db.writer("mode = 'mirror'\nwhere = \"phone <> '${V}'\"");
    let plan = execute(&work, "check", &job, &[], ("V", TRICKY)).succeeds().stdout;
    assert!(plan.contains("phone <> '${V}'"), "{plan}");
}

#[test]
fn bad_rows_hold_no_secret_in_the_reject_file_or_the_progress() {
    let db = Database::new("CREATE TABLE t (id INT KEY, tag VARCHAR(30) UNIQUE, pin TINYINT)");
    let work = Workspace::new();
    let job = work.rows(&["id int"], (1..4).map(|id| json!([id])))
        + "[[transformer]]\nplugin = 'map'\nset = { tag = \"'${KEY}'\", pin = \"IF(id = 3, '${KEY}', '1')\" }\n"
        + &db.administrators_writer("[settings]\nmax_rejects = 2\nreject_file = 'bad.jsonl'");
    let listed = execute(&work, "check", &job, &["--data"], ("KEY", TRICKY)).succeeds().stdout;
    assert!(listed.contains("column pin, value \"${KEY}\""), "{listed}");

    // It fails at its end, so that its progress stays.
    execute(&work, "run", &job.replace("[settings]", "post_sql = 'oops'\n[settings]"), &[], ("KEY", TRICKY)).fails(&[]);
    assert_eq!(db.rows("SELECT tag FROM t"), [TRICKY]);
    let lines = std::fs::read_to_string(work.path("bad.jsonl")).unwrap();
    let tags = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["values"]["tag"].clone());
    assert_eq!(Vec::from_iter(tags), ["${KEY}", "${KEY}"]);
    assert_hides(&lines);
    let progress = db.value("SELECT body FROM _rowferry_progress");
    assert!(progress.contains("Duplicate entry '${KEY}'"), "{progress}");
}

#[test]
fn a_bad_row_keeps_a_value_that_a_plain_variable_has_too() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (city CHAR(2))"));
    let job = work.rows(&["city string"], [json!(["Shanghai"])])
        + "[[transformer]]\nplugin = 'map'\nfilter = \"city <> '${REGION}'\"\n"
        + &db.writer("[settings]\nmax_rejects = 1\nreject_file = 'bad.jsonl'");
    execute(&work, "run", &job, &[], ("REGION", "shanghai")).succeeds();
    let line: Value = serde_json::from_str(&std::fs::read_to_string(work.path("bad.jsonl")).unwrap()).unwrap();
    assert_eq!([&line["value"], &line["values"]["city"]], ["Shanghai"; 2]);
}

#[test]
fn a_plugins_log_and_warnings_are_hidden() {
    let work = Workspace::new();
    let job = format!(
        "{}[[transformer]]\nplugin = {:?}\nact = 'look around'\ngrants.env = 'V'\n[writer]\nplugin = 'print'",
        one_row(&work),
        plugin("unruly")
    );
    execute(&work, "run", &job, &[], ("V", TRICKY)).exits(0, &[r#"sees [("V", "${V}")]"#]);

    let job = one_row(&work) + "[writer]\nplugin = 'print'\n[settings]\nmetrics_address = '${V}'";
    let warnings = execute(&work, "run", &job, &[], ("V", PLAIN)).succeeds().report["warnings"].to_string();
    assert!(warnings.contains("${V} cannot be listened on"), "{warnings}");
}

#[test]
fn a_password_file_and_a_datax_password_are_hidden() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (phone TEXT)"));
    // A wrong statement makes the server repeat the password.
    db.execute(&format!("CREATE TABLE kept AS SELECT '{}' AS word", Database::PASSWORD));
    let statement = "SET SESSION time_zone = (SELECT word FROM kept)";
    let assert_hidden = |outcome: Outcome, label: &str| {
        assert!(outcome.stderr.contains(label) && !outcome.stderr.contains("hunter2"), "{}", outcome.stderr);
    };
    work.write("password", Database::PASSWORD);
    let url = format!("mysql://{0}@127.0.0.1:{1}/{0}", db.name, db.port);
    let writer = Database::writer_at(&url, &format!("password_file = 'password'\npre_sql = '{statement}'"));
    assert_hidden(work.run(&(one_row(&work) + &writer)), "${password_file}");

    let connection = json!([{"jdbcUrl": format!("jdbc:mysql://127.0.0.1:{}/{}", db.port, db.name), "table": ["t"]}]);
    let reader = json!({"column": [{"type": "string", "value": "1"}], "sliceRecordCount": 1});
    let writer = json!({
        "username": db.name, "password": "${pwd}", "column": ["phone"], "preSql": [statement], "connection": connection,
    });
    let content = json!({
        "reader": {"name": "streamreader", "parameter": reader},
        "writer": {"name": "mysqlwriter", "parameter": writer},
    });
    work.write("job.json", json!({"job": {"setting": {"speed": {"channel": 1}}, "content": [content]}}).to_string());
    let flag = format!("-Dpwd={}", Database::PASSWORD);
    assert_hidden(work.execute(&mut work.command(&["run", "job.json", &flag])), "${pwd}");
}

#[test]
fn days_ports_and_small_numbers_garble_no_message() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (phone TEXT, dt DATE)"));
    let url = db.url(db.port).replace(&format!(":{}/", db.port), ":${PORT}/");
    let keys = "mode = 'mirror'\nwhere = \"dt = '${DAY}'\"\n[settings]\nchannels = '${N}'";
    let job = one_row(&work)
        + "[[transformer]]\nplugin = 'map'\nconstants = { dt = '${DAY}' }\n"
        + "set = { phone = \"hmac_sha256(phone, '${KEY}')\" }\n"
        + &Database::writer_at(&url, keys);
    db.execute("ALTER TABLE t MODIFY phone VARCHAR(64) KEY");
    let mut check = work.job_command("check", &job);
    // A key that is the user's name would be given away by hiding it.
    check.env("PORT", db.port.to_string()).env("DAY", "2024-01-31").env("N", "1").env("KEY", &db.name);
    let plan = work.execute(&mut check).succeeds().stdout;
    assert!(plan.contains("2024-01-31") && plan.contains(&db.port.to_string()) && !plan.contains("${"), "{plan}");
}

#[test]
fn rows_keep_the_values_that_a_job_puts_into_them() {
    let work = Workspace::new();
    let job = one_row(&work) + "[[transformer]]\nplugin = 'map'\nconstants = { source = '${V}' }";
    work.write("job.toml", job);
    for format in ["table", "jsonl"] {
        let outcome = work.execute(work.command(&["preview", "job.toml", "--format", format]).env("V", PLAIN));
        assert!(outcome.succeeds().stdout.contains(PLAIN));
    }
}
