//! The plugin's keys in a job.

use std::collections::BTreeMap;

use rowferry_columnar::{Codec, settings};
use rowferry_sdk::Result;
use rowferry_sdk::calendar::Calendar;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// How streams are compressed. By default as the Hive table says, else `zlib`.
    compression: Option<Compression>,
    /// How much is gathered in memory before it is written, up to "64MiB". By default "32MiB".
    pub stripe_size: Option<String>,
    /// Whether an instant stays one, which old Hive cannot read. Else it is the wall clock in the job's zone.
    #[serde(default)]
    pub keep_instants: bool,
    /// How days before 1582-10-15 are counted. By default `hybrid` for a table of Hive 1 or 2, else `proleptic`.
    calendar: Option<Calendar>,
    /// The Java class that reads the Hive table, if the files are for one.
    serde: Option<String>,
    /// A Hive table's parameters and its serde's. All but `orc.compress` and `bucketing_version` are ignored.
    serde_properties: Option<BTreeMap<String, String>>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Compression {
    None,
    Zlib,
    Snappy,
    Zstd,
    Lz4,
}

impl Settings {
    /// None if neither the job nor a table decides.
    pub fn calendar(&self) -> Option<Calendar> {
        self.calendar.or(settings::table_calendar(self.serde.as_deref(), self.serde_properties.as_ref()))
    }

    pub fn codec(&self) -> Result<Codec> {
        const CODECS: [(&str, Codec); 5] = [
            ("NONE", Codec::None),
            ("ZLIB", Codec::Deflate),
            ("SNAPPY", Codec::Snappy),
            ("ZSTD", Codec::Zstd),
            ("LZ4", Codec::Lz4),
        ];
        match self.compression {
            Some(chosen) => Ok(CODECS[chosen as usize].1),
            None => settings::table_compression(self.serde_properties.as_ref(), "orc.compress", &CODECS)
                .map(|codec| codec.unwrap_or(Codec::Deflate)),
        }
    }
}
