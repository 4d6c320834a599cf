//! The keys on which rows may bear on each other although the sort holds them apart.
//!
//! Two rows may share a value of a second unique key, or have keys that only the collation holds equal, such as
//! `Jose` and `José`. And one may have to wait for another: for it to give up a unique value, or as its parent.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rowferry_columns::{Column, Values};
use rowferry_core::connector::TargetTable;

use super::foreign_keys::Reference;
use crate::mysql::client::{KeyPart, Table, UniqueKey};
use crate::mysql::sink::encode::sort_key::{SortKey, ignores_ascii_case, pads};

pub struct Collisions {
    /// The one that rows are sorted by, and the others. Of each, the parts that the source fills: rows that
    /// collide agree in those.
    pub key: Vec<Part>,
    pub other_keys: Vec<Vec<Part>>,
    /// A row's columns, and those of its parent in the same table.
    pub parents: Vec<[Vec<Part>; 2]>,
    /// Whether a row has asked for a generated id.
    pub has_new_ids: AtomicBool,
}

pub struct Part {
    pub column: usize,
    pub prefix: usize,
    /// Unless its values are compared by their bytes.
    pub collation: Option<String>,
    pub pads: bool,
    /// Whether only the server can tell which of its values are equal.
    pub needs_weights: AtomicBool,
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

    /// See [`Shard::may_collide`](rowferry_core::connector::Shard::may_collide).
    pub fn are_possible(&self, fail_the_job: bool) -> bool {
        self.has_new_ids.load(Relaxed) || !fail_the_job && (self.key_may_repeat_unseen() || !self.other_keys.is_empty())
    }
}
