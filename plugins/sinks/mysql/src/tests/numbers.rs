use rowferry_sdk::DataType;

use super::Outcome::{Exact, Rounded};
use super::pair;
use crate::fit_error::FitError::*;

#[test]
fn integers_fit_up_to_both_ends_of_each_range() {
    for (name, bits) in [("tinyint", 8), ("smallint", 16), ("mediumint", 24), ("int", 32), ("bigint", 64)] {
        let half = 1_i128 << (bits - 1);
        for (suffix, min, max) in [("(1)", -half, half - 1), (" unsigned", 0, 2 * half - 1)] {
            let [below, min, max, above] = [min - 1, min, max, max + 1].map(|end| end.to_string());
            for source in ["string", "decimal(20,0)"] {
                pair(source, &format!("{name}{suffix}")).keeps(&[&min, &max]).rejects(OutOfRange, &[&below, &above]);
            }
        }
    }
    pair("bigint", "int(10) unsigned zerofill").keeps(&["4294967295"]).rejects(OutOfRange, &["-1", "4294967296"]);
    pair("bigint unsigned", "bigint").rejects(OutOfRange, &["9223372036854775808"]);
}

#[test]
fn text_is_a_number_only_in_its_plain_spellings() {
    let int = pair("string", "int");
    int.check(&[(" +007\t", Exact("7")), ("5.", Exact("5")), ("1.20e2", Exact("120")), ("TRUE", Exact("1"))]);
    int.check(&[("-0", Exact("0")), ("0e99999999999999999999", Exact("0")), ("1e-99999999999999", Rounded("0"))]);
    int.rejects(NotANumber, &["12abc", "1,000", "1 000", "0x10", "1e", ".", "-", "--1", "１", "NaN", "null", "\\N"]);
    int.rejects(AmbiguousPoint, &["1.000", " -999.250"]);
    int.check(&[("1.00", Exact("1")), ("0.000", Exact("0")), ("1000.000", Exact("1000"))]);
    int.rejects(EmptyText, &["", "  "]).rejects(OutOfRange, &["1e99999999999999999999"]);
}

#[test]
fn halves_round_away_from_zero_and_the_range_applies_afterwards() {
    for source in ["string", "double", "decimal(9,1)"] {
        let tiny = pair(source, "tinyint");
        tiny.check(&[("2.5", Rounded("3")), ("-2.5", Rounded("-3")), ("127.4", Rounded("127")), ("3.0", Exact("3"))]);
        tiny.rejects(OutOfRange, &["127.5", "-128.5"]);
        pair(source, "int unsigned").rejects(OutOfRange, &["-0.4"]);
    }
}

#[test]
fn decimals_keep_every_digit() {
    let money = pair("decimal(10,4)", "decimal(5,2)");
    money.check(&[("1.5", Exact("1.50")), ("-0.005", Rounded("-0.01")), ("999.9949", Rounded("999.99"))]);
    money.rejects(OutOfRange, &["999.995", "1000"]);
    pair("decimal(10,2)", "decimal(5,2)").keeps(&["-999.99"]).rejects(OutOfRange, &["1000.00"]);
    pair("decimal(5,2)", "decimal(5,2) unsigned").keeps(&["0.00"]).rejects(OutOfRange, &["-0.01"]);
    pair("string", "decimal(65,30)").keeps(&[&format!("-{}.{}", "9".repeat(35), "9".repeat(30))]);
    pair("decimal(76,0)", "decimal(65,0)").keeps(&[&"9".repeat(65)]).rejects(OutOfRange, &[&"9".repeat(66)]);
    pair("double", "decimal(5,2)").check(&[("0.1", Exact("0.10")), ("0.30000000000000004", Rounded("0.30"))]);
}

#[test]
fn a_number_fits_a_float_if_it_reads_back_the_same() {
    pair("double", "double").keeps(&["5e-324", "-0.0", "0.30000000000000004"]);
    pair("float", "double").keeps(&["0.1"]);
    pair("bigint", "double").check(&[("9007199254740993", Rounded("9007199254740992.0"))]);
    pair("decimal(9,3)", "float").keeps(&["249545.125"]);
    pair("string", "double").check(&[("1e-400", Rounded("0.0"))]);
    pair("string", "double").rejects(OutOfRange, &["1e309"]).rejects(NotANumber, &["inf"]);
    pair("double", "double unsigned").rejects(OutOfRange, &["-1e-300"]);

    let single = pair("double", "float");
    single.check(&[("0.1", Exact("0.10000000149011612")), ("16777217", Rounded("16777216.0"))]);
    single.keeps(&["0.10000000149011612"]).rejects(OutOfRange, &["3.5e38"]);
}

#[test]
fn the_greatest_float_is_sent_with_all_its_digits() {
    let floats = pair("float", "float");
    let fitted = floats.fit(floats.column(&["3.4028235e38"]), false);
    assert_eq!(fitted.batch.columns()[0].get(0).to_string().parse(), Ok(f64::from(f32::MAX)));
}

#[test]
fn floats_with_a_scale_are_judged_by_the_servers_arithmetic() {
    let money = pair("double", "double(5,2)");
    money.keeps(&["1.14", "-0.01", "999.99"]).rejects(OutOfRange, &["999.996", "1000"]);
    money.check(&[("0.125", Rounded("0.125"))]);
    pair("double", "double(30,20)").check(&[("0.1", Exact("0.1")), ("-0.1", Rounded("-0.1"))]);
    pair("string", "float(10,2)").check(&[("12345.67", Exact("12345.67")), ("1234567.89", Rounded("1234567.89"))]);
}

#[test]
fn no_numeric_column_takes_nan_or_infinity() {
    for target in ["int", "decimal(5,2)", "float", "double", "double(5,2)", "bit(8)", "json"] {
        for source in ["float", "double"] {
            pair(source, target).rejects(NotFinite, &["NaN", "inf", "-inf"]);
        }
    }
}

#[test]
fn bits_and_years() {
    pair("int", "bit(3)").keeps(&["0", "7"]).rejects(OutOfRange, &["8", "-1"]);
    pair("bit(64)", "bit(64)").keeps(&["18446744073709551615"]);
    pair("boolean", "bit(1)").check(&[("true", Exact("1"))]);
    assert_eq!(pair("int", "bit(3)").open(false).unwrap().fitters[0].output().data_type, DataType::Bit(3));
    pair("int", "year(4)").keeps(&["1901", "2155"]).rejects(OutOfRange, &["-1", "24", "1900", "2156"]);
    pair("smallint", "year").check(&[("0", Exact("0000"))]);
    pair("string", "year").check(&[("0", Exact("0000")), ("0000", Exact("0000")), (" 2024.0", Exact("2024"))]);
}
