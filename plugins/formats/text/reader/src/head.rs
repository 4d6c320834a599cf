//! The first lines of a file: which columns it has, and whether it is what the job says it is.

use std::collections::HashMap;

use rowferry_lines::Syntax;
use rowferry_lines::shown;
use rowferry_sdk::{DataType, Error, Field, MAX_FIELDS, Result, Schema};

use crate::dialect::{Dialect, UNNAMED, numbered};
use crate::records::{Records, UNDECODABLE};
use crate::settings::Policy;

/// Delimiters that files often have, and the setting that reads them.
const USUAL_DELIMITERS: [(u8, &str, &str); 5] = [
    (b'|', "|", "delimiter = \"|\""),
    (b',', "commas", "delimiter = \",\""),
    (b';', "semicolons", "delimiter = \";\""),
    (b'\t', "tabs", "delimiter = \"\\t\""),
    (1, "Hive's ^A", "dialect = \"hive\" and no delimiter"),
];
const BY_POSITION: &str = "to read by position instead, list columns and set header = false and skip_lines = 1";
const ANOTHER_FILE: &str = "it holds several files, and a later one is unlike the first";
const READ_APART: &str = "put the files in a folder, and read that";

pub struct Head {
    pub schema: Schema,
    /// Which field of a row holds each column.
    pub positions: Vec<usize>,
    /// How many fields a row has.
    pub width: usize,
    /// The header's fields, if there is one. Any beyond the width are empty, as they must be in a row.
    pub names: Vec<String>,
    /// How many lines come before the rows.
    pub lines: u64,
    /// Whether R wrote the file, which quotes all text and writes NULL as a bare `NA`.
    pub is_from_r: bool,
    /// The last of the lines that the job has skipped.
    skipped: Option<Vec<u8>>,
    is_empty: bool,
}

impl Head {
    /// Leaves the records about to give the first row.
    pub fn read(records: &mut Records, declared: Option<&[Field]>) -> Result<Self> {
        let mut head = Self::of_file(records, declared)?;
        while head.is_empty && records.lines.next_file()? {
            head = Self::of_file(records, declared)?;
        }
        Ok(head)
    }

    /// Moves to the next row, of this file or of one that follows it in the same stored file.
    #[inline]
    pub fn advance(&mut self, records: &mut Records) -> Result<bool> {
        while !records.advance()? {
            if !records.lines.next_file()? {
                return Ok(false);
            }
            self.follow(records)?;
        }
        Ok(true)
    }

    /// Reads the heads of an archive's other entries, so that planning finds one that does not suit.
    pub fn check_entries(&mut self, records: &mut Records) -> Result<()> {
        while records.lines.next_entry()? {
            self.follow(records)?;
        }
        Ok(())
    }

    /// Whether the current row is the header again. With the names in another order it could be data, or the
    /// start of rows whose values would be swapped.
    #[inline]
    pub fn is_repeated(&self, records: &Records) -> Result<bool> {
        let is_skipped_line = self.skipped.as_deref().is_some_and(|skipped| skipped == records.lines.line());
        if is_skipped_line && records.len() > 1 && !records.dialect.format.is_table {
            return Ok(true);
        }
        let is = |cell: &[u8], name: &String| cell.trim_ascii().eq_ignore_ascii_case(name.as_bytes());
        let has_only_names = self.names.len() > 1
            && records.len() == self.names.len()
            && records.cells().all(|cell| self.names.iter().any(|name| is(cell.bytes, name)));
        if !has_only_names || !self.names.iter().all(|name| records.cells().any(|cell| is(cell.bytes, name))) {
            return Ok(false);
        }
        if records.cells().zip(&self.names).all(|(cell, name)| is(cell.bytes, name)) {
            return Ok(true);
        }
        let cause = "it has the header's names in another order, as if another file starts here";
        Err(Error::new(format!("{cause}; {READ_APART}, or if it is data, set header = false and skip_lines = 1"))
            .within(records.place()))
    }

