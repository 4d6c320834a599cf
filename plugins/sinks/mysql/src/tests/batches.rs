use rowferry_sdk::{Batch, Column, Context, Field, Table, TableWriter, TargetColumn, Values};

use super::pair;
use crate::MySqlWriter;
use crate::fit_error::FitError;
use crate::settings::Settings;

#[test]
fn a_row_is_rejected_once_and_its_rounding_is_not_counted() {
    let columns = [
        ("price", "string", "decimal(3,1)", ["1.25", "2.25", "x", "4"]),
        ("city", "string", "varchar(2)", ["a", "long", "long", "NULL"]),
    ];
    let input = columns.map(|(name, source, ..)| Field::new(name, source.parse().unwrap())).to_vec();
    let table = Table::new("t", "mysql", columns.map(|(name, _, target, _)| TargetColumn::new(name, target)).to_vec());
    let batch = Batch::new(4, columns.map(|(_, source, target, texts)| pair(source, target).column(&texts)).to_vec());

    let mut writer =
        MySqlWriter::open(Settings { round: true, ..Settings::default() }, &Context::default(), &input, &table)
            .unwrap();
    let fitted = writer.fit(batch.unwrap()).unwrap();

    let rejects: Vec<_> = fitted.rejects.iter().map(|it| (it.row, it.column.as_deref(), it.value.as_deref())).collect();
    assert_eq!(rejects, [(1, Some("city"), Some("long")), (2, Some("price"), Some("x"))]);
    let rows: Vec<Vec<_>> = (0..2).map(|row| fitted.batch.row(row).map(|value| value.to_string()).collect()).collect();
    assert_eq!(rows, [["1.3", "a"], ["4.0", "NULL"]]);
    assert_eq!((fitted.batch.rows(), fitted.rounded), (2, 1));
}

#[test]
fn null_needs_a_nullable_column() {
    for (source, target) in [("int", "int"), ("string", "int"), ("timestamp", "timestamp"), ("string", "json")] {
        let mut pair = pair(source, target);
        pair.keeps(&["NULL"]);
        pair.column.nullable = false;
        pair.rejects(FitError::Null, &["NULL"]);
    }
}

#[test]
fn a_column_that_fits_passes_through_without_a_copy() {
    let address = |column: &Column| match column.values() {
        Values::Int64(slots) | Values::Timestamp(slots, _) => slots.as_ptr().addr(),
        Values::Float64(slots) => slots.as_ptr().addr(),
        Values::Decimal128(slots) => slots.as_ptr().addr(),
        Values::Text(texts) => texts.data().as_ptr().addr(),
        _ => unreachable!(),
    };
    for (source, target, text) in [
        ("bigint", "int", "1"),
        ("double", "double", "0.1"),
        ("decimal(38,4)", "decimal(19,4)", "1"),
        ("string", "varchar(2)", "北京"),
        ("timestamp", "datetime", "2024-01-31"),
    ] {
        let pair = pair(source, target);
        let column = pair.column(&[text, "NULL"]);
        assert_eq!(address(&column), address(&pair.fit(column, false).batch.columns()[0]), "{source}");
    }
}

#[test]
fn pairs_that_never_fit_are_refused_at_open() {
    for (source, target) in [
        ("date", "int"),
        ("binary", "double"),
        ("array<int>", "int"),
        ("array<string>", "set('a')"),
        ("boolean", "year"),
        ("double", "datetime"),
        ("smallint", "date"),
        ("timestamp", "time"),
        ("binary", "json"),
        ("bit(8)", "blob"),
        ("int", "uuid"),
        ("string", "geometry"),
    ] {
        let message = pair(source, target).open(true).err().expect(source).message;
        assert!(message.starts_with(&format!("v ({source}) cannot go into column v ({target})")), "{message}");
    }
    for target in ["vector(3)", "year(2)", "decimal(2,3)", "datetime(7)", "enum('a", ""] {
        assert!(pair("string", target).open(true).err().expect(target).message.contains("cannot be written"));
    }
}
