//! Which texts count as a number, a truth or a time.
//!
//! Hive reads fewer spellings than we could, and gives NULL for the rest. So its functions take only those.

use rowferry_sdk::DataType as T;

use crate::expression::Outcome;

#[derive(Clone, Copy, PartialEq)]
pub enum Spellings {
    /// All that have one meaning, for the functions that Hive lacks.
    All,
    /// Those of Hive's CAST.
    Cast,
    /// A date, with or without a time.
    Day,
    /// A date and a time with its seconds.
    Clock,
    /// The same with a space between them, as in `yyyy-MM-dd HH:mm:ss`.
    Pattern,
}

impl Spellings {
    /// `text` has been read as a value of `target`.
    #[inline]
    pub fn check(self, text: &str, target: &T) -> Outcome<()> {
        let is_padded = || text.len() != text.trim().len();
        let fault = match target {
            _ if self == Self::All => return Ok(()),
            T::Date | T::Timestamp if !self.has_time(text.trim_matches(' ')) => {
                "Hive would not read this spelling of a time; read it with to_timestamp(), which takes more"
            }
            T::Boolean if is_padded() => "Hive would not skip its blanks; use trim()",
            T::Float32 | T::Float64
                if !text.contains(|sign: char| sign.is_ascii_digit())
                    && !matches!(text.trim().trim_start_matches(['+', '-']), "NaN" | "Infinity") =>
            {
                "Hive spells these NaN and Infinity; TRY_CAST takes more spellings"
            }
            T::Decimal { .. } if text.split_once(['e', 'E']).is_some_and(|(_, power)| is_far(power)) => {
                "Hive would not read so large an exponent; CAST it to double first"
            }
            T::Int8 | T::Int16 | T::Int32 | T::Int64 if is_padded() || text.contains(['e', 'E']) => {
                "Hive reads no integer with blanks or an exponent; use trim(), or CAST it to decimal first"
            }
            _ => return Ok(()),
        };
        Err(fault.into())
    }

    fn has_time(self, text: &str) -> bool {
        let (is_iso, colons) = (text.contains('T'), text.bytes().filter(|&byte| byte == b':').count());
        text.as_bytes().get(4) == Some(&b'-')
            && !text.starts_with("0000")
            && match self {
                Self::All | Self::Day => true,
                Self::Cast => is_iso || colons != 1,
                Self::Clock => is_iso || colons == 2,
                Self::Pattern => !is_iso && colons == 2,
            }
    }
}

fn is_far(exponent: &str) -> bool {
    exponent.trim().parse().is_ok_and(|exponent: i32| exponent.unsigned_abs() > 99)
}
