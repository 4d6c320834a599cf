//! `partition_by`

use serde_json::json;

use super::{ids, names, on_each_storage, reader, source, writer};
use crate::support::Workspace;

#[test]
fn overwrite_replaces_only_the_partitions_that_it_writes() {
    on_each_storage(|work, path| {
        let run = |range, mode| {
            work.run(&(source(work, range, 3) + &writer(path, &format!("partition_by = 'day'\nmode = '{mode}'"))))
        };
        run(0..2, "create").succeeds();
        run(2..3, "create").succeeds();
        run(3..5, "create").fails(&["day=0", "is there already"]);
        run(4..6, "overwrite").succeeds();
        assert_eq!(ids(work, path), [0, 4, 5]);
        assert_eq!(ids(work, &format!("{path}/day=1")), [4]);
    });
}

#[test]
fn overwrite_refuses_to_leave_the_rows_of_another_partitioning() {
    let layouts = ["[]", "['a']", "['b']", "['a', 'b']", "['a', 'c']"];
    for name in ["", "file_name = 'own'"] {
        for old in layouts {
            let work = Workspace::new();
            let rows = work.rows(&["id int", "a int", "b int", "c int"], [json!([1, 2, 3, 4])]);
            let run = |by, name| {
                work.run(&(rows.clone() + &writer("out", &format!("mode = 'overwrite'\npartition_by = {by}\n{name}"))))
            };
            run(old, name).succeeds();
            for new in layouts.into_iter().filter(|new| *new != old) {
                let outcome = run(new, name);
                assert!(
                    outcome.code != Some(0) && outcome.stderr.contains("remove it"),
                    "{old} to {new}: {}",
                    outcome.stderr
                );
            }
            run("['c']", "file_name = 'other'").succeeds();
            assert_eq!(ids(&work, "out"), [1, 1]);
        }
    }
}

#[test]
fn values_stay_text_and_read_back() {
    on_each_storage(|work, path| {
        let cities =
            [json!("../../up"), json!("a=b:c%2F *?"), json!("北京\n"), json!(null), json!(""), json!("x".repeat(300))];
        let rows = work.rows(&["id int", "city string"], (0..).zip(&cities).map(|(id, city)| json!([id, city])));
        let job = rows + &writer(path, "partition_by = 'city'");
        work.run(&job).fails(&["row 5, column city", "would read back as NULL"]);
        assert_eq!(
            work.run(&(job + "[settings]\nmax_rejects = 2")).succeeds().counts(["rows_written", "rows_rejected"]),
            [4, 2]
        );

        let mut back = work.preview(&(reader(path) + "partition_columns = ['city string']")).succeeds().rows();
        back.sort_by_key(|row| row["line"].to_string());
        assert!(back.iter().map(|row| &row["city"]).eq(&cities[..4]), "{back:?}");
        if path == "out" {
            let expected = ["..%2F..%2Fup", "__HIVE_DEFAULT_PARTITION__", "a%3Db%3Ac%252F %2A%3F", "北京%0A"];
            assert_eq!(names(work.path(path)), expected.map(|value| format!("city={value}")));
        }
    });
}

#[test]
fn many_mixed_partitions_get_one_file_each_in_little_memory() {
    let work = Workspace::new();
    let job = source(&work, 0..60_000, 300) + &writer("out", "partition_by = 'day'") + "[settings]\nmemory = '16MiB'";
    let mut command = std::process::Command::new("sh");
    let inner = work.job_command("run", &job);
    command.args(["-c", "ulimit -n 100; exec \"$0\" \"$@\""]).arg(inner.get_program()).args(inner.get_args());
    command.current_dir(work.path("")).envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let outcome = work.execute(command.stderr(std::process::Stdio::piped())).succeeds();
    assert!(outcome.counts(["bytes_spilled"]) > [0]);

    assert_eq!(names(work.path("out")).len(), 300);
    for day in 0..300 {
        let folder = work.path(&format!("out/day={day}"));
        let [file] = &names(&folder)[..] else { panic!("{:?}", names(&folder)) };
        let expected = String::from_iter((day..60_000).step_by(300).map(|id| format!("{{\"id\":{id}}}\n")));
        assert_eq!(std::fs::read_to_string(folder.join(file)).unwrap(), expected);
    }
}
