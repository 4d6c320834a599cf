//! Each line is a JSON array, read by the job's `columns`. A line that is not is a rejected row.

use rowferry_sdk::{
    Batch, Chunk, Column, ColumnPath, Context, DataType, Date, Decimal, Error, File, FileReader, Layout, Reject,
    Result, Rows, Scan, Schema, Time, Timestamp, Value,
};
use serde_json::Value as Json;

const CHUNK_ROWS: usize = 20_000;
const BATCH_ROWS: usize = 1000;

#[derive(Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(default)]
struct Settings {
    /// Added to the row count that each chunk claims.
    miscount: i64,
}

struct Lines {
    settings: Settings,
    schema: Schema,
}

impl FileReader for Lines {
    type Settings = Settings;
    type Scan = LineScan;

    fn open(settings: Settings, _: &Context, declared: Option<Schema>) -> Result<Self> {
        Ok(Self { settings, schema: declared.ok_or_else(|| Error::new("lines needs columns"))? })
    }

    fn inspect(&mut self, file: &File) -> Result<Layout> {
        let (mut chunks, mut offset, mut first_row) = (Vec::new(), 0, 0);
        let bytes = file.read(0, file.size())?;
        let lengths: Vec<_> = bytes.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::len).collect();
        for lines in lengths.chunks(CHUNK_ROWS) {
            let (length, rows) = (lines.iter().sum::<usize>() as u64, lines.len() as u64);
            chunks.push(
                Chunk::new(offset, length).with_rows(first_row, rows.saturating_add_signed(self.settings.miscount)),
            );
            (offset, first_row) = (offset + length, first_row + rows);
        }
        Ok(Layout::new(self.schema.clone(), chunks))
    }

    fn scan(&mut self, file: File, chunks: Vec<Chunk>, wanted: Vec<ColumnPath>) -> Result<LineScan> {
        let text = String::from_utf8(file.read(chunks[0].offset, chunks.iter().map(|chunk| chunk.length).sum())?)?;
        let wanted = wanted.iter().map(|path| (path[0], self.schema[path[0]].data_type.clone())).collect();
        Ok(LineScan { text, offset: 0, wanted })
    }
}

struct LineScan {
    text: String,
    offset: usize,
    wanted: Vec<(usize, DataType)>,
}

impl Scan for LineScan {
    fn next(&mut self) -> Result<Option<Rows>> {
        if self.offset == self.text.len() {
            return Ok(None);
        }
        let (mut rows, mut rejects) = (Vec::<Vec<Json>>::new(), Vec::new());
        for (index, line) in self.text[self.offset..].split_inclusive('\n').take(BATCH_ROWS).enumerate() {
            self.offset += line.len();
            match serde_json::from_str(line) {
                Ok(row) => rows.push(row),
                Err(_) => rejects.push(Reject::new(index, "the line is not a JSON array").with_value(line.trim())),
            }
        }
        let column = |(position, data_type): &(usize, DataType)| {
            let values =
                rows.iter().map(|row| value(&row[*position], data_type).expect("a value of the column's type"));
            Column::from_values(data_type.clone(), values)
        };
        let mut read = Rows::from(Batch::new(rows.len(), self.wanted.iter().map(column).collect::<Result<_, _>>()?)?);
        read.rejects = rejects;
        Ok(Some(read))
    }
}

fn value<'a>(cell: &'a Json, data_type: &DataType) -> Option<Value<'a>> {
    Some(match (cell, data_type) {
        (Json::Null, _) => Value::Null,
        (Json::Bool(bit), _) => Value::Boolean(*bit),
        (_, DataType::Float32) => Value::Float32(cell.as_f64()? as f32),
        (_, DataType::Float64) => Value::Float64(cell.as_str()?.parse().ok()?),
        (Json::Number(number), _) => number.as_i64().map(Value::Int).or(number.as_u64().map(Value::UInt))?,
        (_, DataType::Decimal { .. }) => Value::Decimal(Decimal::parse(cell.as_str()?)?),
        (_, DataType::Binary) => Value::Binary(cell.as_str()?.as_bytes()),
        (_, DataType::Date) => Value::Date(Date::parse(cell.as_str()?)?),
        (_, DataType::Time) => Value::Time(Time::parse(cell.as_str()?)?),
        (_, DataType::Timestamp) => Value::Timestamp(Timestamp::parse(cell.as_str()?)?),
        (_, DataType::Instant) => Value::Instant(Timestamp::parse(cell.as_str()?)?),
        _ => Value::Text(cell.as_str()?),
    })
}

rowferry_sdk::export_reader!(Lines);
