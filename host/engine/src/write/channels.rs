//! Takes records to the sink's channels, in transactions.
//!
//! Sorted records are cut into more key ranges than there are channels. A channel takes the next
//! range when it has finished its last, so all end at about the same time however many write.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use rowferry_core::connector::{Action, Channel, Lease};
use rowferry_core::rows::{Record, RecordStream, Records, shard_prefix};
use rowferry_core::sort::{Merge, Sorted};
use rowferry_core::{CancelToken, Metrics, Result, Settings, lock};

use super::adaptive_concurrency::AdaptiveConcurrency;
use super::queue::Queue;
use crate::input::memory::MemoryBudget;
use crate::input::throttle::Throttle;

const RANGES_PER_CHANNEL: usize = 4;
/// A range's last transaction is short, so there should be some before it.
const MIN_TRANSACTIONS_PER_RANGE: usize = 3;
/// Updates are scattered, so each may wait for its page to be read. On several channels those waits overlap.
const UPDATES_WORTH_A_CHANNEL: usize = 1000;

/// Gives at most about so many rows and bytes.
type Supply<'a> = Box<dyn FnMut(usize, usize) -> Result<Option<Records>> + Send + 'a>;

/// Commits one transaction. It may keep a key from one to the next of a range.
pub type Commit<'a> = &'a (dyn Fn(&mut dyn Channel, &Records, &mut Vec<u8>) -> Result<()> + Sync);

pub struct ChannelPool<'a> {
    pub lease: &'a dyn Lease,
    pub shards: Option<usize>,
    /// Then a shift of its values goes best on one channel, in order.
    pub has_second_key: bool,
    pub settings: &'a Settings,
    pub budget: &'a MemoryBudget,
    pub throttle: Throttle,
    pub metrics: &'a Metrics,
    pub cancel: &'a CancelToken,
}

/// The channels of one shard.
struct ChannelGroup {
    shard: usize,
    action: Action,
    channels: usize,
    transaction_bytes: usize,
}

struct InTurn<'a>(std::slice::Iter<'a, Record<'a>>);

impl RecordStream for InTurn<'_> {
    fn next(&mut self) -> Result<Option<Record<'_>>> {
        Ok(self.0.next().copied())
    }
}

