//! One leaf's part of a row group: its pages, compressed as they fill.
//!
//! A chunk starts with a dictionary, and drops it if the first page is not smaller for it. If it
//! grows too large later, the remaining pages are plain.

use rowferry_columnar::{Bounds, Compressor, Dictionary};
use rowferry_sdk::Result;

use super::levels::Levels;
use super::runs;
use super::schema::{Leaf, Physical};
use super::thrift::Struct;

/// A page ends with the batch that takes it past either.
const PAGE_ENTRIES: usize = 20_000;
const PAGE_BYTES: usize = 1 << 20;
const MAX_DICTIONARY_BYTES: usize = 1 << 20;

pub const PLAIN: i32 = 0;
pub const PLAIN_DICTIONARY: i32 = 2;
pub const RLE: i32 = 3;
const DATA_PAGE: i32 = 0;
const DICTIONARY_PAGE: i32 = 2;

/// What the footer says of a chunk.
#[derive(Default)]
pub struct Summary {
    pub entries: u64,
    pub nulls: u64,
    pub bounds: Bounds,
    /// With their headers, as the next two are.
    pub stored_bytes: u64,
    pub uncompressed_bytes: u64,
    /// 0 with no dictionary.
    pub dictionary_bytes: u64,
    pub has_plain_pages: bool,
}

#[derive(Default)]
struct Page {
    repetitions: Vec<u8>,
    definitions: Vec<u8>,
    /// Its values are here while the chunk uses its dictionary, and else in `plain`.
    numbers: Vec<u32>,
    plain: Vec<u8>,
    /// What its values take in plain form.
    plain_bytes: usize,
}

pub struct Chunk {
    physical: Physical,
    is_text: bool,
    max_definition: u8,
    max_repetition: u8,
    dictionary: Option<Dictionary>,
    page: Page,
    pages: Vec<Vec<u8>>,
    summary: Summary,
}

impl Chunk {
    pub fn new(leaf: &Leaf) -> Self {
        let suits_dictionary = !matches!(leaf.physical, Physical::Boolean | Physical::FixedBytes);
        Self {
            physical: leaf.physical,
            is_text: leaf.data_type.is_text(),
            max_definition: leaf.place.max_definition,
            max_repetition: leaf.place.max_repetition,
            dictionary: suits_dictionary.then(Dictionary::default),
            page: Page::default(),
            pages: Vec::new(),
            summary: Summary::default(),
        }
    }

    pub fn add_fixed<T: Copy, const N: usize>(&mut self, values: &[T], bounds: Bounds, store: impl Fn(T) -> [u8; N]) {
        self.summary.bounds.widen(bounds);
        self.page.plain_bytes += N * values.len();
        let stored = values.iter().map(|&value| store(value));
        match &mut self.dictionary {
            Some(dictionary) => self.page.numbers.extend(stored.map(|bytes| dictionary.intern(&bytes))),
            None => self.page.plain.extend_from_slice(stored.collect::<Vec<_>>().as_flattened()),
        }
    }

    /// Each as its last `length` bytes, the highest first.
    pub fn add_decimals(&mut self, values: &[i128], length: usize) {
        self.summary.bounds.widen(Bounds::of_integers(values));
        let plain = &mut self.page.plain;
        for value in values {
            // A copy of a known size is far quicker in WASM.
            let end = plain.len() + length;
            plain.extend_from_slice(&(value << (128 - 8 * length)).to_be_bytes());
            plain.truncate(end);
        }
        self.page.plain_bytes = plain.len();
    }

    pub fn add_byte_strings(&mut self, values: &[&[u8]]) {
        self.page.plain_bytes += 4 * values.len() + values.iter().map(|value| value.len()).sum::<usize>();
        if let Some(dictionary) = &mut self.dictionary {
            return self.page.numbers.extend(values.iter().map(|value| dictionary.intern(value)));
        }
        values.iter().for_each(|value| write_plain(Physical::Bytes, value, &mut self.page.plain));
        if self.is_text {
            self.summary.bounds.widen(Bounds::of_texts(values.iter().copied()));
        }
    }

    /// Follows a batch's values.
    pub fn add_levels(&mut self, levels: &Levels, compressor: &mut Compressor) -> Result<()> {
        self.summary.entries += levels.definitions.len() as u64;
        self.summary.nulls += (levels.definitions.len() - levels.rows.len()) as u64;
        self.page.repetitions.extend_from_slice(&levels.repetitions);
        self.page.definitions.extend_from_slice(&levels.definitions);
        if self.page.definitions.len() >= PAGE_ENTRIES || self.page.plain_bytes >= PAGE_BYTES {
            self.end_page(compressor)?;
        }
        Ok(())
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        let Page { repetitions, definitions, numbers, plain, .. } = &self.page;
        let open = repetitions.capacity() + definitions.capacity() + 4 * numbers.capacity() + plain.capacity();
        self.summary.stored_bytes as usize + open + self.dictionary.as_ref().map_or(0, Dictionary::memory)
    }

