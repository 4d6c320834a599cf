//! Real Hive gives the same answers from our files as from the text that they were made of.

use super::sample::{self, COLUMNS};
use super::{hdfs_folder, section};
use crate::support::Workspace;
use crate::support::session::{Session, VERSIONS};

/// Each lets a reader skip some part of a file, and would lose rows to a wrong statistic.
const FILTERS: [&str; 20] = [
    "id >= 19990 AND id < 20010",
    "id = 10000 OR id > 24990",
    "c_bool = true AND id % 100 = 0",
    "c_tiny < 0Y",
    "c_small = 12345S",
    "c_big > 15600000000000",
    "c_double < 2.0",
    // Hive's filter of Parquet rows drops the NaN, which is otherwise its greatest number.
    "c_double > 24990.0 AND id != 24998",
    "c_dec = 9998",
    "c_wide < 0",
    "c_str = 'key 12345'",
    // It also sorts all that is not ASCII first.
    "c_str > 'key 24990' AND id < 24996",
    "c_str = ''",
    "c_city = '北京'",
    "c_city = 'Wuhan' AND id % 500 = 0",
    "c_city IS NULL AND id % 50 = 0",
    "c_varchar = 'v20001'",
    "c_date = DATE '1995-02-03'",
    "c_ts = TIMESTAMP '2030-06-07 08:09:10.001'",
    "c_ts > TIMESTAMP '2262-01-01 00:00:00'",
];

fn create(hive: &mut Session, table: &str, columns: &str, format: &str, location: &str) {
    hive.run(&format!("CREATE EXTERNAL TABLE {table} ({columns}) STORED AS {format} LOCATION '{location}'"));
}

fn local(work: &Workspace, folder: &str) -> String {
    format!("file://{}", work.path(folder).display())
}

fn session(version: &str) -> Session {
    let mut hive = Session::new(version);
    hive.run("SET hive.optimize.index.filter=true");
    hive
}

fn gives_the_same_answers(format: &str, writers: &[&str]) {
    let (work, columns) = (Workspace::new(), COLUMNS.join(", "));
    let reader = sample::reader(&work, COLUMNS.len(), 1);
    let folders = Vec::from_iter(writers.iter().map(|_| hdfs_folder()));
    for (keys, folder) in writers.iter().zip(&folders) {
        work.run(&(reader.clone() + &section("writer", keys, folder))).succeeds();
    }
    let filters = if format == "TEXTFILE" { &[][..] } else { &FILTERS };
    for version in VERSIONS {
        let mut hive = session(version);
        create(&mut hive, "source", &columns, "TEXTFILE", &local(&work, "sample"));
        for (index, folder) in folders.iter().enumerate() {
            create(&mut hive, &format!("t{index}"), &columns, format, folder);
        }
        for filter in ["id >= 0"].iter().chain(filters) {
            let mut select = |table: &str| {
                let mut rows = hive.run(&format!("SELECT * FROM {table} WHERE {filter}"));
                rows.sort();
                rows
            };
            let expected = select("source");
            assert!(!expected.is_empty(), "{filter}");
            for (index, keys) in writers.iter().enumerate() {
                let rows = select(&format!("t{index}"));
                let difference = rows.iter().zip(&expected).find(|(ours, theirs)| ours != theirs);
                assert_eq!((rows.len(), difference), (expected.len(), None), "Hive {version}, {keys}, {filter}");
            }
        }
    }
}

#[test]
fn reads_our_orc() {
    gives_the_same_answers(
        "ORC",
        &["'orc'", "'orc'\ncompression = 'none'", "'orc'\ncompression = 'snappy'\nstripe_size = '200KiB'"],
    );
}

#[test]
fn reads_our_parquet() {
    gives_the_same_answers("PARQUET", &["'parquet'", "'parquet'\ncompression = 'gzip'\nrow_group_size = '200KiB'"]);
}

#[test]
fn reads_our_text() {
    gives_the_same_answers("TEXTFILE", &["'text'\ndialect = 'hive'"]);
}

/// A value is changed behind the statistics' back. Hive finds it only if it does not go by them.
#[test]
fn skips_rows_by_our_statistics() {
    for (format, keys) in [("ORC", "'orc'"), ("PARQUET", "'parquet'\nrow_group_size = '1KiB'")] {
        let work = Workspace::new();
        let reader = work.rows(&["n bigint"], (0..25_000).map(|n| serde_json::json!([n])));
        work.run(&format!(
            "{reader}[writer]\nfile = 'out/part'\ncolumns = ['n double']\ncompression = 'none'\nplugin = {keys}"
        ))
        .succeeds();
        let mut file = std::fs::read(work.path("out/part")).unwrap();
        let at = file.windows(8).position(|bytes| bytes == 123_f64.to_le_bytes()).unwrap();
        file[at..at + 8].copy_from_slice(&24_000_f64.to_le_bytes());
        work.write("out/part", file);

        for version in VERSIONS {
            let mut hive = session(version);
            create(&mut hive, "t", "n double", format, &local(&work, "out"));
            let mut count = |filter| hive.run(&format!("SELECT n FROM t WHERE {filter}")).len();
            assert_eq!([count("n + n = 48000.0"), count("n = 24000.0")], [2, 1], "Hive {version}, {format}");
        }
    }
}

#[test]
fn reads_old_days_and_nanoseconds_in_the_hybrid_calendar() {
    let rows = [
        "0001-01-01\t0001-01-01 00:00:00",
        "1000-03-01\t1000-01-01 12:00:00.5",
        "1582-10-04\t1582-10-04 23:59:59",
        "2038-01-19\t2038-01-19 03:14:08.123456789",
    ];
    let work = Workspace::new();
    work.write("days/part", rows.join("\n"));
    let reader =
        section("reader", "'text'\ndialect = 'tsv'\nheader = false\ncolumns = ['d date', 'ts timestamp']", "days");
    for format in ["orc", "parquet"] {
        let writer = |more: &str| section("writer", &format!("'{format}'\nmode = 'overwrite'\n{more}"), format);
        work.run(&(reader.clone() + &writer(""))).exits(0, &["Hive before 3.1 will show them days off"]);
        work.run(&(reader.clone() + &writer("calendar = 'hybrid'"))).succeeds();
        for version in VERSIONS {
            let mut hive = session(version);
            create(&mut hive, "t", "d date, ts timestamp", format, &local(&work, format));
            assert_eq!(hive.run("SELECT * FROM t"), rows, "Hive {version}, {format}");
        }
    }
}

#[test]
fn finds_columns_whose_names_have_capitals() {
    let work = Workspace::new();
    let reader = work.rows(&["UserId int"], [serde_json::json!([7])]);
    for format in ["orc", "parquet"] {
        work.run(&(reader.clone() + &section("writer", &format!("'{format}'"), format))).succeeds();
        for version in VERSIONS {
            let mut hive = session(version);
            create(&mut hive, "t", "UserId int", format, &local(&work, format));
            assert_eq!(hive.run("SELECT * FROM t"), ["7"], "Hive {version}, {format}");
        }
    }
}
