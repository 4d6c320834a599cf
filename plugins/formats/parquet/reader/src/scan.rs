//! Reading row groups as batches.

use std::collections::VecDeque;

use rowferry_columnar::{MAX_ROW_BYTES, RangeReader, without_rejects};
use rowferry_sdk::{Batch, Chunk, ColumnPath, Context, DataType, Error, File, Result, Rows, Scan};

use crate::decode::assemble::assemble;
use crate::decode::leaf::Leaf;
use crate::decode::pages::Pages;
use crate::memory::Budget;
use crate::metadata::footer::{Footer, RowGroup};
use crate::metadata::kind::Kind;
use crate::metadata::schema::{self, Node, Shape};

/// How many rows are decoded before their size is looked at.
const MAX_STEP_ROWS: usize = 128;
const OFFSET_BYTES: usize = 4;

/// Holds one row group at a time. No batch spans two, so batches do not depend on how a file is split.
pub struct ParquetScan {
    file: File,
    footer: Footer,
    columns: Vec<Node>,
    /// The leaves of `columns`: the place of each in the file, and what its entries take in a batch.
    leaves: Vec<(usize, usize)>,
    budget: Budget,
    batch_rows: usize,
    batch_bytes: usize,
    /// Places in the footer's row groups. The first may be open.
    unfinished: VecDeque<usize>,
    open: Option<OpenGroup>,
}

impl ParquetScan {
    pub fn new(file: File, footer: Footer, chunks: &[Chunk], wanted: &[ColumnPath], context: &Context) -> Result<Self> {
        let columns: Vec<_> = wanted.iter().map(|path| schema::find(&footer.columns, path)).collect::<Result<_>>()?;
        let mut leaves = Vec::new();
        for column in &columns {
            column.visit_ends(0, &mut |end, depth| leaves.push(plan_leaf(&footer, column, end, depth)));
        }
        Ok(Self {
            leaves: leaves.into_iter().collect::<Result<_>>()?,
            unfinished: chunks.iter().map(|chunk| footer.find(chunk)).collect::<Result<_>>()?,
            budget: Budget::new(&footer.metadata, context),
            batch_rows: context.batch_rows.max(1),
            batch_bytes: context.batch_bytes.min(MAX_ROW_BYTES),
            open: None,
            file,
            footer,
            columns,
        })
    }

    fn open_group(&self, group: &RowGroup) -> Result<OpenGroup> {
        let (metadata, indexes) = (&self.footer.metadata, Vec::from_iter(self.leaves.iter().map(|leaf| leaf.0)));
        let plan = self.budget.plan(metadata, group, &indexes);
        let input = |(&index, share): (&usize, &Option<u64>)| {
            (RangeReader::new(&self.file, group.leaves[index].clone(), share.unwrap_or(plan.buffer_bytes)), *share)
        };
        let mut inputs: Vec<_> = indexes.iter().zip(&plan.read_ahead).map(input).collect();
        RangeReader::fill_small(inputs.iter_mut().filter(|(_, share)| share.is_none()).map(|(input, _)| input))?;

        let mut leaves = Vec::new();
        for (&(index, entry_bytes), (input, share)) in self.leaves.iter().zip(inputs) {
            let stored = metadata.row_group(group.index).column(index);
            let share = share.map(usize::try_from).transpose()?;
            leaves.push(Leaf::new(stored.column_descr_ptr(), Pages::new(stored, input)?, share, entry_bytes));
        }
        Ok(OpenGroup { leaves, rows_left: group.rows, sizes: Vec::new(), step: 1 })
    }

    fn next_in_group(&mut self, place: usize) -> Result<Rows> {
        let mut group = self.open.take().map_or_else(|| self.open_group(&self.footer.row_groups[place]), Ok)?;
        let count = group.rows_within(self.batch_rows, self.batch_bytes)?;
        let rows = group.read(count, &self.columns)?;
        if group.rows_left > 0 {
            self.open = Some(group);
        } else {
            group.each_leaf(Leaf::finish)?;
            self.unfinished.pop_front();
        }
        Ok(rows)
    }
}

impl Scan for ParquetScan {
    fn next(&mut self) -> Result<Option<Rows>> {
        let Some(&place) = self.unfinished.front() else { return Ok(None) };
        let number = self.footer.row_groups[place].index + 1;
        self.next_in_group(place).map(Some).map_err(|error| error.within(format_args!("row group {number}")))
    }
}

