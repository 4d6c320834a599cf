//! Java's regular expressions, run by a library that matches in linear time.
//!
//! The two share most of their syntax but less of its meaning, so a pattern is written anew, and what cannot be
//! made to match as in Java is refused.

mod translate;

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::ops::Range;

use regex::{CaptureLocations, Regex, RegexBuilder};
use rowferry_sdk::{Error, Result};

use crate::expression::Outcome;
use translate::{LINE_BREAKS, MARKER, Translation};

pub struct Pattern {
    source: String,
    usual: Compiled,
    has: translate::Anchors,
    /// For text whose last line break starts with `\n`, and with `\r`.
    marked: [OnceCell<Option<Compiled>>; 2],
}

struct Compiled {
    regex: Regex,
    groups: RefCell<CaptureLocations>,
}

/// Where a pattern matched.
pub struct Found<'a> {
    pub whole: Range<usize>,
    groups: &'a CaptureLocations,
}

impl Found<'_> {
    /// None if the group took no part.
    pub fn group(&self, number: usize) -> Option<Range<usize>> {
        if number == 0 { Some(self.whole.clone()) } else { self.groups.get(number).map(|(start, end)| start..end) }
    }
}

pub fn compile(pattern: &str) -> Result<Regex> {
    build(&mut RegexBuilder::new(pattern))
}

fn build(builder: &mut RegexBuilder) -> Result<Regex> {
    // The library's message draws the pattern over several lines, and ends with the cause.
    builder.build().map_err(|cause| {
        let cause = cause.to_string();
        invalid(cause.lines().last().unwrap_or_default().trim_start_matches("error: "))
    })
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("the pattern is not valid: {cause}"))
}

impl Compiled {
    fn new(translation: &Translation) -> Result<Self> {
        let regex = build(RegexBuilder::new(&translation.pattern).line_terminator(MARKER as u8))?;
        Ok(Self { groups: regex.capture_locations().into(), regex })
    }
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self> {
        let translation = Translation::new(source, None)?;
        let usual = Compiled::new(&translation)?;
        Ok(Self { source: source.into(), usual, has: translation.has, marked: Default::default() })
    }

    /// With the whole match, which is group 0.
    pub fn groups(&self) -> usize {
        self.usual.regex.captures_len()
    }

    /// Whether Java would find an empty match between the two halves that it stores an emoji in.
    pub fn matches_within_characters(&self) -> bool {
        self.usual.regex.find_at("\u{e000}\u{e000}", 3).is_some_and(|found| found.range() == (3..3))
    }

    #[inline]
    pub fn is_match(&self, text: &str) -> Outcome<bool> {
        self.prepare(text).map(|(compiled, text)| compiled.regex.is_match(&text))
    }

    /// Hands over each match, for as long as `take` gives true. Finding the groups takes longer.
    pub fn search(&self, text: &str, with_groups: bool, mut take: impl FnMut(Found<'_>) -> bool) -> Outcome<()> {
        let (Compiled { regex, groups }, text) = self.prepare(text)?;
        let (groups, mut start) = (&mut *groups.borrow_mut(), 0);
        while start <= text.len() {
            let found =
                if with_groups { regex.captures_read_at(groups, &text, start) } else { regex.find_at(&text, start) };
            let Some(whole) = found.map(|found| found.range()) else { break };
            // Unlike the library's own iterator, Java takes an empty match right after another match.
            let next = || text[whole.end..].chars().next().map_or(1, char::len_utf8);
            start = whole.end + if whole.is_empty() { next() } else { 0 };
            if !take(Found { whole, groups }) {
                break;
            }
        }
        Ok(())
    }

    /// Java's `$` also matches before a last line break. The library cannot look ahead, so such a break is
    /// swapped for a marker, and a second translation takes that for the break and for the end of a line.
    #[inline]
    fn prepare<'a>(&'a self, text: &'a str) -> Outcome<(&'a Compiled, Cow<'a, str>)> {
        const UNCLEAR: &str = r"Hive would match ^ or $ at other line breaks of this text; use \A, \z or \n instead";
        let (has, ends_line) = (self.has, || text.ends_with(LINE_BREAKS));
        if has.line_start || has.line_end {
            // Java has three more line breaks, and starts no line at the end of the text.
            let reaches_end = || self.usual.regex.find_iter(text).any(|found| found.end() == text.len());
            if text.contains(&LINE_BREAKS[2..])
                || has.line_start && (text.is_empty() || ends_line()) && reaches_end()
                || has.end && ends_line()
            {
                return Err(UNCLEAR.into());
            }
        }
        if !has.end || !ends_line() {
            return Ok((&self.usual, text.into()));
        }
        let start = text.strip_suffix("\r\n").or_else(|| text.strip_suffix(['\n', '\r']));
        let start = start.filter(|_| !text.contains(MARKER)).ok_or(UNCLEAR)?;
        let (line_break, rest) = (char::from(text.as_bytes()[start.len()]), &text[start.len() + 1..]);
        let translate = || Translation::new(&self.source, Some(line_break)).and_then(|marked| Compiled::new(&marked));
        let compiled = self.marked[usize::from(line_break == '\r')].get_or_init(|| translate().ok());
        Ok((compiled.as_ref().ok_or(UNCLEAR)?, format!("{start}{MARKER}{rest}").into()))
    }
}
