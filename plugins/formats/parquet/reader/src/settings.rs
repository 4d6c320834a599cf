//! The plugin's keys in a job. They supply what some files leave unsaid.

use rowferry_sdk::calendar::Calendar;
use rowferry_sdk::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The calendar of files that name none. By default their writer's, where the file tells who that was.
    assume_calendar: Option<Calendar>,
    /// The zone that Hive or Spark ran in, for files that name none. By default the job's `time_zone`, if it states one.
    assume_time_zone: Option<String>,
}

pub struct Assumptions {
    pub calendar: Option<Calendar>,
    /// From `assume_time_zone`, else the job's if it states one.
    pub zone: Option<String>,
    /// Whether `zone` is only the job's, and was not given for these files.
    pub is_zone_the_jobs: bool,
    /// Whether the job declares its columns, as for a Hive table, whose timestamps are wall clocks.
    pub is_table: bool,
}

impl Assumptions {
    pub fn new(settings: Settings, context: &Context, is_table: bool) -> Result<Self> {
        rowferry_columnar::check_assumed_zone(settings.assume_time_zone.as_deref())?;
        Ok(Self {
            calendar: settings.assume_calendar,
            is_zone_the_jobs: settings.assume_time_zone.is_none(),
            zone: settings.assume_time_zone.or_else(|| context.is_time_zone_stated.then(|| context.time_zone.clone())),
            is_table,
        })
    }
}
