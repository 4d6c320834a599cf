//! In `txtfilereader` a `*` also crosses `/`, and a `?` may stand for nothing. Ours must be told to.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use rowferry_core::{Error, Result};
use walkdir::{DirEntry, WalkDir};

/// Whether DataX may find files that our pattern does not. One that ends in its only `*` takes whole folders.
pub fn may_differ(pattern: &str) -> bool {
    pattern.trim_end_matches('*').contains(['*', '?'])
}

/// Our pattern for the files that DataX would read, whenever it is run.
pub fn translated(pattern: &str) -> String {
    let pattern = pattern.replace('?', "{?,}");
    let Some((before, after)) = pattern.split_once('*') else { return pattern };
    let after = after.trim_start_matches('*');
    let is_whole_part = (before.is_empty() || before.ends_with('/')) && (after.is_empty() || after.starts_with('/'));
    // The wildcards after a `**` cross folders too.
    format!("{before}{}{after}", if is_whole_part { "?**" } else { "**" })
}

/// The files that DataX would read, if our pattern misses some of them.
pub fn files_in_place_of(pattern: &str) -> Result<Option<Vec<String>>> {
    let plain = &pattern[..pattern.find(['*', '?']).unwrap_or(0)];
    let (folder, below) = pattern.split_at(plain.rfind('/').map_or(0, |slash| slash + 1));
    let matcher = |glob: &str, stays_in_folder| {
        let glob = GlobBuilder::new(glob).literal_separator(stays_in_folder).empty_alternates(true).build();
        glob.map(|glob| glob.compile_matcher()).map_err(Error::new)
    };
    let (theirs, ours) = (matcher(&below.replace('?', "{?,}"), false)?, matcher(below, true)?);

    let root = Path::new(if folder.is_empty() { "." } else { folder });
    // DataX skips a folder that it may not list, and so its rows.
    let found = files_below(root, &['.', '_']).filter(|found| found.as_ref().err().is_none_or(is_forbidden));
    let mut files = found.collect::<Result<Vec<_>, _>>().map_err(Error::new)?;
    files.retain(|file| theirs.is_match(file));
    let is_missed = files.iter().any(|file| !ours.is_match(file));
    Ok(is_missed.then(|| files.iter().map(|file| format!("{folder}{}", file.display())).collect()))
}

fn is_forbidden(cause: &walkdir::Error) -> bool {
    cause.io_error().is_some_and(|cause| cause.kind() == std::io::ErrorKind::PermissionDenied)
        && !cause.path().is_some_and(|path| path.ends_with("lost+found"))
}

/// Their paths from the `root`, in order, without what starts with a `hidden` character.
pub fn files_below<'a>(root: &'a Path, hidden: &'a [char]) -> impl Iterator<Item = walkdir::Result<PathBuf>> + 'a {
    let is_shown =
        move |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with(hidden);
    let entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown);
    let files = entries.filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir()));
    files.map(move |file| file.map(|file| file.path().strip_prefix(root).unwrap_or(file.path()).to_owned()))
}
