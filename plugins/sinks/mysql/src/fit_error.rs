//! Why a value does not fit, and what to do about it.

use rowferry_casts::Fault;

/// It carries no part of the value, so that the host can show a reason while it hides the data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FitError {
    Null,
    NeedsRounding,
    OutOfRange,
    EmptyText,
    NotANumber,
    AmbiguousPoint,
    NotFinite,
    TooLong,
    TooShort,
    TrailingSpaces,
    NotUtf8,
    BeyondAscii,
    BeyondBasicPlane,
    NotAMember,
    MemberSpelledOtherwise,
    MembersOutOfOrder,
    NotADate,
    AmbiguousDate,
    HasTimeOfDay,
    SkippedTime,
    OutsideTimestampRange,
    NotATime,
    NotJson,
    JsonTooDeep,
    RepeatedKey,
    NullKey,
    BooleanAsWord,
    /// DataX's conversion fails, which makes the row dirty.
    Dirty(Fault),
    /// The same where DataX fails the whole job.
    Fatal(Fault),
}

impl From<Fault> for FitError {
    fn from(fault: Fault) -> Self {
        Self::Dirty(fault)
    }
}

impl FitError {
    /// The reason for a reject, given the column's type.
    pub fn reason(self, sql_type: &str) -> String {
        const USE_TEXT: &str = "correct the source, or use a text column";
        const USE_UTF8MB4: &str = "convert the column to utf8mb4";
        let (problem, advice) = match self {
            Self::Null => ("is NOT NULL here", "let the column take NULL, or fill it in the source"),
            Self::NeedsRounding => {
                ("would round this value", "use a more precise column, or set round = true in [writer]")
            }
            Self::OutOfRange => ("has no room for a value in this range", "use a wider type, or correct the source"),
            Self::EmptyText => ("cannot hold empty text", "make it NULL in the source, or use a text column"),
            Self::NotANumber => ("needs a number, and this text is not one", USE_TEXT),
            Self::AmbiguousPoint => (
                "cannot tell whether the point in this text marks a fraction or thousands",
                "give the column a numeric type in the reader, with its decimal_mark",
            ),
            Self::NotFinite => ("cannot hold a float that is not finite", "make it NULL in the source"),
            Self::TooLong => ("is too short for this value", "use a longer column"),
            Self::TooShort => ("would pad this value with zero bytes", "use a varbinary column"),
            Self::TrailingSpaces => ("would drop the spaces that end this value", "use a varchar column"),
            Self::NotUtf8 => ("needs text, and these bytes are not UTF-8", "use a varbinary or blob column"),
            Self::BeyondAscii => ("holds only ASCII in this column's character set", USE_UTF8MB4),
            Self::BeyondBasicPlane => {
                ("holds no emoji or other character past U+FFFF in this column's character set", USE_UTF8MB4)
            }
            Self::NotAMember => ("has no such member", "add it to the column, or correct the source"),
            Self::MemberSpelledOtherwise => {
                ("would change this value's case or spaces to its member's", "spell it as the column does")
            }
            Self::MembersOutOfOrder => {
                ("would reorder these members or drop a repeat", "list each once, in the column's order")
            }
            Self::NotADate => ("needs a day of the calendar, as YYYY-MM-DD [hh:mm:ss] or YYYYMMDD", USE_TEXT),
            Self::AmbiguousDate => {
                ("cannot take an ambiguous date, whose day and month may be swapped", "write it as YYYY-MM-DD")
            }
            Self::HasTimeOfDay => ("would drop the time of day", "use a datetime column"),
            Self::SkippedTime => (
                "cannot hold a time that the clocks skipped in the job's time zone",
                "check time_zone in [settings], or use a datetime column",
            ),
            Self::OutsideTimestampRange => ("has the range 1970 to January 2038, in UTC", "use a datetime column"),
            Self::NotATime => ("needs a time, as hh:mm[:ss[.fraction]]", USE_TEXT),
            Self::NotJson => ("needs valid JSON, and this text is not", USE_TEXT),
            Self::JsonTooDeep => ("nests at most 100 deep", "use a text column"),
            Self::RepeatedKey => ("would keep only one value of a repeated key", USE_TEXT),
            Self::NullKey => ("takes a map as JSON, which has no null keys", "correct the source"),
            Self::BooleanAsWord => {
                ("needs a number, and DataX sends a boolean as true or false", "use a tinyint or bit column")
            }
            Self::Dirty(fault) | Self::Fatal(fault) => return format!("for {sql_type}, {}", fault.reason()),
        };
        format!("{sql_type} {problem}; {advice}")
    }
}
