//! `rowferry plugin new`: a project made of one of the examples and a copy of the SDK.

use std::path::Path;

use clap::ValueEnum;
use rowferry_core::{Result, error};

const SDK: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk_files.rs"));

#[derive(Clone, Copy, ValueEnum)]
pub enum Kind {
    /// Changes, drops or multiplies rows
    Transformer,
    /// Decodes a file format
    Reader,
    /// Reads from an outside system
    SystemReader,
    /// Writes to an outside system
    Writer,
}

macro_rules! example {
    ($name:literal: $($file:literal),*) => {
        ($name, &[$(($file, include_str!(concat!("../../../../../examples/plugins/rust/", $name, "/", $file)))),*])
    };
}

impl Kind {
    /// The example's name and files.
    fn example(self) -> (&'static str, &'static [(&'static str, &'static str)]) {
        match self {
            Self::Transformer => example!("email-domain": "src/lib.rs", "job.toml", "sample.txt"),
            Self::Reader => example!("fixed-width": "src/lib.rs", "job.toml", "sample.txt"),
            Self::SystemReader => example!("http-reader": "src/lib.rs", "job.toml"),
            Self::Writer => example!("http-writer": "src/lib.rs", "job.toml", "sample.txt"),
        }
    }
}

/// Makes the folder `name`, and says what to do next.
pub fn create(name: &str, kind: Kind) -> Result<String> {
    crate::registry::catalog(Path::new("")).check_new_name(name)?;
    let built = format!("target/wasm32-unknown-unknown/release/rowferry_plugin_{}.wasm", name.replace('-', "_"));
    let manifest = format!(
        "[package]\nname = \"rowferry-plugin-{name}\"\ndescription = \"Say here what the plugin does\"\n\
         version = \"0.1.0\"\nedition = \"2024\"\nrust-version = \"1.95\"\n\n{}",
        include_str!("Cargo.toml.template")
    );
    let (example, own) = kind.example();
    let renamed = |text: &str| text.replace(&format!("plugin = \"{example}\""), &format!("plugin = \"{built}\""));
    let files = [("Cargo.toml".to_owned(), manifest), (".gitignore".to_owned(), "/target\n".to_owned())]
        .into_iter()
        .chain(own.iter().map(|&(path, text)| (path.to_owned(), renamed(text))))
        .chain(SDK.iter().map(|&(path, text)| (format!("rowferry/{path}"), text.to_owned())));

    std::fs::create_dir(name).map_err(|cause| error!("cannot make the folder {name}: {cause}"))?;
    for (path, text) in files {
        let path = Path::new(name).join(path);
        std::fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| std::fs::write(&path, text))
            .map_err(|cause| error!("cannot write {}: {cause}", path.display()))?;
    }
    let verb = if matches!(kind, Kind::Writer) { "check" } else { "preview" };
    Ok(format!(
        "Made {name}. Its code is in src/lib.rs. To try it:\n\n  cd {name}\n  \
         cargo build --release --target wasm32-unknown-unknown\n  rowferry {verb} job.toml\n"
    ))
}
