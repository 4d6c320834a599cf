//! `hdfswriter` and `txtfilewriter`.

use serde_json::Map;

use super::readers::{csv_quoting, encoding, local_path};
use super::{add_cluster, hive_columns, locate};
use crate::datax::parse::param::{Given, Object};
use crate::datax::translate::Context;
use crate::datax::translate::builder::Draft;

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

pub fn hdfs(parameters: &Object<'_>, context: &mut Context<'_>) -> Option<Draft> {
    let formats = ["text", "orc", "parquet"].map(|format| (format, format));
    let format = parameters.required("fileType").and_then(|given| given.choice(&formats));
    let mut draft = Draft::of(format.unwrap_or_default(), parameters.line());
    let file_system = parameters.required("defaultFS");
    draft.take("path", parameters.required("path"), |path| locate(path, file_system?));
    add_files(parameters, &mut draft, context);
    add_columns(parameters, format == Some("parquet"), context);

    parameters.pass_over(&["fieldDelimiter", "nullFormat", "encoding", "parquetSchema", "parquetUtcTimestamp"]);
    let compress = parameters.get("compress");
    match format? {
        "text" => hive_text(parameters, &mut draft),
        binary => {
            let choices = if binary == "orc" { &ORC_COMPRESSIONS[..] } else { &PARQUET_COMPRESSIONS };
            draft.imply("compression", "none");
            draft.take("compression", compress, |given| given.choice(choices));
            // Java's, in which DataX counts the days before 1582.
            draft.imply("calendar", "hybrid");
        }
    }
    // Moved to UTC, as DataX stores them: Hive and Spark then show the same time.
    if format == Some("parquet") && parameters.on("parquetUtcTimestamp").is_none() {
        draft.imply("timestamps", "int96_utc");
    }
    add_cluster(&mut draft, parameters, context);
    Some(draft)
}

fn add_files(parameters: &Object<'_>, draft: &mut Draft, context: &mut Context<'_>) {
    draft.take("file_name", parameters.required("fileName"), Given::text);
    draft.imply("match_prefix", true);
    draft.imply("extension", "");
    draft.take("mode", parameters.required("writeMode"), |given| given.choice(&MODES));
    context.deletes = draft.values.get("mode").is_some_and(|mode| mode == "overwrite");
    draft.imply("allow_empty", true);
}

fn add_columns(parameters: &Object<'_>, is_parquet: bool, context: &mut Context<'_>) {
    let listed = parameters.required("column").into_iter().flat_map(Given::list);
    let columns: Vec<_> = match parameters.get("parquetSchema").filter(|_| is_parquet) {
        Some(schema) => hive_columns::in_schema(schema).into_iter().flatten().map(|column| (column, schema)).collect(),
        None => listed.filter_map(|given| Some((hive_columns::listed(given)?, given))).collect(),
    };
    for (column, given) in columns {
        context.transformer.push("output", column, given.line());
    }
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
    add_files(parameters, &mut draft, context);
    draft.imply("dialect", "plain");
    draft.take("dialect", parameters.get("fileFormat"), |given| given.choice(&[("text", "plain"), ("csv", "csv")]));
    draft.take("delimiter", parameters.get_even_blank("fieldDelimiter"), Given::text);
    draft.imply("null", "null");
    draft.take("null", parameters.get_even_blank("nullFormat"), Given::text);
    draft.take("header", parameters.get("header"), |given| Some(given.texts()));
    if draft.values["dialect"] == "csv" && !draft.has("header") {
        draft.imply("header", false);
    }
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
