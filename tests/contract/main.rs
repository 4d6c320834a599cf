//! One suite for each kind of connector, which the in-memory ones pass too, and fault schedules against those.

#[allow(dead_code)]
#[path = "../e2e/support/database.rs"]
mod database;
mod fakes;
mod model;
mod schedules;
mod sinks;
mod sources;
mod storage;

fn environment(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; scripts/test starts the servers"))
}
