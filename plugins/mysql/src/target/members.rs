//! ENUM and SET.
//!
//! The server matches members by collation, and takes digits that match none as a position. Only
//! a member's exact spelling is sent, which it always looks up by name.

use std::collections::BTreeMap;

use rowferry_sdk::{Column, DataType, Result, Value, same_name};

use super::text::{text_form, unpadded};
use super::{Fit, Target};
use crate::fitter::Conversion;
use crate::misfit::Misfit;

pub struct Members {
    positions: BTreeMap<String, usize>,
    is_set: bool,
}

impl Members {
    pub fn new(members: Vec<String>, is_set: bool) -> Self {
        Self { positions: members.into_iter().zip(0..).collect(), is_set }
    }

    fn position(&self, name: &str) -> Result<usize, Misfit> {
        self.positions.get(name).copied().ok_or_else(|| {
            let is_near = self.positions.keys().any(|member| same_name(member, name.trim_matches(' ')));
            if is_near { Misfit::MemberSpelledOtherwise } else { Misfit::NotAMember }
        })
    }

    fn check_set(&self, names: &str) -> Result<(), Misfit> {
        let mut previous = None;
        for name in names.split(',').filter(|_| !names.is_empty()) {
            // Even if it is a member, the server would leave it out of what it shows.
            if name.is_empty() {
                return Err(Misfit::NotAMember);
            }
            let position = Some(self.position(name)?);
            if position <= previous {
                return Err(Misfit::MembersOutOfOrder);
            }
            previous = position;
        }
        Ok(())
    }
}

impl Target for Members {
    fn output(&self, input: &DataType) -> Option<DataType> {
        (!input.is_nested()).then_some(DataType::Text)
    }

    fn convert(&self, conversion: Conversion<'_>) -> Result<Column> {
        let source = conversion.input().data_type();
        conversion.run(|_, value, scratch| {
            let text = unpadded(text_form(value, scratch)?, source);
            let checked = if self.is_set { self.check_set(text) } else { self.position(text).map(drop) };
            checked.map(|()| Fit::exact(Value::Text(text)))
        })
    }
}
