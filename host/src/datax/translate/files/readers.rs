//! `hdfsreader` and `txtfilereader`.

use serde_json::Value;

use super::columns::Columns;
use super::{add_cluster, locate, wildcards};
use crate::datax::parse::param::{Object, Param};
use crate::datax::parse::variables::starts_with_kept;
use crate::datax::translate::builder::{SectionBuilder, one_or_many};
use crate::datax::translate::context::Context;

const COMPRESSIONS: &[&str] = &["none", "gzip", "bzip2", "zip", "hadoop-snappy", "framing-snappy"];
const TEXT_KEYS: [&str; 6] = ["fieldDelimiter", "encoding", "skipHeader", "compress", "bufferSize", "csvReaderConfig"];

pub fn hdfs(parameters: &Object<'_>, context: &mut Context) -> Option<SectionBuilder> {
    parameters.ignore(&TEXT_KEYS);
    parameters.ignore(&["skipEmptyOrcFile", "orcFileEmptySize", "parquetSchema", "printNullValueException"]);
    let file_type = parameters.required("fileType").and_then(|param| param.one_of(&["text", "csv", "orc", "parquet"]));
    let plugin = file_type.filter(|name| *name != "csv").unwrap_or("text");
    let mut section = SectionBuilder::of(plugin, parameters.line());
    let file_system = parameters.required("defaultFS");
    section.take("path", parameters.required("path"), |param| {
        Some(one_or_many(param.list().into_iter().filter_map(|path| locate(path, file_system?))))
    });
    section.insert("as_table", true);
    require_a_file(parameters, &mut section);
    // DataX lacks these, and ignores them.
    let keys = [("metastore", "metastore"), ("metastorePrincipal", "metastore_principal"), ("snapshot", "snapshot")];
    for (key, ours) in keys {
        section.take(ours, parameters.get(key), |param| Some(one_or_many(param.texts())));
    }

    let mut columns = Columns::default();
    let (is_utc, by_name) = (parameters.on("parquetUtcTimestamp"), parameters.on("supportAddMiddleColumn"));
    let ignored = parameters.get("ignoreIndex").into_iter().flat_map(Param::list);
    if plugin == "parquet" {
        section.take("assume_time_zone", is_utc, |_| Some("UTC"));
        columns.ignored = ignored.filter_map(|index| index.parse("a column's number")).collect();
    }
    columns.are_by_name = by_name.is_some() && plugin != "text";
    columns.translate(parameters.required("column"), parameters, context);
    section.take("match_columns", by_name.filter(|_| columns.are_by_name), |_| Some("name"));
    columns.add_partitions_to(&mut section);
    match file_type? {
        "orc" | "parquet" => {
            context.transformer.take("null", parameters.get_even_blank("nullFormat"), Param::text);
            if columns.fields.is_none() {
                context.transformer.insert("as_text", true);
            }
        }
        text_type => text(text_type == "csv", &columns, parameters, &mut section),
    }
    add_cluster(&mut section, parameters, context);
    Some(section)
}

pub fn local(parameters: &Object<'_>, context: &mut Context) -> Option<SectionBuilder> {
    parameters.ignore(&TEXT_KEYS);
    let mut section = SectionBuilder::of("text", parameters.line());
    section.take("path", parameters.required("path"), |param| {
        Some(one_or_many(param.list().into_iter().filter_map(|path| local_paths(path, context)).flatten()))
    });
    require_a_file(parameters, &mut section);
    section.insert("count_empty_files", true);
    let mut columns = Columns::default();
    columns.translate(parameters.get("column"), parameters, context);
    columns.add_partitions_to(&mut section);
    text(true, &columns, parameters, &mut section);
    Some(section)
}

/// In all of the paths together. Unlike in DataX, each pattern must match, or a late day would go missing.
fn require_a_file(parameters: &Object<'_>, section: &mut SectionBuilder) {
    section.insert("allow_no_files", false);
    section.take("allow_no_match", parameters.on("allowNoMatch"), |_| Some(true));
}

fn local_paths(param: Param<'_>, context: &Context) -> Option<Vec<String>> {
    let path = local_path(param)?;
    let replacement = match wildcards::may_differ(path) {
        true if context.keeps_variables => Some(vec![wildcards::translated(path)]),
        true => wildcards::files_in_place_of(path).map_err(|cause| param.refuse(cause)).ok()?,
        false => None,
    };
    replacement.or(Some(vec![path.to_owned()]))
}

pub fn local_path(param: Param<'_>) -> Option<&str> {
    let path = param.text()?.trim();
    if !path.starts_with('/') && !starts_with_kept(path) {
        param.note("A relative path starts at this file. In DataX it starts at the working directory.");
    }
    Some(path)
}

fn text(is_csv: bool, columns: &Columns, parameters: &Object<'_>, section: &mut SectionBuilder) {
    section.insert("dialect", if is_csv { "csv" } else { "hive" });
    if !is_csv {
        section.insert("delimiter", ",");
    }
    section.take("delimiter", parameters.get_even_blank("fieldDelimiter"), Param::text);
    section.take("encoding", parameters.get("encoding"), encoding);
    let our_name = |name| if name == "framing-snappy" { "snappy-frames" } else { name };
    section.take("compression", parameters.get("compress"), |param| param.one_of(COMPRESSIONS).map(our_name));
    section.take("skip_lines", parameters.on("skipHeader"), |_| Some(1));
    section.insert("fields", columns.fields.map_or(Value::from("all"), Value::from));
    if !is_csv {
        section.insert("null", "\\N");
    }
    section.take("null", parameters.get_even_blank("nullFormat"), Param::text);
    if !section.has("null") {
        section.insert("empty_is_null", false);
    } else if is_csv {
        section.insert("quoted_null", true);
    }
    if is_csv {
        section.insert("trim", true);
        section.insert("stray_quotes", "keep");
        parameters.child("csvReaderConfig").inspect(|config| csv_config(config, section));
    }
}

/// None for UTF-8, which needs no key.
pub fn encoding(param: Param<'_>) -> Option<&str> {
    param.text().map(str::trim).filter(|name| !["utf-8", "utf8"].contains(&&*name.to_lowercase()))
}

fn csv_config(config: &Object<'_>, section: &mut SectionBuilder) {
    config.ignore(&["safetySwitch", "captureRawRecord", "comment"]);
    csv_quoting(config, section);
    section.take("trim", config.get("trimWhitespace"), Param::switch);
    section.take("skip_empty_lines", config.get("skipEmptyRecords"), |param| param.switch().filter(|skips| !skips));
    let comments = config.on("useComments");
    comments.inspect(|param| param.refuse("useComments is not supported; drop such lines with dx_filter"));
    let ends = config.get_even_blank("recordDelimiter").filter(|param| !matches!(param.text(), Some("\n" | "\r\n")));
    ends.inspect(|param| param.refuse("recordDelimiter is not supported; rows end with LF, CRLF or CR"));
}

/// The properties that JavaCSV's reader and writer share.
pub fn csv_quoting(config: &Object<'_>, section: &mut SectionBuilder) {
    section.take("delimiter", config.get_even_blank("delimiter"), Param::text);
    section.take("quote", config.get_even_blank("textQualifier"), Param::text);
    section.take("quote", config.get("useTextQualifier"), |param| (!param.switch()?).then_some(""));
    section.take("escape", config.get("escapeMode"), |param| param.choice(&[("1", None), ("2", Some("\\"))]).flatten());
}
