//! Help with misspelt names.

/// The end of a sentence that says that `wrong` is unknown.
pub fn nearest<'a>(wrong: &str, known: impl Iterator<Item = &'a str>) -> String {
    let wrong = wrong.to_lowercase();
    let nearest = known.min_by_key(|known| strsim::damerau_levenshtein(&wrong, &known.to_lowercase()));
    nearest.map(|nearest| format!("; the nearest is \"{nearest}\"")).unwrap_or_default()
}
