//! Building a column from values, and from another column.

use crate::column::{fits_bits, is_json};
use crate::{Bitmap, Column, DataType, Decimal, I256, Invalid, Nested, Value, Values, invalid};

impl Column {
    /// A column that holds the same value in every row.
    pub fn repeat(data_type: DataType, value: &Value<'_>, rows: usize) -> Result<Self, Invalid> {
        Self::from_values(data_type, std::iter::repeat_n(value.clone(), rows))
    }

    /// A column of these values, each taken as by [`push`](Self::push).
    pub fn from_values<'a>(data_type: DataType, values: impl IntoIterator<Item = Value<'a>>) -> Result<Self, Invalid> {
        data_type.check()?;
        let mut column = Self::empty(data_type);
        values.into_iter().try_for_each(|value| column.push(value)).map(|()| column)
    }

    /// The given rows, in that order. Rows may repeat.
    pub fn take(&self, rows: &[u32]) -> Result<Self, Invalid> {
        use Values as V;
        fn gather<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
            // Eight at a time, since the sandbox checks its deadline in each turn of a loop.
            let (eights, rest) = rows.as_chunks::<8>();
            let mut taken = Vec::with_capacity(eights.len() + 1);
            taken.extend(eights.iter().map(|eight| eight.map(|row| values[row as usize])));
            let mut taken = taken.into_flattened();
            taken.extend(rest.iter().map(|&row| values[row as usize]));
            taken
        }
        let bits = |bits: &Bitmap| bits.take(rows);
        let values = match &self.values {
            V::Boolean(values) => V::Boolean(bits(values)),
            V::Int8(values) => V::Int8(gather(values, rows)),
            V::Int16(values) => V::Int16(gather(values, rows)),
            V::Int32(values) => V::Int32(gather(values, rows)),
            V::Int64(values) => V::Int64(gather(values, rows)),
            V::Float32(values) => V::Float32(gather(values, rows)),
            V::Float64(values) => V::Float64(gather(values, rows)),
            V::Decimal128(values) => V::Decimal128(gather(values, rows)),
            V::Timestamp(seconds, nanos) => V::Timestamp(gather(seconds, rows), gather(nanos, rows)),
            V::Text(texts) => V::Text(texts.take(rows)?),
            _ => return Self::from_values(self.data_type.clone(), rows.iter().map(|&row| self.get(row as usize))),
        };
        Ok(Self {
            data_type: self.data_type.clone(),
            len: rows.len(),
            validity: self.validity.as_ref().map(bits),
            values,
        })
    }

    /// The same values as a type that [`DataType::widens_to`] allows.
    pub fn widen(self, data_type: &DataType) -> Result<Self, Invalid> {
        if self.data_type == *data_type {
            Ok(self)
        } else if self.data_type.is_text() && data_type.is_text() {
            Ok(Self { data_type: data_type.clone(), ..self })
        } else {
            Self::from_values(data_type.clone(), self.iter())
        }
    }

    /// Appends a value that the column's type holds exactly: an integer in range, a decimal that
    /// loses no digit. Nothing is parsed or rounded. After an error the column is as it was.
    #[inline(always)]
    pub fn push(&mut self, value: Value<'_>) -> Result<(), Invalid> {
        // A caller mostly knows what it has, and is then left with one of these arms.
        match (&value, &mut self.values, &self.data_type) {
            (Value::Text(text), Values::Text(texts), DataType::Text) => texts.push(text)?,
            (Value::Boolean(bit), Values::Boolean(bits), _) => bits.push(*bit),
            (Value::Int(number), Values::Int64(numbers), DataType::Int64) => numbers.push(*number),
            (Value::Int(number), Values::Int32(numbers), DataType::Int32) if i32::try_from(*number).is_ok() => {
                numbers.push(*number as i32);
            }
            (Value::Float64(number), Values::Float64(numbers), _) => numbers.push(*number),
            (Value::Decimal(number), Values::Decimal128(numbers), &DataType::Decimal { precision, scale })
                if number.scale == scale && number.fits(precision) =>
            {
                numbers.push(number.unscaled.as_i128());
            }
            _ => return self.push_any(value),
        }
        self.validity.iter_mut().for_each(|validity| validity.push(true));
        self.len += 1;
        Ok(())
    }

    fn push_any(&mut self, value: Value<'_>) -> Result<(), Invalid> {
        let is_null = matches!(value, Value::Null);
        let pushed = match &value {
            Value::Null => self.push_filler(),
            Value::Nested(nested) => self.push_nested(nested),
            flat => self.push_flat(flat),
        };
        if pushed.is_none() {
            return Err(self.mismatch(&value));
        }
        if is_null || self.validity.is_some() {
            self.validity.get_or_insert_with(|| Bitmap::filled(true, self.len)).push(!is_null);
        }
        self.len += 1;
        Ok(())
    }

    #[cold]
    fn mismatch(&self, value: &Value<'_>) -> Invalid {
        invalid!("{} cannot hold {}", self.data_type, value.abridged())
    }

    #[inline]
    fn push_flat(&mut self, value: &Value<'_>) -> Option<()> {
        use {DataType as T, Values as V};
        fn integer<I: TryFrom<i64> + TryFrom<u64>>(value: &Value<'_>) -> Option<I> {
            match *value {
                Value::Int(signed) => signed.try_into().ok(),
                Value::UInt(unsigned) => unsigned.try_into().ok(),
                _ => None,
            }
        }
        match (&mut self.values, &self.data_type, value) {
            (V::Boolean(bits), _, Value::Boolean(bit)) => bits.push(*bit),
            (V::Int32(days), T::Date, Value::Date(date)) => days.push(date.0),
            (V::Int64(nanos), T::Time, Value::Time(time)) => nanos.push(time.0),
            (V::UInt64(values), T::Bit(bits), &Value::Bit(field)) if fits_bits(field, *bits) => values.push(field),
            (V::Int8(values), _, _) => values.push(integer(value)?),
            (V::Int16(values), _, _) => values.push(integer(value)?),
            (V::Int32(values), T::Int32, _) => values.push(integer(value)?),
            (V::Int64(values), T::Int64, _) => values.push(integer(value)?),
            (V::UInt8(values), _, _) => values.push(integer(value)?),
            (V::UInt16(values), _, _) => values.push(integer(value)?),
            (V::UInt32(values), _, _) => values.push(integer(value)?),
            (V::UInt64(values), T::UInt64, _) => values.push(integer(value)?),
            (V::Float32(values), _, Value::Float32(float)) => values.push(*float),
            (V::Float64(values), _, Value::Float64(float)) => values.push(*float),
            (V::Decimal128(values), &T::Decimal { precision, scale }, _) => {
                values.push(unscaled(value, precision, scale)?.as_i128());
            }
            (V::Decimal256(values), &T::Decimal { precision, scale }, _) => {
                values.push(unscaled(value, precision, scale)?);
            }
            (V::Text(texts), T::Json, Value::Json(json)) if is_json(json) => texts.push(json).ok()?,
            (V::Text(texts), T::Text | T::Varchar(_) | T::Char(_), Value::Text(text)) => texts.push(text).ok()?,
            (V::Binary(blobs), _, Value::Binary(bytes)) => blobs.push(bytes).ok()?,
            (V::Timestamp(seconds, nanos), T::Timestamp, Value::Timestamp(time))
            | (V::Timestamp(seconds, nanos), T::Instant, Value::Instant(time))
                if time.nanos < 1_000_000_000 =>
            {
                seconds.push(time.seconds);
                nanos.push(time.nanos);
            }
            _ => return None,
        }
        Some(())
    }

    #[inline(never)]
    fn push_nested(&mut self, value: &Nested<'_>) -> Option<()> {
        // Checked first, so that no child takes a value that its sibling then refuses.
        let holds = |targets: &[Column], sources: &[&Column]| {
            targets.len() == sources.len()
                && targets.iter().zip(sources).all(|(target, source)| source.data_type.widens_to(&target.data_type))
        };
        let copy = |target: &mut Column, source: &Column, mut rows: std::ops::Range<usize>| {
            rows.try_for_each(|row| target.push(source.get(row))).ok()
        };
        match (&mut self.values, value) {
            (Values::Repeated(offsets, children), Nested::List { items, rows }) if holds(children, &[items]) => {
                copy(&mut children[0], items, rows.clone())?;
                offsets.push(rows.len()).ok()
            }
            (Values::Repeated(offsets, children), Nested::Map { keys, values, rows })
                if holds(children, &[keys, values]) =>
            {
                copy(&mut children[0], keys, rows.clone())?;
                copy(&mut children[1], values, rows.clone())?;
                offsets.push(rows.len()).ok()
            }
            (Values::Struct(len, children), &Nested::Struct { members, row, .. })
                if holds(children, &members.iter().collect::<Vec<_>>()) =>
            {
                *len += 1;
                children.iter_mut().zip(members).try_for_each(|(child, member)| copy(child, member, row..row + 1))
            }
            (Values::Union(tags, children), &Nested::Union { tag, variant, row }) => {
                children.get_mut(usize::from(tag))?.push(variant.get(row)).ok()?;
                tags.push(tag);
                let mut others = children.iter_mut().filter(|child| child.len < tags.len());
                others.try_for_each(|child| child.push(Value::Null)).ok()
            }
            _ => None,
        }
    }

    /// Fills the slot of a null.
    #[inline(never)]
    fn push_filler(&mut self) -> Option<()> {
        let nulls = |children: &mut [Column]| children.iter_mut().try_for_each(|child| child.push(Value::Null)).ok();
        match &mut self.values {
            Values::Boolean(bits) => bits.push(false),
            Values::Int8(values) => values.push(0),
            Values::Int16(values) => values.push(0),
            Values::Int32(values) => values.push(0),
            Values::Int64(values) => values.push(0),
            Values::UInt8(values) => values.push(0),
            Values::UInt16(values) => values.push(0),
            Values::UInt32(values) => values.push(0),
            Values::UInt64(values) => values.push(0),
            Values::Float32(values) => values.push(0.0),
            Values::Float64(values) => values.push(0.0),
            Values::Decimal128(values) => values.push(0),
            Values::Decimal256(values) => values.push(I256::ZERO),
            Values::Text(texts) => texts.push("").ok()?,
            Values::Binary(blobs) => blobs.push(&[]).ok()?,
            Values::Timestamp(seconds, nanos) => {
                seconds.push(0);
                nanos.push(0);
            }
            Values::Repeated(offsets, _) => offsets.push(0).ok()?,
            Values::Struct(len, members) => {
                *len += 1;
                nulls(members)?;
            }
            Values::Union(tags, variants) => {
                tags.push(0);
                nulls(variants)?;
            }
        }
        Some(())
    }
}

