//! `rowferry preview`

use clap::{Args, ValueEnum};
use comfy_table::{Table, presets};
use rowferry_core::{CancelToken, Result};
use rowferry_engine::InputPlan;

use crate::cli::console::{escaped, print};
use crate::cli::{exit::Failure, job_arguments::JobArguments};
use crate::registry;

/// A table is held until its widths are known, so a long one is printed in pages.
const PAGE_ROWS: usize = 1000;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    job: JobArguments,
    /// How many rows to print; 0 is all
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For people; long values are cut short
    Table,
    /// One JSON object for each row, with every value whole
    Jsonl,
}

pub fn preview(arguments: &Arguments) -> Result<(), Failure> {
    let input = InputPlan::for_preview(&arguments.job.load()?, &registry::open, &CancelToken::default())?;
    let limit = if arguments.limit == 0 { usize::MAX } else { arguments.limit };
    match arguments.format {
        Format::Jsonl => input.preview(limit, |batch, rows| print(&batch.json_lines(input.schema(), rows))),
        Format::Table => print_tables(&input, limit),
    }
    .map_err(Failure::while_running)
}

fn print_tables(input: &InputPlan, limit: usize) -> Result<()> {
    let names = Vec::from_iter(input.schema().iter().map(|field| escaped(&field.name)));
    let new_page = || {
        let mut page = Table::new();
        page.load_style(presets::ASCII_FULL_CONDENSED).set_header(&names);
        page
    };
    let mut page = new_page();
    let shown = input.preview(limit, |batch, rows| {
        for row in 0..rows {
            if page.row_count() == PAGE_ROWS {
                print(&format!("{}\n", std::mem::replace(&mut page, new_page())))?;
            }
            page.add_row(batch.row(row).map(|value| escaped(&value.abridged())));
        }
        Ok(())
    });
    if !input.schema().is_empty() {
        print(&format!("{page}\n"))?;
    }
    if shown.is_ok() && page.is_empty() {
        tracing::info!("there are no rows");
    }
    shown
}
