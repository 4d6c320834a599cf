//! The `column` of a file reader, as the `columns` of the `datax` transformer.

use rowferry_columns::MAX_FIELDS;

use crate::datax::parse::param::{Object, Param};
use crate::datax::translate::{builder::SectionBuilder, context::Context};

const TYPES: &[&str] = &["string", "long", "double", "decimal", "boolean", "bool", "date", "bytes"];

#[derive(Default)]
pub struct Columns {
    /// How many of a line's fields the indexes reach. None for `*`.
    pub fields: Option<usize>,
    partitions: Vec<(String, usize)>,
    /// The `name` of an entry is that of a column in the files.
    pub are_by_name: bool,
    /// Indexes that are read as NULL.
    pub ignored: Vec<usize>,
}

impl Columns {
    pub fn translate(&mut self, column: Option<Param<'_>>, parameters: &Object<'_>, context: &mut Context) {
        let entries = column.map(Param::list).unwrap_or_default();
        let is_all = entries.is_empty() || matches!(entries[..], [only] if only.scalar().map(str::trim) == Some("*"));
        self.are_by_name &= !is_all;
        for entry in entries.iter().filter(|_| !is_all) {
            self.fields.get_or_insert(1);
            let Some(column) = entry.object("a column").and_then(|entry| self.column(&entry)) else { continue };
            // A constant is NULL by the same rule as a field.
            let is_it = |null: &&str| column.values.get("value").is_some_and(|value| value == null);
            context.transformer.take("null", parameters.peek("nullFormat"), |null| null.scalar().filter(is_it));
            context.transformer.push_table("columns", column);
        }
        context.columns_read = Some(entries.len()).filter(|_| !is_all);

        let Some(listed) = parameters.get("hivePartitionColumn") else { return };
        // DataX adds nothing for it, so a job that works has no room for more columns.
        if context.columns_read.is_some() && context.columns_read == context.columns_written {
            return listed
                .warn("hivePartitionColumn adds nothing, as in DataX, since the writer lists no column for it");
        }
        for entry in listed.list().into_iter().filter_map(|entry| entry.object("a partition column")) {
            entry.ignore(&["type"]);
            let Some(name) = entry.get("name").or_else(|| entry.required("value")) else { continue };
            let mut column = SectionBuilder::new(entry.line());
            self.add_partition(name, &mut column);
            if let Some(count) = &mut context.columns_read {
                *count += 1;
                add_type(&entry, &mut column);
                context.transformer.push_table("columns", column);
            }
        }
    }

    fn column(&mut self, entry: &Object<'_>) -> Option<SectionBuilder> {
        let mut column = SectionBuilder::new(entry.line());
        match (entry.get("index"), entry.get_even_blank("value"), entry.get("name")) {
            (index, None, Some(name)) if self.are_by_name => {
                let index = index.and_then(Param::scalar).and_then(|index| index.trim().parse().ok());
                match index.is_some_and(|index| self.ignored.contains(&index)) {
                    true => column.set("index", MAX_FIELDS - 1, name),
                    false => column.take("name", Some(name), Param::text),
                }
            }
            (Some(param), None, None) if self.are_by_name => {
                return param.refused("with supportAddMiddleColumn, each column needs its \"name\"");
            }
            (Some(param), None, _) => {
                let index = param.parse::<usize>("a column's number, from 0")?;
                if index >= MAX_FIELDS {
                    return param.refused(format_args!("index must be below {MAX_FIELDS}"));
                }
                self.fields = self.fields.max(Some(index + 1));
                // Past the last column, an index is NULL.
                column.set("index", if self.ignored.contains(&index) { MAX_FIELDS - 1 } else { index }, param);
            }
            (None, Some(value), _) => column.take("value", Some(value), Param::text),
            (None, None, Some(name)) => self.add_partition(name, &mut column),
            _ => return entry.whole.refused("a column needs one of \"index\", \"value\" or a partition's \"name\""),
        }
        add_type(entry, &mut column);
        Some(column)
    }

    fn add_partition(&mut self, param: Param<'_>, column: &mut SectionBuilder) {
        let Some(name) = param.text() else { return };
        column.set("name", name, param);
        if !self.partitions.iter().any(|(known, _)| known == name) {
            self.partitions.push((name.to_owned(), param.line()));
        }
    }

    pub fn add_partitions_to(&self, reader: &mut SectionBuilder) {
        for (name, line) in &self.partitions {
            reader.push("partition_columns", format!("{name} string"), *line);
        }
    }
}

fn add_type(entry: &Object<'_>, column: &mut SectionBuilder) {
    let read = |param: Param<'_>| param.one_of(TYPES).map(|name| if name == "bool" { "boolean" } else { name });
    column.take("type", entry.required("type"), read);
    let is_date = column.values.get("type").is_some_and(|name| name == "date");
    column.take("format", entry.get("format").filter(|_| is_date), Param::text);
}
