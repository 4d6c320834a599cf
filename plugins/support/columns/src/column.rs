//! A column: making one from buffers, and reading it.

use serde::de::IgnoredAny;

use crate::{Bitmap, Blobs, DataType, Decimal, I256, Invalid, Offsets, Texts, invalid};

/// A column's buffers, with one slot for every row. The slot of a null has no meaning.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum Values {
    Boolean(Bitmap),
    Int8(Vec<i8>),
    Int16(Vec<i16>),
    /// Also dates, as days since 1970.
    Int32(Vec<i32>),
    /// Also times, as nanoseconds.
    Int64(Vec<i64>),
    UInt8(Vec<u8>),
    UInt16(Vec<u16>),
    UInt32(Vec<u32>),
    /// Also bit fields.
    UInt64(Vec<u64>),
    Float32(Vec<f32>),
    Float64(Vec<f64>),
    /// Unscaled decimals with a precision up to 38.
    Decimal128(Vec<i128>),
    /// Unscaled decimals with a greater precision.
    Decimal256(Vec<I256>),
    /// Also JSON.
    Text(Texts),
    Binary(Blobs),
    /// Wall-clock times and instants: seconds since 1970, and nanoseconds.
    Timestamp(Vec<i64>, Vec<u32>),
    /// A list with one child, its items; or a map with two, its keys and values.
    Repeated(Offsets, Vec<Column>),
    /// The number of rows, and members of that length.
    Struct(usize, Vec<Column>),
    /// Which variant holds each row, and variants of the same length as the tags.
    Union(Vec<u8>, Vec<Column>),
}

impl Values {
    /// The buffers that hold a type, with no rows.
    pub(crate) fn empty(data_type: &DataType) -> Self {
        use DataType as T;
        let children = || data_type.children().into_iter().cloned().map(Column::empty).collect();
        match data_type {
            T::Boolean => Self::Boolean(Bitmap::default()),
            T::Int8 => Self::Int8(Vec::new()),
            T::Int16 => Self::Int16(Vec::new()),
            T::Int32 | T::Date => Self::Int32(Vec::new()),
            T::Int64 | T::Time => Self::Int64(Vec::new()),
            T::UInt8 => Self::UInt8(Vec::new()),
            T::UInt16 => Self::UInt16(Vec::new()),
            T::UInt32 => Self::UInt32(Vec::new()),
            T::UInt64 | T::Bit(_) => Self::UInt64(Vec::new()),
            T::Float32 => Self::Float32(Vec::new()),
            T::Float64 => Self::Float64(Vec::new()),
            T::Decimal { precision: ..=38, .. } => Self::Decimal128(Vec::new()),
            T::Decimal { .. } => Self::Decimal256(Vec::new()),
            T::Text | T::Varchar(_) | T::Char(_) | T::Json => Self::Text(Texts::default()),
            T::Binary => Self::Binary(Blobs::default()),
            T::Timestamp | T::Instant => Self::Timestamp(Vec::new(), Vec::new()),
            T::List(_) | T::Map(..) => Self::Repeated(Offsets::default(), children()),
            T::Struct(_) => Self::Struct(0, children()),
            T::Union(_) => Self::Union(Vec::new(), children()),
        }
    }

    fn rows(&self) -> usize {
        match self {
            Self::Boolean(bits) => bits.len(),
            Self::Int8(values) => values.len(),
            Self::Int16(values) => values.len(),
            Self::Int32(values) => values.len(),
            Self::Int64(values) | Self::Timestamp(values, _) => values.len(),
            Self::UInt8(values) | Self::Union(values, _) => values.len(),
            Self::UInt16(values) => values.len(),
            Self::UInt32(values) => values.len(),
            Self::UInt64(values) => values.len(),
            Self::Float32(values) => values.len(),
            Self::Float64(values) => values.len(),
            Self::Decimal128(values) => values.len(),
            Self::Decimal256(values) => values.len(),
            Self::Text(texts) => texts.offsets().rows(),
            Self::Binary(blobs) => blobs.offsets().rows(),
            Self::Repeated(offsets, _) => offsets.rows(),
            Self::Struct(rows, _) => *rows,
        }
    }
}

/// The values of one field for the rows of a batch.
#[derive(Debug, Clone)]
pub struct Column {
    pub(crate) data_type: DataType,
    pub(crate) len: usize,
    pub(crate) validity: Option<Bitmap>,
    pub(crate) values: Values,
}

impl Column {
    /// Checks that the buffers suit the type and each other, and that every value is of the type.
    /// `validity` is set where a row is not null.
    pub fn new(data_type: DataType, validity: Option<Bitmap>, values: Values) -> Result<Self, Invalid> {
        let column = Self { data_type, len: values.rows(), validity, values };
        column.data_type.check()?;
        column.check_shape()?;
        column.check_values().map(|()| column)
    }

