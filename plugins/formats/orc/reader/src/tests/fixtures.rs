//! Files from Apache ORC's own writers.

use super::{Read, TYPE_FILES, json_lines};

#[test]
fn every_type_reads_in_every_compression() {
    let expected = json_lines("orc/types.jsonl");
    for name in TYPE_FILES {
        assert_eq!(Read::fixture(name).rows(), expected, "{name}");
    }
}

#[test]
fn types_keep_their_parameters() {
    let schema = Read::fixture("orc/types_lzo.orc").layout().unwrap().schema;
    let types: Vec<_> = schema.iter().map(|field| field.data_type.to_string()).collect();
    assert_eq!(
        types.join(" "),
        "boolean tinyint smallint int bigint float double decimal(10,2) decimal(38,10) string char(4) varchar(30) \
         binary date timestamp array<array<smallint>> map<string,struct<n:tinyint>> \
         struct<city:string,spot:struct<x:int,y:int>> uniontype<int,string> int"
    );
}

#[test]
fn integers_of_every_width_read_from_every_kind_of_run() {
    ["integers", "integers_java", "integers_v1"].into_iter().for_each(assert_values_match_their_text);
}

#[test]
fn timestamps_are_the_writers_wall_clock() {
    for writer in ["cpp_los_angeles", "cpp_instant", "java_shanghai", "java_sydney", "java_pst", "java_gmt0330"] {
        assert_values_match_their_text(&format!("times_{writer}"));
    }
}

#[test]
fn the_old_times_of_hive_3_1_are_read_once_their_calendar_is_given() {
    let read = |column| Read::fixture("orc/times_java_hive31.orc").wanting(&[&[column]]);
    read(0).assert_fails("set assume_calendar");
    assert_eq!(read(0).with_settings(r#"{"assume_calendar": "proleptic"}"#).shown(), read(1).shown());
}

fn assert_values_match_their_text(name: &str) {
    let column = |index| Read::fixture(format!("orc/{name}.orc")).wanting(&[&[index]]).shown();
    let (values, texts) = (column(0), column(1));
    assert!(values.len() >= 30 && values.len() == texts.len());
    values.iter().zip(&texts).for_each(|(value, text)| assert_eq!(value, text, "{name}"));
}
