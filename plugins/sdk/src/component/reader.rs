use exports::rowferry::plugin::file_reader as wit;

use super::{Component, Export, batch_to_wire, error_from_wire, rejects_to_wire, schema_from_wire, schema_to_wire};
use crate::{Chunk, Error, File, FileReader, Scan};

bindings!("package rowferry:sdk; world reader { export rowferry:plugin/file-reader@1.0.0; }");

struct State<R: FileReader> {
    reader: R,
    scan: Option<R::Scan>,
}

impl<E: Export<Plugin: FileReader>> wit::Guest for Component<E> {
    fn open(context: wit::Context, declared: Option<wit::Schema>) -> Result<(), wit::Error> {
        super::open(context, |settings, context| {
            let reader = E::Plugin::open(settings, context, declared.map(schema_from_wire).transpose()?)?;
            Ok((State { reader, scan: None }, ()))
        })
    }

    fn inspect(file: wit::File) -> Result<wit::Layout, wit::Error> {
        super::with_state(|state: &mut State<E::Plugin>| {
            let layout = state.reader.inspect(&wrap(file))?;
            let chunks =
                layout.chunks.into_iter().map(|Chunk { offset, length, first_row, rows, memory, properties }| {
                    wit::Chunk { offset, length, first_row, rows, memory, properties }
                });
            Ok(wit::Layout {
                schema: schema_to_wire(&layout.schema),
                chunks: chunks.collect(),
                properties: layout.properties,
            })
        })
    }

    fn start(file: wit::File, chunks: Vec<wit::Chunk>, wanted: Vec<wit::ColumnPath>) -> Result<(), wit::Error> {
        let chunks = chunks.into_iter().map(|wit::Chunk { offset, length, first_row, rows, memory, properties }| {
            Chunk { offset, length, first_row, rows, memory, properties }
        });
        let wanted = wanted.into_iter().map(|path| path.into_iter().map(|step| step as usize).collect());
        super::with_state(|state: &mut State<E::Plugin>| {
            state.scan = Some(state.reader.scan(wrap(file), chunks.collect(), wanted.collect())?);
            Ok(())
        })
    }

    fn next() -> Result<Option<wit::Rows>, wit::Error> {
        super::with_state(|state: &mut State<E::Plugin>| {
            let rows = state.scan.as_mut().ok_or_else(|| Error::new("no scan was started"))?.next()?;
            Ok(rows.map(|rows| wit::Rows { batch: batch_to_wire(rows.batch), rejects: rejects_to_wire(rows.rejects) }))
        })
    }

    fn close() -> Result<(), wit::Error> {
        super::close(|state: State<E::Plugin>| state.reader.close())
    }
}

fn wrap(file: wit::File) -> File {
    File::new(file.name(), file.size(), move |offset, length| file.read(offset, length).map_err(error_from_wire))
}
