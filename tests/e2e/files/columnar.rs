//! ORC and Parquet files at their limits.

use std::process::Command;

use serde_json::json;

use crate::support::{Workspace, environment, fixture};

/// Runs code in the workspace, with pyarrow at hand.
fn python(work: &Workspace, code: &str) {
    let imports = "import numpy as np, pyarrow as pa, pyarrow.orc as orc, pyarrow.parquet as pq";
    let code = format!("{imports}\nrandom = np.random.default_rng(1)\n{code}");
    let mut command = Command::new(environment("ROWFERRY_TEST_PYTHON"));
    let output = command.args(["-B", "-c", &code]).current_dir(work.path("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// `table` is Python for one of over 32 MiB, which `write` stores in the file `in`.
fn is_read_in_32_mib(format: &str, table: &str, write: &str) {
    let work = Workspace::new();
    python(&work, &format!("table = {table}\nassert table.nbytes > 36 << 20\n{write}"));
    let job = format!(
        "[reader]\nplugin = '{format}'\npath = 'in'\n\
         [writer]\nplugin = 'parquet'\nfile = 'out'\ncompression = 'none'\nrow_group_size = '2MiB'\n\
         [settings]\nplugin_memory = '32MiB'"
    );
    work.run(&job).succeeds();
    python(&work, &format!("assert pq.read_table('out').equals({table})"));
}

const LONG_TEXTS: &str = "pa.table({'a': [random.bytes(500).hex() for _ in range(40_000)], 'n': range(40_000)})";

#[test]
fn an_orc_stripe_may_be_larger_than_the_memory() {
    for compression in ["uncompressed", "snappy"] {
        let write = format!("orc.write_table(table, 'in', stripe_size=1 << 30, compression='{compression}')");
        is_read_in_32_mib("orc", LONG_TEXTS, &(write + "\nassert orc.ORCFile('in').nstripes == 1"));
    }
}

#[test]
fn an_orc_dictionary_may_be_larger_than_the_memory() {
    let write = "orc.write_table(table, 'in', stripe_size=1 << 30, dictionary_key_size_threshold=1.0)";
    is_read_in_32_mib("orc", LONG_TEXTS, write);
}

#[test]
fn the_dictionaries_of_a_wide_parquet_file_may_be_larger_than_the_memory() {
    let numbers = "pa.table({f'c{i}': random.random(50_000) for i in range(100)})";
    let texts = "pa.table({f'c{i}': [random.bytes(50).hex() for _ in range(8000)] for i in range(50)})";
    for table in [numbers, texts] {
        is_read_in_32_mib("parquet", table, "pq.write_table(table, 'in')");
    }
}

#[test]
fn a_parquet_field_of_another_type_is_skipped() {
    let job = format!("[reader]\nplugin = 'parquet'\npath = {:?}", fixture("../parquet/field_of_other_type.parquet"));
    assert_eq!(Workspace::new().preview(&job).succeeds().rows(), [1, 2, 3].map(|n| json!({ "n": n })));
}

#[test]
fn the_zone_of_an_old_hive_must_be_stated() {
    let work = Workspace::new();
    let reader = format!("[reader]\nplugin = 'parquet'\npath = {:?}\n", fixture("../parquet/hive1.parquet"));
    let refused = work.run(&format!("{reader}[writer]\nplugin = 'jsonl'\nfile = 'out'"));
    assert!(refused.code != Some(0) && !work.path("out").exists());
    for words in ["hive1.parquet", "column ts", "set assume_time_zone"] {
        assert!(refused.stderr.contains(words), "{}", refused.stderr);
    }

    let time = |more: &str| work.preview(&format!("{reader}{more}")).succeeds().rows()[9]["ts"].clone();
    assert_eq!(time("assume_time_zone = 'Asia/Shanghai'"), "2024-02-29 00:00:00.123456");
    assert_eq!(time("[settings]\ntime_zone = 'Asia/Shanghai'"), "2024-02-29 00:00:00.123456");
    // In UTC, an earlier row falls on a day that only the Julian calendar has.
    let in_utc = "[writer]\nplugin = 'jsonl'\nfile = 'out'\n[settings]\ntime_zone = 'UTC'\nmax_rejects = 1";
    work.run(&format!("{reader}{in_utc}")).succeeds();
    assert!(std::fs::read_to_string(work.path("out")).unwrap().contains("2024-02-28 16:00:00.123456"));
    work.preview(&format!("{reader}[[transformer]]\nplugin = 'map'\nselect = ['d']")).succeeds();
}

#[test]
fn an_instant_whose_wall_clock_comes_twice_is_a_bad_row_unless_it_stays_an_instant() {
    let work = Workspace::new();
    work.write("times.csv", "at\n2024-10-27 00:30:00Z\n2024-10-27 01:30:00Z\n2024-10-27 02:30:00Z\n");
    let run = |writer: &str, settings: &str| {
        work.run(&format!(
            "[reader]\nplugin = 'text'\npath = 'times.csv'\ncolumns = ['at timestamp with local time zone']\n\
             [writer]\npath = 'out'\nmode = 'overwrite'\nplugin = {writer}\n[settings]\n{settings}"
        ))
    };
    let berlin = "time_zone = 'Europe/Berlin'";
    for writer in ["'orc'", "'parquet'"] {
        let refused = run(writer, berlin);
        assert!(refused.code != Some(0) && refused.stderr.contains("shows twice"), "{}", refused.stderr);
        let tolerant = run(writer, &format!("{berlin}\nmax_rejects = 2")).succeeds();
        assert_eq!(tolerant.counts(["rows_written", "rows_rejected"]), [1, 2]);
        assert_eq!(run(writer, "time_zone = 'UTC'").succeeds().counts(["rows_written"]), [3]);
    }
    for writer in ["'orc'\nkeep_instants = true", "'parquet'\ntimestamps = 'micros'"] {
        assert_eq!(run(writer, berlin).succeeds().counts(["rows_written"]), [3]);
    }
}
