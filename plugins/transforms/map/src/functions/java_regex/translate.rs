//! Writes a pattern of Java's in the library's syntax.

use regex_syntax::ast::{self, AssertionKind, Ast, ClassSet, ClassSetItem as Item, Flag};
use rowferry_sdk::Result;

use super::{compile, invalid};

pub const LINE_BREAKS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
/// Stands in the text for its last line break.
pub const MARKER: char = '\0';
/// Of `\p{…}`. In Java these hold only ASCII.
const POSIX_CLASSES: [&str; 13] = [
    "Alnum", "Alpha", "ASCII", "Blank", "Cntrl", "Digit", "Graph", "Lower", "Print", "Punct", "Space", "Upper",
    "XDigit",
];

#[derive(Clone, Copy, Default)]
pub struct Anchors {
    /// `$`
    pub end: bool,
    /// `^` and `$` after `(?m)`.
    pub line_start: bool,
    pub line_end: bool,
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignores_case: bool,
    is_multi_line: bool,
    dot_matches_all: bool,
    /// Java's `u` and `U`. Without them, case and classes are ASCII's.
    has_unicode_case: bool,
    has_unicode_classes: bool,
}

#[derive(Default)]
pub struct Translation {
    pub pattern: String,
    pub has: Anchors,
    flags: Flags,
    /// What the marker stands for.
    marked: Option<char>,
}

impl Translation {
    pub fn new(source: &str, marked: Option<char>) -> Result<Self> {
        let parsed = ast::parse::ParserBuilder::new().nest_limit(50).build().parse(source);
        let mut translation = Self { marked, ..Self::default() };
        translation.add(&parsed.map_err(|cause| invalid(cause.kind()))?)?;
        Ok(translation)
    }

    fn add(&mut self, part: &Ast) -> Result<()> {
        match part {
            Ast::Empty(_) => Ok(()),
            Ast::Flags(set) => self.set(&set.flags),
            Ast::Literal(literal) => self.add_class(&self.literal(literal)),
            Ast::Dot(_) if self.flags.dot_matches_all => self.add_class(r"\s\S"),
            Ast::Dot(_) => self.add_class(&format!("[^{}]", String::from_iter(LINE_BREAKS))),
            Ast::ClassPerl(class) => self.add_class(&self.perl(class)),
            Ast::ClassUnicode(class) => self.add_class(&self.named(class)),
            Ast::ClassBracketed(class) => self.add_class(&self.bracketed(class)?),
            Ast::Assertion(assertion) => self.add_assertion(&assertion.kind),
            Ast::Repetition(repetition) => self.add_repetition(repetition),
            Ast::Concat(concat) => concat.asts.iter().try_for_each(|part| self.add(part)),
            Ast::Alternation(choices) => choices.asts.iter().enumerate().try_for_each(|(index, choice)| {
                self.pattern.extend((index > 0).then_some('|'));
                self.add(choice)
            }),
            Ast::Group(group) => {
                let outer = self.flags;
                self.pattern += if group.is_capturing() { "(" } else { "(?:" };
                group.flags().map_or(Ok(()), |flags| self.set(flags))?;
                self.add(&group.ast)?;
                self.pattern.push(')');
                self.flags = outer;
                Ok(())
            }
        }
    }

    fn set(&mut self, given: &ast::Flags) -> Result<()> {
        if given.flag_state(Flag::CRLF).is_some() {
            return Err(invalid("Java has no flag R"));
        }
        let flags = &mut self.flags;
        let set = |flag, state: &mut bool| *state = given.flag_state(flag).unwrap_or(*state);
        set(Flag::CaseInsensitive, &mut flags.ignores_case);
        set(Flag::MultiLine, &mut flags.is_multi_line);
        set(Flag::DotMatchesNewLine, &mut flags.dot_matches_all);
        set(Flag::Unicode, &mut flags.has_unicode_case);
        // The parser's name for `U`.
        set(Flag::SwapGreed, &mut flags.has_unicode_case);
        set(Flag::SwapGreed, &mut flags.has_unicode_classes);
        Ok(())
    }

    /// All that matches one character is written as a class.
    fn add_class(&mut self, items: &str) -> Result<()> {
        let flag = if self.flags.ignores_case && self.flags.has_unicode_case { "i" } else { "" };
        let mut items = items.to_owned();
        if let Some(marked) = self.marked {
            let is_held = compile(&format!("[{items}]"))?.is_match(&marked.to_string());
            items = format!("[{items}]{}{}", if is_held { "" } else { "--" }, escape(MARKER));
        }
        self.pattern += &format!("(?{flag}:[{items}])");
        Ok(())
    }

    fn add_assertion(&mut self, kind: &AssertionKind) -> Result<()> {
        let (has, is_multi_line) = (&mut self.has, self.flags.is_multi_line);
        let (noted, written) = match kind {
            AssertionKind::StartLine if is_multi_line => (Some(&mut has.line_start), "(?mR:^)"),
            AssertionKind::EndLine if is_multi_line => (Some(&mut has.line_end), "(?mR:$)"),
            AssertionKind::EndLine => (Some(&mut has.end), if self.marked.is_some() { "(?m:$)" } else { r"\z" }),
            AssertionKind::StartLine | AssertionKind::StartText => (None, r"\A"),
            AssertionKind::EndText => (None, r"\z"),
            AssertionKind::WordBoundary => (None, r"\b"),
            AssertionKind::NotWordBoundary => (None, r"\B"),
            _ => return Err(invalid(r"Java reads \<, \> and \b{…} otherwise; write \b, or leave out the backslash")),
        };
        noted.into_iter().for_each(|noted| *noted = true);
        self.pattern += written;
        Ok(())
    }

