//! The promises of [`Storage`], and what listing and publishing rely on. A new storage adds one line at the end.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Barrier};
use std::time::{Duration, UNIX_EPOCH};

use rowferry_connectors::export::publish::{Change, Staging, TargetFolder};
use rowferry_connectors::storage::{self, Entry, Location, Storage, Storages};
use rowferry_core::{CancelToken, ErrorKind, Section, error};
use serde_json::{Value, json};

use super::memory::{self, Memory};
use crate::environment;

/// A new folder on a storage, which is removed when this is dropped.
struct Fixture {
    storage: Arc<dyn Storage>,
    root: String,
    /// Goes before the path that something in the trash had. None if there is no trash.
    trash: Option<&'static str>,
}

impl Fixture {
    fn new(storage: Arc<dyn Storage>, parent: &str, trash: Option<&'static str>) -> Self {
        let root = format!("{parent}/rowferry-{:016x}", fastrand::u64(..));
        storage.make_folder(&root).unwrap();
        Self { storage, root, trash }
    }

    /// As a job with these `keys` reaches it.
    fn at(url: &str, keys: Value, trash: Option<&'static str>) -> Self {
        let section = Section::new("job.toml", "reader", keys.as_object().unwrap().clone(), HashMap::new());
        let location = Storages::new(&section, Path::new(".")).unwrap().locate(url).unwrap();
        Self::new(location.storage.clone(), &location.path(), trash)
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.root)
    }

    fn location(&self, pattern: &str) -> Location {
        Location::new(self.storage.clone(), &self.root, pattern)
    }

    fn folder(&self, name: &str) -> String {
        self.storage.make_folder(&self.path(name)).unwrap();
        self.path(name)
    }

    /// With the folders above it.
    fn file(&self, name: &str, text: &str) -> String {
        let path = self.path(name);
        self.storage.make_folder(path.rsplit_once('/').unwrap().0).unwrap();
        let mut file = self.storage.create(&path).unwrap();
        file.write(text.into()).and_then(|()| file.close()).unwrap();
        path
    }

    fn entry(&self, path: &str) -> Entry {
        self.storage.status(path).unwrap().unwrap_or_else(|| panic!("{path} is not there"))
    }

    fn has(&self, name: &str) -> bool {
        self.storage.status(&self.path(name)).unwrap().is_some()
    }

    fn text(&self, path: &str) -> String {
        let entry = self.entry(path);
        String::from_utf8(self.storage.read(&entry, 0, entry.size).unwrap()).unwrap()
    }

    /// The data files that a reader finds.
    fn listed(&self, pattern: &str) -> Vec<String> {
        let found = storage::matches(&self.location(pattern), false, &mut |_, _| Ok(false)).unwrap();
        let files = storage::list_found(&*self.storage, found).unwrap().files;
        files.into_keys().map(|path| path[self.root.len() + 1..].to_owned()).collect()
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        let in_trash = self.trash.map(|trash| format!("{trash}{}", self.root));
        in_trash.iter().chain([&self.root]).for_each(|folder| drop(self.storage.remove_folder(folder, true)));
    }
}

fn status_tells_what_is_there(at: &Fixture) {
    let file = at.entry(&at.file("a=1/北京 %2F", "12345"));
    assert_eq!((&file.path, file.is_folder, file.size), (&at.path("a=1/北京 %2F"), false, 5));
    let modified = Duration::from_nanos(file.modified);
    assert!(UNIX_EPOCH.elapsed().unwrap().abs_diff(modified) < Duration::from_secs(600), "{modified:?}");
    assert!(at.entry(&at.path("a=1")).is_folder && at.entry("/").is_folder);
    assert!(!at.has("a=2") && !at.has("a=2/below") && !at.has("a=*"));
}

