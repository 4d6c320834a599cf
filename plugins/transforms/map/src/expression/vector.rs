//! The values of an expression for some rows.

use rowferry_sdk::{Column, DataType, Date, Decimal, Result, Timestamp, Value, Values};

use crate::values::exact;

/// Borrows an input or a constant, so that neither is copied to be an argument.
pub enum Vector<'a> {
    Computed(Column),
    Constant(&'a Column),
    Rows(&'a Column, Vec<u32>),
}

impl Vector<'_> {
    #[inline]
    fn locate(&self, index: usize) -> (&Column, usize) {
        match self {
            Self::Computed(column) => (column, index),
            Self::Constant(column) => (column, 0),
            Self::Rows(column, rows) => (column, rows[index] as usize),
        }
    }

    #[inline]
    pub fn get(&self, index: usize) -> Value<'_> {
        let (column, row) = self.locate(index);
        column.get(row)
    }

    #[inline]
    pub fn is_null(&self, index: usize) -> bool {
        let (column, row) = self.locate(index);
        column.is_null(row)
    }

    pub fn may_be_null(&self) -> bool {
        match self {
            Self::Computed(column) => column.validity().is_some(),
            Self::Constant(column) | Self::Rows(column, _) => column.validity().is_some(),
        }
    }

    pub fn into_column(self, rows: usize) -> Result<Column> {
        Ok(match self {
            Self::Computed(column) => column,
            Self::Constant(column) => Column::repeat(column.data_type().clone(), &column.get(0), rows)?,
            Self::Rows(column, rows) => column.take(&rows)?,
        })
    }
}

/// The arguments of a call for one row. Each has been given the type that its accessor expects.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub(super) arguments: &'a [Vector<'a>],
    pub(super) index: usize,
}

macro_rules! accessor {
    ($name:ident -> $type:ty, $value:pat => $result:expr) => {
        #[inline]
        pub fn $name(self, argument: usize) -> $type {
            match self.get(argument) {
                $value => $result,
                _ => unreachable!("an argument's type was checked"),
            }
        }
    };
}

impl<'a> Row<'a> {
    #[inline]
    pub fn get(self, argument: usize) -> Value<'a> {
        self.arguments[argument].get(self.index)
    }

    pub fn has(self, argument: usize) -> bool {
        argument < self.arguments.len()
    }

    pub fn values(self) -> impl Iterator<Item = Value<'a>> {
        self.arguments.iter().map(move |argument| argument.get(self.index))
    }

    accessor!(truth -> bool, Value::Boolean(truth) => truth);
    accessor!(int -> i64, Value::Int(number) => number);
    accessor!(float -> f32, Value::Float32(number) => number);
    accessor!(double -> f64, Value::Float64(number) => number);
    accessor!(date -> Date, Value::Date(date) => date);
    accessor!(time -> Timestamp, Value::Timestamp(time) | Value::Instant(time) => time);

    // The two commonest go straight to the buffers.

    #[inline]
    pub fn text(self, argument: usize) -> &'a str {
        let (column, row) = self.arguments[argument].locate(self.index);
        let Values::Text(texts) = column.values() else { unreachable!("an argument's type was checked") };
        texts.get(row)
    }

    #[inline(always)]
    pub fn exact(self, argument: usize) -> Decimal {
        let (column, row) = self.arguments[argument].locate(self.index);
        match (column.values(), column.data_type()) {
            (Values::Decimal128(numbers), &DataType::Decimal { scale, .. }) => Decimal::new(numbers[row], scale),
            _ => exact::of(&column.get(row)).unwrap_or_else(|| unreachable!("an argument's type was checked")),
        }
    }

    pub fn texts(self) -> impl Iterator<Item = &'a str> {
        (0..self.arguments.len()).map(move |argument| self.text(argument))
    }

    pub fn bytes(self, argument: usize) -> &'a [u8] {
        if let Value::Binary(bytes) = self.get(argument) { bytes } else { self.text(argument).as_bytes() }
    }
}
