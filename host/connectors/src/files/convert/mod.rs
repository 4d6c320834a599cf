//! Values of one type as another: a file's as the table's of today, or a source's as a new file's.
//!
//! In reading, the results are Hive's. But where Hive would cut a value, round it or make it NULL, it
//! is refused. Only a float takes the nearest number, which is counted. [`writing`] has its own rules
//! for flat values.

pub mod scalars;
mod writing;

use std::collections::btree_map::{BTreeMap, Entry};

use rowferry_columns::{Batch, Column, DataType, Field, Timestamp, Value, Values, Zone};
use rowferry_core::rows::{BadRow, Origin};
use rowferry_core::{Result, Rows, error};

use scalars::{fit_text, has_digits, is_number, parse, wall_clock, write_plain};

/// The way out for a value of some type that does not fit.
type Advice<'a> = &'a dyn Fn(&DataType) -> String;

#[derive(Clone)]
pub struct Conversion {
    /// Whether the members of structs meet by name, rather than by position.
    members_by_name: bool,
    /// Where an instant is read off the clock.
    zone: Zone,
    is_for_writing: bool,
}

impl Conversion {
    pub fn for_reading(members_by_name: bool, zone: Zone) -> Self {
        Self { members_by_name, zone, is_for_writing: false }
    }

    pub fn for_writing(zone: Zone) -> Self {
        Self { members_by_name: false, zone, is_for_writing: true }
    }

    /// Whether values of one type can mean anything as the other.
    pub fn allows(&self, from: &DataType, to: &DataType) -> bool {
        use DataType as T;
        let has_text_form = |flat: &T| is_number(flat) || matches!(flat, T::Date | T::Timestamp | T::Binary);
        match (from, to) {
            (T::Struct(own), T::Struct(wanted)) if self.is_for_writing && !writing::keeps_members(own, wanted) => false,
            (T::Struct(stored), T::Struct(wanted)) => wanted.iter().enumerate().all(|(position, member)| {
                let own = self.member(stored, position, member);
                own.is_none_or(|own| self.allows(&stored[own].data_type, &member.data_type))
            }),
            (T::List(_), T::List(_)) | (T::Map(..), T::Map(..)) | (T::Union(_), T::Union(_)) => {
                let (stored, wanted) = (from.children(), to.children());
                stored.len() == wanted.len() && stored.iter().zip(wanted).all(|(from, to)| self.allows(from, to))
            }
            _ if self.is_for_writing => writing::allows(from, to),
            (T::Date | T::Instant, T::Timestamp) => true,
            _ if from.is_text() => to.is_text() || has_text_form(to) || *to == T::Boolean,
            _ if to.is_text() => has_text_form(from) || *from == T::Json,
            _ => from == to || is_number(from) && is_number(to),
        }
    }

    fn member(&self, stored: &[Field], position: usize, wanted: &Field) -> Option<usize> {
        match self.members_by_name {
            true => stored.iter().position(|own| own.is_named(&wanted.name)),
            false => (position < stored.len()).then_some(position),
        }
    }

    /// Only for types that it [`allows`](Self::allows).
    pub fn apply(&self, column: &Column, to: &DataType) -> Result<Column> {
        self.convert(column, to, &mut 0)
    }