fn entries_are_what_is_directly_inside(at: &Fixture) {
    let paths = [at.file(".hidden", "x"), at.file("empty", ""), at.folder("folder"), at.file("folder0", "xy")];
    at.file("folder/deeper", "x");
    let mut inside = at.storage.entries(&at.root).unwrap();
    inside.sort_by(|a, b| a.path.cmp(&b.path));
    assert_eq!(inside, paths.map(|path| at.entry(&path)));
    assert_eq!(at.storage.entries(&at.folder("bare")).unwrap(), []);
    assert!(at.storage.entries(&at.path("missing")).is_err());
}

fn reads_give_exactly_the_bytes_that_were_written(at: &Fixture) {
    let (path, mut bytes) = (at.path("file"), vec![0; 300_000]);
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    let mut new = at.storage.create(&path).unwrap();
    [&bytes[..7], &[], &bytes[7..]].into_iter().for_each(|piece| new.write(piece.to_vec()).unwrap());
    new.close().unwrap();
    let mut file = at.storage.open(&at.entry(&path)).unwrap();
    for range in [299_999..300_000, 0..300_000, 5..70_000, 9..9] {
        assert!(file.read(range.start as u64, range.len()).unwrap() == bytes[range.clone()], "{range:?}");
        assert!(file.read_once(range.start as u64, range.len()).unwrap() == bytes[range.clone()], "{range:?}");
    }
    assert_eq!(at.text(&at.file("empty", "")), "");
}

fn a_file_that_changed_since_it_was_listed_does_not_open(at: &Fixture) {
    let listed = at.entry(&at.file("file", "old"));
    let refusal = || at.storage.open(&listed).err().map(|cause| (cause.kind(), cause.to_string())).unwrap();
    at.storage.rename(&at.file("other", "newer"), &listed.path).unwrap();
    assert!(matches!(refusal(), (Some(ErrorKind::NotReady), why) if why.contains("changed")));
    at.storage.remove_file(&listed.path).unwrap();
    assert!(matches!(refusal(), (Some(ErrorKind::NotReady), why) if why.contains("vanished")));
}

fn a_file_is_open_or_has_its_true_size(at: &Fixture) {
    let path = at.path("file");
    let mut file = at.storage.create(&path).unwrap();
    file.write(vec![1; 1 << 20]).unwrap();
    // A client may send its bytes in the background.
    let is_told = || at.storage.is_open(&path).unwrap() || at.entry(&path).size == 1 << 20;
    assert!((0..500).any(|_| is_told() || CancelToken::default().sleep(Duration::from_millis(20)).is_err()));
    file.close().unwrap();
    assert!(!at.storage.is_open(&path).unwrap() && at.entry(&path).size == 1 << 20);
    assert!(!at.storage.is_open(&at.file("empty", "")).unwrap());
}

fn create_replaces_nothing_and_makes_no_folder(at: &Fixture) {
    let file = at.file("file", "old");
    for path in [&file, &at.folder("folder"), &at.path("missing/file")] {
        assert!(at.storage.create(path).is_err(), "{path}");
    }
    assert!(at.text(&file) == "old" && !at.has("missing"));
}

fn a_new_file_is_written_on_after_it_is_moved(at: &Fixture) {
    let (first, second) = (at.path("first"), format!("{}/second", at.folder("folder")));
    let mut file = at.storage.create(&first).unwrap();
    at.storage.rename(&first, &second).unwrap();
    file.write("rows".into()).and_then(|()| file.close()).unwrap();
    assert!(at.text(&second) == "rows" && !at.has("first"));
}

fn make_folder_makes_those_above_and_keeps_what_is_there(at: &Fixture) {
    let file = at.file("a/b/c/file", "x");
    at.folder("a/b");
    assert!(at.storage.make_folder(&file).is_err() && at.storage.make_folder(&format!("{file}/below")).is_err());
    assert_eq!(at.text(&file), "x");
}

fn a_file_takes_the_place_of_a_file_only(at: &Fixture) {
    let (new, old) = (at.file("new", "new"), at.file("old", "old"));
    assert!(at.storage.rename(&new, &at.folder("folder")).is_err());
    assert!(at.storage.rename(&at.path("folder"), &old).is_err());
    at.storage.rename(&new, &old).unwrap();
    assert!(at.text(&old) == "new" && !at.has("new") && !at.has("folder/new"));
}

