//! Rows of the source and of the table as records that can be compared.
//!
//! A record's key is the row's, and its payload starts with a digest of the row in its one
//! [`Spelling`]. What follows depends on the [`Form`].

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};

use mysql_async::{Row, Value as Stored};
use rowferry_columns::{Column, Value};
use rowferry_core::Result;
use rowferry_core::connector::Form;
use rowferry_core::rows::{DIGEST_BYTES, Origin, Records, is_unique};
use xxhash_rust::xxh3::xxh3_128;

use super::conditions;
use crate::mysql::client::{Connection, Protocol, begin_on_primary, needs_escapes, push_escaped, quote_name};
use crate::mysql::sink::encode::encoder::Encoder;
use crate::mysql::sink::encode::encoding::{self, Encoding, NULL, push_hex};
use crate::mysql::sink::encode::sort_key;
use crate::mysql::sink::encode::spelling::Spelling;
use crate::mysql::sink::table::MySqlTable;
use crate::sql::fault::Fault;

const BATCH_BYTES: usize = 1 << 20;

/// Holds one row at a time.
pub struct Comparison<'a> {
    sink: &'a MySqlTable,
    line: Vec<u8>,
    /// Within the line. None is NULL.
    cells: Vec<Option<Range<usize>>>,
    key: Vec<u8>,
    digest: [u8; DIGEST_BYTES],
    scratch: Vec<u8>,
}

impl<'a> Comparison<'a> {
    pub fn new(sink: &'a MySqlTable) -> Self {
        let [line, key, scratch] = Default::default();
        Self { sink, line, cells: Vec::new(), key, digest: [0; DIGEST_BYTES], scratch }
    }

    pub fn key(&self) -> &[u8] {
        &self.key
    }

    pub fn line(&self) -> &[u8] {
        &self.line
    }

    pub fn digest(&self) -> [u8; DIGEST_BYTES] {
        self.digest
    }

    pub fn cell(&self, position: usize) -> Option<&[u8]> {
        self.cells[position].clone().map(|range| &self.line[range])
    }

    /// Takes a row as it would be sent to the server.
    pub fn take_line(&mut self, line: &[u8]) {
        self.clear();
        encoding::fields(line).take(self.sink.spellings.len()).for_each(|field| self.add(field));
        self.close();
    }

    /// The source's rows, given as their `columns` and as where they came from.
    pub fn encode(&mut self, columns: &[Column], origins: impl Iterator<Item = Origin>, form: Form) -> Records {
        let (sink, mut sent) = (self.sink, Vec::new());
        let mut comparable = Records::with_capacity(2 * columns.iter().map(Column::byte_size).sum::<usize>());
        let mut encoder = Encoder::new(&sink.encodings, columns);
        let spelled =
            Vec::from_iter(sink.spellings.iter().zip(columns).map(|(spelling, column)| spelling.is_kept_by(column)));
        for (row, origin) in origins.enumerate() {
            self.clear();
            // Then one line serves both for comparing and for writing.
            let mut is_as_sent = true;
            for (position, is_spelled) in spelled.iter().enumerate() {
                let start = self.line.len();
                let is_value = encoder.write_field(position, row, &mut self.line);
                if is_value && !is_spelled {
                    self.scratch.clear();
                    self.scratch.extend_from_slice(&self.line[start..]);
                    self.line.truncate(start);
                    sink.spellings[position].respell(&self.scratch, &mut self.line);
                    is_as_sent &= self.line[start..] == self.scratch;
                }
                self.cells.push(is_value.then_some(start..self.line.len()));
                self.line.push(b'\t');
            }
            self.close();
            let body = if is_as_sent || form == Form::Shown {
                &self.line
            } else {
                sent.clear();
                encoder.write_line(row, &mut sent);
                &sent
            };
            comparable.push_parts(&self.key, origin, &[&self.digest, body]);
        }
        comparable
    }

    /// Goes through the rows that meet a `condition`. `each` must not wait.
    pub fn visit(
        &mut self,
        connection: &mut Connection,
        condition: &[u8],
        preferred: Protocol,
        mut each: impl FnMut(&Self),
    ) -> Result<(), Fault> {
        match preferred {
            Protocol::Text => connection.start(&self.query(condition), Protocol::Text).map(drop)?,
            Protocol::Binary => connection.start_in_either_protocol(&self.query(condition))?,
        }
        while connection.fetch(|row| {
            self.take_stored(&row);
            each(self);
            ControlFlow::Continue(())
        })? {}
        Ok(())
    }

