//! A run's steps outside the transactions of its rows.
//!
//! Each step runs on one connection together with the record of it. A crash of the server ends that
//! connection, so the step is repeated, and is never recorded after its effect was lost.

use std::sync::OnceLock;
use std::time::Instant;

use super::MySqlSink;
use super::channel::MySqlChannel;
use super::connection::{Connection, Fault};
use super::evidence::{self, Evidence};
use super::link::Link;
use super::membership::Membership;
use super::presence::{CONTROL_SLOT, Locks, Presence};
use super::progress::{self, FINISHED, Head, PREPARING, Progress, Standing, WRITING};
use super::samples;
use super::settings::Mode;
use super::sql::TableName;
use super::staging::Staging;
use super::table::Table;
use crate::error::{Error, Remedy, Result, error};
use crate::ledger::{Chance, Completion, Memo, Past, Share};
use crate::records::Records;
use crate::sink::{Action, Channel, Claim, Sink};
use crate::tally::Tally;
use crate::units::{Timeout, counted};

pub struct MySqlClaim<'a> {
    pub sink: &'a MySqlSink,
    pub tally: &'a Tally,
    pub locks: Locks,
    /// None if there is no table for it.
    pub progress: Option<Progress>,
    /// If it is a worker's.
    pub membership: Option<Membership>,
    past: Option<Head>,
    /// The past run's complete shares.
    shares: Vec<Completion>,
    run: OnceLock<OpenRun>,
    _presence: Option<Presence>,
}

pub struct OpenRun {
    head: Head,
    pub staging: Option<Staging>,
}

impl OpenRun {
    pub fn id(&self) -> &str {
        &self.head.memo.id
    }

    /// Where its rows are written.
    pub fn table<'t>(&'t self, sink: &'t MySqlSink) -> &'t TableName {
        self.staging.as_ref().map_or(&sink.settings.table, |staging| &staging.new)
    }
}

impl<'a> MySqlClaim<'a> {
    /// Waits for the job's other owners on the one server of these `sinks`.
    pub fn appear(sinks: &[&MySqlSink], job: &str, share: Option<&Share>) -> Result<Presence> {
        let (sink, locks) =
            (sinks[0], sinks.iter().map(|sink| Locks::of(&sink.key_of(job, share.map(Share::place)))).collect());
        let rival = match sink.settings.mode.owns_table() {
            _ if share.is_some() => "another worker with this share".to_owned(),
            true => format!("another job that overwrites or mirrors {}", sink.settings.table),
            false => "another copy of this job".to_owned(),
        };
        Presence::take(&sink.connector, locks, &rival, &sink.stop)
    }

    /// The presence is None if the caller holds it.
    pub fn take(
        sink: &'a MySqlSink,
        job: &str,
        share: Option<&Share>,
        _presence: Option<Presence>,
        tally: &'a Tally,
    ) -> Result<(Self, Option<Past>)> {
        let (key, target) = (sink.key_of(job, share.map(Share::place)), &sink.settings.table);
        let locks = Locks::of(&key);
        let mut claim = Self {
            sink,
            tally,
            locks,
            progress: None,
            membership: None,
            past: None,
            shares: Vec::new(),
            run: OnceLock::new(),
            _presence,
        };

        let (progress, found) = Link::new(&claim, CONTROL_SLOT).persist(|connection| {
            claim.locks.evict_channels(connection)?;
            let Some(progress) = claim.open_progress(connection, &key)? else { return Ok((None, None)) };
            let found = progress.take_over(connection)?;
            progress.tidy(connection)?;
            if share.is_none() {
                claim.note_neighbours(connection, &progress)?;
            }
            Ok((Some(progress), found))
        })?;
        (claim.progress, claim.past) = (progress, found.as_ref().map(|found| found.head.clone()));
        claim.shares.extend(found.iter().flat_map(|found| &found.entries).filter_map(|entry| entry.complete.clone()));
        let obstacle = (!sink.table.has_transactions).then(|| format!("{target} is a view or has no transactions"));
        let mut past = found.map(|found| found.into_past(obstacle));
        if let Some(share) = share {
            past = claim.join(job, share, past)?;
        }
        Ok((claim, past))
    }

