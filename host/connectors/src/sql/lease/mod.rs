//! A run's steps on one table, outside the transactions of its rows: [`taking`] the job, beginning or resuming
//! the run, and [`closing`] it.
//!
//! Each step runs on one connection together with the record of it. A crash of the server ends that
//! connection, so the step is repeated, and is never recorded after its effect was lost.

mod closing;
mod leftovers;
mod taking;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use rowferry_core::checkpoint::{Acknowledgement, Completion, RunHeader, fingerprint};
use rowferry_core::connector::{Action, Channel, Mode, Start};
use rowferry_core::error::Recovery;
use rowferry_core::rows::Records;
use rowferry_core::{Error, ErrorKind, Result, counted, error};

use super::channel::{Committer, SqlChannel};
use super::dialect::{CONTROL_SLOT, Connection, Dialect, Relation, Table};
use super::fault::{Class, Fault};
use super::membership::Membership;
use super::progress::{Head, PREPARING, WRITING};
use super::retrying::Owner;

/// Its public methods are those of a [`Lease`](rowferry_core::connector::Lease), for one table.
pub struct TableLease<'a, D: Dialect> {
    table: &'a Table<D>,
    pub owner: Owner<'a, D>,
    /// If it is a worker's.
    membership: Option<Membership<'a, D::Progress>>,
    previous: Option<Head>,
    /// Whether the previous run is unfinished or unreported, on any shard.
    pub is_previous_open: bool,
    /// The previous run's complete workers.
    workers: Vec<Completion>,
    /// The head that closes the run.
    finished: OnceLock<Head>,
    /// Whether the run has begun on trust that `pre_sql` deletes what the job writes.
    relies_on_pre_sql: AtomicBool,
}

