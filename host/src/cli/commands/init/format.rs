//! Tells files' format by their names, or by their first bytes.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use rowferry_connectors::export::folder::COMPRESSIONS;
use rowferry_connectors::files::transactional::FolderName;
use walkdir::{DirEntry, WalkDir};

const UNSUPPORTED: &str = "xlsx xlsm xlsb xls ods numbers avro arrow feather rc seq xml html yaml yml sql sqlite sqlite3 \
    duckdb dbf mdb accdb sav dta sas7bdat h5 hdf5 pkl pdf docx tar tgz 7z rar xz";

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Orc,
    Parquet,
    #[value(alias = "text")]
    Csv,
    Tsv,
    Jsonl,
}

impl Format {
    pub fn plugin(self) -> &'static str {
        match self {
            Self::Orc => "orc",
            Self::Parquet => "parquet",
            Self::Csv | Self::Tsv => "text",
            Self::Jsonl => "jsonl",
        }
    }

    pub fn dialect(self) -> Option<&'static str> {
        match self {
            Self::Csv => Some("csv"),
            Self::Tsv => Some("tsv"),
            _ => None,
        }
    }

    pub fn of_name(path: &str) -> Option<Self> {
        let name = if compression(path).is_some() { path.rsplit_once('.')?.0 } else { path };
        match name.rsplit_once('.')?.1.to_lowercase().as_str() {
            "txt" => Some(Self::Csv),
            "json" | "ndjson" => Some(Self::Jsonl),
            extension => Self::from_str(extension, false).ok(),
        }
    }

    /// The extension of a name that promises a format which no bundled plugin has.
    pub fn unsupported(path: &str) -> Option<&str> {
        let name = if compression(path).is_some() { path.rsplit_once('.')?.0 } else { path };
        let (_, extension) = name.rsplit_once('.')?;
        UNSUPPORTED.split(' ').any(|known| known.eq_ignore_ascii_case(extension)).then_some(extension)
    }

    pub fn of_file(path: &Path) -> Option<Self> {
        Self::of_name(path.to_str()?).or_else(|| {
            let mut start = Vec::new();
            std::fs::File::open(path).ok()?.take(4).read_to_end(&mut start).ok()?;
            Some(match &start[..] {
                [b'O', b'R', b'C', ..] => Self::Orc,
                b"PAR1" => Self::Parquet,
                [b'{', ..] => Self::Jsonl,
                _ => Self::Csv,
            })
        })
    }
}

/// The `compression` that the end of a name stands for.
pub fn compression(path: &str) -> Option<&'static str> {
    let ending = &path[path.rfind('.')?..];
    COMPRESSIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(ending)).map(|(_, name)| *name)
}

/// One that a reader of this local path would not skip.
pub fn first_file(path: &Path) -> Option<PathBuf> {
    let is_visible =
        |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with(['.', '_']);
    let has_data = |entry: &DirEntry| entry.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible);
    entries.flatten().find(has_data).map(DirEntry::into_path)
}

/// Whether it lies in a folder such as `delta_0000004_0000004`.
pub fn is_transactional(file: &Path) -> bool {
    let folder = file.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
    FolderName::parse(&folder).is_some()
}
