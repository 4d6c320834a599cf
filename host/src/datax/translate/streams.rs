//! `streamreader` and `streamwriter`.

use rowferry_columns::TimePattern;
use serde_json::{Map, Value};

use super::files::readers::local_path;
use super::{builder::SectionBuilder, context::Context};
use crate::datax::parse::param::{Object, Param};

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

pub fn reader(parameters: &Object<'_>, context: &mut Context) -> Option<SectionBuilder> {
    let mut section = SectionBuilder::of("generate", parameters.line());
    section.take("rows", parameters.required("sliceRecordCount"), Param::integer);
    context.channels.iter().filter(|count| **count != 1).for_each(|count| section.insert("splits", count.clone()));
    context.parts = context.channels.as_ref().map_or(Some(1), |count| count.as_u64()?.try_into().ok());

    let entries = parameters.required("column")?.list();
    context.columns_read = Some(entries.len());
    let columns =
        entries.into_iter().enumerate().filter_map(|(index, entry)| column(index, &entry.object("a column")?));
    let (made, read): (Vec<_>, Vec<_>) = columns.unzip();
    made.into_iter().for_each(|column| section.push_table("columns", column));
    if read.iter().any(|column| column.values["type"] != "string") {
        read.into_iter().for_each(|column| context.transformer.push_table("columns", column));
    }
    Some(section)
}

/// As `generate` makes it, and as the transformer reads that. A constant is made as text, to be read in DataX's way.
fn column(index: usize, entry: &Object<'_>) -> Option<(SectionBuilder, SectionBuilder)> {
    let (value, random, format) = (entry.get_even_blank("value"), entry.get("random"), entry.get("dateFormat"));
    let random = random.filter(|_| entry.get("value").is_none());
    let (read_type, random_type) = entry.get("type").map_or(Some(TYPES[0].1), |param| param.choice(&TYPES))?;
    let (mut made, mut read) = (SectionBuilder::new(entry.line()), SectionBuilder::new(entry.line()));
    made.insert("name", format!("c{index}"));
    made.take("type", random, |_| Some(random_type));
    read.insert("index", index);
    read.insert("type", read_type);
    match (random, value) {
        (Some(range), _) => add_range(range, read_type, format, &mut made)?,
        (None, Some(value)) if read_type == "boolean" => {
            made.set("value", value.word()?.eq_ignore_ascii_case("true").to_string(), value);
        }
        (None, Some(value)) => {
            made.set("value", value.text()?, value);
            read.take("format", format.filter(|_| read_type == "date"), Param::text);
        }
        (None, None) => return entry.whole.refused("a column needs \"value\" or \"random\""),
    }
    Some((made, read))
}

fn add_range(range: Param<'_>, read_type: &str, format: Option<Param<'_>>, made: &mut SectionBuilder) -> Option<()> {
    let format = format.map_or(Some(USUAL_DATE_FORMAT), Param::word)?;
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

pub fn writer(parameters: &Object<'_>, context: &mut Context) -> Option<SectionBuilder> {
    parameters.ignore(&["encoding", "print", "recordNumBeforeSleep", "sleepTime"]);
    let file = parameters.get("path").zip(parameters.get("fileName"));
    let mut section = SectionBuilder::of(if file.is_some() { "text" } else { "print" }, parameters.line());
    if let Some((folder, name)) = file {
        section.set("file", format!("{}/{}", local_path(folder)?.trim_end_matches('/'), name.text()?), folder);
        section.insert("mode", "overwrite");
        section.insert("allow_empty", true);
        context.deletes = true;
    } else if let Some(print) = parameters.get("print").filter(|print| print.switch() == Some(false)) {
        section.set("limit", 0, print);
        parameters.ignore(&["fieldDelimiter"]);
        return Some(section);
    } else {
        section.insert("format", "text");
    }
    section.insert("dialect", "plain");
    section.insert("delimiter", "\t");
    section.take("delimiter", parameters.get_even_blank("fieldDelimiter"), Param::text);
    section.insert("null", "null");
    context.transformer.insert("output_text", Map::new());
    Some(section)
}
