//! The columns that `hdfswriter` writes, as `"name type"` in Hive's spelling.

use crate::datax::parse::param::Param;
use crate::datax::translate::mysql::tables::{is_a_name, unquoted};

const TYPES: &str =
    "tinyint smallint int bigint long float double decimal string varchar char boolean date timestamp binary";
/// Parquet's annotations, and its types where they have none.
const PARQUET_TYPES: [(&str, &str); 12] = [
    ("utf8", "string"),
    ("string", "string"),
    ("date", "date"),
    ("int_8", "tinyint"),
    ("int_16", "smallint"),
    ("int32", "int"),
    ("int64", "bigint"),
    ("int96", "timestamp"),
    ("float", "float"),
    ("double", "double"),
    ("boolean", "boolean"),
    ("binary", "binary"),
];

/// An entry of `column`.
pub fn listed(column: Param<'_>) -> Option<String> {
    let column = column.object("a column")?;
    let (name, param) = (column.required("name").and_then(Param::text), column.required("type")?);
    let written = param.word()?.to_lowercase().replace(' ', "");
    let is_sized = ["decimal(", "varchar(", "char("].iter().any(|start| written.starts_with(start));
    let hive_type = match if is_sized { written.as_str() } else { param.one_of(&Vec::from_iter(TYPES.split(' ')))? } {
        "long" => "bigint",
        "decimal" => "decimal(10,2)",
        "varchar" | "char" => "string",
        same => same,
    };
    Some(spelled(&unquoted(name?), hive_type))
}

/// Those of a `parquetSchema`, such as `message m { optional binary name (UTF8); }`.
pub fn in_schema(param: Param<'_>) -> Option<Vec<String>> {
    let body = param.word()?.split_once('{').and_then(|(_, rest)| rest.rsplit_once('}'));
    let (body, _) = body.or_else(|| param.refused("parquetSchema must have the form message NAME { FIELDS }"))?;
    let column = |(field, number): (&str, usize)| {
        parquet_field(field).or_else(|| {
            param.refused(format_args!(
                "field {number} of parquetSchema is nested, or of a type that is not supported; \
                 remove parquetSchema, and \"column\" gives the types"
            ))
        })
    };
    body.split(';').filter(|field| !field.trim().is_empty()).zip(1..).map(column).collect()
}

fn parquet_field(field: &str) -> Option<String> {
    let words =
        Vec::from_iter(field.split(|c: char| c.is_whitespace() || "(,)".contains(c)).filter(|word| !word.is_empty()));
    let [repetition, stored, rest @ ..] = &words[..] else { return None };
    let (name, annotation) = match rest {
        [_length, name, rest @ ..] if stored.eq_ignore_ascii_case("fixed_len_byte_array") => (name, rest),
        _ => rest.split_first()?,
    };
    let known = |word: &str| PARQUET_TYPES.iter().find(|(known, _)| known.eq_ignore_ascii_case(word));
    let hive_type = match annotation {
        _ if repetition.eq_ignore_ascii_case("repeated") => return None,
        [] => known(stored)?.1.to_owned(),
        [word] => known(word)?.1.to_owned(),
        [word, precision, scale] if word.eq_ignore_ascii_case("decimal") => format!("decimal({precision},{scale})"),
        _ => return None,
    };
    Some(spelled(name, &hive_type))
}

fn spelled(name: &str, hive_type: &str) -> String {
    match is_a_name(name) && !name.contains(['.', '`', '$']) {
        true => format!("{name} {hive_type}"),
        false => format!("`{}` {hive_type}", name.replace('`', "``")),
    }
}