fn plan_leaf(footer: &Footer, column: &Node, end: &Node, depth: usize) -> Result<(usize, usize)> {
    let (index, kind) = match &end.shape {
        Shape::Leaf(index, kind) => (*index, kind),
        Shape::Unsupported(what) => {
            let advice = "leave it out with map's select, or write it as another type";
            return Err(Error::new(format!("column {} holds {what}, which is not supported; {advice}", column.name)));
        }
        Shape::Struct | Shape::Repeated => unreachable!("these have children"),
    };
    let fixed_length = footer.metadata.file_metadata().schema_descr().column(index).type_length().max(0) as usize;
    let own = match end.data_type {
        _ if matches!(kind, Kind::Uuid) => OFFSET_BYTES + 36,
        DataType::Boolean | DataType::Int8 | DataType::UInt8 => 1,
        DataType::Int16 | DataType::UInt16 => 2,
        DataType::Int32 | DataType::UInt32 | DataType::Float32 | DataType::Date => 4,
        DataType::Int64 | DataType::UInt64 | DataType::Float64 | DataType::Time => 8,
        DataType::Timestamp | DataType::Instant => 12,
        DataType::Decimal { precision: ..=38, .. } => 16,
        DataType::Decimal { .. } => 32,
        _ => OFFSET_BYTES + fixed_length,
    };
    Ok((index, own + depth * OFFSET_BYTES))
}

struct OpenGroup {
    leaves: Vec<Leaf>,
    rows_left: u64,
    /// Of the rows ahead that have been measured.
    sizes: Vec<usize>,
    /// How many rows to measure next: few at first, and while they are large.
    step: usize,
}

impl OpenGroup {
    fn each_leaf<T>(&mut self, mut act: impl FnMut(&mut Leaf) -> Result<T>) -> Result<Vec<T>> {
        let placed = |leaf: &mut Leaf| act(leaf).map_err(|error| error.within(format_args!("column {}", leaf.name())));
        self.leaves.iter_mut().map(placed).collect()
    }

    /// How many rows the next batch gets: as many as fit, and at least one.
    fn rows_within(&mut self, max_rows: usize, max_bytes: usize) -> Result<usize> {
        let max_rows = self.rows_left.min(max_rows as u64) as usize;
        let (mut rows, mut bytes) = (0, 0_usize);
        while rows < max_rows {
            if rows == self.sizes.len() {
                self.measure(self.step.min(max_rows - rows), max_bytes)?;
            }
            bytes = bytes.saturating_add(self.sizes[rows]);
            if bytes > max_bytes && rows > 0 {
                break;
            }
            rows += 1;
        }
        if self.sizes[0] > MAX_ROW_BYTES {
            return Err(Error::new(format!("a row is over {} MiB; leave out its largest column", MAX_ROW_BYTES >> 20)));
        }
        Ok(rows)
    }

    fn measure(&mut self, rows: usize, max_bytes: usize) -> Result<()> {
        let mut sizes = vec![self.leaves.iter().filter_map(Leaf::row_bytes).fold(0, usize::saturating_add); rows];
        self.each_leaf(|leaf| if leaf.row_bytes().is_none() { leaf.measure(&mut sizes) } else { Ok(()) })?;
        let largest = sizes.iter().fold(1, |largest, &size| size.max(largest));
        self.step = (max_bytes / largest).clamp(1, MAX_STEP_ROWS.min(2 * self.step));
        self.sizes.extend(sizes);
        Ok(())
    }

    fn read(&mut self, count: usize, columns: &[Node]) -> Result<Rows> {
        let mut leaves = self.each_leaf(|leaf| leaf.take(count))?.into_iter();
        self.sizes.drain(..count);
        self.rows_left -= count as u64;

        let (mut built, mut rejects) = (Vec::new(), Vec::new());
        for column in columns {
            let mut found = Vec::new();
            let assembled = assemble(column, &mut leaves, &mut found);
            built.push(assembled.map_err(|error| error.within(format_args!("column {}", column.name)))?);
            rejects.extend(found.into_iter().map(|reject| reject.in_column(&column.name)));
        }
        without_rejects(Batch::new(count, built)?, rejects)
    }
}
