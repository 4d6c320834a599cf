//! How many bad rows a run tolerates. Each one that it meets goes to the [`RejectFile`].

use std::sync::Mutex;

use rowferry_core::job::Counting;
use rowferry_core::rows::BadRow;
use rowferry_core::{Error, ErrorKind, Metrics, Result, Settings, counted, error, lock};

use super::InputPlan;
use super::reject_file::{self, RejectFile};

pub struct Rejects<'a> {
    input: &'a InputPlan,
    settings: Settings,
    rows_at_most: u64,
    /// None if the only bad row is the error itself.
    file: Option<Mutex<RejectFile>>,
    /// The one that comes first in the source, so far.
    first: Mutex<Option<BadRow>>,
    metrics: &'a Metrics,
}

impl<'a> Rejects<'a> {
    pub fn open(input: &'a InputPlan, job: &str, settings: &Settings, run: &str, metrics: &'a Metrics) -> Result<Self> {
        let may_have_many = !settings.max_rejects.is_none() || settings.count_rejects == Counting::Last;
        let file = match &settings.reject_file {
            Some(path) => Some(RejectFile::named(path)?),
            None => may_have_many.then(|| RejectFile::usual(job, run)),
        };
        Ok(Self {
            input,
            settings: settings.clone(),
            rows_at_most: input.rows_at_most().unwrap_or(u64::MAX),
            file: file.map(Mutex::new),
            first: Mutex::default(),
            metrics,
        })
    }

    /// A share is of the most rows that there can be, until it is known how many there are.
    fn limit(&self) -> u64 {
        match self.metrics.reading_ended.get() {
            _ if self.settings.count_rejects == Counting::Last => u64::MAX,
            Some(_) => self.settings.rejects_allowed(self.metrics),
            None => self.settings.max_rejects.of(self.rows_at_most),
        }
    }

    pub fn left(&self) -> u64 {
        self.limit().saturating_sub(self.metrics.rows_rejected.get())
    }

    /// Fails with the row that is one too many.
    pub fn add(&self, mut bad: Vec<BadRow>) -> Result<()> {
        bad.sort_by_key(|bad| bad.origin);
        for bad in bad {
            let bad = self.input.redactor.redact(bad);
            self.write(&bad)?;
            if self.metrics.rows_rejected.add(1) > self.limit() {
                let cause = bad.to_error(&self.input.source.locate(bad.origin));
                let cause = match self.settings.max_rejects.is_none() {
                    true => cause,
                    false => error!("{}. The last: {cause}", self.excess(self.limit())),
                };
                return Err(cause.with_kind(ErrorKind::BadRows));
            }
            let mut first = lock(&self.first);
            if first.as_ref().is_none_or(|first| bad.origin < first.origin) {
                *first = Some(bad);
            }
        }
        Ok(())
    }

    /// Once all rows are read, and before they are written.
    pub fn check_early(&self) -> Result<()> {
        self.check_against(self.limit())
    }

    /// Once every row has its outcome.
    pub fn check(&self) -> Result<()> {
        self.check_against(self.settings.rejects_allowed(self.metrics))
    }

    fn check_against(&self, limit: u64) -> Result<()> {
        if self.metrics.rows_rejected.get() <= limit {
            return Ok(());
        }
        let show = |bad: &BadRow| format!(". The first: {}", bad.to_error(&self.input.source.locate(bad.origin)));
        let first = lock(&self.first).as_ref().map(show).unwrap_or_default();
        Err(error!("{}{first}", self.excess(limit)).with_kind(ErrorKind::BadRows))
    }

    fn excess(&self, limit: u64) -> Error {
        let path = self.metrics.reject_file.get().map_or("", String::as_str);
        let (allowance, limit) = (self.settings.max_rejects, counted(limit, "bad row"));
        error!(
            "max_rejects = {allowance} allows {limit}, and there are more; see {path}, and correct them or raise it \
             (errorLimit, in a DataX job)"
        )
    }

    fn write(&self, bad: &BadRow) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let line = reject_file::line(bad, &self.input.source.locate(bad.origin));
        let mut file = lock(file);
        file.append(&line)?;
        self.metrics.reject_file.get_or_init(|| {
            tracing::info!("bad rows go to {}", file.path().display());
            file.path().display().to_string()
        });
        Ok(())
    }
}
