//! Reading lines as batches.

use rowferry_lines::input::Lines;
use rowferry_lines::reading::{self, SLOT_BYTES, changed};
use rowferry_lines::shown;
use rowferry_sdk::{Column, ColumnPath, Context, Field, Reject, Result, Rows, Scan, Schema, Value, log};

use crate::object::{Object, advance, current};
use crate::values::{Names, Parser, Slots};

const OTHER_KEY: &str = "a key names no column; list it in columns, or set other_keys = \"ignore\"";
const LATE_KEY: &str = "it has a key that the file's first rows lack; list all the keys in columns";
const GUESSED: &str = " (the type is that of the file's first rows; list columns to choose it)";

pub struct JsonlScan {
    file_name: String,
    lines: Lines,
    /// Whether the current line is the first of the next batch.
    is_held: bool,
    schema: Schema,
    wanted: Vec<ColumnPath>,
    /// For each column, whether some row has had its key. Empty before the first row.
    is_met: Vec<bool>,
    parser: Parser,
    context: Context,
}

impl JsonlScan {
    pub fn new(
        name: &str,
        lines: Lines,
        schema: Schema,
        wanted: Vec<ColumnPath>,
        parser: Parser,
        context: &Context,
    ) -> Result<Self> {
        if !wanted.iter().all(|path| path.first().is_some_and(|&column| column < schema.len())) {
            return Err(changed());
        }
        let (file_name, context) = (name.to_owned(), context.clone());
        Ok(Self { file_name, lines, is_held: false, schema, wanted, is_met: Vec::new(), parser, context })
    }

    /// Where other keys are ignored, nothing else would show a typo in a column's name.
    fn warn_of_absent_keys(&mut self) {
        let absent = self.schema.iter().zip(std::mem::take(&mut self.is_met)).filter(|(_, is_met)| !is_met);
        let names = Vec::from_iter(absent.map(|(field, _)| field.name.as_str())).join(", ");
        if self.parser.ignores_other_keys && !names.is_empty() {
            log::warning(&format!("{}: columns that no row has a key for, and that are NULL: {names}", self.file_name));
        }
    }
}

impl Scan for JsonlScan {
    fn next(&mut self) -> Result<Option<Rows>> {
        let Self { lines, schema, wanted, parser, context, .. } = self;
        let mut columns = Vec::from_iter(wanted.iter().map(|path| Column::empty(schema[path[0]].data_type.clone())));
        let (mut names, mut good, mut rejects) = (Names::new(schema), Vec::new(), Vec::new());
        let mut row = 0;
        while row < context.batch_rows.max(1) && (std::mem::take(&mut self.is_held) || advance(lines)?) {
            let line = current(lines);
            let bytes = columns.iter().map(|column| column.byte_size() + SLOT_BYTES).sum::<usize>() + line.len();
            if row > 0 && bytes > context.batch_bytes {
                self.is_held = true;
                break;
            }
            let pushed = slots(line, row, &mut names, parser).and_then(|slots| {
                self.is_met.resize(slots.len(), false);
                self.is_met.iter_mut().zip(&slots).for_each(|(is_met, slot)| *is_met |= slot.is_some());
                columns.iter_mut().zip(&*wanted).try_for_each(|(column, path)| {
                    push(slots[path[0]].unwrap_or("null"), row, &schema[path[0]], column, parser)
                })
            });
            match pushed {
                Ok(()) => good.push(row as u32),
                Err(reject) => {
                    rejects.push(reject);
                    let mut unfilled = columns.iter_mut().filter(|column| column.len() == row);
                    unfilled.try_for_each(|column| column.push(Value::Null))?;
                }
            }
            row += 1;
        }
        if row == 0 {
            self.warn_of_absent_keys();
            return Ok(None);
        }
        reading::rows(columns, wanted, row, &good, rejects).map(Some)
    }
}

fn slots<'a>(line: &'a [u8], row: usize, names: &mut Names<'_>, parser: &Parser) -> Result<Slots<'a>, Reject> {
    let bad_line = |reason: &str| Reject::new(row, reason).with_value(shown(line));
    let object = Object::of_line(line).map_err(|reason| bad_line(&reason))?;
    match names.arrange(object).map_err(bad_line)? {
        (_, Some(key)) if !parser.ignores_other_keys => {
            let reason = if parser.is_inferred { LATE_KEY } else { OTHER_KEY };
            Err(Reject::new(row, reason).with_value(shown(key.as_bytes())))
        }
        (slots, _) => Ok(slots),
    }
}

fn push(json: &str, row: usize, field: &Field, column: &mut Column, parser: &Parser) -> Result<(), Reject> {
    parser.push(json, column).map_err(|error| {
        let reason =
            format!("it does not fit {}: {error}{}", field.data_type, if parser.is_inferred { GUESSED } else { "" });
        Reject::new(row, reason).in_column(&field.name).with_value(shown(json.as_bytes()))
    })
}
