//! `hdfsreader` and `txtfilereader`.

use serde_json::Value;

use super::columns::Columns;
use super::{add_cluster, locate, wildcards};
use crate::datax::parse::param::{Given, Object};
use crate::datax::parse::variables::{Unset, starts_with_kept};
use crate::datax::translate::Context;
use crate::datax::translate::builder::{Draft, one_or_many};

#[derive(Clone, Copy, PartialEq)]
enum FileType {
    HiveText,
    Csv,
    Orc,
    Parquet,
}

const FILE_TYPES: [(&str, FileType); 4] =
    [("text", FileType::HiveText), ("csv", FileType::Csv), ("orc", FileType::Orc), ("parquet", FileType::Parquet)];
const COMPRESSIONS: [(&str, &str); 6] = [
    ("none", "none"),
    ("gzip", "gzip"),
    ("bzip2", "bzip2"),
    ("zip", "zip"),
    ("hadoop-snappy", "hadoop-snappy"),
    ("framing-snappy", "snappy-frames"),
];
const TEXT_KEYS: [&str; 6] = ["fieldDelimiter", "encoding", "skipHeader", "compress", "bufferSize", "csvReaderConfig"];

pub fn hdfs(parameters: &Object<'_>, context: &mut Context<'_>) -> Option<Draft> {
    parameters.pass_over(&TEXT_KEYS);
    parameters.pass_over(&["skipEmptyOrcFile", "orcFileEmptySize", "parquetSchema", "printNullValueException"]);
    let file_type = parameters.required("fileType").and_then(|given| given.choice(&FILE_TYPES));
    let plugin = match file_type {
        Some(FileType::Orc) => "orc",
        Some(FileType::Parquet) => "parquet",
        _ => "text",
    };
    let mut draft = Draft::of(plugin, parameters.line());
    let file_system = parameters.required("defaultFS");
    draft.take("path", parameters.required("path"), |given| {
        Some(one_or_many(given.list().into_iter().filter_map(|path| locate(path, file_system?))))
    });
    draft.imply("as_table", true);
    require_a_file(parameters, &mut draft);
    // DataX lacks these, and passes over them.
    for (key, ours) in
        [("metastore", "metastore"), ("metastorePrincipal", "metastore_principal"), ("snapshot", "snapshot")]
    {
        draft.take(ours, parameters.get(key), |given| Some(one_or_many(given.texts())));
    }

    let mut columns = Columns::default();
    let (is_utc, by_name) = (parameters.on("parquetUtcTimestamp"), parameters.on("supportAddMiddleColumn"));
    let ignored = parameters.get("ignoreIndex").into_iter().flat_map(Given::list);
    if file_type == Some(FileType::Parquet) {
        draft.take("assume_time_zone", is_utc, |_| Some("UTC"));
        columns.ignored = ignored.filter_map(|index| index.parse("a column's number")).collect();
    }
    columns.are_by_name = by_name.is_some() && plugin != "text";
    columns.translate(parameters.required("column"), parameters, context);
    draft.take("match_columns", by_name.filter(|_| columns.are_by_name), |_| Some("name"));
    columns.add_partitions_to(&mut draft);
    match file_type? {
        FileType::Orc | FileType::Parquet => {
            context.transformer.take("null", parameters.get_even_blank("nullFormat"), Given::text);
            if columns.fields.is_none() {
                context.transformer.imply("as_text", true);
            }
        }
        text_type => text(text_type, &columns, parameters, &mut draft),
    }
    add_cluster(&mut draft, parameters, context);
    Some(draft)
}

pub fn local(parameters: &Object<'_>, context: &mut Context<'_>) -> Option<Draft> {
    parameters.pass_over(&TEXT_KEYS);
    let mut draft = Draft::of("text", parameters.line());
    draft.take("path", parameters.required("path"), |given| {
        Some(one_or_many(given.list().into_iter().filter_map(|path| local_paths(path, context.unset)).flatten()))
    });
    require_a_file(parameters, &mut draft);
    draft.imply("count_empty_files", true);
    let mut columns = Columns::default();
    columns.translate(parameters.get("column"), parameters, context);
    columns.add_partitions_to(&mut draft);
    text(FileType::Csv, &columns, parameters, &mut draft);
    Some(draft)
}

