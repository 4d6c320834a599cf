//! Plugins that change, drop or multiply rows.

use crate::{Batch, Context, Reject, Result, Schema, Settings};

/// Changes, drops or multiplies rows. Each split of the source gets a fresh instance.
pub trait Transformer: Sized + 'static {
    /// Its keys in the job's `[[transformer]]`.
    type Settings: Settings;

    /// Checks the settings against the input, before any row moves.
    fn open(settings: Self::Settings, context: &Context, input: &Schema) -> Result<Self>;

    /// The schema of the batches that it returns.
    fn output(&self) -> Schema;

    /// The positions of the input columns that it needs, if not all. The host may then leave the
    /// others unread, and open the plugin with an input of these alone.
    fn reads(&self) -> Option<Vec<usize>> {
        None
    }

    /// For each output column, the positions of the input columns that go into it. The host hides
    /// what is made from a `sensitive` column. With none, it goes by the columns' names.
    fn lineage(&self) -> Option<Vec<Vec<usize>>> {
        None
    }

    /// Transforms one batch.
    fn transform(&mut self, batch: Batch) -> Result<Transformed>;

    /// Called when the task has gone well. An error still fails it.
    fn close(self) -> Result<()> {
        Ok(())
    }
}

/// What became of a batch. One made from a [`Batch`] says that each row stayed in its place.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Transformed {
    /// The output rows.
    pub batch: Batch,
    /// The input row that each output row came from, never falling. An input row that is neither
    /// here nor rejected was filtered out. None: all that were not rejected, in order.
    pub origins: Option<Vec<u32>>,
    /// The input rows that cannot go on.
    pub rejects: Vec<Reject>,
}

impl From<Batch> for Transformed {
    fn from(batch: Batch) -> Self {
        Self { batch, origins: None, rejects: Vec::new() }
    }
}