    /// The whole table, or the job's slice of it, in one statement and so in one snapshot.
    pub fn scan(&mut self, form: Form, deliver: &mut dyn FnMut(Records) -> Result<()>) -> Result<(), Fault> {
        let (sink, mut ordinal, mut address, mut has_more) = (self.sink, 0, Vec::new(), true);
        let mut connection = sink.connect_patiently()?;
        begin_on_primary(&mut connection)?;
        connection.start_in_either_protocol(&self.query(sink.settings.slice().as_bytes()))?;
        while has_more {
            let mut records = Records::with_capacity(BATCH_BYTES + BATCH_BYTES / 8);
            has_more = connection.fetch(|row| {
                self.take_stored(&row);
                if form == Form::Actionable {
                    let handle = row.as_ref(sink.encodings.len()).and_then(integer_text);
                    conditions::write_address(
                        sink,
                        self.key(),
                        |column| self.cell(column),
                        handle.as_deref(),
                        &mut address,
                    );
                }
                let body = if form == Form::Shown { &self.line } else { &address };
                records.push_parts(&self.key, Origin { split: 0, ordinal }, &[&self.digest, body]);
                ordinal += 1;
                if records.bytes().len() < BATCH_BYTES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
            // It may wait, and so runs between fetches.
            deliver(records).map_err(Fault::Final)?;
        }
        Ok(())
    }

    /// Selects the mapped columns, each as a number or as text, and then the row's [`conditions::handle`].
    fn query(&self, condition: &[u8]) -> String {
        let sink = self.sink;
        let selected = sink.mapped.columns.iter().zip(&sink.spellings).map(|(column, spelling)| {
            let name = quote_name(&column.name);
            match *spelling {
                Spelling::DOUBLE => name,
                // As text, a FLOAT has only six digits, and a BIT is its bytes.
                Spelling::Float { .. } => format!("{name} + 0e0"),
                _ if column.sql_type.starts_with("bit") => format!("{name} + 0"),
                _ if column.sql_type.starts_with("date") || column.sql_type.starts_with("time") => {
                    format!("CAST({name} AS CHAR)")
                }
                _ => name,
            }
        });
        let selected = Vec::from_iter(selected.chain([conditions::handle(sink)])).join(", ");
        format!("SELECT {selected} FROM {} WHERE {}", sink.settings.table.quoted(), String::from_utf8_lossy(condition))
    }

    fn take_stored(&mut self, row: &Row) {
        let (sink, mut escaped) = (self.sink, std::mem::take(&mut self.scratch));
        self.clear();
        for (position, encoding) in sink.encodings.iter().enumerate() {
            match row.as_ref(position) {
                Some(Stored::Bytes(bytes)) if *encoding == Encoding::Hex => {
                    escaped.clear();
                    push_hex(bytes, &mut escaped);
                    self.add(Some(&escaped));
                }
                Some(Stored::Bytes(bytes)) if needs_escapes(bytes) => {
                    escaped.clear();
                    push_escaped(bytes, &mut escaped);
                    self.add(Some(&escaped));
                }
                Some(Stored::Bytes(bytes)) => self.add(Some(bytes)),
                Some(&Stored::Int(number)) => self.add(Some(itoa::Buffer::new().format(number).as_bytes())),
                Some(&Stored::UInt(number)) => self.add(Some(itoa::Buffer::new().format(number).as_bytes())),
                Some(&Stored::Double(number)) => self.add_spelled(|spelling, line| spelling.write_float(number, line)),
                None | Some(Stored::NULL) => self.add(None),
                // The query asks for none of these. One would show as a difference, and not pass for equal.
                Some(other) => self.add(Some(other.as_sql(false).as_bytes())),
            }
        }
        self.scratch = escaped;
        self.close();
    }

    fn clear(&mut self) {
        self.line.clear();
        self.cells.clear();
    }

    #[inline]
    fn add(&mut self, field: Option<&[u8]>) {
        let Some(field) = field else {
            self.line.extend_from_slice(NULL.as_bytes());
            self.line.push(b'\t');
            return self.cells.push(None);
        };
        self.add_spelled(|spelling, line| spelling.respell(field, line));
    }

    #[inline]
    fn add_spelled(&mut self, write: impl FnOnce(Spelling, &mut Vec<u8>)) {
        let start = self.line.len();
        write(self.sink.spellings[self.cells.len()], &mut self.line);
        self.cells.push(Some(start..self.line.len()));
        self.line.push(b'\t');
    }

    /// A row that no key tells apart goes by its digest.
    fn close(&mut self) {
        self.line.pop();
        self.line.push(b'\n');
        self.digest = xxh3_128(&self.line).to_be_bytes();
        let mut key = std::mem::take(&mut self.key);
        key.clear();
        if let Some(sort_key) = &self.sink.key {
            let plain = Vec::from_iter(sort_key.columns().map(|position| self.plain(position)));
            let values = sort_key.columns().zip(&plain).map(|(position, plain)| self.value(position, plain.as_deref()));
            sort_key.write(values, &mut key);
        }
        if !is_unique(&key) {
            sort_key::write_digest(self.digest, &mut key);
        }
        self.key = key;
    }

    /// A cell without its escapes or its hex.
    fn plain(&self, position: usize) -> Option<Cow<'_, [u8]>> {
        self.cell(position).map(|field| match self.sink.encodings[position] {
            Encoding::Hex => hex::decode(field).map_or(field.into(), Cow::Owned),
            _ if field.contains(&b'\\') => encoding::unescape(field).into_bytes().into(),
            _ => field.into(),
        })
    }

    fn value<'v>(&self, position: usize, plain: Option<&'v [u8]>) -> Value<'v> {
        let Some(bytes) = plain else { return Value::Null };
        let text = str::from_utf8(bytes).ok().filter(|_| self.sink.encodings[position] != Encoding::Hex);
        let Some(text) = text else { return Value::Binary(bytes) };
        match self.sink.spellings[position] {
            Spelling::Integer { is_signed: true } => text.parse().map_or(Value::Text(text), Value::Int),
            Spelling::Integer { is_signed: false } => text.parse().map_or(Value::Text(text), Value::UInt),
            _ => Value::Text(text),
        }
    }
}

fn integer_text(value: &Stored) -> Option<Vec<u8>> {
    match value {
        Stored::NULL => None,
        Stored::Bytes(digits) => Some(digits.clone()),
        number => Some(number.as_sql(false).into_bytes()),
    }
}
