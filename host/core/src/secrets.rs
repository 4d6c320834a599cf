//! Keeps values from the environment, and passwords, out of messages.
//!
//! Whatever takes such a value registers it, and wherever a message leaves the process it passes
//! through [`hide`], which shows `${NAME}` in the value's place. So no message has to know which
//! of its parts are secret, also if a server or a plugin wrote it.
//!
//! The environment also holds days, ports and switches, and any sentence may hold a `1`. So the
//! shorter a value is, and the less its name says that it is secret, the more it must stand apart.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::{PoisonError, RwLock};

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// How a word of a secret's name ends, as in `PGPASSWORD` or `HMAC_KEY_V2`.
const SECRET_NAMES: &str = "password passwd passphrase pass pwd pw pin secret key token salt pepper credential";
/// Messages hold these anyway, so hiding one would tell that it is the password.
const OWN_WORDS: [&str; 5] = ["password", "rowferry", "mysql", "hive", "hdfs"];
/// A value of this length is sought even within a word, and so is each part of it of this length.
const WINDOW_BYTES: usize = size_of::<u64>();
/// A part of this length is no chance likeness.
const LONG_PART_BYTES: usize = 12;
const MIN_WORD_CHARS: usize = 6;
const MIN_SECRET_WORD_CHARS: usize = 4;
/// Of one value.
const MAX_TOKENS: usize = 64;

static REGISTRY: RwLock<Registry> = RwLock::new(Registry::new());

/// For a variable of the environment that a job uses.
pub fn register_variable(name: &str, value: &str) {
    change(|registry| registry.add(&format!("${{{name}}}"), value, has_secret_name(name)));
}

/// For a variable that is taken for a secret, whatever its value looks like.
pub fn register_secret(name: &str, value: &str) {
    change(|registry| registry.add(&format!("${{{name}}}"), value, true));
}

/// For text that the job itself spells out. Its words show, even if a variable has the same value:
/// with the user `root`, hiding the password `root` would give it away.
pub fn register_written(text: &str) {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
    change(|registry| registry.written.extend(words.map(str::to_ascii_lowercase)));
}

pub fn has_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let ends_with =
        |word: &str, end: &str| word.ends_with(end) || word.strip_suffix('s').is_some_and(|one| one.ends_with(end));
    let is_secret = |word: &str| SECRET_NAMES.split(' ').any(|end| ends_with(word, end));
    name.split(|c: char| !c.is_ascii_alphabetic()).any(is_secret)
}

/// The text with `${NAME}` for each registered value, also where that is escaped or cut short.
pub fn hide(text: &str) -> String {
    REGISTRY.read().unwrap_or_else(PoisonError::into_inner).hide(text)
}

/// For a row's values, which must stay as they are unless they hold what is surely a secret.
pub fn hide_in_data(text: &str) -> String {
    REGISTRY.read().unwrap_or_else(PoisonError::into_inner).hide_those(text, |hidden| hidden.is_secret)
}

fn change(change: impl FnOnce(&mut Registry)) {
    change(&mut REGISTRY.write().unwrap_or_else(PoisonError::into_inner));
}

/// Its texts are in small letters, since SQL may change the case of what it takes for a name.
struct Registry {
    values: Vec<Hidden>,
    written: BTreeSet<String>,
}

struct Hidden {
    label: String,
    value: String,
    /// Otherwise it only may be one.
    is_secret: bool,
    /// Its spellings, and the tokens that a parser would cut it into.
    terms: Vec<(String, Sought)>,
    /// Sorted. They find what is left of a value that a message has cut short.
    windows: Vec<u64>,
}

#[derive(Clone, Copy)]
enum Sought {
    Anywhere,
    AsWord,
    InQuotes,
}

impl Registry {
    const fn new() -> Self {
        Self { values: Vec::new(), written: BTreeSet::new() }
    }

    fn add(&mut self, label: &str, value: &str, is_secret: bool) {
        let value = value.trim();
        let is_known = |known: &Hidden| known.value.eq_ignore_ascii_case(value) && (known.is_secret || !is_secret);
        if value.is_empty() || !is_secret && is_date(value) || self.values.iter().any(is_known) {
            return;
        }
        self.values.push(Hidden::new(label, value, is_secret));
        if let Some(password) = password_in_url(value) {
            self.add(label, password, true);
            self.add(label, &percent_decode_str(password).decode_utf8_lossy(), true);
        }
    }

    fn is_public(&self, term: &str) -> bool {
        OWN_WORDS.contains(&term) || self.written.contains(term)
    }

    fn hide(&self, text: &str) -> String {
        self.hide_those(text, |_| true)
    }

