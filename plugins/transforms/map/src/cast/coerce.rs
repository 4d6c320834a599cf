//! Which types go together without a CAST.

use rowferry_sdk::{Context, DataType as T, Error, Result, Value};

use super::spelling::Spellings;
use crate::cast::{self, cast};
use crate::expression::{Call, Expr};
use crate::values::exact::Digits;
use crate::values::{common_integer, is_dated, is_number};

/// Gives values that stand in one place, as the results of a CASE do, the type that holds them all.
pub fn unify(values: Vec<Expr>, context: &Context) -> Result<(Vec<Expr>, T)> {
    let common = common_type(&values, |text| text.as_constant().is_some())?;
    let all_fit_hive = values.iter().all(|value| Digits::of_type(&value.data_type).is_none_or(Digits::fit_hive));
    let common = match Digits::of_type(&common) {
        Some(digits) if all_fit_hive && !digits.fit_hive() => digits.cut_to_hive(0).to_type(),
        _ if !meets_text_unchanged(&values, &common) => T::Text,
        _ => common,
    };
    let fit = |value: Expr| match (&value.data_type, &common) {
        (T::Decimal { scale: given, .. }, &T::Decimal { scale, .. }) if *given > scale => Call::new([value], context)
            .strict(common.clone(), move |row| {
                let cut = row.exact(0).with_scale(scale);
                Ok(Value::Decimal(cut.ok_or("38 digits cannot hold all the choices; CAST them to one type")?))
            }),
        _ => coerce(value, &common, context),
    };
    Ok((values.into_iter().map(fit).collect::<Result<_>>()?, common))
}

/// Hive makes text of times that are chosen or sought among text. That shows unless all are spelled alike.
fn meets_text_unchanged(values: &[Expr], common: &T) -> bool {
    let is_spelled_so = |text: &str| Value::parse(text, common).is_some_and(|time| time.to_string() == text);
    let is_alike = |value: &Expr| match value.as_constant() {
        Some(Value::Text(text)) => is_spelled_so(text),
        _ => value.is_bare_null() || value.data_type == *common,
    };
    let has_text = values.iter().any(|value| value.data_type.is_text() && !value.is_bare_null());
    !has_text || !matches!(common, T::Date | T::Timestamp) || values.iter().all(is_alike)
}

/// Gives one type to values that are only compared. Many tables keep dates as text, so any text meets a date.
pub fn make_comparable(values: Vec<Expr>, context: &Context) -> Result<(Vec<Expr>, T)> {
    let common = match common_type(&values, |_| true)? {
        common if common.is_nested() || common == T::Json => {
            return Err(Error::new(format!("values of {common} cannot be compared; compare their parts")));
        }
        common => common,
    };
    let convert = |value: Expr| match common {
        // Hive 1.2 compares such text as text, which puts it in order with or without seconds.
        T::Timestamp | T::Instant => cast::read(value, &common, Spellings::Day, context),
        _ => coerce(value, &common, context),
    };
    Ok((values.into_iter().map(convert).collect::<Result<_>>()?, common))
}

/// The same for IN and CASE, which seek the first value among the others.
pub fn make_seekable(values: Vec<Expr>, context: &Context) -> Result<Vec<Expr>> {
    if !meets_text_unchanged(&values, &common_type(&values, |_| true)?) {
        return Err(Error::new("here Hive would compare the times as text; CAST the text, or spell it out in full"));
    }
    make_comparable(values, context).map(|(values, _)| values)
}

/// Like a CAST, but free where the values already read as those of the type.
pub fn coerce(value: Expr, data_type: &T, context: &Context) -> Result<Expr> {
    let reads_alike = match (&value.data_type, data_type) {
        (T::Int8 | T::Int16 | T::Int32, T::Int16 | T::Int32 | T::Int64) => value.data_type.widens_to(data_type),
        (T::Varchar(_), T::Text) => true,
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
    } else if let Some(integer) = common_integer(typed.iter().map(|value| &value.data_type)) {
        integer
    } else if let Some(digits) = typed.iter().map(|value| Digits::of_type(&value.data_type)).collect::<Option<Vec<_>>>()
    {
        let widest = |a: Digits, b: Digits| Digits { whole: a.whole.max(b.whole), scale: a.scale.max(b.scale) };
        digits.into_iter().fold(Digits::default(), widest).to_type()
    } else if all(&is_number) {
        if has(&T::Float64) { T::Float64 } else { T::Float32 }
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