    /// The share's `past` is its own progress, which may have been tidied away since it was complete.
    fn join(&mut self, job: &str, share: &Share, past: Option<Past>) -> Result<Option<Past>> {
        let settings = &self.sink.settings;
        let name = self.check_divisible().map(|()| settings.state_table.as_ref())?.ok_or_else(undividable)?;
        let whole = || Progress::new(name, &self.sink.key_of(job, None), &settings.table);
        let (membership, books) =
            Link::new(self, CONTROL_SLOT).persist(|connection| Membership::join(connection, whole(), share))?;
        let (memo, seen_at) = (membership.head.memo.clone(), Instant::now());
        let days = Chance::fresh().started_at.saturating_sub(memo.chance.started_at) / 86_400;
        if past.is_none() && books.is_none() && days >= u64::from(progress::UNFINISHED_DAYS) {
            return Err(error!(
                "the plan is {days} days old, so the record of this share's rows may have been deleted; remove the \
                 run's rows, and then use `rowferry plan --restart`"
            ));
        }
        self.membership = Some(membership);
        let complete = |books| Past {
            memo,
            books: Some(books),
            entries: Vec::new(),
            idle: Default::default(),
            seen_at,
            obstacle: None,
        };
        Ok(past.or_else(|| books.map(complete)))
    }

    fn open_progress(&self, connection: &mut Connection, key: &str) -> Result<Option<Progress>, Fault> {
        let Some(name) = &self.sink.settings.state_table else { return Ok(None) };
        let mut standing = progress::standing(connection, name)?;
        if matches!(standing, Standing::Missing) {
            standing = match connection.run(progress::definition(name)) {
                Err(fault @ Fault::Refused(_)) if !fault.is_outage() => Standing::Unusable(fault.to_string()),
                created => created.and_then(|_| progress::standing(connection, name))?,
            };
        }
        let why = match standing {
            Standing::Usable => return Ok(Some(Progress::new(name, key, &self.sink.settings.table))),
            Standing::Missing => "it is not there".to_owned(),
            Standing::Unusable(why) => why,
        };
        log::warn!(
            "this run cannot resume if it fails, since it cannot keep its progress in {name}: {why}; \
             `rowferry check` prints that table for a DBA, and settings.state_table names another"
        );
        Ok(None)
    }

    /// An edit makes a job another one, which knows nothing of the rows that it wrote before.
    fn note_neighbours(&self, connection: &mut Connection, progress: &Progress) -> Result<(), Fault> {
        if self.sink.starts_clean() || self.sink.absorbs_repeats() {
            return Ok(());
        }
        for key in progress.unfinished_neighbours(connection)? {
            if !Locks::of(&key).has_owner(connection)? {
                log::warn!(
                    "another job ({key}) has left an unfinished run in {}; if that was this job before an edit, \
                     its rows are now added a second time",
                    self.sink.settings.table
                );
            }
        }
        Ok(())
    }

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
        let (sink, staging) = (self.sink, self.staging(&head.memo));
        if self.progress.is_some() && sink.table.has_transactions {
            self.tally.can_resume.get_or_init(|| ());
        }
        self.run.get_or_init(|| OpenRun { head, staging })
    }

    fn run(&self) -> Result<&OpenRun> {
        self.run.get().ok_or_else(|| error!("the run has not begun; please report this"))
    }

    fn staging(&self, memo: &Memo) -> Option<Staging> {
        (self.sink.settings.mode == Mode::Overwrite).then(|| Staging::new(&self.sink.settings.table, &memo.id))
    }

    fn set_status(&self, connection: &mut Connection, status: &str, head: &Head) -> Result<(), Fault> {
        let Some(progress) = &self.progress else { return Ok(()) };
        if let Some(own) = self.sink.progress_of_slice(&head.memo.job).filter(|_| status != WRITING) {
            // Only the table's owner may write it.
            progress.status(connection, &head.memo.id)?;
            own.take_over(connection).and_then(|_| own.set(connection, status, head))?;
        }
        progress.set(connection, status, head)
    }

    fn has_status(&self, connection: &mut Connection, status: &str, run: &str) -> Result<bool, Fault> {
        Ok(self.progress.as_ref().map(|progress| progress.status(connection, run)).transpose()?.as_deref()
            == Some(status))
    }

    fn check_all_kept(&self, connection: &mut Connection, run: &OpenRun) -> Result<(), Fault> {
        self.progress.iter().try_for_each(|progress| progress.check_all_kept(connection, run.id()))
    }

    /// Runs `pre_sql` or `post_sql` as a client would, and then makes the connection ours.
    fn run_script(&self, connection: &mut Connection, key: &str, statements: &[String]) -> Result<(), Fault> {
        let settings = &self.sink.settings;
        let usual_timeout = std::mem::replace(&mut connection.timeout, (settings.sql_timeout, "sql_timeout"));
        for (index, statement) in statements.iter().enumerate() {
            let started = Instant::now();
            let Err(fault) = connection.run(statement) else { continue };
            if fault.is_outage() && started.elapsed() < settings.sql_timeout.0 {
                return Err(fault);
            }
            if connection.is_lost() {
                self.end_statement();
            }
            let cause = error!("{key} failed: {fault}").at_setting(format!("{key}[{index}]"));
            return Err(Fault::Final(settings.section.locate(cause)));
        }
        connection.commit()?;
        connection.timeout = usual_timeout;
        connection.run("UNLOCK TABLES")?;
        self.sink.session.apply(connection)
    }

    /// A statement outlives its connection, and a DELETE that we gave up on must not land later.
    fn end_statement(&self) {
        let connection = self.sink.connector.with_limits(Timeout::seconds(2), &Default::default()).connect();
        if let Err(fault) = connection.and_then(|mut killer| self.locks.evict(&mut killer, [CONTROL_SLOT].into_iter()))
        {
            log::warn!("the statement may still be running on the server: {fault}");
        }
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
    fn doubt(&self, connection: &mut Connection, head: &Head, rows: &Evidence<'_>) -> Result<Option<String>, Fault> {
        let target = &self.sink.settings.table;
        let (table, mark) = match self.staging(&head.memo) {
            Some(staging) if staging.is_swapped(connection)? => (target.clone(), head.mark.clone()),
            Some(staging) if !Table::exists(connection, &staging.new)? => {
                return Ok(Some(format!("its staging table {} is gone", staging.new)));
            }
            Some(staging) => (staging.new.clone(), staging.definition(connection)?),
            None => (target.clone(), evidence::birth(connection, target)?),
        };
        let starts_over = self.sink.starts_clean() || self.sink.absorbs_repeats();
        let is_another = mark != head.mark;
        // A share that starts over would keep its plan's mark, so `finish` judges that.
        Ok(if is_another && starts_over && (self.membership.is_none() || self.staging(&head.memo).is_some()) {
            Some(format!("the target {target} was altered or replaced since"))
        } else if !rows.is_in(connection, &table, is_another)?
            || !samples::are_in(self.sink, connection, &table, &self.shares, is_another)?
        {
            Some(format!("the target {table} lacks rows that it wrote, as if it was emptied or replaced since"))
        } else {
            None
        })
    }
}

