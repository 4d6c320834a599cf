//! How many channels write at once, and how many rows a transaction has.
//!
//! Past some number, more connections only contend. That number depends on the server and on what else
//! it is doing, so it is found by trying: the channels double while that pays, and from then on
//! twice and half as many are tried in turn now and then. A transaction is sized to take about two
//! seconds at most, so that it holds no lock and no replica for long.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use rowferry_core::tasks::POLL;
use rowferry_core::{CancelToken, Result, lock};

const FIRST_CHANNELS: usize = 4;
/// A window is this many transactions for each channel.
const WINDOW_ROUNDS: usize = 2;
const MIN_WINDOW: usize = 6;
const WINDOWS_BETWEEN_TRIALS: u32 = 6;
/// More channels must gain this much, and fewer may cost this little. Between them lies the noise.
const GAIN: f64 = 1.12;
const LOSS: f64 = 0.97;
const TRANSACTION_TIME: Duration = Duration::from_secs(2);
const MIN_TRANSACTION_ROWS: usize = 500;

/// The search for the best number of channels.
#[derive(Debug)]
struct Search {
    channels: usize,
    most: usize,
    /// During a trial: the number before it, and its rate.
    before: Option<(usize, f64)>,
    tries_more: bool,
    windows_to_wait: u32,
}

impl Search {
    fn new(most: usize) -> Self {
        Self { channels: FIRST_CHANNELS.min(most), most, before: None, tries_more: true, windows_to_wait: 0 }
    }

    /// Takes the rate of a window at the present number.
    fn step(&mut self, rate: f64) {
        // So few channels spare the server little, and one stall on them leaves it idle.
        let must_gain = self.tries_more || self.channels < FIRST_CHANNELS;
        let has_failed = |&(_, old): &(usize, f64)| rate < old * if must_gain { GAIN } else { LOSS };
        if let Some((channels, _)) = self.before.take().filter(has_failed) {
            self.channels = channels;
            return self.turn_round();
        }
        if self.windows_to_wait > 0 {
            self.windows_to_wait -= 1;
            return;
        }
        match if self.tries_more { (2 * self.channels).min(self.most) } else { self.channels.div_ceil(2) } {
            same if same == self.channels => self.turn_round(),
            next => self.before = Some((std::mem::replace(&mut self.channels, next), rate)),
        }
    }

    fn turn_round(&mut self) {
        (self.tries_more, self.windows_to_wait) = (!self.tries_more, WINDOWS_BETWEEN_TRIALS);
    }
}

#[derive(Default)]
struct Window {
    /// Counts the changes, so that a transaction which began before one is left out.
    number: u64,
    transactions: usize,
    rows: usize,
    time: Duration,
}

struct State {
    search: Search,
    active: usize,
    window: Window,
    rows: usize,
}

pub struct AdaptiveConcurrency {
    adapts: bool,
    most_rows: usize,
    state: Mutex<State>,
    changed: Condvar,
}

/// The right to run one transaction after another.
pub struct Permit<'a> {
    concurrency: &'a AdaptiveConcurrency,
    window: u64,
    is_held: bool,
}

impl AdaptiveConcurrency {
    pub fn new(most_channels: usize, most_rows: usize, adapts: bool) -> Self {
        let search = Search::new(most_channels);
        let search = Search { channels: if adapts { search.channels } else { most_channels }, ..search };
        let state = State { search, active: 0, window: Window::default(), rows: most_rows };
        Self { adapts, most_rows, state: state.into(), changed: Condvar::new() }
    }

    pub fn permit(&self) -> Permit<'_> {
        Permit { concurrency: self, window: 0, is_held: false }
    }

    /// The server takes no more than so many.
    pub fn cap(&self, channels: usize) {
        let search = &mut lock(&self.state).search;
        search.most = search.most.min(channels);
        (search.channels, search.before) = (search.channels.min(search.most), None);
    }

    pub fn has_grown(&self) -> bool {
        self.adapts && self.channels() > FIRST_CHANNELS
    }

    /// The number that it has last found best.
    pub fn channels(&self) -> usize {
        let search = &lock(&self.state).search;
        search.before.map_or(search.channels, |(channels, _)| channels)
    }
}

