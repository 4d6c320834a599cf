//! Why a value cannot be converted, and what to do about it.

/// It carries no part of the value, so that the host can show a reason while it hides the data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    NotANumber,
    NotAnInteger,
    OutOfRange,
    NotABoolean,
    NotADate,
    NoSuchDate,
    NotUtf8,
    StartPastEnd,
    NothingToPadWith,
}

impl Fault {
    pub fn reason(self) -> &'static str {
        match self {
            Self::NotANumber => "the value is not a number; correct the source, or take it as a string",
            Self::NotAnInteger => "the value is not written as an integer; use bigint, which cuts a fraction",
            Self::OutOfRange => "the value is out of range; use a wider type, or correct the source",
            Self::NotABoolean => "the value is neither true nor false; correct the source, or take it as a string",
            Self::NotADate => "the value is a date by none of the formats; give its format, or correct the source",
            Self::NoSuchDate => "the calendar has no such day or time; correct the source",
            Self::NotUtf8 => "text is needed, and these bytes are not UTF-8; keep them as bytes, or use base64",
            Self::StartPastEnd => "the start is past the end of the text; pad it first, or filter short values out",
            Self::NothingToPadWith => "the text is short and the pad is empty; give a pad",
        }
    }
}
