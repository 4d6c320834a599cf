//! The entries of `table`, which may be lists between commas, and ranges such as `t_[00-15]`.

use crate::datax::parse::param::Param;
use crate::datax::parse::variables::filled_with;

/// In one job.
pub const MAX_TABLES: usize = 10_000;

/// `room` is how many more the job may have.
pub fn expand(param: Param<'_>, room: usize) -> Option<Vec<String>> {
    let mut tables = Vec::new();
    for name in param.texts().into_iter().flat_map(|entry| entry.split(',')).map(str::trim) {
        if let Some((_, bounds, _)) = brackets(name) {
            param.resolved(bounds)?;
        }
        match range(name) {
            Some(names) => tables.extend(names.take(room + 1)),
            None if name.is_empty() => {}
            None => tables.push(name.to_owned()),
        }
        if tables.len() > room {
            return param.refused(format_args!("the job has more than the limit of {MAX_TABLES} tables; split it"));
        }
    }
    Some(tables).filter(|tables| !tables.is_empty()).or_else(|| param.refused("table names no table"))
}

fn brackets(name: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = name.split_once('[').filter(|(before, _)| !before.contains(['`', ' ']))?;
    rest.split_once(']').map(|(bounds, after)| (before, bounds, after))
}

fn range(name: &str) -> Option<impl Iterator<Item = String>> {
    let (before, bounds, after) = brackets(name)?;
    let (first, last) = bounds.split_once('-')?;
    let mut bounds = [(first.parse::<u64>().ok()?, first), (last.parse().ok()?, last)];
    bounds.sort_by_key(|(number, _)| *number);
    let [(first, spelling), (last, _)] = bounds;
    let width = if spelling.starts_with('0') { spelling.len().min(64) } else { 0 };
    Some((first..=last).map(move |number| format!("{before}{number:0width$}{after}")))
}

/// DataX pastes `table` into its SQL, so that it may also hold an alias, a hint or a join.
pub fn is_a_name(written: &str) -> bool {
    let is_plain = |part: &str| part.chars().all(|c| c.is_alphanumeric() || "_$.".contains(c));
    filled_with(written, "x").split('`').step_by(2).all(is_plain)
}

/// A column's name without its backticks.
pub fn unquoted(written: &str) -> String {
    let name = written.trim();
    let quoted = name.strip_prefix('`').and_then(|name| name.strip_suffix('`'));
    quoted.map_or(name.to_owned(), |name| name.replace("``", "`"))
}
