//! Chunks, projection, the size of batches, and what is read from the file.

use std::cell::RefCell;
use std::rc::Rc;

use fastrand::Rng;
use rowferry_sdk::{Error, File, FileReader, Scan};
use serde_json::json;

use super::builder::FileBuilder;
use super::{Read, TYPE_FILES, fixture_bytes, json_lines, json_rows};
use crate::metadata::messages::{EncodingKind, StreamKind};

const THREE_STRIPES: &str = "orc/types_zstd.orc";
const HOME: usize = 17;

#[test]
fn each_chunk_reads_alone() {
    let (read, expected) = (Read::fixture(THREE_STRIPES), json_lines("orc/types.jsonl"));
    let chunks = read.layout().unwrap().chunks;
    let places: Vec<_> = chunks.iter().map(|chunk| (chunk.first_row.unwrap(), chunk.rows.unwrap())).collect();
    assert_eq!(places, [(0, 45), (45, 45), (90, 10)]);
    for (chunk, (first, count)) in chunks.into_iter().zip(places) {
        let wanted = (0..expected[0].len()).map(|index| vec![index]).collect();
        let mut scan = read.open().unwrap().scan(read.file.clone(), vec![chunk], wanted).unwrap();
        let rows: Vec<_> = json_rows(&scan.next().unwrap().unwrap().batch).collect();
        assert_eq!(rows, expected[first as usize..][..count as usize]);
        assert!(scan.next().unwrap().is_none());
    }
}

#[test]
fn chunks_of_another_file_are_refused() {
    let (chunks, read) = (Read::fixture(THREE_STRIPES).layout().unwrap().chunks, Read::fixture("orc/types_zlib.orc"));
    let error = read.open().unwrap().scan(read.file, chunks, vec![vec![0]]).err().unwrap();
    assert!(error.message.contains("has changed"), "{error}");
}

#[test]
fn paths_reach_into_structs_in_any_order() {
    let rows = Read::fixture(THREE_STRIPES).wanting(&[&[HOME, 1, 1], &[9], &[HOME, 1], &[HOME, 0], &[9]]).rows();
    let expected = json_lines("orc/types.jsonl").into_iter().map(|row| {
        let home = &row[HOME];
        [&home["spot"]["y"], &row[9], &home["spot"], &home["city"], &row[9]].map(Clone::clone)
    });
    assert_eq!(rows, expected.collect::<Vec<_>>());
}

#[test]
fn paths_that_lead_nowhere_are_refused() {
    for path in [&[][..], &[20], &[0, 0], &[15, 0], &[HOME, 2]] {
        Read::fixture(THREE_STRIPES).wanting(&[path]).assert_fails("no column at position");
    }
}

#[test]
fn rows_are_counted_with_no_columns() {
    assert_eq!(Read::fixture(THREE_STRIPES).wanting(&[]).rows().len(), 100);
}

#[test]
fn a_root_that_is_no_struct_is_one_column() {
    let lone = |builder: &mut FileBuilder| {
        builder.footer.types.remove(0);
        builder.stripe.columns.pop();
    };
    let read = FileBuilder::new("bigint", 2).with(lone).signed(0, StreamKind::Data, &[4, 5]).read();
    assert_eq!(read.layout().unwrap().schema[0].to_string(), "_col0 bigint");
    assert_eq!(read.shown(), ["4", "5"]);
}

#[test]
fn a_stripe_with_no_rows_gives_no_batch() {
    assert!(FileBuilder::new("bigint", 0).read().batches().unwrap().is_empty());
}

#[test]
fn batches_keep_to_their_limits_and_change_no_row() {
    let (mut random, expected) = (Rng::with_seed(4), json_lines("orc/types.jsonl"));
    for name in TYPE_FILES.repeat(8) {
        let (max_rows, max_bytes) = (random.usize(1..60), random.usize(..8000));
        let read = Read::fixture(name).in_batches_of(max_rows, max_bytes);
        for batch in read.batches().unwrap().into_iter().map(|rows| rows.batch) {
            assert!(batch.rows() == 1 || (2..=max_rows).contains(&batch.rows()) && batch.byte_size() <= max_bytes);
        }
        assert_eq!(read.rows(), expected, "{name}");
    }
}

#[test]
fn a_small_dictionary_cannot_make_a_large_batch() {
    let read = FileBuilder::new("string", 200)
        .with(|builder| {
            builder.stripe.columns[1].kind = EncodingKind::Dictionary as i32;
            builder.stripe.columns[1].dictionary_size = 1;
        })
        .unsigned(1, StreamKind::Data, &[0; 200])
        .unsigned(1, StreamKind::Length, &[10_000])
        .stream(1, StreamKind::DictionaryData, &[b'x'; 10_000])
        .read();
    let batches = read.in_batches_of(4096, 100_000).batches().unwrap();
    assert!(batches.iter().all(|rows| (50_000..=100_000).contains(&rows.batch.byte_size()) || rows.batch.rows() < 5));
    assert_eq!(batches.iter().map(|rows| rows.batch.rows()).sum::<usize>(), 200);
}

