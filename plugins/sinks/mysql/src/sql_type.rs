//! Reads a column's type as `information_schema.COLUMNS.COLUMN_TYPE` spells it.

use rowferry_sdk::TargetColumn;

use crate::target::Target;
use crate::target::binary::{Binary, Spatial};
use crate::target::calendar::{Calendar, CalendarKind};
use crate::target::decimal::FixedPoint;
use crate::target::float::{Float, Width};
use crate::target::integer::{Integer, Year};
use crate::target::json::Json;
use crate::target::members::Members;
use crate::target::text::{Length, Text};
use crate::target::time::TimeSpan;

/// What the column holds. None for a type that cannot be written, such as a vector.
pub fn target(column: &TargetColumn, time_zone: &str) -> Option<Box<dyn Target>> {
    let sql_type = column.sql_type.trim();
    let (name, rest) = sql_type.split_at(sql_type.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(sql_type.len()));
    let name = name.to_ascii_lowercase();
    if name == "enum" || name == "set" {
        return Some(Box::new(Members::new(members(rest)?, name == "set")));
    }

    let rest = rest.split("/*").next()?.to_ascii_lowercase();
    let (sizes, attributes) = sizes(&rest)?;
    let is_unsigned = attributes.split_whitespace().any(|word| word == "unsigned" || word == "zerofill");
    let character_set = column.property("character-set").unwrap_or("utf8mb4");
    let fraction_digits = || u32::try_from(sizes.first().copied().unwrap_or(0)).ok().filter(|&digits| digits <= 6);
    let calendar = |kind| Some(Calendar::new(kind, fraction_digits()?, time_zone));

    Some(match (name.as_str(), &sizes[..]) {
        // An integer's size is only a display width.
        ("tinyint" | "boolean" | "bool", _) => Box::new(Integer::new(8, is_unsigned)),
        ("smallint", _) => Box::new(Integer::new(16, is_unsigned)),
        ("mediumint", _) => Box::new(Integer::new(24, is_unsigned)),
        ("int" | "integer", _) => Box::new(Integer::new(32, is_unsigned)),
        ("bigint", _) => Box::new(Integer::new(64, is_unsigned)),
        ("bit", &[bits @ 1..=64]) => Box::new(Integer::bit_field(bits as u8)),
        ("year", [] | [4]) => Box::new(Year),
        ("decimal", &[precision @ 1..=65, scale]) if scale <= precision => {
            Box::new(FixedPoint { precision: precision as u8, scale: scale as u8, is_unsigned })
        }
        ("float" | "double", sizes) => {
            let digits = match *sizes {
                [] => None,
                [precision @ ..=255, scale] if scale <= precision => Some((precision as u8, scale as u8)),
                _ => return None,
            };
            Box::new(Float { width: if name == "float" { Width::Single } else { Width::Double }, digits, is_unsigned })
        }
        ("char", &[length]) => Box::new(Text::fixed(length, character_set)),
        ("varchar", &[length]) => Box::new(Text::new(Length::Characters(length), character_set)),
        ("tinytext" | "text" | "mediumtext" | "longtext", _) => {
            Box::new(Text::new(Length::Bytes(large_object_bytes(&name)), character_set))
        }
        ("uuid" | "inet4" | "inet6", []) => Box::new(Text::PARSED_BY_SERVER),
        ("binary", &[length]) => Box::new(Binary { lengths: length..=length }),
        ("varbinary", &[length]) => Box::new(Binary { lengths: 0..=length }),
        ("tinyblob" | "blob" | "mediumblob" | "longblob", _) => {
            Box::new(Binary { lengths: 0..=large_object_bytes(&name) })
        }
        ("geometry" | "point" | "linestring" | "polygon" | "geometrycollection" | "geomcollection", [])
        | ("multipoint" | "multilinestring" | "multipolygon", []) => Box::new(Spatial),
        ("date", []) => Box::new(calendar(CalendarKind::Date)?),
        ("datetime", _) => Box::new(calendar(CalendarKind::DateTime)?),
        ("timestamp", _) => Box::new(calendar(CalendarKind::Timestamp)?),
        ("time", _) => Box::new(TimeSpan::new(fraction_digits()?)),
        ("json", []) => Box::new(Json),
        _ => return None,
    })
}

fn large_object_bytes(name: &str) -> usize {
    match name {
        "tinytext" | "tinyblob" => 0xff,
        "text" | "blob" => 0xffff,
        "mediumtext" | "mediumblob" => 0xff_ffff,
        _ => 0xffff_ffff,
    }
}

/// Reads the `(19,4)` that text may start with, and gives what follows.
fn sizes(text: &str) -> Option<(Vec<usize>, &str)> {
    let Some(inside) = text.strip_prefix('(') else { return Some((Vec::new(), text)) };
    let (sizes, rest) = inside.split_once(')')?;
    Some((sizes.split(',').map(|size| size.trim().parse().ok()).collect::<Option<_>>()?, rest))
}

/// Reads `('a','it''s','back\\slash')`.
fn members(text: &str) -> Option<Vec<String>> {
    let mut chars = text.strip_prefix('(')?.chars().peekable();
    let mut members = Vec::new();
    loop {
        chars.next_if_eq(&'\'')?;
        let mut member = String::new();
        loop {
            member.push(match chars.next()? {
                '\'' if chars.next_if_eq(&'\'').is_none() => break,
                '\\' => match chars.next()? {
                    '0' => '\0',
                    'n' => '\n',
                    'r' => '\r',
                    escaped => escaped,
                },
                plain => plain,
            });
        }
        members.push(member);
        match chars.next()? {
            ',' => {}
            ')' => return Some(members),
            _ => return None,
        }
    }
}
