//! Which types go together without a CAST.

use rowferry_sdk::{Context, DataType as T, Error, Result};

use crate::cast::cast;
use crate::exact::Digits;
use crate::expression::Expr;

pub fn is_float(data_type: &T) -> bool {
    matches!(data_type, T::Float32 | T::Float64)
}

pub fn is_exact(data_type: &T) -> bool {
    data_type.integer_range().is_some() || matches!(data_type, T::Decimal { .. } | T::Bit(_))
}

pub fn is_number(data_type: &T) -> bool {
    is_exact(data_type) || is_float(data_type)
}

pub fn is_dated(data_type: &T) -> bool {
    matches!(data_type, T::Date | T::Timestamp | T::Instant)
}

/// Gives values that stand in one place, as the results of a CASE do, the type that holds them all.
pub fn unify(values: Vec<Expr>, context: &Context) -> Result<(Vec<Expr>, T)> {
    let common = common_type(&values, |text| text.as_constant().is_some())?;
    Ok((values.into_iter().map(|value| coerce(value, &common, context)).collect::<Result<_>>()?, common))
}

/// The same for values that are only compared. Many tables keep dates as text, so any text meets a date.
pub fn make_comparable(values: Vec<Expr>, context: &Context) -> Result<Vec<Expr>> {
    let common = match common_type(&values, |_| true)? {
        common if common.is_nested() || common == T::Json => {
            return Err(Error::new(format!("values of {common} cannot be compared; compare their parts")));
        }
        common => common,
    };
    values.into_iter().map(|value| coerce(value, &common, context)).collect()
}

/// Like a CAST, but free where the values already read as those of the type.
pub fn coerce(value: Expr, data_type: &T, context: &Context) -> Result<Expr> {
    let reads_alike = match (&value.data_type, data_type) {
        (T::Int8 | T::Int16 | T::Int32, T::Int64) | (T::Varchar(_), T::Text) => true,
        (T::Decimal { precision, scale }, T::Decimal { precision: room, scale: wanted }) => {
            scale == wanted && precision <= room
        }
        _ => false,
    };
    if reads_alike { Ok(value) } else { cast(value, data_type, context) }
}

fn common_type(values: &[Expr], may_be_a_time: fn(&Expr) -> bool) -> Result<T> {
    let typed = Vec::from_iter(values.iter().filter(|value| !value.is_bare_null()));
    let Some(first) = typed.first() else { return Ok(T::Text) };
    let all = |test: &dyn Fn(&T) -> bool| typed.iter().all(|value| test(&value.data_type));
    let has = |data_type: &T| typed.iter().any(|value| value.data_type == *data_type);
    let all_or_text = |test: fn(&T) -> bool| {
        typed.iter().all(|value| test(&value.data_type) || value.data_type.is_text() && may_be_a_time(value))
    };
    Ok(if all(&T::is_text) {
        T::Text
    } else if all(&|other| *other == first.data_type) {
        first.data_type.clone()
    } else if all(&|integer| integer.widens_to(&T::Int64)) {
        T::Int64
    } else if let Some(digits) = typed.iter().map(|value| Digits::of(value)).collect::<Option<Vec<_>>>() {
        let widest = |a: Digits, b: Digits| Digits { whole: a.whole.max(b.whole), scale: a.scale.max(b.scale) };
        digits.into_iter().fold(Digits { whole: 0, scale: 0 }, widest).to_type()
    } else if all(&is_number) {
        T::Float64
    } else if all_or_text(is_dated) {
        // Text must not be cut to its date.
        let may_have_a_time = |text: &&Expr| {
            text.data_type.is_text() && text.as_constant().is_none_or(|text| text.to_string().contains(':'))
        };
        let plainest = if typed.iter().any(may_have_a_time) { T::Timestamp } else { T::Date };
        [T::Instant, T::Timestamp].into_iter().find(has).unwrap_or(plainest)
    } else if all_or_text(|time| *time == T::Time) {
        T::Time
    } else {
        let mut names = Vec::from_iter(typed.iter().map(|value| value.data_type.to_string()));
        names.sort();
        names.dedup();
        return Err(Error::new(format!("{} do not go together; CAST them to one type", names.join(" and "))));
    })
}