fn a_folder_takes_the_place_of_an_empty_folder_only(at: &Fixture) {
    at.file("own/inner/file", "own");
    at.file("full/file", "other");
    assert!(at.storage.rename(&at.path("own"), &at.path("full")).is_err());
    at.storage.rename(&at.path("own"), &at.folder("empty")).unwrap();
    at.storage.rename(&at.path("empty/inner"), &at.path("moved")).unwrap();
    assert_eq!(at.listed(""), ["full/file", "moved/file"]);
}

/// This is what stops a run whose folder another has taken over.
fn a_rename_from_nothing_or_into_no_folder_fails(at: &Fixture) {
    let file = at.file("file", "x");
    assert!(at.storage.rename(&at.path("missing"), &file).is_err());
    assert!(at.storage.rename(&file, &at.path("missing/file")).is_err());
    assert!(at.text(&file) == "x" && !at.has("missing"));
}

/// This is the lock.
fn of_rivals_that_rename_to_one_folder_one_wins(at: &Fixture) {
    let rivals = ["a", "b", "c", "d"];
    let (start, lock) = (Barrier::new(rivals.len()), at.path("lock"));
    for name in rivals {
        at.folder(&format!("{name}/{name}"));
    }
    let won = CancelToken::default().map(rivals.len(), &rivals, |(): &mut (), name| {
        start.wait();
        Ok(at.storage.rename(&at.path(name), &lock).is_ok().then_some(*name))
    });
    let winners = Vec::from_iter(won.unwrap().into_iter().flatten());
    assert_eq!(Vec::from_iter(at.storage.entries(&lock).unwrap().iter().map(Entry::name)), winners);
    assert_eq!(winners.len(), 1);
}

fn a_folder_goes_with_its_contents_only_if_asked(at: &Fixture) {
    let (file, full) = (at.file("full/inner/file", "x"), at.path("full"));
    assert!(at.storage.remove_folder(&full, false).is_err());
    at.storage.remove_file(&at.file("full/other", "y")).unwrap();
    assert!(at.text(&file) == "x" && !at.has("full/other"));
    for (folder, with_contents) in [(full, true), (at.folder("empty"), false)] {
        at.storage.remove_folder(&folder, with_contents).unwrap();
        at.storage.remove_folder(&folder, with_contents).expect("it may be gone already");
    }
    assert_eq!(at.storage.entries(&at.root).unwrap(), []);
}

fn the_trash_keeps_each_file_under_its_old_path(at: &Fixture) {
    assert_eq!(at.storage.has_trash().unwrap(), at.trash.is_some());
    let trashed = ["one", "two"].map(|text| at.storage.trash(&at.file(text, text), &at.path("dt=1/file")).is_ok());
    assert_eq!((trashed, [!at.has("one"), !at.has("two")]), ([at.trash.is_some(); 2], [at.trash.is_some(); 2]));
    if let Some(trash) = at.trash {
        let kept = at.storage.list_unhidden(&format!("{trash}{}", at.path("dt=1"))).unwrap();
        assert_eq!(Vec::from_iter(kept.iter().map(|file| at.text(&file.path))), ["one", "two"]);
        assert_eq!(kept[0].name(), "file");
    }
}

/// This is the heartbeat.
fn touch_advances_a_folders_time(at: &Fixture) {
    let before = at.entry(&at.folder("folder"));
    // Longer than a tick of any storage's clock.
    std::thread::sleep(Duration::from_millis(20));
    at.storage.touch(&before.path).unwrap();
    assert!(at.entry(&before.path).modified > before.modified);
    assert!(at.storage.touch(&at.path("missing")).is_err() && !at.has("missing"));
}

