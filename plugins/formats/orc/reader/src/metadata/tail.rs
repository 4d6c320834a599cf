//! The end of a file: stripe statistics, footer, postscript, and the postscript's length in a byte.

use std::ops::Range;

use bytes::Bytes;
use prost::Message;
use rowferry_sdk::calendar::Calendar;
use rowferry_sdk::{Chunk, Error, File, Properties, Result};

use crate::damaged;
use crate::encoding::Compression;
use crate::memory::MemoryBudget;
use crate::metadata::messages::{self, CalendarKind, CompressionKind, Footer, Metadata, PostScript, StripeInformation};
use crate::metadata::types::Node;

const MAGIC: &str = "ORC";
/// Holds the whole tail of all but very wide or very long files.
const FIRST_READ_BYTES: u64 = 128 << 10;
const MAX_TAIL_BYTES: u64 = 256 << 20;
/// The footer's code for Apache ORC's Java library and Hive. Files older than the field have it too.
const JAVA_WRITER: u32 = 0;
const CPP_WRITER: u32 = 1;
/// The postscript's writer version from ORC 1.4 on, which Hive 3 was the first Hive to use.
const ORC_1_4: u32 = 6;

const OTHER_FORMATS: [(&[u8], &str); 7] = [
    (b"PAR1", "Parquet"),
    (b"SEQ", "a SequenceFile"),
    (b"RCF", "an RCFile"),
    (b"Obj\x01", "Avro"),
    (b"\x1f\x8b", "gzip"),
    (b"BZh", "bzip2"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
];

/// What a file says of itself, checked.
pub struct Tail {
    pub compression: Option<Compression>,
    pub root: Node,
    /// In file order, none overlapping.
    pub stripes: Vec<StripeExtent>,
    pub properties: Properties,
    pub calendar: Option<Calendar>,
    writer: u32,
    writer_version: u32,
    statistics: Range<u64>,
    end: End,
}

/// Where a stripe lies: its streams, then its footer.
pub struct StripeExtent {
    pub streams: Range<u64>,
    pub footer: Range<u64>,
    pub first_row: u64,
    pub rows: u64,
}

impl Tail {
    pub fn read(file: &File) -> Result<Self> {
        let end = End::read(file)?;
        let Some((postscript, postscript_start)) = end.postscript() else {
            return Err(explain_missing_postscript(&end.get(0..file.size().min(256))?));
        };
        if let [major @ 1..=u32::MAX, minor, ..] = postscript.version[..] {
            return Err(Error::new(format!("ORC version {major}.{minor} is not supported; write it as version 0.12")));
        }
        let compression = Compression::of(&postscript)?;

        let ending_at = |end: u64, length: u64| {
            let start = end.checked_sub(length).filter(|_| length <= MAX_TAIL_BYTES);
            start.map(|start| start..end).ok_or_else(|| damaged("the postscript gives an impossible length"))
        };
        let footer = ending_at(postscript_start, postscript.footer_length)?;
        let statistics = ending_at(footer.start, postscript.metadata_length)?;
        let footer: Footer = messages::parse(end.get(footer)?, compression).map_err(|error| error.within("footer"))?;

        let root = Node::tree(&footer.types)?;
        refuse_encryption(&footer, &root)?;
        let stripes = locate_stripes(&footer, statistics.start)?;
        let calendar = match CalendarKind::try_from(footer.calendar) {
            Ok(CalendarKind::Unknown) => None,
            Ok(CalendarKind::JulianGregorian) => Some(Calendar::Hybrid),
            Ok(CalendarKind::ProlepticGregorian) => Some(Calendar::Proleptic),
            Err(_) => return Err(damaged("the footer names an unknown calendar")),
        };
        let properties =
            footer.metadata.into_iter().filter_map(|item| Some((item.name, String::from_utf8(item.value).ok()?)));
        Ok(Self {
            compression,
            root,
            stripes,
            properties: properties.collect(),
            calendar,
            writer: footer.writer,
            writer_version: postscript.writer_version,
            statistics,
            end,
        })
    }

    pub fn is_from_java(&self) -> bool {
        self.writer == JAVA_WRITER
    }

    /// For a file from Java.
    pub fn is_older_than_hive_3(&self) -> bool {
        self.writer_version < ORC_1_4
    }

    /// One for each stripe.
    pub fn chunks(&self, budget: MemoryBudget) -> Vec<Chunk> {
        let estimate = self.memory(budget);
        let chunk = |stripe: &StripeExtent| {
            let length = stripe.footer.end - stripe.streams.start;
            let mut chunk = Chunk::new(stripe.streams.start, length).with_rows(stripe.first_row, stripe.rows);
            chunk.memory = estimate(length);
            chunk
        };
        self.stripes.iter().map(chunk).collect()
    }

    /// About the most that is held for a stripe of this file, given its length.
    fn memory(&self, budget: MemoryBudget) -> impl Fn(u64) -> u64 + use<> {
        // The tail lists neither streams nor dictionaries, so these are guesses: three streams to a
        // column, each with a block decompressed, and dictionaries half as large as the compressed stripe.
        const STREAMS_PER_COLUMN: u64 = 3;
        const HIGH_COMPRESSION_RATIO: u64 = 16;
        let block_bytes = self.compression.map_or(0, |compression| compression.block_bytes as u64);
        let columns = self.root.subtree();
        let blocks = columns.len() as u64 * STREAMS_PER_COLUMN * block_bytes;
        let dictionaries = if columns.iter().any(|node| node.data_type.is_text()) { budget.dictionaries } else { 0 };
        move |length| {
            let uncompressed = blocks.min(length.saturating_mul(HIGH_COMPRESSION_RATIO));
            length.min(budget.streams) + uncompressed + dictionaries.min(length / 2)
        }
    }

    /// Each stripe's encoded statistics, or none if the file does not have them for all stripes.
    pub fn stripe_statistics(&self) -> Result<Vec<Bytes>> {
        // A count that differs fails the read, so only those of Apache ORC's writers and ours are used.
        if !matches!(self.writer, JAVA_WRITER | CPP_WRITER | messages::ROWFERRY_WRITER) {
            return Ok(Vec::new());
        }
        let metadata: Metadata = messages::parse(self.end.get(self.statistics.clone())?, self.compression)
            .map_err(|error| error.within("stripe statistics"))?;
        Ok(Some(metadata.stripe_statistics).filter(|all| all.len() == self.stripes.len()).unwrap_or_default())
    }
}

/// A file with its last bytes at hand.
struct End {
    file: File,
    start: u64,
    bytes: Bytes,
}

impl End {
    fn read(file: &File) -> Result<Self> {
        let start = file.size().saturating_sub(FIRST_READ_BYTES);
        Ok(Self { file: file.clone(), start, bytes: file.read(start, file.size() - start)?.into() })
    }

    fn get(&self, range: Range<u64>) -> Result<Bytes> {
        if range.start >= self.start {
            Ok(self.bytes.slice((range.start - self.start) as usize..(range.end - self.start) as usize))
        } else {
            Ok(self.file.read(range.start, range.end - range.start)?.into())
        }
    }

    /// The postscript and its offset.
    fn postscript(&self) -> Option<(PostScript, u64)> {
        let (&length, before) = self.bytes.split_last()?;
        let start = before.len().checked_sub(length.into())?;
        let postscript = PostScript::decode(&before[start..]).ok()?;
        let is_orc = match &postscript.magic {
            Some(magic) => magic == MAGIC,
            // Hive 0.11 put the magic only at the start of the file.
            None => is_from_hive_0_11(&postscript, length) && self.get(0..MAGIC.len() as u64).ok()? == MAGIC,
        };
        is_orc.then_some((postscript, self.start + start as u64))
    }
}

/// Strict, since the last bytes of a file that is cut short often parse as some postscript.
fn is_from_hive_0_11(postscript: &PostScript, length: u8) -> bool {
    // Saying "no compression" takes two bytes that `encoded_len` leaves out.
    let has_no_other_fields = postscript.encoded_len() + 2 >= length.into();
    let had_codec = (CompressionKind::None as i32..=CompressionKind::Lzo as i32).contains(&postscript.compression);
    has_no_other_fields && had_codec && matches!(postscript.version[..], [] | [0, 11]) && postscript.footer_length > 0
}

fn explain_missing_postscript(head: &[u8]) -> Error {
    if MAGIC.as_bytes().starts_with(head) || head.starts_with(MAGIC.as_bytes()) {
        return Error::new(
            "the file has no ORC postscript at its end: it is cut short, damaged or still being written; \
             wait for its writer, or restore it",
        );
    }
    // Hive's text files part their fields with the lowest control characters, but hold no zeros.
    let is_text = !head.contains(&0) && str::from_utf8(head).err().is_none_or(|error| error.error_len().is_none());
    let format = OTHER_FORMATS.iter().find(|(magic, _)| head.starts_with(magic)).map(|&(_, format)| format);
    let likeness = format.or(is_text.then_some("text")).map(|format| format!(" (it looks like {format})"));
    Error::new(format!(
        "this is not an ORC file{}; use a reader for its format, or a path that leaves it out",
        likeness.unwrap_or_default()
    ))
}

/// Without its key, an encrypted column would read as the masked stand-in that is stored beside it.
fn refuse_encryption(footer: &Footer, root: &Node) -> Result<()> {
    let variants = footer.encryption.iter().flat_map(|encryption| &encryption.variants);
    let ids: Vec<_> = variants.map(|variant| variant.root as usize).collect();
    if ids.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = root.subtree().into_iter().filter(|node| ids.contains(&node.id)).map(Node::name).collect();
    Err(Error::new(format!(
        "the file has encrypted columns ({}), which are not supported; copy the table to one without encryption",
        names.join(", ")
    )))
}

fn locate_stripes(footer: &Footer, tail_start: u64) -> Result<Vec<StripeExtent>> {
    let (mut free, mut first_row) = (MAGIC.len() as u64..tail_start, 0_u64);
    let mut stripes = Vec::with_capacity(footer.stripes.len());
    for (index, information) in footer.stripes.iter().enumerate() {
        let stripe = locate_stripe(information, first_row, &free).ok_or_else(|| {
            damaged(format_args!("stripe {} overlaps another or lies outside the file's data", index + 1))
        })?;
        free.start = stripe.footer.end;
        first_row = first_row.checked_add(stripe.rows).ok_or_else(|| damaged("the stripes' row counts overflow"))?;
        stripes.push(stripe);
    }
    if first_row != footer.number_of_rows {
        let counted = footer.number_of_rows;
        return Err(damaged(format_args!("the stripes have {first_row} rows, but the footer counts {counted}")));
    }
    Ok(stripes)
}

fn locate_stripe(stripe: &StripeInformation, first_row: u64, free: &Range<u64>) -> Option<StripeExtent> {
    let footer_start = stripe.offset.checked_add(stripe.index_length)?.checked_add(stripe.data_length)?;
    let end = footer_start.checked_add(stripe.footer_length)?;
    let fits = free.start <= stripe.offset && end <= free.end && stripe.footer_length <= MAX_TAIL_BYTES;
    fits.then_some(StripeExtent {
        streams: stripe.offset..footer_start,
        footer: footer_start..end,
        first_row,
        rows: stripe.number_of_rows,
    })
}
