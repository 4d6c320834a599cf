//! `job.setting`, `core` and `common`.

use rowferry_columns::Zone;
use rowferry_core::job::{Counting, MAX_CHANNELS, Settings};
use serde_json::Value;

use super::Context;
use super::builder::Draft;
use crate::datax::parse::param::{Given, Object};

const USUAL_ZONE: &str = "GMT+8";
const RATES: [(&str, &str); 2] = [("record", "rows_per_second"), ("byte", "bytes_per_second")];
/// DataX's name, ours, and the default of both.
const FORMATS: [(&str, &str, &str); 4] = [
    ("datetimeFormat", "datetime", "yyyy-MM-dd HH:mm:ss"),
    ("dateFormat", "date", "yyyy-MM-dd"),
    ("timeFormat", "time", "HH:mm:ss"),
    ("encoding", "encoding", "utf-8"),
];

/// Ours, but for those where DataX has others. As there, a dirty row does not stop a job that has no
/// `errorLimit`. But the job fails once its good rows are written.
pub fn defaults() -> Settings {
    Settings {
        time_zone: USUAL_ZONE.to_owned(),
        is_time_zone_stated: true,
        count_rejects: Counting::Last,
        is_for_datax: true,
        ..Settings::default()
    }
}

/// A TOML job has to state DataX's defaults, where the `site` has none of its own.
pub fn state_defaults(settings: &mut Draft, site: &Settings) {
    if !settings.has("time_zone") && site.time_zone == USUAL_ZONE {
        settings.imply("time_zone", USUAL_ZONE);
    }
    if !settings.has("max_rejects") && site.count_rejects == Counting::Last {
        settings.imply("count_rejects", "last");
    }
}

/// Our `[settings]`, and whether the job is a dry run.
pub fn translate(root: &Object<'_>, job: &Object<'_>, context: &mut Context<'_>) -> (Draft, bool) {
    let setting = job.child("setting").unwrap_or_else(|| job.whole.empty_object("setting"));
    let mut draft = Draft::new(setting.line());
    speed(&setting, root, &mut draft, context);
    setting.child("errorLimit").inspect(|limit| error_limit(limit, &mut draft));
    root.child("common").and_then(|common| common.child("column")).inspect(|given| common(given, &mut draft, context));
    let dry_run = setting.on("dryRun");
    dry_run
        .inspect(|given| given.note("The original is a dry run, which `rowferry check` does. `rowferry run` writes."));
    (draft, dry_run.is_some())
}

fn speed(setting: &Object<'_>, root: &Object<'_>, draft: &mut Draft, context: &mut Context<'_>) {
    let speed = setting.child("speed").unwrap_or_else(|| setting.whole.empty_object("speed"));
    let positive = |given: Given<'_>| u64::try_from(given.parse::<i64>("a whole number")?).ok().filter(|n| *n > 0);
    let number = |given: Given<'_>| if given.is_variable() { given.whole() } else { positive(given).map(Value::from) };
    let of_one_channel = |key| {
        let descend = |given: Given<'_>, key| nested(given, key).and_then(positive);
        descend(["transport", "channel", "speed"].into_iter().try_fold(root.get("core")?, nested)?, key)
    };

    // With a rate for the job and one for a channel, DataX works out the channels from them.
    let by_rate = RATES.iter().filter_map(|(key, _)| {
        let (each, given) = (of_one_channel(key)?, speed.get(key)?);
        Some(((positive(given)? / each).max(1), given))
    });
    let by_rate = by_rate.min_by_key(|(channels, _)| *channels).map(|(channels, given)| (channels.into(), given));
    let stated = speed.get("channel");
    let channels: Option<(Value, _)> = by_rate.or_else(|| Some((number(stated?)?, stated?)));
    if let Some((count, given)) = &channels {
        draft.set("channels", count.as_u64().map_or(count.clone(), |n| n.min(MAX_CHANNELS as u64).into()), *given);
    }
    for (key, ours) in RATES {
        draft.take(ours, speed.get(key), number);
        if let Some((each, (count, given))) = of_one_channel(key).zip(channels.as_ref()).filter(|_| !draft.has(ours)) {
            let count = count.as_u64().or_else(|| positive(*given));
            draft.take(ours, Some(*given), |_| count.map(|count| count.saturating_mul(each)));
        }
    }
    context.channels = channels.map(|(count, _)| count);
}

/// The rest of `core` is about DataX's own workings.
fn nested<'a>(parent: Given<'a>, key: &'a str) -> Option<Given<'a>> {
    let object = parent.object(parent.key)?;
    let child = object.get(key);
    object.pass_over_the_rest();
    child
}

fn error_limit(limit: &Object<'_>, draft: &mut Draft) {
    let (record, percentage) = (limit.get("record"), limit.get("percentage"));
    draft.take("max_rejects", record, Given::whole);
    if record.is_none() && percentage.is_some() {
        draft.take("max_rejects", percentage, share);
        draft.imply("count_rejects", "last");
    }
}

fn share(fraction: Given<'_>) -> Option<String> {
    let text = fraction.text()?.trim();
    if fraction.is_variable() {
        fraction.note(format_args!("In max_rejects, \"e2%\" turns the fraction {text} into a percentage."));
        return Some(format!("{text}e2%"));
    }
    match fraction.parse::<f64>("a fraction from 0 to 1")? {
        share @ 0.0..=1.0 => Some(format!("{}%", (share * 1e9).round() / 1e7)),
        _ => fraction.refused(format_args!("percentage must be a fraction from 0 to 1, not {text}")),
    }
}

fn common(column: &Object<'_>, draft: &mut Draft, context: &mut Context<'_>) {
    column.pass_over(&["locale"]);
    if let Some((zone, given)) = column.get("timeZone").and_then(|given| Some((given.text()?.trim(), given))) {
        draft.set("time_zone", zone, given);
        context.zone =
            if given.is_variable() { None } else { Zone::parse(zone).map_err(|cause| given.refuse(cause)).ok() };
    }
    for (key, ours, usual) in FORMATS {
        context.formats.take(ours, column.get(key), |given| given.text().filter(|text| *text != usual));
    }
    let extra = column.get_even_blank("extraFormats");
    context.formats.take("extra", extra, |given| Some(given.texts()).filter(|formats| *formats != ["yyyyMMdd"]));
}

/// For a section that converts between dates and text.
pub fn add_formats(section: &mut Draft, context: &Context<'_>) {
    if !context.formats.values.is_empty() {
        section.imply("formats", context.formats.values.clone());
    }
}
