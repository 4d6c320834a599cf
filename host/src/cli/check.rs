//! `rowferry check`

use comfy_table::{Table, presets};

use super::console::printable;
use super::{Failure, JobArguments, print};
use crate::crew::Stop;
use crate::pipeline::Plan;
use crate::sink::Purpose;

pub fn check(arguments: &JobArguments) -> Result<(), Failure> {
    let job = arguments.load().map_err(Failure::refused)?;
    let plan = Plan::new(&job, Purpose::Check, &Stop::default()).map_err(Failure::refused)?;

    let lines = [("job", job.name)].into_iter().chain(plan.describe());
    let facts: String = lines.map(|(label, text)| format!("{label:<12} {}\n", printable(&text))).collect();
    let mut mapping = Table::new();
    mapping.load_style(presets::ASCII_MARKDOWN).set_header(["source column", "type", "target column", "type"]);
    for (field, column) in plan.mapping() {
        let sql_type = format!("{}{}", column.sql_type, if column.nullable { "" } else { " not null" });
        mapping
            .add_row([&field.name, &field.data_type.to_string(), &column.name, &sql_type].map(|text| printable(text)));
    }
    let lines = |sql: &str| Vec::from_iter(sql.lines().map(printable)).join("\n");
    let definition = plan.definition().map(|sql| format!("\n{};\n", lines(sql))).unwrap_or_default();
    print(&format!("{facts}\n{mapping}\n{definition}")).map_err(Failure::while_running)
}
