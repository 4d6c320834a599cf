//! Rows that bear on each other although the sort holds them apart.
//!
//! Two rows may share a value of a second unique key, or have keys that only the collation holds equal, such as
//! `Jose` and `José`. And one may have to wait for another: for it to give up a unique value, or as its parent.
//! All of that is found by digests of the values, for which the server is asked how it compares text.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rowferry_columns::{Column, Values};
use rowferry_core::Result;
use rowferry_core::connector::mode::Mode;
use rowferry_core::connector::table::TargetTable;
use rowferry_core::rows::records::{Record, RecordStream, Records, is_unique};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::comparison::Comparison;
use super::conditions;
use crate::mysql::client::connection::{Connection, Protocol};
use crate::mysql::client::sql::{begin_on_primary, quote_name, quote_text};
use crate::mysql::client::table::{KeyPart, Table, UniqueKey};
use crate::mysql::sink::encode::encoding::{self, Encoding};
use crate::mysql::sink::encode::sort_key::{SortKey, ignores_ascii_case, pads};
use crate::mysql::sink::schema::foreign_keys::Reference;
use crate::mysql::sink::table::MySqlTable;
use crate::sql::fault::Fault;

const ROWS_AT_ONCE: usize = 1000;
const BYTES_AT_ONCE: usize = 1 << 20;

pub struct Collisions {
    /// The one that rows are sorted by, and the others. Of each, the parts that the source fills: rows that
    /// collide agree in those.
    key: Vec<Part>,
    other_keys: Vec<Vec<Part>>,
    /// A row's columns, and those of its parent in the same table.
    parents: Vec<[Vec<Part>; 2]>,
    /// Whether a row has asked for a generated id.
    has_new_ids: AtomicBool,
}

struct Part {
    column: usize,
    prefix: usize,
    /// Unless its values are compared by their bytes.
    collation: Option<String>,
    pads: bool,
    /// Whether only the server can tell which of its values are equal.
    needs_weights: AtomicBool,
}

impl Part {
    fn new(table: &Table, mapped: &TargetTable, name: &str, prefix: Option<usize>) -> Option<Self> {
        let collation = &table.column(name)?.collation;
        let is_exact = collation.is_empty() || collation.ends_with("_bin") || collation == "binary";
        Some(Self {
            column: mapped.position(name)?,
            prefix: prefix.unwrap_or(usize::MAX),
            collation: (!is_exact).then(|| collation.clone()),
            pads: !collation.is_empty() && pads(collation),
            needs_weights: (!is_exact && !ignores_ascii_case(collation) && !collation.ends_with("_cs")).into(),
        })
    }

    /// Its value in a line, as far as it counts. None for NULL.
    fn value(&self, sink: &MySqlTable, line: &[u8]) -> Option<String> {
        let mut field = Vec::new();
        sink.spellings[self.column].respell(encoding::fields(line).nth(self.column)??, &mut field);
        let mut text = encoding::unescape(&field);
        let length = self.prefix.saturating_mul(if sink.encodings[self.column] == Encoding::Hex { 2 } else { 1 });
        let end = text.char_indices().nth(length).map_or(text.len(), |(at, _)| at);
        text.truncate(if self.pads { text[..end].trim_end_matches(' ').len() } else { end });
        Some(text)
    }
}

/// The Chinese collations hold `~` equal to `Y`. With no early exit, so that it is compiled to vector instructions.
fn is_plain(text: &str) -> bool {
    text.bytes().fold(true, |is_plain, byte| is_plain & (b' '..b'~').contains(&byte))
}

impl Collisions {
    pub fn new(table: &Table, mapped: &TargetTable, key: Option<&SortKey>, parents: &[Reference]) -> Self {
        let part = |part: &KeyPart| Part::new(table, mapped, &part.column, part.prefix);
        let parts = |key: &UniqueKey| Vec::from_iter(key.parts.iter().filter_map(part));
        let is_sorted_by = |other: &&UniqueKey| key.is_some_and(|key| key.name == other.name);
        let (own, others): (Vec<_>, Vec<_>) = table.stable_keys(mapped).partition(is_sorted_by);
        let sides = |reference: &Reference| {
            let part = |name: &String| Part::new(table, mapped, name, None);
            let pairs = reference.iter().map(|(child, parent)| part(child).zip(part(parent)));
            pairs.collect::<Option<(Vec<_>, Vec<_>)>>().map(<[_; 2]>::from)
        };
        Self {
            key: own.into_iter().flat_map(parts).collect(),
            other_keys: others.into_iter().map(parts).collect(),
            parents: parents.iter().filter_map(sides).collect(),
            has_new_ids: false.into(),
        }
    }

