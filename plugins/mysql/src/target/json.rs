//! MySQL's JSON. MariaDB's is a `longtext`, and reports itself as one.

use rowferry_sdk::{Column, DataType, Result, Value};

use super::Target;
use crate::fitter::Conversion;
use crate::json::{check_value, fit_document};

pub struct Json;

impl Target for Json {
    fn output(&self, input: &DataType) -> Option<DataType> {
        (*input != DataType::Binary).then_some(DataType::Json)
    }

    fn convert(&self, conversion: Conversion<'_>) -> Result<Column> {
        conversion.run(|_, value, scratch| {
            let document = match value {
                Value::Text(text) | Value::Json(text) => text,
                value => {
                    check_value(&value)?;
                    value.write_json(scratch);
                    scratch
                }
            };
            Ok(fit_document(document)?.map(Value::Json))
        })
    }
}
