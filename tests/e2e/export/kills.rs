//! Runs that are killed, and runs that meet.

use std::process::Child;
use std::time::{Duration, Instant, SystemTime};

use super::{ids, names, on_each_storage, reader, source, writer};
use crate::support::{Workspace, signal, wait_until};

const LOCK: &str = "out/.rowferry-publishing";
const DAYS: i64 = 200;

fn job(work: &Workspace, path: &str, first: i64, days: i64, mode: &str) -> String {
    source(work, first..first + days, days) + &writer(path, &format!("partition_by = 'day'\nmode = '{mode}'"))
}

/// Stops a run once it has moved a file, and before it has committed.
fn stopped_while_publishing(work: &Workspace, job: &str, undo: impl Fn()) -> Child {
    let has_moved = || {
        let home = names(work.path(LOCK)).pop().map(|owner| names(work.path(LOCK).join(owner)));
        home.is_some_and(|home| {
            home.iter().any(|name| name == "journal.json")
                && home.iter().filter(|name| name.starts_with("new-")).count() < DAYS as usize
        })
    };
    for _ in 0..50 {
        let mut child = work.start(job);
        // Started beforehand, since publishing takes less time than starting a process.
        let mut stopper = std::process::Command::new("sh");
        stopper.args(["-c", &format!("read go && kill -STOP {}", child.id())]).stdin(std::process::Stdio::piped());
        let mut stopper = stopper.spawn().unwrap();
        while !has_moved() && child.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        if has_moved() {
            std::io::Write::write_all(stopper.stdin.as_mut().unwrap(), b"\n").unwrap();
        }
        drop(stopper.stdin.take());
        if stopper.wait().unwrap().success() {
            std::thread::sleep(Duration::from_millis(100));
            if has_moved() {
                return child;
            }
            signal(child.id(), "CONT");
        }
        work.finish(child).succeeds();
        undo();
    }
    panic!("no run was caught while it was publishing");
}

