//! Checking a stripe's null bitmaps before any of its rows is given.
//!
//! One wrong bit moves every later value of the column into another row. The decoders would notice
//! at the end of the stripe, when those rows may have been written. So the bitmaps, which are small,
//! are counted first, against the stripe's rows and its statistics.

use rowferry_sdk::{DataType, Result};

use crate::encoding::{Runs, Stream};
use crate::metadata::messages::StreamKind;
use crate::metadata::types::{Node, Projection};
use crate::stripe::Stripe;
use crate::{damaged, in_column};

pub fn check(projection: &Projection, rows: u64, stripe: &Stripe) -> Result<()> {
    let entries = projection.structs.iter().try_fold(Some(rows), |entries, node| check_one(node, entries, stripe))?;
    check_subtree(projection.column, entries, stripe)
}

fn check_subtree(node: &Node, entries: Option<u64>, stripe: &Stripe) -> Result<()> {
    let values = check_one(node, entries, stripe)?;
    // Below a list, map or union, only decoding tells how many entries there are.
    let below = values.filter(|_| matches!(node.data_type, DataType::Struct(_)));
    node.children.iter().try_for_each(|child| check_subtree(child, below, stripe))
}

/// Returns how many of the column's `entries` are not null, if that is known.
fn check_one(node: &Node, entries: Option<u64>, stripe: &Stripe) -> Result<Option<u64>> {
    let placed = |error| in_column(node.name(), error);
    let values = if stripe.has_stream(node.id, StreamKind::Present) {
        Some(count_set_bits(stripe.stream(node.id, StreamKind::Present), entries).map_err(placed)?)
    } else {
        entries
    };
    match (values, stripe.counted_values(node.id)) {
        (Some(values), Some(counted)) if values != counted => Err(placed(damaged(format_args!(
            "{values} values are not null, but the stripe's statistics count {counted}"
        )))),
        _ => Ok(values),
    }
}

/// With no number of `entries`, it relies on the bits that pad the last byte being clear.
fn count_set_bits(bitmap: Stream, entries: Option<u64>) -> Result<u64> {
    let mut runs = Runs::bytes(bitmap);
    let (mut bytes, mut set, mut last) = (0, 0, 0);
    while let run @ &[.., end] = runs.take_some()? {
        bytes += run.len() as u64;
        set += run.iter().map(|byte| u64::from(byte.count_ones())).sum::<u64>();
        last = end;
    }
    match entries {
        None => Ok(set),
        Some(entries) if entries.div_ceil(8) == bytes => {
            let padding = (1 << (8 * bytes - entries)) - 1;
            Ok(set - u64::from((last & padding).count_ones()))
        }
        Some(entries) => Err(damaged(format_args!("its null bitmap has {bytes} bytes for {entries} entries"))),
    }
}
