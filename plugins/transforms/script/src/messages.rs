//! What a script throws and logs, put into words.

use rowferry_sdk::Error;
use rquickjs_core::convert::Coerced;
use rquickjs_core::{self as js, Ctx};

use crate::settings::Source;

/// The script's name in stack traces.
pub const FILE: &str = "<script>";
const HIDDEN: &str = "(hidden, since it may hold a sensitive value)";

pub struct Messages {
    script: String,
    body: String,
    /// Then nothing but words from the script may be shown.
    has_sensitive: bool,
}

impl Messages {
    pub fn new(source: &Source<'_>, has_sensitive: bool) -> Self {
        Self { script: source.name.to_owned(), body: source.body.to_owned(), has_sensitive }
    }

    /// A script can make anything of a value, so the host could not find it in a sentence.
    pub fn discreet<'a>(&self, words: &'a str) -> &'a str {
        if !self.has_sensitive || self.body.contains(words) { words } else { HIDDEN }
    }

    /// For what was thrown over a row.
    pub fn reason(&self, thrown: &js::Value<'_>) -> String {
        self.place(thrown) + self.discreet(&self.text(thrown))
    }

    /// For what no row has caused, such as a syntax error.
    pub fn failure(&self, ctx: &Ctx<'_>, cause: js::Error) -> Error {
        if !cause.is_exception() {
            return Error::new(cause);
        }
        let thrown = ctx.catch();
        Error::new(self.place(&thrown) + &self.text(&thrown))
    }

    /// `line 3 of the script: `. Only an Error knows its line.
    fn place(&self, thrown: &js::Value<'_>) -> String {
        let stack = thrown.as_exception().and_then(|exception| exception.stack()).unwrap_or_default();
        let place = stack.split_once(&format!("{FILE}:")).map(|(_, place)| place);
        let line = place.and_then(|place| place.split(|sign: char| !sign.is_ascii_digit()).next());
        line.map(|line| format!("line {line} of {}: ", self.script)).unwrap_or_default()
    }

    fn text(&self, thrown: &js::Value<'_>) -> String {
        let Ok(Coerced(text)) = thrown.get::<Coerced<String>>() else { return "it threw a value with no text".into() };
        // QuickJS quotes the part of a value that it stopped at, which may be of a secret in `params`.
        let is_engines = ["SyntaxError: ", "TypeError: ", "RangeError: "].iter().any(|name| text.starts_with(name));
        let undefined = text.strip_prefix("ReferenceError: ").and_then(|rest| rest.strip_suffix(" is not defined"));
        if undefined.is_some_and(|name| !self.body.contains(name)) {
            return "ReferenceError: a name is not defined".into();
        }
        let quoted = text.split_once('\'').map(|(before, rest)| (before, rest.rsplit_once('\'').unwrap_or((rest, ""))));
        match quoted {
            Some((before, (part, after))) if is_engines && !self.is_own(before, part) => format!("{before}'…'{after}"),
            _ => text.trim_start_matches("Error: ").to_owned(),
        }
    }

    /// Whether a quoted part is from the script, or is a sign that QuickJS expected.
    fn is_own(&self, before: &str, part: &str) -> bool {
        self.body.contains(part) || before.to_lowercase().contains("expecting")
    }
}
