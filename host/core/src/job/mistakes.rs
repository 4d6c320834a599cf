//! Names the cause where a job is not TOML because of how people's editors and habits wrote it.

/// `before` and `after` are the line's text on each side of the fault. No advice repeats them.
pub fn advice(before: &str, after: &str) -> Option<&'static str> {
    let is_curly = |c: char| "“”‘’„‚«»＂＇".contains(c);
    // Within straight quotes any character is a value's own.
    let (mut quote, mut odd) = (None, Vec::new());
    for c in before.chars() {
        match quote {
            None if c == '"' || c == '\'' => quote = Some(c),
            None => odd.extend((!c.is_ascii()).then_some(c)),
            Some(open) => quote = (c != open).then_some(open),
        }
    }
    odd.extend(after.chars().take_while(|&c| quote.is_none() && !"\"'#".contains(c)).filter(|c| !c.is_ascii()));

    if quote == Some('"') && before.chars().rev().take(10).any(|c| c == '\\') || before.trim_end().ends_with("\\\"") {
        return Some(
            "in double quotes a backslash starts an escape; write a path with /, and other text in single quotes",
        );
    }
    if [before, after].iter().any(|part| part.starts_with("```")) {
        return Some("the line is a fence of Markdown; keep only what is between the fences");
    }
    match odd.into_iter().find(|&c| !c.is_alphanumeric()) {
        Some(c) if is_curly(c) => Some(CURLY),
        _ if quote.is_some() && before.contains(is_curly) => Some(CURLY),
        Some(c) if c.is_whitespace() || "\u{200b}\u{feff}".contains(c) => {
            Some("the line has a no-break, wide or invisible space, as pasted text often does; type it again")
        }
        Some('！'..='～' | '【' | '】' | '、') => Some("the line has full-width punctuation; type it in ASCII"),
        _ => None,
    }
}

const CURLY: &str = "the line has curly quotes, as word processors make them; type straight ones: \" or '";
