//! `mysqlreader` and `mysqlwriter`.

mod jdbc;
pub mod sql;
pub mod tables;

use rowferry_core::counted;
use rowferry_core::json::strings;
use serde_json::Value;

use super::builder::{SectionBuilder, one_or_many};
use super::context::Context;
use crate::datax::parse::param::{Object, Param};
use tables::MAX_TABLES;

/// How long DataX waits for an answer.
const TIMEOUT: &str = "48h";
const STRICT: &str = "a value that does not fit its column makes a dirty row, where DataX stores it cut or as a \
    default";

pub fn reader(parameters: &Object<'_>, context: &mut Context) -> Option<SectionBuilder> {
    parameters.ignore(&["fetchSize", "splitFactor", "splitMode", "samplePercentage"]);
    parameters.ignore(&["hint", "checkSlave", "preSql"]);
    parameters.get("mandatoryEncoding").inspect(|param| {
        param.refuse("mandatoryEncoding is not supported; select CONVERT(BINARY name USING gbk), or the like, instead");
    });
    let [columns, condition, split_by] = ["column", "where", "splitPk"].map(|key| parameters.get(key));
    let mut select = Select { columns, condition, split_by };
    // With one channel DataX never looks at it.
    select.split_by.take_if(|_| context.channels.as_ref().is_some_and(|count| count == 1));
    let (mut shards, mut parts) = (Vec::new(), 0);
    for connection in connections(parameters) {
        let shard = server(&connection, parameters, context, "timeout");
        let sources = match (connection.get("table"), connection.get("querySql")) {
            (Some(param), None) => tables::expand(param, MAX_TABLES.saturating_sub(parts)).map(|list| (param, list)),
            (None, Some(param)) => Some((param, param.texts().into_iter().map(unterminated).collect())),
            _ => connection.whole.refused("a connection needs either \"table\" or \"querySql\""),
        };
        parts += sources.as_ref().map_or(0, |(_, list)| list.len());
        shards.push(shard.zip(sources));
    }
    let mut section = SectionBuilder::of("mysql", parameters.line());
    let shards = shards.into_iter().collect::<Option<Vec<_>>>();
    let (mut sections, sources): (Vec<_>, Vec<_>) = shards.into_iter().flatten().unzip();
    let has_tables = sources.iter().any(|(param, _)| param.key == "table");
    if has_tables && sources.iter().any(|(param, _)| param.key != "table") {
        return parameters.whole.refused("a job reads either tables or querySql, not both");
    }
    let has_only_names = has_tables && sources.iter().flat_map(|(_, list)| list).all(|name| tables::is_a_name(name));
    select.columns = select.columns.or_else(|| has_tables.then(|| parameters.required("column")).flatten());
    for (shard, (param, list)) in sections.iter_mut().zip(sources) {
        for url in strings(&shard.values["url"]) {
            let condition = select.condition.and_then(Param::scalar).filter(|_| has_tables);
            let queries = list.iter().map(|text| if has_tables { format!("from {text}") } else { text.clone() });
            let texts = queries.chain(condition.map(str::to_owned));
            context.tables_read.extend(texts.flat_map(|text| sql::tables_read(url, &text)));
        }
        match (has_only_names, has_tables) {
            (true, _) => shard.set("table", one_or_many(list), param),
            (_, true) => shard.set("query", one_or_many(list.iter().map(|from| select.query(from))), param),
            _ => shard.set("query", one_or_many(list), param),
        }
    }
    section.add_shards(sections, &["table", "query"]);
    if has_only_names {
        select.set_keys(&mut section);
    }
    context.channels.iter().for_each(|count| section.insert("connections", count.clone()));
    section.insert("zero_dates", "null");
    section.insert("timestamp_as_datetime", true);
    context.reads_mysql = true;
    context.is_one_task = parts == 1 && (!has_tables || select.split_by.is_none());
    context.parts = Some(parts).filter(|parts| *parts > 0);
    Some(section)
}

/// What is read from each table.
struct Select<'a> {
    columns: Option<Param<'a>>,
    condition: Option<Param<'a>>,
    split_by: Option<Param<'a>>,
}

