//! What a file reader tells the run's report.

/// How many values a reader did not give as the file stores them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Changed {
    /// Made NULL.
    pub nulled: u64,
    /// Made shorter.
    pub cut: u64,
    /// Given as a nearby number or time.
    pub rounded: u64,
}

/// Adds to the report's `values_nulled`, `values_cut` and `values_rounded`. Leave rejected rows out.
#[cfg_attr(not(target_family = "wasm"), allow(unused_variables))]
pub fn add(changed: Changed) {
    #[cfg(target_family = "wasm")]
    crate::component::counts::changed_values::add(changed.nulled, changed.cut, changed.rounded);
}
