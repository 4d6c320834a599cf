//! Comments and titles above a header, which would be taken for it.

use rowferry_sdk::{Error, Field, Result};

use crate::records::Records;
use crate::settings::Policy;

const SAMPLE_ROWS: usize = 50;
const SAMPLE_BYTES: u64 = 1 << 20;

struct Row {
    lines_before: u64,
    start: Vec<u8>,
    /// Up to the last that is not empty.
    fields: Vec<String>,
}

/// Fails if the header evidently comes after the line where the job expects it.
pub fn refuse(mut records: Records, declared: Option<&[Field]>) -> Result<()> {
    records.lines.skip(records.dialect.format.skip_lines)?;
    let mut rows = Vec::new();
    // What ends the sample early is for the reading to report.
    while rows.len() < SAMPLE_ROWS && records.lines.bytes_passed() < SAMPLE_BYTES && records.advance().unwrap_or(false)
    {
        let mut fields =
            Vec::from_iter(records.cells().map(|cell| String::from_utf8_lossy(cell.bytes).trim().to_owned()));
        fields.truncate(fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1));
        let start = records.lines.line().iter().copied().take(2).collect();
        rows.push(Row { lines_before: records.lines.count() - 1, start, fields });
    }
    let (what, header) = match (after_comments(&rows), declared) {
        (Some(row), _) => ("comments", Some(row)),
        (None, Some(declared)) => ("a title", naming(&rows, declared)),
        // The job says that rows may be wider than the header.
        (None, None) if records.dialect.ragged_rows == Policy::Coerce => return Ok(()),
        (None, None) => ("a title", after_titles(&rows)),
    };
    match header.filter(|&row| row > 0).map(|row| rows[row].lines_before) {
        Some(lines) => Err(Error::new(format!(
            "it starts with {what}; if the header is line {}, set skip_lines = {lines}",
            lines + 1
        ))),
        None => Ok(()),
    }
}

/// A header too may start with `#`, and so may values.
fn after_comments(rows: &[Row]) -> Option<usize> {
    let count = rows.iter().position(|row| !row.start.starts_with(b"#")).filter(|&count| count > 0)?;
    let is_prose = count > 1 && (matches!(&rows[0].start[..], b"#" | b"# " | b"##") || rows[count].fields.len() == 1);
    (is_prose || rows[0].fields.len() < rows[count].fields.len()).then_some(count)
}

fn naming(rows: &[Row], declared: &[Field]) -> Option<usize> {
    rows.iter().position(|row| row.fields.iter().any(|name| declared.iter().any(|column| column.is_named(name))))
}

/// The first row that is as wide as most after it, if all before it are far narrower and it holds no number.
fn after_titles(rows: &[Row]) -> Option<usize> {
    let widest = rows.iter().map(|row| row.fields.len()).max()?;
    let is_wide = |row: &Row| 2 * row.fields.len() > widest;
    let header = rows.iter().position(is_wide)?;
    let wide_rows = rows[header..].iter().filter(|row| is_wide(row)).count();
    let has_names = !rows[header].fields.iter().any(|name| name.starts_with(|c: char| c.is_ascii_digit()));
    (has_names && wide_rows > 1 && 2 * wide_rows > rows.len() - header).then_some(header)
}