/// Also returns the lengths of the reads so far.
fn watched(read: Read) -> (Read, Rc<RefCell<Vec<u32>>>) {
    let (file, lengths) = (read.file.clone(), Rc::new(RefCell::new(Vec::new())));
    let log = lengths.clone();
    let file = File::new("logged.orc", file.size(), move |offset, length| {
        log.borrow_mut().push(length);
        file.read(offset, length.into())
    });
    (Read { file, ..read }, lengths)
}

/// The lengths of the reads that a stripe takes.
fn stripe_reads(read: Read) -> Vec<u32> {
    let (read, lengths) = watched(read);
    let mut scan = read.start().unwrap();
    lengths.take();
    scan.next().unwrap().unwrap();
    lengths.take()
}

#[test]
fn neighbouring_streams_are_read_at_once() {
    assert_eq!(stripe_reads(Read::fixture(THREE_STRIPES)).len(), 2, "the stripe's footer, and its streams");
    assert_eq!(stripe_reads(Read::fixture(THREE_STRIPES).wanting(&[&[0], &[9]])).len(), 2);
}

#[test]
fn a_large_column_that_is_not_wanted_is_not_read() {
    let read = FileBuilder::new("struct<a:bigint,b:binary,c:bigint>", 1)
        .signed(2, StreamKind::Data, &[1])
        .strings(3, &[&[0; 200_000]])
        .signed(4, StreamKind::Data, &[2])
        .read()
        .wanting(&[&[0, 0], &[0, 2]]);
    assert_eq!(read.rows(), [[json!(1), json!(2)]]);
    assert_eq!(stripe_reads(read)[1..], [2, 2]);
}

#[test]
fn a_large_stripe_is_read_once_in_pieces() {
    const MEMORY: u64 = 1 << 20;
    let values: Vec<_> = (0..4000).map(|row| format!("{row:04}").repeat(250)).collect();
    let stored: Vec<_> = values.iter().map(String::as_bytes).collect();
    let (read, lengths) = watched(FileBuilder::new("string", 4000).strings(1, &stored).read().with_memory(MEMORY));
    assert!(read.layout().unwrap().chunks[0].memory < MEMORY);

    let read = read.in_batches_of(4096, 50_000);
    let batches = read.start().unwrap();
    lengths.take();
    let rows: Vec<_> = batches.flat_map(|rows| Vec::from_iter(json_rows(&rows.unwrap().batch))).flatten().collect();
    assert!(rows == values);
    let lengths: Vec<_> = lengths.take().into_iter().map(u64::from).collect();
    assert!(lengths.len() < 20 && lengths.iter().all(|&length| length <= MEMORY / 4), "{lengths:?}");
    assert!(lengths.iter().sum::<u64>() < read.file.size());
}

#[test]
fn with_no_room_for_dictionaries_the_rows_are_the_same() {
    let mut random = Rng::with_seed(5);
    for name in TYPE_FILES.repeat(4) {
        let read = Read::fixture(name).with_memory(random.u64(..1500)).in_batches_of(random.usize(1..60), 1 << 20);
        assert_eq!(read.rows(), json_lines("orc/types.jsonl"), "{name}");
    }
}

#[test]
fn a_dictionary_that_does_not_fit_is_read_a_few_times_over() {
    let mut random = Rng::with_seed(6);
    let entries: Vec<_> = (0..5000).map(|entry| format!("{entry:04}").repeat(random.usize(..50))).collect();
    let indexes: Vec<_> = (0..9000).map(|_| random.u64(..5000)).collect();
    let read = FileBuilder::new("string", 9000)
        .with(|builder| {
            builder.stripe.columns[1].kind = EncodingKind::Dictionary as i32;
            builder.stripe.columns[1].dictionary_size = 5000;
        })
        .unsigned(1, StreamKind::Data, &indexes)
        .unsigned(1, StreamKind::Length, &Vec::from_iter(entries.iter().map(|entry| entry.len() as u64)))
        .stream(1, StreamKind::DictionaryData, entries.concat().as_bytes());
    let (read, lengths) = watched(read.read().with_memory(600_000).in_batches_of(100, 1 << 20));
    assert!(read.shown().iter().eq(indexes.iter().map(|&index| &entries[index as usize])));
    assert!((3..9).contains(&(u64::from(lengths.take().into_iter().sum::<u32>()) / read.file.size())));
}

#[test]
fn a_stripe_may_lie_past_4_gib() {
    const START: u64 = 5 << 30;
    let end = FileBuilder::new("bigint", 2).signed(1, StreamKind::Data, &[7, 8]).bytes_from(START);
    let file = File::new("long.orc", START + end.len() as u64, move |offset, length| {
        Ok((offset..offset + u64::from(length))
            .map(|at| at.checked_sub(START).map_or(0, |at| end[at as usize]))
            .collect())
    });
    assert_eq!(Read::file(file).shown(), ["7", "8"]);
}

#[test]
fn a_failed_read_stays_retryable() {
    let whole = File::from_bytes("whole.orc", fixture_bytes(THREE_STRIPES));
    let file = File::new("flaky.orc", whole.size(), move |offset, length| match offset {
        0 => whole.read(0, length.into()),
        _ => Err(Error::new("the DataNode is gone").retryable()),
    });
    let error = Read::file(file).batches().unwrap_err();
    assert_eq!((error.message.as_str(), error.retryable), ("stripe 1: the DataNode is gone", true));
}
