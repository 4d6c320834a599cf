//! Java's regular expressions, rewritten for a library that matches in linear time.
//!
//! Whatever the two would read differently is spelled out or refused.

use std::str::Chars;

use regex_lite::Regex;
use rowferry_sdk::{Error, Result};

const ANY_BUT_LINE_END: &str = r"[^\n\r\x{85}\x{2028}\x{2029}]";
/// Java's names for classes of ASCII, which the library knows in small letters.
const POSIX_CLASSES: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl", "XDigit",
    "Space",
];

/// Matches as `String.matches` does: all of the text.
pub fn whole(pattern: &str) -> Result<Regex> {
    let compiled = rewrite(pattern).and_then(|rewritten| {
        // By itself first, since a stray bracket could pair with those put around it.
        let whole = Regex::new(&rewritten).and_then(|_| Regex::new(&format!(r"\A(?:{rewritten})\z")));
        whole.map_err(|cause| cause.to_string())
    });
    compiled.map_err(|cause| {
        Error::new(format!(
            "the pattern {pattern:?} cannot be used: {cause}; rewrite it, or filter with the script plugin"
        ))
    })
}

fn unsupported<T>(what: &str) -> Result<T, String> {
    Err(format!("{what} is not supported"))
}

fn rewrite(pattern: &str) -> Result<String, String> {
    let ignores_case = ["(?i", "(?si"].iter().any(|flag| pattern.contains(flag));
    // Versions of Java differ on this.
    if ["{Lower}", "{Upper}"].iter().any(|class| pattern.contains(class)) && ignores_case {
        return unsupported(r"(?i) with \p{Lower} or \p{Upper}");
    }
    let (flags, body) = (pattern.strip_prefix("(?").and_then(|rest| rest.split_once(')')))
        .filter(|(flags, _)| !flags.is_empty() && flags.chars().all(|flag| matches!(flag, 'i' | 's')))
        .unwrap_or(("", pattern));
    let (mut out, mut signs) = (String::from(if flags.contains('i') { "(?i)" } else { "" }), body.chars());
    while let Some(sign) = signs.next() {
        let rest = signs.as_str();
        match sign {
            '\\' => escape(&mut signs, false, &mut out)?,
            '[' => class(&mut signs, &mut out)?,
            '.' => out.push_str(if flags.contains('s') { "(?s:.)" } else { ANY_BUT_LINE_END }),
            '*' | '+' | '?' | '}' if rest.starts_with('+') => return unsupported("a possessive quantifier"),
            '*' | '+' | '?' | '}' if rest.starts_with('{') => return unsupported("a count after a quantifier"),
            '(' if rest.starts_with("?i){") => return unsupported("a count after a flag"),
            // Java's also matches before a last line end, which matters only if more may follow.
            '$' if !ends_pattern(rest) => return unsupported("$ before the end"),
            '(' if ["?=", "?!", "?<=", "?<!"].iter().any(|start| rest.starts_with(start)) => {
                return unsupported("look-around");
            }
            '(' if rest.starts_with('?') && !["?:", "?<", "?i:", "?i)"].iter().any(|start| rest.starts_with(start)) => {
                return unsupported("a group that starts with (? other than (?:, (?i) and a leading (?s)");
            }
            _ => out.push(sign),
        }
    }
    Ok(out)
}

/// Whether only other alternatives and the ends of groups follow.
fn ends_pattern(rest: &str) -> bool {
    let (mut signs, mut depth, mut is_in_alternative) = (rest.chars(), 0, false);
    while let Some(sign) = signs.next() {
        match sign {
            '|' => is_in_alternative = true,
            ')' if depth == 0 => is_in_alternative = false,
            '$' => {}
            _ if !is_in_alternative => return false,
            '\\' => _ = signs.next(),
            '(' => depth += 1,
            ')' => depth -= 1,
            _ => {}
        }
    }
    true
}

/// From after its `[` to its `]`.
fn class(signs: &mut Chars<'_>, out: &mut String) -> Result<(), String> {
    out.push('[');
    if signs.as_str().starts_with('^') {
        out.extend(signs.next());
    }
    let start = out.len();
    loop {
        match signs.next().ok_or("a [ is not closed")? {
            ']' if out.len() > start => {
                out.push(']');
                return Ok(());
            }
            '\\' => escape(signs, true, out)?,
            '[' => return unsupported("a class within a class"),
            '&' if signs.as_str().starts_with('&') => return unsupported("&& in a class"),
            '-' => out.push('-'),
            sign => push_literal(sign, out),
        }
    }
}

/// From after its backslash.
fn escape(signs: &mut Chars<'_>, is_in_class: bool, out: &mut String) -> Result<(), String> {
    let (sign, rest) = (signs.next().ok_or("it ends in a backslash")?, signs.as_str());
    match sign {
        'd' | 'D' | 's' | 'S' | 'w' | 'W' | 't' | 'n' | 'r' | 'f' | 'a' | 'A' | 'z' => out.extend(['\\', sign]),
        'x' | 'u' => {
            let braced = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')).filter(|_| sign == 'x');
            let digits = braced.or(rest.split_at_checked(if sign == 'x' { 2 } else { 4 }));
            let (digits, rest) = digits.unwrap_or_default();
            let code = u32::from_str_radix(digits, 16).ok().and_then(char::from_u32);
            push_literal(code.ok_or(format!("\\{sign}{digits} is not a whole character"))?, out);
            *signs = rest.chars();
        }
        'Q' => {
            let (quoted, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
            quoted.chars().for_each(|sign| push_literal(sign, out));
            *signs = rest.chars();
        }
        'p' | 'P' => {
            let named = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
            let Some((name, rest)) = named.filter(|(name, _)| POSIX_CLASSES.contains(name)) else {
                return unsupported("a Unicode property");
            };
            let class = format!("[:{}{}:]", if sign == 'P' { "^" } else { "" }, name.to_ascii_lowercase());
            out.push_str(&if is_in_class { class } else { format!("[{class}]") });
            *signs = rest.chars();
        }
        '1'..='9' | 'k' => return unsupported("a back-reference"),
        _ if sign.is_ascii_alphanumeric() => return unsupported(&format!("\\{sign}")),
        _ => push_literal(sign, out),
    }
    Ok(())
}

fn push_literal(sign: char, out: &mut String) {
    out.push_str(&format!(r"\x{{{:x}}}", u32::from(sign)));
}
