//! The rules for file writers. Their bytes go nowhere.

use rowferry_columns::{Batch, Field, Zone};
use rowferry_connectors::export::Encoding;
use rowferry_core::{Result, error};
use rowferry_sandbox::Plugin;

use super::outcomes::TestResults;
use super::sample_rows::{in_pieces, nulls, numbered};

#[derive(Default, PartialEq)]
struct File {
    bytes: Vec<u8>,
    /// The ordinals of the rows that it does not hold.
    refused: Vec<u64>,
}

/// An error if the plugin does not open.
pub fn run_tests(plugin: &Plugin, schema: &[Field], batch: &Batch, zone: Zone) -> Result<TestResults> {
    let encoding = Encoding::new(plugin.clone(), schema, zone)?;
    let write = |batches: Vec<Batch>| write(&encoding, batches);
    let whole = match write(vec![batch.clone()]) {
        Ok(file) => file,
        Err(cause) => return Ok(vec![("takes its rows", Err(cause))]),
    };
    let must = |is_so: bool, fault: &str| if is_so { Ok(()) } else { Err(error!("{fault}")) };
    let has_rows =
        |empty: File| must(empty.bytes != whole.bytes || whole.refused.len() == batch.rows(), "rows add no byte to it");
    let again = write(vec![batch.clone()]).and_then(|again| must(again == whole, "it differs"));
    let pieces = write(in_pieces(batch)?).and_then(|pieces| must(pieces.refused == whole.refused, "it rejects others"));
    Ok(vec![
        ("takes its rows", Ok(())),
        ("gives the same file again", again),
        ("takes the same rows from smaller and empty batches", pieces),
        ("takes NULL in every column", write(vec![nulls(schema)?]).map(drop)),
        ("makes a file of no rows", write(Vec::new()).and_then(has_rows)),
    ])
}

fn write(encoding: &Encoding, batches: Vec<Batch>) -> Result<File> {
    let (mut writer, mut bytes, mut bad) = (encoding.open(0)?, Vec::new(), Vec::new());
    for rows in numbered(batches) {
        let fitted = encoding.fit(0, rows, &mut bad)?;
        let (more, refused) = writer.write(fitted.batch, &fitted.origins)?;
        bytes.extend(more);
        bad.extend(refused);
    }
    bytes.extend(writer.finish()?);
    let mut refused = Vec::from_iter(bad.iter().map(|bad| bad.origin.ordinal));
    refused.sort_unstable();
    Ok(File { bytes, refused })
}
