//! Made-up rows: the common types, each with a plain value, its extremes and NULL.

use rowferry_columns::{Batch, Column, DataType, Field, Nested, Schema, Value};
use rowferry_core::{Result, Rows, error};

const COLUMNS: [(&str, [&str; 3]); 11] = [
    ("id bigint", ["1", "-9223372036854775808", "9223372036854775807"]),
    ("quantity int", ["0", "-2147483648", "2147483647"]),
    ("counter bigint unsigned", ["7", "0", "18446744073709551615"]),
    ("active boolean", ["true", "false", "true"]),
    ("ratio double", ["0.1", "-1.7976931348623157e308", "NaN"]),
    ("amount decimal(38,4)", ["12.5", "-0.0001", "9999999999999999999999999999999999.9999"]),
    ("name string", ["Ada", "", "武汉 🙂 \"'\\\t\n\0"]),
    ("document json", ["{\"a\":[1,2]}", "null", "\"\""]),
    ("day date", ["2024-02-29", "0001-01-01", "9999-12-31"]),
    ("created timestamp", ["2024-01-31 08:00:00", "0001-01-01 00:00:00", "9999-12-31 23:59:59.999999999"]),
    ("seen timestamp with local time zone", ["2024-01-31 08:00:00Z", "1969-12-31 23:59:59.5Z", "2038-01-19 03:14:08Z"]),
];

pub fn rows() -> Result<(Schema, Batch)> {
    let (mut schema, mut columns) = (Schema::new(), Vec::new());
    let mut add = |field: Field, values: Vec<Value<'_>>| -> Result<()> {
        columns.push(Column::from_values(field.data_type.clone(), values.into_iter().chain([Value::Null]))?);
        schema.push(field);
        Ok(())
    };
    for (spelling, texts) in COLUMNS {
        let field: Field = spelling.parse()?;
        let values = texts.iter().map(|text| Value::parse(text, &field.data_type)).collect::<Option<_>>();
        add(field, values.ok_or_else(|| error!("the made-up values of {spelling} are not valid"))?)?;
    }
    add("content binary".parse()?, [&b"abc"[..], b"", b"\xff\0"].map(Value::Binary).into())?;
    let items = Column::from_values(DataType::Text, [Value::Text("a"), Value::Null])?;
    let lists = [0..1, 0..0, 0..2].map(|rows| Value::Nested(Nested::List { items: &items, rows }));
    add("tags array<string>".parse()?, lists.into())?;
    Ok((schema, Batch::new(4, columns)?))
}

/// The same rows: one alone, then none, then three at a time.
pub fn in_pieces(batch: &Batch) -> Result<Vec<Batch>> {
    let rows = Vec::from_iter(0..batch.rows() as u32);
    let pieces = rows[..1].chunks(1).chain([&[][..]]).chain(rows[1..].chunks(3));
    Ok(pieces.map(|rows| batch.take(rows)).collect::<Result<_, _>>()?)
}

pub fn nulls(schema: &[Field]) -> Result<Batch> {
    let columns = schema.iter().map(|field| Column::repeat(field.data_type.clone(), &Value::Null, 2));
    Ok(Batch::new(2, columns.collect::<Result<_, _>>()?)?)
}

pub fn numbered(batches: Vec<Batch>) -> impl Iterator<Item = Rows> {
    let mut ordinals = 0..;
    batches.into_iter().map(move |batch| Rows {
        ordinals: ordinals.by_ref().take(batch.rows()).collect(),
        batch,
        bad: Vec::new(),
    })
}