impl Permit<'_> {
    /// Waits while too many others write. Gives the rows that the next transaction may have.
    pub fn acquire(&mut self, cancel: &CancelToken) -> Result<usize> {
        let mut state = lock(&self.concurrency.state);
        state.active -= usize::from(std::mem::take(&mut self.is_held));
        while state.active >= state.search.channels {
            cancel.check()?;
            (state, _) = self.concurrency.changed.wait_timeout(state, POLL).unwrap_or_else(PoisonError::into_inner);
        }
        state.active += 1;
        (self.is_held, self.window) = (true, state.window.number);
        Ok(state.rows)
    }

    /// `turn` is all the time since it took its turn, and `commit` the part of it that the target took.
    pub fn report(&self, rows: usize, turn: Duration, commit: Duration) {
        let (concurrency, state) = (self.concurrency, &mut *lock(&self.concurrency.state));
        if !concurrency.adapts {
            return;
        }
        let fitting = (rows as f64 * TRANSACTION_TIME.div_duration_f64(commit)) as usize;
        // By no more than half at a time, so that one stall does not count for much.
        state.rows = fitting
            .clamp(state.rows / 2, state.rows.saturating_mul(2))
            .max(MIN_TRANSACTION_ROWS)
            .min(concurrency.most_rows);

        let State { search, window, .. } = state;
        if self.window == window.number {
            (window.transactions, window.rows, window.time) =
                (window.transactions + 1, window.rows + rows, window.time + turn);
        }
        if window.transactions >= (WINDOW_ROUNDS * search.channels).max(MIN_WINDOW) {
            let (channels, rate) =
                (search.channels, (search.channels * window.rows) as f64 / window.time.as_secs_f64());
            search.step(rate);
            if search.channels != channels {
                tracing::debug!("{channels} channels wrote {rate:.0} rows/s; going on with {}", search.channels);
            }
            *window = Window { number: window.number + u64::from(search.channels != channels), ..Window::default() };
            concurrency.changed.notify_all();
        }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        lock(&self.concurrency.state).active -= usize::from(self.is_held);
        self.concurrency.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The mean rate, as a share of the best, on a server that gains up to `cores` channels and loses after.
    fn efficiency(search: &mut Search, cores: usize, random: &mut fastrand::Rng) -> f64 {
        let rate = |channels: usize| channels.min(cores) as f64 / (1.0 + 0.02 * channels.saturating_sub(cores) as f64);
        let best = (1..=search.most).map(rate).fold(0.0, f64::max);
        let window = |_| {
            let share = rate(search.channels) / best;
            search.step(share * (0.95 + 0.1 * random.f64()));
            assert!((1..=search.most).contains(&search.channels));
            share
        };
        (0..200).map(window).sum::<f64>() / 200.0
    }

    #[test]
    fn it_finds_what_the_server_can_take_and_follows_a_change() {
        for seed in 0..50 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let mut search = Search::new(random.usize(1..=64));
            for cores in [2, 32, 1, 8] {
                let share = efficiency(&mut search, cores, random);
                assert!(share > 0.8, "seed {seed}, {cores} cores: {share} with {search:?}");
            }
        }
    }

    #[test]
    fn it_goes_below_the_first_number_only_for_a_gain() {
        let settles_at = |rate: fn(usize) -> f64| {
            let mut search = Search::new(8);
            (0..100).for_each(|_| search.step(rate(search.channels)));
            search.before.map_or(search.channels, |(channels, _)| channels)
        };
        assert_eq!(settles_at(|_| 1.0), FIRST_CHANNELS);
        assert_eq!(settles_at(|channels| 1.0 / channels as f64), 1);
    }

    #[test]
    fn slow_transactions_shrink_and_quick_ones_grow_back() {
        let (concurrency, cancel) = (AdaptiveConcurrency::new(1, 10_000, true), CancelToken::default());
        let mut permit = concurrency.permit();
        let mut settle = |rows_per_second: f64| {
            let turn = |_| {
                let rows = permit.acquire(&cancel).unwrap();
                let time = Duration::from_secs_f64(rows as f64 / rows_per_second);
                permit.report(rows, time, time);
                rows
            };
            Vec::from_iter((0..10).map(turn))[9]
        };
        assert_eq!([1024.0, 1.0, 1e6].map(&mut settle), [2048, MIN_TRANSACTION_ROWS, 10_000]);
    }
}
