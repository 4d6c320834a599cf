//! Finds rows that collide by digests of their values, for which the server is asked how it compares text.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;

use rowferry_core::Result;
use rowferry_core::connector::Mode;
use rowferry_core::rows::{Record, RecordStream, Records, is_unique};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::comparison::Comparison;
use super::conditions;
use crate::mysql::client::{Connection, Protocol, begin_on_primary, quote_name, quote_text};
use crate::mysql::sink::encode::encoding::{self, Encoding};
use crate::mysql::sink::encode::sort_key::ignores_ascii_case;
use crate::mysql::sink::schema::collisions::{Collisions, Part};
use crate::mysql::sink::table::MySqlTable;
use crate::sql::fault::Fault;

const ROWS_AT_ONCE: usize = 1000;
const BYTES_AT_ONCE: usize = 1 << 20;

impl Part {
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

/// See [`Shard::unique_values`](rowferry_core::connector::Shard::unique_values).
pub fn unique_values(
    sink: &MySqlTable,
    rows: &mut dyn RecordStream,
    deliver: &dyn Fn(Records) -> Result<()>,
) -> Result<(), Fault> {
    let (Collisions { key, other_keys, has_new_ids, .. }, mut kinds) = (&sink.collisions, Vec::new());
    let own = sink.collisions.key_may_repeat_unseen().then_some(key);
    // A row with no key of its own may take another's id, or meet its earlier version.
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

/// See [`Shard::dependencies`](rowferry_core::connector::Shard::dependencies).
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
            let old = stored_versions(&mut comparison, sink, digests.connection()?, &new)?;
            let old = Vec::from_iter(old.iter().map(|(row, line)| (*row, &line[..])));
            other_keys.iter().try_for_each(|parts| enter(&mut digests, [&parts[..]; 2], &old))?;
        }
    }
    let pairs = wants.into_iter().filter_map(|(row, value)| Some((row, *givers.get(&value)?)));
    Ok(pairs.filter(|(row, giver)| row != giver).collect())
}

/// The table's rows with the keys of these numbered lines, likewise.
fn stored_versions(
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
