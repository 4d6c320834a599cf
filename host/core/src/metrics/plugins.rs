//! Where each plugin of a run came from, and the time and memory that it has used, for the report.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use crate::tasks::lock;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Reader,
    Transformer,
    Writer,
}

impl Kind {
    /// Its noun, and its section in a job.
    pub fn names(self) -> [&'static str; 2] {
        match self {
            Self::Reader => ["reader", "[reader]"],
            Self::Transformer => ["transformer", "[[transformer]]"],
            Self::Writer => ["writer", "[writer]"],
        }
    }
}

#[derive(Debug)]
pub struct Usage {
    name: String,
    kind: Kind,
    origin: String,
    sha256: String,
    microseconds: AtomicU64,
    peak_memory: AtomicUsize,
}

impl Usage {
    pub fn add_time(&self, time: Duration) {
        self.microseconds.fetch_add(time.as_micros() as u64, Relaxed);
    }

    pub fn note_memory(&self, bytes: usize) {
        self.peak_memory.fetch_max(bytes, Relaxed);
    }
}

#[derive(Debug, Clone, Default)]
pub struct Usages(Arc<Mutex<Vec<Arc<Usage>>>>);

impl Usages {
    /// A resumed run may load its reader again, while each transformer is a stage of its own.
    pub fn enter(&self, name: &str, kind: Kind, origin: String, sha256: &str) -> Arc<Usage> {
        let mut all = lock(&self.0);
        let known = all.iter().find(|usage| kind == Kind::Reader && usage.kind == kind && usage.name == name).cloned();
        known.unwrap_or_else(|| {
            let usage = Arc::new(Usage {
                name: name.to_owned(),
                kind,
                origin,
                sha256: sha256.to_owned(),
                microseconds: 0.into(),
                peak_memory: 0.into(),
            });
            all.push(usage.clone());
            usage
        })
    }

    /// In the order in which rows meet them.
    pub fn report(&self) -> Vec<Value> {
        let mut all = lock(&self.0).clone();
        all.sort_by_key(|usage| usage.kind as u8);
        let entry = |usage: &Arc<Usage>| {
            let (seconds, peak) = (usage.microseconds.load(Relaxed) as f64 / 1e6, usage.peak_memory.load(Relaxed));
            json!({
                "name": usage.name,
                "kind": usage.kind,
                "origin": usage.origin,
                "sha256": usage.sha256,
                "seconds": seconds,
                "peak_memory": peak,
            })
        };
        all.iter().map(entry).collect()
    }
}
