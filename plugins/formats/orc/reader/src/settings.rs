//! The plugin's keys in a job. They supply what some files leave unsaid.

use rowferry_sdk::calendar::Calendar;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The calendar of files that name none. By default their writer's, where the file tells who that was.
    pub assume_calendar: Option<Calendar>,
    /// The writer's time zone for files that name none, as those of Hive before 1.2. By default the job's `time_zone`, if it states one.
    pub assume_time_zone: Option<String>,
}
