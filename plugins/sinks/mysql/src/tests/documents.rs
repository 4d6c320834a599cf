use rowferry_sdk::{Column, Offsets, Values};

use super::Outcome::{self, Exact, Rejected, Rounded};
use super::pair;
use crate::fit_error::FitError::*;

/// Checks one list or map, given a column of items or columns of keys and values.
#[track_caller]
fn check_nested(source: &str, target: &str, children: &[&[&str]], expected: Outcome<&str>) {
    let nested = pair(source, target);
    let offsets = Offsets::new(vec![0, children[0].len() as u32]).unwrap();
    let children = nested.source.children().into_iter().zip(children);
    let children = children.map(|(data_type, texts)| pair(&data_type.to_string(), target).column(texts)).collect();
    let column = Column::new(nested.source.clone(), None, Values::Repeated(offsets, children)).unwrap();
    nested.check_column(column, &expected);
}

#[test]
fn nested_values_become_json() {
    for target in ["json", "longtext"] {
        check_nested("array<string>", target, &[&["a\"", "NULL"]], Exact(r#"["a\"",null]"#));
        check_nested("map<int,decimal(3,2)>", target, &[&["1"], &["1.5"]], Exact(r#"{"1":"1.50"}"#));
        check_nested("array<double>", target, &[&["NaN"]], Rejected(NotFinite));
        check_nested("map<string,int>", target, &[&["NULL"], &["1"]], Rejected(NullKey));
    }
    check_nested("map<string,int>", "json", &[&["a", "a"], &["1", "2"]], Rejected(RepeatedKey));
}

#[test]
fn text_must_be_a_document_that_the_server_keeps_whole() {
    let json = pair("string", "json");
    json.keeps(&["null", "[true, false]", r#"{"a":{"a":"a"},"b":[{"a":1}],"\\":"]1e999"}"#, r#""\ud83d\ude00""#]);
    json.rejects(NotJson, &["Wuhan", "{a:1}", "[1,]", "1 2", r#""\ud83d""#]).rejects(EmptyText, &[" "]);
    json.rejects(RepeatedKey, &[r#"{"a":1,"b":{},"\u0061" :2}"#]);

    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    json.keeps(&[&nested(100)]).rejects(JsonTooDeep, &[&nested(101)]);
}

#[test]
fn a_number_in_a_document_must_be_an_integer_or_a_double() {
    let json = pair("string", "json");
    json.keeps(&["[18446744073709551615,-9223372036854775808,0.1,1.50]"]).rejects(OutOfRange, &["1e309"]);
    json.check(&[("[0.10000000000000000001]", Rounded("[0.1]")), ("[0e400,1e-400]", Rounded("[0.0,0.0]"))]);
}

#[test]
fn a_double_that_the_server_would_misread_is_spelled_otherwise() {
    // As it stands, MySQL stores this one as 49.038152840656.
    pair("string", "json").check(&[("[1, 49.038152840656004, 2]", Exact("[1, 490381528406560037e-16, 2]"))]);
}

#[test]
fn flat_values_become_json_scalars() {
    pair("boolean", "json").keeps(&["true"]);
    pair("date", "json").check(&[("2024-01-31", Exact("\"2024-01-31\""))]);
}
