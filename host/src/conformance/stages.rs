//! The rules for transformers and table writers, which make rows of rows.

use rowferry_columns::{Batch, DataType, Field};
use rowferry_core::connector::{RowPlugin, TargetColumn, TargetTable};
use rowferry_core::{Metrics, Result};
use rowferry_sandbox::{Interface, Plugin};

use super::outcomes::{Outcomes, TestResults};
use super::sample_rows::{in_pieces, nulls, numbered};

/// An error if the plugin does not open.
pub fn run_tests(plugin: &Plugin, schema: &[Field], batch: &Batch) -> Result<TestResults> {
    process(plugin, schema, Vec::new())?;
    let whole = match process(plugin, schema, vec![batch.clone()]) {
        Ok(outcomes) => outcomes,
        Err(cause) => return Ok(vec![("takes its rows", Err(cause))]),
    };
    let process_all = |batches| process(plugin, schema, batches);
    let mut results = vec![
        ("takes its rows", Ok(())),
        ("gives the same answer again", whole.must_equal(process_all(vec![batch.clone()]))),
        ("gives the same rows from smaller and empty batches", whole.must_equal(process_all(in_pieces(batch)?))),
        ("takes NULL in every column", process_all(vec![nulls(schema)?]).map(drop)),
    ];
    if plugin.interface() == Interface::Transformer
        && let Some(reads) = plugin.open(0, schema, None)?.reads
    {
        let (fields, columns): (Vec<_>, _) =
            reads.iter().map(|&column| (schema[column].clone(), batch.columns()[column].clone())).unzip();
        let narrow = process(plugin, &fields, vec![Batch::new(batch.rows(), columns)?]);
        results.push(("needs only the columns that it says it reads", whole.must_equal(narrow)));
    }
    Ok(results)
}

/// Takes the batches through one fresh instance.
fn process(plugin: &Plugin, schema: &[Field], batches: Vec<Batch>) -> Result<Outcomes> {
    let (metrics, mut outcomes) = (Metrics::default(), Outcomes::default());
    let table = (plugin.interface() == Interface::TableWriter).then(|| permissive_table(schema));
    let mut instance = plugin.open(0, schema, table.as_ref())?.instance;
    numbered(batches).try_for_each(|rows| instance.process(rows, &metrics).map(|rows| outcomes.add(&rows)))?;
    instance.close()?;
    Ok(outcomes)
}

fn permissive_table(schema: &[Field]) -> TargetTable {
    let column = |field: &Field| {
        let is_binary = field.data_type == DataType::Binary;
        TargetColumn {
            name: field.name.clone(),
            sql_type: if is_binary { "longblob" } else { "longtext" }.to_owned(),
            nullable: true,
            properties: Vec::from_iter((!is_binary).then(|| ("character-set".to_owned(), "utf8mb4".to_owned()))),
        }
    };
    TargetTable { name: "test".to_owned(), database: "mysql", columns: schema.iter().map(column).collect() }
}
