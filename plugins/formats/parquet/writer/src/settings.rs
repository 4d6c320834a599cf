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
    /// How pages are compressed. By default as the Hive table says, else `snappy`.
    compression: Option<Compression>,
    /// How much is gathered in memory before it is written, up to "64MiB". By default "32MiB".
    pub row_group_size: Option<String>,
    /// How timestamps are stored. By default `int96`, the only form that Hive before 4 reads.
    #[serde(default)]
    pub timestamps: Timestamps,
    /// How days before 1582-10-15 are counted. By default `hybrid` for a table of Hive 1 or 2, else `proleptic`.
    calendar: Option<Calendar>,
    /// The Java class that reads the Hive table, if the files are for one.
    serde: Option<String>,
    /// A Hive table's parameters and its serde's. All but `parquet.compression` and `bucketing_version` are ignored.
    serde_properties: Option<BTreeMap<String, String>>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Compression {
    None,
    Snappy,
    Gzip,
    Zstd,
    Lz4,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Timestamps {
    /// A day and its nanoseconds. An instant becomes the wall clock in the job's zone.
    #[default]
    Int96,
    /// The same, moved from the job's zone to UTC as Hive does it. Days are `hybrid`.
    #[serde(rename = "int96_utc")]
    Int96Utc,
    /// Parquet's own type, in microseconds. An instant stays one.
    Micros,
}

impl Settings {
    /// None if neither the job nor a table decides.
    pub fn calendar(&self) -> Option<Calendar> {
        let of_table = settings::table_calendar(self.serde.as_deref(), self.serde_properties.as_ref());
        (self.timestamps == Timestamps::Int96Utc).then_some(Calendar::Hybrid).or(self.calendar).or(of_table)
    }

    /// Whether the table may be Hive 3.1's or Hive 4's, which count the days of an INT96 differently.
    pub fn is_int96_calendar_unknown(&self) -> bool {
        self.calendar.is_none() && settings::is_from_hive_3(self.serde_properties.as_ref())
    }

    pub fn codec(&self) -> Result<Codec> {
        const HIVE_NAMES: [(&str, Codec); 6] = [
            ("UNCOMPRESSED", Codec::None),
            ("NONE", Codec::None),
            ("SNAPPY", Codec::Snappy),
            ("GZIP", Codec::Gzip),
            ("ZSTD", Codec::Zstd),
            ("LZ4_RAW", Codec::Lz4),
        ];
        Ok(match self.compression {
            Some(Compression::None) => Codec::None,
            Some(Compression::Snappy) => Codec::Snappy,
            Some(Compression::Gzip) => Codec::Gzip,
            Some(Compression::Zstd) => Codec::Zstd,
            Some(Compression::Lz4) => Codec::Lz4,
            None => settings::table_compression(self.serde_properties.as_ref(), "parquet.compression", &HIVE_NAMES)?
                .unwrap_or(Codec::Snappy),
        })
    }
}
