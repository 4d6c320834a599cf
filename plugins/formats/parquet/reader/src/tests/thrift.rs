//! Fields that are not as today's format has them.

use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use serde_json::json;

use super::{Job, builder};
use crate::decode::leaf::Stored;
use crate::metadata::thrift;

/// A value of each kind, after the number of its kind.
const VALUES: [&[u8]; 11] = [
    &[1],
    &[3, 7],
    &[4, 8],
    &[6, 0x80, 1],
    &[7, 0, 0, 0, 0, 0, 0, 0, 0],
    &[8, 2, 0xff, 0xfe],
    &[9, 0x21, 1, 2],
    &[10, 0x18, 1, b'a'],
    &[11, 1, 0x81, 1, b'k', 1],
    &[11, 0],
    &[13, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
];

/// In the long form, which has its id in zigzag order.
fn field(id: i8, value: &[u8]) -> Vec<u8> {
    [&[value[0], (id << 1 ^ id >> 7).cast_unsigned()], &value[1..]].concat()
}

fn numbers(properties: parquet::file::properties::WriterPropertiesBuilder) -> Vec<u8> {
    let properties = properties.set_dictionary_enabled(false);
    builder::write("message m { required int32 n; }", properties, vec![Stored::Int32(vec![1, 2]).into()])
}

/// The pages, and the footer.
fn split(file: &[u8]) -> (&[u8], &[u8]) {
    let (rest, trailer) = file.split_at(file.len() - 8);
    rest.split_at(rest.len() - u32::from_le_bytes(*trailer.first_chunk().unwrap()) as usize)
}

fn join(pages: &[u8], footer: &[u8]) -> Job {
    Job::new([pages, footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat())
}

#[test]
fn a_private_field_of_a_column_is_skipped() {
    assert_eq!(Job::named("field_of_other_type").rows(), [json!([1]), json!([2]), json!([3])]);
}

#[test]
fn a_field_of_any_other_type_in_the_footer_is_skipped() {
    let file = numbers(WriterProperties::builder());
    let (pages, footer) = split(&file);
    for (id, value) in [-1, 1, 2, 4, 5, 7, 8, 40].into_iter().flat_map(|id| VALUES.map(|value| (id, value))) {
        let footer = [&footer[..footer.len() - 1], &field(id, value), &[0]].concat();
        assert_eq!(join(pages, &footer).rows(), [json!([1]), json!([2])], "{id} {value:?}");
    }
}

#[test]
fn a_field_of_any_other_type_in_a_page_header_is_skipped() {
    let file = numbers(WriterProperties::builder());
    let (pages, footer) = split(&file);
    let header = thrift::page_header(&pages[4..]).unwrap();
    let (end, length) = (4 + header.length - 1, header.length as u8 + 8);
    // The column's two sizes, in zigzag order, which grow with its header.
    let sizes = |length: u8| [0x16, 2 * length, 0x16, 2 * length];
    let place = footer.windows(4).position(|bytes| bytes == sizes(length)).unwrap();
    for (id, value) in (1..=9).flat_map(|id| VALUES.map(|value| (id, value))) {
        let extra = field(id, value);
        let footer = [&footer[..place], &sizes(length + extra.len() as u8), &footer[place + 4..]].concat();
        let pages = [&pages[..end], &extra, &pages[end..]].concat();
        assert_eq!(join(&pages, &footer).rows(), [json!([1]), json!([2])], "{id} {value:?}");
    }
}

#[test]
fn an_empty_list_may_name_no_kind_of_item() {
    let file = numbers(WriterProperties::builder());
    let (pages, footer) = split(&file);
    let footer = [&footer[..footer.len() - 1], &field(5, &[9, 0]), &[0]].concat();
    assert_eq!(join(pages, &footer).rows().len(), 2);
}

#[test]
fn a_property_need_not_be_text() {
    let property = KeyValue::new("key".into(), "~~~".to_owned());
    let mut file = numbers(WriterProperties::builder().set_key_value_metadata(Some(vec![property])));
    let place = file.windows(3).position(|bytes| bytes == b"~~~").unwrap();
    file[place] = 0xff;
    assert_eq!(Job::new(file).rows().len(), 2);
}
