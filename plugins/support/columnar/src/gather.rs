//! Lining up the values of some rows. Both formats store only those that are not null.

use rowferry_sdk::{Column, DataType, Error, Offsets, Values};

/// Those of `rows` that are not null.
pub fn present(column: &Column, rows: &[u32]) -> Vec<u32> {
    let Some(validity) = column.validity() else { return rows.to_vec() };
    // With no branch, since nulls come at random.
    let (mut kept, mut count) = (vec![0; rows.len()], 0_usize);
    for &row in rows {
        kept[count] = row;
        count = count.wrapping_add(validity.get(row as usize).into());
    }
    kept.truncate(count);
    kept
}

/// The rows below these rows of a list or map.
pub fn items(offsets: &Offsets, rows: &[u32]) -> Vec<u32> {
    let offsets = offsets.as_slice();
    rows.iter().flat_map(|&row| offsets[row as usize]..offsets[row as usize + 1]).collect()
}

#[inline]
pub fn map<T: Copy, U>(values: &[T], rows: &[u32], convert: impl Fn(T) -> U) -> Vec<U> {
    rows.iter().map(|&row| convert(values[row as usize])).collect()
}

/// Of a column of text or binary.
pub fn byte_strings<'a>(column: &'a Column, rows: &[u32]) -> Vec<&'a [u8]> {
    match column.values() {
        Values::Text(texts) => {
            let (offsets, data) = (texts.offsets(), texts.data().as_bytes());
            rows.iter().map(|&row| &data[offsets.range(row as usize)]).collect()
        }
        Values::Binary(blobs) => rows.iter().map(|&row| blobs.get(row as usize)).collect(),
        _ => Vec::new(),
    }
}

/// For a batch that lacks the types which the writer asked for.
#[cold]
pub fn unexpected(data_type: &DataType) -> Error {
    Error::new(format!("a batch holds {data_type}, which is not one of the file's types"))
}
