use std::io::ErrorKind;

use fastrand::Rng;

use super::decode::{MAX_BYTES, MAX_DEPTH};
use super::*;

fn reply(body: Struct) -> Message {
    Message { name: "f".into(), kind: Message::REPLY, sequence: 7, body }
}

/// A reply whose body starts with these bytes.
fn decode_body(body: &[u8]) -> std::io::Result<Message> {
    let empty = reply(Struct::new()).encode();
    Message::decode(&[&empty[..empty.len() - 1], body].concat()[..])
}

fn random_value(rng: &mut Rng, kind: u8, depth: u8) -> Value {
    let some_kind = |rng: &mut Rng| rng.u8(..if depth < 3 { 10 } else { 7 });
    let (first, second, count) = (some_kind(rng), some_kind(rng), rng.usize(1..4));
    match kind {
        0 => Value::Bool(rng.bool()),
        1 => Value::Byte(rng.u8(..)),
        2 => Value::Double(rng.u64(..)),
        3 => Value::I16(rng.i16(..)),
        4 => Value::I32(rng.i32(..)),
        5 => Value::I64(rng.i64(..)),
        6 => Value::Binary((0..rng.u8(..20)).map(|_| rng.u8(..)).collect()),
        7 => Value::Struct(Struct((1..count).map(|_| (rng.i16(..), random_value(rng, first, depth + 1))).collect())),
        8 => {
            let items: Vec<_> = (0..count).map(|_| random_value(rng, first, depth + 1)).collect();
            Value::List(items[0].tag(), items)
        }
        _ => {
            let entry = |_| (random_value(rng, first, depth + 1), random_value(rng, second, depth + 1));
            let entries: Vec<_> = (0..count).map(entry).collect();
            Value::Map(entries[0].0.tag(), entries[0].1.tag(), entries)
        }
    }
}

fn random_messages() -> impl Iterator<Item = (Rng, Message)> {
    (0..500).map(Rng::with_seed).map(|mut rng| {
        let body = Struct((5..10).map(|kind| (kind.into(), random_value(&mut rng, kind, 0))).collect());
        (rng, reply(body))
    })
}

#[test]
fn a_message_has_the_bytes_of_the_specification() {
    let message = reply(Struct::new().with(1, "ab").with(2, vec![-2_i16]).with(3, Map(vec![(true, 5_i32)])));
    let expected =
        "80010002 0000000166 00000007 0b0001000000026162 0f00020600000001fffe 0d0003020800000001 0100000005 00";
    assert_eq!(hex::encode(message.encode()), expected.replace(' ', ""));
}

#[test]
fn what_is_encoded_is_decoded_and_nothing_after_it() {
    for (_, message) in random_messages() {
        let bytes = [&message.encode()[..], b"next"].concat();
        let mut rest = &bytes[..];
        assert_eq!(Message::decode(&mut rest).unwrap(), message);
        assert_eq!(rest, b"next");
    }
}

#[test]
fn a_message_cut_short_is_never_taken_for_whole() {
    for (mut rng, message) in random_messages() {
        let bytes = message.encode();
        let error = Message::decode(&bytes[..rng.usize(..bytes.len())]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::UnexpectedEof);
    }
}

#[test]
fn damage_gives_an_error_or_a_message_no_larger() {
    let mut refused = 0;
    for (mut rng, message) in random_messages() {
        let mut bytes = message.encode();
        for _ in 0..20 {
            let at = rng.usize(..bytes.len());
            bytes[at] = rng.u8(..) >> rng.u8(..8);
            match Message::decode(&bytes[..]) {
                Ok(damaged) => assert!(reply(damaged.body).encode().len() <= bytes.len() + 1),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 1000);
}

#[test]
fn claimed_lengths_past_the_limit_are_refused_at_once() {
    let too_long = (MAX_BYTES as u32 + 1).to_be_bytes();
    for field in [&[tag::BINARY, 0, 0][..], &[tag::LIST, 0, 0, tag::BOOL], &[tag::MAP, 0, 0, tag::BOOL, tag::BOOL]] {
        for length in [too_long, [0xff; 4]] {
            let error = decode_body(&[field, &length].concat()).unwrap_err();
            assert!(error.to_string().contains("too large"), "{error}");
        }
    }
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| decode_body(&[[tag::STRUCT, 0, 0].repeat(depth), vec![tag::STOP; depth + 1]].concat());
    assert!(nested(MAX_DEPTH).is_ok());
    assert!(nested(100_000).unwrap_err().to_string().contains("nested"));
}

#[test]
fn a_set_reads_as_a_list_and_a_wrong_type_is_named() {
    let body = decode_body(&[tag::SET, 0, 2, tag::I16, 0, 0, 0, 1, 0, 9, tag::STOP]).unwrap().body;
    assert_eq!(body.get::<Vec<i16>>(2, "ids").unwrap(), [9]);
    assert!(body.get::<Vec<i64>>(2, "ids").unwrap_err().to_string().contains("`ids` has an unexpected type"));
    assert!(body.get::<bool>(3, "flag").unwrap_err().to_string().contains("`flag` is missing"));
}
