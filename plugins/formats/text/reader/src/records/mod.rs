//! From lines to the fields of rows.

mod csv;
mod opencsv;
mod pieces;

use std::ops::Range;
use std::rc::Rc;

use memchr::memchr;
use rowferry_lines::Syntax;
use rowferry_lines::input::Lines;
use rowferry_sdk::{MAX_FIELDS, Result};

pub use self::pieces::Pieces;
use crate::dialect::Dialect;

pub const UNDECODABLE: &str =
    "it has bytes that are not text in this encoding; set encoding to the file's, such as GBK";

/// A field's bytes, without any quotes.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub bytes: &'a [u8],
    pub is_quoted: bool,
}

struct Span {
    range: Range<usize>,
    is_quoted: bool,
}

/// Fields that had to be rewritten, end to end, or else the places of fields in the line.
#[derive(Default)]
struct Fields {
    rewritten: Vec<u8>,
    spans: Vec<Span>,
}

impl Fields {
    /// Ends a field that is being rewritten. Past the most that any row can have, they are dropped.
    fn end(&mut self, is_quoted: bool) {
        if self.spans.len() <= MAX_FIELDS {
            self.spans.push(Span { range: self.open_start()..self.rewritten.len(), is_quoted });
        }
    }

    fn open_start(&self) -> usize {
        self.spans.last().map_or(0, |span| span.range.end)
    }
}

/// Holds one row at a time.
pub struct Records {
    pub dialect: Rc<Dialect>,
    pub lines: Lines,
    /// Why the current row cannot be taken apart.
    pub fault: Option<&'static str>,
    /// How many rows were left out that could have been rows of NULLs.
    pub empty_rows: u64,
    /// Whether other parts of the file are read apart from these lines.
    pub is_part: bool,
    columns: Option<usize>,
    fields: Fields,
    is_rewritten: bool,
    is_held: bool,
    is_at_end: bool,
}

impl Records {
    pub fn new(lines: Lines, dialect: Rc<Dialect>, columns: Option<usize>) -> Self {
        Self {
            lines: lines.stopping_at_marks(dialect.format.syntax == Syntax::Csv),
            dialect,
            fault: None,
            empty_rows: 0,
            is_part: false,
            columns,
            fields: Fields::default(),
            is_rewritten: false,
            is_held: false,
            is_at_end: false,
        }
    }

    /// The same kind of records, from a part of the file.
    pub fn restart(self, lines: Lines) -> Self {
        Self { is_part: true, ..Self::new(lines, self.dialect, self.columns) }
    }

    /// Moves to the next row, if this file has one.
    pub fn advance(&mut self) -> Result<bool> {
        if std::mem::take(&mut self.is_held) {
            return Ok(!self.is_at_end);
        }
        self.is_at_end = false;
        while self.lines.advance()? {
            self.split()?;
            let Dialect { skip_empty_rows, skip_empty_lines, .. } = *self.dialect;
            let is_left_out =
                if self.lines.line().is_empty() { skip_empty_lines } else { skip_empty_rows && self.is_blank() };
            if !is_left_out || self.fault.is_some() {
                return Ok(true);
            }
            self.empty_rows += u64::from(skip_empty_rows && (self.len() > 1 || self.columns == Some(1)));
        }
        self.is_at_end = true;
        Ok(false)
    }

    /// Makes the next [`advance`](Self::advance) stay where it is.
    pub fn hold(&mut self) {
        self.is_held = true;
    }

    /// Undoes [`hold`](Self::hold), as before another file.
    pub fn release(&mut self) {
        self.is_held = false;
    }

    pub fn expect_columns(&mut self, columns: usize) {
        self.columns = Some(columns);
    }

    fn split(&mut self) -> Result<()> {
        let (dialect, line) = (&*self.dialect, self.lines.line());
        self.fault = None;
        self.fields.spans.clear();
        self.fields.rewritten.clear();
        self.is_rewritten = match dialect.format.syntax {
            Syntax::Csv => dialect.format.quote.is_some_and(|quote| memchr(quote, line).is_some()),
            Syntax::Hive => false,
            Syntax::OpenCsv => true,
        };
        if !self.is_rewritten {
            let escape = dialect.format.escape.filter(|_| dialect.format.escapes_delimiter);
            let most = self.columns.filter(|_| dialect.format.last_takes_rest).unwrap_or(MAX_FIELDS + 1);
            let ranges = Pieces::new(line, &dialect.format.delimiter, escape).at_most(most).ranges();
            self.fields.spans.extend(ranges.map(|range| Span { range, is_quoted: false }));
        } else if dialect.format.syntax == Syntax::Csv {
            self.fault = csv::split(&mut self.lines, dialect, self.columns, &mut self.fields)?;
        } else {
            opencsv::split(line, dialect, &mut self.fields);
        }
        if self.lines.has_undecodable(self.text()) {
            self.fault = Some(UNDECODABLE);
        }
        Ok(())
    }

    fn is_blank(&self) -> bool {
        self.cells().all(|cell| !cell.is_quoted && cell.bytes.trim_ascii().is_empty())
    }

    /// The bytes of all the fields.
    #[inline]
    pub fn text(&self) -> &[u8] {
        if self.is_rewritten { &self.fields.rewritten } else { self.lines.line() }
    }

    /// How many fields the row has.
    pub fn len(&self) -> usize {
        self.fields.spans.len()
    }

    #[inline]
    pub fn cell(&self, index: usize) -> Option<Cell<'_>> {
        let &Span { ref range, is_quoted } = self.fields.spans.get(index)?;
        let bytes = &self.text()[range.clone()];
        Some(Cell {
            bytes: if self.dialect.trim == Some(true) && !is_quoted { bytes.trim_ascii() } else { bytes },
            is_quoted,
        })
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        (0..self.len()).filter_map(|index| self.cell(index))
    }

    /// Where the current row ends, for a message.
    pub fn place(&self) -> String {
        self.lines.place(self.lines.count())
    }
}
