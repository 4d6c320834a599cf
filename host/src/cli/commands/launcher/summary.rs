//! The block that ends a successful DataX job. Scripts parse it, so its layout is DataX's to the byte.

use std::io::{BufRead, BufReader};
use std::time::{SystemTime, UNIX_EPOCH};

use rowferry_columns::Timestamp;
use rowferry_core::metrics::plugins::Kind;
use rowferry_core::{Metrics, Settings};
use serde::Deserialize;

/// As many as DataX logs.
const DIRTY_ROWS_SHOWN: usize = 10;

pub fn block(settings: &Settings, has_steps: bool, metrics: &Metrics, start: SystemTime, end: SystemTime) -> String {
    let clock = |time: SystemTime| {
        let seconds = time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs() as i64);
        let offset = settings.zone().map_or(0, |zone| zone.offset_at_instant(seconds));
        let mut text = String::new();
        Timestamp { seconds: seconds + i64::from(offset), nanos: 0 }.write_text(&mut text);
        text
    };
    let seconds = end.duration_since(start).unwrap_or_default().as_secs();
    let (filtered, per_second) = (metrics.rows_filtered.get(), |count: u64| count / seconds.max(1));
    let read = metrics.rows_read.get().saturating_sub(filtered);
    let mut lines = vec![
        ("任务启动时刻", clock(start)),
        ("任务结束时刻", clock(end)),
        ("任务总计耗时", format!("{seconds}s")),
        ("任务平均流量", format!("{}/s", size(per_second(metrics.bytes_read.get())))),
        ("记录写入速度", format!("{}rec/s", per_second(read))),
        ("读出记录总数", read.to_string()),
        ("读写失败总数", metrics.rows_rejected.get().to_string()),
    ];
    let (failed, passed) = in_steps(metrics);
    if has_steps && failed + passed > 0 {
        let labels = ["Transformer成功记录总数", "Transformer失败记录总数", "Transformer过滤记录总数"];
        lines.extend(labels.into_iter().zip([passed, failed, filtered].map(|count| count.to_string())));
    }
    lines.iter().fold("\n".to_owned(), |block, (label, value)| block + &format!("{label:<26}: {value:>19}\n"))
}

/// The rows that failed in DataX's transformers, and those that passed them or were filtered.
fn in_steps(metrics: &Metrics) -> (u64, u64) {
    let (mut before, mut failed) = (0, 0);
    for (stage, label, count) in metrics.rejects_by_cause() {
        match stage {
            Kind::Transformer if label.starts_with("dx_") => failed += count,
            Kind::Transformer if label != "reading" => {}
            _ => before += count,
        }
    }
    (failed, metrics.rows_read.get().saturating_sub(before + failed))
}

fn size(bytes: u64) -> String {
    let unit = ["KB", "MB", "GB", "TB"].into_iter().zip([10, 20, 30, 40]).rfind(|(_, shift)| bytes >> shift > 0);
    unit.map_or(format!("{bytes}B"), |(unit, shift)| format!("{:.2}{unit}", bytes as f64 / (1u64 << shift) as f64))
}

pub fn log_dirty_rows(metrics: &Metrics) {
    #[derive(Deserialize)]
    struct Reject {
        source: String,
        row: u64,
        column: Option<String>,
        reason: String,
    }
    // A pipe or a device has nothing to read back.
    let path = metrics.reject_file.get().filter(|path| std::fs::metadata(path).is_ok_and(|file| file.is_file()));
    let Some(file) = path.and_then(|path| std::fs::File::open(path).ok()) else { return };
    let lines = BufReader::new(file).lines().map_while(Result::ok).take(DIRTY_ROWS_SHOWN);
    for Reject { source, row, column, reason } in lines.filter_map(|line| serde_json::from_str(&line).ok()) {
        let column = column.map(|name| format!(", column {name}")).unwrap_or_default();
        tracing::warn!("dirty: {source}, row {row}{column}: {reason}");
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_block_is_laid_out_as_by_datax() {
        let settings = Settings { time_zone: "GMT+8".to_owned(), ..Settings::default() };
        let metrics = Metrics::default();
        metrics.rows_read.add(26_000);
        metrics.bytes_read.add(13 * 256_440);
        let start = UNIX_EPOCH + Duration::from_secs(1_709_296_929);
        let expected = "
任务启动时刻                    : 2024-03-01 20:42:09
任务结束时刻                    : 2024-03-01 20:42:22
任务总计耗时                    :                 13s
任务平均流量                    :          250.43KB/s
记录写入速度                    :           2000rec/s
读出记录总数                    :               26000
读写失败总数                    :                   0
";
        assert_eq!(block(&settings, false, &metrics, start, start + Duration::from_millis(13_400)), expected);
        assert_eq!([1023, 1 << 20, 3 << 49].map(size), ["1023B", "1.00MB", "1536.00TB"]);
    }
}