fn undividable() -> Error {
    error!("workers need a progress table, and a target with transactions; `rowferry check` tells what is lacking")
}

impl Claim for MySqlClaim<'_> {
    fn check_divisible(&self) -> Result<()> {
        if let Some(why) = self.sink.ordered_because {
            return Err(error!(
                "the job keeps its source's order, since {why}, and workers cannot; use `rowferry run`"
            ));
        }
        if self.progress.is_some() && self.sink.table.has_transactions { Ok(()) } else { Err(undividable()) }
    }

    fn begin(&self, memo: &Memo) -> Result<()> {
        let (settings, staging) = (&self.sink.settings, self.staging(memo));
        let mut head = Head { memo: memo.clone(), mark: String::new(), books: None };
        if let Some(membership) = &self.membership {
            (head.mark, head.memo.snapshot) = (membership.head.mark.clone(), None);
            Link::new(self, CONTROL_SLOT).persist(|connection| {
                self.check_columns(connection).and_then(|()| self.set_status(connection, WRITING, &head))
            })?;
            self.open(head);
            return Ok(());
        }
        // Or a table that `pre_sql` has emptied would stay so for the whole pause.
        if self.sink.prepares_table() {
            self.tally.waits.replicas.time(|| self.sink.replicas.wait())?;
        }
        // Without it, a run still resumes as long as its source stands still.
        head.memo.snapshot.take_if(|snapshot| snapshot.to_string().len() > self.sink.session.max_packet_bytes / 2);
        Link::new(self, CONTROL_SLOT).persist(|connection| self.set_status(connection, PREPARING, &head))?;
        Link::for_script(self).persist(|connection| {
            if self.has_status(connection, WRITING, &memo.id)? {
                return Ok(());
            }
            self.run_script(connection, "pre_sql", &settings.pre_sql)?;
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
        let head = self.past.clone().ok_or_else(|| error!("there is no run to resume; please report this"))?;
        let rows = Evidence { sink: self.sink, written, samples };
        let mut link = Link::new(self, CONTROL_SLOT);
        // On a shard that was closed before the others, `post_sql` may have done anything to the rows.
        if head.books.is_none()
            && let Some(why) = link.persist(|connection| self.doubt(connection, &head, &rows))?
        {
            return Err(Error::new(why).with_remedy(Remedy::StartOver));
        }
        let (table, earlier) = (self.open(head).table(self.sink), Vec::from_iter(samples.iter()));
        self.membership.iter().try_for_each(|membership| {
            link.persist(|connection| membership.samples.draw(self.sink, connection, table, &earlier))
        })
    }

    fn open_channel(&self, _: usize, number: usize, action: Action) -> Result<Option<Box<dyn Channel + '_>>> {
        let sink = self.sink;
        sink.slower_because.iter().for_each(|why| sink.say_slower(why));
        if number > 0 && (sink.session.logs_statements || !sink.table.has_transactions || sink.keeps_order()) {
            return Ok(None);
        }
        let mut link = Link::new(self, CONTROL_SLOT + 1 + number);
        // Any other fault comes again with the first transaction, which knows what to retry.
        if let Some(fault) = link.connection().err().filter(|fault| number > 0 && fault.is_too_many_connections()) {
            log::warn!("going on with {}: {fault}", counted(number, "channel"));
            return Ok(None);
        }
        Ok(Some(Box::new(MySqlChannel::new(self, self.run()?, action, link))))
    }

    fn finish(&self) -> Result<()> {
        self.hand_over().and_then(|()| self.close()).and_then(|()| self.clean_up())
    }
}

