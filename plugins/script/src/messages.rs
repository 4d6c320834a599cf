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
    /// The script's text, if nothing but words from it may be shown.
    allowed: Option<String>,
}

impl Messages {
    pub fn new(source: &Source<'_>, has_sensitive: bool) -> Self {
        Self { script: source.name.to_owned(), allowed: has_sensitive.then(|| source.body.to_owned()) }
    }

    /// A script can make anything of a value, so the host could not find it in a sentence.
    pub fn discreet<'a>(&self, words: &'a str) -> &'a str {
        if self.allowed.as_ref().is_none_or(|body| body.contains(words)) { words } else { HIDDEN }
    }

    /// For what was thrown over a row.
    pub fn reason(&self, thrown: &js::Value<'_>) -> String {
        self.place(thrown) + self.discreet(&text(thrown))
    }

    /// For what no row has caused, such as a syntax error.
    pub fn failure(&self, ctx: &Ctx<'_>, cause: js::Error) -> Error {
        if !cause.is_exception() {
            return Error::new(cause);
        }
        let thrown = ctx.catch();
        Error::new(self.place(&thrown) + &text(&thrown))
    }

    /// `line 3 of the script: `. Only an Error knows its line.
    fn place(&self, thrown: &js::Value<'_>) -> String {
        let stack = thrown.as_exception().and_then(|exception| exception.stack()).unwrap_or_default();
        let place = stack.split_once(&format!("{FILE}:")).map(|(_, place)| place);
        let line = place.and_then(|place| place.split(|sign: char| !sign.is_ascii_digit()).next());
        line.map(|line| format!("line {line} of {}: ", self.script)).unwrap_or_default()
    }
}

fn text(thrown: &js::Value<'_>) -> String {
    let text = thrown.get::<Coerced<String>>();
    text.map_or("it threw a value with no text".to_owned(), |text| text.trim_start_matches("Error: ").to_owned())
}
