//! Time-zone rules, which the host keeps so that no plugin has to carry them.
//!
//! A zone is an IANA name, or a fixed offset such as `+08:00` or `GMT+8`. Offsets are seconds east
//! of UTC, and times are seconds since 1970. Ask for a whole column in one call.

use crate::Result;

/// The offset in force at each instant.
pub fn offsets_at_instants(zone: &str, seconds: &[i64]) -> Result<Vec<i32>> {
    #[cfg(target_family = "wasm")]
    return crate::component::host::zones::at_instants(zone, seconds).map_err(crate::component::error_from_wire);

    #[cfg(not(target_family = "wasm"))]
    {
        let zone = rowferry_columns::Zone::parse(zone)?;
        Ok(seconds.iter().map(|&instant| zone.offset_at_instant(instant)).collect())
    }
}

/// The offsets before and after each wall-clock time. They differ only around a change of the
/// clocks: the first is less if the time was skipped, and greater if it came twice.
pub fn offsets_at_wall_clocks(zone: &str, seconds: &[i64]) -> Result<Vec<(i32, i32)>> {
    #[cfg(target_family = "wasm")]
    return match crate::component::host::zones::at_wall_clocks(zone, seconds) {
        Ok(all) => Ok(all.into_iter().map(|offsets| (offsets.before, offsets.after)).collect()),
        Err(error) => Err(crate::component::error_from_wire(error)),
    };

    #[cfg(not(target_family = "wasm"))]
    {
        let zone = rowferry_columns::Zone::parse(zone)?;
        Ok(seconds.iter().map(|&wall_clock| zone.offsets_at_wall_clock(wall_clock)).collect())
    }
}
