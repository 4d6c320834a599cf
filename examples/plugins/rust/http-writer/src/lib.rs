//! A writer to an outside system: posts each batch as JSON lines.
//!
//! A batch may come twice, so its id goes along as `Idempotency-Key`, for the service to spot that.

use rowferry_sdk::http::Request;
use rowferry_sdk::{Batch, Context, Error, Reject, Result, Schema, SystemWriter, grants, write_json_string};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Settings {
    /// Where batches are posted. The job must grant its host.
    url: String,
    /// The environment variable that holds a bearer token. The job must grant it.
    token_variable: Option<String>,
    /// Where "commit" or "abort" is posted at the end.
    outcome_url: Option<String>,
}

struct HttpWriter {
    settings: Settings,
    token: Option<String>,
    schema: Schema,
}

impl SystemWriter for HttpWriter {
    type Settings = Settings;

    fn open(settings: Settings, _: &Context, input: &Schema) -> Result<Self> {
        let unset = || Error::new("the token's variable is not set").at_setting("token_variable");
        let token =
            settings.token_variable.as_ref().map(|name| grants::variable(name).ok_or_else(unset)).transpose()?;
        Ok(Self { settings, token, schema: input.clone() })
    }

    fn write(&mut self, id: &str, batch: Batch) -> Result<Vec<Reject>> {
        let request = self.post(&self.settings.url).header("Content-Type", "application/x-ndjson");
        request.header("Idempotency-Key", id).body(self.json_lines(&batch)).send()?.successful()?;
        Ok(Vec::new())
    }

    fn commit(&mut self) -> Result<()> {
        self.report("commit")
    }

    fn abort(&mut self) -> Result<()> {
        self.report("abort")
    }
}

impl HttpWriter {
    fn post(&self, url: &str) -> Request {
        let authorize = |request: Request, token| request.header("Authorization", format!("Bearer {token}"));
        self.token.iter().fold(Request::new("POST", url), authorize)
    }

    fn report(&self, outcome: &str) -> Result<()> {
        let Some(url) = &self.settings.outcome_url else { return Ok(()) };
        self.post(url).body(outcome).send()?.successful().map(drop)
    }

    fn json_lines(&self, batch: &Batch) -> String {
        let mut lines = String::new();
        for row in 0..batch.rows() {
            for (position, (field, value)) in self.schema.iter().zip(batch.row(row)).enumerate() {
                lines.push(if position == 0 { '{' } else { ',' });
                write_json_string(&field.name, &mut lines);
                lines.push(':');
                value.write_json(&mut lines);
            }
            lines.push_str("}\n");
        }
        lines
    }
}

rowferry_sdk::export_system_writer!(HttpWriter);

#[cfg(test)]
mod tests {
    use rowferry_sdk::{Column, DataType, Value};

    use super::*;

    #[test]
    fn each_row_is_a_line() -> Result<()> {
        let settings = Settings { url: "http://localhost/rows".into(), token_variable: None, outcome_url: None };
        let writer = HttpWriter::open(settings, &Context::default(), &vec!["id bigint".parse()?])?;
        let batch = Batch::new(2, vec![Column::from_values(DataType::Int64, [Value::Int(1), Value::Null])?])?;
        assert_eq!(writer.json_lines(&batch), "{\"id\":1}\n{\"id\":null}\n");
        Ok(())
    }
}
