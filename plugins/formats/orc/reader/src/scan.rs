//! Reading stripes as batches.

use std::collections::VecDeque;

use bytes::Bytes;
use rowferry_columnar::{MAX_ROW_BYTES, changed, without_rejects};
use rowferry_sdk::{Batch, Chunk, ColumnPath, Context, Error, File, Result, Rows, Scan};

use crate::bitmaps;
use crate::decode::{BatchBudget, Decoder, Presence};
use crate::memory::MemoryBudget;
use crate::metadata::tail::Tail;
use crate::settings::Settings;
use crate::stripe::Stripe;
use crate::time_rules::TimeRules;

/// Holds one stripe at a time. No batch spans two, so batches do not depend on how a file is split.
pub struct OrcScan {
    file: File,
    tail: Tail,
    statistics: Vec<Bytes>,
    wanted: Vec<ColumnPath>,
    time_rules: TimeRules,
    budget: MemoryBudget,
    batch_rows: usize,
    batch_bytes: usize,
    /// The indexes of the stripes that are not finished. The first may be open.
    stripes: VecDeque<usize>,
    open: Option<OpenStripe>,
}

impl OrcScan {
    pub fn new(
        file: File,
        chunks: &[Chunk],
        wanted: Vec<ColumnPath>,
        settings: &Settings,
        context: &Context,
    ) -> Result<Self> {
        let tail = Tail::read(&file)?;
        let stripes = chunks.iter().map(|chunk| stripe_index(&tail, chunk)).collect::<Result<_>>()?;
        let time_rules = TimeRules::new(&tail, settings, context);
        Ok(Self {
            statistics: tail.stripe_statistics()?,
            file,
            tail,
            wanted,
            time_rules,
            budget: MemoryBudget::of(context),
            batch_rows: context.batch_rows.max(1),
            batch_bytes: context.batch_bytes.min(MAX_ROW_BYTES),
            stripes,
            open: None,
        })
    }

    fn open_stripe(&self, index: usize) -> Result<OpenStripe> {
        let Tail { root, stripes, compression, .. } = &self.tail;
        let extent = &stripes[index];
        let mut columns = Vec::new();
        if extent.rows > 0 && !self.wanted.is_empty() {
            let projections = self.wanted.iter().map(|path| root.find(path)).collect::<Result<Vec<_>>>()?;
            let mut is_wanted = vec![false; root.subtree().len()];
            projections.iter().flat_map(|projection| projection.ids()).for_each(|id| is_wanted[id] = true);
            let statistics = self.statistics.get(index).cloned().unwrap_or_default();
            let stripe = Stripe::fetch(&self.file, extent, *compression, statistics, &is_wanted, self.budget)?;
            for projection in &projections {
                bitmaps::check(projection, extent.rows, &stripe)?;
                columns.push(Decoder::new(&projection.structs, projection.column, &stripe, &self.time_rules)?);
            }
        }
        Ok(OpenStripe { columns, rows_left: extent.rows })
    }

    /// None once the stripe is finished, which also lets go of its bytes.
    fn next_in_stripe(&mut self, index: usize) -> Result<Option<Rows>> {
        let mut stripe = self.open.take().map_or_else(|| self.open_stripe(index), Ok)?;
        if stripe.rows_left == 0 {
            return Ok(None);
        }
        let count = stripe.rows_within(self.batch_rows, self.batch_bytes)?;
        let rows = stripe.read(count)?;
        self.open = Some(stripe);
        Ok(Some(rows))
    }
}

impl Scan for OrcScan {
    fn next(&mut self) -> Result<Option<Rows>> {
        while let Some(&index) = self.stripes.front() {
            let rows =
                self.next_in_stripe(index).map_err(|error| error.within(format_args!("stripe {}", index + 1)))?;
            if rows.is_some() {
                return Ok(rows);
            }
            self.stripes.pop_front();
        }
        Ok(None)
    }
}

fn stripe_index(tail: &Tail, chunk: &Chunk) -> Result<usize> {
    // A stripe of no bytes shares its offset with the next.
    let place = (chunk.offset, chunk.offset.saturating_add(chunk.length));
    let index = tail.stripes.binary_search_by_key(&place, |stripe| (stripe.streams.start, stripe.footer.end)).ok();
    index.filter(|&index| chunk.rows.is_none_or(|rows| rows == tail.stripes[index].rows)).ok_or_else(changed)
}

struct OpenStripe {
    columns: Vec<Decoder>,
    rows_left: u64,
}

impl OpenStripe {
    /// How many rows the next batch gets: the most allowed, halved until they fit or one is left.
    fn rows_within(&mut self, max_rows: usize, max_bytes: usize) -> Result<usize> {
        let mut rows = self.rows_left.min(max_rows as u64) as usize;
        while rows > 1 && self.first_overflowing(rows, max_bytes)?.is_some() {
            rows /= 2;
        }
        if rows == 1
            && let Some(column) = self.first_overflowing(1, MAX_ROW_BYTES)?
        {
            return Err(Error::new(format!(
                "column {}: a row is over {} MiB; leave the column out, or restore the file if it is damaged",
                self.columns[column].wanted_name(),
                MAX_ROW_BYTES >> 20
            )));
        }
        Ok(rows)
    }

    /// The column at which the next `rows` rows pass `bytes`.
    fn first_overflowing(&mut self, rows: usize, bytes: usize) -> Result<Option<usize>> {
        let mut budget = BatchBudget::new(bytes);
        for (index, column) in self.columns.iter_mut().enumerate() {
            column.measure(rows, rows, &mut budget)?;
            if budget.is_overdrawn() {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    fn read(&mut self, rows: usize) -> Result<Rows> {
        let (all, mut rejects) = (Presence::all(rows), Vec::new());
        let columns = self.columns.iter_mut().map(|column| column.read(&all, &mut rejects));
        let batch = Batch::new(rows, columns.collect::<Result<_>>()?)?;
        self.rows_left -= rows as u64;
        if self.rows_left == 0 {
            self.columns.iter_mut().try_for_each(Decoder::finish)?;
        }
        without_rejects(batch, rejects)
    }
}
