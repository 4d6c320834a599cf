//! Values on their way into JavaScript and back. None loses a digit on either.

use rowferry_sdk::{Column, DataType as T, Invalid, Nested, Timestamp, Value, zones};
use rquickjs_core::convert::Coerced;
use rquickjs_core::function::{Constructor, This};
use rquickjs_core::{self as js, Array, BigInt, Ctx, Function, IntoJs, Object, TypedArray};
use serde_json::Value as Json;

use crate::settings::Params;

/// Above it, doubles skip integers.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// Digits past the fifteenth come from the double's own rounding, as in 19.99 * 100.
fn has_noise(number: f64) -> bool {
    number.fract() != 0.0 && format!("{number:.*e}", f64::DIGITS as usize - 1).parse() != Ok(number)
}

pub fn to_js<'js>(ctx: &Ctx<'js>, value: Value<'_>) -> js::Result<js::Value<'js>> {
    let number = |number: f64| Ok(js::Value::new_number(ctx.clone(), number));
    match value {
        Value::Null => Ok(js::Value::new_null(ctx.clone())),
        Value::Boolean(truth) => truth.into_js(ctx),
        Value::Int(small) if small.unsigned_abs() <= MAX_SAFE_INTEGER => number(small as f64),
        Value::UInt(small) | Value::Bit(small) if small <= MAX_SAFE_INTEGER => number(small as f64),
        Value::Int(large) => BigInt::from_i64(ctx.clone(), large)?.into_js(ctx),
        Value::UInt(large) | Value::Bit(large) => BigInt::from_u64(ctx.clone(), large)?.into_js(ctx),
        Value::Float32(float) => Ok(js::Value::new_float(ctx.clone(), float.into())),
        Value::Float64(float) => Ok(js::Value::new_float(ctx.clone(), float)),
        Value::Decimal(_) => ctx.globals().get::<_, Constructor>("Decimal")?.construct((value.to_string(),)),
        Value::Text(text) | Value::Json(text) => text.into_js(ctx),
        Value::Binary(bytes) => TypedArray::<u8>::new_copy(ctx.clone(), bytes)?.into_js(ctx),
        Value::Date(_) | Value::Time(_) | Value::Timestamp(_) | Value::Instant(_) => value.to_string().into_js(ctx),
        Value::Nested(Nested::List { items, rows }) => {
            let array = Array::new(ctx.clone())?;
            rows.enumerate().try_for_each(|(index, row)| array.set(index, to_js(ctx, items.get(row))?))?;
            array.into_js(ctx)
        }
        Value::Nested(Nested::Map { keys, values, rows }) => {
            let entries = rows.clone().map(|row| (keys.get(row).to_string(), to_js(ctx, values.get(row))));
            let map = object(ctx, entries)?;
            if rows.clone().any(|row| keys.is_null(row)) || map.keys::<js::Atom>().count() < rows.len() {
                return Err(js::Exception::throw_message(
                    ctx,
                    "the map has a NULL key or a key twice, unlike an object",
                ));
            }
            map.into_js(ctx)
        }
        Value::Nested(Nested::Struct { fields, members, row }) => {
            let members =
                fields.iter().zip(members).map(|(field, member)| (field.name.clone(), to_js(ctx, member.get(row))));
            object(ctx, members)?.into_js(ctx)
        }
        Value::Nested(Nested::Union { tag, variant, row }) => {
            let members = [("tag", Value::UInt(tag.into())), ("value", variant.get(row))];
            object(ctx, members.into_iter().map(|(name, value)| (name.into(), to_js(ctx, value))))?.into_js(ctx)
        }
    }
}

/// Unlike JSON.parse, it keeps every digit of a large integer.
pub fn params_to_js<'js>(ctx: &Ctx<'js>, params: &Params) -> js::Result<Object<'js>> {
    fn convert<'js>(ctx: &Ctx<'js>, param: &Json) -> js::Result<js::Value<'js>> {
        let integer = param.as_i64().map(Value::Int).or(param.as_u64().map(Value::UInt));
        match (param, integer) {
            (_, Some(integer)) => to_js(ctx, integer),
            (Json::Object(members), _) => params_to_js(ctx, members)?.into_js(ctx),
            (Json::Array(items), _) => {
                items.iter().map(|item| convert(ctx, item)).collect::<js::Result<Vec<_>>>()?.into_js(ctx)
            }
            _ => ctx.json_parse(param.to_string()),
        }
    }
    object(ctx, params.iter().map(|(name, param)| (name.clone(), convert(ctx, param))))
}

