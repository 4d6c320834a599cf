//! The session's time zone, in which the server shows a TIMESTAMP.
//!
//! Its name tells nothing, being mostly `SYSTEM`, and the server's rules may not be ours. So its offsets are
//! learnt by asking the server.

use rowferry_columns::Timestamp;
use rowferry_core::error;

use crate::mysql::client::{Connection, zone};
use crate::sql::fault::Fault;

/// The last that every server can show.
const LAST_SECOND: i64 = i32::MAX as i64;
/// No zone has changed its clocks and changed them back in less.
const WEEK: usize = 7 * 86_400;
/// No offset is as large.
const DAY: i64 = 86_400;
const COLUMNS_PER_QUERY: usize = 1000;

/// Each offset from UTC, in seconds, after the instant from which it holds.
pub struct Clock(Vec<(i64, i64)>);

impl Clock {
    pub fn learn(connection: &mut Connection) -> Result<Self, Fault> {
        let unknown =
            || Fault::Final(error!("the server does not tell its time zone; set timestamp_as_datetime = true"));
        Self::search(|instants| zone::offsets_at(connection, instants)?.ok_or_else(unknown))
    }

    /// Samples each week, and halves those in which the offset changes.
    fn search(mut offsets_at: impl FnMut(&[i64]) -> Result<Vec<i64>, Fault>) -> Result<Self, Fault> {
        let mut known: Vec<(i64, i64)> = Vec::new();
        let mut wanted = Vec::from_iter((1..LAST_SECOND).step_by(WEEK).chain([LAST_SECOND]));
        while !wanted.is_empty() {
            for instants in wanted.chunks(COLUMNS_PER_QUERY) {
                known.extend(instants.iter().copied().zip(offsets_at(instants)?));
            }
            known.sort_unstable();
            let changes = known.windows(2).filter(|pair| pair[0].1 != pair[1].1 && pair[1].0 - pair[0].0 > 1);
            wanted = changes.map(|pair| pair[0].0.midpoint(pair[1].0)).collect();
        }
        known.dedup_by_key(|(_, offset)| *offset);
        Ok(Self(known))
    }

    pub fn is_fixed(&self) -> bool {
        self.0.len() == 1
    }

    /// The one instant at which the clock shows this. None in the hour that comes twice.
    #[inline]
    pub fn instant(&self, shown: Timestamp) -> Option<Timestamp> {
        let offset = match self.0[..] {
            [(_, offset)] => offset,
            _ if shown.seconds > LAST_SECOND + DAY => return None,
            _ => {
                let at = |instant| self.0[self.0.partition_point(|(from, _)| *from <= instant).saturating_sub(1)].1;
                let (before, after) = (at(shown.seconds - DAY), at(shown.seconds + DAY));
                match (at(shown.seconds - before) == before, at(shown.seconds - after) == after) {
                    (true, has_two) if !has_two || before == after => before,
                    (false, true) => after,
                    _ => return None,
                }
            }
        };
        Some(Timestamp { seconds: shown.seconds - offset, ..shown })
    }
}

#[cfg(test)]
mod tests {
    use rowferry_columns::Zone;

    use super::*;

    #[test]
    fn learns_any_zone_to_the_second() {
        let mut random = fastrand::Rng::with_seed(1970);
        for name in ["UTC", "Asia/Shanghai", "America/New_York", "Australia/Lord_Howe", "Africa/Cairo"] {
            let zone = Zone::parse(name).unwrap();
            let offset = |instant: i64| i64::from(zone.offset_at_instant(instant));
            let clock = Clock::search(|instants| Ok(instants.iter().copied().map(offset).collect())).unwrap();
            assert_eq!(clock.is_fixed(), name == "UTC");
            let edges = clock.0[1..].iter().flat_map(|(from, _)| [-3601, -3600, -1, 0, 3599, 3600].map(|by| from + by));
            for seconds in edges.chain((0..2000).map(|_| random.i64(1..=LAST_SECOND))) {
                let shown = seconds + offset(seconds);
                let is_twin = |by: &i64| seconds + by + offset(seconds + by) == shown;
                let expected = (![-3600, -1800, 1800, 3600].iter().any(is_twin)).then_some(seconds);
                let found = clock.instant(Timestamp { seconds: shown, nanos: 0 });
                assert_eq!(found.map(|instant| instant.seconds), expected, "{name} at {seconds}");
            }
        }
    }
}
