use fastrand::Rng;
use rowferry_columns::{Column, Date, Decimal, Value};

use crate::{of, random, rows};

#[test]
fn take_gives_the_rows_asked_for_in_buffers_that_are_valid() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..2000 {
        let data_type = random::data_type(&mut rng, 3);
        let column = random::column(&mut rng, &data_type, 11);
        let wanted: Vec<_> = (0..rng.u8(..20)).map(|_| rng.u32(..11)).collect();
        let (validity, values) = column.take(&wanted).unwrap().into_parts();
        let (all, taken) = (rows(&column), rows(&Column::new(data_type, validity, values).unwrap()));
        assert!(taken.iter().eq(wanted.iter().map(|&row| &all[row as usize])), "{}", column.data_type());
    }
}

#[test]
fn every_value_survives_the_widening_that_its_type_allows() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..20_000 {
        let (narrow, wide) = (random::data_type(&mut rng, 1), random::data_type(&mut rng, 1));
        if narrow.widens_to(&wide) {
            let column = random::column(&mut rng, &narrow, 9);
            let widened = column.clone().widen(&wide).unwrap();
            assert_eq!(widened.data_type(), &wide);
            // A wider decimal shows more zeros, and a struct's members may have other names.
            if !["decimal", "struct"].iter().any(|word| wide.to_string().contains(word)) {
                assert_eq!(rows(&widened), rows(&column), "{narrow} to {wide}");
            }
        }
    }
}

#[test]
fn which_types_widen() {
    for (narrow, wide) in [
        ("int unsigned", "bigint"),
        ("decimal(5,2)", "decimal(40,3)"),
        ("map<tinyint,struct<a:int>>", "map<int,struct<b:bigint>>"),
    ] {
        assert!(of(narrow).widens_to(&of(wide)) && !of(wide).widens_to(&of(narrow)), "{narrow} to {wide}");
    }
    for (from, to) in [("tinyint", "bigint unsigned"), ("decimal(5,2)", "decimal(5,3)"), ("date", "int")] {
        assert!(!of(from).widens_to(&of(to)), "{from} to {to}");
    }
    let price = Column::from_values(of("decimal(5,2)"), [Value::Decimal(Decimal::new(-150, 2))]).unwrap();
    assert_eq!(price.widen(&of("decimal(40,3)")).unwrap().get(0).to_string(), "-1.500");
}

#[test]
fn push_refuses_what_it_would_have_to_change_and_leaves_no_trace() {
    for (data_type, value) in [
        ("tinyint", Value::Int(128)),
        ("bigint unsigned", Value::Int(-1)),
        ("int", Value::Date(Date(1))),
        ("int", Value::Text("1")),
        ("date", Value::Int(1)),
        ("float", Value::Float64(0.1)),
        ("decimal(3,1)", Value::Decimal(Decimal::new(125, 2))),
        ("decimal(3,1)", Value::Int(100)),
        ("bit(3)", Value::Bit(8)),
        ("json", Value::Json("{")),
    ] {
        let mut column = Column::empty(of(data_type));
        assert!(column.push(value).is_err(), "{data_type}");
        let (validity, values) = column.into_parts();
        assert!(Column::new(of(data_type), validity, values).unwrap().is_empty());
    }
}
