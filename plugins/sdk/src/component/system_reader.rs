use exports::rowferry::plugin::system_reader as wit;

use super::{Component, Export, batch_to_wire, rejects_to_wire, schema_to_wire};
use crate::{Error, Scan, Split, SystemReader};

bindings!("package rowferry:sdk; world system-reader { export rowferry:plugin/system-reader@1.0.0; }");

type State<R> = (R, Option<<R as SystemReader>::Scan>);

impl<E: Export<Plugin: SystemReader>> wit::Guest for Component<E> {
    fn open(context: wit::Context) -> Result<wit::Schema, wit::Error> {
        super::open::<_, State<E::Plugin>, _>(context, |settings, context| {
            let reader = E::Plugin::open(settings, context)?;
            let schema = schema_to_wire(&reader.schema());
            Ok(((reader, None), schema))
        })
    }

    fn plan() -> Result<Vec<wit::Split>, wit::Error> {
        super::with_state(|(reader, _): &mut State<E::Plugin>| {
            Ok(reader.plan()?.into_iter().map(|Split { name, token, rows }| wit::Split { name, token, rows }).collect())
        })
    }

    fn start(wit::Split { name, token, rows }: wit::Split) -> Result<(), wit::Error> {
        super::with_state(|(reader, scan): &mut State<E::Plugin>| {
            reader.scan(Split { name, token, rows }).map(|started| *scan = Some(started))
        })
    }

    fn next() -> Result<Option<wit::Rows>, wit::Error> {
        super::with_state(|(_, scan): &mut State<E::Plugin>| {
            let rows = scan.as_mut().ok_or_else(|| Error::new("no scan was started"))?.next()?;
            Ok(rows.map(|rows| wit::Rows { batch: batch_to_wire(rows.batch), rejects: rejects_to_wire(rows.rejects) }))
        })
    }

    fn close() -> Result<(), wit::Error> {
        super::close(|(reader, _): State<E::Plugin>| reader.close())
    }
}