fn unscaled(value: &Value<'_>, precision: u8, scale: u8) -> Option<I256> {
    let decimal = match *value {
        Value::Decimal(decimal) => decimal,
        Value::Int(signed) => Decimal::new(signed, 0),
        Value::UInt(unsigned) => Decimal::new(unsigned, 0),
        _ => return None,
    };
    decimal.with_scale(scale).filter(|decimal| decimal.fits(precision)).map(|decimal| decimal.unscaled)
}

impl DataType {
    /// Whether `wider` holds every value of this type unchanged. Struct members meet by position.
    pub fn widens_to(&self, wider: &DataType) -> bool {
        if let (Some((low, high)), Some((wider_low, wider_high))) = (self.integer_range(), wider.integer_range()) {
            return wider_low <= low && high <= wider_high;
        }
        match (self, wider) {
            (
                &Self::Decimal { precision, scale },
                &Self::Decimal { precision: wider_precision, scale: wider_scale },
            ) => scale <= wider_scale && precision.saturating_sub(scale) <= wider_precision.saturating_sub(wider_scale),
            _ if self.is_nested() && std::mem::discriminant(self) == std::mem::discriminant(wider) => {
                let (narrow, wide) = (self.children(), wider.children());
                narrow.len() == wide.len() && narrow.iter().zip(wide).all(|(narrow, wide)| narrow.widens_to(wide))
            }
            _ => self == wider || self.is_text() && wider.is_text(),
        }
    }
}
