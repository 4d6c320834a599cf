//! The plugin's keys in a job. They supply what some files leave unsaid.

use rowferry_sdk::calendar::Calendar;
use rowferry_sdk::{Context, Result, zones};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The calendar of files that name none. By default `hybrid` for Hive and Spark before version 3.
    assume_calendar: Option<Calendar>,
    /// The zone that Hive or Spark ran in, for files that name none. By default the job's `time_zone`.
    assume_time_zone: Option<String>,
}

pub struct Assumptions {
    pub calendar: Option<Calendar>,
    pub zone: String,
    /// Whether the zone is UTC only because the job names no other.
    pub is_zone_default: bool,
    /// Whether the job declares its columns, as for a Hive table, whose timestamps are wall clocks.
    pub is_table: bool,
}

impl Assumptions {
    pub fn new(settings: Settings, context: &Context, is_table: bool) -> Result<Self> {
        let is_zone_default = settings.assume_time_zone.is_none() && context.time_zone == "UTC";
        let zone = settings.assume_time_zone.unwrap_or_else(|| context.time_zone.clone());
        zones::offsets_at_instants(&zone, &[0]).map_err(|error| error.at_setting("assume_time_zone"))?;
        Ok(Self { calendar: settings.assume_calendar, zone, is_zone_default, is_table })
    }
}
