use exports::rowferry::plugin::file_writer as wit;

use super::{Component, Export, batch_from_wire, rejects_to_wire, schema_from_wire, schema_to_wire};
use crate::{Encoded, FileWriter, Format, Schema};

bindings!("package rowferry:sdk; world file-writer { export rowferry:plugin/file-writer@1.0.0; }");

impl<E: Export<Plugin: FileWriter>> wit::Guest for Component<E> {
    fn open(context: wit::Context, input: wit::Schema) -> Result<wit::Format, wit::Error> {
        super::open(context, |settings, context| {
            let writer = E::Plugin::open(settings, context, &schema_from_wire(input)?)?;
            let Format { schema, extension, memory } = writer.format();
            let format = wit::Format { schema: schema_to_wire(&schema), extension, memory };
            Ok(((writer, schema), format))
        })
    }

    fn write(rows: wit::Batch) -> Result<wit::Encoded, wit::Error> {
        super::with_state(|(writer, schema): &mut (E::Plugin, Schema)| {
            let Encoded { bytes, rejects } = writer.write(batch_from_wire(rows, schema)?)?;
            Ok(wit::Encoded { bytes, rejects: rejects_to_wire(rejects) })
        })
    }

    fn finish() -> Result<Vec<u8>, wit::Error> {
        super::with_state(|(writer, _): &mut (E::Plugin, Schema)| writer.finish())
    }

    fn close() -> Result<(), wit::Error> {
        super::close(|(writer, _): (E::Plugin, Schema)| writer.close())
    }
}