fn identities_tell_files_apart_and_errors_name_them(at: &Fixture) {
    let (one, other) = (at.file("one", "x"), at.file("other", "x"));
    assert_ne!(at.storage.identity(&one), at.storage.identity(&other));
    assert_eq!(at.location("./one").identity(), at.location("one/").identity());
    assert!(at.storage.show(&one).ends_with(&one));
    let missing = at.path("missing");
    assert!(at.storage.list(&missing).unwrap_err().to_string().starts_with(&at.storage.show(&missing)));
}

fn a_listing_finds_the_data_files_as_hive_would(at: &Fixture) {
    for name in ["dt=1/a.csv", "dt=2/b.csv", "dt=2/c.tsv", "dt=2/_SUCCESS", "dt=2/.b.crc", "_temporary/0/d.csv"] {
        at.file(name, "x");
    }
    at.file("dt=1/empty.csv", "");
    assert_eq!(at.listed(""), ["dt=1/a.csv", "dt=2/b.csv", "dt=2/c.tsv"]);
    assert_eq!(at.listed("dt=*/*.csv"), ["dt=1/a.csv", "dt=2/b.csv"]);
    assert_eq!(at.listed("**.tsv"), ["dt=2/c.tsv"]);
}

fn files_are_published_together_or_not_at_all(at: &Fixture) {
    at.file("dt=1/old", "old");
    for (last_step, expected) in [(Err(error!("no")), &["dt=1/old"][..]), (Ok(()), &["dt=1/new", "dt=2/new"])] {
        let staging = Staging::open(&TargetFolder::at(&at.location(""))).unwrap();
        let change = |(number, (folder, old)): (u32, (&str, &[&str]))| {
            let mut file = staging.create(number, &at.path(folder))?;
            file.write("new".into()).and_then(|()| file.close())?;
            let old = old.iter().map(|&name| name.to_owned()).collect();
            Ok(Change { folder: at.path(folder), old, new: vec![(number, "new".to_owned())] })
        };
        let changes = (0..).zip([("dt=1", &["old"][..]), ("dt=2", &[])]).map(change).collect();
        let published = staging.publish("", || changes, || last_step.clone(), &CancelToken::default());
        assert_eq!(published.is_ok(), last_step.is_ok());
        drop(staging);
        assert_eq!(at.listed(""), expected);
        assert_eq!(at.storage.entries(&at.root).unwrap().len(), expected.len(), "nothing hidden is left");
    }
}

macro_rules! suite {
    ($storage:ident, $fixture:expr) => {
        suite!(
            $storage, $fixture;
            status_tells_what_is_there
            entries_are_what_is_directly_inside
            reads_give_exactly_the_bytes_that_were_written
            a_file_that_changed_since_it_was_listed_does_not_open
            a_file_is_open_or_has_its_true_size
            create_replaces_nothing_and_makes_no_folder
            a_new_file_is_written_on_after_it_is_moved
            make_folder_makes_those_above_and_keeps_what_is_there
            a_file_takes_the_place_of_a_file_only
            a_folder_takes_the_place_of_an_empty_folder_only
            a_rename_from_nothing_or_into_no_folder_fails
            of_rivals_that_rename_to_one_folder_one_wins
            a_folder_goes_with_its_contents_only_if_asked
            the_trash_keeps_each_file_under_its_old_path
            touch_advances_a_folders_time
            identities_tell_files_apart_and_errors_name_them
            a_listing_finds_the_data_files_as_hive_would
            files_are_published_together_or_not_at_all
        );
    };
    ($storage:ident, $fixture:expr; $($test:ident)*) => {
        mod $storage {
            use super::*;

            $(#[test]
            fn $test() {
                super::$test(&$fixture);
            })*
        }
    };
}

suite!(in_memory, Fixture::new(Arc::new(Memory::new(true, Duration::ZERO)), "", Some(memory::TRASH)));
suite!(local, Fixture::at(std::env::temp_dir().to_str().unwrap(), json!({}), None));
suite!(
    hdfs,
    Fixture::at(
        &environment("ROWFERRY_TEST_HDFS"),
        json!({"hadoop": {"fs.trash.interval": 60}}),
        Some(".Trash/Current")
    )
);
