//! Streams and runs, below the level of columns.

use std::io::Write;

use bytes::Bytes;
use fastrand::Rng;
use rowferry_sdk::Result;

use super::builder::{varint, zigzag};
use crate::encoding::{Compression, RleVersion, Runs, Sign, Stream};
use crate::metadata::messages::{CompressionKind as Kind, PostScript};

const BLOCK_BYTES: usize = 600;
const CODECS: [Kind; 5] = [Kind::Zlib, Kind::Snappy, Kind::Lzo, Kind::Lz4, Kind::Zstd];

fn compression(kind: Kind) -> Compression {
    let compression_block_size = Some(BLOCK_BYTES as u64);
    let postscript = PostScript { compression: kind as i32, compression_block_size, ..PostScript::default() };
    Compression::of(&postscript).unwrap().unwrap()
}

fn compress(kind: Kind, block: &[u8]) -> Vec<u8> {
    match kind {
        Kind::Zlib => {
            let mut encoder = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
            encoder.write_all(block).and_then(|()| encoder.finish()).unwrap()
        }
        Kind::Snappy => snap::raw::Encoder::new().compress_vec(block).unwrap(),
        Kind::Lzo => lzokay::compress::compress(block).unwrap(),
        Kind::Lz4 => lz4_flex::block::compress(block),
        _ => zstd::bulk::compress(block, 1).unwrap(),
    }
}

/// Blocks of random sizes, some of them left plain.
fn stream_of(kind: Kind, mut plain: &[u8], random: &mut Rng) -> Stream {
    let mut stored = Vec::new();
    while !plain.is_empty() {
        let block = plain.split_off(..random.usize(..=plain.len().min(BLOCK_BYTES))).unwrap();
        let is_plain = block.is_empty() || random.bool();
        let block = if is_plain { block.to_vec() } else { compress(kind, block) };
        stored.extend(&(block.len() << 1 | usize::from(is_plain)).to_le_bytes()[..3]);
        stored.extend(block);
    }
    Stream::new(Bytes::from(stored).into(), Some(compression(kind)))
}

fn drain<T: Copy>(mut runs: Runs<T>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    while let some @ [_, ..] = runs.take_some()? {
        all.extend(some);
    }
    Ok(all)
}

fn plain(bytes: &[u8]) -> Stream {
    Stream::new(Bytes::copy_from_slice(bytes).into(), None)
}

#[test]
fn reads_do_not_depend_on_where_blocks_end() {
    let mut random = Rng::with_seed(1);
    for kind in CODECS.repeat(10) {
        let items: Vec<_> =
            (0..100).map(|_| (random.u128(..) >> random.u32(..128), vec![random.u8(..); random.usize(..60)])).collect();
        let bytes: Vec<_> = items.iter().flat_map(|(number, run)| [varint(*number), run.clone()].concat()).collect();
        let mut stream = stream_of(kind, &bytes, &mut random);
        for (number, run) in &items {
            assert_eq!(stream.wide_varint().unwrap(), *number);
            assert_eq!(stream.take(run.len()).unwrap(), run);
        }
        assert!(stream.is_finished().unwrap() && stream.byte().is_err());
    }
}

#[test]
fn a_block_that_is_cut_short_or_too_large_never_passes_for_whole() {
    let block = b"a block of text, of text, of text. ".repeat(10);
    for kind in CODECS {
        let compressed = compress(kind, &block);
        assert_eq!(compression(kind).decompress(&compressed).unwrap(), block);
        for end in 0..compressed.len() {
            assert!(!compression(kind).decompress(&compressed[..end]).is_ok_and(|plain| plain.len() == block.len()));
        }
        assert!(compression(kind).decompress(&compress(kind, &[7; BLOCK_BYTES + 1])).is_err(), "{kind:?}");
    }
}

#[test]
fn numbers_with_too_many_bits_are_refused() {
    assert_eq!(plain(&varint(u64::MAX.into())).varint().unwrap(), u64::MAX);
    assert!(plain(&varint(1 << 64)).varint().is_err());
    assert!(plain(&[[0xff; 18].as_slice(), &[4]].concat()).wide_varint().is_err());
    assert!(plain(&[0x80; 40]).wide_varint().is_err());
}

#[test]
fn packed_integers_read_at_every_width_and_length() {
    let mut random = Rng::with_seed(2);
    for (code, width) in (0..).zip((1..=24).chain([26, 28, 30, 32, 40, 48, 56, 64])) {
        for count in [1, 2, 7, random.usize(8..512), 512] {
            let numbers: Vec<_> = (0..count).map(|_| random.i64(..) >> (64 - width)).collect();
            let mut bytes = vec![0x40 | code << 1 | ((count - 1) >> 8) as u8, (count - 1) as u8];
            let bits = |&number: &i64| (0..width).rev().map(move |bit| (zigzag(number.into()) >> bit & 1) as u8);
            let bits: Vec<_> = numbers.iter().flat_map(bits).collect();
            bytes.extend(bits.chunks(8).map(|bits| (0..8).rev().zip(bits).map(|(at, bit)| bit << at).sum::<u8>()));
            let stream = stream_of(Kind::Snappy, &bytes, &mut random);
            assert_eq!(drain(Runs::integers(stream, RleVersion::V2, Sign::Signed)).unwrap(), numbers);
        }
    }
}

#[test]
fn steps_wrap_as_in_java() {
    let first = varint(zigzag(i64::MAX.into()));
    for (version, bytes) in
        [(RleVersion::V1, [&[0, 1], &first[..]].concat()), (RleVersion::V2, [&[0xc0, 2], &first[..], &[2]].concat())]
    {
        let numbers = drain(Runs::integers(plain(&bytes), version, Sign::Signed)).unwrap();
        assert_eq!(numbers, [i64::MAX, i64::MIN, i64::MIN + 1]);
    }
}

#[test]
fn random_bytes_never_panic() {
    let mut random = Rng::with_seed(3);
    for _ in 0..20_000 {
        let mask = random.u8(..) | random.u8(..);
        let bytes: Vec<_> = (0..random.usize(..200)).map(|_| random.u8(..) & mask).collect();
        let sign = if random.bool() { Sign::Signed } else { Sign::Unsigned };
        for version in [RleVersion::V1, RleVersion::V2] {
            drain(Runs::integers(plain(&bytes), version, sign)).ok();
        }
        drain(Runs::booleans(plain(&bytes))).ok();
        compression(random.choice(CODECS).unwrap()).decompress(&bytes).ok();
    }
}