    /// Every batch must pass through here.
    pub fn note(&self, columns: &[Column], generated_id: Option<usize>) {
        let parts = self.key.iter().chain(self.other_keys.iter().flatten());
        for part in parts.filter(|part| part.collation.is_some() && !part.needs_weights.load(Relaxed)) {
            if matches!(columns[part.column].values(), Values::Text(texts) if !is_plain(texts.data())) {
                part.needs_weights.store(true, Relaxed);
            }
        }
        if generated_id.map(|id| &columns[id]).is_some_and(|ids| (0..ids.len()).any(|row| ids.is_null(row))) {
            self.has_new_ids.store(true, Relaxed);
        }
    }

    /// Whether, of the rows so far, two with different sort keys may have the same key in the table.
    pub fn key_may_repeat_unseen(&self) -> bool {
        self.key.iter().any(|part| part.needs_weights.load(Relaxed))
    }

    /// See [`Sink::may_collide`](rowferry_core::connector::sink::Sink::may_collide).
    pub fn are_possible(&self, fail_the_job: bool) -> bool {
        self.has_new_ids.load(Relaxed) || !fail_the_job && (self.key_may_repeat_unseen() || !self.other_keys.is_empty())
    }
}

/// Connects only if it has to.
struct Digests<'a> {
    sink: &'a MySqlTable,
    connection: Option<Connection>,
    /// For values that [`Collisions::note`] has not seen.
    weighs_all: bool,
}

impl Digests<'_> {
    fn connection(&mut self) -> Result<&mut Connection, Fault> {
        let connection = self.connection.take().map_or_else(|| self.sink.connect_patiently(), Ok)?;
        Ok(self.connection.insert(connection))
    }

    /// For each line, a digest of its values in the `parts`, or None if one is NULL.
    fn of(&mut self, parts: &[Part], seed: u64, lines: &[&[u8]]) -> Result<Vec<Option<u64>>, Fault> {
        let mut digests = vec![Some(seed); lines.len()];
        for part in parts {
            let mut values = Vec::from_iter(lines.iter().map(|line| part.value(self.sink, line)));
            let mut texts = Vec::from_iter(values.iter_mut().flatten());
            match &part.collation {
                Some(collation) if self.weighs_all || part.needs_weights.load(Relaxed) => {
                    let widest = texts.iter().map(|text| 2 * text.len() + 128).max().unwrap_or(1);
                    let at_once = (self.sink.session.max_packet_bytes / 2 / widest).clamp(1, ROWS_AT_ONCE);
                    texts.chunks_mut(at_once).try_for_each(|texts| self.weigh(collation, part.pads, texts))?;
                }
                Some(collation) if ignores_ascii_case(collation) => {
                    texts.iter_mut().for_each(|text| text.make_ascii_uppercase());
                }
                _ => {}
            }
            for (digest, value) in digests.iter_mut().zip(values) {
                *digest = digest.zip(value).map(|(digest, value)| xxh3_64_with_seed(value.as_bytes(), digest));
            }
        }
        Ok(digests)
    }

    /// Puts in each text's place what the server compares it by. If it will not tell, all count as equal.
    fn weigh(&mut self, collation: &str, pads: bool, texts: &mut [&mut String]) -> Result<(), Fault> {
        let (set, collation) = (quote_name(collation.split('_').next().unwrap_or_default()), quote_name(collation));
        let weight =
            |text| format!("HEX(WEIGHT_STRING(CONVERT({} USING {set}) COLLATE {collation})) w", quote_text(text));
        let weights = Vec::from_iter([" "].into_iter().chain(texts.iter().map(|text| text.as_str())).map(weight));
        let row = match self.connection()?.query(&format!("SELECT {}", weights.join(", "))) {
            Err(fault @ Fault::Refused(_)) if !fault.is_outage() => None,
            rows => rows?.pop(),
        };
        let weight = |index: usize| row.as_ref().map(|row| row.text(index)).unwrap_or_default();
        let space = if pads { weight(0) } else { String::new() };
        for (index, text) in texts.iter_mut().enumerate() {
            **text = weight(index + 1).trim_end_matches(&space).to_owned();
        }
        Ok(())
    }
}

