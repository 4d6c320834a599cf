//! A storage in memory, whose every call can be made to fail.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use rowferry_connectors::storage::{Entry, NewFile, OpenFile, Storage, ancestors};
use rowferry_core::{ErrorKind, Result, ensure, error, lock};

/// Goes before the path that something in the trash had.
pub const TRASH: &str = "/.Trash";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// The call fails, and has no effect.
    Refused,
    /// The call has its effect, and fails all the same.
    LostAnswer,
    /// This call and all later ones of the client fail with no effect, so that nothing is cleaned up.
    Death,
}

#[derive(Debug, Clone, Copy)]
pub struct Call<'a> {
    pub name: &'static str,
    /// For a rename, where it leads.
    pub path: &'a str,
}

/// Sees the calls of one client, and picks their faults.
pub trait Faults: Send + Sync {
    fn before(&self, call: Call<'_>) -> Option<Fault>;

    fn after(&self, _call: Call<'_>, _took_effect: bool) {}
}

/// One client. Its clones are the same client.
#[derive(Clone)]
pub struct Memory {
    tree: Arc<Mutex<Tree>>,
    has_trash: bool,
    faults: Option<Arc<dyn Faults>>,
    is_dead: Arc<AtomicBool>,
}

struct Tree {
    /// By path. The root is `""`.
    nodes: BTreeMap<String, Arc<Mutex<Node>>>,
    /// Nanoseconds since 1970, which advance by one with each change.
    clock: u64,
}

struct Node {
    /// None for a folder.
    bytes: Option<Vec<u8>>,
    created: u64,
    modified: u64,
}

impl Memory {
    /// Its clock is `behind` this machine's.
    pub fn new(has_trash: bool, behind: Duration) -> Self {
        let clock = (UNIX_EPOCH.elapsed().unwrap() - behind).as_nanos() as u64;
        let mut tree = Tree { nodes: BTreeMap::new(), clock };
        tree.insert("", None);
        Self { tree: Arc::new(Mutex::new(tree)), has_trash, faults: None, is_dead: Arc::default() }
    }

    /// Another client of the same files.
    pub fn with_faults(&self, faults: Arc<dyn Faults>) -> Self {
        Self { faults: Some(faults), is_dead: Arc::default(), ..self.clone() }
    }

    pub fn is_dead(&self) -> bool {
        self.is_dead.load(Relaxed)
    }

    /// The text of every file at any depth, by its path from the `folder` on.
    pub fn files_in(&self, folder: &str) -> BTreeMap<String, String> {
        let tree = lock(&self.tree);
        let text = |node| Some(String::from_utf8_lossy(lock::<Node>(node).bytes.as_ref()?).into_owned());
        tree.below(folder).filter_map(|(path, node)| Some((path[folder.len() + 1..].to_owned(), text(node)?))).collect()
    }

    fn call<T>(&self, name: &'static str, path: &str, effect: impl FnOnce(&mut Tree) -> Result<T>) -> Result<T> {
        ensure!(!self.is_dead(), "the process is dead");
        let Some(faults) = &self.faults else { return effect(&mut lock(&self.tree)) };
        let call = Call { name, path };
        let fault = faults.before(call);
        self.is_dead.fetch_or(fault == Some(Fault::Death), Relaxed);
        let answer = matches!(fault, None | Some(Fault::LostAnswer)).then(|| effect(&mut lock(&self.tree)));
        faults.after(call, matches!(answer, Some(Ok(_))));
        match (fault, answer) {
            (None, Some(answer)) => answer,
            _ => Err(error!("injected: {fault:?}").with_kind(ErrorKind::Unavailable)),
        }
    }
}

impl Tree {
    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    fn insert(&mut self, path: &str, bytes: Option<Vec<u8>>) -> Arc<Mutex<Node>> {
        let now = self.tick();
        let node = Arc::new(Mutex::new(Node { bytes, created: now, modified: now }));
        self.nodes.insert(path.to_owned(), node.clone());
        node
    }

    fn node(&self, path: &str) -> Result<&Arc<Mutex<Node>>> {
        self.nodes.get(path.trim_end_matches('/')).ok_or_else(|| error!("nothing is there"))
    }

    fn entry(&self, path: &str) -> Option<Entry> {
        let Node { bytes, modified, .. } = &*lock(self.node(path).ok()?);
        let size = bytes.as_ref().map_or(0, |bytes| bytes.len() as u64);
        Some(Entry { path: path.to_owned(), is_folder: bytes.is_none(), size, modified: *modified })
    }

    fn is_folder(&self, path: &str) -> Option<bool> {
        self.nodes.get(path).map(|node| lock(node).bytes.is_none())
    }

    fn below(&self, folder: &str) -> impl Iterator<Item = (&String, &Arc<Mutex<Node>>)> {
        // `0` follows `/`.
        self.nodes.range(format!("{folder}/")..format!("{folder}0"))
    }

    fn check_parent(&self, path: &str) -> Result<()> {
        ensure!(self.is_folder(parent(path)) == Some(true), "its folder is not there");
        Ok(())
    }

    /// Takes out a file, or a folder with all that it holds.
    fn extract(&mut self, path: &str) -> Vec<(String, Arc<Mutex<Node>>)> {
        let paths = Vec::from_iter(self.below(path).map(|(inner, _)| inner.clone()).chain([path.to_owned()]));
        paths.iter().filter_map(|path| self.nodes.remove_entry(path)).collect()
    }

    fn make_folder(&mut self, path: &str) -> Result<()> {
        ensure!(ancestors(path).all(|above| self.is_folder(above) != Some(false)), "a file is in the way");
        for above in ancestors(path) {
            if !self.nodes.contains_key(above) {
                self.insert(above, None);
            }
        }
        Ok(())
    }

    fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        self.node(from)?;
        self.check_parent(to)?;
        ensure!(self.is_folder(to).is_none() || self.is_folder(to) == self.is_folder(from), "it is of another kind");
        ensure!(self.below(to).next().is_none(), "the folder is not empty");
        for (path, node) in self.extract(from) {
            self.nodes.insert(format!("{to}{}", &path[from.len()..]), node);
        }
        Ok(())
    }
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').unwrap_or_default().0
}

impl Storage for Memory {
    fn is_remote(&self) -> bool {
        false
    }