    fn add_repetition(&mut self, repetition: &ast::Repetition) -> Result<()> {
        let (least, most) = bounds(&repetition.op.kind);
        if matches!(*repetition.ast, Ast::Repetition(_)) {
            return Err(invalid("possessive repetition, such as a++, cannot be used; leave out the second sign"));
        } else if most != Some(1) && may_be_empty(&repetition.ast) {
            return Err(invalid(
                "a repeated part can be empty, as in (a*)+, and Java ends that otherwise; write (a+)*",
            ));
        }
        self.add(&repetition.ast)?;
        let (most, laziness) =
            (most.map(|most| most.to_string()).unwrap_or_default(), if repetition.greedy { "" } else { "?" });
        self.pattern += &format!("{{{least},{most}}}{laziness}");
        Ok(())
    }

    fn literal(&self, literal: &ast::Literal) -> String {
        if literal.kind == ast::LiteralKind::Special(ast::SpecialLiteralKind::VerticalTab) {
            return format!(r"\v\f{}", String::from_iter(LINE_BREAKS));
        }
        self.range(literal.c, literal.c)
    }

    fn range(&self, first: char, last: char) -> String {
        let letters =
            ('A'..='Z').chain('a'..='z').filter(|sign| self.flags.ignores_case && (first..=last).contains(sign));
        let others = String::from_iter(letters.map(|letter| char::from(letter as u8 ^ 0x20)));
        format!("{}-{}{others}", escape(first), escape(last))
    }

    fn perl(&self, class: &ast::ClassPerl) -> String {
        let (letter, name) = match class.kind {
            ast::ClassPerlKind::Digit => ('d', "digit"),
            ast::ClassPerlKind::Space => ('s', "space"),
            ast::ClassPerlKind::Word => ('w', "word"),
        };
        negated(
            class.negated,
            &if self.flags.has_unicode_classes { format!(r"\{letter}") } else { format!("[:{name}:]") },
        )
    }

    fn named(&self, class: &ast::ClassUnicode) -> String {
        let items = match &class.kind {
            ast::ClassUnicodeKind::Named(name)
                if POSIX_CLASSES.contains(&&**name) && !self.flags.has_unicode_classes =>
            {
                format!("[:{}:]", name.to_lowercase())
            }
            ast::ClassUnicodeKind::Named(name) => format!(r"\p{{{name}}}"),
            ast::ClassUnicodeKind::OneLetter(letter) => format!(r"\p{letter}"),
            ast::ClassUnicodeKind::NamedValue { name, value, .. } => format!(r"\p{{{name}={value}}}"),
        };
        negated(class.is_negated(), &items)
    }

    fn bracketed(&self, class: &ast::ClassBracketed) -> Result<String> {
        Ok(negated(class.negated, &self.items(&class.kind, class.negated)?))
    }

    fn items(&self, set: &ClassSet, is_negated: bool) -> Result<String> {
        match set {
            ClassSet::Item(item) => self.item(item, is_negated),
            ClassSet::BinaryOp(both) if both.kind == ast::ClassSetBinaryOpKind::Intersection && !is_negated => {
                Ok(format!("{}&&{}", self.items(&both.lhs, false)?, self.items(&both.rhs, false)?))
            }
            ClassSet::BinaryOp(_) => Err(invalid("Java reads --, ~~ and [^…&&…] otherwise; write as in [a-z&&[^x]]")),
        }
    }

    fn item(&self, item: &Item, is_negated: bool) -> Result<String> {
        Ok(match item {
            Item::Empty(_) => String::new(),
            Item::Literal(literal) => self.literal(literal),
            Item::Range(range) => self.range(range.start.c, range.end.c),
            Item::Perl(class) => self.perl(class),
            Item::Unicode(class) => self.named(class),
            Item::Union(union) => union.items.iter().map(|item| self.item(item, is_negated)).collect::<Result<_>>()?,
            Item::Bracketed(class) if !is_negated => self.bracketed(class)?,
            Item::Bracketed(_) => return Err(invalid("Java's versions differ on a class within [^…]; list its items")),
            Item::Ascii(_) => return Err(invalid(r"Java has no [:alpha:] and the like; write \p{Alpha}")),
        })
    }
}

fn escape(sign: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(sign))
}

fn negated(is_negated: bool, items: &str) -> String {
    format!("[{}{items}]", if is_negated { "^" } else { "" })
}

fn bounds(kind: &ast::RepetitionKind) -> (u32, Option<u32>) {
    use ast::{RepetitionKind::*, RepetitionRange::*};
    match *kind {
        ZeroOrOne => (0, Some(1)),
        ZeroOrMore => (0, None),
        OneOrMore => (1, None),
        Range(Exactly(count)) => (count, Some(count)),
        Range(AtLeast(least)) => (least, None),
        Range(Bounded(least, most)) => (least, Some(most)),
    }
}

fn may_be_empty(part: &Ast) -> bool {
    match part {
        Ast::Empty(_) | Ast::Flags(_) | Ast::Assertion(_) => true,
        Ast::Repetition(repetition) => bounds(&repetition.op.kind).0 == 0 || may_be_empty(&repetition.ast),
        Ast::Group(group) => may_be_empty(&group.ast),
        Ast::Concat(concat) => concat.asts.iter().all(may_be_empty),
        Ast::Alternation(choices) => choices.asts.iter().any(may_be_empty),
        _ => false,
    }
}
