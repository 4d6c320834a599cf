//! `job.setting`, `core` and `common`.

use rowferry_columns::Zone;
use rowferry_core::Settings;
use rowferry_core::job::{Counting, MAX_CHANNELS};
use serde_json::Value;

use super::{builder::SectionBuilder, context::Context};
use crate::datax::parse::param::{Object, Param};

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
pub fn state_defaults(settings: &mut SectionBuilder, site: &Settings) {
    if !settings.has("time_zone") && site.time_zone == USUAL_ZONE {
        settings.insert("time_zone", USUAL_ZONE);
    }
    if !settings.has("max_rejects") && site.count_rejects == Counting::Last {
        settings.insert("count_rejects", "last");
    }
}

/// Our `[settings]`, and whether the job is a dry run.
pub fn translate(root: &Object<'_>, job: &Object<'_>, context: &mut Context) -> (SectionBuilder, bool) {
    let setting = job.child("setting").unwrap_or_else(|| job.whole.empty_object("setting"));
    let mut section = SectionBuilder::new(setting.line());
    speed(&setting, root, &mut section, context);
    setting.child("errorLimit").inspect(|limit| error_limit(limit, &mut section));
    root.child("common")
        .and_then(|common| common.child("column"))
        .inspect(|param| common(param, &mut section, context));
    let dry_run = setting.on("dryRun");
    dry_run.inspect(|it| it.note("The original is a dry run, which `rowferry check` does. `rowferry run` writes."));
    (section, dry_run.is_some())
}

fn speed(setting: &Object<'_>, root: &Object<'_>, section: &mut SectionBuilder, context: &mut Context) {
    let speed = setting.child("speed").unwrap_or_else(|| setting.whole.empty_object("speed"));
    let positive = |param: Param<'_>| u64::try_from(param.parse::<i64>("a whole number")?).ok().filter(|n| *n > 0);
    let number =
        |param: Param<'_>| if param.is_variable() { param.integer() } else { positive(param).map(Value::from) };
    let of_one_channel = |key| {
        let descend = |param: Param<'_>, key| nested(param, key).and_then(positive);
        descend(["transport", "channel", "speed"].into_iter().try_fold(root.get("core")?, nested)?, key)
    };

    // With a rate for the job and one for a channel, DataX works out the channels from them.
    let by_rate = RATES.iter().filter_map(|(key, _)| {
        let (each, param) = (of_one_channel(key)?, speed.get(key)?);
        Some(((positive(param)? / each).max(1), param))
    });
    let by_rate = by_rate.min_by_key(|(channels, _)| *channels).map(|(channels, param)| (channels.into(), param));
    let stated = speed.get("channel");
    let channels: Option<(Value, _)> = by_rate.or_else(|| Some((number(stated?)?, stated?)));
    if let Some((count, param)) = &channels {
        section.set("channels", count.as_u64().map_or(count.clone(), |n| n.min(MAX_CHANNELS as u64).into()), *param);
    }
    for (key, ours) in RATES {
        section.take(ours, speed.get(key), number);
        if let Some((each, (count, param))) = of_one_channel(key).zip(channels.as_ref()).filter(|_| !section.has(ours))
        {
            let count = count.as_u64().or_else(|| positive(*param));
            section.take(ours, Some(*param), |_| count.map(|count| count.saturating_mul(each)));
        }
    }
    context.channels = channels.map(|(count, _)| count);
}

/// The rest of `core` is about DataX's own workings.
fn nested<'a>(parent: Param<'a>, key: &'a str) -> Option<Param<'a>> {
    let object = parent.object(parent.key)?;
    let child = object.get(key);
    object.ignore_the_rest();
    child
}

fn error_limit(limit: &Object<'_>, section: &mut SectionBuilder) {
    let (record, percentage) = (limit.get("record"), limit.get("percentage"));
    section.take("max_rejects", record, Param::integer);
    if record.is_none() && percentage.is_some() {
        section.take("max_rejects", percentage, as_percentage);
        section.insert("count_rejects", "last");
    }
}

fn as_percentage(fraction: Param<'_>) -> Option<String> {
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

fn common(column: &Object<'_>, section: &mut SectionBuilder, context: &mut Context) {
    column.ignore(&["locale"]);
    if let Some((zone, param)) = column.get("timeZone").and_then(|param| Some((param.text()?.trim(), param))) {
        section.set("time_zone", zone, param);
        context.zone =
            if param.is_variable() { None } else { Zone::parse(zone).map_err(|cause| param.refuse(cause)).ok() };
    }
    for (key, ours, usual) in FORMATS {
        context.formats.take(ours, column.get(key), |param| param.text().filter(|text| *text != usual));
    }
    let extra = column.get_even_blank("extraFormats");
    context.formats.take("extra", extra, |param| Some(param.texts()).filter(|formats| *formats != ["yyyyMMdd"]));
}
