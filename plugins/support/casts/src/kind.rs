//! DataX's kinds of value, and the types that carry them.

use rowferry_sdk::{DataType, Decimal};

/// Carries a long that was read from text, which may be of any size. No source has this type.
pub const LONG: DataType = DataType::Decimal { precision: Decimal::MAX_DIGITS, scale: 0 };

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    String,
    Long,
    /// Any number that may have a fraction, exact ones too.
    Double,
    Boolean,
    Date,
    Bytes,
}

impl Kind {
    pub fn of(data_type: &DataType) -> Self {
        use DataType as T;
        match data_type {
            T::Boolean | T::Bit(1) => Self::Boolean,
            T::Bit(_) => Self::Long,
            _ if data_type.integer_range().is_some() || *data_type == LONG => Self::Long,
            T::Float32 | T::Float64 | T::Decimal { .. } => Self::Double,
            T::Date | T::Time | T::Timestamp | T::Instant => Self::Date,
            T::Binary => Self::Bytes,
            _ => Self::String,
        }
    }

    /// Whether DataX converts any value of this kind to the other.
    pub fn can_become(self, other: Self) -> bool {
        use Kind::*;
        self == other
            || matches!(
                (self, other),
                (String, _)
                    | (_, String)
                    | (Long, Double | Boolean | Date)
                    | (Double | Date, Long)
                    | (Boolean, Long | Double)
            )
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Long => "long",
            Self::Double => "double",
            Self::Boolean => "boolean",
            Self::Date => "date",
            Self::Bytes => "bytes",
        }
    }
}

/// Which of DataX's readers a value would have come from. It spells numbers as that reader did.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReadFrom {
    /// `100` and `1e20` for floats, and `1.50` for a decimal.
    #[default]
    Mysql,
    /// `100.0` and `1.0E20` for floats, and `1.5` for a decimal.
    Files,
}