impl Select<'_> {
    fn set_keys(&self, section: &mut SectionBuilder) {
        section.take("columns", self.columns, |param| Some(param.texts()).filter(|columns| *columns != ["*"]));
        section.take("where", self.condition, |param| param.text().map(unterminated));
        // It changes no row, so an expression can give way to the primary key.
        let column =
            |param: Param<'_>| param.text().filter(|name| tables::is_a_name(name.trim())).map(tables::unquoted);
        section.take("split_by", self.split_by, column);
    }

    fn query(&self, from: &str) -> String {
        let columns = self.columns.map(Param::texts).unwrap_or_default().join(", ");
        let condition = self.condition.and_then(Param::text).map(|text| format!(" WHERE ({})", unterminated(text)));
        format!("SELECT {columns} FROM {from}{}", condition.unwrap_or_default())
    }
}

fn unterminated(sql: &str) -> String {
    sql.trim().trim_end_matches([';', '；']).trim_end().to_owned()
}

pub fn writer(parameters: &Object<'_>, context: &mut Context) -> Option<SectionBuilder> {
    parameters.ignore(&["batchSize", "batchByteSize"]);
    let scripts = [("pre_sql", parameters.get("preSql")), ("post_sql", parameters.get("postSql"))];
    let mut shards = Vec::new();
    for connection in connections(parameters) {
        let (server, param) = (server(&connection, parameters, context, "sql_timeout"), connection.required("table"));
        let names = param.and_then(|param| tables::expand(param, MAX_TABLES - shards.len()));
        let Some(((server, param), names)) = server.zip(param).zip(names) else {
            context.parts = None;
            continue;
        };
        if server.values.get("session").into_iter().flat_map(strings).any(sql::ends_strict_mode) {
            let param = parameters.get("session").unwrap_or(connection.whole);
            param.warn(format_args!("rows are written in strict mode whatever sql_mode says; {STRICT}"));
        }
        if server.values["url"].is_array() {
            connection.whole.refuse("the writer's jdbcUrl names several hosts; name only the one that takes writes");
        }
        shards.extend(names.iter().map(|name| target(server.clone(), name, param, scripts)));
    }

    let mut section = SectionBuilder::of("mysql", parameters.line());
    let (count, has_pre_sql) = (shards.len(), shards.iter().any(|shard| shard.has("pre_sql")));
    scripts[0].1.inspect(|param| refuse_written_source(*param, &shards, context));
    context.deletes =
        has_pre_sql || scripts[1].1.into_iter().flat_map(Param::list).filter_map(Param::scalar).any(sql::may_delete);
    // The writer has one for all its shards.
    let timeout = shards.iter_mut().fold(None, |first, shard| first.or(shard.values.shift_remove("sql_timeout")));
    section.add_shards(shards, &["table", "pre_sql", "post_sql"]);
    section.take("sql_timeout", scripts.iter().find_map(|(_, script)| *script), |_| timeout);
    if count > 1 {
        section.insert("pair_shards", true);
        if let Some(parts) = context.parts.filter(|parts| *parts != count) {
            let parts = counted(parts, "part");
            parameters.whole.refuse(format_args!(
                "the writer has {count} tables, and the reader {parts} (tables, queries or channels) to pair them with"
            ));
        }
    }
    section.take("mode", parameters.get("writeMode"), |param| mode(param).filter(|mode| *mode != "insert"));
    for column in parameters.required("column").into_iter().flat_map(Param::list) {
        column.text().map(|name| section.push("columns", tables::unquoted(name), column.line()));
    }
    // DataX writes a task's rows in order, so its result is certain where a table has one task at a time.
    if count > 1 || context.is_one_task || context.channels.as_ref().is_some_and(|channels| channels == 1) {
        section.insert("keep_order", true);
    } else if context.channels.as_ref().is_some_and(Value::is_string) {
        parameters.whole.note("With one channel the original keeps its source's order. For that, set keep_order.");
    }
    if has_pre_sql {
        section.insert("allow_empty", true);
    }
    section.insert("conversions", "datax");
    if !context.reads_mysql {
        section.insert("read_from", "files");
    }
    section.take("empty_as_null", parameters.get("emptyAsNull"), |param| param.switch().filter(|is_on| !is_on));
    context.add_formats(&mut section);
    section.insert("timestamp_as_datetime", true);
    section.insert("generate_ids", true);
    Some(section)
}

