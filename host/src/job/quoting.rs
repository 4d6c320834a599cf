//! Builds SQL from an author's text and from values, so that no value becomes SQL.

#[derive(Default)]
pub struct SqlText {
    text: String,
    place: Place,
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
    pub fn push_sql(&mut self, sql: &str) {
        for c in sql.chars() {
            self.place = match (self.place, c) {
                (Place::Code, '\'' | '"' | '`') => Place::Quoted(c),
                (Place::Code, '#') => Place::LineComment,
                (Place::Code, _) if c.is_ascii_whitespace() && c != '\n' && self.text.ends_with("--") => {
                    Place::LineComment
                }
                (Place::Code, '*') if self.text.ends_with('/') => Place::BlockComment(self.text.len() + 1),
                (Place::Quoted(quote), '\\') if quote != '`' => Place::Escaping(quote),
                (Place::Quoted(quote), _) if c == quote => Place::Code,
                (Place::Escaping(quote), _) => Place::Quoted(quote),
                (Place::LineComment, '\n') => Place::Code,
                (Place::BlockComment(start), '/') if self.text[start..].ends_with('*') => Place::Code,
                (same, _) => same,
            };
            self.text.push(c);
        }
    }

    /// Within quotes any value is escaped. Elsewhere it must be a name or a list of numbers.
    pub fn push_value(&mut self, value: &str) -> Option<()> {
        let is_word = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c));
        let is_list = value.split(',').all(|item| item.trim_matches(' ').parse::<f64>().is_ok());
        match self.place {
            Place::Quoted('`') => self.text += &value.replace('`', "``"),
            Place::Quoted(quote) => self.text += &value.replace(quote, &format!("{quote}{quote}")).replace('\\', r"\\"),
            _ if is_list || is_word(value) && !value.ends_with('-') => self.push_sql(value),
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

    #[test]
    fn a_value_is_escaped_for_where_it_lands() {
        let tricky = r#"a'b"c`d\"#;
        for (before, value, expected) in [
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
            ("'a' ", "'", None),
            ("-- '", "\nDROP TABLE t", None),
            ("/* '", "*/", None),
            (r"'\", "'", None),
        ] {
            let mut sql = SqlText::default();
            sql.push_sql(before);
            let filled = sql.push_value(value).map(|()| sql.finish());
            assert_eq!(filled, expected.map(|text| format!("{before}{text}")), "{before}");
        }
    }
}