    fn hide_those(&self, text: &str, is_wanted: fn(&Hidden) -> bool) -> String {
        let small = text.to_ascii_lowercase();
        let mut found = Vec::new();
        for hidden in self.values.iter().filter(|hidden| is_wanted(hidden) && !self.is_public(&hidden.value)) {
            let terms = hidden.terms.iter().filter(|(term, _)| !self.is_public(term));
            let places = terms.flat_map(|(term, sought)| sought.places(term, &small)).chain(hidden.parts_in(&small));
            // A message may pass twice, and a label may hold the value.
            let labels = text.match_indices(&hidden.label).map(|(at, label)| at..at + label.len());
            found.extend(places.chain(labels).map(|place| (place, &hidden.label)));
        }
        found.sort_by_key(|(place, _)| (place.start, std::cmp::Reverse(place.end)));

        let (mut shown, mut end) = (String::with_capacity(text.len()), 0);
        for (place, label) in found {
            let start = text.floor_char_boundary(place.start);
            if start >= end {
                shown.push_str(&text[end..start]);
                shown.push_str(label);
            }
            end = end.max(text.ceil_char_boundary(place.end));
        }
        shown + &text[end..]
    }
}

impl Hidden {
    fn new(label: &str, value: &str, is_secret: bool) -> Self {
        let (length, mut terms) = (value.chars().count(), Vec::new());
        let sought = match length {
            WINDOW_BYTES.. => Some(Sought::Anywhere),
            MIN_WORD_CHARS.. => Some(Sought::AsWord),
            MIN_SECRET_WORD_CHARS.. if is_secret => Some(Sought::AsWord),
            _ => is_secret.then_some(Sought::InQuotes),
        };
        terms.extend(spellings(value).into_iter().filter_map(|spelling| Some((spelling, sought?))));

        let own = own_part(value, is_secret);
        for token in own.split(|c: char| !c.is_alphanumeric()).filter(|token| *token != value).take(MAX_TOKENS) {
            let is_mixed = token.contains(char::is_alphabetic) && token.contains(char::is_numeric);
            if is_mixed && token.len() >= MIN_WORD_CHARS {
                terms.push((token.to_ascii_lowercase(), Sought::AsWord));
            } else if is_secret && token.len() >= MIN_SECRET_WORD_CHARS {
                terms.push((token.to_ascii_lowercase(), Sought::InQuotes));
            }
        }
        let windows = BTreeSet::from_iter(spellings(own).iter().flat_map(|spelling| windows(spelling)));
        let windows = Vec::from_iter(windows);
        Self { label: label.to_owned(), value: value.to_ascii_lowercase(), is_secret, terms, windows }
    }

    fn parts_in(&self, text: &str) -> Vec<Range<usize>> {
        let mut parts = Vec::<Range<usize>>::new();
        for (at, _) in windows(text).enumerate().filter(|(_, window)| self.windows.binary_search(window).is_ok()) {
            match parts.last_mut() {
                Some(part) if at < part.end => part.end = at + WINDOW_BYTES,
                _ => parts.push(at..at + WINDOW_BYTES),
            }
        }
        // A short part may be a plain word, and the tables `orders_by_day` and `orders_by_date` start alike.
        parts.retain(|part| match self.is_secret {
            true => part.len() >= LONG_PART_BYTES || text.as_bytes()[part.clone()].iter().any(u8::is_ascii_digit),
            false => part.len() >= LONG_PART_BYTES && Sought::AsWord.admits(text, part),
        });
        parts
    }
}

impl Sought {
    fn places(self, term: &str, text: &str) -> Vec<Range<usize>> {
        text.match_indices(term).map(|(at, _)| at..at + term.len()).filter(|place| self.admits(text, place)).collect()
    }

    fn admits(self, text: &str, place: &Range<usize>) -> bool {
        let around = |at: usize| [at.wrapping_sub(1), at].map(|at| text.as_bytes().get(at).copied().unwrap_or(b' '));
        let (start, end) = (around(place.start), around(place.end));
        match self {
            Self::Anywhere => true,
            Self::AsWord => ![start, end].iter().any(|pair| pair.iter().all(u8::is_ascii_alphanumeric)),
            Self::InQuotes => start[0] == end[1] && b"'\"`".contains(&start[0]),
        }
    }
}

/// As it is, and as URLs, JSON, Rust and SQL escape it.
fn spellings(value: &str) -> BTreeSet<String> {
    let json = serde_json::Value::from(value).to_string();
    let in_sql = |quote: &str| value.replace(quote, &quote.repeat(2)).replace('\\', r"\\");
    let spellings = [
        value.to_owned(),
        utf8_percent_encode(value, NON_ALPHANUMERIC).to_string(),
        url::form_urlencoded::byte_serialize(value.as_bytes()).collect(),
        json[1..json.len() - 1].to_owned(),
        value.escape_debug().to_string(),
        in_sql("'"),
        in_sql("\""),
        value.replace('`', "``"),
    ];
    spellings.iter().map(|spelling| spelling.to_ascii_lowercase()).collect()
}