/// With the ids below `DAYS` as the old rows, and the next as the new.
fn caught(work: &Workspace, mode: &str) -> (Child, String) {
    let old = || {
        work.run(&job(work, "out", 0, DAYS, "overwrite")).succeeds();
        job(work, "out", DAYS, DAYS, mode)
    };
    let new = old();
    (stopped_while_publishing(work, &new, || drop(old())), new)
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

fn assert_is_tidy(work: &Workspace) {
    assert!(names(work.path("out")).iter().all(|name| name.starts_with("day=")), "{:?}", &names(work.path("out"))[..3]);
}

#[test]
fn a_killed_append_is_undone_before_it_is_repeated() {
    let work = Workspace::new();
    let (child, job) = caught(&work, "append");
    kill(child);
    work.check(&job).succeeds();
    work.preview(&reader("out/day=1")).fails(&["was killed at that"]);
    work.run(&job).exits(0, &["is as it was before"]);
    assert_eq!(ids(&work, "out"), Vec::from_iter(0..2 * DAYS));
    assert_is_tidy(&work);
}

#[test]
fn a_killed_overwrite_gives_the_old_files_back_unless_others_have_come() {
    let work = Workspace::new();
    kill(caught(&work, "overwrite").0);
    let newcomers = Vec::from_iter((0..DAYS).map(|day| format!("out/day={day}/000000_0")));
    newcomers.iter().for_each(|name| work.write(name, "{\"id\":-1}\n"));
    let one_more = job(&work, "out", -5, 1, "append");
    work.run(&one_more).refuses(&["000000_0 was written after", ".rowferry-publishing"]);

    newcomers.iter().for_each(|name| std::fs::remove_file(work.path(name)).unwrap());
    work.run(&one_more).succeeds();
    assert_eq!(ids(&work, "out"), Vec::from_iter([-5].into_iter().chain(0..DAYS)));
    assert_is_tidy(&work);
}

#[test]
fn a_run_waits_for_one_that_is_publishing() {
    let work = Workspace::new();
    let (first, _) = caught(&work, "overwrite");
    let mut second = work.start(&job(&work, "out", 1000, DAYS, "overwrite"));
    let mut said = [0; 23];
    std::io::Read::read_exact(second.stderr.as_mut().unwrap(), &mut said).unwrap();
    assert_eq!(&said, b"waiting for another run");
    signal(first.id(), "CONT");
    for child in [first, second] {
        work.finish(child).succeeds();
    }
    assert_eq!(ids(&work, "out"), Vec::from_iter(1000..1000 + DAYS));
    assert_is_tidy(&work);
}

#[test]
fn what_another_machine_left_goes_only_when_it_is_old() {
    let work = Workspace::new();
    let owner = |id| format!("v1-{id}-elsewhere-1-1");
    let folders = [
        (format!(".rowferry-{0}/{0}", owner("fresh")), 0),
        (format!(".rowferry-{0}/{0}", owner("stale")), 2),
        (format!(".rowferry-publishing/{}", owner("holder")), 2),
        (".rowferry-v9-later".to_owned(), 2),
    ];
    for (folder, hours) in &folders {
        work.write(&format!("out/{folder}/new-0"), "");
        let then = SystemTime::now() - Duration::from_secs(hours * 3600);
        std::fs::File::open(work.path("out").join(folder)).unwrap().set_modified(then).unwrap();
    }
    work.run(&job(&work, "out", 0, 1, "create")).succeeds();
    assert_eq!(names(work.path("out")), [&format!(".rowferry-{}", owner("fresh")), ".rowferry-v9-later", "day=0"]);
}

#[test]
fn a_terminated_run_tidies_up() {
    let work = Workspace::new();
    let endless =
        "[reader]\nplugin = 'generate'\nrows = 100000000\ncolumns = [{ name = 'id', type = 'int', value = 1 }]\n";
    let child = work.start(&(endless.to_owned() + &writer("out", "")));
    wait_until("it writes", || !names(work.path("out")).is_empty());
    signal(child.id(), "TERM");
    work.finish(child).exits(143, &[]);
    assert!(!work.path("out").exists());
}

#[test]
fn copies_that_run_at_once_do_not_mix() {
    on_each_storage(|work, path| {
        for (mode, winners) in [("create", 1), ("overwrite", 4)] {
            let copies = [0, 100, 200, 300].map(|first| (Workspace::new(), first));
            let path = &if path == "out" { work.path(path).display().to_string() } else { path.to_owned() };
            let children =
                copies.each_ref().map(|(copy, first)| (copy, copy.start(&job(copy, path, *first, 10, mode))));
            let outcomes = children.map(|(copy, child)| copy.finish(child));
            assert!(
                outcomes.iter().all(|outcome| outcome.code == Some(0) || outcome.stderr.contains("is there already"))
            );
            assert_eq!(outcomes.iter().filter(|outcome| outcome.code == Some(0)).count(), winners, "{mode} at {path}");
            let found = ids(work, path);
            assert_eq!(found, Vec::from_iter(found[0]..found[0] + 10), "{mode} at {path}");
        }
    });
}

#[test]
fn a_kill_at_any_time_leaves_all_the_old_rows_or_all_the_new() {
    const DAYS: i64 = 24;
    on_each_storage(|work, path| {
        let (mut random, mut held) = (fastrand::Rng::with_seed(6), 0);
        work.run(&job(work, path, 0, DAYS, "create")).succeeds();
        let started = Instant::now();
        work.run(&job(work, path, 0, DAYS, "overwrite")).succeeds();
        let whole = started.elapsed();
        for round in 1..=12 {
            let child = work.start(&job(work, path, round * DAYS, DAYS, "overwrite"));
            // Mostly late, where the files move.
            std::thread::sleep(whole.mul_f64(1.05 - random.f64().powi(3)));
            kill(child);
            work.run(&job(work, path, 0, 0, "append")).succeeds();
            let found = ids(work, path);
            assert!([held, round * DAYS].contains(&found[0]), "round {round} at {path}: {found:?}");
            held = found[0];
            assert_eq!(found, Vec::from_iter(held..held + DAYS), "round {round} at {path}");
        }
        if path == "out" {
            assert_is_tidy(work);
        }
    });
}

/// Kills a run that has published, while it waits for room in the pipe of its report.
fn kill_at_the_end(work: &Workspace, job: &str, path: &str) {
    let (_unread, mut pipe) = std::io::pipe().unwrap();
    std::io::Write::write_all(&mut pipe, &[0; 1 << 16]).unwrap();
    work.write("job.toml", job);
    let mut child = work.command(&["run", "job.toml", "--report", "/dev/stdout"]).stdout(pipe).spawn().unwrap();
    let mut log = std::io::BufRead::lines(std::io::BufReader::new(child.stderr.take().unwrap()));
    assert!(log.any(|line| line.unwrap().contains("succeeded")), "nothing was published to {path}");
    kill(child);
}

#[test]
fn an_append_that_was_killed_after_it_had_published_is_not_repeated() {
    on_each_storage(|work, path| {
        let append = |first| job(work, path, first, 3, "append");
        kill_at_the_end(work, &append(0), path);
        let refusal = work.run(&append(1)).refuses(&["was killed after it had published", "--restart"]);
        assert_eq!(refusal.report["error_kind"], "cannot_resume");
        work.run(&append(0)).exits(0, &["has published these rows"]);
        assert_eq!(ids(work, path), [0, 1, 2]);

        kill_at_the_end(work, &append(3), path);
        work.execute(work.job_command("run", &append(6)).arg("--restart")).succeeds();
        work.run(&append(6)).succeeds();
        assert_eq!(ids(work, path), [0, 1, 2, 3, 4, 5, 6, 6, 7, 7, 8, 8]);
    });
}

#[test]
fn an_append_whose_published_files_are_gone_is_repeated() {
    let work = Workspace::new();
    let append = job(&work, "out", 0, 1, "append");
    kill_at_the_end(&work, &append, "out");
    std::fs::remove_dir_all(work.path("out/day=0")).unwrap();
    work.run(&append).succeeds();
    assert_eq!(ids(&work, "out"), [0]);
    assert_is_tidy(&work);
}