/// Defined rather than assigned, so that a key such as `__proto__` stays data.
fn object<'js>(
    ctx: &Ctx<'js>,
    members: impl Iterator<Item = (String, js::Result<js::Value<'js>>)>,
) -> js::Result<Object<'js>> {
    let object = Object::new(ctx.clone())?;
    for (name, value) in members {
        object.prop(name, js::object::Property::from(value?).writable().enumerable().configurable())?;
    }
    Ok(object)
}

/// The outer error is the script's exception, and the inner one says why the value does not fit.
type Converted<T = ()> = js::Result<Result<T, String>>;

type Take<'a> = &'a mut dyn FnMut(Value<'_>) -> Result<(), Invalid>;

pub fn from_js(value: &js::Value<'_>, data_type: &T, take: Take<'_>) -> Converted {
    let mut give = |converted: Option<Value<'_>>| {
        Ok(converted.and_then(|converted| take(converted).ok()).ok_or_else(|| mismatch(value, data_type)))
    };
    if value.is_null() || value.is_undefined() {
        give(Some(Value::Null))
    } else if let Some(text) = value.as_string() {
        let text = text.to_string()?;
        check_clock(value.ctx(), &text, data_type)?;
        give(parse(&text, data_type))
    } else if *data_type == T::Json {
        let strictly: Function = value.ctx().globals().get("__refuseLoss")?;
        let json =
            value.ctx().json_stringify_replacer(value.clone(), strictly)?.map(|json| json.to_string()).transpose()?;
        give(json.as_deref().map(Value::Json))
    } else if let Some(truth) = value.as_bool() {
        give(Some(Value::Boolean(truth)))
    } else if let Some(number) = value.as_number() {
        match data_type {
            T::Float32 => {
                give(Some(Value::Float32(number as f32)).filter(|_| (number as f32).is_finite() == number.is_finite()))
            }
            T::Float64 => give(Some(Value::Float64(number))),
            T::Int8 | T::Int16 | T::Int32 | T::Int64 if value.is_int() => give(Some(Value::Int(number as i64))),
            _ if number.abs() > MAX_SAFE_INTEGER as f64 || has_noise(number) || data_type.is_text() => give(None),
            _ => give(Value::parse(&(number + 0.0).to_string(), data_type)),
        }
    } else if value.is_big_int() && !data_type.is_text() && !matches!(data_type, T::Float32 | T::Float64) {
        give(Value::parse(&value.get::<Coerced<String>>()?, data_type))
    } else if let Some(bytes) = value.as_object().filter(|object| object.is_typed_array::<u8>()) {
        let bytes =
            (0..bytes.get::<_, u32>("length")?).map(|index| bytes.get(index)).collect::<js::Result<Vec<u8>>>()?;
        give(Some(Value::Binary(&bytes)))
    } else if let Some(object) = value.as_object() {
        match object.get::<_, js::Value>("toJSON")?.into_function() {
            Some(to_json) if !data_type.is_nested() => {
                let text = spelling(&to_json, value)?;
                check_clock(value.ctx(), text.as_deref().unwrap_or_default(), data_type)?;
                give(text.as_deref().and_then(|text| parse(text, data_type)))
            }
            _ => Ok(nested(object, data_type, take)?
                .and_then(|fits| fits.then_some(()).ok_or_else(|| mismatch(value, data_type)))),
        }
    } else {
        give(None)
    }
}

/// Of a Decimal or a Date. An invalid Date has none.
fn spelling<'js>(to_json: &Function<'js>, value: &js::Value<'js>) -> js::Result<Option<String>> {
    to_json.call((This(value.clone()),))
}

