//! Builds SQL from an author's text and from values, so that no value becomes SQL.

#[derive(Default)]
pub struct SqlText {
    text: String,
    place: Place,
    /// `map`'s strings and comments are not MySQL's.
    is_for_map: bool,
    /// What stands before the last string's first quote: `r`, `e` or nothing.
    prefix: &'static str,
}

/// Where the text so far ends.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Code,
    Quoted(char),
    /// After a backslash within these quotes.
    Escaping(char),
    LineComment,
    /// With the length of the text at its start.
    BlockComment(usize),
}

impl SqlText {
    pub fn new(is_for_map: bool) -> Self {
        Self { is_for_map, ..Self::default() }
    }

    pub fn push_sql(&mut self, sql: &str) {
        for c in sql.chars() {
            self.place = match (self.place, c) {
                (Place::Code, '\'' | '"' | '`') => {
                    self.note_prefix();
                    Place::Quoted(c)
                }
                (Place::Code, '-') if self.is_for_map && self.text.ends_with('-') => Place::LineComment,
                (Place::Code, '#') if !self.is_for_map => Place::LineComment,
                (Place::Code, _) if c.is_ascii_whitespace() && c != '\n' && self.text.ends_with("--") => {
                    Place::LineComment
                }
                (Place::Code, '*') if self.text.ends_with('/') => Place::BlockComment(self.text.len() + 1),
                (Place::Quoted(quote), '\\') if quote != '`' && self.prefix != "r" => Place::Escaping(quote),
                (Place::Quoted(quote), _) if c == quote => Place::Code,
                (Place::Escaping(quote), _) => Place::Quoted(quote),
                (Place::LineComment, '\n') => Place::Code,
                (Place::BlockComment(start), '/') if self.text[start..].ends_with('*') => Place::Code,
                (same, _) => same,
            };
            self.text.push(c);
        }
    }

    /// A doubled quote goes on with the same string.
    fn note_prefix(&mut self) {
        if self.is_for_map && !self.text.ends_with('\'') {
            let word = self.text.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
            self.prefix = ["r", "e"].into_iter().find(|prefix| word.eq_ignore_ascii_case(prefix)).unwrap_or_default();
        }
    }

    /// Within quotes any value is escaped. Elsewhere it must be a name or a list of numbers, and no date,
    /// which SQL would take for a subtraction.
    pub fn push_value(&mut self, value: &str) -> Option<()> {
        let is_word = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c));
        let is_list = value.split(',').all(|item| item.trim_matches(' ').parse::<f64>().is_ok());
        let is_date = value.split_once('-').is_some_and(|(year, rest)| {
            year.len() == 4 && year.parse::<u16>().is_ok() && rest.starts_with(|c: char| c.is_ascii_digit())
        });
        let escaped = |quote| value.replace(quote, &format!("{quote}{quote}")).replace('\\', r"\\");
        match self.place {
            Place::Quoted('`') => self.text += &value.replace('`', "``"),
            // Strings that stand side by side are joined, so the value can have one of its own kind.
            Place::Quoted('\'') if self.is_for_map && value.contains(['\'', '\\']) => {
                self.text += &format!("' e'{}' {}'", escaped('\''), self.prefix);
            }
            Place::Quoted(quote) => self.text += &escaped(quote),
            Place::Code if is_date => return None,
            _ if is_list || is_word(value) && !value.ends_with('-') && !value.contains("--") => {
                // Two minus signs would start a comment.
                if value.starts_with('-') && self.text.ends_with('-') {
                    self.push_sql(" ");
                }
                self.push_sql(value);
            }
            _ => return None,
        }
        Some(())
    }

    pub fn finish(self) -> String {
        self.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_fills(is_for_map: bool, cases: &[(&str, &str, Option<&str>)]) {
        for (before, value, expected) in cases {
            let mut sql = SqlText::new(is_for_map);
            sql.push_sql(before);
            let filled = sql.push_value(value).map(|()| sql.finish());
            assert_eq!(filled, expected.map(|text| format!("{before}{text}")), "{before}");
        }
    }

    #[test]
    fn a_value_is_escaped_for_where_it_lands() {
        let tricky = r#"a'b"c`d\"#;
        let cases = [
            ("x = '", tricky, Some(r#"a''b"c`d\\"#)),
            ("x = \"it's ", tricky, Some(r#"a'b""c`d\\"#)),
            ("`t\\", tricky, Some(r#"a'b"c``d\"#)),
            (r"'it\'s', 'it''s', '", "'", Some("''")),
            ("-- don't\n # \"\n /* ` */ /*/ ' */ '", "'", Some("''")),
            ("1--1, '", "'", Some("''")),
            ("t_", "2024_01", Some("2024_01")),
            ("IN (", "1, -2.5", Some("1, -2.5")),
            ("x = ", "1 OR 1", None),
            ("x = ", "1--", None),
            ("dt = ", "2024-01-31", None),
            ("-- for ", "2024-01-31", Some("2024-01-31")),
            ("'a' ", "'", None),
            ("-- '", "\nDROP TABLE t", None),
            ("/* '", "*/", None),
            (r"'\", "'", None),
            ("5-", "-1", Some(" -1")),
            ("x = ", "0--x", None),
        ];
        assert_fills(false, &cases);
    }

    #[test]
    fn map_has_strings_and_comments_of_its_own() {
        let cases = [
            ("x = '", "plain", Some("plain")),
            ("x = '", r"a\b'", Some(r"' e'a\\b''' '")),
            (r"x RLIKE R'it''s\d", r"\d", Some(r"' e'\\d' r'")),
            ("a OR'", "'", Some("' e'''' '")),
            (r"r'\' || ", "'", None),
            ("1--'\n", "'", None),
        ];
        assert_fills(true, &cases);
    }
}
