//! Chunks, reads and batches.

use std::cell::RefCell;
use std::rc::Rc;

use parquet::file::metadata::{ParquetMetaDataBuilder, ParquetMetaDataReader, ParquetMetaDataWriter};
use parquet::file::properties::{WriterProperties, WriterVersion};
use rowferry_columnar::RangeReader;
use rowferry_sdk::{Error, File, FileReader, Scan};

use super::builder::{self, Entries, strings};
use super::{Job, expected_rows, fixture};
use crate::decode::leaf::{Leaf, Stored};
use crate::decode::pages::Pages;
use crate::metadata::footer::Footer;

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
fn a_large_row_group_is_read_once_in_pieces_and_batches_stay_small() {
    let text = |row: usize| format!("{row:08}").repeat(if row % 5000 == 4999 { 40_000 } else { 125 });
    let rows = 60_000;
    let properties = WriterProperties::builder().set_dictionary_enabled(false).set_data_page_row_count_limit(100);
    let leaves = vec![Stored::Int64((0..rows as i64).collect()).into(), strings((0..rows).map(text)).into()];
    let schema = "message m { required int64 n; required binary s (UTF8); }";
    let (mut job, reads) = watched(Job::new(builder::write(schema, properties.set_write_batch_size(100), leaves)));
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
fn with_no_room_for_pages_every_type_reads_the_same() {
    for name in ["snappy", "gzip", "lz4", "zstd_v2", "checksums"] {
        for memory in [0, 20_000] {
            let job = Job::named(&format!("types_{name}")).with_memory(memory);
            assert_eq!(job.rows(), expected_rows("parquet/types.jsonl"), "{name} in {memory} bytes");
        }
    }
}

#[test]
fn memory_changes_neither_rows_nor_batches() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..30 {
        let (rows, distinct) = (random.usize(1..1500), random.i32(1..2000));
        let mut leaf = |is_list: bool, is_text: bool| {
            let items = |_| (0..if is_list { random.i16(1..6) } else { 1 }).map(|item| item.min(1));
            let mut repetitions: Vec<_> = (0..rows).flat_map(items).collect();
            let definitions: Vec<_> = repetitions.iter().map(|_| i16::from(is_list || random.u8(..5) > 0)).collect();
            let values = definitions.iter().filter(|&&level| level == 1).map(|_| random.i32(0..distinct));
            let values = match is_text {
                true => strings(values.map(|value| value.to_string().repeat(value as usize % 9))),
                false => Stored::Int32(values.collect()),
            };
            repetitions.retain(|_| is_list);
            Entries { values, definitions, repetitions }
        };
        let leaves = vec![leaf(false, false), leaf(false, true), leaf(true, false), leaf(true, true)];
        let properties = WriterProperties::builder()
            .set_writer_version(if random.bool() { WriterVersion::PARQUET_1_0 } else { WriterVersion::PARQUET_2_0 })
            .set_dictionary_page_size_limit(random.usize(1..4000))
            .set_data_page_row_count_limit(random.usize(1..400))
            .set_write_batch_size(random.usize(1..50));
        let fields = "optional int32 a; optional binary b (UTF8); repeated int32 c; repeated binary d (UTF8);";
        let mut job = Job::new(builder::write(&format!("message m {{ {fields} }}"), properties, leaves));
        (job.context.batch_rows, job.context.batch_bytes) = (random.usize(1..500), random.usize(1000..20_000));

        let short = job.clone().with_memory(random.u64(..40_000));
        let sizes = |job: &Job| Vec::from_iter(job.run().unwrap().iter().map(|rows| rows.batch.rows()));
        assert!(short.rows() == job.rows() && sizes(&short) == sizes(&job));
    }
}

#[test]
fn a_list_that_spans_pages_is_taken_up_again_at_its_row() {
    // The crate's writer ends pages with rows, so a column of single items is given other levels afterwards.
    let rows = 64;
    let entries = Entries {
        values: Stored::Int32((0..rows).collect()),
        definitions: vec![1; rows as usize],
        repetitions: vec![0; rows as usize],
    };
    let properties = WriterProperties::builder().set_data_page_row_count_limit(8).set_write_batch_size(8);
    let mut bytes =
        builder::write("message m { repeated int32 a; }", properties.set_dictionary_enabled(false), vec![entries]);
    let (eight_zeros, mut starts) = ([2, 0, 0, 0, 16, 0], 0);
    for page in 0..8 {
        let place = bytes.windows(6).position(|levels| levels == eight_zeros).unwrap();
        // One packed group, the lowest bit first. All pages but the first start inside a list.
        let levels: u8 = if page == 0 { 0b1011_0110 } else { 0b1101_1011 };
        bytes[place + 4..place + 6].copy_from_slice(&[3, levels]);
        starts += levels.count_zeros();
    }
    let file = File::from_bytes("lists", bytes);
    let footer = Footer::read(&file, &Job::new(Vec::new()).plugin().unwrap().assumptions).unwrap();
    let read = |share| {
        let stored = footer.metadata.row_group(0).column(0);
        let pages = Pages::new(stored, RangeReader::new(&file, footer.row_groups[0].leaves[0].clone(), 0)).unwrap();
        let mut leaf = Leaf::new(stored.column_descr_ptr(), pages, share, 0);
        let rows = Vec::from_iter((0..starts).map(|_| match leaf.take(1).unwrap() {
            (levels, Stored::Int32(values)) => (levels.repetitions, values),
            _ => unreachable!(),
        }));
        leaf.finish().map(|()| rows).unwrap()
    };
    let expected = read(None);
    assert_eq!(expected[2], (vec![0, 1, 1, 1], vec![6, 7, 8, 9]));
    (0..200).step_by(7).for_each(|share| assert_eq!(read(Some(share)), expected));
}

#[test]
fn a_wide_row_group_is_planned_within_the_memory_and_read_a_few_times_over() {
    const MEMORY: u64 = 4 << 20;
    let fields = String::from_iter((0..100).map(|column| format!("required int64 c{column};")));
    let column = |column: i64| Entries::from(Stored::Int64((0..10_000).map(|row| row * 100 + column).collect()));
    let (mut job, reads) = watched(builder::job(&fields, (0..100).map(column).collect()));
    job.context.batch_bytes = 64 << 10;
    let passes = |job: &Job| {
        let last = job.run().unwrap().pop().unwrap().batch;
        assert_eq!(last.columns()[99].get(last.rows() - 1).to_string(), "999999");
        u64::from(reads.take().into_iter().sum::<u32>()) / job.file.size()
    };
    assert!(job.inspect().unwrap().chunks[0].memory > 2 * MEMORY);
    assert_eq!(passes(&job), 1);
    let short = job.with_memory(MEMORY);
    assert!(short.inspect().unwrap().chunks[0].memory < MEMORY);
    assert!((2..8).contains(&passes(&short)));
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
    let large = builder::job("required binary b;", vec![strings((0..10).map(|byte| vec![byte; 1 << 20])).into()]);
    let inner = large.file.clone();
    let file = File::new("failing", inner.size(), move |offset, length| match length {
        ..=0x10000 => inner.read(offset, length.into()),
        _ => Err(Error::new("the DataNode is gone").retryable()),
    });
    let error = Job { file, ..large }.run().unwrap_err();
    assert_eq!((error.message.as_str(), error.retryable), ("row group 1: column b: the DataNode is gone", true));
}
