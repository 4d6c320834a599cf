//! Each grant, given and withheld.

use std::time::Duration;

use super::unruly;
use crate::support::{Database, Outcome, Service, Workspace};

const SECRET: &str = "correct horse";

fn ask(work: &Workspace, act: &str, what: &str, grants: &str) -> Outcome {
    let job = format!("{}what = {what:?}\n{grants}", unruly(work, act));
    work.execute(work.job_command("preview", &job).env("TOKEN", SECRET).env("OTHER", "x"))
}

#[test]
fn a_variable_needs_its_grant_and_never_shows() {
    let work = Workspace::new();
    ask(&work, "read a variable", "TOKEN", "grants.env = ['TOKEN']").exits(0, &["got 13 bytes: ${TOKEN}"]);
    ask(&work, "read a variable", "OTHER", "grants.env = ['TOKEN']")
        .fails(&["unruly.wasm asked for the variable OTHER, which the job does not grant", "grants.env"]);
    let seen =
        ask(&work, "look around", "", "grants.env = ['TOKEN']").exits(0, &[r#"sees [("TOKEN", "${TOKEN}")] []"#]);
    assert!(!seen.stderr.contains(SECRET));
}

#[test]
fn no_path_leads_out_of_a_granted_folder() {
    let work = Workspace::new();
    work.write("lookup/deep/cities", "Wuhan");
    work.write("lookup-private/key", SECRET);
    std::os::unix::fs::symlink("../lookup-private", work.path("lookup/link")).unwrap();
    let grant = "grants.folders = ['./lookup/']";
    ask(&work, "read a file", "lookup/deep/cities", grant).exits(0, &["got 5 bytes: Wuhan"]);
    ask(&work, "list a folder", "lookup", grant).exits(0, &["deep link"]);
    ask(&work, "read a file", "lookup/absent", grant).fails(&["lookup/absent cannot be read"]);
    let absolute = work.path("lookup-private/key").display().to_string();
    for path in ["lookup-private/key", "lookup/../lookup-private/key", "lookup/link/key", "job.toml", &absolute] {
        ask(&work, "read a file", path, grant).fails(&["unruly.wasm asked for the path", "grants.folders"]);
    }
    ask(&work, "list a folder", "lookup", "").fails(&["asked for the path lookup"]);
    ask(&work, "read a file", "", "grants.folders = ['absent']").refuses(&["job.toml:9", "is no folder"]);
    ask(&work, "read a file", "", "grants.folder = ['lookup']").refuses(&["job.toml:9", "`folders`"]);
}

#[test]
fn only_a_granted_host_is_reached() {
    let (work, other) = (Workspace::new(), Service::saying("other"));
    let moved = format!("302 Found\r\nLocation: {}/", other.url);
    let granted = Service::new(move |request, _| match request.path.as_str() {
        "/moved" => (moved.clone(), String::new()),
        _ => ("200 OK".into(), "hello".into()),
    });
    let grant = format!("grants.http = ['{}']", granted.url);
    ask(&work, "send a request", &granted.url, &grant).exits(0, &["got 5 bytes: hello"]);
    ask(&work, "send a request", &format!("{}/moved", granted.url), &grant).fails(&["status 302"]);
    for grants in [&grant, ""] {
        ask(&work, "send a request", &format!("{}/?key=hush", other.url), grants)
            .fails(&[&format!("unruly.wasm asked for the host {}, which the job does not grant", other.url)]);
    }
    assert_eq!((granted.take_requests().len(), other.take_requests().len()), (2, 0));
}

#[test]
fn waiting_for_a_host_is_not_computing() {
    let slow = Service::new(|_, _| {
        std::thread::sleep(Duration::from_millis(15));
        ("200 OK".into(), String::new())
    });
    let ask = |act, service: &Service| {
        let keys = format!("grants.http = '{}'\n[settings]\nplugin_timeout = '1s'", service.url);
        ask(&Workspace::new(), act, &service.url, &keys)
    };
    assert_eq!(ask("send 200 requests", &slow).succeeds().rows().len(), 6);
    ask("send requests for ever", &Service::saying("")).fails(&["was stopped after computing for 1s"]);
}

#[test]
fn check_shows_the_grants() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT)"));
    let job = unruly(&work, "chatter") + "grants = { http = 'example.com', env = 'TOKEN' }\n" + &db.writer("");
    assert!(work.check(&job).succeeds().stdout.contains("unruly.wasm, granted https://example.com, $TOKEN"));
}
