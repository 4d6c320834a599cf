//! `mysqlreader` and `mysqlwriter`.

mod jdbc;
pub mod sql;
pub mod tables;

use rowferry_core::json::strings;
use rowferry_core::units::counted;
use serde_json::Value;

use super::builder::{Draft, one_or_many};
use super::{Context, settings};
use crate::datax::parse::param::{Given, Object};
use tables::MAX_TABLES;

/// How long DataX waits for an answer.
const PATIENCE: &str = "48h";
const STRICT: &str = "a value that does not fit its column makes a dirty row, where DataX stores it cut or as a \
    default";

pub fn reader(parameters: &Object<'_>, context: &mut Context<'_>) -> Option<Draft> {
    parameters.pass_over(&[
        "fetchSize",
        "splitFactor",
        "splitMode",
        "samplePercentage",
        "hint",
        "checkSlave",
        "preSql",
    ]);
    parameters.get("mandatoryEncoding").inspect(|given| {
        given.refuse("mandatoryEncoding is not supported; select CONVERT(BINARY name USING gbk), or the like, instead");
    });
    let mut select = Select::new(parameters);
    // With one channel DataX never looks at it.
    select.split_by.take_if(|_| context.channels.as_ref().is_some_and(|count| count == 1));
    let (mut shards, mut parts) = (Vec::new(), 0);
    for connection in connections(parameters) {
        let shard = server(&connection, parameters, context, "timeout");
        let sources = match (connection.get("table"), connection.get("querySql")) {
            (Some(given), None) => tables::expand(given, MAX_TABLES.saturating_sub(parts)).map(|list| (given, list)),
            (None, Some(given)) => Some((given, given.texts().into_iter().map(unterminated).collect())),
            _ => connection.whole.refused("a connection needs either \"table\" or \"querySql\""),
        };
        parts += sources.as_ref().map_or(0, |(_, list)| list.len());
        shards.push(shard.zip(sources));
    }
    let mut draft = Draft::of("mysql", parameters.line());
    let shards = shards.into_iter().collect::<Option<Vec<_>>>();
    let (mut drafts, sources): (Vec<_>, Vec<_>) = shards.into_iter().flatten().unzip();
    let has_tables = sources.iter().any(|(given, _)| given.key == "table");
    if has_tables && sources.iter().any(|(given, _)| given.key != "table") {
        return parameters.whole.refused("a job reads either tables or querySql, not both");
    }
    let has_only_names = has_tables && sources.iter().flat_map(|(_, list)| list).all(|name| tables::is_a_name(name));
    select.columns = select.columns.or_else(|| has_tables.then(|| parameters.required("column")).flatten());
    for (shard, (given, list)) in drafts.iter_mut().zip(sources) {
        for url in strings(&shard.values["url"]) {
            let condition = select.condition.and_then(Given::scalar).filter(|_| has_tables);
            let queries = list.iter().map(|text| if has_tables { format!("from {text}") } else { text.clone() });
            let texts = queries.chain(condition.map(str::to_owned));
            context.tables_read.extend(texts.flat_map(|text| sql::tables_read(url, &text)));
        }
        match (has_only_names, has_tables) {
            (true, _) => shard.set("table", one_or_many(list), given),
            (_, true) => shard.set("query", one_or_many(list.iter().map(|from| select.query(from))), given),
            _ => shard.set("query", one_or_many(list), given),
        }
    }
    draft.share(drafts, &["table", "query"]);
    if has_only_names {
        select.set_keys(&mut draft);
    }
    context.channels.iter().for_each(|count| draft.imply("connections", count.clone()));
    draft.imply("zero_dates", "null");
    draft.imply("timestamp_as_datetime", true);
    context.reads_mysql = true;
    context.is_one_task = parts == 1 && (!has_tables || select.split_by.is_none());
    context.parts = Some(parts).filter(|parts| *parts > 0);
    Some(draft)
}

/// What is read from each table.
struct Select<'a> {
    columns: Option<Given<'a>>,
    condition: Option<Given<'a>>,
    split_by: Option<Given<'a>>,
}

impl<'a> Select<'a> {
    fn new(parameters: &Object<'a>) -> Self {
        let [columns, condition, split_by] = ["column", "where", "splitPk"].map(|key| parameters.get(key));
        Self { columns, condition, split_by }
    }

