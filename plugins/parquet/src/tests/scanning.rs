//! Chunks, reads and batches.

use std::cell::RefCell;
use std::rc::Rc;

use parquet::file::metadata::{ParquetMetaDataBuilder, ParquetMetaDataReader, ParquetMetaDataWriter};
use parquet::file::properties::WriterProperties;
use rowferry_sdk::{Error, File, FileReader, Scan};

use super::craft::{self, strings};
use super::{Job, expected_rows, fixture};
use crate::leaf::Stored;

/// Also returns the lengths of the reads so far.
fn watched(job: Job) -> (Job, Rc<RefCell<Vec<u32>>>) {
    let (reads, inner) = (Rc::new(RefCell::new(Vec::new())), job.file.clone());
    let log = Rc::clone(&reads);
    let file = File::new("watched", inner.size(), move |offset, length| {
        log.borrow_mut().push(length);
        inner.read(offset, length.into())
    });
    (Job { file, ..job }, reads)
}

#[test]
fn each_row_group_is_a_chunk_that_can_be_read_alone() {
    let job = Job::named("types_snappy");
    let mut chunks = job.inspect().unwrap().chunks;
    let places: Vec<_> = chunks.iter().map(|chunk| (chunk.first_row, chunk.rows)).collect();
    assert_eq!(places, [(Some(0), Some(25)), (Some(25), Some(15))]);

    let mut scan = job.plugin().unwrap().scan(job.file.clone(), chunks.split_off(1), vec![vec![4]]).unwrap();
    let values: Vec<_> = scan.next().unwrap().unwrap().batch.columns()[0].iter().map(super::to_json).collect();
    let expected: Vec<_> = expected_rows("parquet/types.jsonl")[25..].iter().map(|row| row[4].clone()).collect();
    assert_eq!(values, expected);
    assert!(scan.next().unwrap().is_none());

    let error = job.plugin().unwrap().scan(Job::named("types_gzip").file, chunks, Vec::new()).err().unwrap();
    assert!(error.message.contains("has changed"), "{error}");
}

#[test]
fn with_no_column_wanted_only_the_footer_is_read() {
    let (job, reads) = watched(Job::named("types_snappy").only(&[]));
    assert_eq!(job.rows().len(), 40);
    assert_eq!(reads.borrow().len(), 2);
}

#[test]
fn a_small_row_group_is_one_read() {
    let (job, reads) = watched(Job::named("types_checksums"));
    job.run().unwrap();
    // The footer is read to inspect, and again to scan.
    assert_eq!(reads.borrow().len(), 3);
}

#[test]
fn a_large_row_group_is_read_once_in_windows_and_batches_stay_small() {
    let text = |row: usize| format!("{row:08}").repeat(if row % 5000 == 4999 { 40_000 } else { 125 });
    let rows = 60_000;
    let properties = WriterProperties::builder().set_dictionary_enabled(false).set_data_page_row_count_limit(100);
    let leaves = vec![Stored::Int64((0..rows as i64).collect()).into(), strings((0..rows).map(text)).into()];
    let schema = "message m { required int64 n; required binary s (UTF8); }";
    let (mut job, reads) = watched(Job::new(craft::write(schema, properties.set_write_batch_size(100), leaves)));
    job.context.batch_bytes = 256 << 10;

    let mut row = 0;
    for batch in job.run().unwrap().into_iter().map(|rows| rows.batch) {
        assert!(batch.rows() == 1 || batch.byte_size() <= job.context.batch_bytes);
        for index in 0..batch.rows() {
            assert!(batch.row(index).map(|value| value.to_string()).eq([row.to_string(), text(row)]));
            row += 1;
        }
    }
    assert_eq!(row, rows);
    let lengths: Vec<_> = reads.take().into_iter().map(u64::from).collect();
    assert!(lengths.len() < 20 && lengths.iter().sum::<u64>() < job.file.size() + (128 << 10), "{lengths:?}");
    assert!(job.inspect().unwrap().chunks[0].memory < job.file.size() * 2 / 3);

    job.only(&[&[0]]).run().unwrap();
    assert!(reads.borrow().iter().sum::<u32>() < 1 << 20);
}

#[test]
fn offsets_past_4_gib_are_read() {
    const SHIFT: i64 = 5 << 30;
    let mut bytes = fixture("parquet/types_gzip.parquet");
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&bytes::Bytes::from(bytes.clone())).unwrap();
    let mut group = metadata.row_group(0).clone();
    for column in group.columns_mut() {
        let moved = column.clone().into_builder().set_data_page_offset(column.data_page_offset() + SHIFT);
        *column =
            moved.set_dictionary_page_offset(column.dictionary_page_offset().map(|at| at + SHIFT)).build().unwrap();
    }
    let metadata = ParquetMetaDataBuilder::new(metadata.file_metadata().clone()).add_row_group(group).build();
    bytes.resize(100 << 10, 0);
    ParquetMetaDataWriter::new(&mut bytes, &metadata).finish().unwrap();

    let near = Job::new(bytes);
    let (size, inner) = (near.file.size() + SHIFT as u64, near.file.clone());
    let file = File::new("far", size, move |offset, length| inner.read(offset - SHIFT as u64, length.into()));
    assert_eq!(Job { file, ..near }.rows(), expected_rows("parquet/types.jsonl"));
}

#[test]
fn an_error_of_the_storage_keeps_its_words_and_stays_retryable() {
    let large = craft::job("required binary b;", vec![strings((0..10).map(|byte| vec![byte; 1 << 20])).into()]);
    let inner = large.file.clone();
    let file = File::new("failing", inner.size(), move |offset, length| match length {
        ..=0x10000 => inner.read(offset, length.into()),
        _ => Err(Error::new("the DataNode is gone").retryable()),
    });
    let error = Job { file, ..large }.run().unwrap_err();
    assert_eq!((error.message.as_str(), error.retryable), ("row group 1: column b: the DataNode is gone", true));
}
