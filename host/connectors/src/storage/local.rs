//! This machine's files.

use std::fs::{self, File, Metadata};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt};

use rowferry_core::{Error, Result, error};

use super::file_system::{Entry, NewFile, OpenFile, Storage};

pub struct Local;

fn entry(path: &str, metadata: &Metadata) -> Entry {
    let modified = (metadata.mtime() as u64).wrapping_mul(1_000_000_000).wrapping_add(metadata.mtime_nsec() as u64);
    Entry { path: path.to_owned(), is_folder: metadata.is_dir(), size: metadata.len(), modified }
}

impl Storage for Local {
    fn is_remote(&self) -> bool {
        false
    }

    fn status(&self, path: &str) -> Result<Option<Entry>> {
        match fs::metadata(path) {
            // A pipe says that it has no bytes, and would pass for an empty file.
            Ok(metadata) if !metadata.is_dir() && !metadata.is_file() => Err(error!("is neither a file nor a folder")),
            Ok(metadata) => Ok(Some(entry(path, &metadata))),
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            Err(cause) => Err(Error::new(cause)),
        }
    }

    fn entries(&self, folder: &str) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for found in fs::read_dir(folder).map_err(Error::new)? {
            let path = found.map_err(Error::new)?.path().to_string_lossy().into_owned();
            // One that cannot be examined is listed all the same, so that reading it fails.
            let unreadable = || Entry { path: path.clone(), is_folder: false, size: u64::MAX, modified: 0 };
            entries.push(self.status(&path).ok().flatten().unwrap_or_else(unreadable));
        }
        Ok(entries)
    }

    fn open(&self, listed: &Entry) -> Result<Box<dyn OpenFile>> {
        listed.check_unchanged(self.status(&listed.path)?)?;
        Ok(Box::new(LocalFile { file: File::open(&listed.path).map_err(Error::new)?, listed: listed.clone() }))
    }

    fn create(&self, path: &str) -> Result<Box<dyn NewFile>> {
        Ok(Box::new(File::create_new(path).map_err(Error::new)?))
    }

    fn make_folder(&self, path: &str) -> Result<()> {
        fs::create_dir_all(path).map_err(Error::new)
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        fs::rename(from, to).map_err(Error::new)
    }

    fn remove_folder(&self, path: &str, with_contents: bool) -> Result<()> {
        match if with_contents { fs::remove_dir_all(path) } else { fs::remove_dir(path) } {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::new(cause)),
            _ => Ok(()),
        }
    }

    fn remove_file(&self, path: &str) -> Result<()> {
        fs::remove_file(path).map_err(Error::new)
    }

    fn touch(&self, path: &str) -> Result<()> {
        File::open(path).and_then(|file| file.set_modified(std::time::SystemTime::now())).map_err(Error::new)
    }

    fn identity(&self, path: &str) -> String {
        fs::canonicalize(path).map_or_else(|_| path.to_owned(), |real| real.to_string_lossy().into_owned())
    }

    fn show(&self, path: &str) -> String {
        path.to_owned()
    }
}

impl NewFile for File {
    fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.write_all(&bytes).map_err(Error::new)
    }

    fn close(&mut self) -> Result<()> {
        self.sync_all().map_err(Error::new)
    }
}

struct LocalFile {
    file: File,
    listed: Entry,
}

impl OpenFile for LocalFile {
    fn read(&mut self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let read = self.file.read_exact_at(&mut bytes, offset);
        // Unlike one on HDFS, a local file can be rewritten under an open handle.
        self.listed.check_unchanged(Some(entry(&self.listed.path, &self.file.metadata().map_err(Error::new)?)))?;
        read.map(|()| bytes).map_err(Error::new)
    }
}
