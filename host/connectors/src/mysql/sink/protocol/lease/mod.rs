//! A run's steps outside the transactions of its rows: [`taking`] the job, beginning or resuming the run,
//! and [`closing`] it.
//!
//! Each step runs on one connection together with the record of it. A crash of the server ends that
//! connection, so the step is repeated, and is never recorded after its effect was lost.

mod closing;
mod leftovers;
mod script;
mod taking;

use std::sync::OnceLock;

use rowferry_core::checkpoint::{Completion, RunDigest, RunHeader, fingerprint};
use rowferry_core::connector::sink::{Action, Channel, Lease, Sink, Start};
use rowferry_core::error::{Error, ErrorKind, Recovery, Result, error};
use rowferry_core::metrics::Metrics;
use rowferry_core::rows::records::Records;
use rowferry_core::units::counted;

use super::advisory_lock::{CONTROL_SLOT, Locks, OwnerLock};
use super::evidence::{self, Evidence};
use super::membership::Membership;
use super::progress::{Head, PREPARING, Progress, WRITING};
use super::retrying::RetryingConnection;
use super::samples;
use super::staging::Staging;
use crate::mysql::client::connection::Connection;
use crate::mysql::client::fault::Fault;
use crate::mysql::client::sql::TableName;
use crate::mysql::client::table::Table;
use crate::mysql::sink::MySqlSink;
use crate::mysql::sink::settings::Mode;
use crate::mysql::sink::write::channel::MySqlChannel;

pub struct MySqlLease<'a> {
    pub sink: &'a MySqlSink,
    pub metrics: &'a Metrics,
    pub locks: Locks,
    /// None if there is no table for it.
    pub progress: Option<Progress>,
    /// If it is a worker's.
    pub membership: Option<Membership>,
    previous: Option<Head>,
    /// Whether the past run is unfinished or unreported, on any shard.
    pub is_previous_open: bool,
    /// The past run's complete shares.
    shares: Vec<Completion>,
    run: OnceLock<OpenRun>,
    /// The head that closes the run.
    finished: OnceLock<Head>,
    /// If the run has begun on trust that `pre_sql` deletes what the job writes.
    relies_on_pre_sql: OnceLock<bool>,
    _owner_lock: Option<OwnerLock>,
}

pub struct OpenRun {
    head: Head,
    pub staging: Option<Staging>,
}

impl OpenRun {
    pub fn id(&self) -> &str {
        &self.head.header.id
    }

    /// Where its rows are written.
    pub fn table<'t>(&'t self, sink: &'t MySqlSink) -> &'t TableName {
        self.staging.as_ref().map_or(&sink.settings.table, |staging| &staging.new)
    }
}

