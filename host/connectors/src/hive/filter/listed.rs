//! The partitions that a condition lists by their values, as `dt IN (…)` does, each of which should exist.

use std::cmp::Ordering;

use rowferry_columns::{DataType, Field};
use rowferry_core::{Result, error};

use super::{Filter, Scalar, at_partitions_key};
use crate::files::partitions;

/// Lists that are joined by AND multiply.
const MAX_COMBINATIONS: usize = 1_000_000;

impl Filter {
    /// The first of the listed values, or of their combinations, that none of the `partitions` has.
    pub fn first_missing(&self, partitions: &[&str]) -> Result<Option<String>> {
        let mut search = Search { chosen: Vec::new(), combinations: 0 };
        search.descend(vec![self], partitions).map_err(at_partitions_key)
    }

    /// The column, and the value as a folder would hold it.
    fn equality(&self) -> Option<(&Field, String)> {
        let Self::Compare(column, test, scalar) = self else { return None };
        if test(Ordering::Less) || test(Ordering::Greater) {
            return None;
        }
        let mut text = String::new();
        match scalar {
            Scalar::Null => return None,
            Scalar::Text(own) => text.clone_from(own),
            Scalar::Number(number) => number.write_text(&mut text),
            Scalar::Time(time) => match time.date().filter(|date| date.midnight() == *time) {
                Some(date) if column.data_type != DataType::Timestamp => date.write_text(&mut text),
                _ => time.write_text(&mut text),
            },
        }
        Some((column, text))
    }

    fn lists_a_value(&self) -> bool {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().any(Self::lists_a_value),
            _ => self.equality().is_some(),
        }
    }
}

/// Tries each branch of each OR that lists a value, with all else that the condition asks.
struct Search<'a> {
    chosen: Vec<&'a Filter>,
    combinations: usize,
}

impl<'a> Search<'a> {
    /// The `partitions` meet all that is chosen so far.
    fn descend(&mut self, mut pending: Vec<&'a Filter>, partitions: &[&str]) -> Result<Option<String>> {
        let (depth, mut left) = (self.chosen.len(), partitions.to_vec());
        let first_missing = loop {
            match pending.pop() {
                Some(Filter::All(parts)) => pending.extend(parts.iter().rev()),
                Some(any @ Filter::Any(parts)) if any.lists_a_value() => {
                    let listing = parts.iter().filter(|part| part.lists_a_value());
                    let mut each = listing.map(|part| self.descend([&pending[..], &[part]].concat(), &left));
                    break each.find_map(Result::transpose).transpose()?;
                }
                Some(test) => {
                    left.retain(|name| test.keeps(name).unwrap_or(false));
                    self.chosen.push(test);
                }
                None if self.combinations >= MAX_COMBINATIONS => {
                    return Err(error!("it lists too many to look for each; set allow_missing_partitions = true"));
                }
                None => {
                    self.combinations += 1;
                    break if left.is_empty() { self.values() } else { None };
                }
            }
        };
        self.chosen.truncate(depth);
        Ok(first_missing)
    }

    /// Those that are chosen, unless the condition itself rules them out, as `dt IN (1, 2) AND dt > 1` does 1.
    fn values(&self) -> Option<String> {
        let (mut path, mut shown) = (String::new(), Vec::new());
        for (column, text) in self.chosen.iter().filter_map(|test| test.equality()) {
            partitions::escape(&column.name, &mut path);
            path.push('=');
            partitions::escape(&text, &mut path);
            path.push('/');
            shown.push(format!("{}={text}", column.name));
        }
        // A test of another column cannot be judged by these.
        let is_possible = self.chosen.iter().all(|test| test.truth(&path).map_or(true, |truth| truth == Some(true)));
        (is_possible && !shown.is_empty()).then(|| shown.join(" and "))
    }
}
