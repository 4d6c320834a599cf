use serde_json::json;

use crate::support::{Database, Workspace, wait_until};

const ROWS: u64 = 40_000;
const TABLE: &str = "CREATE TABLE t (arrival BIGINT AUTO_INCREMENT PRIMARY KEY, id INT UNIQUE, padding TEXT)";
const RIGHT_ROWS: &str = "SELECT COUNT(DISTINCT id), COUNT(*) FROM t WHERE padding = LPAD(id, 100, 'x')";

/// More than 16 MiB of memory can sort, in several files and in no order.
fn shuffled(work: &Workspace) -> String {
    let reader = work.rows(&["id int", "padding string"], []);
    for file in 0..4 {
        let ids = (file..ROWS).step_by(4).map(|n| n * 7919 % ROWS);
        work.write(
            &format!("rows/{file}"),
            ids.map(|id| format!("{}\n", json!([id, format!("{id:x>100}")]))).collect::<String>(),
        );
    }
    reader
}

#[test]
fn rows_arrive_in_key_order_through_a_spill() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    let outcome = work.run(&(shuffled(&work) + &db.writer("[settings]\nmemory = '16MiB'\nchannels = 1"))).succeeds();
    assert!(outcome.counts(["bytes_spilled"])[0] > 0);
    assert_eq!(db.rows("SELECT id FROM t ORDER BY arrival"), (0..ROWS).map(|id| id.to_string()).collect::<Vec<_>>());
}

#[test]
fn every_row_arrives_once_sorted_or_streamed() {
    for sort in [true, false] {
        let (work, db) = (Workspace::new(), Database::new(TABLE));
        let settings = format!("[settings]\nmemory = '16MiB'\ntransaction_rows = 400\nsort = {sort}");
        let [spilled, transactions] =
            work.run(&(shuffled(&work) + &db.writer(&settings))).succeeds().counts(["bytes_spilled", "transactions"]);
        assert!((spilled > 0) == sort && transactions >= ROWS / 400, "{spilled} {transactions}");
        assert_eq!(db.value(RIGHT_ROWS), format!("{ROWS}|{ROWS}"));
    }
}

#[test]
fn a_spill_leaves_nothing_behind_even_when_killed() {
    let (work, db) = (Workspace::new(), Database::new(TABLE));
    let job =
        shuffled(&work) + &db.writer("pre_sql = 'DO SLEEP(5)'\n[settings]\nmemory = '16MiB'\nspill_dir = 'spill'");
    work.run(&job).refuses(&["spill_dir spill is no folder"]);

    std::fs::create_dir(work.path("spill")).unwrap();
    let mut child = work.start(&job);
    wait_until("the sort has ended", || !db.running("DO SLEEP").is_empty());
    let open = std::fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap().flatten();
    assert!(open.filter_map(|fd| fd.path().read_link().ok()).any(|file| file.starts_with(work.path("spill"))));
    child.kill().unwrap();
    assert_eq!(work.finish(child).code, None);
    assert_eq!(work.path("spill").read_dir().unwrap().count(), 0);
}

#[test]
fn a_spill_with_no_room_is_named_and_leaves_the_table_alone() {
    let (work, db) = (Workspace::new(), Database::new(&format!("{TABLE}; INSERT INTO t (id) VALUES (-1)")));
    let job = shuffled(&work) + &db.writer("pre_sql = 'DELETE FROM t'\n[settings]\nmemory = '16MiB'");
    // The code cache is filled first, out of the limit's reach.
    work.check(&job).succeeds();
    let run = work.job_command("run", &job);
    // A limit on the size of files fails a write as a full disk does, and needs no mount.
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 1000; exec \"$@\"", "sh"]).arg(run.get_program()).args(run.get_args());
    limited.envs(run.get_envs().filter_map(|(name, value)| Some((name, value?)))).current_dir(work.path(""));
    work.execute(limited.stderr(std::process::Stdio::piped())).fails(&["cannot sort in", "set settings.spill_dir"]);
    assert_eq!(db.rows("SELECT id FROM t"), ["-1"]);
}

#[test]
fn wide_rows_are_spilled_once() {
    const WIDTH: usize = 3 << 19;
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT)"));
    let (reader, random) = (work.rows(&["id int", "v string"], []), &mut fastrand::Rng::with_seed(1));
    let value = String::from_iter(std::iter::repeat_with(|| random.alphanumeric()).take(WIDTH));
    (0..12).for_each(|file| work.write(&format!("rows/{file}"), format!("[{},\"{value}\"]\n", file * 5 % 12)));
    let job = reader + &db.writer("[settings]\nmemory = '16MiB'");
    let [spilled] = work.run(&job).succeeds().counts(["bytes_spilled"]);
    assert!((11..13).contains(&(spilled as usize / WIDTH)), "{spilled}");
    assert_eq!(db.value("SELECT COUNT(DISTINCT MD5(v)), SUM(id), MIN(LENGTH(v)) FROM t"), format!("1|66|{WIDTH}"));
}
