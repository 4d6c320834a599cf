//! Reads a DataX job's values as leniently as DataX does. What cannot be read is refused, and is then None.

use std::cell::RefCell;
use std::fmt::Display;
use std::str::FromStr;

use rowferry_core::error::suggestion;
use serde_json::Value;

use super::diagnostics::{Diagnostics, Severity};
use super::json::{Json, Node};
use super::text::UNREADABLE;
use super::variables::first_kept;

/// The value of a key, or an item of its list.
#[derive(Clone, Copy)]
pub struct Param<'a> {
    pub key: &'a str,
    node: &'a Node,
    diagnostics: &'a Diagnostics,
}

impl<'a> Param<'a> {
    pub fn root(node: &'a Node, diagnostics: &'a Diagnostics) -> Self {
        Self { key: "the file", node, diagnostics }
    }

    pub fn line(self) -> usize {
        self.node.line
    }

    pub fn refuse(self, cause: impl Display) {
        self.diagnostics.add(Severity::Refusal, self.line(), cause);
    }

    /// Refuses it, where a value is due.
    pub fn refused<T>(self, cause: impl Display) -> Option<T> {
        self.refuse(cause);
        None
    }

    pub fn warn(self, message: impl Display) {
        self.diagnostics.add(Severity::Warning, self.line(), message);
    }

    pub fn note(self, message: impl Display) {
        self.diagnostics.add(Severity::Note, self.line(), message);
    }

    /// The text, which is this value's or a part of it, unless it holds a kept variable.
    pub fn resolved(self, text: &str) -> Option<&str> {
        let Some(name) = first_kept(text) else { return Some(text) };
        let question = format!("what {} means depends on a variable; pass -D {name}=VALUE", self.key);
        self.diagnostics.add(Severity::Unresolved, self.line(), question);
        None
    }