    fn status(&self, path: &str) -> Result<Option<Entry>> {
        self.call("status", path, |tree| Ok(tree.entry(path)))
    }

    /// The newest first: names may be random, and a schedule must repeat.
    fn entries(&self, folder: &str) -> Result<Vec<Entry>> {
        let folder = folder.trim_end_matches('/');
        self.call("entries", folder, |tree| {
            ensure!(tree.is_folder(folder) == Some(true), "no folder is there");
            let mut inside = Vec::from_iter(tree.below(folder).filter(|(path, _)| parent(path) == folder));
            inside.sort_by_key(|(_, node)| std::cmp::Reverse(lock(node).created));
            Ok(inside.into_iter().filter_map(|(path, _)| tree.entry(path)).collect())
        })
    }

    fn open(&self, file: &Entry) -> Result<Box<dyn OpenFile>> {
        self.call("open", &file.path, |tree| {
            file.check_unchanged(tree.entry(&file.path))?;
            Ok(Box::new(File { client: self.clone(), node: tree.node(&file.path)?.clone() }) as _)
        })
    }

    fn create(&self, path: &str) -> Result<Box<dyn NewFile>> {
        self.call("create", path, |tree| {
            tree.check_parent(path)?;
            ensure!(tree.node(path).is_err(), "it is there already");
            Ok(Box::new(File { client: self.clone(), node: tree.insert(path, Some(Vec::new())) }) as _)
        })
    }

    fn make_folder(&self, path: &str) -> Result<()> {
        self.call("make_folder", path, |tree| tree.make_folder(path))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.call("rename", to, |tree| tree.rename(from, to))
    }

    fn remove_folder(&self, path: &str, with_contents: bool) -> Result<()> {
        self.call("remove_folder", path, |tree| {
            ensure!(with_contents || tree.below(path).next().is_none(), "the folder is not empty");
            tree.extract(path);
            Ok(())
        })
    }

    fn remove_file(&self, path: &str) -> Result<()> {
        self.call("remove_file", path, |tree| tree.nodes.remove(path).map(drop).ok_or_else(|| error!("no such file")))
    }

    fn has_trash(&self) -> Result<bool> {
        self.call("has_trash", "", |_| Ok(self.has_trash))
    }

    fn trash(&self, path: &str, original: &str) -> Result<()> {
        self.call("trash", path, |tree| {
            ensure!(self.has_trash, "this storage has no trash");
            let mut kept = format!("{TRASH}{original}");
            tree.make_folder(parent(&kept))?;
            if tree.nodes.contains_key(&kept) {
                kept += &tree.tick().to_string();
            }
            tree.rename(path, &kept)
        })
    }

    fn touch(&self, path: &str) -> Result<()> {
        self.call("touch", path, |tree| {
            let now = tree.tick();
            tree.node(path).map(|node| lock(node).modified = now)
        })
    }

    fn show(&self, path: &str) -> String {
        format!("memory://{path}")
    }
}

/// It follows its file wherever that is moved.
struct File {
    client: Memory,
    node: Arc<Mutex<Node>>,
}

impl OpenFile for File {
    fn read(&mut self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let range = offset as usize..offset as usize + length;
        self.client.call("read", "", |_| Ok(lock(&self.node).bytes.as_ref().unwrap()[range].to_vec()))
    }
}

impl NewFile for File {
    fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.client.call("write", "", |tree| {
            let mut node = lock(&self.node);
            node.bytes.get_or_insert_default().extend(bytes);
            node.modified = tree.tick();
            Ok(())
        })
    }

    fn close(&mut self) -> Result<()> {
        self.client.call("close", "", |_| Ok(()))
    }
}

#[test]
fn each_fault_has_the_effect_that_it_names() {
    struct Once(Mutex<Option<Fault>>);

    impl Faults for Once {
        fn before(&self, _: Call<'_>) -> Option<Fault> {
            lock(&self.0).take()
        }
    }

    for (fault, takes_effect, goes_on) in
        [(Fault::Refused, false, true), (Fault::LostAnswer, true, true), (Fault::Death, false, false)]
    {
        let sound = Memory::new(false, Duration::ZERO);
        let faulty = sound.with_faults(Arc::new(Once(Mutex::new(Some(fault)))));
        assert!(faulty.make_folder("/first").is_err());
        assert_eq!(sound.status("/first").unwrap().is_some(), takes_effect, "{fault:?}");
        assert_eq!(faulty.make_folder("/second").is_ok(), goes_on, "{fault:?}");
        assert_eq!(sound.status("/second").unwrap().is_some(), goes_on, "{fault:?}");
    }
}
