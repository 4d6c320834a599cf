//! Row-by-row changes to a batch, at a cost only for the columns that change.

use crate::{Batch, Column, Field, Invalid, Reject, Result, Transformed, Value};

/// Builds a transformer's answer from a batch, taking its rows in order.
///
/// An output column holds what was [`set`](Self::set); failing that, the value of the input column
/// at the same position, if that has the same type; and otherwise null.
pub struct Rewriter {
    changes: Vec<Changes>,
    origins: Vec<u32>,
    rejects: Vec<Reject>,
    /// Whether a value has been set since the last row was emitted.
    is_pending: bool,
}

/// The values that were set in one column.
struct Changes {
    values: Column,
    /// Rising output rows, each with its index in `values`.
    places: Vec<(usize, usize)>,
}

impl Rewriter {
    /// One with no rows yet.
    pub fn new(output: &[Field]) -> Self {
        let none = |field: &Field| Changes { values: Column::empty(field.data_type.clone()), places: Vec::new() };
        Self { changes: output.iter().map(none).collect(), origins: Vec::new(), rejects: Vec::new(), is_pending: false }
    }

    /// Sets a value of the next row that is emitted. The column's type must hold it exactly.
    pub fn set(&mut self, column: usize, value: Value<'_>) -> Result<(), Invalid> {
        let (Changes { values, places }, row) = (&mut self.changes[column], self.origins.len());
        values.push(value)?;
        places.pop_if(|(last, _)| *last == row);
        places.push((row, values.len() - 1));
        self.is_pending = true;
        Ok(())
    }

    /// Adds an output row, made of this input row and the values set since the last one.
    pub fn emit(&mut self, origin: usize) {
        self.origins.push(origin as u32);
        self.is_pending = false;
    }

    /// Forgets the values set since the last row was emitted.
    pub fn discard(&mut self) {
        if std::mem::take(&mut self.is_pending) {
            self.forget_from(self.origins.len());
        }
    }

    /// Rejects an input row, and takes back what was emitted for it.
    pub fn reject(&mut self, reject: Reject) {
        self.origins.truncate(self.origins.partition_point(|&origin| (origin as usize) < reject.row));
        self.forget_from(self.origins.len());
        self.rejects.push(reject);
    }

    fn forget_from(&mut self, row: usize) {
        for Changes { places, .. } in &mut self.changes {
            while places.pop_if(|(last, _)| *last >= row).is_some() {}
        }
    }

    /// `input` is the batch that the origins are rows of.
    pub fn finish(self, input: Batch) -> Result<Transformed> {
        let Self { changes, origins, rejects, .. } = self;
        let keeps_all = origins.iter().copied().eq(0..input.rows() as u32);
        let mut inputs = input.into_columns().into_iter();
        let columns = changes.into_iter().map(|Changes { values, places }| {
            match inputs.next().filter(|input| input.data_type() == values.data_type()) {
                Some(input) if places.is_empty() => {
                    if keeps_all {
                        Ok(input)
                    } else {
                        input.take(&origins)
                    }
                }
                input => {
                    let mut places = places.into_iter().peekable();
                    let value = |(row, &origin): (usize, &u32)| match places.next_if(|(changed, _)| *changed == row) {
                        Some((_, index)) => values.get(index),
                        None => input.as_ref().map_or(Value::Null, |input| input.get(origin as usize)),
                    };
                    Column::from_values(values.data_type().clone(), origins.iter().enumerate().map(value))
                }
            }
        });
        let batch = Batch::new(origins.len(), columns.collect::<Result<_, _>>()?)?;
        Ok(Transformed { batch, origins: (!keeps_all).then_some(origins), rejects })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DataType;

    #[test]
    fn random_edits_agree_with_a_list_of_rows() {
        let mut random = fastrand::Rng::with_seed(5);
        let output = ["old", "new"].map(|name| Field::new(name, DataType::Int64));
        for _ in 0..2000 {
            let rows = random.usize(..6);
            let (mut rewriter, mut expected) = (Rewriter::new(&output), Vec::<(usize, [Option<i64>; 2])>::new());
            for origin in 0..rows {
                let unchanged = [Some(origin as i64), None];
                let mut next = unchanged;
                for _ in 0..random.usize(..6) {
                    let (column, value) = (random.usize(..2), random.i64(100..));
                    if random.bool() {
                        rewriter.set(column, value.into()).unwrap();
                        next[column] = Some(value);
                    } else {
                        rewriter.emit(origin);
                        expected.push((origin, std::mem::replace(&mut next, unchanged)));
                    }
                }
                if random.usize(..4) == 0 {
                    rewriter.reject(Reject::new(origin, "bad"));
                    expected.retain(|(from, _)| *from != origin);
                } else {
                    rewriter.discard();
                }
            }
            let input = Column::from_values(DataType::Int64, (0..rows as i64).map(Value::Int)).unwrap();
            let Transformed { batch, origins, .. } = rewriter.finish(Batch::new(rows, vec![input]).unwrap()).unwrap();
            let origin = |row: usize| origins.as_ref().map_or(row, |origins| origins[row] as usize);
            let values = |row| [0, 1].map(|column| batch.columns()[column].get(row).as_int());
            assert_eq!(Vec::from_iter((0..batch.rows()).map(|row| (origin(row), values(row)))), expected);
        }
    }
}
