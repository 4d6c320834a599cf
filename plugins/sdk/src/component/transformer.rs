use exports::rowferry::plugin::transformer as wit;

use super::{Component, Export, batch_from_wire, batch_to_wire, rejects_to_wire, schema_from_wire, schema_to_wire};
use crate::{Schema, Transformed, Transformer};

bindings!("package rowferry:sdk; world transformer { export rowferry:plugin/transformer@1.0.0; }");

impl<E: Export<Plugin: Transformer>> wit::Guest for Component<E> {
    fn open(context: wit::Context, input: wit::Schema) -> Result<wit::Shape, wit::Error> {
        super::open(context, |settings, context| {
            let input = schema_from_wire(input)?;
            let plugin = E::Plugin::open(settings, context, &input)?;
            let positions = |columns: Vec<usize>| columns.into_iter().map(|column| column as u32).collect();
            let shape = wit::Shape {
                output: schema_to_wire(&plugin.output()),
                reads: plugin.reads().map(positions),
                lineage: plugin.lineage().map(|outputs| outputs.into_iter().map(positions).collect()),
            };
            Ok(((plugin, input), shape))
        })
    }

    fn transform(batch: wit::Batch) -> Result<wit::Transformed, wit::Error> {
        super::with_state(|(plugin, input): &mut (E::Plugin, Schema)| {
            let Transformed { batch, origins, rejects } = plugin.transform(batch_from_wire(batch, input)?)?;
            Ok(wit::Transformed { batch: batch_to_wire(batch), origins, rejects: rejects_to_wire(rejects) })
        })
    }

    fn close() -> Result<(), wit::Error> {
        super::close(|(plugin, _): (E::Plugin, Schema)| plugin.close())
    }
}