/// The steps that end a run. Each may have been done already, by an earlier process.
impl MySqlClaim<'_> {
    fn unless_finished(
        &self,
        mut link: Link<'_>,
        mut step: impl FnMut(&mut Connection, &OpenRun) -> Result<(), Fault>,
    ) -> Result<()> {
        let run = self.run()?;
        link.persist(|connection| match self.has_status(connection, FINISHED, run.id())? {
            true => Ok(()),
            false => self.check_all_kept(connection, run).and_then(|()| step(connection, run)),
        })
    }

    pub fn check_complete(&self) -> Result<()> {
        self.unless_finished(Link::new(self, CONTROL_SLOT), |_, _| Ok(()))
    }

    /// Gives the rows to the table's readers, or a share's to its run.
    pub fn hand_over(&self) -> Result<()> {
        if let Some(membership) = &self.membership {
            let books = serde_json::to_value(self.tally).map_err(Error::new)?;
            return self.unless_finished(Link::new(self, CONTROL_SLOT), |connection, _| {
                let found = self.progress.as_ref().map(|progress| progress.own_entries(connection)).transpose()?;
                membership.complete(connection, books.clone(), found.iter().flatten().map(|entry| entry.written).sum())
            });
        }
        let (sink, Some(staging)) = (self.sink, &self.run()?.staging) else { return Ok(()) };
        if self.tally.rows_written.get() == 0 {
            sink.allow_empty()?;
        }
        self.unless_finished(Link::new(self, CONTROL_SLOT), |connection, run| {
            staging.swap(connection, &run.head.mark, sink.settings.swap_timeout, &sink.stop)
        })
    }

    pub fn close(&self) -> Result<()> {
        let mut head = Head { books: serde_json::to_value(self.tally).ok(), ..self.run()?.head.clone() };
        head.memo.snapshot = None;
        let closed = self.unless_finished(Link::for_script(self), |connection, _| {
            self.run_script(
                connection,
                "post_sql",
                if self.membership.is_some() { &[] } else { &self.sink.settings.post_sql },
            )?;
            self.set_status(connection, FINISHED, &head)
        });
        closed.map_err(|cause| match cause.remedy() {
            None => error!("{cause}; every row had been written"),
            Some(_) => cause,
        })
    }

    pub fn clean_up(&self) -> Result<()> {
        let run = self.run()?;
        self.tally.finished.get_or_init(|| ());
        let mut link = Link::new(self, CONTROL_SLOT);
        run.staging
            .iter()
            .filter(|_| self.membership.is_none())
            .try_for_each(|staging| link.persist(|connection| staging.drop_old(connection)))?;
        // No failure, since a retry would be a new run. That run forgets them too.
        let forget = |progress: &Progress| progress.forget_entries(link.connection()?, run.id());
        if let Some(Err(fault)) = self.progress.as_ref().map(forget) {
            log::debug!("the finished run's entries stay: {fault}");
        }
        Ok(())
    }
}
