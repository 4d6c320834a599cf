//! The sandbox, with plugins from `.wasm` paths.

use serde_json::json;

use super::unruly;
use crate::support::{Database, Outcome, Workspace, fixture, plugin};

fn preview(act: &str, settings: &str) -> Outcome {
    let work = Workspace::new();
    work.preview(&format!("{}[settings]\n{settings}", unruly(&work, act)))
}

#[test]
fn map_selects_renames_and_adds_columns() {
    let job = format!(
        "[reader]\nplugin = 'orc'\npath = {:?}
         [[transformer]]\nplugin = 'map'\nrename = {{ C_STR = 'text' }}\nselect = ['text', 'id']
         [[transformer]]\nplugin = 'map'\nconstants = {{ source = 'hive' }}",
        fixture("h23_orc_zlib/table")
    );
    let shown = Workspace::new().preview(&job).succeeds().stdout;
    assert_eq!(shown.lines().next(), Some(r#"{"text":"plain","id":1,"source":"hive"}"#));

    let only_constants = job.replace("select = ['text', 'id']", "constants = { one = 1 }\nselect = ['one']");
    assert_eq!(
        Workspace::new().preview(&only_constants).succeeds().rows(),
        vec![json!({"one": 1, "source": "hive"}); 7]
    );
}

#[test]
fn dropped_and_added_rows_are_in_the_books() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT)"));
    let outcome = work.run(&(unruly(&work, "drop and double") + &db.writer(""))).succeeds();
    assert_eq!(outcome.counts(["rows_read", "rows_added", "rows_filtered", "rows_written"]), [6, 2, 2, 6]);
    assert_eq!(db.rows("SELECT id FROM t ORDER BY id"), ["1", "2", "2", "4", "5", "5"]);
}

#[test]
fn a_row_keeps_its_origin_through_the_transformers() {
    let work = Workspace::new();
    let second = format!("[[transformer]]\nplugin = {:?}\nact = 'reject the second'", plugin("unruly"));
    let outcome = work.preview(&(unruly(&work, "drop and double") + &second));
    assert_eq!(outcome.fails(&["rows/part, row 3, column id: not wanted"]).rows(), [json!({"id": 1})]);
}

#[test]
fn a_readers_reject_is_named() {
    let work = Workspace::new();
    let reader = work.rows(&["id int"], [json!([1]), json!("oops"), json!([3])]);
    work.preview(&reader).fails(&["rows/part, row 2, value ", "oops", "not a JSON array"]);
}

#[test]
fn wrong_answers_are_caught() {
    for (act, how) in [
        ("lose a row", "returned 5 rows and accounts for 6"),
        ("reorder", "origin 4 is out of place"),
        ("reject a stranger", "reject of row 6 is out of place"),
        ("drop a column", "too few columns"),
        ("garble text", "column id: text is not UTF-8"),
        ("change a type", "column id: these buffers do not hold int"),
    ] {
        preview(act, "").fails(&["unruly.wasm gave a wrong answer", how]);
    }
}

#[test]
fn columns_must_stay_as_planned() {
    let work = Workspace::new();
    work.write("rows/second", "[9]\n");
    work.preview(&unruly(&work, "change its columns"))
        .fails(&["rows/second: plugin ", "unruly.wasm gave other columns"]);
}

#[test]
fn a_crash_names_the_plugin_the_file_and_the_cause() {
    preview("panic", "").fails(&["rows/part: plugin ", "unruly.wasm panicked: out of \\u{1b}[31mcheese"]);
    preview("overflow the stack", "").fails(&["rows/part: plugin ", "unruly.wasm crashed"]);
}

#[test]
fn time_memory_and_logging_are_limited() {
    preview("spin", "plugin_timeout = '1s'").fails(&["unruly.wasm was stopped", "settings.plugin_timeout"]);
    preview("hoard", "memory = '32MiB'").fails(&["unruly.wasm was stopped at its memory limit of 32 MiB"]);
    preview("hoard", "memory = '32MiB'\nplugin_memory = '48MiB'").fails(&["limit of 48 MiB", "settings.plugin_memory"]);
    preview("flood the log", "").fails(&["unruly.wasm was stopped after logging 16 MiB", "settings.plugin_log"]);
    preview("chatter", "plugin_log = '1KiB'").fails(&["unruly.wasm was stopped after logging 1 KiB"]);
    preview("swell", "plugin_output = '1MiB'").fails(&["unruly.wasm returned over 1 MiB", "settings.plugin_output"]);
    let chatter = preview("chatter", "").exits(0, &["line 999\n", "the rest are not shown"]);
    assert_eq!(chatter.stderr.lines().count(), 1001);
}

#[test]
fn a_plugin_that_fails_late_leaves_nothing_that_a_rerun_doubles() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT)"));
    let reader = work.rows(&["id int"], (0..15_000).map(|id| json!([id])));
    let job = |limit| {
        let settings = format!("[settings]\ntransaction_rows = 100\nplugin_log = '{limit}'");
        format!("{reader}[[transformer]]\nplugin = {:?}\nact = 'chatter'\n", plugin("unruly"))
            + &db.administrators_writer(&settings)
    };
    work.run(&job("700KB")).fails(&["unruly.wasm was stopped after logging"]);
    assert_ne!(db.value("SELECT COUNT(*) FROM t"), "15000");
    work.run(&job("1MB")).succeeds();
    assert_eq!(db.value("SELECT COUNT(*), COUNT(DISTINCT id) FROM t"), "15000|15000");
}

#[test]
fn wasi_links_with_nothing_granted() {
    preview("look around", "").exits(0, &["sees [] [] 1000 true"]);
}

#[test]
fn a_file_that_is_no_such_plugin_is_explained() {
    let work = Workspace::new();
    work.write("text.wasm", "hello");
    work.write("core.wasm", b"\0asm\x01\0\0\0");
    work.write("stump.wasm", b"\0asm\x01\0\0\0\x0a\x40\x01");
    work.write("bare.wasm", b"\0asm\x0d\0\x01\0");
    let component = std::fs::read(plugin("lines")).unwrap();
    work.write("cut.wasm", &component[..component.len() / 2]);
    work.copy(plugin("map"), "map.wasm");
    let mut future = component;
    for at in 0..future.len() {
        if future[at..].starts_with(b"@1.0.0") {
            future[at + 1] = b'2';
        }
    }
    work.write("future.wasm", future);
    for (name, cause) in [
        ("absent.wasm", "cannot be read"),
        ("text.wasm", "is not a WASM file"),
        ("core.wasm", "exports no reader, transformer or writer"),
        ("stump.wasm", "is not a valid WASM module"),
        ("cut.wasm", "is not a valid WASM component"),
        ("bare.wasm", "exports no reader, transformer or writer"),
        ("map.wasm", "is a transformer, not a reader"),
        ("future.wasm", "version 2.0.0 of the plugin interface"),
    ] {
        work.preview(&format!("[reader]\nplugin = '{name}'\npath = '.'")).refuses(&["job.toml:2", name, cause]);
    }
}

#[test]
fn compiled_code_is_cached_where_it_can_be() {
    let work = Workspace::new();
    let job = work.rows(&["id int"], [json!([1])]);
    work.write("file", "");
    for cache in ["cache", "cache", "file/cache"] {
        let outcome = work.execute(work.job_command("preview", &job).env("XDG_CACHE_HOME", work.path(cache)));
        assert_eq!(outcome.succeeds().rows().len(), 1);
    }
    assert!(work.path("cache/rowferry/code/modules").read_dir().unwrap().next().is_some());
}