impl<D: Dialect> TableLease<'_, D> {
    fn run(&self) -> Result<&Head> {
        self.owner.run.get().ok_or_else(|| error!("the run has not begun; please report this"))
    }

    fn is_staged(&self) -> bool {
        self.table.info.mode == Mode::Overwrite
    }

    /// Where a run's rows are written.
    fn relation<'r>(&self, head: &'r Head) -> Relation<'r> {
        if self.is_staged() { Relation::Staging(&head.header.id) } else { Relation::Target }
    }

    fn set_status(&self, connection: &mut D::Connection, status: &str, head: &Head) -> Result<(), Fault> {
        let Some(progress) = &self.owner.progress else { return Ok(()) };
        if let Some(own) = self.table.progress_of_slice(&head.header.job).filter(|_| status != WRITING) {
            // Only the table's owner may write it.
            progress.status(connection, &head.header.id)?;
            own.take_over(connection).and_then(|_| own.set(connection, status, head))?;
        }
        progress.set(connection, status, head)
    }

    fn has_status(&self, connection: &mut D::Connection, status: &str, run: &str) -> Result<bool, Fault> {
        self.owner.progress.as_ref().map_or(Ok(false), |progress| Ok(progress.status(connection, run)? == status))
    }

    /// Runs `pre_sql` or `post_sql` as a client would, and then makes the connection ours.
    fn run_script(&self, connection: &mut D::Connection, key: &str, statements: &[String]) -> Result<(), Fault> {
        let dialect = &self.table.dialect;
        dialect.in_script(connection, |connection| dialect.run_script(connection, &self.owner.job, key, statements))
    }

    /// The rows have been fitted already, and the server would round some of them in silence.
    fn check_columns(&self, connection: &mut D::Connection) -> Result<(), Fault> {
        let Some(name) = connection.in_transaction(|open| self.table.dialect.changed_column(open))? else {
            return Ok(());
        };
        Err(Fault::Final(error!(
            "the column {name} was changed by pre_sql or during the run; alter the table before the job"
        )))
    }

    /// Why the previous run's rows cannot be trusted to be there.
    fn find_loss(
        &self,
        connection: &mut D::Connection,
        head: &Head,
        written: u64,
        samples: &Records,
    ) -> Result<Option<String>, Fault> {
        let (table @ Table { dialect, info, .. }, run) = (self.table, &*head.header.id);
        let (relation, is_another) = match self.relation(head) {
            Relation::Staging(_) if dialect.exists(connection, Relation::Replaced(run))? => (Relation::Target, false),
            staging @ Relation::Staging(_) if !dialect.exists(connection, staging)? => {
                return Ok(Some(format!("its staging table {} is gone", dialect.name(staging))));
            }
            relation => (relation, dialect.version(connection)? != head.table_version),
        };
        let starts_over = info.mode.owns_table() || info.has_pre_sql || info.replaces_by_key();
        // A worker that starts over would keep its plan's version, so `finish` judges that.
        if is_another && starts_over && (self.membership.is_none() || self.is_staged()) {
            return Ok(Some(format!("the target {} was altered or replaced since", info.table.name)));
        }
        let has_rows = table.has_rows(connection, relation, written, samples)?
            && table.has_rows_of(connection, relation, &self.workers, is_another)?;
        Ok((!has_rows).then(|| lacks_rows(&dialect.name(relation))))
    }

    pub fn check_divisible(&self) -> Result<()> {
        match self.table.info.ordered_because {
            Some(why) => Err(error!(
                "the job keeps its source's order, since {why}, and workers cannot; use `rowferry run`, or set \
                 keep_order = false if the order does not matter"
            )),
            None if self.owner.keeps_records() => Ok(()),
            None => Err(error!(
                "workers need a progress table, and a target with transactions; `rowferry check` tells what is lacking"
            )),
        }
    }

    pub fn check_start(&self, header: &RunHeader, start: Start) -> Result<()> {
        if self.membership.is_some() || self.table.info.has_pre_sql {
            return Ok(());
        }
        self.owner.persist(|connection| match self.leftovers(connection, header, start)? {
            (harmful, _) if harmful.is_empty() || connection.in_transaction(|open| self.is_empty(open))? => Ok(()),
            (harmful, _) => Err(self.in_the_way(&harmful)),
        })
    }

    pub fn begin(&self, header: &RunHeader, start: Start) -> Result<()> {
        let (Table { dialect, info, options }, run) = (self.table, &*header.id);
        let pre_sql = info.has_pre_sql.then(|| fingerprint(options.pre_sql.join(";")));
        let (header, table_version) = (header.clone(), String::new());
        let mut head = Head { header, table_version, totals: None, pre_sql, written: 0, unreported: None };
        if let Some(membership) = &self.membership {
            (head.table_version, head.header.snapshot) = (membership.head.table_version.clone(), None);
            self.owner.persist(|open| self.check_columns(open).and_then(|()| self.set_status(open, WRITING, &head)))?;
            self.owner.run.get_or_init(|| head);
            return Ok(());
        }
        // Or a table that `pre_sql` has emptied would stay so for the whole pause.
        if info.has_pre_sql {
            self.owner.metrics.waits.replicas.time(|| dialect.wait_for_replicas())?;
        }
        // Without it, a run still resumes as long as its source stands still.
        head.header.snapshot.take_if(|snapshot| snapshot.to_string().len() > options.max_body_bytes);
        let leftovers = self.owner.persist(|connection| {
            let (harmful, harmless) = self.leftovers(connection, &head.header, start)?;
            harmless.iter().try_for_each(|leftover| leftover.supersede(connection, start))?;
            if harmful.is_empty() {
                self.set_status(connection, PREPARING, &head)?;
            }
            Ok(harmful)
        })?;
        self.owner.script_connection().persist(|connection| {
            if self.has_status(connection, WRITING, run)? {
                return Ok(());
            }
            match leftovers.is_empty() || self.has_status(connection, PREPARING, run)? {
                true => self.run_script(connection, "pre_sql", &options.pre_sql)?,
                false => self.clear(connection, &leftovers, run)?,
            }
            self.check_columns(connection)?;
            head.table_version = connection.in_transaction(|open| dialect.version(open))?;
            if self.is_staged() {
                dialect.create_staging(connection, run)?;
            }
            self.set_status(connection, WRITING, &head)
        })?;
        self.owner.run.get_or_init(|| head);
        Ok(())
    }

    pub fn resume(&self, written: u64, samples: &Records) -> Result<()> {
        let head = self.previous.clone().ok_or_else(|| error!("there is no run to resume; please report this"))?;
        let mut control = self.owner.connection(CONTROL_SLOT);
        let written = written.min(self.written());
        // On a shard that was closed before the others, `post_sql` may have done anything to the rows.
        if (head.totals.is_none() || self.table.options.post_sql.is_empty())
            && let Some(why) =
                control.persist(|open| open.in_transaction(|open| self.find_loss(open, &head, written, samples)))?
        {
            return Err(Error::new(why).with_recovery(Recovery::StartOver));
        }
        let (relation, rows) = (self.relation(self.owner.run.get_or_init(|| head)), Vec::from_iter(samples.iter()));
        let Some(membership) = &self.membership else { return Ok(()) };
        control.persist(|connection| membership.samples.draw(self.table, connection, relation, &rows))
    }

    pub fn open_channel(&self, number: usize, action: Action) -> Result<Option<Box<dyn Channel + '_>>> {
        let (Table { dialect, info, options }, head) = (self.table, self.run()?);
        if number > 0 && (options.takes_one_channel || !options.has_transactions || info.ordered_because.is_some()) {
            return Ok(None);
        }
        let (mut connection, relation) = (self.owner.connection(CONTROL_SLOT + 1 + number), self.relation(head));
        // Any other fault comes again with the first transaction, which knows what to retry.
        if let Some(fault) =
            connection.connect().err().filter(|fault| number > 0 && fault.class() == Class::TooManyConnections)
        {
            tracing::warn!("going on with {}: {fault}", counted(number, "channel"));
            return Ok(None);
        }
        let (owner, membership, writer) = (&self.owner, self.membership.as_ref(), dialect.row_writer(relation, action));
        let (run, last, in_doubt) = (&*head.header.id, None, None);
        let committer = Committer { owner, membership, run, relation, action, writer, last, in_doubt };
        Ok(Some(Box::new(SqlChannel { connection, committer })))
    }

    pub fn confirm(&self, samples: &Records) -> Result<Acknowledgement> {
        let (name, written) = (&self.table.info.table.name, self.previous.as_ref().map_or(0, |head| head.written));
        let has_rows = |open: &mut D::Connection| self.table.has_rows(open, Relation::Target, written, samples);
        match self.owner.persist(|connection| connection.in_transaction(has_rows))? {
            true => self.acknowledgement(),
            false if self.table.options.post_sql.is_empty() => {
                Err(Error::new(lacks_rows(name)).with_recovery(Recovery::StartOver))
            }
            false => Err(error!(
                "the job's last run was killed after its post_sql, and {name} lacks its rows, which post_sql may have \
                 moved; to write them again, use --restart"
            )
            .with_kind(ErrorKind::CannotResume)),
        }
    }

    /// By the run so far, to this table.
    fn written(&self) -> u64 {
        self.owner.progress.as_ref().map_or(0, |progress| progress.written())
    }
}

fn lacks_rows(table: &str) -> String {
    format!("the target {table} lacks rows that it wrote, as if it was emptied or replaced since")
}
