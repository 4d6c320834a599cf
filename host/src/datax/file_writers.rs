//! `hdfswriter` and `txtfilewriter`.

use serde_json::Map;

use super::draft::Draft;
use super::file_readers::{csv_quoting, encoding, local_path};
use super::given::{Given, Object};
use super::hadoop;
use super::translation::Context;

const MODES: [(&str, &str); 3] = [("append", "append"), ("nonConflict", "create"), ("truncate", "overwrite")];
/// With the extension that `hdfswriter` gives.
const TEXT_COMPRESSIONS: [(&str, (&str, &str)); 3] =
    [("none", ("none", "")), ("gzip", ("gzip", "gz")), ("bzip2", ("bzip2", "bz2"))];
const ORC_COMPRESSIONS: [(&str, &str); 3] = [("none", "none"), ("snappy", "snappy"), ("zlib", "zlib")];
const PARQUET_COMPRESSIONS: [(&str, &str); 6] = [
    ("none", "none"),
    ("uncompressed", "none"),
    ("snappy", "snappy"),
    ("gzip", "gzip"),
    ("zstd", "zstd"),
    ("lz4", "lz4"),
];
const TYPES: [(&str, &str); 15] = [
    ("tinyint", "tinyint"),
    ("smallint", "smallint"),
    ("int", "int"),
    ("bigint", "bigint"),
    ("long", "bigint"),
    ("float", "float"),
    ("double", "double"),
    ("decimal", "decimal(10,2)"),
    ("string", "string"),
    ("varchar", "string"),
    ("char", "string"),
    ("boolean", "boolean"),
    ("date", "date"),
    ("timestamp", "timestamp"),
    ("binary", "binary"),
];

pub fn hdfs(parameters: &Object<'_>, context: &mut Context<'_>) -> Option<Draft> {
    let formats = ["text", "orc", "parquet"].map(|format| (format, format));
    let format = parameters.required("fileType").and_then(|given| given.choice(&formats));
    let mut draft = Draft::of(format.unwrap_or_default(), parameters.line());
    let file_system = parameters.required("defaultFS");
    draft.take("path", parameters.required("path"), |path| hadoop::locate(path, file_system?));
    add_files(parameters, &mut draft);
    for column in parameters.required("column").into_iter().flat_map(Given::list) {
        output_column(column).map(|spelling| context.transformer.push("output", spelling, column.line()));
    }

    parameters.pass_over(&["fieldDelimiter", "nullFormat", "encoding", "parquetSchema", "parquetUtcTimestamp"]);
    let compress = parameters.get("compress");
    match format? {
        "text" => hive_text(parameters, &mut draft),
        binary => {
            let choices = if binary == "orc" { &ORC_COMPRESSIONS[..] } else { &PARQUET_COMPRESSIONS };
            draft.imply("compression", "none");
            draft.take("compression", compress, |given| given.choice(choices));
        }
    }
    if format == Some("parquet") {
        parameters.get("parquetSchema").inspect(|given| {
            given.refuse("parquetSchema is not supported; remove it, and give its names and types in \"column\"");
        });
        parameters.on("parquetUtcTimestamp").inspect(|given| {
            given.refuse("parquetUtcTimestamp is not supported; remove it, and set common.column.timeZone to UTC");
        });
    }
    hadoop::add_cluster(&mut draft, parameters, context);
    Some(draft)
}

fn add_files(parameters: &Object<'_>, draft: &mut Draft) {
    draft.take("file_name", parameters.required("fileName"), Given::text);
    draft.imply("extension", "");
    draft.take("mode", parameters.required("writeMode"), |given| given.choice(&MODES));
    draft.imply("allow_empty", true);
}

fn output_column(column: Given<'_>) -> Option<String> {
    let column = column.object("a column")?;
    let (name, given) = (column.required("name").and_then(Given::text), column.required("type")?);
    let written = given.word()?.to_lowercase().replace(' ', "");
    let is_sized = ["decimal(", "varchar(", "char("].iter().any(|start| written.starts_with(start));
    let hive_type = if is_sized { &written } else { given.choice(&TYPES)? };
    let name = name?.trim().trim_matches('`');
    let is_plain = super::tables::is_a_name(name) && !name.contains('.');
    Some(if is_plain { format!("{name} {hive_type}") } else { format!("`{name}` {hive_type}") })
}

fn hive_text(parameters: &Object<'_>, draft: &mut Draft) {
    draft.imply("dialect", "hive");
    let delimiter = parameters.get_even_blank("fieldDelimiter").or_else(|| parameters.required("fieldDelimiter"));
    draft.take("delimiter", delimiter, Given::text);
    draft.take("null", parameters.get_even_blank("nullFormat"), |given| given.text().filter(|null| *null != "\\N"));
    if let Some(given) = parameters.get("encoding").filter(|given| encoding(*given).is_some()) {
        given.warn("hdfswriter's text is UTF-8 whatever encoding says, as in DataX");
    }
    let Some(given) = parameters.get("compress") else { return };
    if let Some((compression, extension)) = given.choice(&TEXT_COMPRESSIONS) {
        draft.set("compression", compression, given);
        draft.set("extension", extension, given);
    }
}

pub fn local(parameters: &Object<'_>, context: &mut Context<'_>) -> Option<Draft> {
    let mut draft = Draft::of("text", parameters.line());
    draft.take("path", parameters.required("path"), local_path);
    add_files(parameters, &mut draft);
    draft.imply("dialect", "plain");
    draft.take("dialect", parameters.get("fileFormat"), |given| given.choice(&[("text", "plain"), ("csv", "csv")]));
    draft.imply("delimiter", ",");
    draft.take("delimiter", parameters.get_even_blank("fieldDelimiter"), Given::text);
    draft.imply("null", "null");
    draft.take("null", parameters.get_even_blank("nullFormat"), Given::text);
    draft.imply("header", false);
    draft.take("header", parameters.get("header"), |given| Some(given.texts()));
    draft.take("line_end", parameters.get_even_blank("lineDelimiter"), |given| given.text().filter(|end| *end != "\n"));
    draft.take("encoding", parameters.get("encoding"), encoding);
    draft.take("compression", parameters.get("compress"), |given| Some(given.choice(&TEXT_COMPRESSIONS)?.0));
    if let Some(config) = parameters.get("csvWriterConfig").filter(|_| draft.values["dialect"] == "csv") {
        config.object(config.key).inspect(|config| csv_config(config, &mut draft));
    }

    let mut text = Map::new();
    let formats = [parameters.get("dateFormat"), parameters.get("format")];
    text.extend(
        formats.into_iter().flatten().find_map(Given::text).map(|format| ("date_format".into(), format.into())),
    );
    let is_base64 =
        parameters.get("byteEncoding").and_then(Given::word).is_some_and(|name| name.eq_ignore_ascii_case("base64"));
    text.extend(is_base64.then(|| ("bytes".into(), "base64".into())));
    context.transformer.set("output_text", text, formats.into_iter().flatten().next().unwrap_or(parameters.whole));
    Some(draft)
}

fn csv_config(config: &Object<'_>, draft: &mut Draft) {
    config.pass_over(&["comment"]);
    csv_quoting(config, draft);
    if draft.values.get("quote").is_some_and(|quote| quote == "") {
        draft.values.shift_remove("quote");
        draft.imply("dialect", "plain");
    }
    draft.take("line_end", config.get_even_blank("recordDelimiter"), Given::text);
    config.on("forceQualifier").inspect(|given| {
        given.refuse("forceQualifier is not supported; remove it, and fields are quoted where they need it");
    });
}
