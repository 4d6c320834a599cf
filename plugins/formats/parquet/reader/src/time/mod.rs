//! Dates and timestamps: each writer's [`rules`], and the [`clock`] that undoes them.

pub mod clock;
pub mod rules;
