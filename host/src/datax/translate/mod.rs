//! A DataX job's top level, and which code translates each plugin.

pub mod builder;
mod context;
pub mod files;
pub mod mysql;
pub mod settings;
mod steps;
mod streams;

use rowferry_core::Settings;
use rowferry_core::error::suggestion;

use super::parse::param::{Object, Param};
use super::parse::variables::{Unset, Values};
use builder::SectionBuilder;
use context::Context;
use files::{readers, writers};

type Translate = fn(&Object<'_>, &mut Context) -> Option<SectionBuilder>;

const READERS: [(&str, Translate); 4] = [
    ("hdfsreader", readers::hdfs),
    ("txtfilereader", readers::local),
    ("mysqlreader", mysql::reader),
    ("streamreader", streams::reader),
];
const WRITERS: [(&str, Translate); 4] = [
    ("mysqlwriter", mysql::writer),
    ("hdfswriter", writers::hdfs),
    ("txtfilewriter", writers::local),
    ("streamwriter", streams::writer),
];
/// Plugins for servers that speak MySQL's protocol, and for stores that lie on files.
const ALTERNATIVES: [(&[&str], &str); 3] = [
    (&["drds", "oceanbase", "tidb", "mariadb", "adbmysql", "starrocks", "doris", "mysql"], "mysql"),
    (&["hive", "hdfs"], "hdfs"),
    (&["ftp", "oss", "s3"], "txtfile"),
];

/// Sound only if there is no refusal.
#[derive(Default)]
pub struct Translation {
    pub reader: SectionBuilder,
    pub transformer: Option<SectionBuilder>,
    pub writer: SectionBuilder,
    pub settings: SectionBuilder,
    pub is_dry_run: bool,
}

impl Translation {
    pub fn new(root: Param<'_>, values: &Values, unset: Unset, site: &Settings) -> Self {
        let (hadoop_user, keeps_variables) = (values.get("HADOOP_USER_NAME").cloned(), unset == Unset::IsKept);
        let mut context = Context { hadoop_user, keeps_variables, zone: site.zone().ok(), ..Context::default() };
        let mut translation = Self::default();
        root.object("a DataX job").and_then(|root| translation.read(&root, &mut context));
        translation
    }

    fn read(&mut self, root: &Object<'_>, context: &mut Context) -> Option<()> {
        root.ignore(&["entry"]);
        let job = root.required("job")?.object("job")?;
        for key in ["preHandler", "postHandler"] {
            job.child(key).into_iter().filter(|handler| handler.get("pluginName").is_some()).for_each(|handler| {
                handler.whole.refuse(format_args!("{key} is not supported; use preSql and postSql, or the scheduler"));
            });
        }
        (self.settings, self.is_dry_run) = settings::translate(root, &job, context);

        let contents = job.required("content")?.list();
        if let Some(second) = contents.get(1) {
            second.refuse("content has a second entry, which DataX would pass over; give each a job file of its own");
        }
        let content = contents.first().or_else(|| job.whole.refused("content has no entry"))?.object("content")?;
        context.transformer = SectionBuilder::of("datax", content.line());
        let (reader, writer) = (plugin(&content, "reader", &READERS), plugin(&content, "writer", &WRITERS));
        context.columns_written = writer.as_ref().and_then(|(_, parameters)| listed_columns(parameters));

        let reader = reader.and_then(|(translate, parameters)| translate(&parameters, context));
        content.get("transformer").into_iter().flat_map(Param::list).for_each(|step| steps::translate(step, context));
        let (translate, parameters) = writer?;
        let writer = translate(&parameters, context);
        if let Some((read, written)) = context.columns_read.zip(context.columns_written).filter(|(a, b)| a != b) {
            parameters.whole.refuse(format_args!("the reader gives {read} columns, but the writer lists {written}"));
        }
        (self.reader, self.writer) = (reader?, writer?);
        // Files with no rows are what a failed upstream job leaves, while a query may well have none.
        if context.deletes && self.reader.has("path") {
            self.reader.insert("min_rows", 1);
        }

        let mut transformer = context.transformer.clone();
        if transformer.values.len() > 1 {
            context.add_formats(&mut transformer);
            self.transformer = Some(transformer);
        }
        Some(())
    }
}

fn plugin<'a>(content: &Object<'a>, side: &'a str, known: &[(&str, Translate)]) -> Option<(Translate, Object<'a>)> {
    let plugin = content.required(side)?.object(side)?;
    let (param, parameters) = (plugin.required("name")?, plugin.get("parameter"));
    let name = param.word()?;
    let Some((_, translate)) = known.iter().find(|(known, _)| *known == name) else {
        let names = Vec::from_iter(known.iter().map(|(name, _)| *name));
        let stem = name.to_lowercase();
        let related = ALTERNATIVES.iter().find(|(related, _)| related.iter().any(|related| stem.starts_with(related)));
        let misspelt = names.iter().copied().filter(|known| strsim::damerau_levenshtein(&stem, known) <= 2);
        let advice = match (suggestion(name, misspelt), related) {
            (Some(advice), _) => advice,
            (None, Some((_, nearest))) => format!("; the nearest is {nearest}{side}"),
            (None, None) => format!("; use one of {}, or a {side} plugin of your own in a TOML job", names.join(", ")),
        };
        return param.refused(format_args!("the {side} \"{name}\" is not supported{advice}"));
    };
    // Only `streamwriter` can do without parameters, and the others say what they lack.
    Some((*translate, parameters.map_or_else(|| Some(param.empty_object(name)), |param| param.object(name))?))
}

fn listed_columns(writer: &Object<'_>) -> Option<usize> {
    let columns = writer.peek("column").filter(|_| ["mysqlwriter", "hdfswriter"].contains(&writer.title))?.list();
    let is_one = |column: &Param<'_>| column.scalar().is_none_or(|name| name.trim() != "*" && !column.is_variable());
    (!columns.is_empty() && columns.iter().all(is_one)).then_some(columns.len())
}
