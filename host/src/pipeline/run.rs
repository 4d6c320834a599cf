//! Running a plan.
//!
//! One thread for each core takes splits through the plugins and encodes them. With a key, all
//! records are sorted before the first is written, and each channel takes one key range. Without
//! one, the channels draw on a queue while the readers fill it.

use std::ops::ControlFlow;
use std::sync::{Mutex, mpsc};
use std::time::Instant;

use super::Plan;
use super::budget::{Budget, Shares};
use super::feed::first;
use super::queue::Queue;
use crate::crew::{cores, lock};
use crate::error::{Result, error};
use crate::records::{RecordStream, Records};
use crate::sandbox::Writer;
use crate::sink::{Channel, Outcome};
use crate::sort::Sorter;
use crate::tally::Tally;

/// What a split's batches hold as they pass through the plugins, beside what its reader does.
const BYTES_IN_PLUGINS: usize = 16 << 20;

impl Plan {
    pub fn run(&self, tally: &Tally) -> Result<()> {
        if let Some(rows) = self.feed.rows_at_most() {
            tally.rows_at_most.get_or_init(|| rows);
        }
        tally.reading_since.get_or_init(Instant::now);
        let shares = Shares::of(self.settings.memory);
        if self.is_sorted() { self.run_sorted(&shares, tally) } else { self.run_streamed(&shares, tally) }?;
        check_books(self.feed.rows_expected(), tally)?;
        self.sink.finish()
    }

    fn run_sorted(&self, shares: &Shares, tally: &Tally) -> Result<()> {
        let stop = &self.feed.stop;
        let sorter = Sorter::new(shares.sorting, &self.settings.spill_dir, tally);
        self.encode_all(shares, tally, |records| sorter.add(records))?;
        let mut sorted = sorter.finish();
        if sorted.count() == 0 {
            return self.prepare_for_nothing();
        }

        let wanted = self.channels_worth_opening(Some(sorted.count() as u64)).min(shares.channels_for(sorted.widest()));
        sorted.fit_ranges_into(shares.merging, wanted, stop)?;
        let channels = self.start_writing(wanted, tally)?;
        let (ranges, bytes) = (sorted.ranges(channels.len()), shares.transaction_bytes(channels.len()));
        stop.each(channels.into_iter().zip(ranges), |(channel, mut range)| {
            self.write(channel, tally, || self.next_transaction(&mut range, bytes))
        })
    }

    fn run_streamed(&self, shares: &Shares, tally: &Tally) -> Result<()> {
        let (stop, budget) = (&self.feed.stop, &Budget::new(shares.queueing));
        let (sender, receiver) = mpsc::channel();
        let write_all = || {
            let mut queue = Queue::new(receiver, stop);
            let Some(width) = queue.peek()?.map(|record| record.bytes().len()) else {
                return self.prepare_for_nothing();
            };
            let wanted = self.channels_worth_opening(self.feed.rows_at_most()).min(shares.channels_for(width));
            let channels = self.start_writing(wanted, tally)?;
            let (queue, bytes) = (Mutex::new(queue), shares.transaction_bytes(channels.len()));
            stop.each(channels, |channel| {
                self.write(channel, tally, || self.next_transaction(&mut *lock(&queue), bytes))
            })
        };
        std::thread::scope(|scope| {
            scope.spawn(move || {
                stop.guard(|| {
                    self.encode_all(shares, tally, |records| {
                        let reservation = budget.reserve(records.bytes().len(), stop)?;
                        // The queue goes early only when writing has failed, which raises the stop.
                        drop(sender.send((records, reservation)));
                        Ok(())
                    })
                });
            });
            stop.guard(write_all);
        });
        stop.check()
    }

    /// Reads every split, on all cores, and hands on its records a batch at a time.
    fn encode_all(&self, shares: &Shares, tally: &Tally, deliver: impl Fn(Records) -> Result<()> + Sync) -> Result<()> {
        let (feed, budget) = (&self.feed, Budget::new(shares.reading));
        feed.stop.share(cores(), feed.splits.len(), |(): &mut (), index| {
            let _held = budget.reserve(feed.splits[index].memory.saturating_add(BYTES_IN_PLUGINS), &feed.stop)?;
            let split = index as u32;
            let here = |cause| feed.in_split(split, cause);
            let mut writer = Writer::open(&self.writer, split, feed.schema(), self.sink.table()).map_err(here)?;
            if writer.output != self.fitted {
                return Err(here(error!("the writer plugin gave other columns than when the run was planned")));
            }
            let _ended = feed.read(split, tally, |rows| {
                let mut rows = writer.fit(rows, tally).map_err(here)?;
                match first(std::mem::take(&mut rows.bad)) {
                    Some(bad) => Err(feed.reject(bad, tally)),
                    None => deliver(self.sink.encode(split, &rows)).map(ControlFlow::Continue),
                }
            })?;
            writer.close().map_err(here)
        })?;
        tally.reading_ended.get_or_init(Instant::now);
        feed.source.finish();
        Ok(())
    }

    fn prepare_for_nothing(&self) -> Result<()> {
        self.sink.allow_empty().and_then(|()| self.sink.prepare())
    }

    /// No more than there are transactions.
    fn channels_worth_opening(&self, rows: Option<u64>) -> usize {
        let transactions = rows.map_or(u64::MAX, |rows| rows.div_ceil(self.settings.transaction_rows as u64));
        transactions.clamp(1, self.settings.channels as u64) as usize
    }

    fn start_writing(&self, channels: usize, tally: &Tally) -> Result<Vec<Box<dyn Channel + '_>>> {
        self.feed.stop.check()?;
        self.sink.prepare()?;
        tally.writing_since.get_or_init(Instant::now);
        self.sink.open_channels(channels)
    }

    fn next_transaction(&self, records: &mut impl RecordStream, bytes: usize) -> Result<Option<Records>> {
        records.take(self.settings.transaction_rows, bytes.min(self.settings.transaction_size.0).max(1))
    }

    fn write(
        &self,
        mut channel: Box<dyn Channel + '_>,
        tally: &Tally,
        mut next: impl FnMut() -> Result<Option<Records>>,
    ) -> Result<()> {
        while let Some(records) = next()? {
            self.feed.stop.check()?;
            match channel.commit(&records, tally)? {
                Outcome::Committed { ignored } => {
                    tally.transactions.add(1);
                    tally.rows_ignored.add(ignored);
                    tally.rows_written.add(records.count() - ignored);
                }
                Outcome::Refused(bad) => return Err(self.feed.reject(bad, tally)),
            }
        }
        Ok(())
    }
}

/// Each stage has counted for itself, so a row that was lost or doubled between them shows here.
fn check_books(expected: Option<u64>, tally: &Tally) -> Result<()> {
    let (read, entered, settled) = (tally.rows_read.get(), tally.rows_in(), tally.rows_settled());
    let expected = expected.unwrap_or(read);
    if read == expected && entered == settled {
        return Ok(());
    }
    Err(error!(
        "the books do not balance: the source holds {expected} rows, {read} were read, {entered} went in \
         and {settled} are accounted for; do not trust the table, and please report this"
    ))
}
