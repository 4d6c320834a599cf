//! Reading rows as batches.

use rowferry_lines::reading::{self, SLOT_BYTES, changed};
use rowferry_lines::shown;
use rowferry_sdk::counts::{self, Changed};
use rowferry_sdk::{ColumnPath, Context, Reject, Result, Rows, Scan, log};

use crate::builder::Builder;
use crate::dialect::Positional;
use crate::head::Head;
use crate::records::Records;
use crate::settings::Policy;
use crate::values::Parser;

/// Holds the batch that it is building. When it reaches the end it counts the values that it changed,
/// and warns once for each kind of thing that it let pass.
pub struct TextScan {
    file_name: String,
    head: Head,
    records: Records,
    parser: Parser,
    wanted: Vec<ColumnPath>,
    batch_rows: usize,
    batch_bytes: usize,
    ragged: Occurrences,
    coerced: Occurrences,
    pub changed: Changed,
}

impl TextScan {
    pub fn new(name: &str, head: Head, records: Records, wanted: Vec<ColumnPath>, context: &Context) -> Result<Self> {
        if !wanted.iter().all(|path| path.first().is_some_and(|&column| column < head.schema.len())) {
            return Err(changed());
        }
        Ok(Self {
            file_name: name.to_owned(),
            parser: Parser::new(records.dialect.clone(), &context.time_zone),
            head,
            records,
            wanted,
            batch_rows: context.batch_rows.max(1),
            batch_bytes: context.batch_bytes,
            ragged: Occurrences::default(),
            coerced: Occurrences::default(),
            changed: Changed::default(),
        })
    }

    /// Why the current row is bad, whatever its values.
    fn misshapen(&mut self) -> Result<Option<String>> {
        let (fields, columns) = (self.records.len(), self.head.width);
        if let Some(fault) = self.records.fault {
            return Ok(Some(fault.to_owned()));
        }
        if fields >= columns && self.dropped_fields() == 0 {
            let reason = "it repeats the header; remove the line, or read files that were joined from a folder";
            return Ok(self.head.is_repeated(&self.records)?.then(|| reason.to_owned()));
        }
        let Self { records, ragged, .. } = self;
        let cause = || format!("has {fields} field{}, not {columns}", if fields == 1 { "" } else { "s" });
        if records.dialect.ragged_rows == Policy::Reject {
            let may_lack_quoting =
                records.dialect.suspects_stray_quotes() && records.cells().any(|cell| cell.is_quoted);
            let setting = if may_lack_quoting { "quote = \"\" for no quoting" } else { "ragged_rows = \"coerce\"" };
            return Ok(Some(format!("it {}; mend the line, or set {setting}", cause())));
        }
        ragged.add(|| format!("{}, which {}", records.place(), cause()));
        Ok(None)
    }

    /// How many fields the current row has beyond the columns, unless the job or the header expects them.
    #[inline]
    fn dropped_fields(&self) -> usize {
        let Self { records, head, .. } = self;
        let is_padded =
            || records.len() <= head.names.len() && records.cells().skip(head.width).all(|cell| cell.bytes.is_empty());
        match records.len().saturating_sub(head.width) {
            0 => 0,
            _ if matches!(records.dialect.fields, Some(Positional::First(_))) || is_padded() => 0,
            extra => extra,
        }
    }

    /// Adds the current row to every builder, even if it turns out bad.
    fn push_row(&mut self, builders: &mut [Builder], row: usize) -> Result<Option<Reject>> {
        let (mut reject, mut lacking) = (None, 0);
        self.parser.na_is_null = self.head.is_from_r;
        for (builder, path) in builders.iter_mut().zip(&self.wanted) {
            let cell = self.records.cell(self.head.positions[path[0]]);
            lacking += u64::from(cell.is_none());
            builder.push(cell, &mut self.parser)?;
            let Some(field_error) = self.parser.take_error() else { continue };
            let column = &self.head.schema[path[0]].name;
            if field_error.rejects {
                let found = || Reject::new(row, &field_error.reason).in_column(column).with_value(&field_error.value);
                reject.get_or_insert_with(found);
            } else {
                self.coerced.add(|| format!("{:?} in column {column}, {}", field_error.value, self.records.place()));
            }
        }
        let Changed { nulled, cut, rounded } = self.parser.take_changed();
        if reject.is_none() {
            self.changed.nulled += nulled + lacking;
            self.changed.cut += cut + self.dropped_fields() as u64;
            self.changed.rounded += rounded;
        }
        Ok(reject)
    }

    /// Each is given once.
    pub fn take_warnings(&mut self) -> Vec<String> {
        let ragged = self.ragged.take().map(|(count, first)| {
            format!(
                "rows with too few or too many fields, filled with NULL or cut as Hive does: {count}, first at \
                 {first}; ragged_rows = \"reject\" rejects them"
            )
        });
        let coerced = self.coerced.take().map(|(count, first)| {
            format!(
                "values that do not fit their type, made NULL, cut or rounded: {count}, first {first}; \
                 bad_values = \"reject\" rejects their rows"
            )
        });
        let empty = Some(std::mem::take(&mut self.records.empty_rows)).filter(|&count| count > 0);
        let empty = empty.map(|count| format!("empty rows left out: {count}; skip_empty_rows = false keeps them"));
        [ragged, coerced, empty].into_iter().flatten().map(|text| format!("{}: {text}", self.file_name)).collect()
    }
}

impl Scan for TextScan {
    fn next(&mut self) -> Result<Option<Rows>> {
        let builder = |path: &ColumnPath| Builder::new(&self.head.schema[path[0]].data_type, 0);
        let mut builders: Vec<_> = self.wanted.iter().map(builder).collect();
        let (mut built, mut good, mut rejects) = (0, Vec::new(), Vec::new());
        self.parser.bytes = 0;
        while good.len() + rejects.len() < self.batch_rows && self.head.advance(&mut self.records)? {
            let row = good.len() + rejects.len();
            let row_bytes = self.records.text().len() + SLOT_BYTES * builders.len();
            if row > 0 && self.parser.bytes + row_bytes > self.batch_bytes {
                self.records.hold();
                break;
            }
            if let Some(reason) = self.misshapen()? {
                rejects.push(Reject::new(row, reason).with_value(shown(self.records.lines.line())));
                continue;
            }
            match self.push_row(&mut builders, row)? {
                Some(reject) => rejects.push(reject),
                None => good.push(built as u32),
            }
            built += 1;
        }
        if good.is_empty() && rejects.is_empty() {
            counts::add(std::mem::take(&mut self.changed));
            self.take_warnings().iter().for_each(|warning| log::warning(warning));
            return Ok(None);
        }
        let columns = builders.into_iter().map(Builder::finish).collect::<Result<_>>()?;
        reading::rows(columns, &self.wanted, built, &good, rejects).map(Some)
    }
}

/// How often something happened, and the first time.
#[derive(Default)]
struct Occurrences(Option<(u64, String)>);

impl Occurrences {
    fn add(&mut self, describe: impl FnOnce() -> String) {
        self.0.get_or_insert_with(|| (0, describe())).0 += 1;
    }

    fn take(&mut self) -> Option<(u64, String)> {
        self.0.take()
    }
}
