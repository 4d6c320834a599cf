//! Taking nested columns apart. Each leaf gets an entry for every value, null and empty list above it.

use rowferry_columnar::gather;
use rowferry_sdk::{Column, Offsets, Result, Values};

#[derive(Clone)]
pub struct Levels {
    /// For each entry, how many of the optional and repeated fields on its path are there.
    pub definitions: Vec<u8>,
    /// For each entry, the depth of the list that it continues. Empty outside any list.
    pub repetitions: Vec<u8>,
    /// The column's row for each entry whose whole path is there.
    pub rows: Vec<u32>,
    /// The definition of those entries.
    defined: u8,
    /// How many lists and maps are above.
    depth: u8,
}

type Visit<'a> = &'a mut dyn FnMut(&Column, &Levels) -> Result<()>;

impl Levels {
    pub fn of_rows(rows: Vec<u32>) -> Self {
        Self { definitions: vec![0; rows.len()], repetitions: Vec::new(), rows, defined: 0, depth: 0 }
    }

    /// Visits each leaf of an optional field, in the schema's order.
    pub fn descend(&self, column: &Column, visit: Visit) -> Result<()> {
        self.optional(column).descend_required(column, visit)
    }

    fn descend_required(&self, column: &Column, visit: Visit) -> Result<()> {
        match column.values() {
            Values::Struct(_, members) => members.iter().try_for_each(|member| self.descend(member, visit)),
            Values::Repeated(offsets, children) => {
                let items = self.repeated(offsets);
                if let [keys, _] = &children[..] {
                    items.descend_required(keys, visit)?;
                }
                children.last().map_or(Ok(()), |values| items.descend(values, visit))
            }
            _ => visit(column, self),
        }
    }

    fn optional(&self, column: &Column) -> Self {
        let (rows, defined) = (gather::present(column, &self.rows), self.defined);
        let definitions = if rows.len() == self.definitions.len() {
            vec![defined + 1; rows.len()]
        } else {
            let mut is_present = self.rows.iter().map(|&row| !column.is_null(row as usize));
            let deepen = |&level: &u8| level.wrapping_add((level == defined && is_present.next() == Some(true)).into());
            self.definitions.iter().map(deepen).collect()
        };
        Self { definitions, repetitions: self.repetitions.clone(), rows, defined: defined + 1, depth: self.depth }
    }

    fn repeated(&self, offsets: &Offsets) -> Self {
        let (defined, depth) = (self.defined + 1, self.depth + 1);
        let (mut definitions, mut repetitions) = (Vec::new(), Vec::new());
        let mut lengths = self.rows.iter().map(|&row| offsets.range(row as usize).len());
        for (entry, &level) in self.definitions.iter().enumerate() {
            let length = if level == self.defined { lengths.next().unwrap_or(0) } else { 0 };
            definitions.push(if length == 0 { level } else { defined });
            repetitions.push(self.repetitions.get(entry).copied().unwrap_or(0));
            definitions.extend((1..length).map(|_| defined));
            repetitions.extend((1..length).map(|_| depth));
        }
        Self { definitions, repetitions, rows: gather::items(offsets, &self.rows), defined, depth }
    }
}