    pub fn finish(mut self, compressor: &mut Compressor, pieces: &mut Vec<Vec<u8>>) -> Result<Summary> {
        if !self.page.definitions.is_empty() {
            self.end_page(compressor)?;
        }
        self.end_dictionary(compressor)?;
        pieces.append(&mut self.pages);
        Ok(self.summary)
    }

    fn end_page(&mut self, compressor: &mut Compressor) -> Result<()> {
        let mut page = std::mem::take(&mut self.page);
        let is_first = self.pages.is_empty();
        if let Some(dictionary) = self.dictionary.take_if(|dictionary| is_first && !pays(dictionary, &page)) {
            page.numbers.iter().for_each(|&number| write_plain(self.physical, dictionary.get(number), &mut page.plain));
            self.note_bounds(&dictionary);
        }

        let mut body = Vec::with_capacity(page.definitions.len() + 2 * page.numbers.len() + page.plain.len());
        write_levels(&page.repetitions, self.max_repetition, &mut body);
        write_levels(&page.definitions, self.max_definition, &mut body);
        match &self.dictionary {
            Some(dictionary) => {
                body.push(number_width(dictionary));
                runs::encode(&page.numbers, number_width(dictionary), &mut body);
            }
            None if self.physical == Physical::Boolean => {
                body.extend(page.plain.chunks(8).map(|bits| bits.iter().rfold(0, |byte, bit| byte << 1 | bit)));
            }
            None => body.extend_from_slice(&page.plain),
        }
        self.summary.has_plain_pages |= self.dictionary.is_none();
        let encoding = if self.dictionary.is_some() { PLAIN_DICTIONARY } else { PLAIN };
        let details = Struct::default().i32(1, page.definitions.len().try_into()?).i32(2, encoding);
        let stored = self.store(DATA_PAGE, details.i32(3, RLE).i32(4, RLE), &body, compressor)?;
        self.pages.push(stored);

        if self.dictionary.as_ref().is_some_and(|dictionary| dictionary.data().len() > MAX_DICTIONARY_BYTES) {
            self.end_dictionary(compressor)?;
        }
        Ok(())
    }

    fn end_dictionary(&mut self, compressor: &mut Compressor) -> Result<()> {
        let Some(dictionary) = self.dictionary.take() else { return Ok(()) };
        self.note_bounds(&dictionary);
        let mut body = Vec::new();
        dictionary.values().for_each(|value| write_plain(self.physical, value, &mut body));
        let details = Struct::default().i32(1, dictionary.count().try_into()?).i32(2, PLAIN_DICTIONARY);
        let stored = self.store(DICTIONARY_PAGE, details, &body, compressor)?;
        self.summary.dictionary_bytes = stored.len() as u64;
        self.pages.insert(0, stored);
        Ok(())
    }

    /// Text in a dictionary is compared once, however often it came.
    fn note_bounds(&mut self, dictionary: &Dictionary) {
        if self.is_text {
            self.summary.bounds.widen(Bounds::of_texts(dictionary.values()));
        }
    }

    /// A `PageHeader`, and the page.
    fn store(&mut self, kind: i32, details: Struct, body: &[u8], compressor: &mut Compressor) -> Result<Vec<u8>> {
        let compressed = compressor.compress(body)?;
        let mut checksum = flate2::Crc::new();
        checksum.update(compressed);
        let header = Struct::default()
            .i32(1, kind)
            .i32(2, body.len().try_into()?)
            .i32(3, compressed.len().try_into()?)
            .i32(4, checksum.sum().cast_signed())
            .nested(if kind == DATA_PAGE { 5 } else { 7 }, details)
            .into_bytes();
        self.summary.stored_bytes += (header.len() + compressed.len()) as u64;
        self.summary.uncompressed_bytes += (header.len() + body.len()) as u64;
        Ok([&header, compressed].concat())
    }
}

/// Whether the dictionary saves a fifth of the page.
fn pays(dictionary: &Dictionary, page: &Page) -> bool {
    let average_bytes = page.plain_bytes.checked_div(page.numbers.len()).unwrap_or(0);
    let numbers_bytes = page.numbers.len() / 8 * usize::from(number_width(dictionary));
    dictionary.count() * average_bytes + numbers_bytes < page.plain_bytes / 5 * 4
}

fn number_width(dictionary: &Dictionary) -> u8 {
    runs::width(dictionary.count().saturating_sub(1) as u32).max(1)
}

#[inline]
fn write_plain(physical: Physical, value: &[u8], out: &mut Vec<u8>) {
    if physical == Physical::Bytes {
        out.extend_from_slice(&(value.len() as u32).to_le_bytes());
    }
    out.extend_from_slice(value);
}

fn write_levels(levels: &[u8], max: u8, out: &mut Vec<u8>) {
    if max > 0 {
        let mut encoded = Vec::new();
        runs::encode(levels, runs::width(max.into()), &mut encoded);
        write_plain(Physical::Bytes, &encoded, out);
    }
}
