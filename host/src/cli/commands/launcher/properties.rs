//! The `-Dk=v` in one argument, which DataX has a shell split again. No message repeats a value.

use rowferry_core::{Result, ensure, error};

use crate::datax::Values;

/// `flag` is the one that `text` came with.
pub fn read(flag: &str, text: &str) -> Result<Values> {
    ensure!(
        !would_expand(text),
        "{flag} holds a $ or a backtick that DataX's shell would expand; \
             let the calling shell expand it, or put the value in single quotes to keep it"
    );
    let words = shlex::split(text).ok_or_else(|| error!("{flag} has a quote that is not closed"))?;
    let are_flags = words.iter().all(|word| word.starts_with('-'));
    ensure!(are_flags, "{flag} has a word that is no -Dk=v; put a value with spaces in inner quotes: -Dk='a b'");
    let properties = words.iter().filter_map(|word| word.strip_prefix("-D"));
    let pairs = properties.map(|property| property.split_once('=').unwrap_or((property, "")));
    Ok(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
}

fn would_expand(text: &str) -> bool {
    let (mut chars, mut quote) = (text.chars().peekable(), None);
    let starts_expansion = |next: &char| next.is_ascii_alphanumeric() || "_{(".contains(*next);
    while let Some(c) = chars.next() {
        match (quote, c) {
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => drop(chars.next()),
            (_, '`') => return true,
            (_, '$') if chars.peek().is_some_and(starts_expansion) => return true,
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inner_quotes_group_and_vanish() {
        let values = read("-p", r#" -Xmx1G -Da='x $y' -Db="it's" -Dc=1=2\ 3 -Dd -De=\$5 -Da.b=#$ "#).unwrap();
        let expected = [("a", "x $y"), ("b", "it's"), ("c", "1=2 3"), ("d", ""), ("e", "$5"), ("a.b", "#$")];
        assert_eq!(values, expected.map(|(name, value)| (name.to_owned(), value.to_owned())).into());
    }

    #[test]
    fn what_a_shell_would_read_otherwise_is_refused() {
        for text in ["-Da=$(hunter2)", "-Da=\"'$hunter2'\"", "-Da=`hunter2`", "-Da=x hunter2", "-Da='hunter2"] {
            assert!(read("-p", text).is_err_and(|cause| !cause.to_string().contains("hunter2")), "{text}");
        }
    }
}
