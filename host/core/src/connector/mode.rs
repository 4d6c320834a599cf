//! What a job does with the rows that its table has already.

use std::fmt::{self, Display};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    Insert,
    Ignore,
    Upsert,
    Replace,
    Overwrite,
    Mirror,
}

pub const MODES: [(&str, Mode); 6] = [
    ("insert", Mode::Insert),
    ("ignore", Mode::Ignore),
    ("upsert", Mode::Upsert),
    ("replace", Mode::Replace),
    ("overwrite", Mode::Overwrite),
    ("mirror", Mode::Mirror),
];

impl Mode {
    /// Whether it deletes what other jobs write to the table.
    pub fn owns_table(self) -> bool {
        matches!(self, Self::Overwrite | Self::Mirror)
    }

    /// What becomes of rows that share a unique key.
    pub fn on_repeat(self) -> OnRepeat {
        match self {
            Self::Upsert | Self::Replace => OnRepeat::LastWins,
            Self::Ignore => OnRepeat::FirstWins,
            Self::Insert | Self::Overwrite | Self::Mirror => OnRepeat::BadRow,
        }
    }

    /// The mode in which a channel sends its rows.
    pub fn for_action(self, action: Action) -> Self {
        match (self, action) {
            (Self::Mirror, Action::Update) => Self::Upsert,
            (Self::Mirror, _) => Self::Insert,
            (same, _) => same,
        }
    }

    /// Whether a row may meet its key in the table, with no error.
    pub fn meets_old_rows(self) -> bool {
        !matches!(self, Self::Insert | Self::Overwrite)
    }
}

impl Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MODES[*self as usize].0)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OnRepeat {
    LastWins,
    FirstWins,
    BadRow,
}

/// What a channel does with its records.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    /// What the job's mode says. After a comparison, they are new rows.
    Write,
    Update,
    Delete,
}