/// DataX reads after `preSql`, and we before it, so that a source that fails costs the target nothing.
fn refuse_written_source(pre_sql: Param<'_>, shards: &[SectionBuilder], context: &Context) {
    let changed = shards.iter().find_map(|shard| {
        let url = shard.values["url"].as_str().unwrap_or_default();
        strings(shard.values.get("pre_sql")?).find_map(|statement| sql::changed(url, statement, &context.tables_read))
    });
    if let Some(table) = changed {
        pre_sql.refuse(format_args!(
            "preSql may change {table}, which the reader would read as it was before that, where DataX reads it \
             afterwards; run that statement in a step before this job"
        ));
    }
}

fn target(
    mut shard: SectionBuilder,
    table: &str,
    param: Param<'_>,
    scripts: [(&str, Option<Param<'_>>); 2],
) -> SectionBuilder {
    shard.set("table", table, param);
    for (key, script) in scripts {
        for statement in script.into_iter().flat_map(Param::list) {
            let sql = statement.text().filter(|sql| !sql.trim().is_empty());
            sql.map(|sql| shard.push(key, sql.replace("@table", table), statement.line()));
        }
    }
    shard
}

fn mode(param: Param<'_>) -> Option<&'static str> {
    let written = param.word()?.to_lowercase();
    let is_a_priority = |word: &&str| ["low_priority", "high_priority", "delayed"].contains(word);
    match Vec::from_iter(written.split_whitespace().filter(|word| !is_a_priority(word)))[..] {
        ["insert"] => Some("insert"),
        ["insert", "ignore"] => {
            param.warn(format_args!("insert ignore passes over repeated keys only; {STRICT}"));
            Some("ignore")
        }
        ["replace"] => Some("replace"),
        _ if written.starts_with("update") => Some("upsert"),
        _ => param.refused(format_args!(
            "writeMode \"{written}\" is not supported; use one of insert, insert ignore, replace, update"
        )),
    }
}

fn connections<'a>(parameters: &Object<'a>) -> Vec<Object<'a>> {
    let listed = parameters.required("connection").into_iter().flat_map(Param::list);
    listed.filter_map(|connection| connection.object("a connection")).collect()
}

/// The keys that reach a connection's server. `waiting` is the one that bounds the user's own SQL.
fn server(
    connection: &Object<'_>,
    parameters: &Object<'_>,
    context: &Context,
    waiting: &str,
) -> Option<SectionBuilder> {
    let (user, password, session) =
        (parameters.required("username"), parameters.get("password"), parameters.get("session"));
    let param = connection.required("jdbcUrl")?;
    let parsed = Vec::from_iter(param.list().into_iter().map(|url| jdbc::parse(url, context.zone.as_ref())));
    let parsed = parsed.into_iter().collect::<Option<Vec<_>>>()?;
    let first = parsed.first()?;
    let tls = first.keys.values.get("tls");
    if parsed.iter().any(|other| other.session != first.session || other.keys.values.get("tls") != tls) {
        param.refuse("the URLs of one jdbcUrl differ in TLS or sessionVariables; give them the same options");
    }

    let mut section = SectionBuilder::new(connection.line());
    section.set("url", one_or_many(parsed.iter().flat_map(|jdbc| jdbc.urls.clone())), param);
    section.take("user", user, Param::text);
    section.take("password", password, Param::text);
    first.keys.values.iter().for_each(|(key, value)| section.set(key, value.clone(), param));
    section.set(waiting, first.timeout.as_deref().unwrap_or(TIMEOUT), param);
    first.session.as_deref().map(|sql| section.push("session", sql, param.line()));
    for statement in session.into_iter().flat_map(Param::list) {
        statement.text().filter(|sql| !sql.trim().is_empty()).map(|sql| section.push("session", sql, statement.line()));
    }
    Some(section)
}