    /// Gives the rows the types of the `wanted` columns, and makes bad rows of those that would lose by it. A column
    /// that has its type costs nothing. Also gives how many values of the good rows were rounded.
    pub fn fit(&self, split: u32, mut rows: Rows, wanted: &[Field], advice: Advice<'_>) -> Result<(Rows, u64)> {
        let mut rounded = 0;
        let convert = |(column, field): (&Column, &Field)| {
            let is_other = *column.data_type() != field.data_type;
            is_other.then(|| self.convert(column, &field.data_type, &mut rounded)).transpose()
        };
        let converted = Vec::from_iter(rows.batch.columns().iter().zip(wanted).map(convert));

        let mut rejected = BTreeMap::new();
        let columns = rows.batch.columns().iter().zip(wanted).zip(&converted);
        for ((column, field), _) in columns.filter(|(_, new)| new.is_err()) {
            for row in 0..column.len() {
                let Entry::Vacant(place) = rejected.entry(row) else { continue };
                let Err(cause) = self.apply(&column.take(&[row as u32])?, &field.data_type) else { continue };
                let (name, value) = (Some(field.name.clone()), Some(column.get(row).to_string()));
                let reason = format!("{cause}; {}", advice(column.data_type()));
                let origin = Origin { split, ordinal: rows.ordinals[row] };
                let bad = BadRow { origin, column: name, value, reason, values: Vec::new() };
                place.insert(bad.with_values(wanted, &rows.batch, row));
            }
        }
        if !rejected.is_empty() {
            // By position and not by ordinal, which the rows that a transformer made of one share.
            let kept =
                Vec::from_iter((0..rows.batch.rows() as u32).filter(|&row| !rejected.contains_key(&(row as usize))));
            rows.batch = rows.batch.take(&kept)?;
            rows.ordinals = kept.into_iter().map(|row| rows.ordinals[row as usize]).collect();
            rows.bad.extend(rejected.into_values());
            return self.fit(split, rows, wanted, advice);
        }
        let count = rows.batch.rows();
        let columns = rows.batch.into_columns().into_iter().zip(converted).map(|(old, new)| Ok(new?.unwrap_or(old)));
        Ok((Rows { batch: Batch::new(count, columns.collect::<Result<_>>()?)?, ..rows }, rounded))
    }

    fn convert(&self, column: &Column, to: &DataType, rounded: &mut u64) -> Result<Column> {
        let children = |rounded: &mut u64| {
            let pairs = column.children().iter().zip(to.children());
            pairs.map(|(child, to)| self.convert(child, to, rounded)).collect::<Result<Vec<_>>>()
        };
        let values = match (column.values(), column.data_type(), to) {
            (_, from, _) if from == to => return Ok(column.clone()),
            (Values::Text(_), DataType::Varchar(_) | DataType::Json, DataType::Text) => column.values().clone(),
            _ if !to.is_nested() => return self.convert_flat(column, to, rounded),
            (Values::Struct(rows, members), DataType::Struct(stored), DataType::Struct(wanted)) => {
                let member = |(position, field): (usize, &Field)| match self.member(stored, position, field) {
                    Some(own) => self.convert(&members[own], &field.data_type, rounded),
                    None => Ok(Column::repeat(field.data_type.clone(), &Value::Null, *rows)?),
                };
                Values::Struct(*rows, wanted.iter().enumerate().map(member).collect::<Result<_>>()?)
            }
            (Values::Repeated(offsets, _), ..) => Values::Repeated(offsets.clone(), children(rounded)?),
            (Values::Union(tags, _), ..) => Values::Union(tags.clone(), children(rounded)?),
            _ => return self.convert_flat(column, to, rounded),
        };
        Ok(Column::new(to.clone(), column.validity().cloned(), values)?)
    }

    fn convert_flat(&self, column: &Column, to: &DataType, rounded: &mut u64) -> Result<Column> {
        let (mut converted, mut text) = (Column::empty(to.clone()), String::new());
        let is_padded = matches!(column.data_type(), DataType::Char(_));
        for value in column.iter() {
            text.clear();
            let same = match (&value, to) {
                (Value::Null, _) => Some(Value::Null),
                (Value::Int(_) | Value::UInt(_), _) if to.integer_range().is_some() => Some(value.clone()),
                (Value::Int(_) | Value::UInt(_) | Value::Decimal(_), DataType::Decimal { .. }) => Some(value.clone()),
                (Value::Float32(float), DataType::Float64) => Some(Value::Float64((*float).into())),
                (Value::Text(text), DataType::Binary) => Some(Value::Binary(text.as_bytes())),
                (Value::Instant(time), DataType::Timestamp) => Some(Value::Timestamp(self.timestamp_of(*time)?)),
                _ if self.is_for_writing => writing::convert(&value, is_padded, to, &self.zone, &mut text),
                (_, DataType::Float32 | DataType::Float64) if is_number(column.data_type()) => {
                    let float = write_plain(&value, false, to, &mut text).and_then(|()| parse(&text, to));
                    float.inspect(|float| *rounded += u64::from(!has_digits(float, &text)))
                }
                _ => write_plain(&value, is_padded, to, &mut text).and_then(|()| fit_text(&mut text, to)),
            };
            converted.push(same.ok_or_else(|| error!("{to} cannot hold {}", value.abridged()))?)?;
        }
        Ok(converted)
    }

