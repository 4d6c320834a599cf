use exports::rowferry::plugin::system_writer as wit;

use super::{Component, Export, batch_from_wire, rejects_to_wire, schema_from_wire};
use crate::{Schema, SystemWriter};

bindings!("package rowferry:sdk; world system-writer { export rowferry:plugin/system-writer@1.0.0; }");

impl<E: Export<Plugin: SystemWriter>> wit::Guest for Component<E> {
    fn open(context: wit::Context, input: wit::Schema) -> Result<(), wit::Error> {
        super::open(context, |settings, context| {
            let input = schema_from_wire(input)?;
            Ok(((E::Plugin::open(settings, context, &input)?, input), ()))
        })
    }

    fn write(id: String, rows: wit::Batch) -> Result<Vec<wit::Reject>, wit::Error> {
        super::with_state(|(writer, input): &mut (E::Plugin, Schema)| {
            writer.write(&id, batch_from_wire(rows, input)?).map(rejects_to_wire)
        })
    }

    fn commit() -> Result<(), wit::Error> {
        super::with_state(|(writer, _): &mut (E::Plugin, Schema)| writer.commit())
    }

    fn abort() -> Result<(), wit::Error> {
        super::with_state(|(writer, _): &mut (E::Plugin, Schema)| writer.abort())
    }

    fn close() -> Result<(), wit::Error> {
        super::close(|(writer, _): (E::Plugin, Schema)| writer.close())
    }
}
