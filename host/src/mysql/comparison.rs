//! Rows of the source and of the table as records that can be compared.
//!
//! A record's key is the row's, and its payload starts with a digest of the row in its one
//! [`Spelling`]. What follows depends on the [`Form`].

use std::borrow::Cow;
use std::ops::Range;

use rowferry_columns::Value;
use xxhash_rust::xxh3::xxh3_128;

use super::connection::{Connection, Fault};
use super::encoding::{self, Encoding, NULL, push_escaped};
use super::spelling::Spelling;
use super::sql::quote_name;
use super::{MySqlSink, conditions, sort_key};
use crate::error::Result;
use crate::records::{DIGEST_BYTES, Origin, Records};
use crate::sink::Form;

const BATCH_BYTES: usize = 1 << 20;

/// Holds one row at a time.
pub struct Comparison<'a> {
    sink: &'a MySqlSink,
    line: Vec<u8>,
    /// Within the line. None is NULL.
    cells: Vec<Option<Range<usize>>>,
    key: Vec<u8>,
    digest: [u8; DIGEST_BYTES],
    scratch: Vec<u8>,
}

impl<'a> Comparison<'a> {
    pub fn new(sink: &'a MySqlSink) -> Self {
        let [line, key, scratch] = Default::default();
        Self { sink, line, cells: Vec::new(), key, digest: [0; DIGEST_BYTES], scratch }
    }

    pub fn key(&self) -> &[u8] {
        &self.key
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

    /// `records` are those that would be written.
    pub fn encode(&mut self, records: &Records, form: Form) -> Records {
        let mut comparable = Records::with_capacity(records.bytes().len() + records.count() * 4 * DIGEST_BYTES);
        for record in records.iter() {
            self.take_line(record.payload());
            let body = if form == Form::Shown { &self.line } else { record.payload() };
            comparable.push_parts(&self.key, record.origin(), &[&self.digest, body]);
        }
        comparable
    }

    /// Goes through the rows that meet a `condition`, in one statement and so in one snapshot. With
    /// each comes what tells it from all others, if its key does not.
    pub fn visit(
        &mut self,
        connection: &mut Connection,
        condition: &[u8],
        mut each: impl FnMut(&mut Self, Option<&[u8]>) -> Result<()>,
    ) -> Result<(), Fault> {
        let (sink, mut escaped) = (self.sink, Vec::new());
        // As text, a FLOAT has only six digits, and a BIT is its bytes.
        let selected = sink.mapped.columns.iter().zip(&sink.spellings).map(|(column, spelling)| match spelling {
            Spelling::Float { is_single: false, decimals: None } => quote_name(&column.name),
            Spelling::Float { .. } => format!("{} + 0e0", quote_name(&column.name)),
            _ if column.sql_type.starts_with("bit") => format!("{} + 0", quote_name(&column.name)),
            _ => quote_name(&column.name),
        });
        let selected = Vec::from_iter(selected.chain([conditions::handle(sink)])).join(", ");
        let (table, condition) = (sink.settings.table.quoted(), String::from_utf8_lossy(condition));
        connection.stream(&format!("SELECT {selected} FROM {table} WHERE {condition}"), |row| {
            self.clear();
            for (position, encoding) in sink.encodings.iter().enumerate() {
                self.add(row.bytes(position).map(|bytes| {
                    if *encoding != Encoding::Hex && !encoding::needs_escapes(bytes) {
                        return bytes;
                    }
                    escaped.clear();
                    match encoding {
                        Encoding::Hex => escaped.extend(hex::encode(bytes).as_bytes()),
                        _ => push_escaped(bytes, &mut escaped),
                    }
                    &escaped
                }));
            }
            self.close();
            each(self, row.bytes(sink.encodings.len()))
        })
    }

    /// The whole table, or the job's slice of it.
    pub fn scan(&mut self, form: Form, deliver: &mut dyn FnMut(Records) -> Result<()>) -> Result<(), Fault> {
        let (mut records, mut ordinal, sink) = (Records::default(), 0, self.sink);
        self.visit(&mut sink.connect()?, sink.settings.slice().as_bytes(), |row, handle| {
            let mut address = std::mem::take(&mut row.scratch);
            if form == Form::Actionable {
                conditions::write_address(sink, row, handle, &mut address);
            }
            let body = if form == Form::Shown { &row.line } else { &address };
            records.push_parts(&row.key, Origin { split: 0, ordinal }, &[&row.digest, body]);
            (row.scratch, ordinal) = (address, ordinal + 1);
            if records.bytes().len() < BATCH_BYTES { Ok(()) } else { deliver(std::mem::take(&mut records)) }
        })?;
        deliver(records).map_err(Fault::Final)
    }

    fn clear(&mut self) {
        self.line.clear();
        self.cells.clear();
    }

    #[inline]
    fn add(&mut self, field: Option<&[u8]>) {
        let start = self.line.len();
        match field {
            Some(field) => self.sink.spellings[self.cells.len()].respell(field, &mut self.line),
            None => self.line.extend_from_slice(NULL.as_bytes()),
        }
        self.cells.push(field.map(|_| start..self.line.len()));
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
        if !sort_key::is_unique(&key) {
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