/// A timestamp has no zone. Where the job's clock is not UTC, a time in UTC could be meant by either.
fn check_clock(ctx: &Ctx<'_>, text: &str, data_type: &T) -> js::Result<()> {
    let Some(time) = text.strip_suffix('Z').filter(|_| *data_type == T::Timestamp).and_then(Timestamp::parse) else {
        return Ok(());
    };
    let zone: String = ctx.globals().get("__zone")?;
    if zones::offsets_at_instants(&zone, &[time.seconds]).is_ok_and(|offsets| offsets == [0]) {
        return Ok(());
    }
    let advice = "make the column a timestamp with local time zone, or give text with no Z";
    Err(js::Exception::throw_message(ctx, &format!("this time is in UTC, but the job's zone is {zone}; {advice}")))
}

/// Also reads what a Date gives, which is a time in UTC, and a whole decimal as an integer.
fn parse<'a>(text: &'a str, data_type: &T) -> Option<Value<'a>> {
    Value::parse(text, data_type).or_else(|| {
        let time = || Timestamp::parse(text.strip_suffix('Z')?);
        match data_type {
            T::Timestamp => time().map(Value::Timestamp),
            T::Date => time()?.date().filter(|date| Some(date.midnight()) == time()).map(Value::Date),
            _ => {
                let (whole, fraction) = text.split_once('.').filter(|_| data_type.integer_range().is_some())?;
                Value::parse(whole, data_type).filter(|_| fraction.bytes().all(|digit| digit == b'0'))
            }
        }
    })
}

fn mismatch(value: &js::Value<'_>, data_type: &T) -> String {
    let advice = match (value.as_number(), data_type) {
        (_, text) if text.is_text() => "; make it text with String()",
        (Some(number), _) if number.abs() > MAX_SAFE_INTEGER as f64 => {
            "; a number this large is inexact, so use BigInt"
        }
        (Some(_), T::Decimal { .. }) => "; round it with toFixed(), or use Decimal",
        (None, T::Date) if value.is_object() => "; a Date must be at midnight in UTC",
        _ => "",
    };
    format!("the script's value does not fit {data_type}{advice}")
}

fn column<'js>(values: impl Iterator<Item = js::Result<js::Value<'js>>>, data_type: &T) -> Converted<Column> {
    let mut column = Column::empty(data_type.clone());
    for value in values {
        if let Err(reason) = from_js(&value?, data_type, &mut |value| column.push(value))? {
            return Ok(Err(reason));
        }
    }
    Ok(Ok(column))
}

/// False if the object has another shape than the type.
fn nested(object: &Object<'_>, data_type: &T, take: Take<'_>) -> Converted<bool> {
    let mut give = |nested: Nested<'_>| take(Value::Nested(nested)).is_ok();
    let member = |name: &str, data_type| column(std::iter::once(object.get(name)), data_type);
    // Or a Map, whose entries are no properties, would pass for an empty object.
    let is_plain = || {
        let usual = Object::new(object.ctx().clone())?.get_prototype();
        js::Result::Ok(object.get_prototype().is_none_or(|prototype| Some(prototype) == usual))
    };
    Ok(match (data_type, object.as_array()) {
        (T::List(item), Some(array)) => {
            column(array.iter(), item)?.map(|items| give(Nested::List { items: &items, rows: 0..items.len() }))
        }
        _ if !is_plain()? => Ok(false),
        (T::Map(key, value), _) => {
            let keys = object.keys::<String>().map(|key| key?.into_js(object.ctx()));
            let (keys, values) = (column(keys, key)?, column(object.values(), value)?);
            keys.and_then(|keys| Ok(give(Nested::Map { keys: &keys, values: &values?, rows: 0..keys.len() })))
        }
        (T::Struct(fields), _) => {
            let names = object.keys::<String>().collect::<js::Result<Vec<_>>>()?;
            let has_strangers = names.iter().any(|name| fields.iter().all(|field| field.name != *name));
            let members = fields.iter().map(|field| member(&field.name, &field.data_type));
            let members = members.collect::<Converted<Vec<_>>>()?;
            members.map(|members| !has_strangers && give(Nested::Struct { fields, members: &members, row: 0 }))
        }
        (T::Union(variants), _) => {
            let tag = object.get::<_, u8>("tag")?;
            let Some(data_type) = variants.get(usize::from(tag)) else { return Ok(Ok(false)) };
            member("value", data_type)?.map(|variant| give(Nested::Union { tag, variant: &variant, row: 0 }))
        }
        _ => Ok(false),
    })
}
