//! Tests through the plugin's own interface. A case reads: source value, then what is sent.

mod batches;
mod documents;
mod numbers;
mod properties;
mod texts;
mod times;

use rowferry_sdk::{
    Batch, Column, Context, DataType, Date, Decimal, Field, Fitted, Result, Table, TableWriter, TargetColumn, Time,
    Timestamp, Value,
};

use crate::MySqlWriter;
use crate::fit_error::FitError;
use crate::settings::Settings;

#[derive(Debug, Clone, PartialEq)]
enum Outcome<T> {
    Exact(T),
    /// Rejected without `round`, and counted with it.
    Rounded(T),
    Rejected(FitError),
}

/// A source type and a table's column.
struct Pair {
    source: DataType,
    column: TargetColumn,
    context: Context,
}

fn pair(source: &str, sql_type: &str) -> Pair {
    Pair { source: source.parse().unwrap(), column: TargetColumn::new("v", sql_type), context: Context::default() }
}

impl Pair {
    fn character_set(mut self, name: &str) -> Self {
        self.column.properties.push(("character-set".into(), name.into()));
        self
    }

    fn zone(mut self, name: &str) -> Self {
        self.context.time_zone = name.into();
        self
    }

    fn open(&self, round: bool) -> Result<MySqlWriter> {
        let table = Table::new("t", "mysql", vec![self.column.clone()]);
        MySqlWriter::open(
            Settings { round, ..Settings::default() },
            &self.context,
            &vec![Field::new("v", self.source.clone())],
            &table,
        )
    }

    fn fit(&self, column: Column, round: bool) -> Fitted {
        let mut writer = self.open(round).unwrap();
        let rows = column.len();
        let fitted = writer.fit(Batch::new(rows, vec![column]).unwrap()).unwrap();
        assert_eq!(fitted.batch.columns()[0].data_type(), &writer.output()[0].data_type);
        assert_eq!(fitted.batch.rows() + fitted.rejects.len(), rows);
        fitted
    }

    fn column(&self, texts: &[&str]) -> Column {
        Column::from_values(self.source.clone(), texts.iter().map(|text| value(&self.source, text))).unwrap()
    }

    /// Checks a column of one row, both with and without `round`.
    #[track_caller]
    fn check_column(&self, column: Column, expected: &Outcome<&str>) {
        let case = format!("{} {} into {}", self.source, column.get(0), self.column.sql_type);
        let result = |round| {
            let Fitted { batch, rejects, rounded, .. } = self.fit(column.clone(), round);
            rejects
                .first()
                .map_or_else(|| Ok((batch.columns()[0].get(0).to_string(), rounded)), |it| Err(it.reason.clone()))
        };
        let rejected = |error: FitError| Err(error.reason(&self.column.sql_type));
        let (strict, lenient) = match *expected {
            Outcome::Exact(text) => (Ok((text.to_owned(), 0)), Ok((text.to_owned(), 0))),
            Outcome::Rounded(text) => (rejected(FitError::NeedsRounding), Ok((text.to_owned(), 1))),
            Outcome::Rejected(error) => (rejected(error), rejected(error)),
        };
        assert_eq!(result(true), lenient, "{case}, rounding");
        assert_eq!(result(false), strict, "{case}");
    }

    #[track_caller]
    fn check(&self, cases: &[(&str, Outcome<&str>)]) {
        for (text, expected) in cases {
            self.check_column(self.column(&[text]), expected);
        }
    }

    #[track_caller]
    fn keeps(&self, texts: &[&str]) -> &Self {
        self.check(&texts.iter().map(|&text| (text, Outcome::Exact(text))).collect::<Vec<_>>());
        self
    }

    #[track_caller]
    fn rejects(&self, error: FitError, texts: &[&str]) -> &Self {
        self.check(&texts.iter().map(|&text| (text, Outcome::Rejected(error))).collect::<Vec<_>>());
        self
    }
}

fn value<'a>(data_type: &DataType, text: &'a str) -> Value<'a> {
    use DataType as T;
    match data_type {
        _ if text == "NULL" => Value::Null,
        T::Boolean => Value::Boolean(text.parse().unwrap()),
        T::Float32 => Value::Float32(text.parse().unwrap()),
        T::Float64 => Value::Float64(text.parse().unwrap()),
        T::Decimal { .. } => Value::Decimal(Decimal::parse(text).unwrap()),
        T::Text | T::Varchar(_) | T::Char(_) => Value::Text(text),
        T::Binary => Value::Binary(text.as_bytes()),
        T::Json => Value::Json(text),
        T::Bit(_) => Value::Bit(text.parse().unwrap()),
        T::Date => Value::Date(Date::parse(text).unwrap()),
        T::Time => Value::Time(Time::parse(text).unwrap()),
        T::Timestamp => Value::Timestamp(Timestamp::parse(text).unwrap()),
        T::Instant => Value::Instant(Timestamp::parse(text).unwrap()),
        _ => text.parse().map_or_else(|_| Value::UInt(text.parse().unwrap()), Value::Int),
    }
}
