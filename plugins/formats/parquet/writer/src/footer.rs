//! The end of a file: its schema, and where its chunks lie and what they hold.

use rowferry_columnar::{Bounds, Codec};
use rowferry_sdk::DataType;
use rowferry_sdk::calendar::Calendar;

use super::chunk::{PLAIN, PLAIN_DICTIONARY, RLE, Summary};
use super::schema::{Elements, Leaf, Physical, decimal_bytes};
use super::thrift::Struct;
use super::times::TimeRules;

/// Java's library warns of a writer's name in any other form than this.
const CREATED_BY: &str = concat!("rowferry version ", env!("CARGO_PKG_VERSION"), " (build wasm)");
/// Hive moves timestamps back from UTC only if the writer's name starts with this.
const MOVED_PREFIX: &str = "parquet-mr-";

pub struct Footer {
    elements: Elements,
    codec: Codec,
    rules: TimeRules,
    row_groups: Vec<Struct>,
    rows: u64,
}

impl Footer {
    pub fn new(elements: Elements, codec: Codec, rules: TimeRules) -> Self {
        Self { elements, codec, rules, row_groups: Vec::new(), rows: 0 }
    }

    pub fn leaves(&self) -> impl Iterator<Item = &Leaf> {
        self.elements.leaves.iter()
    }

    pub fn add_row_group(&mut self, start: u64, rows: u64, summaries: &[Summary]) {
        let (mut chunks, mut end) = (Vec::new(), start);
        for (leaf, summary) in self.leaves().zip(summaries) {
            chunks.push(Struct::default().i64(2, end).nested(3, self.chunk(leaf, summary, end)));
            end += summary.stored_bytes;
        }
        let uncompressed = summaries.iter().map(|summary| summary.uncompressed_bytes).sum();
        let row_group = Struct::default().structs(1, &chunks).i64(2, uncompressed).i64(3, rows);
        self.row_groups.push(row_group.i64(5, start).i64(6, end - start));
        self.rows += rows;
    }

    /// A `ColumnMetaData`.
    fn chunk(&self, leaf: &Leaf, summary: &Summary, start: u64) -> Struct {
        let has_dictionary = summary.dictionary_bytes > 0;
        let encodings =
            [Some(RLE), has_dictionary.then_some(PLAIN_DICTIONARY), summary.has_plain_pages.then_some(PLAIN)];
        let codec = match self.codec {
            Codec::None => 0,
            Codec::Snappy => 1,
            Codec::Gzip | Codec::Deflate => 2,
            Codec::Zstd => 6,
            Codec::Lz4 => 7,
        };
        Struct::default()
            .i32(1, leaf.physical as i32)
            .i32s(2, &encodings.into_iter().flatten().collect::<Vec<_>>())
            .strings(3, &leaf.place.path)
            .i32(4, codec)
            .i64(5, summary.entries)
            .i64(6, summary.uncompressed_bytes)
            .i64(7, summary.stored_bytes)
            .i64(9, start + summary.dictionary_bytes)
            .maybe(has_dictionary.then_some(start), |chunk, start| chunk.i64(11, start))
            .nested(12, statistics(leaf, summary))
    }

    /// A `FileMetaData`.
    pub fn encode(&self) -> Vec<u8> {
        let property = |key: &str, value: &str| Struct::default().binary(1, key).binary(2, value);
        // For Hive 3.1.2 and later.
        let is_proleptic = if self.rules.calendar == Calendar::Proleptic { "true" } else { "false" };
        let zone = self.rules.zone.as_deref();
        let mut properties =
            vec![property("writer.time.zone", zone.unwrap_or("UTC")), property("writer.date.proleptic", is_proleptic)];
        properties.extend(zone.map(|_| property("writer.zone.conversion.legacy", "true")));
        let order_of_type = Struct::default().nested(1, Struct::default());
        Struct::default()
            .i32(1, 1)
            .structs(2, &self.elements.encoded)
            .i64(3, self.rows)
            .structs(4, &self.row_groups)
            .structs(5, &properties)
            .binary(6, [zone.map_or("", |_| MOVED_PREFIX), CREATED_BY].concat())
            .structs(7, &vec![order_of_type; self.elements.leaves.len()])
            .into_bytes()
    }
}

/// Bounds have an old and a new pair of fields. Hive 1.2 and 2.3 know only the old, which cannot serve
/// for bytes since they compare those with a sign. Given a count of some nulls and no bounds that they
/// know, they fail or skip the rows; so there the count is left out.
fn statistics(leaf: &Leaf, summary: &Summary) -> Struct {
    let bounds = stored_bounds(leaf, &summary.bounds);
    let old_bounds = bounds.as_ref().filter(|_| !matches!(leaf.physical, Physical::Bytes | Physical::FixedBytes));
    let nulls = Some(summary.nulls).filter(|&nulls| old_bounds.is_some() || nulls == 0 || nulls == summary.entries);
    Struct::default()
        .maybe(old_bounds, |all, [min, max]| all.binary(1, max).binary(2, min))
        .maybe(nulls, |all, nulls| all.i64(3, nulls))
        .maybe(bounds.as_ref(), |all, [min, max]| all.binary(5, max).binary(6, min))
}

fn stored_bounds(leaf: &Leaf, bounds: &Bounds) -> Option<[Vec<u8>; 2]> {
    Some(match *bounds {
        Bounds::None | Bounds::Unordered => return None,
        Bounds::Integers(min, max) => [min, max].map(|bound| match (leaf.physical, &leaf.data_type) {
            (_, &DataType::Decimal { precision, .. }) => bound.to_be_bytes()[16 - decimal_bytes(precision)..].into(),
            (Physical::Boolean, _) => vec![bound as u8],
            (Physical::Int32, _) => (bound as i32).to_le_bytes().into(),
            _ => (bound as i64).to_le_bytes().into(),
        }),
        Bounds::Floats(min, max) if leaf.physical == Physical::Float => {
            [min, max].map(|bound| (bound as f32).to_le_bytes().into())
        }
        Bounds::Floats(min, max) => [min, max].map(|bound| bound.to_le_bytes().into()),
        Bounds::Texts(ref min, ref max) => [min.clone(), max.clone()],
    })
}
