//! Does the one thing that its `act` names.

use std::hint::black_box;

use rowferry_sdk::{
    Batch, Column, Context, DataType, Error, Field, Reject, Result, Schema, Transformed, Transformer, Value, grants,
    http, log,
};

#[allow(unsafe_code)]
mod system {
    wit_bindgen::generate!({
        inline: "package tests:unruly;
            world system {
                import wasi:cli/environment@0.2.0;
                import wasi:clocks/monotonic-clock@0.2.0;
                import wasi:random/random@0.2.0;
            }
            package wasi:cli@0.2.0 {
                interface environment {
                    get-environment: func() -> list<tuple<string, string>>;
                    get-arguments: func() -> list<string>;
                }
            }
            package wasi:clocks@0.2.0 { interface monotonic-clock { now: func() -> u64; } }
            package wasi:random@0.2.0 { interface random { get-random-u64: func() -> u64; } }",
        generate_all,
    });
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Settings {
    act: String,
    /// What it asks the host for.
    #[serde(default)]
    what: String,
}

struct Unruly {
    act: String,
    what: String,
    schema: Schema,
    /// The clock and the seed.
    stamp: String,
}

impl Transformer for Unruly {
    type Settings = Settings;

    fn open(settings: Settings, context: &Context, input: &Schema) -> Result<Self> {
        Ok(Self {
            act: settings.act,
            what: settings.what,
            schema: input.clone(),
            stamp: format!("{} {}", context.started_at, context.seed),
        })
    }

    fn output(&self) -> Schema {
        match self.act.as_str() {
            "garble text" => vec![Field::new("id", DataType::Text)],
            // Each split has a seed of its own.
            "change its columns" => vec![Field::new(&self.stamp, DataType::Int32)],
            _ => self.schema.clone(),
        }
    }

    fn transform(&mut self, batch: Batch) -> Result<Transformed> {
        let all = 0..batch.rows() as u32;
        let pick = |rows: Vec<u32>, origins: Option<Vec<u32>>, rejects| {
            let mut output = Transformed::from(batch.take(&rows)?);
            (output.origins, output.rejects) = (origins, rejects);
            Ok(output)
        };
        let honestly = |rows: Vec<u32>| pick(rows.clone(), Some(rows), Vec::new());
        let show = |bytes: Vec<u8>| {
            log::info(&format!("got {} bytes: {}", bytes.len(), String::from_utf8_lossy(&bytes)));
            Ok(batch.clone().into())
        };
        match self.act.as_str() {
            // Of each three rows, the first goes, the second stays, and the third comes twice.
            "drop and double" => honestly(all.flat_map(|row| vec![row; row as usize % 3]).collect()),
            "reject the second" => {
                pick(all.filter(|&row| row != 1).collect(), None, vec![Reject::new(1, "not wanted").in_column("id")])
            }
            "stamp" => {
                let stamps = Column::repeat(DataType::Text, &Value::Text(&self.stamp), batch.rows())?;
                Ok(Batch::new(batch.rows(), vec![batch.columns()[0].clone(), stamps])?.into())
            }
            "lose a row" => pick(all.skip(1).collect(), None, Vec::new()),
            "reorder" => honestly(all.rev().collect()),
            "reject a stranger" => pick(all.collect(), None, vec![Reject::new(batch.rows(), "not here")]),
            "drop a column" => Ok(Batch::new(batch.rows(), Vec::new())?.into()),
            "change a type" => {
                Ok(Batch::new(batch.rows(), vec![Column::repeat(DataType::Text, &"1".into(), batch.rows())?])?.into())
            }
            "garble text" => {
                #[allow(unsafe_code)]
                let garbled = unsafe { String::from_utf8_unchecked(vec![0xff]) };
                Ok(Batch::new(
                    batch.rows(),
                    vec![Column::repeat(DataType::Text, &Value::Text(&garbled), batch.rows())?],
                )?
                .into())
            }
            "change its columns" => honestly(all.collect()),
            "swell" => honestly(vec![0; 1 << 20]),
            "flood the log" => loop {
                log::warning("again");
            },
            "read a variable" => show(grants::variable(&self.what).unwrap_or_default().into()),
            "read a file" => show(grants::read_file(&self.what)?),
            "list a folder" => show(grants::list_folder(&self.what)?.join(" ").into()),
            "send a request" => show(http::Request::new("GET", &self.what).send()?.successful()?.body),
            "send 200 requests" => {
                (0..200).try_for_each(|_| http::Request::new("GET", &self.what).send().map(drop))?;
                honestly(all.collect())
            }
            "send requests for ever" => loop {
                drop(http::Request::new("GET", &self.what).send());
            },
            "panic" => panic!("out of \u{1b}[31mcheese"),
            "spin" => loop {
                black_box(());
            },
            "hoard" => loop {
                black_box(vec![1_u8; 1 << 20].leak());
            },
            "overflow the stack" => Err(Error::new(descend(0))),
            "chatter" => {
                (0..5000).for_each(|line| log::info(&format!("line {line}")));
                honestly(all.collect())
            }
            "look around" => {
                use system::wasi::{cli::environment, clocks::monotonic_clock, random::random};
                let (variables, arguments) = (environment::get_environment(), environment::get_arguments());
                let is_random = random::get_random_u64() != random::get_random_u64();
                log::info(&format!("sees {variables:?} {arguments:?} {} {is_random}", monotonic_clock::now()));
                honestly(all.collect())
            }
            _ => Err(Error::new("no such act").at_setting("act")),
        }
    }
}

fn descend(depth: u64) -> u64 {
    if black_box(true) { black_box(descend(depth + 1)) } else { depth }
}

rowferry_sdk::export_transformer!(Unruly);