/// In all of the paths together. Unlike in DataX, each pattern must match, or a late day would go missing.
fn require_a_file(parameters: &Object<'_>, draft: &mut Draft) {
    draft.imply("allow_no_files", false);
    draft.take("allow_no_match", parameters.on("allowNoMatch"), |_| Some(true));
}

fn local_paths(given: Given<'_>, unset: Unset) -> Option<Vec<String>> {
    let path = local_path(given)?;
    if wildcards::may_differ(path) && unset == Unset::IsKept {
        return Some(vec![wildcards::translated(path)]);
    }
    if wildcards::may_differ(path) {
        let files = wildcards::files_in_place_of(path).map_err(|cause| given.refuse(cause)).ok()?;
        return files.or(Some(vec![path.to_owned()]));
    }
    Some(vec![path.to_owned()])
}

pub fn local_path(given: Given<'_>) -> Option<&str> {
    let path = given.text()?.trim();
    if !path.starts_with('/') && !starts_with_kept(path) {
        given.note("A relative path starts at this file. In DataX it starts at the working directory.");
    }
    Some(path)
}

fn text(file_type: FileType, columns: &Columns, parameters: &Object<'_>, draft: &mut Draft) {
    let is_csv = file_type == FileType::Csv;
    draft.imply("dialect", if is_csv { "csv" } else { "hive" });
    if !is_csv {
        draft.imply("delimiter", ",");
    }
    draft.take("delimiter", parameters.get_even_blank("fieldDelimiter"), Given::text);
    draft.take("encoding", parameters.get("encoding"), encoding);
    draft.take("compression", parameters.get("compress"), |given| given.choice(&COMPRESSIONS));
    draft.take("skip_lines", parameters.on("skipHeader"), |_| Some(1));
    draft.imply("fields", columns.fields.map_or(Value::from("all"), Value::from));
    if !is_csv {
        draft.imply("null", "\\N");
    }
    draft.take("null", parameters.get_even_blank("nullFormat"), Given::text);
    if !draft.has("null") {
        draft.imply("empty_is_null", false);
    } else if is_csv {
        draft.imply("quoted_null", true);
    }
    if is_csv {
        draft.imply("trim", true);
        draft.imply("stray_quotes", "keep");
        parameters.child("csvReaderConfig").inspect(|config| csv_config(config, draft));
    }
}

/// None for UTF-8, which needs no key.
pub fn encoding(given: Given<'_>) -> Option<&str> {
    given.text().map(str::trim).filter(|name| !["utf-8", "utf8"].contains(&&*name.to_lowercase()))
}

fn csv_config(config: &Object<'_>, draft: &mut Draft) {
    config.pass_over(&["safetySwitch", "captureRawRecord", "comment"]);
    csv_quoting(config, draft);
    draft.take("trim", config.get("trimWhitespace"), Given::switch);
    draft.take("skip_empty_lines", config.get("skipEmptyRecords"), |given| given.switch().filter(|skips| !skips));
    config
        .on("useComments")
        .inspect(|given| given.refuse("useComments is not supported; drop such lines with dx_filter"));
    let ends = config.get_even_blank("recordDelimiter").filter(|given| !matches!(given.text(), Some("\n" | "\r\n")));
    ends.inspect(|given| given.refuse("recordDelimiter is not supported; rows end with LF, CRLF or CR"));
}

/// The properties that JavaCSV's reader and writer share.
pub fn csv_quoting(config: &Object<'_>, draft: &mut Draft) {
    draft.take("delimiter", config.get_even_blank("delimiter"), Given::text);
    draft.take("quote", config.get_even_blank("textQualifier"), Given::text);
    draft.take("quote", config.get("useTextQualifier"), |given| (!given.switch()?).then_some(""));
    draft.take("escape", config.get("escapeMode"), |given| given.choice(&[("1", None), ("2", Some("\\"))]).flatten());
}
