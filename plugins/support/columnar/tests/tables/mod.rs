//! Random tables, and a way to write them, for the tests of both writers.

use fastrand::Rng;
use rowferry_sdk::{
    Batch, Column, Context, DataType as T, Date, Decimal, Field, FileWriter, Offsets, Reject, Result, Schema,
    Timestamp, Value, Values, parse_settings,
};
use serde_json::Value as Json;

const FLAT_TYPES: &str = "boolean tinyint smallint int bigint float double decimal(2,1) decimal(18,4) decimal(38,10) \
    string string varchar(9) binary date timestamp";

/// What a format, or the reference library that reads it, can take.
#[derive(Clone, Copy)]
pub struct Limits {
    pub has_unions: bool,
    /// Dates and times lie within so many days of 1970, and not before the year 1.
    pub days: i32,
    /// Fractions of a second are multiples of it.
    pub nanos: u32,
}

pub struct Table {
    pub schema: Schema,
    pub batches: Vec<Batch>,
}

impl Table {
    /// Some are long enough for several pages, or several entries of an index.
    pub fn random(random: &mut Rng, limits: Limits) -> Self {
        let (columns, most_rows) = if random.u8(..6) == 0 { (2, 15_000) } else { (6, 200) };
        let schema: Schema = fields(random, columns, 3, limits);
        let batch = |_| {
            let rows = random.usize(..most_rows);
            let columns = schema.iter().map(|field| column(random, &field.data_type, rows, true, limits));
            Batch::new(rows, columns.collect()).unwrap()
        };
        let batches = (0..4).map(batch).collect();
        Self { schema, batches }
    }

    /// One column, named `c`.
    pub fn of<'a>(data_type: &str, values: impl IntoIterator<Item = Value<'a>>) -> Self {
        Self::of_column(Column::from_values(data_type.parse().unwrap(), values).unwrap())
    }

    pub fn of_column(column: Column) -> Self {
        let schema = vec![Field::new("c", column.data_type().clone())];
        Self { schema, batches: vec![Batch::new(column.len(), vec![column]).unwrap()] }
    }

    pub fn rows(&self) -> Vec<Vec<Json>> {
        let json = |value: Value| {
            let mut text = String::new();
            value.write_json(&mut text);
            text.parse().unwrap()
        };
        let rows = self.batches.iter().flat_map(|batch| (0..batch.rows()).map(|row| batch.row(row)));
        rows.map(|row| row.map(json).collect()).collect()
    }

    pub fn try_write<W: FileWriter>(&self, settings: &Json) -> Result<(Vec<u8>, Vec<Reject>)> {
        let mut writer = W::open(parse_settings(&settings.to_string())?, &Context::default(), &self.schema)?;
        assert_eq!(writer.format().schema, self.schema);
        let (mut file, mut rejects) = (Vec::new(), Vec::new());
        for batch in &self.batches {
            let encoded = writer.write(batch.clone())?;
            file.extend(encoded.bytes);
            rejects.extend(encoded.rejects);
        }
        file.extend(writer.finish()?);
        Ok((file, rejects))
    }

    /// A table with no bad row.
    pub fn write<W: FileWriter>(&self, settings: &Json) -> Vec<u8> {
        let (file, rejects) = self.try_write::<W>(settings).unwrap();
        assert_eq!(rejects, []);
        file
    }
}

pub fn time(text: &str) -> Value<'static> {
    Timestamp::parse(text).unwrap().into()
}

fn fields(random: &mut Rng, most: u8, depth: u8, limits: Limits) -> Vec<Field> {
    (0..random.u8(1..=most)).map(|index| Field::new(format!("f{index}"), data_type(random, depth, limits))).collect()
}

fn data_type(random: &mut Rng, depth: u8, limits: Limits) -> T {
    let child = |random: &mut Rng| data_type(random, depth - 1, limits);
    match if depth == 0 { u8::MAX } else { random.u8(..10) } {
        0 => T::List(child(random).into()),
        1 => T::Map(T::Text.into(), child(random).into()),
        2 => T::Struct(fields(random, 3, depth - 1, limits)),
        3 if limits.has_unions => T::Union((0..random.u8(1..4)).map(|_| child(random)).collect()),
        _ => random.choice(FLAT_TYPES.split(' ').collect::<Vec<_>>()).unwrap().parse().unwrap(),
    }
}

