//! A transformer that sees one row at a time.

use crate::{
    Batch, Context, DataType, Error, Field, Reject, Result, Rewriter, Schema, Settings, Transformed, Transformer, Value,
};

/// Changes, drops or multiplies single rows. Export it as `ByRow<T>`.
pub trait RowTransformer: Sized + 'static {
    /// Its keys in the job's `[[transformer]]`.
    type Settings: Settings;

    /// Finds the columns that it uses and adds its own, before any row moves.
    fn open(settings: Self::Settings, context: &Context, columns: &mut Columns) -> Result<Self>;

    /// An error rejects the row. One that is retryable, as from a lost connection, fails the job.
    fn transform(&mut self, row: &mut Row<'_>) -> Result<Fate>;
}

/// Whether a row goes on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Fate {
    Keep,
    Drop,
}

/// Stands for a column in every row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ColumnId(usize);

/// The input's columns, and then the added ones.
pub struct Columns(Schema);

impl Columns {
    /// The column of that name, in any case.
    pub fn find(&self, name: &str) -> Result<ColumnId> {
        self.0.iter().position(|field| field.is_named(name)).map(ColumnId).ok_or_else(|| {
            let names = Vec::from_iter(self.0.iter().map(|field| field.name.as_str())).join(", ");
            Error::new(format!("there is no column \"{name}\"; the columns are {names}"))
        })
    }

    /// The same for a column that must hold text.
    pub fn find_text(&self, name: &str) -> Result<ColumnId> {
        let column = self.find(name)?;
        match &self.field(column).data_type {
            text if text.is_text() => Ok(column),
            other => Err(Error::new(format!("column \"{name}\" is {other}, not text"))),
        }
    }

    /// Its name and type.
    pub fn field(&self, column: ColumnId) -> &Field {
        &self.0[column.0]
    }

    /// Adds a column, which is null where it is not set.
    pub fn add(&mut self, name: &str, data_type: DataType) -> Result<ColumnId> {
        if self.find(name).is_ok() {
            return Err(Error::new(format!("there is a column \"{name}\" already")));
        }
        self.0.push(Field::new(name, data_type));
        Ok(ColumnId(self.0.len() - 1))
    }
}

/// An input row, and the changes to it.
pub struct Row<'a> {
    input: &'a Batch,
    index: usize,
    output: &'a [Field],
    rewriter: &'a mut Rewriter,
}

impl<'a> Row<'a> {
    /// The value as it came in, whatever has been set since.
    pub fn get(&self, column: ColumnId) -> Value<'a> {
        self.input.columns().get(column.0).map_or(Value::Null, |values| values.get(self.index))
    }

    /// The column's type must hold the value exactly. `None` is null.
    pub fn set<'v>(&mut self, column: ColumnId, value: impl Into<Value<'v>>) -> Result<()> {
        let Field { name, data_type, .. } = &self.output[column.0];
        let mismatch = |_| Error::new(format!("the new value of {name} does not fit {data_type}"));
        self.rewriter.set(column.0, value.into()).map_err(mismatch)
    }

    /// Gives out a copy with the changes so far, whatever the row's own fate, and forgets those changes.
    pub fn emit(&mut self) {
        self.rewriter.emit(self.index);
    }
}

/// Makes a [`Transformer`] of a [`RowTransformer`]. Columns that it leaves alone pass as whole buffers.
pub struct ByRow<T> {
    transformer: T,
    output: Schema,
}

impl<T: RowTransformer> Transformer for ByRow<T> {
    type Settings = T::Settings;

    fn open(settings: T::Settings, context: &Context, input: &Schema) -> Result<Self> {
        let mut columns = Columns(input.clone());
        Ok(Self { transformer: T::open(settings, context, &mut columns)?, output: columns.0 })
    }

    fn output(&self) -> Schema {
        self.output.clone()
    }

    fn transform(&mut self, input: Batch) -> Result<Transformed> {
        let mut rewriter = Rewriter::new(&self.output);
        for index in 0..input.rows() {
            match self.transformer.transform(&mut Row {
                input: &input,
                index,
                output: &self.output,
                rewriter: &mut rewriter,
            }) {
                Ok(Fate::Keep) => rewriter.emit(index),
                Ok(Fate::Drop) => rewriter.discard(),
                Err(error) if error.retryable => return Err(error),
                Err(error) => rewriter.reject(Reject::new(index, error.message)),
            }
        }
        rewriter.finish(input)
    }
}