    fn of_file(records: &mut Records, declared: Option<&[Field]>) -> Result<Self> {
        let (dialect, empty_rows) = (records.dialect.clone(), records.empty_rows);
        records.release();
        let mut skipped = None;
        for _ in 0..dialect.format.skip_lines {
            if !records.lines.advance()? {
                break;
            }
            skipped = Some(records.lines.line().to_vec());
        }
        let mut head = Self::by_position(declared.unwrap_or_default().to_vec(), records.lines.count());
        let is_empty = !records.advance()?;
        if !is_empty && (!dialect.format.is_table || dialect.header || declared.is_none()) {
            let (place, mut first) = (records.place(), Sample::of(records));
            if dialect.header {
                head.lines = records.lines.count();
                records.expect_columns(first.fields.len());
                records.empty_rows = empty_rows;
                first.next = records.advance()?.then(|| Box::new(Sample::of(records)));
            }
            head = first.interpret(head, declared, &dialect).map_err(|error| error.within(place))?;
        }
        records.hold();
        Ok(Self { skipped, is_empty, ..head })
    }

    /// Reads the head of a later file, whose columns may come in another order.
    #[cold]
    fn follow(&mut self, records: &mut Records) -> Result<()> {
        let place = records.lines.place(records.lines.count() + 1);
        let next = Self::of_file(records, Some(&self.schema)).map_err(|error| error.within(ANOTHER_FILE))?;
        let cause = if !records.dialect.header && next.skipped.is_some() && next.skipped != self.skipped {
            "the line that skip_lines passes over is not the same, so it may be a row, or name other columns"
        } else if records.is_part && !next.is_empty && (&next.positions, next.width) != (&self.positions, self.width) {
            "its columns are in another order, and the file is read in parts"
        } else {
            if !next.is_empty {
                *self = Self { skipped: self.skipped.take(), ..next };
            }
            return Ok(());
        };
        Err(Error::new(format!("{ANOTHER_FILE}: {place}: {cause}; {READ_APART}")))
    }

    fn by_position(schema: Schema, lines: u64) -> Self {
        let (positions, width) = ((0..schema.len()).collect(), schema.len());
        Self { schema, positions, width, names: Vec::new(), lines, is_from_r: false, skipped: None, is_empty: false }
    }
}

/// A copy of the first row, and for a header of the one after it.
struct Sample {
    line: Vec<u8>,
    fields: Vec<Vec<u8>>,
    fault: Option<&'static str>,
    next: Option<Box<Sample>>,
}

impl Sample {
    fn of(records: &Records) -> Self {
        let fields = records.cells().map(|cell| cell.bytes.to_vec()).collect();
        Self { line: records.lines.line().to_vec(), fields, fault: records.fault, next: None }
    }

