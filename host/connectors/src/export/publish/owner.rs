//! Whose a hidden folder is, and whether that run still lives. The folder's name tells both.

use std::fmt::{self, Display};
use std::os::unix::fs::MetadataExt;

use rowferry_core::checkpoint::{RunHeader, fingerprint};

const START: &str = ".rowferry-";
/// Of the names and the layout of hidden folders. Those of another version are left alone.
const VERSION: &str = "v1";
const UNKNOWN: &str = "0";

pub struct Owner {
    pub id: String,
    /// The same for processes that can see each other.
    machine: String,
    process: u32,
    /// Tells the process from a later one with its number.
    started: String,
}

impl Owner {
    pub(super) fn new() -> Self {
        let (process, unknown) = (std::process::id(), || UNKNOWN.to_owned());
        let (machine, started) = machine().zip(started(process)).unwrap_or_else(|| (unknown(), unknown()));
        Self { id: RunHeader::new_id(), machine, process, started }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let [VERSION, id, machine, process, started] = Vec::from_iter(name.split('-'))[..] else { return None };
        Some(Self { id: id.into(), machine: machine.into(), process: process.parse().ok()?, started: started.into() })
    }

    pub fn folder(&self) -> String {
        format!("{START}{self}")
    }

    pub fn of_folder(name: &str) -> Option<Self> {
        Self::parse(name.strip_prefix(START)?)
    }

    /// None if it runs elsewhere, so that only its heartbeat can tell.
    pub fn is_alive(&self) -> Option<bool> {
        (machine()? == self.machine).then(|| started(self.process).as_ref() == Some(&self.started))
    }
}

impl Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{VERSION}-{}-{}-{}-{}", self.id, self.machine, self.process, self.started)
    }
}

/// The user counts, since `/proc` may hide the processes of others.
fn machine() -> Option<String> {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let (space, user) = (std::fs::read_link("/proc/self/ns/pid").ok()?, std::fs::metadata("/proc/self").ok()?.uid());
    Some(fingerprint(format!("{boot} {} {user}", space.display()))[..12].to_owned())
}

/// None if it has ended, even if its parent has yet to notice.
fn started(process: u32) -> Option<String> {
    let status = std::fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let fields = Vec::from_iter(status.rsplit_once(") ")?.1.split(' '));
    fields.get(19).filter(|_| fields[0] != "Z").map(|&ticks| ticks.to_owned())
}
