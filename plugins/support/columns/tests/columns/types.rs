use fastrand::Rng;
use rowferry_columns::{DataType, Field, MAX_DEPTH, same_name};

use crate::{of, random};

#[test]
fn hives_spellings_parse() {
    for (written, printed) in [
        ("INTEGER", "int"),
        ("decimal", "decimal(10,0)"),
        ("numeric( 7 )", "decimal(7,0)"),
        ("double precision", "double"),
        (" MAP< string , array<bigint unsigned> > ", "map<string,array<bigint unsigned>>"),
        ("struct<a:timestamp,`b c` int>", "struct<a:timestamp,`b c`:int>"),
    ] {
        assert_eq!(of(written).to_string(), printed);
    }
    assert_eq!("`a``b` string".parse(), Ok(Field::new("a`b", DataType::Text)));
}

#[test]
fn a_wrong_type_says_what_is_wrong() {
    for (written, words) in [
        ("", "expected a type"),
        ("long", "\"long\" is not a type"),
        ("int int", "expected the end"),
        ("varchar", "expected '('"),
        ("decimal(77,0)", "precision of 1 to 76"),
        ("decimal(2,3)", "scale no larger"),
        ("decimal(300,0)", "a size in range"),
        ("bit(0)", "1 to 64 bits"),
        ("map<int>", "takes 2"),
        ("array<int", "expected ',' or '>'"),
        ("uniontype<>", "1 to 256 variants"),
        ("struct<`a:int>", "not closed"),
    ] {
        let error = written.parse::<DataType>().unwrap_err();
        assert!(error.0.contains(words), "{written}: {error}");
    }
}

#[test]
fn nesting_is_bounded() {
    let nested = |depth: usize| format!("{}int{}", "array<".repeat(depth - 1), ">".repeat(depth - 1));
    assert!(nested(MAX_DEPTH).parse::<DataType>().is_ok());
    assert!(nested(MAX_DEPTH + 1).parse::<DataType>().is_err());
    assert!(nested(100_000).parse::<DataType>().is_err());
}

#[test]
fn what_is_printed_parses_back_and_a_nested_type_cut_short_does_not() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..2000 {
        let data_type = random::data_type(&mut rng, 3);
        let printed = data_type.to_string();
        assert_eq!(of(&printed), data_type);
        let cut = &printed[..printed.floor_char_boundary(rng.usize(..printed.len()))];
        assert!(cut.parse::<DataType>().is_err() || !data_type.is_nested(), "{cut}");
    }
}

#[test]
fn names_meet_ignoring_case() {
    assert!(same_name("Größe", "GRÖßE"));
    assert!(!same_name("id", "id "));
}
