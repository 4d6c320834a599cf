//! MySQL and MariaDB as a sink.
//!
//! [`planning`] reads the [`settings`], opens a [`session`] and looks at the [`schema`], which gives a [`table`]. To the
//! engine that is a [`shard`], which can [`encode`] rows and do a [`lookup`]. To the commit [`protocol`] it is a
//! dialect, which can [`write`] them.

mod encode;
mod lookup;
mod planning;
mod progress;
mod protocol;
mod replicas;
mod schema;
mod session;
pub mod settings;
mod shard;
mod table;
mod write;

use std::sync::Arc;

use rowferry_columns::{Field, Schema};
use rowferry_core::connector::{Fit, PlanSink, Purpose, TargetTable};
use rowferry_core::{CancelToken, Job, Result, Section, error};

use crate::sql::SqlSink;
use settings::Settings;
use table::MySqlTable;

pub fn read(job: &Job, section: &Section) -> Result<PlanSink> {
    let shards = Settings::read(section, job)?;
    Ok(Box::new(|purpose, input, fit, cancel| Ok(Arc::new(SqlSink::new(plan(shards, purpose, input, fit, cancel)?)))))
}

fn plan(
    shards: Vec<Settings>,
    purpose: Purpose,
    input: &[Field],
    fit: Fit<'_>,
    cancel: &CancelToken,
) -> Result<Vec<MySqlTable>> {
    let (mut sinks, mut fitted) = (Vec::<MySqlTable>::new(), Schema::new());
    let place = |sink: &MySqlTable| format!("{} at {}", sink.settings.table, sink.settings.server.address);
    for settings in shards {
        let fit_once = |table: &TargetTable| {
            if sinks.is_empty() {
                fitted = fit(table)?;
            }
            match sinks.first().and_then(|first| difference(&first.mapped, table)) {
                Some(how) => Err(error!("all shards must have the same columns, but {how}").at_setting("table")),
                None => Ok(fitted.clone()),
            }
        };
        let sink = MySqlTable::plan(settings, purpose, input, fit_once, cancel)?;
        let refuse = |why| Err(sink.settings.section.locate(error!("{why}").at_setting("table")));
        if sinks.first().is_some_and(|first| first.key != sink.key) {
            return refuse("all shards must have the same key, under the same collation");
        }
        if sink.settings.mode.owns_table() && sinks.iter().any(|other| place(other) == place(&sink)) {
            return refuse("two shards are the same table, and would delete each other's rows");
        }
        sinks.push(sink);
    }
    Ok(sinks)
}

fn difference(first: &TargetTable, other: &TargetTable) -> Option<String> {
    // Servers differ in whether they show an integer's width.
    let plain = |sql_type: &str| match sql_type.split_once("int(").zip(sql_type.split_once(')')) {
        Some(((size, _), (_, rest))) if size.chars().all(char::is_alphabetic) => format!("{size}int{rest}"),
        _ => sql_type.to_owned(),
    };
    let (one, _) = first.columns.iter().zip(&other.columns).find(|(one, another)| {
        (plain(&one.sql_type), one.nullable, &one.properties)
            != (plain(&another.sql_type), another.nullable, &another.properties)
    })?;
    Some(format!("{} differs in its type, character set or NULL between {} and {}", one.name, first.name, other.name))
}
