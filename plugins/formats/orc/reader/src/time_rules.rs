//! The clock that a writer's timestamps were read from.
//!
//! ORC stores a wall-clock time as the seconds that passed since 2015 began in the writer's zone.
//! Getting the wall clock back takes the offsets that the writer used, right or wrong.

use rowferry_sdk::calendar::{Calendar, JAVA_HISTORY_START, WINTER_AND_SUMMER};
use rowferry_sdk::{Context, Error, Result, zones};

use crate::metadata::tail::Tail;
use crate::settings::Settings;

/// 2015-01-01 00:00:00, in seconds since 1970.
const ORC_EPOCH: i64 = 1_420_070_400;

const UTC_NAMES: [&str; 4] = ["UTC", "GMT", "Etc/UTC", "Etc/GMT"];

/// What `java.util.TimeZone` means by its three-letter ids.
const JAVA_SHORT_IDS: [(&str, &str); 28] = [
    ("ACT", "Australia/Darwin"),
    ("AET", "Australia/Sydney"),
    ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"),
    ("AST", "America/Anchorage"),
    ("BET", "America/Sao_Paulo"),
    ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"),
    ("CNT", "America/St_Johns"),
    ("CST", "America/Chicago"),
    ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"),
    ("ECT", "Europe/Paris"),
    ("EST", "-05:00"),
    ("HST", "-10:00"),
    ("IET", "America/Indiana/Indianapolis"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("MIT", "Pacific/Apia"),
    ("MST", "-07:00"),
    ("NET", "Asia/Yerevan"),
    ("NST", "Pacific/Auckland"),
    ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"),
    ("PRT", "America/Puerto_Rico"),
    ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"),
    ("VST", "Asia/Ho_Chi_Minh"),
];

/// What holds for the dates and timestamps of a whole file.
pub struct TimeRules {
    /// None if the writer may be Hive 3.1, the one Java writer that counts proleptic days and does not say so.
    calendar: Option<Calendar>,
    is_from_java: bool,
    /// For stripes that name no zone.
    assumed_zone: Option<String>,
}

impl TimeRules {
    pub fn new(tail: &Tail, settings: &Settings, context: &Context) -> Self {
        let is_from_java = tail.is_from_java();
        let usual_calendar = match is_from_java {
            true => tail.is_older_than_hive_3().then_some(Calendar::Hybrid),
            false => Some(Calendar::Proleptic),
        };
        // Java counted in the zone of its machine before it began to name it. The others count in UTC.
        let usual_zone = match is_from_java {
            true => context.is_time_zone_stated.then(|| context.time_zone.clone()),
            false => Some("UTC".into()),
        };
        Self {
            calendar: tail.calendar.or(settings.assume_calendar).or(usual_calendar),
            is_from_java,
            assumed_zone: settings.assume_time_zone.clone().or(usual_zone),
        }
    }

    /// For a stripe that names this zone. Hive 3.1 names none but `UTC`, wherever it runs.
    pub fn calendar(&self, zone: Option<&str>) -> Option<Calendar> {
        self.calendar.or(zone.filter(|&zone| zone != "UTC").map(|_| Calendar::Hybrid))
    }
}

pub struct Clock {
    /// None for UTC.
    zone: Option<String>,
    /// The instant that stored seconds count from.
    pub epoch: i64,
    /// The offset before [`JAVA_HISTORY_START`], if the writer did not use the zone's history.
    early_offset: Option<i32>,
}

impl Clock {
    pub const UTC: Self = Self { zone: None, epoch: ORC_EPOCH, early_offset: None };

    pub fn of_writer(zone: Option<&str>, rules: &TimeRules) -> Result<Self> {
        let Some(name) = zone.or(rules.assumed_zone.as_deref()) else {
            let message = "the file does not name the time zone that its timestamps count in; \
                set assume_time_zone to the zone that its writer ran in, such as \"UTC\" or \"Europe/Berlin\"";
            return Err(Error::new(message).at_setting("assume_time_zone"));
        };
        if UTC_NAMES.contains(&name) {
            return Ok(Self::UTC);
        }
        let zone = JAVA_SHORT_IDS.iter().find(|(id, _)| *id == name).map_or(name, |(_, zone)| zone);
        let at_epoch = zones::offsets_at_wall_clocks(zone, &[ORC_EPOCH]).map_err(|_| {
            Error::new(format!(
                "the writer's time zone \"{name}\" is unknown; leave the column out, or write the table in another zone"
            ))
        })?;
        let standard_offset = zones::offsets_at_instants(zone, &WINTER_AND_SUMMER)?.into_iter().min();
        Ok(Self {
            zone: Some(zone.into()),
            epoch: ORC_EPOCH - i64::from(at_epoch[0].0),
            early_offset: standard_offset.filter(|_| rules.is_from_java),
        })
    }

    /// Turns instants into what this clock showed at them.
    pub fn show(&self, seconds: &mut [i64]) -> Result<()> {
        let Some(zone) = &self.zone else { return Ok(()) };
        let offsets = zones::offsets_at_instants(zone, seconds)?;
        for (second, offset) in seconds.iter_mut().zip(offsets) {
            let offset = self.early_offset.filter(|_| *second < JAVA_HISTORY_START).unwrap_or(offset);
            *second = second.saturating_add(offset.into());
        }
        Ok(())
    }
}