/// The slots of nulls hold values too.
fn column(random: &mut Rng, data_type: &T, rows: usize, is_optional: bool, limits: Limits) -> Column {
    let children = |random: &mut Rng, rows| {
        let is_key = |index| index == 0 && matches!(data_type, T::Map(..));
        let types = data_type.children().into_iter().enumerate();
        types.map(|(index, child)| column(random, child, rows, !is_key(index), limits)).collect()
    };
    let values = match data_type {
        T::List(_) | T::Map(..) => {
            let mut offsets = Offsets::default();
            (0..rows).for_each(|_| offsets.push(random.usize(..4)).unwrap());
            Values::Repeated(offsets.clone(), children(random, offsets.end()))
        }
        T::Struct(_) => Values::Struct(rows, children(random, rows)),
        T::Union(variants) => {
            Values::Union((0..rows).map(|_| random.u8(..variants.len() as u8)).collect(), children(random, rows))
        }
        _ => {
            let mut flat = Column::empty(data_type.clone());
            numbers(random, rows).into_iter().for_each(|number| push(&mut flat, number, limits));
            flat.into_parts().1
        }
    };
    let nulls_in_ten = if is_optional { [0, 0, 1, 1, 9, 10][random.usize(..6)] } else { 0 };
    let validity = (0..rows).map(|_| random.u8(..10) >= nulls_in_ten).collect();
    Column::new(data_type.clone(), Some(validity).filter(|_| nulls_in_ten > 0 || random.bool()), values).unwrap()
}

/// Stretches that suit each kind of run and dictionary, and the extremes.
fn numbers(random: &mut Rng, count: usize) -> Vec<i64> {
    let mut numbers = Vec::new();
    let shapes = random.u8(1..=6);
    while numbers.len() < count {
        let (shape, shift) = (random.u8(..shapes), random.u32(..64));
        let (mut number, step) = (random.i64(..) >> shift, random.i64(..) >> random.u32(..64));
        for _ in 0..1 << random.u8(..11) {
            number = match shape {
                0 => random.i64(-3..20),
                1 => number,
                2 => number.wrapping_add(step),
                3 => number.wrapping_add(random.i64(0..=step & i64::MAX)),
                4 => [i64::MIN, i64::MAX, 0, -1][random.usize(..4)],
                _ => random.i64(..) >> shift,
            };
            numbers.push(number);
        }
    }
    numbers.truncate(count);
    numbers
}

fn push(column: &mut Column, number: i64, limits: Limits) {
    const YEAR_ONE: i64 = -719_162;
    let text = format!("{number}{}", ["", "é", "北京"][number.rem_euclid(3) as usize]);
    // Not the days that the hybrid calendar lacks, or the last before 1970.
    let day =
        Some((number % i64::from(limits.days)).max(YEAR_ONE)).filter(|day| !matches!(day, -141_437..-141_427 | -1));
    let value = match *column.data_type() {
        T::Boolean => Value::Boolean(number % 2 == 0),
        T::Int8 => Value::Int((number as i8).into()),
        T::Int16 => Value::Int((number as i16).into()),
        T::Int32 => Value::Int((number as i32).into()),
        T::Float32 => Value::Float32(f32::from_bits(number as u32)),
        T::Float64 => Value::Float64(f64::from_bits(number as u64)),
        T::Decimal { precision, scale } => {
            let unscaled = i128::from(number) * i128::from(number.unsigned_abs()) % 10_i128.pow(precision.into());
            Value::Decimal(Decimal::new(unscaled, scale))
        }
        T::Text if number == 0 => Value::Text(""),
        T::Text => Value::Text(&text),
        T::Varchar(_) => Value::Text(&text[..text.floor_char_boundary(9)]),
        T::Binary => Value::Binary(&number.to_le_bytes()[..number.rem_euclid(9) as usize]),
        T::Date => Value::Date(Date(day.unwrap_or(0) as i32)),
        T::Timestamp => Value::Timestamp(Timestamp {
            seconds: day.unwrap_or(0) * 86_400 + number.rem_euclid(86_400),
            nanos: (number as u32).wrapping_mul(10_u32.pow(number as u32 % 10)) % 1_000_000_000 / limits.nanos
                * limits.nanos,
        }),
        _ => Value::Int(number),
    };
    column.push(value).unwrap();
}
