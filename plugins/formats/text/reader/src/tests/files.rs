//! Compressions, encodings, and the bounds on rows, chunks and batches.

use std::io::Write;

use rowferry_lines::input::MAX_ROW_BYTES;
use rowferry_sdk::{Chunk, Error, File, FileReader, Scan};
use serde_json::json;

use super::{Job, all, assert_has};
use crate::CHUNK_BYTES;

pub const EXTENSIONS: [&str; 6] = ["gz", "deflate", "bz2", "zst", "snappy", "lz4"];

pub fn compress(extension: &str, bytes: &[u8]) -> Vec<u8> {
    let (mut out, level) = (Vec::new(), flate2::Compression::default());
    let length = |bytes: &[u8]| (bytes.len() as u32).to_be_bytes();
    match extension {
        "gz" => flate2::write::GzEncoder::new(&mut out, level).write_all(bytes).unwrap(),
        "deflate" => flate2::write::ZlibEncoder::new(&mut out, level).write_all(bytes).unwrap(),
        "bz2" => bzip2::write::BzEncoder::new(&mut out, bzip2::Compression::best()).write_all(bytes).unwrap(),
        "zst" => out = zstd::encode_all(bytes, 0).unwrap(),
        _ => {
            out.extend(length(bytes));
            for part in bytes.chunks(100) {
                let snappy = || snap::raw::Encoder::new().compress_vec(part).unwrap();
                let part = if extension == "lz4" { lz4_flex::block::compress(part) } else { snappy() };
                out.extend(length(&part).into_iter().chain(part));
            }
        }
    }
    out
}

fn numbers(count: usize) -> String {
    (0..count).map(|number| format!("{number}\n")).collect()
}

fn hive(columns: &str) -> Job {
    Job::new(json!({"dialect": "hive"}), columns)
}

#[test]
fn every_member_of_a_compressed_file_is_read() {
    let text = numbers(50_000);
    let (first, second) = text.as_bytes().split_at(100_001);
    for extension in EXTENSIONS {
        let bytes = [first, b"", second].map(|member| compress(extension, member)).concat();
        let rows = hive("n int").read_named(&format!("a.{extension}"), bytes).unwrap().rows;
        assert!(rows.iter().eq(text.lines()), "{extension}");
    }
}

#[test]
fn a_compressed_file_cut_anywhere_is_an_error() {
    for extension in EXTENSIONS {
        let bytes = compress(extension, numbers(100).as_bytes());
        for length in 1..bytes.len() {
            let outcome = hive("n int").read_named(&format!("a.{extension}"), &bytes[..length]);
            assert_has(&outcome.expect_err(&format!("{extension} cut at {length}")).message, "cut short");
        }
    }
}

#[test]
fn compression_goes_by_the_name_or_the_setting() {
    let bytes = compress("gz", b"1\n");
    assert_has(&hive("n int").error(&bytes), "set compression = \"gzip\"");
    assert_eq!(Job::new(json!({"dialect": "hive", "compression": "gzip"}), "n int").rows(&bytes), ["1"]);
    assert_has(&hive("n int").read_named("a.lzo", "1\n").unwrap_err().message, ".lzo files cannot be read");
    assert_has(&hive("n int").error(b"ORC\0\0"), "not text but ORC");
}

#[test]
fn a_storage_error_stays_retryable() {
    let file = File::new("a.gz", 100, |_, _| Err(Error::new("the DataNode left").retryable()));
    let error = hive("n int").open().unwrap().inspect(&file).unwrap_err();
    assert_eq!((&error.message[..], error.retryable), ("the DataNode left", true));
}

#[test]
fn other_encodings_are_decoded_before_fields_are_cut() {
    let job =
        Job::new(json!({"dialect": "hive", "delimiter": "|", "escape": "\\", "encoding": "GBK"}), "a string; b int");
    // The second bytes of these two characters are `|` and `\`.
    assert_eq!(job.rows(b"\x81\x7c\x81\x5c|1\n"), [r#""亅乗",1"#]);
    let outcome = job.read(b"a|1\n\xd6\n\xd6\xd0|2\nb|3\xd6").unwrap();
    assert_eq!(outcome.rows, [r#""a",1"#, r#""中",2"#]);
    assert_eq!(outcome.rejects.iter().map(|reject| reject.row).collect::<Vec<_>>(), [1, 3]);

    let utf16: Vec<u8> = "\u{feff}a,b\r\n上,😀\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(Job::new(json!({}), "").rows(utf16), [r#""上","😀""#]);
    assert_has(&hive("a string").reason(b"\xd6\xd0"), "set encoding");
}

#[test]
fn a_large_file_is_cut_only_where_that_is_safe() {
    let chunks = |settings, name: &str, start: &[u8]| {
        let mut bytes = [start, &b"a\n".repeat(40_000)].concat();
        bytes.resize(2 * CHUNK_BYTES as usize + 1, b'\n');
        Job::new(settings, "").open().unwrap().inspect(&File::from_bytes(name, bytes)).unwrap().chunks.len()
    };
    assert_eq!(chunks(json!({"dialect": "hive", "encoding": "GBK"}), "a", b""), 3);
    assert_eq!(chunks(json!({"multiline": false}), "a", b""), 3);
    assert_eq!(chunks(json!({"quote": ""}), "a", b""), 3);
    assert_eq!(chunks(json!({}), "a", b""), 1);
    assert_eq!(chunks(json!({"dialect": "hive", "skip_footer_lines": 1}), "a", b""), 1);
    assert_eq!(chunks(json!({"dialect": "hive"}), "a", b"\xff\xfe\x2d\x4e\n\0"), 1);
    assert_eq!(chunks(json!({"dialect": "hive"}), "a.gz", &compress("gz", b"first\nsecond\n")), 1);
}

#[test]
fn a_row_has_a_greatest_length() {
    let mut line = vec![b'a'; MAX_ROW_BYTES];
    assert_eq!(hive("a varchar(1)").rows(&line), [r#""a""#]);
    line.push(b'a');
    assert_has(&hive("a string").error(&line), "line 1 is over 32 MiB");

    let open_quote = [&b"a\n\""[..], &[&line[..1 << 20], b"\n"].concat().repeat(33)].concat();
    assert_has(&Job::new(json!({}), "").error(open_quote), "line 2: a quote opens here and its row passes 32 MiB");
    assert_has(&Job::new(json!({"header": false}), "").error("a,".repeat(100_000)), "over 100000 fields");
}

#[test]
fn batches_stay_under_their_size() {
    let mut job = hive("n bigint; text string");
    job.context.batch_bytes = 10_000;
    let file = File::from_bytes("data", format!("1\x01{}\n", "x".repeat(900)).repeat(100).into());
    let mut scan = job.open().unwrap().scan(file.clone(), vec![Chunk::new(0, file.size())], all(2)).unwrap();
    let batches: Vec<_> = std::iter::from_fn(|| scan.next().unwrap()).map(|rows| rows.batch).collect();
    assert!(batches.iter().all(|batch| batch.byte_size() <= 10_000));
    assert_eq!(batches.iter().map(|batch| batch.rows()).collect::<Vec<_>>(), [10; 10]);
}
