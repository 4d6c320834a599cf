//! `rowferry check`

use std::sync::Arc;

use clap::Args;
use comfy_table::{Table, presets};
use indicatif::HumanCount;
use rowferry_core::connector::Purpose;
use rowferry_core::{CancelToken, Job, Metrics, Result, counted, ensure, error};
use rowferry_engine::{JobPlan, TablePlan};

use super::verify::describe;
use crate::cli::console::{printable, write_out};
use crate::cli::monitor::run_interruptibly;
use crate::cli::{exit::Failure, job_arguments::JobArguments};
use crate::registry;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    job: JobArguments,
    /// Also reads every row, and lists the bad ones that can be told without writing
    #[arg(long, group = "reading")]
    data: bool,
    /// Also compares the source with the table, and shows what a mirror would change
    #[arg(long, group = "reading")]
    diff: bool,
    /// How many rows to list
    #[arg(long, default_value_t = 20, requires = "reading")]
    limit: usize,
}

pub fn check(arguments: Arguments) -> Result<(), Failure> {
    run_interruptibly(&Arc::default(), move |live, cancel| {
        let (job, metrics) = (arguments.job.load()?, live.metrics());
        let planned = show_plan(&job, &metrics, cancel)?;
        match &planned {
            _ if arguments.data => check_data(&job, &planned, arguments.limit, &metrics),
            _ if !arguments.diff => Ok(()),
            JobPlan::Table(plan) => {
                let (findings, verdict) = plan.diff(arguments.limit, &metrics)?;
                let differences = describe(&findings, ["unchanged", "insert", "delete", "update"], &metrics);
                write_out(&format!("\n{differences}"))?;
                verdict.and_then(|()| check_rejects(&job, &metrics))
            }
            _ => Err(error!("--diff reads the target back, which it can do only for a database table")),
        }
    })
}

pub fn show_plan(job: &Job, metrics: &Metrics, cancel: &CancelToken) -> Result<JobPlan> {
    let planned = JobPlan::new(job, &registry::open, Purpose::Check, Default::default(), metrics, cancel)?;
    let next_run = if let JobPlan::Table(plan) = &planned { plan.describe_next_run()? } else { None };
    let lines = [("job", job.name.clone())].into_iter().chain(planned.describe());
    let lines = lines.chain(next_run.map(|what| ("next run", what)));
    write_out(&String::from_iter(lines.map(|(label, text)| format!("{label:<12} {}\n", printable(&text)))))?;
    if let JobPlan::Table(plan) = &planned {
        write_out(&describe_table(plan))?;
    }
    Ok(planned)
}

fn describe_table(plan: &TablePlan) -> String {
    let mut mapping = Table::new();
    mapping.load_style(presets::ASCII_MARKDOWN).set_header(["source column", "type", "target column", "type"]);
    for (field, column) in plan.mapping() {
        let sql_type = format!("{}{}", column.sql_type, if column.nullable { "" } else { " not null" });
        mapping.add_row([field.name.as_str(), &field.data_type.to_string(), &column.name, &sql_type].map(printable));
    }
    let statement = |sql: &String| format!("\n{};\n", Vec::from_iter(sql.lines().map(printable)).join("\n"));
    format!("\n{mapping}\n{}", String::from_iter(plan.definitions().iter().map(statement)))
}

fn check_data(job: &Job, plan: &JobPlan, limit: usize, metrics: &Metrics) -> Result<()> {
    let bad_rows = plan.try_data(limit, metrics)?;
    let counts = [
        ("rows read", &metrics.rows_read),
        ("rows filtered", &metrics.rows_filtered),
        ("rows rejected", &metrics.rows_rejected),
        ("keys repeated", &metrics.keys_repeated),
        ("values rounded", &metrics.values_rounded),
        ("values cut", &metrics.values_cut),
        ("values nulled", &metrics.values_nulled),
    ];
    let counts = counts.map(|(label, counter)| format!("{label:<14} {}\n", HumanCount(counter.get()))).concat();
    write_out(&format!("\n{counts}{}", String::from_iter(bad_rows.iter().map(|row| printable(row) + "\n"))))?;
    check_rejects(job, metrics)
}

fn check_rejects(job: &Job, metrics: &Metrics) -> Result<()> {
    let (rejected, allowance) = (metrics.rows_rejected.get(), job.settings.max_rejects);
    let is_allowed = rejected <= job.settings.rejects_allowed(metrics);
    ensure!(is_allowed, "a run would fail on {}, with max_rejects = {allowance}", counted(rejected, "bad row"));
    Ok(())
}
