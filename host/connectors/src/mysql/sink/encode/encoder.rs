//! Writes a batch's rows as [lines](super::encoding).
//!
//! Every value of every row passes through here, so what holds for a whole column is found out once.

use rowferry_columns::{Bitmap, Column, DataType, Offsets, Timestamp, Value, Values};

use super::encoding::{Encoding, NULL, push_hex};
use crate::mysql::client::{needs_escapes, push_escaped};

/// Copying a fixed size takes one instruction, where a length that varies takes a call and a missed branch.
const SHORT_BYTES: usize = 16;

pub struct Encoder<'a> {
    columns: Vec<(Option<&'a Bitmap>, Cells<'a>)>,
    text: String,
}

enum Cells<'a> {
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    /// Texts of which none needs an escape.
    Plain(&'a Offsets, &'a [u8]),
    Other(&'a Column, Encoding),
}

impl<'a> Encoder<'a> {
    pub fn new(encodings: &[Encoding], columns: &'a [Column]) -> Self {
        let prepare = |(column, &encoding): (&'a Column, _)| {
            let cells = match (column.values(), column.data_type()) {
                (Values::Int32(numbers), DataType::Int32) => Cells::Int32(numbers),
                (Values::Int64(numbers), DataType::Int64) => Cells::Int64(numbers),
                (Values::Text(texts), _) if !needs_escapes(texts.data().as_bytes()) => {
                    Cells::Plain(texts.offsets(), texts.data().as_bytes())
                }
                _ => Cells::Other(column, encoding),
            };
            (column.validity(), cells)
        };
        Self { columns: columns.iter().zip(encodings).map(prepare).collect(), text: String::new() }
    }

    pub fn write_line(&mut self, row: usize, line: &mut Vec<u8>) {
        for column in 0..self.columns.len() {
            self.write_field(column, row, line);
            line.push(b'\t');
        }
        line.pop();
        line.push(b'\n');
    }

    /// Tells whether it is a value, and not NULL.
    #[inline(always)]
    pub fn write_field(&mut self, column: usize, row: usize, line: &mut Vec<u8>) -> bool {
        let (validity, cells) = &self.columns[column];
        if validity.is_some_and(|validity| !validity.get(row)) {
            line.extend_from_slice(NULL.as_bytes());
            return false;
        }
        match *cells {
            Cells::Int32(numbers) => line.extend_from_slice(itoa::Buffer::new().format(numbers[row]).as_bytes()),
            Cells::Int64(numbers) => line.extend_from_slice(itoa::Buffer::new().format(numbers[row]).as_bytes()),
            Cells::Plain(offsets, bytes) => {
                let range = offsets.range(row);
                push_first(range.len(), &bytes[range.start..], line);
            }
            Cells::Other(column, encoding) => write_value(column.get(row), encoding, &mut self.text, line),
        }
        true
    }
}

#[inline]
fn push_first(count: usize, bytes: &[u8], line: &mut Vec<u8>) {
    let end = line.len() + count;
    match bytes.first_chunk::<SHORT_BYTES>() {
        Some(chunk) if count <= SHORT_BYTES => line.extend_from_slice(chunk),
        _ => line.extend_from_slice(&bytes[..count]),
    }
    line.truncate(end);
}

fn write_value(value: Value<'_>, encoding: Encoding, text: &mut String, line: &mut Vec<u8>) {
    text.clear();
    match (value, encoding) {
        (Value::Text(own) | Value::Json(own), _) => return push_escaped(own.as_bytes(), line),
        (Value::Binary(bytes), _) => return push_hex(bytes, line),
        (Value::Boolean(bit), _) => return line.push(if bit { b'1' } else { b'0' }),
        (Value::Float64(number), _) if number.is_finite() => {
            return line.extend_from_slice(zmij::Buffer::new().format_finite(number).as_bytes());
        }
        (Value::Instant(time), Encoding::Instant { offset }) => {
            Timestamp { seconds: time.seconds.saturating_add(offset.into()), ..time }.write_text(text);
        }
        // Digits and signs only: a writer plugin's columns are flat.
        (value, _) => value.write_text(text),
    }
    line.extend_from_slice(text.as_bytes());
}

#[cfg(test)]
mod tests {
    use rowferry_columns::{Date, Time};

    use super::super::encoding::{fields, unescape};
    use super::*;

    fn lines(columns: &[Column]) -> Vec<Vec<u8>> {
        let mut encoder = Encoder::new(&vec![Encoding::Text; columns.len()], columns);
        let line = |row| {
            let mut line = Vec::new();
            encoder.write_line(row, &mut line);
            line
        };
        (0..columns[0].len()).map(line).collect()
    }

    #[test]
    fn no_text_leaves_its_field_or_its_quotes() {
        let alphabet = ['N', 'n', '"', '北', '\r', '\\', '\'', '\t', '\n', '\0'];
        let rng = &mut fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            // Half of the columns need no escape.
            let alphabet = if rng.bool() { &alphabet[..] } else { &alphabet[..5] };
            let mut text = || String::from_iter((0..rng.usize(..20)).map(|_| rng.choice(alphabet).unwrap()));
            let texts = [Some(text()), None, Some(text()), Some(text())];
            let values = texts.iter().map(|text| text.as_deref().map_or(Value::Null, Value::Text));
            for (line, text) in lines(&[Column::from_values(DataType::Text, values).unwrap()]).iter().zip(&texts) {
                let [field] = fields(line).collect::<Vec<_>>()[..] else { panic!("{text:?}") };
                let bare = String::from_utf8_lossy(field.unwrap_or_default()).replace("\\\\", "").replace("\\'", "");
                assert!(!bare.contains(['\'', '\n']), "{text:?}");
                assert_eq!(field.map(unescape), *text);
            }
        }
    }

    #[test]
    fn types_that_share_their_buffers_keep_their_own_text() {
        let columns = [
            (DataType::Int32, Value::Int(-1)),
            (DataType::Date, Value::Date(Date(-1))),
            (DataType::Int64, Value::Int(i64::MIN)),
            (DataType::Time, Value::Time(Time(1_000_000_000))),
            (DataType::Binary, Value::Binary(b"\0\xff")),
        ]
        .map(|(data_type, value)| Column::from_values(data_type, [value, Value::Null]).unwrap());
        let expected = ["-1\t1969-12-31\t-9223372036854775808\t00:00:01\t00ff\n", "\\N\t\\N\t\\N\t\\N\t\\N\n"];
        assert_eq!(lines(&columns), expected.map(str::as_bytes));
    }
}
