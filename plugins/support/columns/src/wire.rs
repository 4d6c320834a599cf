//! Conversions to and from the flattened records of the WIT `types` interface.

/// Defines `schema_to_wire`, `schema_from_wire`, `batch_to_wire` and `batch_from_wire` for the
/// bindings of `types` in the module `$wit`.
///
/// The host's and the SDK's generators each make their own Rust types from the one WIT file. They
/// have the same shape, so one macro serves both. The `from` direction trusts nothing.
#[doc(hidden)]
#[macro_export]
macro_rules! wire_conversions {
    ($wit:ident) => {
        $crate::wire_conversions! {
            @define $wit
            types: Boolean Boolean, Int8 Int8, Int16 Int16, Int32 Int32, Int64 Int64,
                UInt8 Uint8, UInt16 Uint16, UInt32 Uint32, UInt64 Uint64,
                Float32 Float32, Float64 Float64, Text Text, Binary Binary, Json Json,
                Date Date, Time Time, Timestamp Timestamp, Instant Instant;
            numbers: Int8 Int8, Int16 Int16, Int32 Int32, Int64 Int64,
                UInt8 Uint8, UInt16 Uint16, UInt32 Uint32, UInt64 Uint64,
                Float32 Float32, Float64 Float64;
        }
    };
    (@define $wit:ident types: $($type:ident $wire_type:ident),*; numbers: $($number:ident $wire_number:ident),*;) => {
        pub fn schema_to_wire(schema: &[$crate::Field]) -> Vec<$wit::Field> {
            use $crate::DataType as T;

            fn flatten(name: &str, data_type: &T, out: &mut Vec<$wit::Field>) {
                let wire = match *data_type {
                    $(T::$type => $wit::DataType::$wire_type,)*
                    T::Decimal { precision, scale } => $wit::DataType::Decimal($wit::DecimalType { precision, scale }),
                    T::Varchar(length) => $wit::DataType::Varchar(length),
                    T::Char(length) => $wit::DataType::Char(length),
                    T::Bit(bits) => $wit::DataType::Bit(bits),
                    T::List(_) => $wit::DataType::List,
                    T::Map(..) => $wit::DataType::Map,
                    T::Struct(ref fields) => $wit::DataType::Struct(fields.len() as u32),
                    T::Union(ref variants) => $wit::DataType::Union(variants.len() as u32),
                };
                out.push($wit::Field { name: name.to_owned(), data_type: wire, properties: Vec::new() });
                match data_type {
                    T::Struct(fields) => fields.iter().for_each(|field| flatten(&field.name, &field.data_type, out)),
                    _ => data_type.children().into_iter().for_each(|child| flatten("", child, out)),
                }
            }

            let mut out = Vec::new();
            schema.iter().for_each(|field| flatten(&field.name, &field.data_type, &mut out));
            out
        }

        pub fn schema_from_wire(fields: Vec<$wit::Field>) -> Result<$crate::Schema, $crate::Invalid> {
            use $crate::{DataType as T, Field, Invalid, MAX_DEPTH, MAX_FIELDS};

            fn next(rest: &mut std::vec::IntoIter<$wit::Field>, depth: usize) -> Result<Field, Invalid> {
                if depth > MAX_DEPTH {
                    return Err(Invalid(format!("types may nest at most {MAX_DEPTH} deep")));
                }
                let field = rest.next().ok_or_else(|| Invalid("a nested type lacks its fields".into()))?;
                let mut child = || next(rest, depth + 1);
                let data_type = match field.data_type {
                    $($wit::DataType::$wire_type => T::$type,)*
                    $wit::DataType::Decimal($wit::DecimalType { precision, scale }) => T::Decimal { precision, scale },
                    $wit::DataType::Varchar(length) => T::Varchar(length),
                    $wit::DataType::Char(length) => T::Char(length),
                    $wit::DataType::Bit(bits) => T::Bit(bits),
                    $wit::DataType::List => T::List(child()?.data_type.into()),
                    $wit::DataType::Map => T::Map(child()?.data_type.into(), child()?.data_type.into()),
                    $wit::DataType::Struct(count) => T::Struct((0..count).map(|_| child()).collect::<Result<_, _>>()?),
                    $wit::DataType::Union(count) => {
                        T::Union((0..count).map(|_| Ok(child()?.data_type)).collect::<Result<_, Invalid>>()?)
                    }
                };
                data_type.check().map(|()| Field::new(field.name, data_type))
            }

            if fields.len() > MAX_FIELDS {
                return Err(Invalid(format!("a schema may have at most {MAX_FIELDS} fields")));
            }
            let mut rest = fields.into_iter();
            std::iter::from_fn(|| (rest.len() > 0).then(|| next(&mut rest, 1))).collect()
        }

        pub fn batch_to_wire(batch: $crate::Batch) -> $wit::Batch {
            use $crate::{Bitmap, Column, Offsets, Values as V};

            fn flatten(column: Column, out: &mut Vec<$wit::Column>) {
                let length = column.len() as u32;
                let (validity, values) = column.into_parts();
                let bytes = |(offsets, data): (Offsets, Vec<u8>)| {
                    $wit::Values::Bytes($wit::ByteRuns { offsets: offsets.into_vec(), data })
                };
                let (values, children) = match values {
                    $(V::$number(numbers) => ($wit::Values::$wire_number(numbers), Vec::new()),)*
                    V::Boolean(bits) => ($wit::Values::Boolean(bits.into_bytes()), Vec::new()),
                    V::Decimal128(numbers) => {
                        let packed: Vec<_> = numbers.into_iter().map(i128::to_le_bytes).collect();
                        ($wit::Values::Decimal(packed.into_flattened()), Vec::new())
                    }
                    V::Decimal256(numbers) => {
                        let packed: Vec<_> = numbers.into_iter().map($crate::I256::to_le_bytes).collect();
                        ($wit::Values::Decimal(packed.into_flattened()), Vec::new())
                    }
                    V::Text(texts) => (bytes(texts.into_parts()), Vec::new()),
                    V::Binary(blobs) => (bytes(blobs.into_parts()), Vec::new()),
                    V::Timestamp(seconds, nanoseconds) => {
                        ($wit::Values::Timestamp($wit::Timestamps { seconds, nanoseconds }), Vec::new())
                    }
                    V::Repeated(offsets, children) => ($wit::Values::Offsets(offsets.into_vec()), children),
                    V::Struct(_, members) => ($wit::Values::Members, members),
                    V::Union(tags, variants) => ($wit::Values::Tags(tags), variants),
                };
                out.push($wit::Column { length, validity: validity.map(Bitmap::into_bytes), values });
                children.into_iter().for_each(|child| flatten(child, out));
            }

            let (rows, mut columns) = (batch.rows() as u32, Vec::new());
            batch.into_columns().into_iter().for_each(|column| flatten(column, &mut columns));
            $wit::Batch { rows, columns }
        }

        pub fn batch_from_wire(batch: $wit::Batch, schema: &[$crate::Field]) -> Result<$crate::Batch, $crate::Invalid> {
            use $crate::{Batch, Bitmap, Blobs, Column, DataType as T, I256, Invalid, Offsets, Texts, Values as V};

            fn unpack<const N: usize, D>(bytes: &[u8], number: fn([u8; N]) -> D) -> Result<Vec<D>, Invalid> {
                match bytes.as_chunks() {
                    (packed, []) => Ok(packed.iter().copied().map(number).collect()),
                    _ => Err(Invalid(format!("decimals of this precision take {N} bytes each"))),
                }
            }

            fn next(rest: &mut std::vec::IntoIter<$wit::Column>, data_type: &T) -> Result<Column, Invalid> {
                let column = rest.next().ok_or_else(|| Invalid("the batch has too few columns".into()))?;
                let children = data_type.children().into_iter().map(|child| next(rest, child));
                let (children, length) = (children.collect::<Result<_, _>>()?, column.length as usize);
                let values = match (column.values, data_type) {
                    $(($wit::Values::$wire_number(numbers), _) => V::$number(numbers),)*
                    ($wit::Values::Boolean(bits), _) => V::Boolean(Bitmap::new(bits, length)?),
                    ($wit::Values::Decimal(bytes), T::Decimal { precision: ..=38, .. }) => {
                        V::Decimal128(unpack(&bytes, i128::from_le_bytes)?)
                    }
                    ($wit::Values::Decimal(bytes), _) => V::Decimal256(unpack(&bytes, I256::from_le_bytes)?),
                    ($wit::Values::Bytes(runs), T::Binary) => V::Binary(Blobs::new(Offsets::new(runs.offsets)?, runs.data)?),
                    ($wit::Values::Bytes(runs), _) => V::Text(Texts::new(Offsets::new(runs.offsets)?, runs.data)?),
                    ($wit::Values::Timestamp(times), _) => V::Timestamp(times.seconds, times.nanoseconds),
                    ($wit::Values::Offsets(offsets), _) => V::Repeated(Offsets::new(offsets)?, children),
                    ($wit::Values::Members, _) => V::Struct(length, children),
                    ($wit::Values::Tags(tags), _) => V::Union(tags, children),
                };
                let validity = column.validity.map(|bits| Bitmap::new(bits, length)).transpose()?;
                match Column::new(data_type.clone(), validity, values)? {
                    column if column.len() == length => Ok(column),
                    column => Err(Invalid(format!("its length is {length}, but it holds {} values", column.len()))),
                }
            }

            let mut rest = batch.columns.into_iter();
            let columns = schema.iter().map(|field| {
                next(&mut rest, &field.data_type).map_err(|cause| Invalid(format!("column {}: {cause}", field.name)))
            });
            let columns = columns.collect::<Result<_, _>>()?;
            if rest.len() > 0 {
                return Err(Invalid("the batch has more columns than its schema".into()));
            }
            Batch::new(batch.rows as usize, columns)
        }
    };
}
