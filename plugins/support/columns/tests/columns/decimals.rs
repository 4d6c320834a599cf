use fastrand::Rng;
use rowferry_columns::{Decimal, Value};

fn text(decimal: Decimal) -> String {
    Value::Decimal(decimal).to_string()
}

#[test]
fn parsing_keeps_the_written_scale() {
    for (written, printed) in [("+01.50", "1.50"), ("-.05", "-0.05"), ("5.", "5"), ("-0.0", "0.0")] {
        assert_eq!(text(Decimal::parse(written).unwrap()), printed);
    }
    for written in ["", "-", ".", "1e3", " 1", "1.2.3", "+-1", "１", &"9".repeat(77)] {
        assert_eq!(Decimal::parse(written), None, "{written}");
    }
}

#[test]
fn the_widest_decimal_neither_wraps_nor_loses_a_digit() {
    let written = format!("-{}", "9".repeat(76));
    let widest = Decimal::parse(&written).unwrap();
    assert_eq!(text(widest), written);
    assert!(widest.fits(76) && !widest.fits(75));
    assert_eq!(widest.with_scale(1), None);
    assert_eq!(Decimal { scale: 76, ..widest }.round(0), Some(Decimal::new(-1, 0)));
}

#[test]
fn rescaling_agrees_with_integer_arithmetic() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..10_000 {
        let (unscaled, dropped, scale) = (i128::from(rng.i64(..) >> rng.u32(..64)), rng.u8(..12), rng.u8(..30));
        let (decimal, factor) = (Decimal::new(unscaled, scale + dropped), 10_i128.pow(dropped.into()));
        let nearest = Decimal::new((unscaled.abs() + factor / 2) / factor * unscaled.signum(), scale);
        assert_eq!(decimal.round(scale), Some(nearest));
        assert_eq!(decimal.with_scale(scale), (unscaled % factor == 0).then_some(nearest));
        assert_eq!(Decimal::parse(&text(decimal)), Some(decimal));
    }
}