/// See [`Sink::unique_values`](rowferry_core::connector::sink::Sink::unique_values).
pub fn unique_values(
    sink: &MySqlTable,
    rows: &mut dyn RecordStream,
    deliver: &dyn Fn(Records) -> Result<()>,
) -> Result<(), Fault> {
    let (Collisions { key, other_keys, has_new_ids, .. }, mut kinds) = (&sink.collisions, Vec::new());
    let own = sink.collisions.key_may_repeat_unseen().then_some(key);
    // A row with no key of its own may take another's id, or meet its old self.
    let keyless_collide = has_new_ids.load(Relaxed) || sink.settings.mode == Mode::Upsert && !other_keys.is_empty();
    let mut digests = Digests { sink, connection: None, weighs_all: false };
    while let Some(batch) = rows.take(ROWS_AT_ONCE, BYTES_AT_ONCE).map_err(Fault::Final)? {
        sink.cancel.check().map_err(Fault::Final)?;
        let (lines, mut values) = (Vec::from_iter(batch.iter().map(Record::payload)), Records::default());
        for (seed, parts) in (0..).zip(other_keys.iter().chain(own)) {
            for (row, digest) in batch.iter().zip(digests.of(parts, seed, &lines)?) {
                let holder = xxh3_64(row.key()).to_be_bytes();
                digest.iter().for_each(|digest| values.push(&digest.to_be_bytes(), row.origin(), &holder));
            }
        }
        for row in batch.iter().filter(|_| keyless_collide) {
            let has_key = is_unique(row.key());
            if !kinds.contains(&has_key) {
                kinds.push(has_key);
                values.push(&[0; 8], row.origin(), &[has_key.into()]);
            }
        }
        deliver(values).map_err(Fault::Final)?;
    }
    Ok(())
}

/// See [`Sink::dependencies`](rowferry_core::connector::sink::Sink::dependencies).
pub fn dependencies(sink: &MySqlTable, rows: &[Record<'_>]) -> Result<Vec<(usize, usize)>, Fault> {
    let Collisions { other_keys, parents, .. } = &sink.collisions;
    let (mut digests, mut comparison) = (Digests { sink, connection: None, weighs_all: true }, Comparison::new(sink));
    // Which row gives each value, once it is written; and which values each row wants.
    let (mut givers, mut wants) = (HashMap::<u64, usize>::new(), Vec::<(usize, u64)>::new());
    let other_keys = Vec::from_iter(other_keys.iter().filter(|parts| !parts.is_empty()));
    if !other_keys.is_empty() {
        begin_on_primary(digests.connection()?)?;
    }
    for (start, rows) in (0..).step_by(ROWS_AT_ONCE).zip(rows.chunks(ROWS_AT_ONCE)) {
        let (lines, mut seeds) = (Vec::from_iter(rows.iter().map(|row| row.payload())), 0..);
        let mut enter = |digests: &mut Digests<'_>, [wanted, given]: [&[Part]; 2], holders: &[(usize, &[u8])]| {
            let (seed, (places, held)): (_, (Vec<usize>, Vec<&[u8]>)) =
                (seeds.next().unwrap_or(0), holders.iter().copied().unzip());
            givers
                .extend(digests.of(given, seed, &held)?.into_iter().zip(places).filter_map(|(d, row)| Some((d?, row))));
            wants.extend((start..).zip(digests.of(wanted, seed, &lines)?).filter_map(|(row, d)| Some((row, d?))));
            Ok::<_, Fault>(())
        };
        let new = Vec::from_iter((start..).zip(lines.iter().copied()));
        parents.iter().try_for_each(|[child, parent]| enter(&mut digests, [&child[..], &parent[..]], &new))?;
        if !other_keys.is_empty() {
            let old = old_selves(&mut comparison, sink, digests.connection()?, &new)?;
            let old = Vec::from_iter(old.iter().map(|(row, line)| (*row, &line[..])));
            other_keys.iter().try_for_each(|parts| enter(&mut digests, [&parts[..]; 2], &old))?;
        }
    }
    let pairs = wants.into_iter().filter_map(|(row, value)| Some((row, *givers.get(&value)?)));
    Ok(pairs.filter(|(row, giver)| row != giver).collect())
}

/// The table's rows with the keys of these numbered lines, likewise.
fn old_selves(
    comparison: &mut Comparison<'_>,
    sink: &MySqlTable,
    connection: &mut Connection,
    lines: &[(usize, &[u8])],
) -> Result<Vec<(usize, Vec<u8>)>, Fault> {
    let (mut numbers, mut keys, mut old) = (HashMap::new(), Vec::new(), Vec::new());
    for &(number, line) in lines {
        comparison.take_line(line);
        if is_unique(comparison.key()) {
            numbers.insert(comparison.key().to_vec(), number);
            keys.push(conditions::key_in(sink, line));
        }
    }
    for keys in conditions::chunks(sink, &keys) {
        let visited = comparison.visit(connection, &conditions::any_of(sink, keys), Protocol::Text, |row| {
            old.extend(numbers.get(row.key()).map(|&number| (number, row.line().to_vec())));
        });
        match visited {
            Err(fault) if super::mirroring::lacks_character(&fault) => {}
            visited => visited?,
        }
    }
    Ok(old)
}
