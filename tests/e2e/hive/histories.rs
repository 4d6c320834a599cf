//! Transactional tables that the fixtures do not show.

use super::orc::orc;
use super::simulation::Simulation;
use super::{ALL, hive};
use crate::support::{Database, Outcome, Workspace};

const HIVE_3_BUCKET: i64 = 1 << 29;

fn rows(outcome: Outcome) -> Vec<[i64; 2]> {
    let number = |row: &serde_json::Value| ["id", "version"].map(|name| row[name].as_i64().unwrap());
    let mut rows = Vec::from_iter(outcome.succeeds().rows().iter().map(number));
    rows.sort_unstable();
    rows
}

/// Events of rows that write 1 inserted: each its operation, its write, and its id, which is also its number.
fn events(events: impl IntoIterator<Item = [i64; 3]>) -> Vec<u8> {
    let event = |[operation, write, id]: [i64; 3]| vec![operation, 1, HIVE_3_BUCKET, id, write, id, write];
    orc(&Vec::from_iter(events.into_iter().map(event)), true, 30_000, None)
}

#[test]
fn random_histories_agree_with_a_model() {
    let seeds = std::env::var("ROWFERRY_TEST_HISTORIES").map_or(100, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let work = Workspace::new();
        let mut table = Simulation::new(&work, seed);
        if table.rng.bool() {
            table.originals();
        }
        for _ in 0..table.rng.u8(1..14) {
            table.transaction();
            if table.rng.u8(..4) == 0 {
                table.compact();
            }
        }
        let (expected, Simulation { write, open, aborted, .. }) = (table.rows(), &table);
        let snapshot = format!("snapshot = {{ high_watermark = {write}, open = {open:?}, aborted = {aborted:?} }}");
        (0..table.rng.u8(..3)).for_each(|_| table.transaction());
        assert_eq!(rows(work.preview(&hive("t", &snapshot))), expected, "seed {seed}, {snapshot}");
    }
}

#[test]
fn deletes_that_outgrow_memory_meet_every_split() {
    let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT PRIMARY KEY, version INT)"));
    work.write("t/base_0000001/bucket_00000", events((0..400_000).map(|id| [0, 1, id])));
    for write in 2..21 {
        let deletes = (0..400_000).filter(|id| id % 20 == write - 1).map(|id| [2, write, id]);
        work.write(&format!("t/delete_delta_{write:07}_{write:07}_0000/bucket_00000"), events(deletes));
    }
    let outcome = work.run(&(hive("t", ALL) + &db.writer("[settings]\nmemory = '16MiB'")));
    let outcome = outcome.exits(0, &["at most 400,000 rows", "in 4 splits", "with all writes, committed or not"]);
    assert_eq!(outcome.counts(["rows_read", "rows_written"]), [20_000, 20_000]);
    assert_eq!(db.value("SELECT COUNT(*), MAX(id) FROM t WHERE id % 20 = 0"), "20000|399980");
}

#[test]
fn keys_out_of_order_and_overlapping_folders_change_nothing() {
    let work = Workspace::new();
    work.write("t/base_0000002/bucket_00000", events([5, 1, 4, 0].map(|id| [0, 1, id])));
    work.write("t/delta_0000001_0000003/bucket_00000", events([[0, 1, 0], [2, 3, 4], [0, 1, 4], [1, 3, 1]]));
    assert_eq!(rows(work.preview(&hive("t", ALL))), [[0, 1], [1, 3], [5, 1]]);
}

#[test]
fn an_empty_base_of_an_aborted_write_needs_a_metastore() {
    let work = Workspace::new();
    work.write("t/delta_0000001_0000001/bucket_00000", events([[0, 1, 7]]));
    std::fs::create_dir(work.path("t/base_0000002")).unwrap();
    work.preview(&hive("t", "snapshot = { high_watermark = 2, aborted = [2] }")).refuses(&["only a metastore can"]);
    assert_eq!(work.preview(&hive("t", "snapshot = { high_watermark = 2 }")).succeeds().stdout, "");
}