    fn interpret(&self, head: Head, declared: Option<&[Field]>, dialect: &Dialect) -> Result<Head> {
        // With `fields`, a row may have any number of them, so its looks prove nothing.
        if dialect.fields.is_none() {
            self.check_delimiter(declared.map(<[Field]>::len), dialect)?;
        }
        if let Some(fault) = self.fault.filter(|_| dialect.header || declared.is_none()) {
            return Err(Error::new(fault));
        }
        if self.fields.len() > MAX_FIELDS {
            return Err(Error::new(format!("it has over {MAX_FIELDS} fields, the most for a row")));
        }
        let as_text = |names: Vec<String>| names.into_iter().map(|name| Field::new(name, DataType::Text)).collect();
        if !dialect.header {
            return Ok(if declared.is_some() {
                head
            } else {
                Head::by_position(numbered(self.fields.len()), head.lines)
            });
        }
        let names = self.names(declared.is_some(), dialect)?;
        let mut named = names[..names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1)].to_vec();
        let has_index = named.first().is_some_and(String::is_empty);
        if has_index {
            let listed =
                declared.and_then(<[Field]>::first).filter(|first| !named.iter().any(|name| first.is_named(name)));
            named[0] = listed.map_or(UNNAMED, |first| &first.name).to_owned();
        }
        let head = match declared {
            Some(declared) => Head { positions: find_declared(declared, &named)?, width: named.len(), ..head },
            None => Head::by_position(as_text(check_distinct(&named)?.to_vec()), head.lines),
        };
        Ok(Head { names, is_from_r: has_index && self.line.starts_with(b"\"\"") && dialect.null_is_default, ..head })
    }

    fn check_delimiter(&self, columns: Option<usize>, dialect: &Dialect) -> Result<()> {
        let count = |wanted: u8| self.line.iter().filter(|&&byte| byte == wanted).count();
        if count(0) > self.line.len() / 3 && !dialect.format.delimiter.contains(&0) {
            return Err(Error::new("it is full of zero bytes; if the file is UTF-16, set encoding = \"UTF-16LE\""));
        }
        let is_evident = |other: u8| match columns {
            Some(columns) => self.fields.len() != columns && count(other) + 1 == columns,
            None => {
                let is_in_next = self.next.as_ref().is_none_or(|next| next.line.contains(&other));
                dialect.format.delimiter_is_default && self.fields.len() <= 1 && is_in_next
            }
        };
        let others = USUAL_DELIMITERS.iter().filter(|(other, ..)| !dialect.format.delimiter.contains(other));
        let evident = others.filter(|(other, ..)| count(*other) > 0 && is_evident(*other));
        let Some((_, name, setting)) = evident.max_by_key(|(other, ..)| count(*other)) else { return Ok(()) };
        let delimiter = String::from_utf8_lossy(&dialect.format.delimiter);
        let or_csv =
            if dialect.format.syntax == Syntax::Hive { ", or dialect = \"csv\" for quotes and a header" } else { "" };
        Err(Error::new(format!("its fields are separated by {name}, not by {delimiter:?}; set {setting}{or_csv}")))
    }

    fn names(&self, is_declared: bool, dialect: &Dialect) -> Result<Vec<String>> {
        let filled = |sample: &Self| sample.fields.iter().filter(|field| !field.trim_ascii().is_empty()).count();
        let may_be_short = is_declared && dialect.ragged_rows == Policy::Coerce;
        let is_index_and_one = matches!(&self.fields[..], [index, _] if index.is_empty());
        if filled(self) == 1
            && !may_be_short
            && !is_index_and_one
            && self.next.as_deref().is_some_and(|next| filled(next) > 1)
        {
            return Err(Error::new(
                "it has one field and the next row has more; if it is a title, set skip_lines to pass over it",
            ));
        }
        let is_spaced = self.fields.len() > 1 && self.fields[1..].iter().all(|field| field.starts_with(b" "));
        if is_spaced && dialect.trim.is_none() {
            return Err(Error::new("a space follows each delimiter; set trim = true to drop them, or false to keep"));
        }
        let name = |field: &Vec<u8>| Some(str::from_utf8(field).ok()?.trim().to_owned());
        self.fields.iter().map(name).collect::<Option<_>>().ok_or_else(|| Error::new(UNDECODABLE))
    }
}

fn check_distinct(names: &[String]) -> Result<&[String]> {
    let mut seen = HashMap::new();
    for (position, name) in (1..).zip(names) {
        let cause = match seen.insert(name.to_lowercase(), position) {
            _ if name.is_empty() => format!("gives column {position} no name"),
            Some(earlier) => format!("gives columns {earlier} and {position} the same name"),
            None => continue,
        };
        return Err(Error::new(format!("the header {cause}; {BY_POSITION}")));
    }
    Ok(names)
}

/// By name. Going by position would swap columns in silence, or drop a first row that is no header.
fn find_declared(declared: &[Field], names: &[String]) -> Result<Vec<usize>> {
    let known: HashMap<_, _> = names.iter().map(|name| name.to_lowercase()).zip(0..).collect();
    let find = |Field { name, .. }: &Field| {
        known.get(&name.to_lowercase()).copied().ok_or_else(|| {
            let advice = "if the file has no header, set header = false; if a title comes first, set skip_lines";
            Error::new(format!("the header does not name the column {name}; {advice}; {BY_POSITION}"))
        })
    };
    let positions = declared.iter().map(find).collect::<Result<Vec<usize>>>()?;
    // An index has no name for the job to list.
    if check_distinct(names)?.len() > positions.len()
        && let Some(extra) = (usize::from(names[0] == UNNAMED)..names.len()).find(|at| !positions.contains(at))
    {
        let (name, advice) = (shown(names[extra].as_bytes()), "list them all, and leave some out with map's select");
        return Err(Error::new(format!("the header names {name:?}, which is not in columns; {advice}")));
    }
    Ok(positions)
}
