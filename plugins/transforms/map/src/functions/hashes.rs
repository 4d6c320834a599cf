//! Hashes and encodings of bytes. Text counts as its UTF-8.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use md5::Md5;
use rowferry_sdk::{DataType as T, Error, Result, Value};
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::Parameter::*;
use super::{Function, function};
use crate::expression::{Call, Expr, Outcome};
use crate::values::is_number;

pub const ALL: &[Function] = &[
    function(&["md5"], &[Bytes], digest::<Md5>),
    function(&["sha1", "sha"], &[Bytes], digest::<Sha1>),
    function(&["sha256"], &[Bytes], digest::<Sha256>),
    function(&["sha2"], &[Bytes, Integer], |call| match call.fixed(1, "the number of bits")? {
        Some(Value::Int(224)) => digest::<Sha224>(call),
        Some(Value::Int(0 | 256)) => digest::<Sha256>(call),
        Some(Value::Int(384)) => digest::<Sha384>(call),
        Some(Value::Int(512)) => digest::<Sha512>(call),
        _ => Err(Error::new("the number of bits must be 224, 256, 384 or 512")),
    }),
    function(&["hmac_sha256"], &[Bytes, Bytes], |mut call| {
        call.fixed(1, "the key")?;
        // Taken out of the arguments, so that no message can show it.
        let key = call.arguments.remove(1).into_constant()?;
        let key = if let Value::Binary(key) = key.get(0) { key.to_vec() } else { key.get(0).to_string().into() };
        if key.is_empty() {
            return Err(Error::new("the key is empty, so anyone could make the same hashes"));
        }
        let keyed = Hmac::<Sha256>::new_from_slice(&key).map_err(Error::new)?;
        call.text(move |row, out| write_hex(&keyed.clone().chain_update(row.bytes(0)).finalize().into_bytes(), out))
    }),
    function(&["crc32"], &[Bytes], |call| {
        call.strict(T::Int64, |row| Ok(Value::Int(crc32fast::hash(row.bytes(0)).into())))
    }),
    function(&["hex"], &[Any], |mut call| {
        let given = call.arguments.remove(0);
        // Hive takes the text of a decimal.
        let is_integer = is_number(&given.data_type) && !matches!(given.data_type, T::Decimal { .. });
        let parameter = if is_integer { Integer } else { Bytes };
        Call::new([parameter.convert(given, call.context)?], call.context).text(|row, out| {
            *out = if let Value::Int(number) = row.get(0) {
                format!("{number:X}")
            } else {
                hex::encode_upper(row.bytes(0))
            };
            Ok(())
        })
    }),
    function(&["unhex"], &[Text], |call| decode(call, |text| Ok(hex::decode(text).map_err(|_| "it is not hex")?))),
    function(&["base64"], &[Bytes], |call| {
        call.text(|row, out| {
            STANDARD.encode_string(row.bytes(0), out);
            Ok(())
        })
    }),
    function(&["unbase64"], &[Text], |call| {
        decode(call, |text| Ok(STANDARD.decode(text.replace(['\r', '\n'], "")).map_err(|_| "it is not Base64")?))
    }),
];

fn write_hex(bytes: &[u8], out: &mut String) -> Outcome<()> {
    *out = hex::encode(bytes);
    Ok(())
}

fn digest<D: Digest + 'static>(call: Call<'_>) -> Result<Expr> {
    call.text(|row, out| write_hex(&D::digest(row.bytes(0)), out))
}

fn decode(call: Call<'_>, decode: fn(&str) -> Outcome<Vec<u8>>) -> Result<Expr> {
    call.strict_with(T::Binary, Vec::new(), move |row, bytes| {
        *bytes = decode(row.text(0))?;
        Ok(Value::Binary(bytes))
    })
}
