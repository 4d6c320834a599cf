use rowferry_sdk::{Column, DataType, Value};

use super::Outcome::{Exact, Rejected};
use super::pair;
use crate::fit_error::FitError::*;

#[test]
fn varchar_counts_characters_and_text_counts_bytes() {
    pair("string", "varchar(2)").keeps(&["", "北京", "😀😀", "a "]).rejects(TooLong, &["abc", "ab ", "北京市"]);
    pair("string", "tinytext").keeps(&[&"京".repeat(85)]).rejects(TooLong, &[&"京".repeat(86)]);
    pair("string", "tinytext").character_set("latin1").keeps(&[&"é".repeat(255)]);
    pair("string", "varchar(2) /*M!100301 COMPRESSED*/").rejects(TooLong, &["abc"]);
}

#[test]
fn only_the_padding_of_a_char_may_be_dropped() {
    pair("string", "char(3)").keeps(&[" a", "a\t"]).rejects(TrailingSpaces, &["a ", " "]);
    pair("char(4)", "char(4)").keeps(&["a   "]);
    pair("char(4)", "varchar(2)").check(&[("ab  ", Exact("ab")), ("abc ", Rejected(TooLong))]);
}

#[test]
fn character_sets() {
    for name in ["utf8", "utf8mb3", "ucs2"] {
        pair("string", "varchar(9)").character_set(name).keeps(&["京\u{ffff}"]).rejects(BeyondBasicPlane, &["a😀"]);
    }
    pair("string", "text").character_set("ascii").keeps(&["\0\x7f"]).rejects(BeyondAscii, &["é"]);
}

#[test]
fn other_values_go_as_their_text() {
    pair("boolean", "varchar(5)").keeps(&["false"]);
    pair("decimal(5,2)", "varchar(5)").keeps(&["-1.50"]).rejects(TooLong, &["-10.50"]);
    pair("timestamp", "text").keeps(&["2024-01-31 08:00:00.123456789"]);
    pair("binary", "text").keeps(&["京"]);
    let bytes = Column::from_values(DataType::Binary, [Value::Binary(&[0xff])]).unwrap();
    pair("binary", "text").check_column(bytes, &Rejected(NotUtf8));
}

#[test]
fn binary_columns_neither_cut_nor_pad() {
    for source in ["binary", "string"] {
        pair(source, "binary(2)").check(&[("ab", Exact("6162")), ("a", Rejected(TooShort))]);
        pair(source, "varbinary(2)").check(&[("", Exact("")), ("京", Rejected(TooLong))]);
    }
}

#[test]
fn an_enum_takes_a_members_exact_spelling() {
    let sizes = pair("string", r"enum('S','it''s','a\\b','x,y)','7')");
    sizes.keeps(&["S", "it's", r"a\b", "x,y)", "7"]).rejects(NotAMember, &["", "1", "M"]);
    sizes.rejects(MemberSpelledOtherwise, &["s", "S "]);
    pair("int", "enum('2','1')").keeps(&["1"]).rejects(NotAMember, &["0"]);
    pair("char(3)", "enum('S')").check(&[("S  ", Exact("S"))]);
}

#[test]
fn a_set_takes_members_in_the_columns_order() {
    let letters = pair("string", "set('a','b','c')");
    letters.keeps(&["", "b", "a,c"]).rejects(MembersOutOfOrder, &["c,a", "a,a"]);
    letters.rejects(NotAMember, &["a,", "d", "3"]);
    pair("string", "set('','a')").rejects(NotAMember, &[",a"]);
}