    /// A column with no rows, to [`push`](Self::push) values onto.
    pub fn empty(data_type: DataType) -> Self {
        Self { values: Values::empty(&data_type), data_type, len: 0, validity: None }
    }

    fn check_shape(&self) -> Result<(), Invalid> {
        use std::mem::discriminant;
        if discriminant(&self.values) != discriminant(&Values::empty(&self.data_type)) {
            return Err(invalid!("these buffers do not hold {}", self.data_type));
        }
        if self.validity.as_ref().is_some_and(|validity| validity.len() != self.len) {
            return Err(invalid!("the validity bitmap is not as long as the values"));
        }
        if !self.children().iter().map(Self::data_type).eq(self.data_type.children()) {
            return Err(invalid!("the columns below are not those of {}", self.data_type));
        }
        let child_rows = match &self.values {
            Values::Repeated(offsets, _) => offsets.end(),
            Values::Timestamp(_, nanos) if nanos.len() != self.len => {
                return Err(invalid!("there are not as many nanoseconds as seconds"));
            }
            _ => self.len,
        };
        match self.children().iter().find(|child| child.len != child_rows) {
            Some(child) => Err(invalid!("a column below has {} rows, not {child_rows}", child.len)),
            None => Ok(()),
        }
    }

    fn check_values(&self) -> Result<(), Invalid> {
        match (&self.values, &self.data_type) {
            (Values::Decimal128(values), &DataType::Decimal { precision, .. }) => {
                let limit = 10_u128.pow(precision.into());
                self.check_rows(|row| values[row].unsigned_abs() < limit)
            }
            (Values::Decimal256(values), &DataType::Decimal { precision, scale }) => {
                self.check_rows(|row| Decimal::new(values[row], scale).fits(precision))
            }
            (Values::UInt64(values), &DataType::Bit(bits)) => self.check_rows(|row| fits_bits(values[row], bits)),
            (Values::Text(texts), DataType::Json) => self.check_rows(|row| is_json(texts.get(row))),
            (Values::Timestamp(_, nanos), _) => self.check_rows(|row| nanos[row] < 1_000_000_000),
            (Values::Union(tags, variants), _) => self.check_rows(|row| usize::from(tags[row]) < variants.len()),
            _ => Ok(()),
        }
    }

    fn check_rows(&self, is_valid: impl Fn(usize) -> bool) -> Result<(), Invalid> {
        match (0..self.len).find(|&row| !is_valid(row) && !self.is_null(row)) {
            Some(row) => Err(invalid!("the value at index {row} is not a valid {}", self.data_type)),
            None => Ok(()),
        }
    }

    /// The type of its values.
    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Set where a row is not null. With none, no row is null.
    pub fn validity(&self) -> Option<&Bitmap> {
        self.validity.as_ref()
    }

    /// The buffers.
    pub fn values(&self) -> &Values {
        &self.values
    }

    /// The validity and the buffers, for [`Column::new`] to put together again.
    pub fn into_parts(self) -> (Option<Bitmap>, Values) {
        (self.validity, self.values)
    }

    /// The columns directly below a nested column.
    pub fn children(&self) -> &[Column] {
        match &self.values {
            Values::Repeated(_, children) | Values::Struct(_, children) | Values::Union(_, children) => children,
            _ => &[],
        }
    }

    /// Whether the row is null.
    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.validity.as_ref().is_some_and(|validity| !validity.get(row))
    }

    /// About how many bytes its buffers hold.
    pub fn byte_size(&self) -> usize {
        let own = match &self.values {
            Values::Boolean(_) | Values::Int8(_) | Values::UInt8(_) | Values::Struct(..) | Values::Union(..) => {
                self.len
            }
            Values::Int16(_) | Values::UInt16(_) => 2 * self.len,
            Values::Int32(_) | Values::UInt32(_) | Values::Float32(_) | Values::Repeated(..) => 4 * self.len,
            Values::Int64(_) | Values::UInt64(_) | Values::Float64(_) => 8 * self.len,
            Values::Timestamp(..) => 12 * self.len,
            Values::Decimal128(_) => 16 * self.len,
            Values::Decimal256(_) => 32 * self.len,
            Values::Text(texts) => 4 * self.len + texts.offsets().end(),
            Values::Binary(blobs) => 4 * self.len + blobs.offsets().end(),
        };
        own + self.children().iter().map(Self::byte_size).sum::<usize>()
    }
}

pub(crate) fn fits_bits(value: u64, bits: u8) -> bool {
    value.checked_shr(bits.into()).unwrap_or(0) == 0
}

pub(crate) fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}
