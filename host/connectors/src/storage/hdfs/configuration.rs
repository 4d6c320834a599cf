//! Hadoop's XML configuration files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rowferry_core::{Error, Result, error};
use roxmltree::{Document, Node, ParsingOptions};

/// Hadoop's limit on the variables in one value, and ours on includes within includes.
const MAX_STEPS: usize = 20;

#[derive(Default)]
pub struct Configuration(BTreeMap<String, String>);

impl Configuration {
    /// Each file goes over those before it, and the `overrides` over all. A file may be missing.
    pub fn read(files: &[PathBuf], overrides: &[(String, String)]) -> Result<Self> {
        let mut written = Self::default();
        files.iter().filter(|file| file.exists()).try_for_each(|file| written.add_file(file, 0))?;
        written.0.extend(overrides.iter().map(|(name, value)| (name.clone(), value.trim().to_owned())));
        Ok(Self(written.0.iter().map(|(name, value)| (name.clone(), written.expand(value))).collect()))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The properties whose names start with the `prefix`, without it.
    pub(super) fn below<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let from_it = self.0.range(prefix.to_owned()..);
        from_it.map_while(move |(name, value)| Some((name.strip_prefix(prefix)?, value.as_str())))
    }

    fn add_file(&mut self, file: &Path, depth: usize) -> Result<()> {
        let unreadable = |cause: &dyn std::fmt::Display| error!("cannot read {}: {cause}", file.display());
        if depth > MAX_STEPS {
            return Err(unreadable(&"it includes itself"));
        }
        let text = std::fs::read_to_string(file).map_err(|cause| unreadable(&cause))?;
        // The parser borrows an entity's text for as long as the file's. They are few, and read once.
        let entity = |_: Option<&str>, uri: &str| match std::fs::read_to_string(beside(file, uri)) {
            Ok(text) => Ok(Some(&*text.leak())),
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(cause.to_string()),
        };
        let options = ParsingOptions { allow_dtd: true, entity_resolver: Some(&entity), ..ParsingOptions::default() };
        let document = Document::parse_with_options(&text, options).map_err(|cause| unreadable(&cause))?;
        self.add_element(document.root_element(), file, depth)
    }

    fn add_element(&mut self, element: Node<'_, '_>, file: &Path, depth: usize) -> Result<()> {
        let child = |name| element.children().find(|child| child.tag_name().name() == name);
        match element.tag_name().name() {
            "configuration" | "fallback" => {
                element.children().try_for_each(|child| self.add_element(child, file, depth))
            }
            "include" => match (beside(file, element.attribute("href").unwrap_or_default()), child("fallback")) {
                (included, Some(fallback)) if !included.exists() => self.add_element(fallback, file, depth),
                (included, _) => self.add_file(&included, depth + 1),
            },
            "property" => {
                let field = |name| {
                    let text = child(name).and_then(|child| child.text()).or_else(|| element.attribute(name))?;
                    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
                };
                self.0.extend(field("name").zip(field("value")));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Fills in `${property}` and `${env.NAME}`. As in Hadoop, it stops at one that has no value.
    fn expand(&self, written: &str) -> String {
        let mut value = written.to_owned();
        for _ in 0..MAX_STEPS {
            let Some((before, rest)) = value.split_once("${") else { break };
            let Some((name, after)) = rest.split_once('}') else { break };
            let filling = match name.strip_prefix("env.") {
                Some(variable) => {
                    let (variable, usual) = variable.split_once(":-").map_or((variable, None), |(a, b)| (a, Some(b)));
                    std::env::var(variable).ok().filter(|text| !text.is_empty()).or(usual.map(str::to_owned))
                }
                None => self.0.get(name).cloned(),
            };
            let Some(filling) = filling else { break };
            value = format!("{before}{filling}{after}");
        }
        value
    }
}

fn beside(file: &Path, uri: &str) -> PathBuf {
    file.parent().unwrap_or(file).join(uri.strip_prefix("file:").unwrap_or(uri))
}

/// The permissions that new files and folders lack, from octal digits or from the likes of `u=rwx,g=rx,o=`.
pub(super) fn umask(text: &str) -> Result<u32> {
    let allow = |allowed: u32, clause: &str| {
        let (who, rest) = clause.trim().split_at(clause.trim().find(['=', '+', '-'])?);
        let bits = |letters: &str, known: &[(char, u32)]| {
            letters.chars().try_fold(0, |bits, letter| Some(bits | known.iter().find(|(own, _)| *own == letter)?.1))
        };
        let who = if who.is_empty() { "a" } else { who };
        let who = bits(who, &[('u', 0o700), ('g', 0o070), ('o', 0o007), ('a', 0o777)])?;
        let named = who & bits(&rest[1..], &[('r', 0o444), ('w', 0o222), ('x', 0o111)])?;
        Some(match &rest[..1] {
            "=" => allowed & !who | named,
            "+" => allowed | named,
            _ => allowed & !named,
        })
    };
    let symbolic = || text.split(',').try_fold(0, allow).map(|allowed| !allowed);
    let mask = u32::from_str_radix(text, 8).ok().or_else(symbolic);
    mask.map(|mask| mask & 0o777).ok_or_else(|| Error::new("it must be in octal digits, such as \"027\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_umask_is_octal_or_names_what_is_allowed() {
        for (text, mask) in [("027", 0o027), ("2", 0o002), ("u=rwx,g=rx,o=", 0o027), ("a+rwx, go-w", 0o022)] {
            assert_eq!(umask(text).unwrap(), mask, "{text}");
        }
        assert!(["", "089", "u=rwz", "z=r", "u"].iter().all(|text| umask(text).is_err()));
    }
}