impl MySqlLease<'_> {
    /// For each new connection: the job must still be ours, and the server must have all its rows.
    pub fn check_server(&self, connection: &mut Connection) -> Result<(), Fault> {
        self.progress.iter().try_for_each(|progress| progress.check_owner(connection))?;
        let has_transactions = self.sink.table.has_transactions;
        let is_unrecorded = self.run.get().is_some() && (self.progress.is_none() || !has_transactions);
        if is_unrecorded && self.sink.session.may_have_lost_commits(connection, has_transactions)? {
            return Err(Fault::Final(error!(
                "MySQL has restarted or failed over and may have lost committed rows, which only progress kept in \
                 their own transactions could tell; write them all again"
            )));
        }
        Ok(())
    }

    fn open(&self, head: Head) -> &OpenRun {
        let (sink, staging) = (self.sink, self.staging(&head.header));
        if self.progress.is_some() && sink.table.has_transactions {
            self.metrics.can_resume.get_or_init(|| ());
        }
        self.run.get_or_init(|| OpenRun { head, staging })
    }

    fn run(&self) -> Result<&OpenRun> {
        self.run.get().ok_or_else(|| error!("the run has not begun; please report this"))
    }

    fn staging(&self, header: &RunHeader) -> Option<Staging> {
        (self.sink.settings.mode == Mode::Overwrite).then(|| Staging::new(&self.sink.settings.table, &header.id))
    }

    fn set_status(&self, connection: &mut Connection, status: &str, head: &Head) -> Result<(), Fault> {
        let Some(progress) = &self.progress else { return Ok(()) };
        if let Some(own) = self.sink.progress_of_slice(&head.header.job).filter(|_| status != WRITING) {
            // Only the table's owner may write it.
            progress.status(connection, &head.header.id)?;
            own.take_over(connection).and_then(|_| own.set(connection, status, head))?;
        }
        progress.set(connection, status, head)
    }

    fn has_status(&self, connection: &mut Connection, status: &str, run: &str) -> Result<bool, Fault> {
        Ok(self.progress.as_ref().map(|progress| progress.status(connection, run)).transpose()?.as_deref()
            == Some(status))
    }

    /// The rows have been fitted already, and the server would round some of them in silence.
    fn check_columns(&self, connection: &mut Connection) -> Result<(), Fault> {
        let now = Table::describe(connection, &self.sink.settings.table)?.seen_by(&self.sink.settings);
        let mut mapped = self.sink.mapped.columns.iter();
        match mapped.find(|mapped| !now.columns.iter().any(|column| column.target == **mapped)) {
            Some(column) => Err(Fault::Final(error!(
                "the column {} was changed by pre_sql or during the run; alter the table before the job",
                column.name
            ))),
            None => Ok(()),
        }
    }

    /// Why the past run's rows cannot be trusted to be there.
    fn ambiguity(
        &self,
        connection: &mut Connection,
        head: &Head,
        rows: &Evidence<'_>,
    ) -> Result<Option<String>, Fault> {
        let target = &self.sink.settings.table;
        let (table, mark) = match self.staging(&head.header) {
            Some(staging) if staging.is_swapped(connection)? => (target.clone(), head.mark.clone()),
            Some(staging) if !Table::exists(connection, &staging.new)? => {
                return Ok(Some(format!("its staging table {} is gone", staging.new)));
            }
            Some(staging) => (staging.new.clone(), staging.definition(connection)?),
            None => (target.clone(), evidence::birth(connection, target)?),
        };
        let starts_over = self.sink.deletes_extra_rows() || self.sink.prepares_table() || self.sink.replaces_by_key();
        let is_another = mark != head.mark;
        // A share that starts over would keep its plan's mark, so `finish` judges that.
        Ok(if is_another && starts_over && (self.membership.is_none() || self.staging(&head.header).is_some()) {
            Some(format!("the target {target} was altered or replaced since"))
        } else if !rows.is_in(connection, &table, true)?
            || !samples::are_in(self.sink, connection, &table, &self.shares, is_another)?
        {
            Some(lacks_rows(&table))
        } else {
            None
        })
    }
}

fn lacks_rows(table: &TableName) -> String {
    format!("the target {table} lacks rows that it wrote, as if it was emptied or replaced since")
}

fn undividable() -> Error {
    error!("workers need a progress table, and a target with transactions; `rowferry check` tells what is lacking")
}

