//! Where a run's time went, and which setting would have saved some.

use std::time::{Duration, Instant};

use rowferry_core::Metrics;
use rowferry_core::json::members;
use serde::Serialize;
use serde_json::{Value, json};

/// In a shorter run, starting is most of the time.
const MIN_SECONDS_SHOWN: f64 = 3.0;
/// Of the run's time. What takes less is not worth a setting.
const LARGE_SHARE: f64 = 0.25;

/// Seconds on the clock. Without a sort, `reading` is only until the first row is written.
#[derive(Serialize)]
struct Phases {
    planning: f64,
    reading: f64,
    writing: f64,
    finishing: f64,
}

/// Seconds, summed over the threads.
#[derive(Serialize)]
struct Work {
    storage: f64,
    encoding: f64,
    sorting: f64,
    scanning: f64,
    comparing: f64,
    waiting_for_rows: f64,
    waiting_for_target: f64,
    waiting_for_replicas: f64,
    throttled: f64,
}

#[derive(Serialize)]
pub struct Timing {
    phases: Phases,
    work: Work,
    plugins: Vec<Value>,
    hints: Vec<&'static str>,
}

fn seconds_of(plugin: &Value) -> f64 {
    plugin["seconds"].as_f64().unwrap_or(0.0)
}

impl Timing {
    pub fn new(metrics: &Metrics, elapsed: Duration) -> Self {
        let (now, waits) = (Instant::now(), &metrics.waits);
        let [reading, writing, finishing] = [&metrics.reading_since, &metrics.writing_since, &metrics.writing_ended]
            .map(|since| since.get().map(|since| (now - *since).as_millis() as f64 / 1000.0));
        let finishing = finishing.unwrap_or(0.0);
        let writing = writing.unwrap_or(finishing);
        let (reading, all) = (reading.unwrap_or(writing), elapsed.as_millis() as f64 / 1000.0);
        let between = |earlier: f64, later: f64| ((earlier - later).max(0.0) * 1000.0).round() / 1000.0;
        let (planning, reading, writing) =
            (between(all, reading), between(reading, writing), between(writing, finishing));

        let plugins = metrics.plugins.get().map(|usages| usages.report()).unwrap_or_default();
        let in_readers: f64 = plugins.iter().filter(|plugin| plugin["kind"] == "reader").map(seconds_of).sum();
        let work = Work {
            storage: between(waits.source.seconds(), in_readers),
            encoding: waits.encoding.seconds(),
            sorting: waits.sorting.seconds(),
            scanning: waits.scan.seconds(),
            comparing: waits.comparing.seconds(),
            waiting_for_rows: waits.supply.seconds(),
            waiting_for_target: waits.target.seconds(),
            waiting_for_replicas: waits.replicas.seconds(),
            throttled: waits.throttled.seconds(),
        };
        let phases = Phases { planning, reading, writing, finishing };
        let timing = Self { phases, work, plugins, hints: Vec::new() };
        if all < MIN_SECONDS_SHOWN { timing } else { Self { hints: timing.find_hints(metrics, all), ..timing } }
    }

    fn find_hints(&self, metrics: &Metrics, all: f64) -> Vec<&'static str> {
        let (Phases { reading, writing, .. }, work) = (&self.phases, &self.work);
        let channels = work.waiting_for_rows + work.waiting_for_target + work.waiting_for_replicas + work.throttled;
        let readers = work.storage + work.encoding + work.sorting + self.plugins.iter().map(seconds_of).sum::<f64>();
        let while_writing = |seconds: f64| seconds / channels * writing > LARGE_SHARE * all;
        let reading = reading + if channels > 0.0 { writing * work.waiting_for_rows / channels } else { *writing };
        let while_reading = |seconds: f64| seconds / readers * reading > LARGE_SHARE * all;
        let in_scripts = self.plugins.iter().filter(|plugin| plugin["name"] == "script").map(seconds_of).sum();
        let is_mostly_unchanged = metrics.rows_unchanged.get() > metrics.rows_read.get() / 10 * 9;
        let (lagged, slow_source) = (while_writing(work.waiting_for_replicas), while_reading(work.storage));
        let (wants_channels, merged) = (metrics.wants_channels.get().is_some(), metrics.merge_passes.get() > 0);
        let wants_memory = metrics.wants_memory.get().is_some() && reading > LARGE_SHARE * all;
        let rewrote = is_mostly_unchanged && work.scanning == 0.0 && while_writing(work.waiting_for_target);
        let hints = [
            (while_writing(work.throttled), "the run was held back by settings.rows_per_second or bytes_per_second"),
            (lagged, "the run paused for its replicas; a larger max_lag would pause less"),
            (wants_channels, "the server still gained from the last channels; try more settings.channels"),
            (wants_memory, "memory had no room for a split on every core; more settings.memory reads faster"),
            (merged, "the sort had to merge its runs before writing; more settings.memory saves that"),
            (while_reading(work.sorting), "sorting was slow; put settings.spill_dir on a faster disk, or raise memory"),
            (slow_source, "the source was slow to give its rows; run nearer to it, or with more settings.memory"),
            (while_reading(in_scripts), "map is about ten times as fast as script"),
            (rewrote, "few rows had changed; if the table should hold only the source's rows, mode mirror is faster"),
        ];
        hints.into_iter().filter_map(|(applies, hint)| applies.then_some(hint)).collect()
    }

    /// For people. None for a short run.
    pub fn lines(&self, seconds: f64) -> Vec<String> {
        if seconds < MIN_SECONDS_SHOWN {
            return Vec::new();
        }
        let list = |parts: Vec<(String, f64)>| {
            let noticed = parts.into_iter().filter(|(_, seconds)| *seconds >= 0.05);
            Vec::from_iter(noticed.map(|(name, seconds)| format!("{name} {seconds:.1} s"))).join(", ")
        };
        let fields = |object: Value| {
            Vec::from_iter(
                members(&object).map(|(name, value)| (name.replace('_', " "), value.as_f64().unwrap_or(0.0))),
            )
        };
        let mut work = fields(json!(self.work));
        let name = |plugin: &Value| format!("plugin {}", plugin["name"].as_str().unwrap_or_default());
        work.splice(1..1, self.plugins.iter().map(|plugin| (name(plugin), seconds_of(plugin))));
        let times = [("time", list(fields(json!(self.phases)))), ("over all threads", list(work))].into_iter();
        let times = times.filter(|(_, list)| !list.is_empty()).map(|(label, list)| format!("{label}: {list}"));
        times.chain(self.hints.iter().map(|hint| format!("hint: {hint}"))).collect()
    }
}
