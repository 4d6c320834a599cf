//! `streamreader` and `streamwriter`.

use rowferry_columns::TimePattern;
use serde_json::{Map, Value};

use super::Context;
use super::builder::Draft;
use super::files::readers::local_path;
use crate::datax::parse::param::{Given, Object};

/// DataX's name, the `datax` transformer's, and the type that `generate` makes a random value in.
const TYPES: [(&str, (&str, &str)); 6] = [
    ("string", ("string", "string")),
    ("long", ("long", "bigint")),
    ("double", ("double", "double")),
    ("bool", ("boolean", "boolean")),
    ("date", ("date", "timestamp")),
    ("bytes", ("bytes", "string")),
];
const USUAL_DATE_FORMAT: &str = "yyyy-MM-dd HH:mm:ss";

pub fn reader(parameters: &Object<'_>, context: &mut Context<'_>) -> Option<Draft> {
    let mut draft = Draft::of("generate", parameters.line());
    draft.take("rows", parameters.required("sliceRecordCount"), Given::whole);
    context.channels.iter().filter(|count| **count != 1).for_each(|count| draft.imply("splits", count.clone()));
    context.parts = context.channels.as_ref().map_or(Some(1), |count| count.as_u64()?.try_into().ok());

    let entries = parameters.required("column")?.list();
    context.columns_read = Some(entries.len());
    let columns =
        entries.into_iter().enumerate().filter_map(|(index, entry)| column(index, &entry.object("a column")?));
    let (made, read): (Vec<_>, Vec<_>) = columns.unzip();
    made.into_iter().for_each(|column| draft.push_table("columns", column));
    if read.iter().any(|column| column.values["type"] != "string") {
        read.into_iter().for_each(|column| context.transformer.push_table("columns", column));
    }
    Some(draft)
}

/// As `generate` makes it, and as the transformer reads that. A constant is made as text, to be read in DataX's way.
fn column(index: usize, entry: &Object<'_>) -> Option<(Draft, Draft)> {
    let (value, random, format) = (entry.get_even_blank("value"), entry.get("random"), entry.get("dateFormat"));
    let random = random.filter(|_| entry.get("value").is_none());
    let (read_type, random_type) = entry.get("type").map_or(Some(TYPES[0].1), |given| given.choice(&TYPES))?;
    let (mut made, mut read) = (Draft::new(entry.line()), Draft::new(entry.line()));
    made.imply("name", format!("c{index}"));
    made.take("type", random, |_| Some(random_type));
    read.imply("index", index);
    read.imply("type", read_type);
    match (random, value) {
        (Some(range), _) => add_range(range, read_type, format, &mut made)?,
        (None, Some(value)) if read_type == "boolean" => {
            made.set("value", value.word()?.eq_ignore_ascii_case("true").to_string(), value);
        }
        (None, Some(value)) => {
            made.set("value", value.text()?, value);
            read.take("format", format.filter(|_| read_type == "date"), Given::text);
        }
        (None, None) => return entry.whole.refused("a column needs \"value\" or \"random\""),
    }
    Some((made, read))
}

fn add_range(range: Given<'_>, read_type: &str, format: Option<Given<'_>>, made: &mut Draft) -> Option<()> {
    let format = format.map_or(Some(USUAL_DATE_FORMAT), Given::word)?;
    let bound = |text: &str| -> Option<Value> {
        if read_type != "date" {
            return text.trim().parse::<u64>().ok().map(Value::from);
        }
        let mut spelling = String::new();
        TimePattern::new(format).ok()?.read(text.trim().as_bytes())?.write_text(&mut spelling);
        Some(spelling.into())
    };
    let bounds = range.word()?.split_once(',').and_then(|(low, high)| bound(low).zip(bound(high)));
    let (low, high) = bounds.or_else(|| range.refused("random must be two whole numbers, or dates, around a comma"))?;
    match low.as_f64().zip(high.as_f64()).filter(|_| read_type == "boolean") {
        Some((0.0, 0.0)) => made.set("odds", 0.5, range),
        Some((no, yes)) => made.set("odds", yes / (no + yes), range),
        None => [("min", low), ("max", high)].into_iter().for_each(|(key, bound)| made.set(key, bound, range)),
    }
    Some(())
}

pub fn writer(parameters: &Object<'_>, context: &mut Context<'_>) -> Option<Draft> {
    parameters.pass_over(&["encoding", "print", "recordNumBeforeSleep", "sleepTime"]);
    let file = parameters.get("path").zip(parameters.get("fileName"));
    let mut draft = Draft::of(if file.is_some() { "text" } else { "print" }, parameters.line());
    if let Some((folder, name)) = file {
        draft.set("file", format!("{}/{}", local_path(folder)?.trim_end_matches('/'), name.text()?), folder);
        draft.imply("mode", "overwrite");
        draft.imply("allow_empty", true);
        context.deletes = true;
    } else if let Some(print) = parameters.get("print").filter(|print| print.switch() == Some(false)) {
        draft.set("limit", 0, print);
        parameters.pass_over(&["fieldDelimiter"]);
        return Some(draft);
    } else {
        draft.imply("format", "text");
    }
    draft.imply("dialect", "plain");
    draft.imply("delimiter", "\t");
    draft.take("delimiter", parameters.get_even_blank("fieldDelimiter"), Given::text);
    draft.imply("null", "null");
    context.transformer.imply("output_text", Map::new());
    Some(draft)
}
