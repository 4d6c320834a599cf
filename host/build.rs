//! Lists the SDK's sources, which `rowferry plugin new` copies into each project.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const SDK: [&str; 7] = [
    "LICENSE",
    "wit",
    "plugins/support/columns/Cargo.toml",
    "plugins/support/columns/src",
    "plugins/sdk/Cargo.toml",
    "plugins/sdk/README.md",
    "plugins/sdk/src",
];

fn main() -> io::Result<()> {
    let mut files = Vec::new();
    for path in SDK {
        println!("cargo::rerun-if-changed=../{path}");
        gather(Path::new(path), &mut files)?;
    }
    files.sort();
    let entry = |path: &PathBuf| {
        format!("({path:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/../\", {path:?}))),\n")
    };
    let list = format!("&[\n{}]", String::from_iter(files.iter().map(entry)));
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("sdk_files.rs"), list)
}

fn gather(path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    let on_disk = Path::new("..").join(path);
    if !on_disk.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    fs::read_dir(on_disk)?.try_for_each(|entry| match entry?.file_name() {
        hidden if hidden.as_encoded_bytes().starts_with(b".") => Ok(()),
        name => gather(&path.join(name), files),
    })
}
