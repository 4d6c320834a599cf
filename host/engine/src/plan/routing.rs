//! Which shard a row goes to.

use std::collections::BTreeMap;

use rowferry_columns::{DataType, Field, Value};
use rowferry_core::connector::{KEY_SCOPES, KeyScope, RouteConfig, RowPlugin, RowProcessor};
use rowferry_core::rows::{BadRow, Origin};
use rowferry_core::units::choice;
use rowferry_core::{Metrics, Result, Rows, Section, counted, error};
use serde_json::json;

use crate::input::InputPlan;

const COLUMN: &str = "_rowferry_shard";

pub enum Route {
    /// There is one table.
    Whole,
    /// Each part of the source to the shard at its position.
    Paired,
    /// By `map`, which gives each row's number.
    /// It is made from the columns at the positions that it `reads`.
    Computed { plugin: Box<dyn RowPlugin>, shards: usize, reads: Vec<usize>, key_scope: Option<KeyScope> },
}

impl Route {
    pub fn new(section: &Section, shards: Option<usize>, input: &InputPlan) -> Result<Self> {
        let RouteConfig { shard_by, pair_shards, key_scope } = section.read()?;
        let key_scope = key_scope.map(|scope| choice("key_scope", &scope, &KEY_SCOPES));
        let key_scope = key_scope.transpose().map_err(|cause| section.locate(cause))?;
        let refuse = |key, why: String| Err(section.locate(error!("{why}").at_setting(key)));
        if key_scope.is_some() && shard_by.is_none() {
            return refuse("key_scope", "key_scope is used only with shard_by".into());
        }
        match (shards, shard_by, pair_shards.is_some_and(|switch| switch.0)) {
            (None, None, false) => Ok(Self::Whole),
            (None, by, _) => refuse(
                if by.is_some() { "shard_by" } else { "pair_shards" },
                "there are no shards to choose from".into(),
            ),
            (Some(_), None, false) | (Some(_), Some(_), true) => {
                refuse("shards", "shards needs either shard_by, such as \"id % 4\", or pair_shards = true".into())
            }
            (Some(shards), None, true) if input.source.part_count() == shards || input.splits.is_empty() => {
                Ok(Self::Paired)
            }
            (Some(shards), None, true) => {
                let (parts, shards) = (input.source.part_count(), counted(shards, "table"));
                let why = "each file, table or query of the source fills one table";
                refuse("shards", format!("{why}, but there are {parts} for {shards}"))
            }
            (Some(_), Some(_), false) if input.schema().is_empty() => Ok(Self::Paired),
            (Some(shards), Some(expression), false) => {
                let keys = json!({"plugin": "map", "set": {COLUMN: expression}, "select": [COLUMN]});
                let plugin = input.registry.transformer(&section.standing_for("shard_by", keys), None)?;
                let opened = plugin.open(0, input.schema(), None).map_err(|cause| plugin.locate(cause))?;
                let reads = opened.lineage.iter().flatten().flatten().map(|&column| column as usize).collect();
                let output = opened.closed()?.output;
                match &output[..] {
                    [Field { data_type, .. }]
                        if data_type.integer_range().is_some()
                            || matches!(data_type, DataType::Decimal { scale: 0, .. }) =>
                    {
                        Ok(Self::Computed { plugin, shards, reads, key_scope })
                    }
                    _ => refuse("shard_by", "shard_by must give a whole number".into()),
                }
            }
        }
    }

    /// Whether a row's shard depends on no other columns than these.
    pub fn follows(&self, key: &[usize]) -> bool {
        let Self::Computed { reads, .. } = self else { return true };
        !reads.is_empty() && reads.iter().all(|column| key.contains(column))
    }

    pub fn key_scope(&self) -> Option<KeyScope> {
        if let Self::Computed { key_scope, .. } = self { *key_scope } else { None }
    }

    pub fn open<'a>(&'a self, input: &'a InputPlan, split: u32) -> Result<Router<'a>> {
        Ok(match self {
            Self::Whole => Router::To(0),
            Self::Paired => Router::To(input.source.part_of(split)),
            Self::Computed { plugin, shards, .. } => {
                let numbering = plugin.open(split, input.schema(), None)?.instance;
                Router::Computing { numbering, shards: *shards, schema: input.schema(), split }
            }
        })
    }
}

/// For one split.
pub enum Router<'a> {
    To(usize),
    Computing { numbering: Box<dyn RowProcessor + 'a>, shards: usize, schema: &'a [Field], split: u32 },
}

impl Router<'_> {
    /// The rows of each shard. The bad ones all come with the first.
    pub fn part(&mut self, mut rows: Rows) -> Result<Vec<(usize, Rows)>> {
        let (numbering, shards, schema, split) = match self {
            Self::To(shard) => return Ok(vec![(*shard, rows)]),
            Self::Computing { numbering, shards, schema, split } => (numbering, *shards, *schema, *split),
        };
        // Numbered anew, since rows that a transformer made from one share their ordinal.
        let places = Rows::new(rows.batch.clone(), (0..rows.batch.rows() as u64).collect());
        let numbers = numbering.process(places, &Metrics::default())?;
        let origin = |place: u64| Origin { split, ordinal: rows.ordinals[place as usize] };
        // With no column to its name, the value is hidden if any column is sensitive.
        rows.bad.extend(numbers.bad.into_iter().map(|bad| BadRow {
            origin: origin(bad.origin.ordinal),
            column: None,
            reason: format!("shard_by failed: {}", bad.reason),
            ..bad
        }));

        let mut parts = BTreeMap::from([(0, Vec::new())]);
        for (&place, number) in numbers.ordinals.iter().zip(numbers.batch.columns()[0].iter()) {
            match as_shard(&number).filter(|&shard| shard < shards) {
                Some(shard) => parts.entry(shard).or_default().push(place as u32),
                None => {
                    let reason = format!("shard_by must give a number from 0 to {}", shards - 1);
                    let bad = BadRow { value: Some(number.abridged()), ..BadRow::new(origin(place), reason) };
                    rows.bad.push(bad.with_values(schema, &rows.batch, place as usize));
                }
            }
        }
        parts.into_iter().map(|(shard, places)| Ok((shard, rows.take(&places)?))).collect()
    }

    pub fn close(self) -> Result<()> {
        if let Self::Computing { mut numbering, .. } = self { numbering.close() } else { Ok(()) }
    }
}

fn as_shard(number: &Value<'_>) -> Option<usize> {
    match number {
        Value::Decimal(decimal) => decimal.unscaled.try_into().ok(),
        other => other.as_int()?.try_into().ok(),
    }
}
