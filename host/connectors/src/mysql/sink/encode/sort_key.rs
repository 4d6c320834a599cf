//! Bytes that order rows about as one of the table's unique keys does.
//!
//! Values that the server surely holds equal get equal bytes, so that one channel writes them in
//! source order. [`collisions`](crate::mysql::sink::lookup::collisions) finds those that only its collation holds equal. Values
//! that it surely holds different get different bytes, so that repeats can be counted.

use std::fmt::{self, Display};

use rowferry_columns::Value;
use rowferry_core::connector::TargetTable;
use xxhash_rust::xxh3::xxh3_128;

use crate::mysql::client::{Column, KeyPart, Table, UniqueKey};

/// Of each text or binary value. A digest stands for the rest.
const MAX_BYTES: usize = 256;

#[derive(PartialEq)]
pub struct SortKey {
    pub name: String,
    title: String,
    parts: Vec<Part>,
}

/// Makes `key` one that is not unique, comes after all others, and is shared only by equal rows.
pub fn write_digest(digest: [u8; 16], key: &mut Vec<u8>) {
    key.clear();
    key.push(2);
    key.extend(digest);
    key.push(1);
}

#[derive(PartialEq)]
struct Part {
    /// Among the mapped columns.
    column: usize,
    prefix: usize,
    ignores_case: bool,
    ignores_last_spaces: bool,
}

impl SortKey {
    /// The primary key if the source fills it, or else the first unique key that it fills.
    pub fn choose(table: &Table, mapped: &TargetTable) -> Option<Self> {
        let part = |part: &KeyPart| {
            let column = mapped.columns.iter().position(|column| column.name == part.column)?;
            let Column { collation, target, .. } =
                table.columns.iter().find(|column| column.target.name == part.column)?;
            Some(Part {
                column,
                prefix: part.prefix.unwrap_or(usize::MAX),
                ignores_case: ignores_ascii_case(collation),
                ignores_last_spaces: pads(collation) || target.sql_type.starts_with("char"),
            })
        };
        table.unique_keys.iter().find_map(|UniqueKey { name, parts }| {
            let columns: Vec<_> = parts.iter().map(|part| part.column.as_str()).collect();
            let title = format!("{name} ({})", columns.join(", "));
            Some(Self { name: name.clone(), title, parts: parts.iter().map(part).collect::<Option<_>>()? })
        })
    }

    /// Their positions among the mapped columns.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.parts.iter().map(|part| part.column)
    }

    /// Whether only the start of some column counts.
    pub fn has_prefix(&self) -> bool {
        self.parts.iter().any(|part| part.prefix != usize::MAX)
    }

    /// `values` are those of its [`columns`](Self::columns).
    pub fn write<'a>(&self, values: impl Iterator<Item = Value<'a>>, key: &mut Vec<u8>) {
        let mut has_null = false;
        for (part, value) in self.parts.iter().zip(values) {
            has_null |= matches!(value, Value::Null);
            part.write(value, key);
        }
        key.push(has_null.into());
    }
}

impl Display for SortKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.title)
    }
}

impl Part {
    fn write(&self, value: Value<'_>, key: &mut Vec<u8>) {
        key.push(u8::from(!matches!(value, Value::Null)));
        match value {
            Value::Null | Value::Nested(_) => {}
            Value::Boolean(bit) => key.push(bit.into()),
            Value::Int(number) => key.extend(signed(number)),
            Value::UInt(number) | Value::Bit(number) => key.extend(number.to_be_bytes()),
            Value::Float32(number) => key.extend(float(number.into())),
            Value::Float64(number) => key.extend(float(number)),
            Value::Decimal(number) => {
                let mut bytes = number.unscaled.to_be_bytes();
                bytes[0] ^= 0x80;
                key.extend(bytes);
            }
            Value::Date(date) => key.extend(signed(date.0.into())),
            Value::Time(time) => key.extend(signed(time.0)),
            Value::Timestamp(time) | Value::Instant(time) => {
                key.extend(signed(time.seconds));
                key.extend(time.nanos.to_be_bytes());
            }
            Value::Text(text) | Value::Json(text) => {
                let is_cut = text.len() > self.prefix;
                let end =
                    is_cut.then(|| text.char_indices().nth(self.prefix)).flatten().map_or(text.len(), |(at, _)| at);
                let text = if self.ignores_last_spaces { text[..end].trim_end_matches(' ') } else { &text[..end] };
                self.write_bytes(text.as_bytes(), key);
            }
            Value::Binary(bytes) => self.write_bytes(&bytes[..bytes.len().min(self.prefix)], key),
        }
    }

