//! Seeded random inputs, checked against simpler ways to the same answer.

use fastrand::Rng;
use rowferry_sdk::{Column, DataType, Decimal, Fitted, Value};

use super::Outcome::{Exact, Rejected, Rounded};
use super::pair;
use crate::fit_error::FitError;

const TARGETS: &str = "tinyint; int unsigned; bigint; bit(9); year; decimal(5,2); decimal(65,30) unsigned; float; \
    double; double(7,3); char(4); varchar(6); tinytext; binary(2); blob; date; datetime(3); timestamp; time(2); json; \
    enum('1','a'); set('1','a')";

fn sent(fitted: &Fitted) -> Vec<String> {
    fitted.batch.columns()[0].iter().map(|value| value.to_string()).collect()
}

fn random_text(rng: &mut Rng, source: &str) -> String {
    const PIECES: [&str; 18] =
        ["1", "0", "99", "-", "+", ".", "e", " ", ",", ":", "a", "京", "Z", "[", "]", "\"", "2024-01-31", " 08:00:00"];
    let integer = rng.i64(..) >> rng.u32(..64);
    match source {
        _ if rng.u8(..8) == 0 => "NULL".into(),
        "bigint" => integer.to_string(),
        "decimal(38,2)" => Value::Decimal(Decimal::new(integer, 2)).to_string(),
        "float" | "double" => format!("{integer}e{}", rng.i32(-20..3)),
        "timestamp" => format!("{}-03-10 00:00:00.{}", rng.u32(1900..2100), rng.u32(..5).pow(6)),
        _ => (0..rng.u8(..5)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect(),
    }
}

/// A row alone often passes through, where with a bad neighbour it is rebuilt: both must agree.
#[test]
fn a_rows_fate_does_not_depend_on_its_neighbours() {
    let mut rng = Rng::with_seed(1);
    for source in ["bigint", "decimal(38,2)", "float", "double", "timestamp", "string", "char(9)", "binary"] {
        let pairs = TARGETS.split("; ").map(|target| pair(source, target).zone("Asia/Shanghai"));
        for pair in pairs.filter(|pair| pair.open(true).is_ok()) {
            let texts: Vec<_> = (0..300).map(|_| random_text(&mut rng, source)).collect();
            let column = pair.column(&texts.iter().map(String::as_str).collect::<Vec<_>>());
            let alone: Vec<_> = (0..300).map(|row| pair.fit(column.take(&[row]).unwrap(), true)).collect();
            let together = pair.fit(column.clone(), true);

            let case = format!("{source} into {}", pair.column.sql_type);
            assert_eq!(sent(&together), alone.iter().flat_map(sent).collect::<Vec<_>>(), "{case}");
            assert_eq!(together.rounded, alone.iter().map(|it| it.rounded).sum::<u64>(), "{case}");
            assert!(together.rejects.iter().all(|reject| alone[reject.row].rejects[0].reason == reject.reason));
            let nulls = |column: &Column| (0..column.len()).filter(|&row| column.is_null(row)).count();
            assert_eq!(nulls(&together.batch.columns()[0]), nulls(&column), "{case}");
            assert_eq!(pair.fit(column, false).rejects.len(), together.rejects.len() + together.rounded as usize);
        }
    }
}

#[test]
fn text_rounds_as_exact_decimal_arithmetic_does() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..5000 {
        let number = Decimal::new(rng.i128(..) >> rng.u32(..128), rng.u8(..30));
        let precision = rng.u8(1..=65);
        let scale = rng.u8(..=precision.min(30));
        let nearest = number.round(scale).unwrap();
        let text = Value::Decimal(nearest).to_string();
        let expected = match number.with_scale(scale) {
            _ if !nearest.fits(precision) => Rejected(FitError::OutOfRange),
            Some(_) => Exact(&*text),
            None => Rounded(&*text),
        };
        pair("string", &format!("decimal({precision},{scale})")).check(&[
            (&Value::Decimal(number).to_string(), expected.clone()),
            (&format!("{}E-{}", number.unscaled, number.scale), expected),
        ]);
    }
}

#[test]
fn nearly_every_double_has_a_spelling_for_json() {
    let mut rng = Rng::with_seed(3);
    let doubles = (0..20_000).map(|index| if index % 2 == 0 { rng.f64() } else { f64::from_bits(rng.u64(..)) });
    let doubles: Vec<_> = doubles.filter(|double| double.is_finite()).collect();
    let column = Column::from_values(DataType::Float64, doubles.iter().copied().map(Value::Float64)).unwrap();
    let fitted = pair("double", "json").fit(column, true);
    assert!(sent(&fitted).iter().map(|spelling| spelling.parse::<f64>().unwrap()).eq(doubles));
    assert!(fitted.rounded <= 2, "{} have none", fitted.rounded);
}
