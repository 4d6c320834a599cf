//! Buffers come from plugins, so none may be trusted.

use fastrand::Rng;
use rowferry_columns::{Batch, Bitmap, Blobs, Column, I256, Offsets, Texts, Value, Values};

use crate::{of, random, rows};

fn offsets(offsets: &[u32]) -> Offsets {
    Offsets::new(offsets.to_vec()).unwrap()
}

fn ints(rows: usize) -> Column {
    Column::repeat(of("int"), &Value::Int(1), rows).unwrap()
}

#[test]
fn damaged_buffers_are_refused() {
    assert!(Bitmap::new(vec![0], 9).is_err());
    assert!([vec![], vec![1, 2], vec![0, 2, 1]].into_iter().all(|offsets| Offsets::new(offsets).is_err()));
    assert!(Blobs::new(offsets(&[0, 2]), vec![0]).is_err());
    assert!(Texts::new(offsets(&[0, 1]), b"ab".into()).is_err());
    assert!(Texts::new(offsets(&[0, 1]), vec![0xff]).is_err());
    assert!(Texts::new(offsets(&[0, 1, 3]), "京".into()).is_err());
    assert!(offsets(&[0, u32::MAX]).push(1).is_err());
    assert!(Batch::new(2, vec![ints(2), ints(1)]).is_err());
}

#[test]
fn buffers_of_the_wrong_shape_are_refused() {
    for (data_type, values) in [
        ("bigint", Values::Int32(vec![1])),
        ("decimal(39,0)", Values::Decimal128(vec![1])),
        ("timestamp", Values::Timestamp(vec![1], vec![])),
        ("array<int>", Values::Repeated(offsets(&[0, 2]), vec![ints(1)])),
        ("array<date>", Values::Repeated(offsets(&[0, 1]), vec![ints(1)])),
        ("map<int,int>", Values::Repeated(offsets(&[0, 1]), vec![ints(1)])),
        ("struct<a:int>", Values::Struct(2, vec![ints(1)])),
        ("uniontype<int>", Values::Union(vec![0], vec![ints(0)])),
    ] {
        assert!(Column::new(of(data_type), None, values).is_err(), "{data_type}");
    }
    assert!(Column::new(of("int"), Some(Bitmap::filled(true, 2)), Values::Int32(vec![1])).is_err());
}

#[test]
fn a_value_outside_its_type_is_refused_unless_its_row_is_null() {
    for (data_type, values) in [
        ("decimal(2,0)", Values::Decimal128(vec![-100])),
        ("decimal(38,0)", Values::Decimal128(vec![i128::MIN])),
        ("decimal(76,0)", Values::Decimal256(vec![I256::MIN])),
        ("bit(3)", Values::UInt64(vec![8])),
        ("json", Values::Text(Texts::new(offsets(&[0, 1]), b"{".into()).unwrap())),
        ("timestamp", Values::Timestamp(vec![0], vec![1_000_000_000])),
        ("uniontype<int>", Values::Union(vec![1], vec![ints(1)])),
    ] {
        assert!(Column::new(of(data_type), None, values.clone()).is_err(), "{data_type}");
        let null = Column::new(of(data_type), Some(Bitmap::filled(false, 1)), values).unwrap();
        assert_eq!(rows(&null.take(&[0]).unwrap()), ["null"]);
    }
}

#[test]
fn bits_past_the_end_of_a_bitmap_do_not_leak_into_new_rows() {
    let mut bitmap = Bitmap::new(vec![0xff, 0xff], 3).unwrap();
    bitmap.push(false);
    assert!(bitmap.get(2) && !bitmap.get(3));
}

#[test]
fn buffers_passed_off_as_another_type_are_refused_or_readable() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..20_000 {
        let (made_as, claimed) = (random::data_type(&mut rng, 1), random::data_type(&mut rng, 1));
        let (validity, values) = random::column(&mut rng, &made_as, 4).into_parts();
        if let Ok(column) = Column::new(claimed, validity.filter(|_| rng.bool()), values) {
            assert_eq!(rows(&column.take(&[0, 1, 2, 3]).unwrap()), rows(&column));
        }
    }
}
