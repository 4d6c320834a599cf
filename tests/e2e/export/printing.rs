//! `plugin = "print"`

use super::source;
use crate::support::Workspace;

const PRINT: &str = "[writer]\nplugin = 'print'\n";

#[test]
fn it_shows_rows_in_any_format_up_to_its_limit() {
    let work = Workspace::new();
    let print = |keys| work.run(&(source(&work, 0..3, 2) + PRINT + keys));
    for (keys, shown) in [
        ("", "{\"id\":0,\"day\":0}\n{\"id\":1,\"day\":1}\n{\"id\":2,\"day\":0}\n"),
        ("format = 'text'\ndelimiter = ';'\nheader = true\nlimit = 2", "id;day\n0;0\n1;1\n"),
        ("limit = 0", ""),
    ] {
        let outcome = print(keys).succeeds();
        assert_eq!((outcome.stdout.as_str(), outcome.counts(["rows_written"])), (shown, [3]));
    }
    print("delimiter = ';'").refuses(&["job.toml:7", "unknown key"]);
    print("format = 'mysql'").refuses(&["job.toml:7", "writes no files"]);
}

#[test]
fn a_closed_pipe_is_a_failure() {
    let work = Workspace::new();
    let mut child = work.start(&(source(&work, 0..50_000, 1) + PRINT));
    drop(child.stdout.take());
    work.finish(child).fails(&["the output was closed", "limit"]);
}