fn windows(text: &str) -> impl Iterator<Item = u64> {
    text.as_bytes().array_windows::<WINDOW_BYTES>().map(|window| u64::from_ne_bytes(*window))
}

/// That of which a part is hidden too. Other paths and URLs start like this one, and messages must name them.
fn own_part(value: &str, is_secret: bool) -> &str {
    match value.split_once("://") {
        Some((_, rest)) if is_secret => rest.split_once('/').map_or("", |(_, path)| path),
        Some(_) => "",
        None if value.contains('/') && Path::new(value).exists() || !is_secret && value.starts_with('/') => "",
        None => value,
    }
}

fn password_in_url(value: &str) -> Option<&str> {
    let (account, _) = value.split_once("://")?.1.rsplit_once('@')?;
    Some(account.split_once(':')?.1)
}

/// From a month to a second, with or without separators: `202401`, `2024-01-31 08:00:00`.
fn is_date(value: &str) -> bool {
    let digits = String::from_iter(value.chars().filter(|&c| !"-/:. TZ".contains(c)));
    let fields = [(0..4, 1900..=2099), (4..6, 1..=12), (6..8, 1..=31), (8..10, 0..=23)];
    matches!(digits.len(), 6 | 8 | 10 | 12 | 14)
        && digits.bytes().all(|digit| digit.is_ascii_digit())
        && fields.into_iter().all(|(place, allowed)| {
            digits.get(place).is_none_or(|field| field.parse::<u32>().is_ok_and(|number| allowed.contains(&number)))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn registry(variables: &[(&str, &str)]) -> Registry {
        let mut registry = Registry::new();
        for (name, value) in variables {
            registry.add(&format!("${{{name}}}"), value, has_secret_name(name));
        }
        registry
    }

    #[test]
    fn a_value_is_hidden_however_it_is_spelled() {
        for (name, value, text, shown) in [
            ("K", "swordfish", "no column \"SWORDFISH\"", "no column \"${K}\""),
            ("PGPASSWORD", "p@s'\\", r"p%40s%27%5C, 'p@s''\\'", "${PGPASSWORD}, '${PGPASSWORD}'"),
            ("KEY", "9f8e7d6c5b4a3928", "near '9f8e7d6c5b' at line 1", "near '${KEY}' at line 1"),
            ("KEY", "open-sesame", "no column \"sesame\"", "no column \"${KEY}\""),
            ("KEY", "密钥密钥密钥", "键 密钥密钥密… 密码", "键 ${KEY}… 密码"),
            ("KEYS_2", "1", "1 row has '1'", "1 row has '${KEYS_2}'"),
            ("PIN", "20240131", "bad 20240131", "bad ${PIN}"),
            (
                "URL",
                "mysql://etl:a%40b7c@db:3306/crm",
                "mysql://etl@db:3306/crm, a@b7c",
                "mysql://etl@db:3306/crm, ${URL}",
            ),
            ("SECRET", "secret", "a secret", "a ${SECRET}"),
        ] {
            let registry = registry(&[(name, value)]);
            assert_eq!([text, shown].map(|text| registry.hide(text)), [shown; 2]);
        }
    }

    #[test]
    fn common_values_garble_nothing() {
        let text = "job.toml:1: 1 row of 2024-01-31 (20240131) at db:3306 is true; the password of root on mysql; \
                    orders_by_date in /home/etl/nightly/rejects";
        let mut registry = registry(&[
            ("N", "1"),
            ("DAY", "2024-01-31"),
            ("DT", "20240131"),
            ("PORT", "3306"),
            ("SORT", "true"),
            ("A_PASSWORD", "root"),
            ("B_PASSWORD", "mysql"),
            ("C_PASSWORD", "password123"),
            ("TABLE", "orders_by_day"),
            ("DIR", "/home/etl/nightly/data"),
        ]);
        registry.written.insert("root".to_owned());
        assert_eq!(registry.hide(text), text);
    }

    #[test]
    fn no_long_part_of_a_secret_is_left() {
        let (mut random, signs) = (fastrand::Rng::with_seed(7), Vec::from_iter("abXY0189'\"\\%@ -é密".chars()));
        for _ in 0..500 {
            let value = Vec::from_iter((0..random.usize(16..60)).map(|_| signs[random.usize(..signs.len())]));
            let registry = registry(&[("KEY", &format!("k{}k", String::from_iter(&value)))]);
            let start = random.usize(..=value.len() - LONG_PART_BYTES);
            let part = String::from_iter(&value[start..random.usize(start + LONG_PART_BYTES..=value.len())]);
            for spelling in [part.clone(), part.replace('\'', "''").replace('\\', r"\\")] {
                assert_eq!(registry.hide(&format!("<{spelling}>")), "<${KEY}>", "{spelling}");
            }
        }
    }
}
