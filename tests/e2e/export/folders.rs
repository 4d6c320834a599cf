//! A folder or a file as the target.

use serde_json::json;

use super::{ids, names, on_each_storage, source, writer};
use crate::support::{Workspace, fixture};

#[test]
fn each_mode_does_what_it_says_when_repeated() {
    on_each_storage(|work, path| {
        let run = |range, keys| work.run(&(source(work, range, 1) + &writer(path, keys)));
        assert_eq!(run(0..3, "").succeeds().counts(["rows_read", "rows_written"]), [3, 3]);
        run(3..5, "").refuses(&["job.toml:", "is there already"]);
        run(3..5, "mode = 'append'").succeeds();
        assert_eq!(ids(work, path), [0, 1, 2, 3, 4]);
        for _ in 0..2 {
            run(7..9, "mode = 'overwrite'").succeeds();
            assert_eq!(ids(work, path), [7, 8]);
        }
        run(0..1, "file_name = 'more'").succeeds();
        run(1..2, "file_name = 'more'\nmode = 'overwrite'").succeeds();
        assert_eq!(ids(work, path), [1, 7, 8]);
    });
}

#[test]
fn a_file_name_claims_only_its_own_files_unless_it_is_a_prefix() {
    let work = Workspace::new();
    let run = |id, keys: &str| work.run(&(source(&work, id..id + 1, 1) + &writer("out", keys))).succeeds();
    for (id, name) in (0..).zip(["orders_eu", "orders_", "orders__20240131", "orders"]) {
        run(id, &format!("file_name = '{name}'"));
    }
    work.write("out/orders__0b6f3c1e_52aa_4c0e_9d1b_7f3e2a6c5d40", "{\"id\":4}\n");
    run(5, "file_name = 'orders'\nmode = 'overwrite'");
    assert_eq!(ids(&work, "out"), [0, 1, 2, 5]);
    run(6, "file_name = 'orders'\nmode = 'overwrite'\nmatch_prefix = true");
    assert_eq!(ids(&work, "out"), [6]);
}

#[test]
fn a_name_that_promises_compression_needs_it() {
    let work = Workspace::new();
    let job = source(&work, 0..2, 1) + &writer("all.jsonl.gz", "").replace("path =", "file =");
    work.run(&job).refuses(&["job.toml:7", "compression = \"gzip\""]);
    work.run(&(job + "compression = 'gzip'")).succeeds();
    assert_eq!(ids(&work, "all.jsonl.gz"), [0, 1]);
}

#[test]
fn a_failed_or_empty_run_changes_nothing() {
    on_each_storage(|work, path| {
        let overwrite =
            |reader: String, keys: &str| work.run(&(reader + &writer(path, &format!("mode = 'overwrite'\n{keys}"))));
        overwrite(source(work, 0..2, 1), "").succeeds();
        overwrite(source(work, 0..20_000, 20_000), "columns = ['id bigint', 'day tinyint']")
            .fails(&["row 129, column day", "tinyint"]);
        overwrite(source(work, 0..0, 1), "").refuses(&["allow_empty"]);
        let filtered = || source(work, 0..9, 1) + "[[transformer]]\nplugin = 'map'\nfilter = 'id < 0'\n";
        overwrite(filtered(), "").fails(&["allow_empty"]);
        assert_eq!(ids(work, path), [0, 1]);
        overwrite(filtered(), "allow_empty = true").succeeds();
        assert_eq!(ids(work, path), [0; 0]);
    });
}

#[test]
fn a_check_or_a_failure_leaves_no_folder() {
    let work = Workspace::new();
    let job = source(&work, 0..300, 300) + &writer("out", "columns = ['n string', 'day tinyint']");
    assert!(work.check(&job).succeeds().stdout.contains("n string, day tinyint"));
    let tried = work.execute(work.job_command("check", &job).arg("--data")).fails(&["172 bad rows"]);
    assert!(tried.stdout.contains("row 129, column day"), "{}", tried.stdout);
    work.run(&job).fails(&["tinyint cannot hold 128"]);
    assert!(!work.path("out").exists());

    let outcome = work.run(&(job + "[settings]\nmax_rejects = 172\nreject_file = 'bad.jsonl'")).succeeds();
    assert_eq!(outcome.counts(["rows_written", "rows_rejected"]), [128, 172]);
    let [name] = &names(work.path("out"))[..] else { panic!("{:?}", names(work.path("out"))) };
    assert!(std::fs::read_to_string(work.path("out").join(name)).unwrap().starts_with("{\"n\":\"0\",\"day\":0}\n"));
}

#[test]
fn one_file_has_its_name_and_the_sources_order() {
    on_each_storage(|work, path| {
        let file = format!("{path}/all.jsonl");
        let run = |range, keys| work.run(&(source(work, range, 1) + &writer(&file, keys).replace("path =", "file =")));
        run(0..5, "").succeeds();
        run(0..5, "").refuses(&["all.jsonl is there already; set mode to overwrite"]);
        run(0..5, "mode = 'append'").refuses(&["job.toml:8", "cannot be appended to"]);
        run(0..120_000, "mode = 'overwrite'").exits(0, &["2 splits"]);
        if path == "out" {
            let expected = String::from_iter((0..120_000).map(|id| format!("{{\"id\":{id},\"day\":0}}\n")));
            assert!(std::fs::read_to_string(work.path(&file)).unwrap() == expected);
            assert_eq!(names(work.path(path)), ["all.jsonl"]);
        }
        run(5..7, "mode = 'overwrite'").succeeds();
        assert_eq!(ids(work, &file), [5, 6]);
    });
}