impl Lease for MySqlLease<'_> {
    fn check_divisible(&self) -> Result<()> {
        if let Some(why) = self.sink.ordered_because {
            return Err(error!(
                "the job keeps its source's order, since {why}, and workers cannot; use `rowferry run`, or set \
                 keep_order = false if the order does not matter"
            ));
        }
        if self.progress.is_some() && self.sink.table.has_transactions { Ok(()) } else { Err(undividable()) }
    }

    fn check_start(&self, header: &RunHeader, start: Start) -> Result<()> {
        if self.membership.is_some() || self.sink.prepares_table() {
            return Ok(());
        }
        RetryingConnection::new(self, CONTROL_SLOT).persist(|connection| {
            match self.leftovers(connection, header, start)? {
                (harmful, _) if harmful.is_empty() || connection.in_transaction(|open| self.is_empty(open))? => Ok(()),
                (harmful, _) => Err(self.in_the_way(&harmful)),
            }
        })
    }

    fn begin(&self, header: &RunHeader, start: Start) -> Result<()> {
        let (settings, staging) = (&self.sink.settings, self.staging(header));
        let pre_sql = self.sink.prepares_table().then(|| fingerprint(settings.pre_sql.join(";")));
        let mut head =
            Head { header: header.clone(), mark: String::new(), totals: None, pre_sql, written: 0, unreported: None };
        if let Some(membership) = &self.membership {
            (head.mark, head.header.snapshot) = (membership.head.mark.clone(), None);
            RetryingConnection::new(self, CONTROL_SLOT).persist(|connection| {
                self.check_columns(connection).and_then(|()| self.set_status(connection, WRITING, &head))
            })?;
            self.open(head);
            return Ok(());
        }
        // Or a table that `pre_sql` has emptied would stay so for the whole pause.
        if self.sink.prepares_table() {
            self.metrics.waits.replicas.time(|| self.sink.replicas.wait())?;
        }
        // Without it, a run still resumes as long as its source stands still.
        head.header.snapshot.take_if(|snapshot| snapshot.to_string().len() > self.sink.session.max_packet_bytes / 2);
        let leftovers = RetryingConnection::new(self, CONTROL_SLOT).persist(|connection| {
            let (harmful, harmless) = self.leftovers(connection, header, start)?;
            Self::supersede(connection, &harmless, start)?;
            if harmful.is_empty() {
                self.set_status(connection, PREPARING, &head)?;
            }
            Ok(harmful)
        })?;
        RetryingConnection::for_script(self).persist(|connection| {
            if self.has_status(connection, WRITING, &header.id)? {
                return Ok(());
            }
            match leftovers.is_empty() || self.has_status(connection, PREPARING, &header.id)? {
                true => self.run_script(connection, "pre_sql", &settings.pre_sql)?,
                false => self.clear(connection, &leftovers, &header.id)?,
            }
            self.check_columns(connection)?;
            head.mark = match &staging {
                Some(staging) => staging.create(connection)?,
                None => evidence::birth(connection, &settings.table)?,
            };
            self.set_status(connection, WRITING, &head)
        })?;
        self.open(head);
        Ok(())
    }

    fn resume(&self, written: u64, samples: &Records) -> Result<()> {
        let head = self.previous.clone().ok_or_else(|| error!("there is no run to resume; please report this"))?;
        let rows = Evidence { sink: self.sink, written, samples };
        let mut retrying = RetryingConnection::new(self, CONTROL_SLOT);
        // On a shard that was closed before the others, `post_sql` may have done anything to the rows.
        if (head.totals.is_none() || self.sink.settings.post_sql.is_empty())
            && let Some(why) =
                retrying.persist(|connection| connection.in_transaction(|open| self.ambiguity(open, &head, &rows)))?
        {
            return Err(Error::new(why).with_recovery(Recovery::StartOver));
        }
        let (table, earlier) = (self.open(head).table(self.sink), Vec::from_iter(samples.iter()));
        self.membership.iter().try_for_each(|membership| {
            retrying.persist(|connection| membership.samples.draw(self.sink, connection, table, &earlier))
        })
    }

    fn open_channel(&self, _: usize, number: usize, action: Action) -> Result<Option<Box<dyn Channel + '_>>> {
        let sink = self.sink;
        sink.slower_because.iter().for_each(|why| sink.say_slower(why));
        if number > 0 && (sink.session.logs_statements || !sink.table.has_transactions || sink.keeps_order()) {
            return Ok(None);
        }
        let mut retrying = RetryingConnection::new(self, CONTROL_SLOT + 1 + number);
        // Any other fault comes again with the first transaction, which knows what to retry.
        if let Some(fault) = retrying.connection().err().filter(|fault| number > 0 && fault.is_too_many_connections()) {
            log::warn!("going on with {}: {fault}", counted(number, "channel"));
            return Ok(None);
        }
        Ok(Some(Box::new(MySqlChannel::new(self, self.run()?, action, retrying))))
    }

    fn confirm(&self, samples: &Records) -> Result<()> {
        let (table, written) = (&self.sink.settings.table, self.previous.as_ref().map_or(0, |head| head.written));
        let rows = Evidence { sink: self.sink, written, samples };
        let is_in = |connection: &mut Connection| connection.in_transaction(|open| rows.is_in(open, table, true));
        if !RetryingConnection::new(self, CONTROL_SLOT).persist(is_in)? {
            return Err(match self.sink.settings.post_sql.is_empty() {
                true => Error::new(lacks_rows(table)).with_recovery(Recovery::StartOver),
                false => error!(
                    "the job's last run was killed after its post_sql, and {table} lacks its rows, which post_sql may \
                     have moved; to write them again, use --restart"
                )
                .with_kind(ErrorKind::CannotResume),
            });
        }
        self.acknowledge_at_exit()
    }

    fn finish(&self, digest: Option<&RunDigest>) -> Result<()> {
        self.hand_over()?;
        self.close(digest)?;
        self.clean_up().and_then(|()| self.acknowledge_at_exit())
    }
}