impl ChannelPool<'_> {
    /// Does the merging that has to be done before writing, which so comes as late as it can.
    pub fn prepare(&self, sorted: &mut Sorted<'_>, action: Action) -> Result<()> {
        let channels = self.channels(Some(sorted.count() as u64), sorted.widest(), action);
        sorted.fit_ranges_into(self.budget.merging, channels, self.cancel)
    }

    pub fn write_sorted(&self, sorted: &Sorted<'_>, action: Action, commit: Commit<'_>) -> Result<()> {
        if sorted.count() == 0 {
            return Ok(());
        }
        self.metrics.writing_since.get_or_init(Instant::now);
        let all = self.channels(Some(sorted.count() as u64), sorted.widest(), action);
        let shards = self.shards.unwrap_or(1);
        let (channels, transaction_bytes) = ((all / shards).max(1), self.budget.transaction_bytes(all));
        let transactions = sorted.count() / shards / self.most_rows();
        let ranges = (transactions / MIN_TRANSACTIONS_PER_RANGE).clamp(channels, RANGES_PER_CHANNEL * channels);
        self.cancel.distribute(all / channels, shards, |(): &mut (), shard| {
            let supplies = self
                .ranges(sorted, shard, ranges)
                .into_iter()
                .map(|mut range| -> Supply<'_> { Box::new(move |rows, bytes| range.take(rows, bytes)) });
            self.drain(&ChannelGroup { shard, action, channels, transaction_bytes }, supplies.collect(), commit)
        })
    }

    /// Cuts a shard's records into at most so many.
    pub fn ranges<'s>(&self, sorted: &'s Sorted<'_>, shard: usize, ranges: usize) -> Vec<Merge<'s>> {
        let [start, end] = [shard, shard + 1].map(shard_prefix);
        match self.shards {
            Some(_) => sorted.ranges(&start, Some(&end), ranges),
            None => sorted.ranges(&[], None, ranges),
        }
    }

    /// On one channel, in the order given.
    pub fn write_in_turn(&self, shard: usize, rows: &[Record<'_>], action: Action, commit: Commit<'_>) -> Result<()> {
        let mut rows = InTurn(rows.iter());
        let group = ChannelGroup { shard, action, channels: 1, transaction_bytes: self.budget.transaction_bytes(1) };
        self.drain(&group, vec![Box::new(move |count, bytes| rows.take(count, bytes))], commit)
    }

    /// `width` is that of the first record.
    pub fn write_streamed(&self, queue: Queue<'_>, rows: Option<u64>, width: usize, commit: Commit<'_>) -> Result<()> {
        self.metrics.writing_since.get_or_init(Instant::now);
        let (queue, channels) = (&Mutex::new(queue), self.channels(rows, width, Action::Write));
        let supplies = (0..channels).map(|_| -> Supply<'_> { Box::new(|rows, bytes| lock(queue).take(rows, bytes)) });
        let group = ChannelGroup {
            shard: 0,
            action: Action::Write,
            channels,
            transaction_bytes: self.budget.transaction_bytes(channels),
        };
        self.drain(&group, supplies.collect(), commit)
    }

    fn most_rows(&self) -> usize {
        self.settings.transaction_rows.min(self.throttle.rows)
    }

    /// No more than there are transactions, or than memory can hold the `widest` record for.
    fn channels(&self, rows: Option<u64>, widest: usize, action: Action) -> usize {
        let is_scattered = action == Action::Update && !self.has_second_key;
        let rows_each = self.most_rows().min(if is_scattered { UPDATES_WORTH_A_CHANNEL } else { usize::MAX });
        let transactions = rows.map_or(u64::MAX, |rows| rows.div_ceil(rows_each as u64));
        (transactions.clamp(1, self.settings.channels as u64) as usize).min(self.budget.channels_for(widest))
    }

    fn drain(&self, group: &ChannelGroup, supplies: Vec<Supply<'_>>, commit: Commit<'_>) -> Result<()> {
        let concurrency = AdaptiveConcurrency::new(group.channels, self.most_rows(), self.settings.adapt);
        let bytes = group.transaction_bytes.min(self.settings.transaction_size.0).min(self.throttle.bytes).max(1);
        let (threads, supplies) = (group.channels.min(supplies.len()), Mutex::new(supplies.into_iter()));
        // One at a time, so that a server's limit on connections is met once.
        let (opened, used) = (Mutex::new(Some(0)), AtomicUsize::new(0));
        let open = || {
            let mut opened = lock(&opened);
            let Some(number) = opened.filter(|_| lock(&supplies).len() > 0) else { return Ok(None) };
            let channel = self.lease.open_channel(group.shard, number, group.action)?;
            *opened = channel.is_some().then_some(number + 1);
            if channel.is_none() {
                concurrency.cap(number);
            }
            used.fetch_add(channel.is_some().into(), Relaxed);
            Ok::<_, rowferry_core::error::Error>(channel)
        };
        self.cancel.each(0..threads, |_| {
            let mut permit = concurrency.permit();
            let mut rows = permit.acquire(self.cancel)?;
            let Some(mut channel) = open()? else { return Ok(()) };
            while let Some(mut supply) = { lock(&supplies).next() } {
                let (mut last_key, mut started) = (Vec::new(), Instant::now());
                while let Some(records) = self.metrics.waits.supply.time(|| supply(rows, bytes))? {
                    self.throttle.admit(records.count(), records.bytes().len(), self.metrics, self.cancel)?;
                    self.metrics.waits.replicas.time(|| channel.wait_for_room())?;
                    self.cancel.check()?;
                    let sent = Instant::now();
                    self.metrics.waits.target.time(|| commit(&mut *channel, &records, &mut last_key))?;
                    permit.report(records.count(), started.elapsed(), sent.elapsed());
                    drop(records);
                    (rows, started) = (permit.acquire(self.cancel)?, Instant::now());
                }
            }
            Ok(())
        })?;
        if concurrency.channels() == self.settings.channels && concurrency.has_grown() {
            self.metrics.wants_channels.get_or_init(|| ());
        }
        self.metrics.channels.raise_to(concurrency.channels().min(used.load(Relaxed)));
        Ok(())
    }
}