#[test]
fn a_side_file_says_where_a_streamed_file_ends() {
    let (work, whole) = (Workspace::new(), events([[0, 1, 7]]));
    let (bucket, side) = ("t/delta_0000001_0000009/bucket_00000", "t/delta_0000001_0000009/bucket_00000_flush_length");
    let length = |length: usize| (length as u64).to_be_bytes();
    work.write(bucket, [&whole[..], b"half a stripe"].concat());
    work.write(side, [&length(3)[..], &length(whole.len()), &[0, 0, 1]].concat());
    assert_eq!(rows(work.preview(&hive("t", ALL))), [[7, 1]]);
    work.write(side, "");
    assert_eq!(work.preview(&hive("t", ALL)).succeeds().stdout, "");
    work.write(side, length(1 << 20));
    work.preview(&hive("t", ALL)).refuses(&["bucket_00000_flush_length says that 1048576 bytes"]);
}

#[test]
fn insert_only_tables_keep_their_own_format() {
    let work = Workspace::new();
    for (folder, id) in
        [("", 0), ("base_0000002", 2), ("delta_0000001_0000001_0000", 1), ("delta_0000003_0000004_v0000009", 3)]
    {
        work.write(&format!("t/{folder}/000000_0"), format!("{id}\u{1}{id}\n"));
    }
    work.write("t/delta_0000005_0000005_0000/000000_0", "5\u{1}5\n");
    work.write("t/delta_0000006_0000006_0001/HIVE_UNION_SUBDIR_1/000000_0", "6\u{1}6\n");
    let at = |snapshot| {
        work.preview(&hive(
            "t",
            &format!("format = 'text'\ncolumns = ['id int', 'version int']\nsnapshot = {snapshot}"),
        ))
    };
    assert_eq!(rows(at("{ high_watermark = 6, aborted = [5] }")), [[2, 2], [3, 3], [6, 6]]);
    assert_eq!(rows(at("{ high_watermark = 1 }")), [[0, 0], [1, 1]]);
    at("{ high_watermark = 3 }").refuses(&["delta_0000003_0000004_v0000009/000000_0 mixes writes"]);
}

#[test]
fn what_would_give_wrong_rows_is_an_error() {
    let (insert, delete, plain) =
        (|| events([[0, 1, 0]]), || events([[2, 2, 0]]), || orc(&[vec![0, 0]], false, 1, None));
    let deletes = "delete_delta_0000002_0000002/bucket_00000";
    for (files, code, cause) in [
        (
            vec![("base_0000001/bucket_00000", events([[0, 1, 3], [0, 1, 3]]))],
            1,
            "the same ROW__ID (write 1, bucket 536870912, row 3)",
        ),
        (vec![("base_0000001/bucket_00000", events([[7, 1, 3]]))], 1, "no valid operation"),
        (vec![("base_0000009_v0000010/bucket_00000", insert())], 2, "compacted up to write 9"),
        (vec![("base_0000001/bucket_00000_0", insert()), ("base_0000001/bucket_00000_1", insert())], 2, "second file"),
        (vec![("part-0.orc", plain()), (deletes, delete())], 2, "part-0.orc is no ORC file named by its bucket"),
        (vec![("000000_0", plain()), (deletes, plain())], 2, "should hold delete events"),
        (vec![("000000_0", plain()), (deletes, delete()[..40].to_vec())], 2, deletes),
        (vec![("bucket_00000", insert())], 2, "that table's own folder"),
        (vec![("orders/base_0000001/bucket_00000", insert())], 2, "that table's own folder"),
        (vec![("000000_0", plain()), ("_delta_log/0.json", vec![b'{'])], 2, "Delta Lake"),
    ] {
        let work = Workspace::new();
        files.iter().for_each(|(name, bytes)| work.write(&format!("t/{name}"), bytes));
        work.preview(&hive("t", "snapshot = { high_watermark = 5 }")).exits(code, &[cause]);
    }
}
