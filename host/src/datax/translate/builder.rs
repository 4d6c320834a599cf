//! A section of our own job that is being built, with the DataX file's line for each key.

use std::collections::HashMap;

use rowferry_core::Section;
use serde_json::{Map, Value};

use crate::datax::parse::param::Param;

#[derive(Clone, Default)]
pub struct SectionBuilder {
    pub values: Map<String, Value>,
    lines: HashMap<String, usize>,
}

impl SectionBuilder {
    pub fn new(line: usize) -> Self {
        Self { values: Map::new(), lines: HashMap::from([(String::new(), line)]) }
    }

    pub fn of(plugin: &str, line: usize) -> Self {
        let mut section = Self::new(line);
        section.insert("plugin", plugin);
        section
    }

    /// Sets a key that nothing in the file states.
    pub fn insert(&mut self, key: &str, value: impl Into<Value>) {
        self.values.insert(key.to_owned(), value.into());
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>, from: Param<'_>) {
        self.insert(key, value);
        self.lines.insert(key.to_owned(), from.line());
    }

    /// Sets the key to what `read` makes of a value, if one is given.
    pub fn take<'a, T: Into<Value>>(
        &mut self,
        key: &str,
        from: Option<Param<'a>>,
        read: impl FnOnce(Param<'a>) -> Option<T>,
    ) {
        if let Some((value, from)) = from.and_then(read).zip(from) {
            self.set(key, value, from);
        }
    }

    /// Adds an item to the key's list.
    pub fn push(&mut self, key: &str, item: impl Into<Value>, line: usize) -> String {
        self.lines.entry(key.to_owned()).or_insert(line);
        let list = self.values.entry(key).or_insert_with(|| Value::Array(Vec::new()));
        let path = format!("{key}[{}]", list.as_array().map_or(0, Vec::len));
        list.as_array_mut().into_iter().zip([item]).for_each(|(list, item)| list.push(item.into()));
        self.lines.insert(path.clone(), line);
        path
    }

    pub fn push_table(&mut self, key: &str, table: Self) {
        let path = self.push(key, table.values, table.lines[""]);
        let inner = table.lines.into_iter().filter(|(key, _)| !key.is_empty());
        self.lines.extend(inner.map(|(key, line)| (format!("{path}.{key}"), line)));
    }

    /// Takes the keys that all shards agree on, but for their `own`; and of a lone shard, all.
    pub fn add_shards(&mut self, mut shards: Vec<Self>, own: &[&str]) {
        let Some(first) = shards.first().cloned() else { return };
        let is_lone = shards.len() == 1;
        for (key, value) in first.values {
            if is_lone || !own.contains(&&*key) && shards.iter().all(|shard| shard.values.get(&key) == Some(&value)) {
                shards.iter_mut().for_each(|shard| drop(shard.values.shift_remove(&key)));
                let is_its = |path: &&String| path.split('[').next() == Some(&key);
                let lines = first.lines.iter().filter(|(path, _)| is_its(path));
                self.lines.extend(lines.map(|(path, line)| (path.clone(), *line)));
                self.values.insert(key, value);
            }
        }
        shards.into_iter().filter(|_| !is_lone).for_each(|shard| self.push_table("shards", shard));
    }

    pub fn has(&self, key: &str) -> bool {
        self.values.contains_key(key)
    }

    pub fn build(self, file: &str, title: &str) -> Section {
        Section::new(file, title, self.values, self.lines)
    }
}

/// A lone item stands without its list.
pub fn one_or_many<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Value {
    let mut items = Vec::from_iter(items.into_iter().map(Into::into));
    if items.len() == 1 { items.remove(0) } else { items.into() }
}
