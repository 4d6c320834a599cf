//! `hdfswriter` and `txtfilewriter`.

use serde_json::Map;

use super::readers::{csv_quoting, encoding, local_path};
use super::{add_cluster, hive_columns, locate};
use crate::datax::parse::param::{Object, Param};
use crate::datax::translate::{builder::SectionBuilder, context::Context};

const MODES: [(&str, &str); 3] = [("append", "append"), ("nonConflict", "create"), ("truncate", "overwrite")];
/// With the extension that `hdfswriter` gives.
const TEXT_COMPRESSIONS: [(&str, (&str, &str)); 3] =
    [("none", ("none", "")), ("gzip", ("gzip", "gz")), ("bzip2", ("bzip2", "bz2"))];

pub fn hdfs(parameters: &Object<'_>, context: &mut Context) -> Option<SectionBuilder> {
    let format = parameters.required("fileType").and_then(|param| param.one_of(&["text", "orc", "parquet"]));
    let mut section = SectionBuilder::of(format.unwrap_or_default(), parameters.line());
    let file_system = parameters.required("defaultFS");
    section.take("path", parameters.required("path"), |path| locate(path, file_system?));
    add_files(parameters, &mut section, context);
    add_columns(parameters, format == Some("parquet"), context);

    parameters.ignore(&["fieldDelimiter", "nullFormat", "encoding", "parquetSchema", "parquetUtcTimestamp"]);
    let compress = parameters.get("compress");
    match format? {
        "text" => hive_text(parameters, &mut section),
        binary => {
            let choices: &[_] = if binary == "orc" {
                &["none", "snappy", "zlib"]
            } else {
                &["none", "uncompressed", "snappy", "gzip", "zstd", "lz4"]
            };
            section.insert("compression", "none");
            section.take("compression", compress, |param| Some(param.one_of(choices)?.replace("uncompressed", "none")));
            // Java's, in which DataX counts the days before 1582.
            section.insert("calendar", "hybrid");
        }
    }
    // Moved to UTC, as DataX stores them: Hive and Spark then show the same time.
    if format == Some("parquet") && parameters.on("parquetUtcTimestamp").is_none() {
        section.insert("timestamps", "int96_utc");
    }
    add_cluster(&mut section, parameters, context);
    Some(section)
}

fn add_files(parameters: &Object<'_>, section: &mut SectionBuilder, context: &mut Context) {
    section.take("file_name", parameters.required("fileName"), Param::text);
    section.insert("match_prefix", true);
    section.insert("extension", "");
    section.take("mode", parameters.required("writeMode"), |param| param.choice(&MODES));
    context.deletes = section.values.get("mode").is_some_and(|mode| mode == "overwrite");
    section.insert("allow_empty", true);
}

fn add_columns(parameters: &Object<'_>, is_parquet: bool, context: &mut Context) {
    let listed = parameters.required("column").into_iter().flat_map(Param::list);
    let columns: Vec<_> = match parameters.get("parquetSchema").filter(|_| is_parquet) {
        Some(schema) => hive_columns::in_schema(schema).into_iter().flatten().map(|column| (column, schema)).collect(),
        None => listed.filter_map(|param| Some((hive_columns::listed(param)?, param))).collect(),
    };
    for (column, param) in columns {
        context.transformer.push("output", column, param.line());
    }
}

fn hive_text(parameters: &Object<'_>, section: &mut SectionBuilder) {
    section.insert("dialect", "hive");
    let delimiter = parameters.get_even_blank("fieldDelimiter").or_else(|| parameters.required("fieldDelimiter"));
    section.take("delimiter", delimiter, Param::text);
    section.take("null", parameters.get_even_blank("nullFormat"), |param| param.text().filter(|null| *null != "\\N"));
    if let Some(param) = parameters.get("encoding").filter(|param| encoding(*param).is_some()) {
        param.warn("hdfswriter's text is UTF-8 whatever encoding says, as in DataX");
    }
    let Some(param) = parameters.get("compress") else { return };
    if let Some((compression, extension)) = param.choice(&TEXT_COMPRESSIONS) {
        section.set("compression", compression, param);
        section.set("extension", extension, param);
    }
}

pub fn local(parameters: &Object<'_>, context: &mut Context) -> Option<SectionBuilder> {
    let mut section = SectionBuilder::of("text", parameters.line());
    section.take("path", parameters.required("path"), local_path);
    add_files(parameters, &mut section, context);
    section.insert("dialect", "plain");
    section.take("dialect", parameters.get("fileFormat"), |param| param.choice(&[("text", "plain"), ("csv", "csv")]));
    section.take("delimiter", parameters.get_even_blank("fieldDelimiter"), Param::text);
    section.insert("null", "null");
    section.take("null", parameters.get_even_blank("nullFormat"), Param::text);
    section.take("header", parameters.get("header"), |param| Some(param.texts()));
    if section.values["dialect"] == "csv" && !section.has("header") {
        section.insert("header", false);
    }
    section
        .take("line_end", parameters.get_even_blank("lineDelimiter"), |param| param.text().filter(|end| *end != "\n"));
    section.take("encoding", parameters.get("encoding"), encoding);
    section.take("compression", parameters.get("compress"), |param| Some(param.choice(&TEXT_COMPRESSIONS)?.0));
    if let Some(config) = parameters.get("csvWriterConfig").filter(|_| section.values["dialect"] == "csv") {
        config.object(config.key).inspect(|config| csv_config(config, &mut section));
    }

    let mut text = Map::new();
    let formats = [parameters.get("dateFormat"), parameters.get("format")];
    let format = formats.into_iter().flatten().find_map(Param::text);
    text.extend(format.map(|format| ("date_format".into(), format.into())));
    let is_base64 =
        parameters.get("byteEncoding").and_then(Param::word).is_some_and(|name| name.eq_ignore_ascii_case("base64"));
    text.extend(is_base64.then(|| ("bytes".into(), "base64".into())));
    context.transformer.set("output_text", text, formats.into_iter().flatten().next().unwrap_or(parameters.whole));
    Some(section)
}

fn csv_config(config: &Object<'_>, section: &mut SectionBuilder) {
    config.ignore(&["comment"]);
    csv_quoting(config, section);
    if section.values.get("quote").is_some_and(|quote| quote == "") {
        section.values.shift_remove("quote");
        section.insert("dialect", "plain");
    }
    section.take("line_end", config.get_even_blank("recordDelimiter"), Param::text);
    config.on("forceQualifier").inspect(|param| {
        param.refuse("forceQualifier is not supported; remove it, and fields are quoted where they need it");
    });
}
