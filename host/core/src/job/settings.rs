//! A job's `[settings]`, over those of the site file, over the defaults.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use rowferry_columns::Zone;
use schemars::JsonSchema;
use serde::Deserialize;

use super::document::{self, Document};
use super::{Section, Variables, keys_of};
use crate::error::{Error, Result, error};
use crate::metrics::Metrics;
use crate::units::{Allowance, Count, Size, Strings, Switch, Timeout, Whole};

pub const MAX_CHANNELS: usize = 256;
const MIN_MEMORY: Size = Size(16 << 20);
const MIN_TRANSACTION: Size = Size(1 << 10);

#[derive(Debug, Clone)]
pub struct Settings {
    pub channels: usize,
    pub adapt: bool,
    pub memory: Size,
    pub time_zone: String,
    /// By the job or the site file, so that it is no mere default.
    pub is_time_zone_stated: bool,
    pub sort: bool,
    pub spill_dir: PathBuf,
    pub transaction_rows: usize,
    pub transaction_size: Size,
    pub rows_per_second: Option<usize>,
    pub bytes_per_second: Option<Size>,
    pub plugin_timeout: Timeout,
    /// None is as much as `memory`.
    pub plugin_memory: Option<Size>,
    pub plugin_output: Size,
    pub plugin_log: Size,
    pub max_rejects: Allowance,
    pub count_rejects: Counting,
    pub reject_file: Option<PathBuf>,
    pub state_table: Option<String>,
    pub start_over: bool,
    pub metrics_address: Option<String>,
    /// Empty says that there is none, whatever `hive-site.xml` names.
    pub metastore: Option<Vec<String>>,
    pub metastore_principal: Option<String>,
    /// Whether a DataX job reads every write of a transactional table that no metastore knows.
    pub counts_all_writes: bool,
    pub is_for_datax: bool,
    pub sensitive: Vec<String>,
    /// The job's own names among those, each with the error for when no column has it.
    pub unknown_sensitive: Vec<(String, Error)>,
}

/// When bad rows are held against `max_rejects`.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Counting {
    /// As they are found, so that a bad source writes as little as it can.
    Early,
    /// Once every good row is written. A share is then of the rows that were not filtered.
    Last,
}

/// The `snapshot` in which every write that has left a file counts, committed or not.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum AllWrites {
    All,
}

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The most connections writing at once. Default: 16.
    channels: Option<Count>,
    /// Whether to use fewer connections and smaller transactions where the server does better with them. Default: `true`.
    adapt: Option<Switch>,
    /// Bounds the whole run, whatever the table's size. Default: `"512MiB"`.
    memory: Option<Size>,
    /// The zone between a wall clock and an instant. Never the machine's. Default: `"UTC"`.
    time_zone: Option<String>,
    /// Whether to write rows in the order of the target's key. Default: `true`.
    sort: Option<Switch>,
    /// Where the sort keeps what does not fit in memory. Default: `$TMPDIR`, else `/tmp`.
    spill_dir: Option<PathBuf>,
    /// The most rows in one transaction. Default: 10000.
    transaction_rows: Option<Count>,
    /// A transaction ends with the row that takes it past this size. Default: `"8MiB"`.
    transaction_size: Option<Size>,
    /// The most rows to write in a second. 0 is no limit. Default: 0.
    rows_per_second: Option<Whole>,
    /// The most bytes to write in a second. 0 is no limit. Default: 0.
    bytes_per_second: Option<Size>,
    /// How long a plugin may compute in one call. Default: `"20s"`.
    plugin_timeout: Option<Timeout>,
    /// How much memory one instance of a plugin may have. Default: `memory`.
    plugin_memory: Option<Size>,
    /// The most that a plugin may return from one call, or be given by a grant. Default: `"128MiB"`.
    plugin_output: Option<Size>,
    /// How much one instance of a plugin may log. Default: `"16MiB"`.
    plugin_log: Option<Size>,
    /// How many bad rows to tolerate, or what share of the rows read. Default: 0.
    max_rejects: Option<Allowance>,
    /// When bad rows are held against `max_rejects`. Default: `"early"`.
    count_rejects: Option<Counting>,
    /// Where bad rows go. Default: a file in the user's state folder.
    reject_file: Option<PathBuf>,
    /// The table that keeps the progress of runs, as `table` or `database.table`. `""` keeps none. Default: `"_rowferry_progress"`.
    state_table: Option<String>,
    /// Whether a run that cannot resume starts over even where that may double rows. Default: `false`.
    start_over: Option<Switch>,
    /// `HOST:PORT`, at which a run serves Prometheus its metrics. Default: nowhere.
    metrics_address: Option<String>,
    /// The Hive metastore of a reader or writer that names none. `[]` is none. Default: that of `hive-site.xml`.
    metastore: Option<Strings>,
    /// That metastore's Kerberos principal.
    metastore_principal: Option<String>,
    /// For DataX jobs: `"all"` reads every write of a transactional table that no metastore knows.
    snapshot: Option<AllWrites>,
    /// Columns whose values never show in errors, rejects or differences.
    #[serde(default)]
    sensitive: Strings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            channels: 16,
            adapt: true,
            memory: Size(512 << 20),
            time_zone: "UTC".to_owned(),
            is_time_zone_stated: false,
            sort: true,
            spill_dir: std::env::temp_dir(),
            transaction_rows: 10_000,
            transaction_size: Size(8 << 20),
            rows_per_second: None,
            bytes_per_second: None,
            plugin_timeout: Timeout::seconds(20),
            plugin_memory: None,
            plugin_output: Size(128 << 20),
            plugin_log: Size(16 << 20),
            max_rejects: Allowance::Rows(0),
            count_rejects: Counting::Early,
            reject_file: None,
            state_table: None,
            start_over: false,
            metrics_address: None,
            metastore: None,
            metastore_principal: None,
            counts_all_writes: false,
            is_for_datax: false,
            sensitive: Vec::new(),
            unknown_sensitive: Vec::new(),
        }
    }
}

