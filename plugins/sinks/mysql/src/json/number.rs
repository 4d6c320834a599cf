//! Numbers in MySQL's JSON, which keeps 64-bit integers and makes a double of any other.
//!
//! Its parser gathers the digits into a double and scales that by a power of ten. Both steps round,
//! so about one double in ten arrives as its neighbour, with no warning. Such a number is sent in
//! a spelling that this arithmetic, and a correct parser too, takes to the right double.

use rowferry_casts::Fit;
use rowferry_casts::numeral::{Numeral, power_of_ten};
use rowferry_sdk::Value;

use crate::fit_error::FitError;

/// Each added zero rounds differently, and so is another chance.
const MOST_ZEROS: usize = 100;

/// The spelling to send in place of a JSON number, if it needs another.
pub fn fit(number: &str) -> Result<Fit<Option<String>>, FitError> {
    if number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok() || is_short(number) {
        return Ok(Fit::exact(None));
    }
    let double = number.parse().ok().filter(|double: &f64| double.is_finite()).ok_or(FitError::OutOfRange)?;
    let shortest = Value::Float64(double).to_string();
    let has_too_many_digits = Numeral::parse(&shortest) != Numeral::parse(number);
    let spelling = if is_short(&shortest) { Some(shortest) } else { safe_spelling(double) };
    Ok(Fit { is_rounded: has_too_many_digits || spelling.is_none(), value: spelling })
}

/// With up to 15 digits and no exponent, the digits and the power of ten are both exact as doubles.
fn is_short(number: &str) -> bool {
    !number.contains(['e', 'E']) && number.bytes().filter(u8::is_ascii_digit).count() <= 15
}

fn safe_spelling(double: f64) -> Option<String> {
    let (magnitude, is_negative) = (double.abs(), double < 0.0);
    let relative_gap = (magnitude - magnitude.next_down()) / magnitude;
    let mut shapes = [(17, 0), (18, 0)].into_iter().chain((0..=MOST_ZEROS).map(|zeros| (19, zeros)));
    shapes.find_map(|(precision, zeros): (usize, usize)| {
        let scientific = format!("{magnitude:.*e}", precision - 1);
        let (significand, exponent) = scientific.split_once('e')?;
        let nearest: u64 = significand.replace('.', "").parse().ok()?;
        let exponent = exponent.parse::<i32>().ok()? + 1 - (precision + zeros) as i32;
        // Seven candidates span the numbers whose nearest double is this one.
        let step = ((nearest as f64 * relative_gap * 0.16) as i64).max(1);
        [0, 1, -1, 2, -2, 3, -3].into_iter().find_map(|steps| {
            let digits = format!("{}{}", nearest.checked_add_signed(steps * step)?, "0".repeat(zeros));
            let spelling = format!("{}{digits}e{exponent}", if is_negative { "-" } else { "" });
            let arrives = as_server_reads(&digits, exponent, is_negative) == magnitude;
            (arrives && spelling.parse() == Ok(double)).then_some(spelling)
        })
    })
}

/// The magnitude that MySQL makes of the integer `digits` times ten to the `exponent`.
fn as_server_reads(digits: &str, exponent: i32, is_negative: bool) -> f64 {
    const LEAST_EXPONENT: i32 = -f64::MAX_10_EXP;
    let limit = if is_negative { i64::MIN.unsigned_abs() } else { u64::MAX };
    let mut digits = digits.bytes().map(|digit| digit - b'0').peekable();
    let mut exact = 0_u64;
    while let Some(more) =
        digits.peek().and_then(|&digit| exact.checked_mul(10)?.checked_add(digit.into())).filter(|&more| more <= limit)
    {
        exact = more;
        digits.next();
    }
    let gathered = digits.fold(exact as f64, |sum, digit| sum * 10.0 + f64::from(digit));
    match exponent {
        0.. => gathered * power_of_ten(exponent.unsigned_abs()),
        LEAST_EXPONENT..0 => gathered / power_of_ten(exponent.unsigned_abs()),
        _ => gathered / power_of_ten(LEAST_EXPONENT.unsigned_abs()) / power_of_ten(exponent.abs_diff(LEAST_EXPONENT)),
    }
}
