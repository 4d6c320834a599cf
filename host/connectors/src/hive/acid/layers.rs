//! Picks the folders of a partition that hold each write once. The others await Hive's cleaner.

use std::cmp::Reverse;

use rowferry_core::{Result, error};

use super::snapshot::Snapshot;
use crate::files::transactional::{FolderKind, FolderName};

/// A folder that is read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Layer {
    pub name: FolderName,
    /// Its place among the layers, from 1. Of two events of one write, the later layer's stands.
    pub precedence: u32,
    /// The layers before it already hold the writes up to this one.
    pub covered_before: i64,
}

/// Gives each layer with its position in `folders`. `is_compacted` says of the base at a position
/// whether a compactor wrote it, and is asked only where that matters.
pub fn choose(
    folders: &[FolderName],
    snapshot: &Snapshot,
    is_compacted: impl Fn(usize) -> Result<bool>,
) -> Result<Vec<(usize, Layer)>> {
    let is_visible = |name: &FolderName| name.visibility.is_none_or(|id| snapshot.transactions.has(id));
    let visible = folders.iter().copied().enumerate().filter(|(_, name)| is_visible(name));
    let (mut bases, mut deltas): (Vec<_>, Vec<_>) = visible.partition(|(_, name)| name.kind == FolderKind::Base);
    bases.sort_by_key(|(_, name)| Reverse((name.high, name.visibility)));
    deltas.retain(|(_, name)| snapshot.writes.has_any(name.low, name.high));
    deltas.sort_by_key(|(_, name)| (name.low, Reverse(name.high), name.statement, name.kind, Reverse(name.visibility)));

    let base = best_base(&bases, snapshot, is_compacted)?;
    let mut layers =
        Vec::from_iter(base.map(|(at, name)| (at, Layer { name, precedence: 1, covered_before: i64::MIN })));
    let (mut covered, mut covered_before) = (base.map_or(0, |(_, name)| name.high), 0);
    let mut last = None::<FolderName>;
    for (position, name) in deltas {
        // Another statement of the last layer's write, or the deletes that go with its inserts.
        let is_sibling = last.is_some_and(|last| {
            (last.low, last.high) == (name.low, name.high)
                && if last.statement == name.statement { last.kind != name.kind } else { last.statement.is_some() }
        });
        if name.high > covered {
            covered_before = std::mem::replace(&mut covered, name.high);
        } else if !is_sibling {
            continue;
        }
        last = Some(name);
        layers.push((position, Layer { name, precedence: layers.len() as u32 + 1, covered_before }));
    }
    Ok(layers)
}

/// The position of a folder that may have been committed since the snapshot, and so have let the
/// cleaner take what the snapshot reads. `is_bare` says that nothing of the snapshot's was found.
pub fn superseding(folders: &[FolderName], snapshot: &Snapshot, is_bare: bool) -> Option<usize> {
    let Snapshot { writes, transactions, has_write_ids } = snapshot;
    folders.iter().position(|name| match name.visibility {
        Some(id) => transactions.is_later(id) || transactions.is_open(id),
        // The first write has replaced nothing, and a job's own snapshot is taken at its word.
        None => {
            let may_be_committed = writes.is_later(name.high) || *has_write_ids && writes.is_open(name.high);
            is_bare && name.kind == FolderKind::Base && name.high > 1 && may_be_committed
        }
    })
}