impl Settings {
    pub fn zone(&self) -> Result<Zone> {
        Ok(Zone::parse(&self.time_zone)?)
    }

    /// How many bad rows are tolerated, once all rows are read.
    pub fn rejects_allowed(&self, metrics: &Metrics) -> u64 {
        let left_out = if self.count_rejects == Counting::Last { metrics.rows_filtered.get() } else { 0 };
        self.max_rejects.of(metrics.rows_read.get().saturating_sub(left_out))
    }

    /// Lays the site file over these, if there is one.
    pub fn apply_site(&mut self, variables: &Variables) -> Result<()> {
        let named = std::env::var_os("ROWFERRY_CONFIG").filter(|path| !path.is_empty()).map(PathBuf::from);
        let users = etcetera::choose_base_strategy().ok().map(|home| home.config_dir().join("rowferry/config.toml"));
        let usual = || users.into_iter().chain(["/etc/rowferry/config.toml".into()]).find(|path| path.exists());
        let Some(path) = named.or_else(usual) else { return Ok(()) };
        let text = document::read_text(&path).map_err(|cause| error!("the site file {cause}"))?;
        let document = Document::parse(&path, &text, variables)?;
        document.top_level(&[], &["settings"])?;
        document.optional("settings")?.iter().try_for_each(|section| self.apply(section, document.folder()))?;
        // A site's list is for all jobs, so a name in it need not be a column of this one.
        self.unknown_sensitive.clear();
        Ok(())
    }

    /// Its paths start at the `folder`.
    pub fn apply(&mut self, section: &Section, folder: &Path) -> Result<()> {
        section.refuse_unknown_keys(keys_of::<Config>())?;
        let keys: Config = section.read()?;
        keys.check(folder).map_err(|cause| section.locate(cause))?;

        fn set<T>(setting: &mut T, value: Option<T>) {
            value.into_iter().for_each(|value| *setting = value);
        }
        set(&mut self.channels, keys.channels.map(|count| count.0));
        set(&mut self.adapt, keys.adapt.map(|switch| switch.0));
        set(&mut self.memory, keys.memory);
        self.is_time_zone_stated |= keys.time_zone.is_some();
        set(&mut self.time_zone, keys.time_zone);
        set(&mut self.sort, keys.sort.map(|switch| switch.0));
        set(&mut self.spill_dir, keys.spill_dir.map(|path| folder.join(path)));
        set(&mut self.transaction_rows, keys.transaction_rows.map(|count| count.0));
        set(&mut self.transaction_size, keys.transaction_size);
        set(&mut self.rows_per_second, keys.rows_per_second.map(|rows| (rows.0 > 0).then_some(rows.0 as usize)));
        set(&mut self.bytes_per_second, keys.bytes_per_second.map(|size| (size.0 > 0).then_some(size)));
        set(&mut self.count_rejects, keys.count_rejects);
        set(&mut self.plugin_timeout, keys.plugin_timeout);
        set(&mut self.plugin_memory, keys.plugin_memory.map(Some));
        set(&mut self.plugin_output, keys.plugin_output);
        set(&mut self.plugin_log, keys.plugin_log);
        set(&mut self.max_rejects, keys.max_rejects);
        set(&mut self.reject_file, keys.reject_file.map(|path| Some(folder.join(path))));
        set(&mut self.state_table, keys.state_table.map(Some));
        set(&mut self.start_over, keys.start_over.map(|switch| switch.0));
        set(&mut self.metrics_address, keys.metrics_address.map(|address| (!address.is_empty()).then_some(address)));
        set(&mut self.metastore, keys.metastore.map(|uris| Some(uris.0)));
        set(&mut self.metastore_principal, keys.metastore_principal.map(Some));
        self.counts_all_writes |= keys.snapshot.is_some();
        for name in keys.sensitive.0 {
            let unknown =
                error!("sensitive lists \"{name}\", which is no column; correct it, or its values would show");
            self.unknown_sensitive.push((name.clone(), section.locate(unknown.at_setting("sensitive"))));
            self.sensitive.push(name);
        }
        Ok(())
    }
}

impl Config {
    fn check(&self, folder: &Path) -> Result<()> {
        if self.channels.is_some_and(|count| count.0 > MAX_CHANNELS) {
            return Err(error!("channels may be at most {MAX_CHANNELS}").at_setting("channels"));
        }
        if let Some(memory) = self.memory.filter(|memory| memory.0 < MIN_MEMORY.0) {
            return Err(error!("memory is {memory}, but must be at least {MIN_MEMORY}").at_setting("memory"));
        }
        if let Some(size) = self.transaction_size.filter(|size| size.0 < MIN_TRANSACTION.0) {
            let cause = error!("transaction_size is {size}, but must be at least {MIN_TRANSACTION}; give its unit");
            return Err(cause.at_setting("transaction_size"));
        }
        if let Some(path) = self.spill_dir.as_ref().map(|path| folder.join(path)).filter(|path| !path.is_dir()) {
            return Err(error!("spill_dir {} is no folder; create it", path.display()).at_setting("spill_dir"));
        }
        let zone = self.time_zone.as_deref().map(Zone::parse).transpose();
        zone.map(drop).map_err(|cause| Error::from(cause).at_setting("time_zone"))
    }
}
