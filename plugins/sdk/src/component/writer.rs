use exports::rowferry::plugin::table_writer as wit;

use super::{Component, Export, batch_from_wire, batch_to_wire, rejects_to_wire, schema_from_wire, schema_to_wire};
use crate::{Fitted, Schema, Table, TableWriter, TargetColumn};

bindings!("package rowferry:sdk; world writer { export rowferry:plugin/table-writer@1.0.0; }");

impl<E: Export<Plugin: TableWriter>> wit::Guest for Component<E> {
    fn open(context: wit::Context, input: wit::Schema, table: wit::Table) -> Result<wit::Schema, wit::Error> {
        let columns = table.columns.into_iter().map(|wit::TargetColumn { name, sql_type, nullable, properties }| {
            TargetColumn { name, sql_type, nullable, properties }
        });
        let table = Table::new(table.name, table.database, columns.collect());
        super::open(context, |settings, context| {
            let input = schema_from_wire(input)?;
            let plugin = E::Plugin::open(settings, context, &input, &table)?;
            let output = schema_to_wire(&plugin.output());
            Ok(((plugin, input), output))
        })
    }

    fn fit(batch: wit::Batch) -> Result<wit::Fitted, wit::Error> {
        super::with_state(|(plugin, input): &mut (E::Plugin, Schema)| {
            let Fitted { batch, rejects, rounded } = plugin.fit(batch_from_wire(batch, input)?)?;
            Ok(wit::Fitted { batch: batch_to_wire(batch), rejects: rejects_to_wire(rejects), rounded })
        })
    }

    fn close() -> Result<(), wit::Error> {
        super::close(|(plugin, _): (E::Plugin, Schema)| plugin.close())
    }
}
