//! Files that are cut short, damaged, unsupported or not ORC at all.

use fastrand::Rng;

use super::builder::FileBuilder;
use super::{Read, TYPE_FILES, fixture_bytes};
use crate::metadata::messages::StreamKind::{Data, DictionaryData, Length, Present, Secondary};
use crate::metadata::messages::{
    CompressionKind, EncodingKind, Encryption, EncryptionVariant, StripeInformation, Type, TypeKind,
};

fn three_numbers() -> FileBuilder {
    FileBuilder::new("bigint", 3).signed(1, Data, &[1, 2, 3])
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    for name in ["orc/types_v1.orc", "hive/h23_orc_none/table/000000_0"] {
        let bytes = fixture_bytes(name);
        for end in 0..bytes.len() {
            Read::bytes(bytes[..end].to_vec()).assert_fails("damaged");
        }
        Read::bytes(bytes[..bytes.len() / 2].to_vec()).assert_fails("cut short, damaged or still being written");
    }
}

#[test]
fn a_file_that_lost_or_gained_bytes_in_its_stripes_is_refused() {
    let mut random = Rng::with_seed(5);
    for name in TYPE_FILES.repeat(20) {
        let mut bytes = fixture_bytes(name);
        let (at, count) = (random.usize(3..bytes.len() / 2), random.usize(1..100));
        if random.bool() {
            bytes.drain(at..at + count);
        } else {
            bytes.splice(at..at, vec![0; count]);
        }
        Read::bytes(bytes).assert_fails("damaged");
    }
}

/// With no checksums, a changed value may pass. A panic, a flood of data or a lost row may not.
#[test]
fn random_damage_gives_an_error_or_as_many_rows_as_before() {
    let mut random = Rng::with_seed(6);
    for name in TYPE_FILES {
        let whole = fixture_bytes(name);
        for _ in 0..1500 {
            let mut bytes = whole.clone();
            let earliest = if random.u8(..4) == 0 { bytes.len() - 500 } else { 0 };
            let at = random.usize(earliest..bytes.len());
            let end = bytes.len().min(at + random.usize(1..12));
            match random.u8(..3) {
                0 => bytes[at] ^= 1 << random.u8(..8),
                1 => bytes[at..end].fill(random.choice([0, 0x7f, 0xff]).unwrap()),
                _ => random.fill(&mut bytes[at..end]),
            }
            if let Ok(batches) = Read::bytes(bytes).batches() {
                let rows: usize = batches.iter().map(|rows| rows.batch.rows() + rows.rejects.len()).sum();
                assert_eq!(rows, 100, "{name} at {at}");
                assert!(batches.iter().all(|rows| rows.batch.byte_size() < 50_000), "{name} at {at}");
            }
        }
    }
}

#[test]
fn any_wrong_bit_in_a_null_bitmap_fails_before_the_first_row() {
    let bitmaps = [0b1101_1111, 0b0111_0111];
    for (column, bit) in [0, 1].into_iter().flat_map(|column| (column..8).map(move |bit| (column, bit))) {
        let builder = |bitmaps: [u8; 2]| {
            let builder = FileBuilder::new("struct<a:bigint>", 8).present(1, &bitmaps[..1]).present(2, &bitmaps[1..]);
            builder.with(|builder| builder.counts = vec![8, 7, 5]).signed(2, Data, &[1; 5]).read().in_batches_of(1, 100)
        };
        assert_eq!(builder(bitmaps).rows().len(), 8);
        let mut wrong = bitmaps;
        wrong[column] ^= 1 << bit;
        for read in [builder(wrong), builder(wrong).wanting(&[&[0, 0]])] {
            let error = read.start().unwrap().next().unwrap().unwrap_err();
            assert!(error.message.contains("the stripe's statistics count"), "{error}");
        }
    }
}

#[test]
fn a_wrong_null_bitmap_fails_without_statistics_too() {
    three_numbers().present(1, &[0b1010_0000]).read().assert_fails("stripe 1: column c: values are left over");
    three_numbers().present(1, &[0xe0, 0]).read().assert_fails("its null bitmap has 2 bytes for 3 entries");
    three_numbers().stream(1, Present, &[0xff]).read().assert_fails("ends before");
    FileBuilder::new("bigint", 4).signed(1, Data, &[1, 2, 3]).read().assert_fails("ends before its last value");
}

#[test]
fn a_lost_null_bitmap_fails_by_the_statistics() {
    let read = FileBuilder::new("boolean", 8)
        .with(|builder| builder.counts = vec![8, 5])
        .stream(1, Data, &[0xff, 0xf8])
        .read();
    read.assert_fails("8 values are not null, but the stripe's statistics count 5");
}

