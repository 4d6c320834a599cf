//! Columns, built one field at a time. Nested values are in Hive's form, with a delimiter for each level.

use std::ops::Range;

use rowferry_lines::reading::SLOT_BYTES;
use rowferry_sdk::{Bitmap, Column, DataType, Offsets, Result, Value, Values};

use crate::records::{Cell, Pieces};
use crate::values::{ParseError, Parser};

pub enum Builder {
    Flat(DataType, Column),
    Nested(Box<NestedBuilder>),
}

pub struct NestedBuilder {
    data_type: DataType,
    /// Which of the dialect's separators is this value's.
    level: usize,
    validity: Bitmap,
    offsets: Offsets,
    tags: Vec<u8>,
    children: Vec<Builder>,
    keys: MapKeys,
}

impl Builder {
    pub fn new(data_type: &DataType, level: usize) -> Self {
        if !data_type.is_nested() {
            return Self::Flat(data_type.clone(), Column::empty(data_type.clone()));
        }
        let below = level + if matches!(data_type, DataType::Map(..)) { 2 } else { 1 };
        Self::Nested(Box::new(NestedBuilder {
            data_type: data_type.clone(),
            level,
            validity: Bitmap::default(),
            offsets: Offsets::default(),
            tags: Vec::new(),
            children: data_type.children().into_iter().map(|child| Self::new(child, below)).collect(),
            keys: MapKeys::default(),
        }))
    }

    /// Always adds a row. If it is a bad one, the parser knows.
    #[inline]
    pub fn push(&mut self, cell: Option<Cell<'_>>, parser: &mut Parser) -> Result<()> {
        parser.bytes += SLOT_BYTES;
        match (self, cell) {
            (Self::Flat(data_type, column), Some(cell)) => parser.push(cell, data_type, column),
            (Self::Flat(_, column), None) => Ok(column.push(Value::Null)?),
            (Self::Nested(nest), _) => {
                nest.push(cell.map(|cell| cell.bytes).filter(|bytes| !parser.is_null(bytes)), parser)
            }
        }
    }

    fn push_piece(&mut self, piece: Option<&[u8]>, parser: &mut Parser) -> Result<()> {
        self.push(piece.map(|bytes| Cell { bytes, is_quoted: false }), parser)
    }

    pub fn finish(self) -> Result<Column> {
        let NestedBuilder { data_type, validity, offsets, tags, children, .. } = match self {
            Self::Flat(_, column) => return Ok(column),
            Self::Nested(nest) => *nest,
        };
        let children = children.into_iter().map(Self::finish).collect::<Result<_>>()?;
        let values = match data_type {
            DataType::Struct(_) => Values::Struct(validity.len(), children),
            DataType::Union(_) => Values::Union(tags, children),
            _ => Values::Repeated(offsets, children),
        };
        Ok(Column::new(data_type, Some(validity), values)?)
    }
}

impl NestedBuilder {
    fn push(&mut self, text: Option<&[u8]>, parser: &mut Parser) -> Result<()> {
        let dialect = parser.dialect.clone();
        let cut =
            |text, level: usize| Pieces::new(text, &dialect.format.separators[level..=level], dialect.format.escape);
        let pieces = text.map(|text| cut(text, self.level));
        let items = pieces.clone().filter(|_| text.is_some_and(|text| !text.is_empty())).into_iter().flatten();
        let mut is_present = text.is_some();
        match (&self.data_type, &mut self.children[..]) {
            (DataType::List(_), [child]) => {
                let mut count = 0;
                for item in items {
                    child.push_piece(Some(item), parser)?;
                    count += 1;
                }
                self.offsets.push(count)?;
            }
            (DataType::Map(key_type, _), [keys, values]) => {
                let entries = items.map(|entry| cut(entry, self.level + 1).at_most(2));
                let kept = self.keys.distinct(entries.clone().filter_map(|mut entry| entry.next()), key_type, parser);
                self.offsets.push(kept.len())?;
                let mut kept = kept.iter().map(|(_, index)| *index).peekable();
                for (index, mut entry) in entries.enumerate() {
                    if kept.next_if_eq(&index).is_none() {
                        let error = ParseError::part_dropped("a key is NULL, or is there twice");
                        parser.note(&error, text.unwrap_or_default(), &self.data_type);
                        continue;
                    }
                    keys.push_piece(entry.next(), parser)?;
                    values.push_piece(entry.next(), parser)?;
                }
            }
            (DataType::Union(_), variants) => {
                let mut parts = pieces.map(|pieces| pieces.at_most(2)).into_iter().flatten();
                let tag = parts.next().and_then(|tag| str::from_utf8(tag).ok()?.parse::<u8>().ok());
                let tagged = tag.filter(|&tag| usize::from(tag) < variants.len()).zip(parts.next());
                if let (Some(text), None) = (text, tagged) {
                    parser.note(&ParseError::null("it does not start with a variant's number"), text, &self.data_type);
                }
                is_present = tagged.is_some();
                self.tags.push(tagged.map_or(0, |(tag, _)| tag));
                for (index, variant) in variants.iter_mut().enumerate() {
                    let own = tagged.filter(|&(tag, _)| usize::from(tag) == index);
                    variant.push_piece(own.map(|(_, value)| value), parser)?;
                }
            }
            (_, members) => {
                let most = if dialect.format.last_takes_rest { members.len() } else { usize::MAX };
                let mut parts = pieces.map(|pieces| pieces.at_most(most)).into_iter().flatten();
                members.iter_mut().try_for_each(|member| member.push_piece(parts.next(), parser))?;
                if let (Some(text), Some(_)) = (text, parts.next()) {
                    parser.note(&ParseError::part_dropped("it has more members"), text, &self.data_type);
                }
            }
        }
        self.validity.push(is_present);
        Ok(())
    }
}

/// Room to compare the keys of one map.
#[derive(Default)]
struct MapKeys {
    text: String,
    /// Each key's place in `text`, and its entry's in the map.
    entries: Vec<(Range<usize>, usize)>,
}

impl MapKeys {
    /// The entries that Hive keeps, in order: the first for each key that is not NULL.
    fn distinct<'a>(
        &mut self,
        keys: impl Iterator<Item = &'a [u8]>,
        key_type: &DataType,
        parser: &mut Parser,
    ) -> &[(Range<usize>, usize)] {
        let Self { text, entries } = self;
        text.clear();
        entries.clear();
        for (index, key) in keys.enumerate() {
            let start = text.len();
            if parser.write_key(key, key_type, text) {
                entries.push((start..text.len(), index));
            }
        }
        entries.sort_unstable_by_key(|(key, index)| (&text[key.clone()], *index));
        entries.dedup_by_key(|(key, _)| &text[key.clone()]);
        entries.sort_unstable_by_key(|(_, index)| *index);
        entries
    }
}