/// The first usable one of the `bases`, which fall from the newest.
fn best_base(
    bases: &[(usize, FolderName)],
    snapshot: &Snapshot,
    is_compacted: impl Fn(usize) -> Result<bool>,
) -> Result<Option<(usize, FolderName)>> {
    let mut too_new = None;
    for &(position, name) in bases {
        // The first compaction of a table that was once plain has a negative id.
        let usable_if_compacted = name.high < 0 || snapshot.writes.has_all_or_aborted(name.low, name.high);
        let usable_if_overwritten = snapshot.writes.has(name.high);
        if usable_if_compacted && usable_if_overwritten {
            return Ok(Some((position, name)));
        }
        let is_compacted = name.visibility.is_some() || is_compacted(position)?;
        if if is_compacted { usable_if_compacted } else { usable_if_overwritten } {
            return Ok(Some((position, name)));
        }
        too_new = too_new.or(is_compacted.then_some(name.high));
    }
    match too_new {
        Some(id) => Err(error!(
            "it has been compacted up to write {id}, past the snapshot, and the older files may be gone; \
             run again with a new snapshot"
        )),
        None => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::super::snapshot::Ids;
    use super::*;

    /// Names are short for Hive's: `d3_5` for `delta_0000003_0000005`. A base with `!` is overwritten.
    fn chosen(folders: &str, writes: Ids, transactions: Ids) -> Result<String> {
        let short: Vec<&str> = folders.split(' ').collect();
        let name = |short: &&str| {
            let kind = ["base", "delta", "delete_delta"]["bdx".find(&short[..1]).unwrap()];
            let ids = short[1..].trim_end_matches('!').split('_');
            let ids: Vec<_> =
                ids.map(|id| if id.starts_with('v') { id.to_owned() } else { format!("{id:0>7}") }).collect();
            FolderName::parse(&format!("{kind}_{}", ids.join("_"))).unwrap()
        };
        let snapshot = Snapshot { writes, transactions, has_write_ids: true };
        let layers =
            choose(&short.iter().map(name).collect::<Vec<_>>(), &snapshot, |at| Ok(!short[at].ends_with('!')))?;
        Ok(layers.iter().map(|(position, _)| short[*position]).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn takes_each_write_once() {
        for (folders, expected) in [
            ("d2_2 d1_1", "d1_1 d2_2"),
            ("b3 b5 d4_4 d5_5 d6_6", "b5 d6_6"),
            ("d1_1_0 d2_2_0 x2_2_0 d1_2 x1_2 x3_3_0", "d1_2 x1_2 x3_3_0"),
            ("x4_4_2 d4_4_2 d4_4_0 x4_4_1", "d4_4_0 x4_4_1 d4_4_2 x4_4_2"),
            ("d4_4_0 d4_4_1 d4_4", "d4_4"),
            ("d1_3_v8 d1_3_v9 x1_3_v8 x1_3_v9", "d1_3_v9 x1_3_v9"),
            ("b5_v8 b5_v9", "b5_v9"),
            ("b-9223372036854775808 d1_1", "b-9223372036854775808 d1_1"),
        ] {
            assert_eq!(chosen(folders, Ids::default(), Ids::default()).unwrap(), expected);
        }
    }

    #[test]
    fn notices_what_lets_the_cleaner_take_the_snapshots_files() {
        let (writes, transactions) = (Ids::new(9, &[7], &[3]), Ids::new(30, &[21], &[22]));
        let snapshot = Snapshot { writes, transactions, has_write_ids: true };
        let supersedes = |name, is_bare| superseding(&[FolderName::parse(name).unwrap()], &snapshot, is_bare).is_some();
        assert!(supersedes("base_0000005_v21", false) && supersedes("delete_delta_0000005_0000006_v31", false));
        assert!(!supersedes("base_0000005_v20", true) && !supersedes("base_0000005_v22", true));
        assert!(supersedes("base_0000007", true) && supersedes("base_0000010", true));
        assert!(!supersedes("base_0000010", false) && !supersedes("base_0000003", true));
    }

    #[test]
    fn follows_the_snapshot() {
        let (writes, transactions) = (Ids::new(9, &[7], &[3, 4]), Ids::new(30, &[21], &[22]));
        for (folders, expected) in [
            ("d2_2 d3_4 d3_5 d7_7 d9_12 d13_13", "d2_2 d3_5 d9_12"),
            ("b4 d2_2", "b4"),
            ("b4! d2_2", "d2_2"),
            ("b2 b8 d8_8", "b2 d8_8"),
            ("b2 b8! d6_6", "b8!"),
            ("b10! d6_6", "d6_6"),
            ("b2_v20 b5_v21 b6_v22 d5_6_v31 d5_5 d6_6", "b2_v20 d5_5 d6_6"),
        ] {
            assert_eq!(chosen(folders, writes.clone(), transactions.clone()).unwrap(), expected);
        }
        assert!(chosen("b8 d9_9", writes, transactions).unwrap_err().to_string().contains("compacted up to write 8"));
    }
}