#[test]
fn small_splits_share_a_file_and_large_files_roll() {
    let work = Workspace::new();
    let reader = source(&work, 0..1, 1);
    (1..40).for_each(|id| work.write(&format!("rows/{id}"), format!("[{id},0]\n")));
    work.run(&(reader + &writer("few", "file_name = 'orders'\nextension = 'json'"))).exits(0, &["40 splits"]);
    let few = names(work.path("few"));
    assert!(matches!(&few[..], [one] if one.starts_with("orders__") && one.ends_with(".json")), "{few:?}");

    let work = Workspace::new();
    work.run(&(source(&work, 0..30_000, 1) + &writer("many", "file_size = '100KiB'"))).succeeds();
    assert!((3..7).contains(&names(work.path("many")).len()), "{:?}", names(work.path("many")));
    assert_eq!(ids(&work, "many"), Vec::from_iter(0..30_000));
}

#[test]
fn overwrite_removes_nothing_surprising() {
    let work = Workspace::new();
    let reader = source(&work, 0..2, 1);
    let overwrite =
        |path, keys: &str| work.run(&(reader.clone() + &writer(path, &format!("mode = 'overwrite'\n{keys}"))));
    overwrite("rows", "file_name = 'p'\nmatch_prefix = true").refuses(&["rows/part is this job's source"]);
    work.write("notes.txt", "mine");
    overwrite(".", "file_name = 'no'\nmatch_prefix = true").refuses(&["notes.txt does not look like a data file"]);
    let onto_itself = writer("job.toml", "mode = 'overwrite'").replace("path =", "file =");
    work.run(&(reader.clone() + &onto_itself)).refuses(&["job.toml is this job's", "job file"]);
    for name in ["202401_report.xlsx", "202401_2_final", "part-time staff.doc", "scan__20240131.pdf"] {
        work.write(&format!("mine/{name}"), "mine");
        overwrite("mine", "").refuses(&[name, "does not look like a data file"]);
        std::fs::remove_file(work.path("mine").join(name)).unwrap();
    }
    work.write("notes/thesis.docx", "mine");
    overwrite("notes", "").refuses(&["job.toml:8", "thesis.docx does not look like a data file"]);
    work.write("table/day=1/000000_0", "old");
    overwrite("table", "").refuses(&["day=1 is a folder"]);
    overwrite("notes/thesis.docx", "").refuses(&["is a file, not a folder"]);

    for name in ["000000_0", "000001_0_copy_12.gz", "part-m-00000", "part-00000-ab.c000", "_SUCCESS", ".keep"] {
        work.write(&format!("hives/{name}"), "old");
    }
    overwrite("hives", "partition_by = 'day'").refuses(&["000000_0 is in no partition"]);
    overwrite("hives", "").succeeds();
    assert_eq!(names(work.path("hives"))[..2], [".keep", "_SUCCESS"]);
    assert_eq!(ids(&work, "hives"), [0, 1]);
}

#[test]
fn a_managed_table_is_refused_at_any_level() {
    let work = Workspace::new();
    work.write("t/day=1/delta_0000001_0000001/bucket_00000", "");
    work.write("lake/_delta_log/0.json", "");
    let append = |path| work.run(&(source(&work, 0..2, 1) + &writer(path, "mode = 'append'")));
    for path in ["t", "t/day=1", "t/day=2", "t/day=1/delta_0000002_0000002"] {
        append(path).refuses(&["job.toml:7", "transactional Hive table"]);
    }
    append("lake/day=1").refuses(&["Delta Lake"]);
}

#[test]
fn wrong_keys_and_types_are_refused_up_front() {
    let work = Workspace::new();
    let reader = work.rows(&["id bigint", "day date"], [json!([1, "2024-01-31"])]);
    for (keys, cause) in [
        ("mode = 'truncate'", "create, append, overwrite"),
        ("columns = ['id bigint']", "lists 1 column, but the rows have 2"),
        ("columns = ['id bigint', 'day int']", "\"day date\" cannot be written as \"day int\""),
        ("partition_by = 'dai'", "did you mean \"day\""),
        ("partition_by = ['id', 'day']", "leaves no column"),
        ("file_name = '../up'", "cannot hold /"),
        ("file_name = '_hidden'", "readers would skip"),
        ("match_prefix = true", "needs a file_name"),
        ("extension = 'json.zst'", "take it for zstd"),
        ("partition_by = '_day'\ncolumns = ['id bigint', '_day date']", "skip folders that start with _"),
        ("file_size = 128", "give its unit"),
        ("table = 't'", "unknown key"),
    ] {
        work.run(&(reader.clone() + &writer("out", keys))).refuses(&["job.toml:8", cause]);
    }
    let union = work.rows(&["u uniontype<int,string>"], [json!([null])]);
    work.run(&(union + &writer("out", "").replace("jsonl", "parquet"))).refuses(&["union"]);
    assert!(!work.path("out").exists());
}

#[test]
fn the_bundled_writers_conform() {
    let work = Workspace::new();
    work.write(
        "job.toml",
        format!("[reader]\nplugin = 'orc'\npath = {:?}\n{}", fixture("h23_orc_zlib/table"), writer("out", "")),
    );
    for name in ["orc-writer", "parquet-writer", "text-writer", "jsonl-writer"] {
        let tested = work.execute(&mut work.command(&["plugin", "test", name, "--job", "job.toml"]));
        assert_eq!(
            tested.stdout.lines().filter(|line| line.starts_with("ok")).count(),
            6,
            "{name}: {}{}",
            tested.stdout,
            tested.stderr
        );
        let shown = work.execute(&mut work.command(&["plugin", "inspect", name])).succeeds().stdout;
        assert!(shown.contains("kind     file-writer") && shown.contains("`\"zstd\"`"), "{shown}");
    }
    assert!(!work.path("out").exists());
}
