//! `conversions = "datax"` in the `mysql` writer.
