//! The steps that turn text into other text. Like Java, they count in UTF-16 units.

use std::ops::Range;

use md5::{Digest, Md5};
use rowferry_casts::Fault;
use rowferry_sdk::{Error, Result};
use sha1::Sha1;

use super::named;

/// A batch holds thousands of padded values at once.
const LONGEST_PAD: usize = 10_000;

pub enum Edit {
    Substr(Range<usize>),
    Replace(Range<usize>, String),
    Pad { is_left: bool, length: usize, pad: String },
    Digest { is_md5: bool, is_upper: bool },
}

impl Edit {
    pub fn new(name: &str, paras: &[&str]) -> Result<Self> {
        Ok(match name {
            "dx_substr" => {
                let [start, length] = named(paras, ["start", "length"])?;
                Self::Substr(range(start, length)?)
            }
            "dx_replace" => {
                let [start, length, text] = named(paras, ["start", "length", "text"])?;
                Self::Replace(range(start, length)?, text.to_owned())
            }
            "dx_pad" => {
                let [side, length, pad] = named(paras, ["l or r", "length", "pad"])?;
                let length = count(length, "length")?;
                if length > LONGEST_PAD {
                    return Err(Error::new(format!("the length can be at most {LONGEST_PAD}; use map's lpad or rpad")));
                }
                Self::Pad { is_left: is_first_of(side, ["l", "r"])?, length, pad: pad.to_owned() }
            }
            "dx_digest" => {
                let [algorithm, case] = named(paras, ["md5 or sha1", "toUpperCase or toLowerCase"])?;
                // DataX accepts any spelling, and gives capitals for just this one.
                let is_upper = is_first_of(case, ["toUpperCase", "toLowerCase"])? && case == "toUpperCase";
                Self::Digest { is_md5: is_first_of(algorithm, ["md5", "sha1"])?, is_upper }
            }
            _ => {
                return Err(Error::new(
                    "there is no such step; use dx_substr, dx_pad, dx_replace, dx_digest or dx_filter, \
                     or the map or script plugin",
                ));
            }
        })
    }

    /// The others take NULL as empty text.
    pub fn keeps_null(&self) -> bool {
        matches!(self, Self::Substr(_) | Self::Replace(..))
    }

    /// Writes the result into `out`, which is empty.
    pub fn apply(&self, text: &str, out: &mut String) -> Result<(), Fault> {
        match self {
            Self::Substr(part) | Self::Replace(part, _) if part.start > units(text) => return Err(Fault::StartPastEnd),
            Self::Substr(part) => push_part(text.chars(), part.clone(), out),
            Self::Replace(part, replacement) => {
                push_part(text.chars(), 0..part.start, out);
                out.push_str(replacement);
                push_part(text.chars(), part.end..usize::MAX, out);
            }
            Self::Pad { is_left, length, pad } => {
                let missing = length.saturating_sub(units(text));
                if missing > 0 && pad.is_empty() {
                    return Err(Fault::NothingToPadWith);
                }
                let (before, after) = if *is_left { (missing, 0) } else { (0, missing) };
                push_part(pad.chars().cycle(), 0..before, out);
                push_part(text.chars(), 0..*length, out);
                push_part(pad.chars().cycle(), 0..after, out);
            }
            Self::Digest { is_md5, is_upper } => {
                *out = if *is_md5 { hex::encode(Md5::digest(text)) } else { hex::encode(Sha1::digest(text)) };
                if *is_upper {
                    out.make_ascii_uppercase();
                }
            }
        }
        Ok(())
    }
}

fn units(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().map(char::len_utf16).sum() }
}

/// Half a character, such as an emoji's, becomes the `?` that Java writes for it.
fn push_part(text: impl Iterator<Item = char>, part: Range<usize>, out: &mut String) {
    let mut start = 0;
    for sign in text {
        if start >= part.end || part.is_empty() {
            break;
        }
        let end = start + sign.len_utf16();
        if end > part.start {
            out.push(if part.start <= start && end <= part.end { sign } else { '?' });
        }
        start = end;
    }
}

fn count(para: &str, name: &str) -> Result<usize> {
    let count = para.parse::<i32>().ok().and_then(|count| count.try_into().ok());
    count.ok_or_else(|| Error::new(format!("the {name} is {para:?}; it must be a whole number from 0 up")))
}

fn range(start: &str, length: &str) -> Result<Range<usize>> {
    let start = count(start, "start")?;
    Ok(start..start + count(length, "length")?)
}

fn is_first_of(para: &str, choices @ [first, second]: [&str; 2]) -> Result<bool> {
    let position = choices.iter().position(|choice| para.eq_ignore_ascii_case(choice));
    position
        .map(|position| position == 0)
        .ok_or_else(|| Error::new(format!("{para:?} is neither {first} nor {second}")))
}