    /// Ends them with two zeros, and writes their own zeros as zero and one.
    fn write_bytes(&self, bytes: &[u8], key: &mut Vec<u8>) {
        let fold = |&byte: &u8| if self.ignores_case { byte.to_ascii_uppercase() } else { byte };
        let (start, rest) = bytes.split_at(bytes.len().min(MAX_BYTES));
        let digest = (!rest.is_empty()).then(|| xxh3_128(&Vec::from_iter(rest.iter().map(fold))).to_be_bytes());
        if digest.is_none() && !start.contains(&0) {
            key.extend(start.iter().map(fold));
        } else {
            for byte in start.iter().map(fold).chain(digest.into_iter().flatten()) {
                key.push(byte);
                key.extend((byte == 0).then_some(1));
            }
        }
        key.extend([0, 0]);
    }
}

/// Whether it ignores the spaces that end a text.
pub fn pads(collation: &str) -> bool {
    !collation.contains("_0900_") && !collation.contains("_nopad_")
}

/// Not so in every `_ci` collation: Turkish keeps `i` from `I`, and Czech `cH` from `ch`.
pub fn ignores_ascii_case(collation: &str) -> bool {
    let rules = collation.split_once('_').and_then(|(_, rules)| rules.strip_suffix("_ci")).unwrap_or_default();
    let plain = [
        "general", "unicode", "520", "0900", "uca1400", "ai", "as", "nopad", "swedish", "chinese", "japanese", "korean",
    ];
    rules.split('_').all(|word| plain.contains(&word))
}

fn signed(number: i64) -> [u8; 8] {
    (number ^ i64::MIN).to_be_bytes()
}

fn float(number: f64) -> [u8; 8] {
    // Adding zero turns -0 into 0, which the server holds equal.
    let bits = (number + 0.0).to_bits() as i64;
    signed(if bits < 0 { bits ^ i64::MAX } else { bits })
}

#[cfg(test)]
mod tests {
    use std::cmp::Ordering;

    use rowferry_columns::{Decimal, Timestamp};

    use super::*;

    fn key(values: &[Value<'_>]) -> Vec<u8> {
        let (part, mut key) =
            (Part { column: 0, prefix: 4, ignores_case: true, ignores_last_spaces: true }, Vec::new());
        values.iter().for_each(|value| part.write(value.clone(), &mut key));
        key
    }

    fn keeps_order<T: PartialOrd + fmt::Debug>(make: impl Fn(&mut fastrand::Rng) -> T, value: fn(&T) -> Value<'_>) {
        let rng = &mut fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let [a, b] = [(); 2].map(|()| (make(rng), rng.i64(-1..=1)));
            let [left, right] = [&a, &b].map(|(first, second)| key(&[value(first), Value::Int(*second)]));
            assert_eq!(Some(left.cmp(&right)), a.partial_cmp(&b), "{a:?} {b:?}");
        }
    }

    #[test]
    fn keys_of_two_parts_order_as_their_values() {
        keeps_order(|rng| rng.i64(..) >> rng.u32(..64), |number| Value::Int(*number));
        keeps_order(
            |rng| f64::from(rng.i8(-3..3)) * rng.choice([-0.5, 1e300]).unwrap(),
            |number| Value::Float64(*number),
        );
        keeps_order(|rng| rng.i128(..) >> rng.u32(..128), |number| Value::Decimal(Decimal::new(*number, 2)));
        keeps_order(|rng| Timestamp { seconds: rng.i64(-2..2), nanos: rng.u32(..300) }, |time| Value::Timestamp(*time));
        keeps_order(|rng| (0..rng.usize(..4)).map(|_| rng.u8(..3)).collect::<Vec<_>>(), |bytes| Value::Binary(bytes));
    }

    #[test]
    fn text_is_equal_where_the_server_holds_it_so() {
        let order = |a, b| key(&[Value::Text(a)]).cmp(&key(&[Value::Text(b)]));
        assert_eq!([order("ab", "AB "), order("北京市区a", "北京市区b")], [Ordering::Equal; 2]);
        assert_eq!([order("a", "B"), order("北京市a", "北京市b")], [Ordering::Less; 2]);
        assert!(key(&[Value::Null]) < key(&[Value::Text("")]));
    }
}