    fn set_keys(&self, draft: &mut Draft) {
        draft.take("columns", self.columns, |given| Some(given.texts()).filter(|columns| *columns != ["*"]));
        draft.take("where", self.condition, |given| given.text().map(unterminated));
        // It changes no row, so an expression can give way to the primary key.
        let column =
            |given: Given<'_>| given.text().filter(|name| tables::is_a_name(name.trim())).map(tables::unquoted);
        draft.take("split_by", self.split_by, column);
    }

    fn query(&self, from: &str) -> String {
        let columns = self.columns.map(Given::texts).unwrap_or_default().join(", ");
        let condition = self.condition.and_then(Given::text).map(|text| format!(" WHERE ({})", unterminated(text)));
        format!("SELECT {columns} FROM {from}{}", condition.unwrap_or_default())
    }
}

fn unterminated(sql: &str) -> String {
    sql.trim().trim_end_matches([';', '；']).trim_end().to_owned()
}

pub fn writer(parameters: &Object<'_>, context: &mut Context<'_>) -> Option<Draft> {
    parameters.pass_over(&["batchSize", "batchByteSize"]);
    let scripts = [("pre_sql", parameters.get("preSql")), ("post_sql", parameters.get("postSql"))];
    let mut shards = Vec::new();
    for connection in connections(parameters) {
        let (server, given) = (server(&connection, parameters, context, "sql_timeout"), connection.required("table"));
        let names = given.and_then(|given| tables::expand(given, MAX_TABLES - shards.len()));
        let Some(((server, given), names)) = server.zip(given).zip(names) else {
            context.parts = None;
            continue;
        };
        let session = server.values.get("session").and_then(Value::as_array).into_iter().flatten();
        if session.filter_map(Value::as_str).any(sql::ends_strict_mode) {
            let given = parameters.get("session").unwrap_or(connection.whole);
            given.warn(format_args!("rows are written in strict mode whatever sql_mode says; {STRICT}"));
        }
        if server.values["url"].is_array() {
            connection.whole.refuse("the writer's jdbcUrl names several hosts; name only the one that takes writes");
        }
        shards.extend(names.iter().map(|name| target(server.clone(), name, given, scripts)));
    }

    let mut draft = Draft::of("mysql", parameters.line());
    let (count, has_pre_sql) = (shards.len(), shards.iter().any(|shard| shard.has("pre_sql")));
    scripts[0].1.inspect(|given| refuse_written_source(*given, &shards, context));
    context.deletes =
        has_pre_sql || scripts[1].1.into_iter().flat_map(Given::list).filter_map(Given::scalar).any(sql::may_delete);
    // The writer has one for all its shards.
    let patience = shards.iter_mut().fold(None, |first, shard| first.or(shard.values.shift_remove("sql_timeout")));
    draft.share(shards, &["table", "pre_sql", "post_sql"]);
    draft.take("sql_timeout", scripts.iter().find_map(|(_, script)| *script), |_| patience);
    if count > 1 {
        draft.imply("pair_shards", true);
        if let Some(parts) = context.parts.filter(|parts| *parts != count) {
            let parts = counted(parts, "part");
            parameters.whole.refuse(format_args!(
                "the writer has {count} tables, and the reader {parts} (tables, queries or channels) to pair them with"
            ));
        }
    }
    draft.take("mode", parameters.get("writeMode"), |given| mode(given).filter(|mode| *mode != "insert"));
    for column in parameters.required("column").into_iter().flat_map(Given::list) {
        column.text().map(|name| draft.push("columns", tables::unquoted(name), column.line()));
    }
    // DataX writes a task's rows in order, so its result is certain where a table has one task at a time.
    if count > 1 || context.is_one_task || context.channels.as_ref().is_some_and(|channels| channels == 1) {
        draft.imply("keep_order", true);
    } else if context.channels.as_ref().is_some_and(Value::is_string) {
        parameters.whole.note("With one channel the original keeps its source's order. For that, set keep_order.");
    }
    if has_pre_sql {
        draft.imply("allow_empty", true);
    }
    draft.imply("conversions", "datax");
    if !context.reads_mysql {
        draft.imply("read_from", "files");
    }
    draft.take("empty_as_null", parameters.get("emptyAsNull"), |given| given.switch().filter(|is_on| !is_on));
    settings::add_formats(&mut draft, context);
    draft.imply("timestamp_as_datetime", true);
    draft.imply("generate_ids", true);
    Some(draft)
}