    fn timestamp_of(&self, instant: Timestamp) -> Result<Timestamp> {
        let time = wall_clock(instant, &self.zone);
        if self.is_for_writing
            && let (before, after) = self.zone.offsets_at_wall_clock(time.seconds)
            && before != after
        {
            return Err(error!(
                "it is in the hour that the job's time_zone shows twice, so a timestamp cannot hold it; \
                 set time_zone = \"UTC\", keep it an instant, or cast it to timestamp in map"
            ));
        }
        Ok(time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conversion(members_by_name: bool) -> Conversion {
        Conversion::for_reading(members_by_name, Zone::parse("+08:00").unwrap())
    }

    fn one(data_type: &str, text: &str) -> Column {
        let data_type: DataType = data_type.parse().unwrap();
        let value = match data_type {
            DataType::Binary => Value::Binary(text.as_bytes()),
            DataType::Instant => Value::Instant(Timestamp::parse(text).unwrap()),
            _ => Value::parse(text, &data_type).unwrap(),
        };
        Column::repeat(data_type, &value, 1).unwrap()
    }

    #[test]
    fn gives_hives_value_or_refuses() {
        for (from, text, to, expected) in [
            ("int", "-7", "bigint", Some("-7")),
            ("int", "127", "tinyint", Some("127")),
            ("int", "128", "tinyint", None),
            ("int", "7", "decimal(5,2)", Some("7.00")),
            ("int", "7", "double", Some("7.0")),
            ("float", "0.1", "double", Some("0.10000000149011612")),
            ("double", "1e300", "float", None),
            ("double", "2.5", "int", None),
            ("double", "1e10", "string", Some("1.0E10")),
            ("float", "7", "string", Some("7.0")),
            ("decimal(5,2)", "100.00", "string", Some("100")),
            ("decimal(5,2)", "1.25", "decimal(5,1)", None),
            ("date", "2024-01-31", "timestamp", Some("2024-01-31 00:00:00")),
            ("timestamp with local time zone", "2024-01-31 20:00:00", "timestamp", Some("2024-02-01 04:00:00")),
            ("char(4)", "ab  ", "string", Some("ab")),
            ("string", "北京", "char(3)", Some("北京 ")),
            ("string", "北京", "varchar(1)", None),
            ("binary", "北京", "string", Some("北京")),
            ("string", "12", "int", Some("12")),
            ("string", "twelve", "int", None),
        ] {
            let (column, to): (_, DataType) = (one(from, text), to.parse().unwrap());
            assert!(conversion(false).allows(column.data_type(), &to), "{from} to {to}");
            let converted = conversion(false).apply(&column, &to).ok().map(|column| column.get(0).to_string());
            assert_eq!(converted.as_deref(), expected, "{text} from {from} to {to}");
        }
    }

    #[test]
    fn counts_the_numbers_that_a_float_rounds() {
        for (from, text, to, expected) in [
            ("bigint", "9007199254740993", "double", 1),
            ("bigint", "9007199254740992", "double", 0),
            ("int", "16777217", "float", 1),
            ("decimal(5,2)", "0.10", "double", 0),
            ("double", "0.123456789012", "float", 1),
            ("double", "NaN", "float", 0),
        ] {
            let mut rounded = 0;
            conversion(false).convert(&one(from, text), &to.parse().unwrap(), &mut rounded).unwrap();
            assert_eq!(rounded, expected, "{text} from {from} to {to}");
        }
    }

    #[test]
    fn members_meet_by_position_or_by_name() {
        let members = Values::Struct(1, vec![one("int", "1"), one("int", "2")]);
        let column = Column::new("struct<a:int,b:int>".parse().unwrap(), None, members).unwrap();
        let to = "struct<B:bigint,a:string,c:date>".parse().unwrap();
        let json = |by_name| conversion(by_name).apply(&column, &to).unwrap().get(0).to_string();
        assert_eq!(json(false), r#"{"B":1,"a":"2","c":null}"#);
        assert_eq!(json(true), r#"{"B":2,"a":"1","c":null}"#);
        assert!(!conversion(true).allows(column.data_type(), &"struct<a:date>".parse().unwrap()));
    }

    const INSTANT: &str = "timestamp with local time zone";

    #[test]
    fn writing_gives_the_same_value_or_refuses() {
        let conversion = Conversion::for_writing(Zone::parse("Europe/Berlin").unwrap());
        for (from, text, to, expected) in [
            ("bigint unsigned", "18446744073709551615", "decimal(20,0)", Some("18446744073709551615")),
            ("bigint unsigned", "9223372036854775808", "bigint", None),
            ("bit(9)", "257", "smallint", Some("257")),
            ("bit(1)", "1", "boolean", Some("true")),
            ("tinyint", "2", "boolean", None),
            ("boolean", "true", "int", Some("1")),
            ("bigint", "9007199254740993", "double", None),
            ("int", "16777217", "float", None),
            ("decimal(5,2)", "0.10", "double", Some("0.1")),
            ("decimal(5,2)", "100.00", "int", Some("100")),
            ("decimal(5,2)", "100.00", "string", Some("100.00")),
            ("double", "0.123456789012", "float", None),
            ("double", "NaN", "float", Some("NaN")),
            ("double", "NaN", "decimal(5,2)", None),
            ("double", "1.255", "decimal(5,2)", None),
            ("time", "-838:59:59", "string", Some("-838:59:59")),
            ("string", "12:00:01", "time", Some("12:00:01")),
            ("string", "{", "json", None),
            ("string", "abc", "varchar(2)", None),
            ("binary", "ab", "string", Some("6162")),
            ("timestamp", "2024-01-31 00:00:00", "date", Some("2024-01-31")),
            ("timestamp", "2024-01-31 00:00:01", "date", None),
            ("timestamp", "2024-01-31 01:00:00", INSTANT, Some("2024-01-31 00:00:00Z")),
            ("timestamp", "2024-03-31 02:30:00", INSTANT, None),
            (INSTANT, "2024-01-31 23:30:00", "timestamp", Some("2024-02-01 00:30:00")),
            (INSTANT, "2024-10-27 00:30:00", "timestamp", None),
            (INSTANT, "2024-01-31 23:30:00", "string", Some("2024-01-31 23:30:00Z")),
        ] {
            let (column, to): (_, DataType) = (one(from, text), to.parse().unwrap());
            assert!(conversion.allows(column.data_type(), &to), "{from} to {to}");
            let converted = conversion.apply(&column, &to).ok().map(|column| column.get(0).to_string());
            assert_eq!(converted.as_deref(), expected, "{text} from {from} to {to}");
        }
    }

    #[test]
    fn a_struct_keeps_every_member_in_its_place() {
        let conversion = Conversion::for_writing(Zone::parse("UTC").unwrap());
        let allows = |to: &str| conversion.allows(&"struct<a:int,b:int>".parse().unwrap(), &to.parse().unwrap());
        assert!(allows("struct<a:bigint,c:string>") && allows("string"));
        assert!(!allows("struct<a:int>") && !allows("struct<b:int,a:int>"));
    }
}
