//! Files that are cut short, damaged or past a limit.

use rowferry_sdk::File;

use super::builder::{self, Entries};
use super::{Job, expected_rows, fixture};
use crate::decode::leaf::Stored;

fn with_footer(footer: &[u8]) -> Job {
    Job::new([b"PAR1", footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat())
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let bytes = fixture("hive/h23_parquet/table/000000_0");
    for length in 0..bytes.len() {
        Job::new(bytes[..length].to_vec()).fails_with("cut short");
    }
}

#[test]
fn another_format_is_refused() {
    Job::new(b"id,name\n1,a\n".to_vec()).fails_with("not a Parquet file");
}

#[test]
fn checksums_catch_a_flipped_bit_in_any_page() {
    let bytes = fixture("parquet/types_checksums.parquet");
    let expected = expected_rows("parquet/types.jsonl");
    let chunk = Job::new(bytes.clone()).inspect().unwrap().chunks.remove(0);
    let (mut random, mut caught_by_checksum) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..300 {
        let mut damaged = bytes.clone();
        damaged[(chunk.offset + random.u64(..chunk.length)) as usize] ^= 1 << random.u8(..8);
        let job = Job::new(damaged);
        match job.run() {
            Ok(_) => assert_eq!(job.rows(), expected),
            Err(error) => caught_by_checksum += usize::from(error.message.contains("CRC")),
        }
    }
    assert!(caught_by_checksum > 150, "{caught_by_checksum}");
}

#[test]
fn damage_to_a_hive_file_never_loses_a_row_in_silence() {
    let bytes = fixture("hive/h23_parquet/table/000000_0");
    for (place, flip) in (0..bytes.len()).flat_map(|place| [(place, 0x02), (place, 0xff)]) {
        let mut damaged = bytes.clone();
        damaged[place] ^= flip;
        // The `parquet` crate panics on a few, which the host reports as an error too.
        if let Ok(Ok(batches)) = std::panic::catch_unwind(|| Job::new(damaged).in_zone("UTC").run()) {
            let rows: usize = batches.iter().map(|rows| rows.batch.rows() + rows.rejects.len()).sum();
            assert_eq!(rows, 7, "byte {place}");
        }
    }
}

#[test]
fn leaves_that_disagree_on_their_lists_are_refused() {
    let leaf = |repetitions| Entries { values: Stored::Int32(vec![1, 2, 3]), definitions: vec![1; 3], repetitions };
    let fields = "repeated group g { required int32 a; required int32 b; }";
    builder::job(fields, vec![leaf(vec![0, 1, 0]), leaf(vec![0, 0, 1])]).fails_with("column g: its fields disagree");
}

#[test]
fn an_item_after_an_empty_list_is_refused() {
    let leaf = Entries { values: Stored::Int32(vec![1]), definitions: vec![0, 1], repetitions: vec![0, 1] };
    builder::job("repeated int32 a;", vec![leaf]).fails_with("a list goes on that has not begun");
}

#[test]
fn nesting_is_limited() {
    let nested = |depth: usize| {
        let fields = format!("{} required int32 n; {}", "required group g {".repeat(depth - 1), "}".repeat(depth - 1));
        builder::job(&fields, vec![Stored::Int32(vec![1]).into()])
    };
    assert_eq!(nested(64).rows().len(), 1);
    nested(65).fails_with("nest more than 64 deep");
    // A schema of 100,000 elements, each with one child, would overflow the stack of a parser.
    with_footer(&[&[0x29, 0xfc, 0xa0, 0x8d, 0x06], &[0x55, 2, 0].repeat(100_000)[..], &[0]].concat())
        .fails_with("64 deep");
    with_footer(&[0x1c; 100_000]).fails_with("the footer cannot be decoded");
}

#[test]
fn a_huge_footer_is_refused_unread() {
    let file = File::new("huge", 1 << 30, |_, length| {
        assert!(length <= 64 << 10);
        Ok([&vec![0; length as usize - 8][..], &(65_u32 << 20).to_le_bytes(), b"PAR1"].concat())
    });
    Job { file, ..Job::new(Vec::new()) }.fails_with("its footer is over 64 MiB");
}