/// DataX reads after `preSql`, and we before it, so that a source that fails costs the target nothing.
fn refuse_written_source(pre_sql: Given<'_>, shards: &[Draft], context: &Context<'_>) {
    let changed = shards.iter().find_map(|shard| {
        let statements = shard.values.get("pre_sql").and_then(Value::as_array).into_iter().flatten();
        let url = shard.values["url"].as_str().unwrap_or_default();
        statements.filter_map(Value::as_str).find_map(|statement| sql::changed(url, statement, &context.tables_read))
    });
    if let Some(table) = changed {
        pre_sql.refuse(format_args!(
            "preSql may change {table}, which the reader would read as it was before that, where DataX reads it \
             afterwards; run that statement in a step before this job"
        ));
    }
}

fn target(mut shard: Draft, table: &str, given: Given<'_>, scripts: [(&str, Option<Given<'_>>); 2]) -> Draft {
    shard.set("table", table, given);
    for (key, script) in scripts {
        for statement in script.into_iter().flat_map(Given::list) {
            let sql = statement.text().filter(|sql| !sql.trim().is_empty());
            sql.map(|sql| shard.push(key, sql.replace("@table", table), statement.line()));
        }
    }
    shard
}

fn mode(given: Given<'_>) -> Option<&'static str> {
    let written = given.word()?.to_lowercase();
    let is_a_priority = |word: &&str| ["low_priority", "high_priority", "delayed"].contains(word);
    match Vec::from_iter(written.split_whitespace().filter(|word| !is_a_priority(word)))[..] {
        ["insert"] => Some("insert"),
        ["insert", "ignore"] => {
            given.warn(format_args!("insert ignore passes over repeated keys only; {STRICT}"));
            Some("ignore")
        }
        ["replace"] => Some("replace"),
        _ if written.starts_with("update") => Some("upsert"),
        _ => given.refused(format_args!(
            "writeMode \"{written}\" is not supported; use one of insert, insert ignore, replace, update"
        )),
    }
}

fn connections<'a>(parameters: &Object<'a>) -> Vec<Object<'a>> {
    let listed = parameters.required("connection").into_iter().flat_map(Given::list);
    listed.filter_map(|connection| connection.object("a connection")).collect()
}

/// The keys that reach a connection's server. `waiting` is the one that bounds the user's own SQL.
fn server(connection: &Object<'_>, parameters: &Object<'_>, context: &Context<'_>, waiting: &str) -> Option<Draft> {
    let (user, password, session) =
        (parameters.required("username"), parameters.get("password"), parameters.get("session"));
    let given = connection.required("jdbcUrl")?;
    let parsed = Vec::from_iter(given.list().into_iter().map(|url| jdbc::parse(url, context.zone.as_ref())));
    let parsed = parsed.into_iter().collect::<Option<Vec<_>>>()?;
    let first = parsed.first()?;
    if parsed
        .iter()
        .any(|other| other.session != first.session || other.keys.values.get("tls") != first.keys.values.get("tls"))
    {
        given.refuse("the URLs of one jdbcUrl differ in TLS or sessionVariables; give them the same options");
    }

    let mut draft = Draft::new(connection.line());
    draft.set("url", one_or_many(parsed.iter().flat_map(|jdbc| jdbc.urls.clone())), given);
    draft.take("user", user, Given::text);
    draft.take("password", password, Given::text);
    first.keys.values.iter().for_each(|(key, value)| draft.set(key, value.clone(), given));
    draft.set(waiting, first.timeout.as_deref().unwrap_or(PATIENCE), given);
    first.session.as_deref().map(|sql| draft.push("session", sql, given.line()));
    for statement in session.into_iter().flat_map(Given::list) {
        statement.text().filter(|sql| !sql.trim().is_empty()).map(|sql| draft.push("session", sql, statement.line()));
    }
    Some(draft)
}