#[test]
fn huge_lengths_are_not_believed() {
    let with_length = |column_type, length| FileBuilder::new(column_type, 1).unsigned(1, Length, &[length]).read();
    for column_type in ["string", "array<bigint>", "array<array<boolean>>"] {
        with_length(column_type, 10_000_000).assert_fails("ends before its last value");
        with_length(column_type, 2_000_000_000).assert_fails("a row is over 120 MiB");
        with_length(column_type, u64::MAX).assert_fails("a length is negative or over 2 GiB");
    }
    FileBuilder::new("bigint", u64::MAX).read().assert_fails("damaged");
}

#[test]
fn a_dictionary_must_hold_what_is_said_of_it() {
    let read = |size, length, index| {
        let builder = FileBuilder::new("string", 1).with(|builder| {
            builder.stripe.columns[1].kind = EncodingKind::Dictionary as i32;
            builder.stripe.columns[1].dictionary_size = size;
        });
        builder.unsigned(1, Length, &[length]).stream(1, DictionaryData, b"ab").unsigned(1, Data, &[index]).read()
    };
    assert_eq!(read(1, 2, 0).shown(), ["ab"]);
    read(1, 2, 1).assert_fails("outside its dictionary");
    read(1, 1, 0).assert_fails("longer than the stripe's footer says");
    read(u32::MAX, 2, 0).assert_fails("ends before its last value");
    read(1, 2_000_000_000, 0).assert_fails("dictionary is over 1 GiB");
}

#[test]
fn values_that_their_type_cannot_have_are_damage() {
    FileBuilder::new("smallint", 1).signed(1, Data, &[40_000]).read().assert_fails("outside the range of its type");
    FileBuilder::new("uniontype<bigint>", 1).stream(1, Data, &[0xff, 1]).read().assert_fails("names no variant");
    for (seconds, fraction) in [(i64::MAX, 0), (i64::MIN, 0), (0, 1_000_000_000 << 3), (0, 10 << 3 | 7)] {
        let builder = FileBuilder::new("timestamp", 1).signed(1, Data, &[seconds]).unsigned(1, Secondary, &[fraction]);
        builder.read().assert_fails("a timestamp is out of range");
    }
}

#[test]
fn metadata_is_checked() {
    let fails = |change: fn(&mut FileBuilder), expected| three_numbers().with(change).read().assert_fails(expected);
    fails(|builder| builder.postscript.footer_length = 1 << 40, "impossible length");
    fails(|builder| builder.postscript.metadata_length = 1000, "impossible length");
    fails(|builder| builder.footer.types.clear(), "lacks type 0");
    fails(|builder| builder.footer.types[0].subtypes[0] = 0, "do not form a tree");
    fails(|builder| builder.footer.types[0].field_names.clear(), "no valid ORC type");
    fails(|builder| builder.footer.types[1].kind = 99, "column c has no valid ORC type");
    fails(|builder| builder.footer.calendar = 9, "unknown calendar");
    fails(|builder| builder.footer.stripes.push(StripeInformation::default()), "stripe 1 overlaps");
    fails(|builder| builder.stripe.columns.truncate(1), "it has 1 columns, but the file has 2");
    fails(|builder| builder.stripe.columns[1].kind = 9, "encoding is unknown");
    fails(|builder| builder.stripe.streams[0].column = 2, "a stream for no column");
    fails(|builder| builder.stripe.streams[0].length = u64::MAX, "do not add up");
    three_numbers().signed(1, Data, &[4]).read().assert_fails("lists a stream twice");
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let fails = |change: fn(&mut FileBuilder), expected| three_numbers().with(change).read().assert_fails(expected);
    fails(|builder| builder.postscript.version = vec![1, 9999], "ORC version 1.9999 is not supported");
    fails(
        |builder| builder.postscript.compression = CompressionKind::Brotli as i32,
        "compression brotli is not supported",
    );
    fails(
        |builder| builder.footer.encryption = Some(Encryption { variants: vec![EncryptionVariant { root: 1 }] }),
        "encrypted columns (c)",
    );
    let list = |id| Type { kind: TypeKind::List as i32, subtypes: vec![id], ..Type::default() };
    let deep = three_numbers().with(|builder| builder.footer.types = (1..50_000).map(list).collect());
    deep.read().assert_fails("nests over 64 deep");
}

#[test]
fn other_formats_are_named() {
    Read::bytes(b"PAR1\x15\x00 PAR1".to_vec()).assert_fails("not an ORC file (it looks like Parquet)");
    Read::bytes("1\x01北京\n".into()).assert_fails("not an ORC file (it looks like text)");
    Read::bytes(vec![0; 1000]).assert_fails("not an ORC file;");
}

#[test]
fn a_file_of_hive_0_11_has_its_magic_only_at_the_start() {
    let old =
        three_numbers().with(|builder| (builder.postscript.magic, builder.postscript.version) = (None, vec![0, 11]));
    assert_eq!(old.read().shown(), ["1", "2", "3"]);
}
