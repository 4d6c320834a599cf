//! MySQL's JSON. MariaDB's is a `longtext`, and reports itself as one.

use rowferry_sdk::{Column, DataType, Result, Value};

use super::{Family, Fit, Target};
use crate::conversion::Conversion;
use crate::json::{check_value, fit_document};

pub struct Json;

impl Target for Json {
    fn family(&self) -> Family {
        Family::Json
    }

    fn output(&self, input: &DataType) -> Option<DataType> {
        (*input != DataType::Binary).then_some(DataType::Json)
    }

    fn convert(&self, conversion: Conversion<'_>) -> Result<Column> {
        conversion.run(|_, value, scratch| {
            if let Value::Text(document) | Value::Json(document) = value {
                scratch.push_str(document);
            } else {
                check_value(&value)?;
                value.write_json(scratch);
            }
            let Fit { value: respelled, is_rounded } = fit_document(scratch)?;
            if let Some(respelled) = respelled {
                *scratch = respelled;
            }
            Ok(Fit { value: Value::Json(scratch), is_rounded })
        })
    }
}
