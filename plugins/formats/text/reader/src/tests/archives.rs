//! Zip archives and Snappy's frames.

use std::io::Write;

use rawzip::{CompressionMethod, ZipArchiveWriter};
use serde_json::json;

use super::files::compress;
use super::{Job, assert_has};

/// Every other entry is deflated.
pub fn zip(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for (index, (name, bytes)) in entries.iter().enumerate() {
        let method = if index % 2 == 0 { CompressionMethod::DEFLATE } else { CompressionMethod::STORE };
        let (mut entry, config) = archive.new_file(*name).compression_method(method).start().unwrap();
        let mut writer = config.wrap(match method {
            CompressionMethod::STORE => Box::new(&mut entry) as Box<dyn Write>,
            _ => Box::new(flate2::write::DeflateEncoder::new(&mut entry, flate2::Compression::default())),
        });
        writer.write_all(bytes).unwrap();
        let descriptor = writer.finish().unwrap().1;
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap()
}

fn numbers() -> Job {
    Job::new(json!({"compression": "zip"}), "n int")
}

#[test]
fn the_entries_of_an_archive_are_one_table() {
    let entries: [(_, &[u8]); 5] = [
        ("b.csv", b"\xef\xbb\xbfn\n1\n2"),
        ("__MACOSX/._b.csv", b"\0\x05"),
        ("empty.csv", b""),
        ("a/a.csv", b"\xff\xfen\0\n\x003\0"),
        ("c.csv", b"n\r\n4"),
    ];
    assert_eq!(Job::new(json!({}), "n int").read_named("a.ZIP", zip(&entries)).unwrap().rows, ["1", "2", "3", "4"]);
    assert!(numbers().rows(zip(&[])).is_empty());
}

#[test]
fn an_archive_of_other_things_than_text_is_refused() {
    assert_has(&numbers().error(zip(&[("[Content_Types].xml", b"<a/>")])), "workbook");
    assert_has(&numbers().error(zip(&[("a.gz", &compress("gz", b"n\n1\n"))])), "a.gz: decompressed, this is not text");

    let mut tar = [b"a.csv".as_slice(), &[0; 252], b"ustar\0"].concat();
    tar.resize(1024, 0);
    let error = |name, bytes: &[u8]| Job::new(json!({}), "").read_named(name, bytes).unwrap_err().message;
    assert_has(&error("a.tar", &tar), "a tar archive; unpack it");
    for name in ["a.tar.gz", "a.tgz"] {
        assert_has(&error(name, &compress("gz", &tar)), "a tar archive; unpack it");
    }
}

#[test]
fn a_damaged_archive_gives_its_rows_or_an_error() {
    let whole = zip(&[("a", b"n\n1\n2\n"), ("b", b"n\n3\n4\n")]);
    for at in 1..whole.len() {
        assert_has(&numbers().error(&whole[..at]), "cut short");
        let mut damaged = whole.clone();
        damaged[at] ^= 4;
        if let Ok(outcome) = numbers().read(damaged) {
            assert_eq!(outcome.rows, ["1", "2", "3", "4"], "byte {at}");
        }
    }
}

#[test]
fn snappy_frames_are_read() {
    let mut bytes = Vec::new();
    snap::write::FrameEncoder::new(&mut bytes).write_all(b"n\n1\n").unwrap();
    let job = Job::new(json!({}), "n int");
    assert_eq!(job.read_named("a.sz", &bytes).unwrap().rows, ["1"]);
    assert_has(&job.error(&bytes), "snappy-frames");
    assert_has(&job.read_named("a.sz", &bytes[..bytes.len() - 1]).unwrap_err().message, "cut short");
}
