//! Rows that the table refuses until others are written: one that wants another's unique value, or a child.
//!
//! They are set aside while the rest are written. Then one channel writes them, each after those that it waits for.

use rowferry_core::Result;
use rowferry_core::connector::{Action, Channel};
use rowferry_core::rows::{Record, Records, shard_at};

use super::channels::ChannelPool;
use super::collector::Deferred;
use super::run::Run;

/// Commits one transaction. The rows that are refused and cannot be deferred are bad.
pub type Attempt<'a> = &'a (dyn Fn(&mut dyn Channel, &Records, Option<&Deferred>) -> Result<()> + Sync);

impl Run<'_> {
    /// Goes over the `rows` for as long as they get fewer, and gives those that are left.
    pub(crate) fn retry(
        &self,
        writing: &ChannelPool<'_>,
        mut rows: Records,
        action: Action,
        attempt: Attempt<'_>,
    ) -> Result<Records> {
        // Where the sink cannot tell what waits for what, each row may wait for the next.
        let mut is_backwards = false;
        while rows.count() > 0 {
            let (deferred, count) = (Deferred::unlimited(), rows.count());
            for (shard, mut rows) in self.by_shard(&rows) {
                if is_backwards {
                    rows.reverse();
                }
                let pairs =
                    (action != Action::Delete).then(|| self.plan.sink.shard(shard).dependencies(&rows)).transpose()?;
                let order = in_order_of(rows.len(), pairs.unwrap_or_default());
                let rows = Vec::from_iter(order.into_iter().map(|row| rows[row]));
                writing
                    .write_in_turn(shard, &rows, action, &|channel, rows, _| attempt(channel, rows, Some(&deferred)))?;
            }
            (rows, is_backwards) = (deferred.into_rows(), !is_backwards);
            if rows.count() == count {
                break;
            }
        }
        Ok(rows)
    }

    /// The last try.
    pub(crate) fn settle(
        &self,
        writing: &ChannelPool<'_>,
        rows: &Records,
        action: Action,
        attempt: Attempt<'_>,
    ) -> Result<()> {
        self.by_shard(rows).into_iter().try_for_each(|(shard, rows)| {
            writing.write_in_turn(shard, &rows, action, &|channel, rows, _| attempt(channel, rows, None))
        })
    }

    /// Each shard's in source order.
    fn by_shard<'r>(&self, rows: &'r Records) -> Vec<(usize, Vec<Record<'r>>)> {
        let (mut rows, shard) = (Vec::from_iter(rows.iter()), |row: &Record<'_>| shard_at(self.prefix_of(*row)));
        rows.sort_by_key(|row| (shard(row), row.origin()));
        rows.chunk_by(|one, other| shard(one) == shard(other)).map(|rows| (shard(&rows[0]), rows.to_vec())).collect()
    }
}

/// The numbers below `count` in their order, but for that the second of each pair comes before the first
/// wherever no cycle forbids it.
fn in_order_of(count: usize, mut pairs: Vec<(usize, usize)>) -> Vec<usize> {
    pairs.sort_unstable();
    let (mut order, mut is_seen) = (Vec::with_capacity(count), vec![false; count]);
    // Each with whether those before it are in place. A chain may be too long for recursion.
    let mut pending = Vec::from_iter((0..count).rev().map(|row| (row, false)));
    while let Some((row, is_ready)) = pending.pop() {
        if is_ready {
            order.push(row);
        } else if !std::mem::replace(&mut is_seen[row], true) {
            pending.push((row, true));
            let own = pairs[pairs.partition_point(|pair| pair.0 < row)..].iter().take_while(|pair| pair.0 == row);
            pending.extend(own.map(|&(_, before)| (before, false)));
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_comes_once_and_after_those_that_it_waits_for() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut ranks = Vec::from_iter(0..rng.usize(1..60));
            rng.shuffle(&mut ranks);
            let count = ranks.len();
            let mut pairs = Vec::from_iter((0..2 * count).map(|_| (rng.usize(..count), rng.usize(..count))));
            let mut with_cycles = in_order_of(count, pairs.clone());
            with_cycles.sort_unstable();
            assert_eq!(with_cycles, Vec::from_iter(0..count));

            pairs.retain(|&(row, before)| ranks[before] < ranks[row]);
            let order = in_order_of(count, pairs.clone());
            let place = |row| order.iter().position(|&other| other == row).unwrap();
            assert!(pairs.iter().all(|&(row, before)| place(before) < place(row)));
        }
    }
}
