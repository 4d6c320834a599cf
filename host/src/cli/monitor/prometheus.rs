//! A run's counts and times for Prometheus, for as long as the process lives.

use std::sync::Arc;
use std::time::Instant;

use rowferry_core::json::members;
use rowferry_core::logging::in_current_span;
use rowferry_core::metrics::LiveMetrics;
use serde_json::Value;
use tiny_http::{Header, Response, Server};

use super::report::Report;

const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
/// Numbers in the report that are no counts.
const NOT_COUNTERS: [&str; 4] = ["version", "exit_code", "seconds", "channels"];

/// An address that is taken, as by another job with the same site file, is no reason to move no rows.
pub fn serve(address: &str, job: &str, live: &Arc<LiveMetrics>, started: Instant) {
    let server = match Server::http(address) {
        Ok(server) => server,
        Err(cause) => return tracing::warn!("there are no metrics, since {address} cannot be listened on: {cause}"),
    };
    tracing::info!("metrics are at http://{}/metrics", server.server_addr());
    let (job, live) = (job.to_owned(), live.clone());
    std::thread::spawn(in_current_span(move || {
        for request in server.incoming_requests() {
            let response = match request.url().split('?').next() {
                Some("/metrics") => Response::from_string(text(&job, &live, started)),
                _ => Response::from_string("see /metrics\n").with_status_code(404),
            };
            let headers = Header::from_bytes("Content-Type", CONTENT_TYPE).into_iter();
            drop(request.respond(headers.fold(response, Response::with_header)));
        }
    }));
}

fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

/// Made from the report, so that the two have the same names.
fn text(job: &str, live: &LiveMetrics, started: Instant) -> String {
    let metrics = live.metrics();
    let report = serde_json::to_value(Report::new(Some(job), None, &metrics, started.elapsed())).unwrap_or_default();
    // Prometheus keeps the label `job` for itself.
    let (job, mut text) = (label("name", job), String::new());
    let mut family = |name: &str, kind: &str, samples: Vec<(String, &Value)>| {
        text += &format!("# TYPE rowferry_{name} {kind}\n");
        text.extend(samples.iter().map(|(labels, value)| format!("rowferry_{name}{{{job}{labels}}} {value}\n")));
    };
    let by = |key, object| members(object).map(|(name, value)| (format!(",{}", label(key, name)), value)).collect();
    let is_counter = |(name, value): &(&String, &Value)| value.is_u64() && !NOT_COUNTERS.contains(&name.as_str());
    for (name, count) in members(&report).filter(is_counter) {
        family(&format!("{name}_total"), "counter", vec![(String::new(), count)]);
    }
    if let Some(&rows) = metrics.rows_at_most.get() {
        family("source_rows", "gauge", vec![(String::new(), &rows.into())]);
    }
    family("phase_seconds", "gauge", by("phase", &report["phases"]));
    family("work_seconds", "gauge", by("work", &report["work"]));
    let plugins = report["plugins"].as_array().into_iter().flatten().enumerate().map(|(stage, plugin)| {
        let name = label("plugin", plugin["name"].as_str().unwrap_or_default());
        (format!(",stage=\"{stage}\",{name}"), &plugin["seconds"])
    });
    family("plugin_seconds_total", "counter", plugins.collect());
    text
}
