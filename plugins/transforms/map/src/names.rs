//! Help with misspelt names.

use rowferry_sdk::Error;

fn closest<'a>(wrong: &str, known: impl Iterator<Item = &'a str>) -> Option<(usize, &'a str)> {
    let wrong = wrong.to_lowercase();
    let distances = known.map(|known| (strsim::damerau_levenshtein(&wrong, &known.to_lowercase()), known));
    distances.min_by_key(|(distance, _)| *distance)
}

/// The end of a sentence that says that `wrong` is unknown.
pub fn nearest<'a>(wrong: &str, known: impl Iterator<Item = &'a str>) -> String {
    closest(wrong, known).map(|(_, nearest)| format!("; the nearest is \"{nearest}\"")).unwrap_or_default()
}

/// For a name in SQL. That may be part of a secret whose quotes were forgotten, so it is repeated only if it is
/// plainly a typo of a known one.
pub fn unknown<'a>(noun: &str, wrong: &str, known: impl Iterator<Item = &'a str> + Clone) -> Error {
    let is_typo =
        closest(wrong, known.clone()).is_some_and(|(edits, _)| edits <= 2 && edits * 2 < wrong.chars().count());
    let named = if is_typo { format!("{noun} \"{wrong}\"") } else { format!("such {noun}") };
    Error::new(format!("there is no {named}{}", nearest(wrong, known)))
}