    /// None, with no refusal, if it is a list or an object.
    pub fn scalar(self) -> Option<&'a str> {
        if let Json::Text { text, .. } = &self.node.value { Some(text) } else { None }
    }

    pub fn text(self) -> Option<&'a str> {
        match self.scalar() {
            None => self.refused(format_args!("{} must be a string", self.key)),
            Some(text) if text.contains(UNREADABLE) => {
                self.refused(format_args!("{} is not UTF-8 text; save the job as UTF-8", self.key))
            }
            text => text,
        }
    }

    /// Text that the translation depends on.
    pub fn word(self) -> Option<&'a str> {
        self.resolved(self.text()?).map(str::trim)
    }

    /// `expected` completes "must be …".
    pub fn parse<T: FromStr>(self, expected: &str) -> Option<T> {
        let word = self.word()?;
        let parsed = word.to_lowercase().parse().ok();
        parsed.or_else(|| self.refused(format_args!("{} must be {expected}, not \"{word}\"", self.key)))
    }

    pub fn switch(self) -> Option<bool> {
        self.parse("true or false")
    }

    pub fn is_variable(self) -> bool {
        self.scalar().and_then(first_kept).is_some()
    }

    /// A whole number from zero up, or a variable that is to hold one.
    pub fn integer(self) -> Option<Value> {
        if self.is_variable() {
            self.text().map(Value::from)
        } else {
            self.parse::<u64>("a whole number").map(Value::from)
        }
    }

    /// One of the words that the key takes, in any case.
    pub fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Option<T> {
        let word = self.word()?;
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|(_, choice)| *choice);
        chosen.or_else(|| {
            let names = Vec::from_iter(choices.iter().map(|(name, _)| *name)).join(", ");
            self.refused(format_args!("{} \"{word}\" is not supported; use one of {names}", self.key))
        })
    }

    /// The same where each word stands for itself.
    pub fn one_of(self, words: &[&'static str]) -> Option<&'static str> {
        self.choice(&Vec::from_iter(words.iter().map(|&word| (word, word))))
    }

    /// Its items, or itself if it is no list.
    pub fn list(self) -> Vec<Self> {
        let nodes = if let Json::List(items) = &self.node.value { items } else { std::slice::from_ref(self.node) };
        let items = nodes.iter().map(|node| Self { node, ..self });
        let is_an_item = |item: &Self| match &item.node.value {
            Json::Null => false,
            // Outside quotes, a variable may stand for any number of items.
            Json::Text { text, is_quoted: false } => item.resolved(text).is_some(),
            _ => true,
        };
        items.filter(is_an_item).collect()
    }

    pub fn texts(self) -> Vec<&'a str> {
        self.list().into_iter().filter_map(Self::text).collect()
    }

    /// `title` is its name in messages.
    pub fn object(self, title: &'a str) -> Option<Object<'a>> {
        match &self.node.value {
            Json::Object(entries) => Some(Object { whole: self, title, entries, asked: RefCell::default() }),
            Json::Text { text, .. } if self.resolved(text).is_none() => None,
            _ => self.refused(format_args!("{title} must be an object, between braces")),
        }
    }

    /// In place of one that is missing beside it.
    pub fn empty_object(self, title: &'a str) -> Object<'a> {
        Object { whole: self, title, entries: &[], asked: RefCell::default() }
    }
}

/// When it is dropped, it warns of the keys that nobody has asked for.
pub struct Object<'a> {
    pub whole: Param<'a>,
    pub title: &'a str,
    entries: &'a [(String, Node)],
    asked: RefCell<Vec<&'a str>>,
}

impl<'a> Object<'a> {
    pub fn line(&self) -> usize {
        self.whole.line()
    }

    /// For a key whose value may be blank, such as a delimiter.
    pub fn get_even_blank(&self, key: &'a str) -> Option<Param<'a>> {
        self.asked.borrow_mut().push(key);
        self.peek(key)
    }

    /// Does not count as asking for it. Of a repeated key, the last counts.
    pub fn peek(&self, key: &'a str) -> Option<Param<'a>> {
        let (_, node) = self.entries.iter().rfind(|(name, _)| name == key)?;
        (!matches!(node.value, Json::Null)).then_some(Param { key, node, ..self.whole })
    }

    /// A blank string and an empty list, as DataX's templates leave them, count as absent.
    pub fn get(&self, key: &'a str) -> Option<Param<'a>> {
        self.get_even_blank(key).filter(|param| match &param.node.value {
            Json::Text { text, .. } => !text.trim().is_empty(),
            Json::List(items) => !items.is_empty(),
            _ => true,
        })
    }

    pub fn required(&self, key: &'a str) -> Option<Param<'a>> {
        self.get(key).or_else(|| {
            let is_misspelt = |name: &&str| !self.asked.borrow().contains(name) && is_near(name, key);
            let misspelt = self.entries.iter().map(|(name, _)| name.as_str()).find(is_misspelt);
            let advice = misspelt.map(|name| format!(", not \"{name}\"")).unwrap_or_default();
            self.whole.refused(format_args!("{} needs \"{key}\"{advice}", self.title))
        })
    }

    pub fn child(&self, key: &'a str) -> Option<Object<'a>> {
        self.get(key)?.object(key)
    }

    /// The key, if it is `true`.
    pub fn on(&self, key: &'a str) -> Option<Param<'a>> {
        self.get(key).filter(|param| param.switch() == Some(true))
    }

    /// Keys that have no bearing on the data.
    pub fn ignore(&self, keys: &[&'a str]) {
        self.asked.borrow_mut().extend(keys);
    }

    /// All of them, which then draw no warning.
    pub fn into_entries(mut self) -> Vec<Param<'a>> {
        let entries = std::mem::take(&mut self.entries).iter().filter(|(_, node)| !matches!(node.value, Json::Null));
        entries.map(|(key, node)| Param { key, node, ..self.whole }).collect()
    }

    /// For one that is mostly about DataX's own workings.
    pub fn ignore_the_rest(mut self) {
        self.entries = &[];
    }
}

fn is_near(written: &str, key: &str) -> bool {
    strsim::damerau_levenshtein(&written.to_lowercase(), &key.to_lowercase()) <= 2
}

impl Drop for Object<'_> {
    fn drop(&mut self) {
        let asked = self.asked.borrow();
        for (key, node) in self.entries.iter().filter(|(key, _)| !asked.contains(&key.as_str())) {
            let param = Param { key: self.title, node, ..self.whole };
            if param.resolved(key).is_some() {
                let advice = suggestion(key, asked.iter().copied()).unwrap_or_default();
                param.warn(format_args!("\"{key}\" in {} has no effect, as in DataX{advice}", self.title));
            }
        }
    }
}
