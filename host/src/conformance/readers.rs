//! The rules for readers, tried on the start of a job's first split.

use rowferry_core::connector::{Registry, Source};
use rowferry_core::{CancelToken, Job, Result, ensure};
use rowferry_sandbox::{GuestFile, Interface, Plugin, Reader, Sandbox, Stored};

use super::outcomes::{Outcomes, TestResults};
use crate::registry::Connectors;

const MAX_ROWS: usize = 10_000;
const MAX_COLUMNS_ALONE: usize = 50;

pub fn run_tests(job: &Job, sandbox: &Sandbox, cancel: &CancelToken) -> Result<TestResults> {
    let connectors = Connectors(sandbox.clone());
    let source = connectors.source(job, Default::default(), cancel)?;
    ensure!(!source.splits().is_empty(), "the job gives the plugin no rows to be tested on");
    let all = Vec::from_iter(0..source.schema().len());
    let whole = match read(&*source, &all) {
        Ok(outcomes) => outcomes,
        Err(cause) => return Ok(vec![("reads its rows", Err(cause))]),
    };
    let alone = |&column: &usize| check_projection(&*source, &whole, &[column]);
    let mut results = vec![
        ("reads its rows", Ok(())),
        ("gives the same answer again", whole.must_equal(read(&*source, &all))),
        ("reads each column alone", all.iter().take(MAX_COLUMNS_ALONE).try_for_each(alone)),
        ("counts rows when no column is wanted", check_projection(&*source, &whole, &[])),
    ];
    let plugin = connectors.reader(&job.reader)?;
    if plugin.interface() == Interface::FileReader {
        let mut random = fastrand::Rng::with_seed(1);
        let noise = |length| Vec::from_iter(std::iter::repeat_with(|| random.u8(..)).take(length));
        let mut files = [1, 3, 17, 1000, 100_000].map(noise).into_iter();
        let result = files.try_for_each(|bytes| check_no_crash(&plugin, &*source, bytes));
        results.push(("does not crash on a file of noise", result));
    }
    Ok(results)
}

fn read(source: &dyn Source, columns: &[usize]) -> Result<Outcomes> {
    let (mut reader, mut outcomes) = (source.read(0, columns)?, Outcomes::default());
    while outcomes.0.len() < MAX_ROWS
        && let Some(rows) = reader.next()?
    {
        outcomes.add(&rows);
    }
    outcomes.0.split_off(&(MAX_ROWS as u64));
    Ok(outcomes)
}

/// A row that is bad in another column need not be rejected.
fn check_projection(source: &dyn Source, whole: &Outcomes, columns: &[usize]) -> Result<()> {
    let narrow = |row: &Vec<String>| columns.iter().map(|&column| row[column].clone()).collect();
    let narrow_all = |rows: &Vec<_>| Some(rows.iter().map(narrow).collect());
    let good = whole.0.iter().filter_map(|(&ordinal, rows)| Some((ordinal, narrow_all(rows.as_ref()?))));
    let mut read = read(source, columns)?;
    read.0.retain(|ordinal, _| whole.0.get(ordinal) != Some(&None));
    Outcomes(good.collect()).must_equal(Ok(read))
}

/// Rows, rejects and an error are all right answers.
fn check_no_crash(plugin: &Plugin, source: &dyn Source, bytes: Vec<u8>) -> Result<()> {
    let file = || {
        let (size, bytes) = (bytes.len() as u64, bytes.clone());
        let read = Box::new(move |offset, length| Ok(bytes[offset as usize..][..length].to_vec()));
        GuestFile { name: "noise".to_owned(), size, read }
    };
    let mut reader = Reader::open(plugin, 0, Some(source.schema()))?;
    let outcome = reader.inspect(file()).and_then(|layout| {
        let stored =
            Vec::from_iter((0..).zip(layout.schema).map(|(column, field)| Stored { path: vec![column], field }));
        if !layout.chunks.is_empty() {
            reader.start(file(), &layout.chunks, &Vec::from_iter(&stored))?;
            while reader.rows_given() < MAX_ROWS as u64 && reader.next()?.is_some() {}
        }
        Ok(())
    });
    if reader.has_crashed() { outcome } else { Ok(()) }
}
