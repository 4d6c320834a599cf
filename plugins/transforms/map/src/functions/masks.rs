//! Masking. Unlike Hive's, it hides the characters of every script.

use rowferry_sdk::Error;

use super::Parameter::*;
use super::text::size;
use super::{Function, function};

pub const ALL: &[Function] = &[
    function(&["mask"], &[Text, Optional(&Integer), Optional(&Integer)], |call| {
        if call.arguments.len() == 1 {
            return Err(Error::new("Hive's mask(s) gives X, x and n; for stars, write mask(s, 0, 0)"));
        }
        call.text(|row, out| {
            let shown = |argument| if row.has(argument) { size(row.int(argument)) } else { 0 };
            mask(row.text(0), shown(1), shown(2), out);
            Ok(())
        })
    }),
    function(&["mask_email"], &[Text], |call| {
        call.text(|row, out| {
            let address = row.text(0);
            let (name, domain) = address.split_at(address.rfind('@').unwrap_or(address.len()));
            mask(name, 1, 0, out);
            out.push_str(domain);
            Ok(())
        })
    }),
];

/// Text so short that nothing would be hidden is hidden whole.
fn mask(text: &str, first: usize, last: usize, out: &mut String) {
    let length = text.chars().count();
    let hidden = if first.saturating_add(last) < length { first..length - last } else { 0..length };
    out.extend(text.chars().enumerate().map(|(index, sign)| if hidden.contains(&index) { '*' } else { sign }));
}
