//! A job file's text. DataX takes any bytes in a comment, and old jobs have theirs in GBK.

use std::io::Read;
use std::path::Path;

use rowferry_core::Result;
use rowferry_core::job::{not_utf8, read_bytes};

/// A noncharacter, in place of bytes that are not UTF-8. A value that holds it is refused.
pub const UNREADABLE: char = '\u{fdd2}';

pub fn has_json_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// By its name, or by a start that no TOML has.
pub fn is_datax(path: &Path, text: &str) -> bool {
    has_json_name(path) || text.trim_start_matches('\u{feff}').trim_start().starts_with(['{', '/'])
}

/// Of either kind.
pub fn read_job(path: &Path) -> Result<String> {
    read_job_from(std::fs::File::open(path), path)
}

/// `path` is its name in errors.
pub fn read_job_from(opened: std::io::Result<impl Read>, path: &Path) -> Result<String> {
    String::from_utf8(read_bytes(opened, path)?).or_else(|invalid| {
        let mut text = String::new();
        for chunk in invalid.as_bytes().utf8_chunks() {
            text += chunk.valid();
            text.extend(chunk.invalid().first().map(|_| UNREADABLE));
        }
        // Zeros tell of UTF-16.
        if is_datax(path, &text) && !text.contains('\0') { Ok(text) } else { Err(not_utf8(path)) }
    })
}
