//! One suite for each kind of connector, which the in-memory ones pass too, and fault schedules against those.
