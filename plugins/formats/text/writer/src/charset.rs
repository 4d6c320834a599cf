//! Lines in the files' character set.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use rowferry_lines::{LineFormat, Syntax, setting_error};
use rowferry_sdk::Result;

use crate::Fault;
use crate::settings::Settings;

const FOREIGN: Fault = "the file's encoding cannot hold it; choose UTF-8 or GB18030, and for bytes binary = \"base64\"";
const LIKE_MARK: Fault = "the file would seem to start with a byte-order mark; write a header, or choose UTF-8";
const MARK: &str = "\u{feff}";

pub struct Charset {
    encoding: &'static Encoding,
    /// The web's labels take ASCII and ISO-8859-1 for larger sets, which other readers do not.
    allows: Option<fn(char) -> bool>,
    wants_mark: bool,
    has_begun: bool,
}

impl Charset {
    pub fn new(settings: &Settings, format: &LineFormat) -> Result<Self> {
        let (encoding, label) =
            rowferry_lines::encoding(settings.encoding.as_deref(), settings.serde_properties.as_ref())?;
        let label = label.to_ascii_lowercase();
        let allows: Option<fn(char) -> bool> = match encoding {
            _ if label.contains("ascii") => Some(|c| c.is_ascii()),
            _ if encoding == WINDOWS_1252 && !label.contains("1252") => {
                Some(|c| matches!(c, '\0'..='\x7f' | '\u{a0}'..='ÿ'))
            }
            _ => None,
        };
        let is_wide = encoding == UTF_16LE || encoding == UTF_16BE;
        if is_wide && format.syntax != Syntax::Csv {
            return Err(setting_error("encoding", "Hive cannot find the lines of UTF-16; choose UTF-8"));
        }
        let wants_mark = settings.byte_order_mark.unwrap_or(is_wide);
        if wants_mark && !is_wide && (encoding != UTF_8 || allows.is_some()) {
            return Err(setting_error("byte_order_mark", "only UTF-8 and UTF-16 have a byte-order mark"));
        }
        let charset = Self { encoding, allows, wants_mark, has_begun: false };
        let null = format.null.as_deref().unwrap_or_default();
        let marks =
            [("delimiter", &format.delimiter[..]), ("null", null), ("line_end", settings.line_end().as_bytes())];
        match marks.iter().find(|(_, mark)| !charset.holds(mark)) {
            Some((key, _)) => {
                Err(setting_error(key, format!("the file's encoding cannot hold this {key}; choose another")))
            }
            None => Ok(charset),
        }
    }

    pub fn holds(&self, text: &[u8]) -> bool {
        self.encoded(text).is_some()
    }

    /// Encodes the line that starts there.
    #[inline]
    pub fn encode(&mut self, out: &mut Vec<u8>, start: usize) -> Result<(), Fault> {
        if let Cow::Owned(line) = self.encoded(&out[start..]).ok_or(FOREIGN)? {
            out.splice(start.., line);
        }
        if !self.has_begun {
            // Readers drop one mark, so a first value that starts like one needs another before it.
            if self.wants_mark || Encoding::for_bom(&out[start..]).is_some() {
                let mark = self.encoded(MARK.as_bytes()).ok_or(LIKE_MARK)?;
                out.splice(start..start, mark.into_owned());
            }
            self.has_begun = true;
        }
        Ok(())
    }

    #[inline]
    fn encoded<'a>(&self, bytes: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        if self.encoding == UTF_8 && self.allows.is_none() || self.encoding.is_ascii_compatible() && bytes.is_ascii() {
            return Some(bytes.into());
        }
        let text =
            str::from_utf8(bytes).ok().filter(|text| self.allows.is_none_or(|allows| text.chars().all(allows)))?;
        if self.encoding == UTF_16LE || self.encoding == UTF_16BE {
            let order = if self.encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            return Some(text.encode_utf16().flat_map(order).collect());
        }
        // Some encoders put a character that looks alike in place of one that they lack.
        let (encoded, ..) = self.encoding.encode(text);
        let is_exact = self.encoding.decode_without_bom_handling_and_without_replacement(&encoded)? == text;
        is_exact.then_some(encoded)
    }
}
