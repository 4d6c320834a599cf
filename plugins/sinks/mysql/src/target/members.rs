//! ENUM and SET.
//!
//! The server matches members by collation, and takes digits that match none as a position. Only
//! a member's exact spelling is sent, which it always looks up by name.

use std::collections::{BTreeMap, BTreeSet};

use rowferry_sdk::{Column, DataType, Result, Value, same_name};

use super::text::{text_form, unpadded};
use super::{Family, Fit, Target};
use crate::conversion::Conversion;
use crate::fit_error::FitError;

#[derive(Clone)]
pub struct Members {
    names: Vec<String>,
    positions: BTreeMap<String, usize>,
    is_set: bool,
}

impl Members {
    pub fn new(members: Vec<String>, is_set: bool) -> Self {
        Self { positions: members.iter().cloned().zip(0..).collect(), names: members, is_set }
    }

    /// Matches as the server does, and spells the result as the column does. Text whose match depends on the
    /// column's collation is left as it is, for the server to judge.
    pub fn match_loosely<'a>(&self, text: &'a str, out: &'a mut String) -> Result<&'a str, FitError> {
        let text = text.trim_end_matches(' ');
        let names = match self.is_set {
            true => Vec::from_iter(text.split(',').filter(|_| !text.is_empty())),
            false => vec![text],
        };
        let may_match = |name: &&str| {
            let is_like = |member: &String| !member.is_ascii() || member.eq_ignore_ascii_case(name);
            !name.is_ascii() || self.names.iter().any(is_like)
        };
        let exact = names.iter().map(|&name| self.positions.get(name).copied()).collect::<Option<BTreeSet<_>>>();
        let positions = match (exact, text.trim_ascii_start().parse::<u64>()) {
            (Some(positions), _) => positions,
            (None, Ok(bits)) if self.is_set => (0..64).filter(|position| bits >> position & 1 == 1).collect(),
            (None, Ok(number @ 1..=0xffff)) => [number as usize - 1].into(),
            (None, Err(_)) if names.iter().all(may_match) => return Ok(text),
            _ => return Err(FitError::NotAMember),
        };
        for position in positions {
            out.extend((!out.is_empty()).then_some(','));
            out.push_str(self.names.get(position).ok_or(FitError::NotAMember)?);
        }
        Ok(out)
    }

    fn position(&self, name: &str) -> Result<usize, FitError> {
        self.positions.get(name).copied().ok_or_else(|| {
            let is_near = self.positions.keys().any(|member| same_name(member, name.trim_matches(' ')));
            if is_near { FitError::MemberSpelledOtherwise } else { FitError::NotAMember }
        })
    }

    fn check_set(&self, names: &str) -> Result<(), FitError> {
        let mut previous = None;
        for name in names.split(',').filter(|_| !names.is_empty()) {
            // Even if it is a member, the server would leave it out of what it shows.
            if name.is_empty() {
                return Err(FitError::NotAMember);
            }
            let position = Some(self.position(name)?);
            if position <= previous {
                return Err(FitError::MembersOutOfOrder);
            }
            previous = position;
        }
        Ok(())
    }
}

impl Target for Members {
    fn family(&self) -> Family {
        Family::Members(self.clone())
    }

    fn output(&self, input: &DataType) -> Option<DataType> {
        (!input.is_nested()).then_some(DataType::Text)
    }

    fn convert(&self, conversion: Conversion<'_>) -> Result<Column> {
        let source = conversion.input.data_type();
        conversion.run(|_, value, scratch| {
            let text = unpadded(text_form(value, scratch)?, source);
            let checked = if self.is_set { self.check_set(text) } else { self.position(text).map(drop) };
            checked.map(|()| Fit::exact(Value::Text(text)))
        })
    }
}
