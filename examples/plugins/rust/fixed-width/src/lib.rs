//! A reader of a file format: lines of one length, whose fields have fixed widths in bytes.

use std::ops::Range;

use rowferry_sdk::{
    Chunk, ColumnPath, Context, Error, File, FileReader, Layout, Result, Rows, RowsBuilder, Scan, Schema, Value,
};

const CHUNK_BYTES: u64 = 16 << 20;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Settings {
    /// The bytes of each of the job's `columns`.
    widths: Vec<u16>,
}

#[derive(Clone)]
struct FixedWidth {
    schema: Schema,
    fields: Vec<Range<usize>>,
    /// Without the line's end.
    width: usize,
    context: Context,
}

impl FileReader for FixedWidth {
    type Settings = Settings;
    type Scan = Lines;

    fn open(settings: Settings, context: &Context, declared: Option<Schema>) -> Result<Self> {
        let schema = declared.filter(|columns| columns.len() == settings.widths.len());
        let schema = schema.ok_or_else(|| Error::new("list as many `columns` as `widths`").at_setting("widths"))?;
        let (mut fields, mut width) = (Vec::new(), 0);
        for field in settings.widths.into_iter().map(usize::from) {
            fields.push(width..width + field);
            width += field;
        }
        Ok(Self { schema, fields, width, context: context.clone() })
    }

    // Every line has one length, so a large file can be cut and read on all cores.
    fn inspect(&mut self, file: &File) -> Result<Layout> {
        let line = self.line_length(file)?;
        let (rows, per_chunk) = (file.size().div_ceil(line), CHUNK_BYTES.div_ceil(line));
        let chunk = |first: u64| {
            let (offset, rows) = (first * line, per_chunk.min(rows - first));
            Chunk::new(offset, (rows * line).min(file.size() - offset)).with_rows(first, rows)
        };
        Ok(Layout::new(self.schema.clone(), (0..rows).step_by(per_chunk as usize).map(chunk).collect()))
    }

    fn scan(&mut self, file: File, chunks: Vec<Chunk>, wanted: Vec<ColumnPath>) -> Result<Lines> {
        let start = chunks.first().map_or(0, |chunk| chunk.offset);
        let left = start..start + chunks.iter().map(|chunk| chunk.length).sum::<u64>();
        Ok(Lines { format: self.clone(), line: self.line_length(&file)? as usize, file, left, wanted })
    }
}

impl FixedWidth {
    fn line_length(&self, file: &File) -> Result<u64> {
        let head = file.read(0, file.size().min(self.width as u64 + 2))?;
        match head.get(self.width..) {
            Some([] | [b'\n', ..]) => Ok(self.width as u64 + 1),
            Some(b"\r\n") => Ok(self.width as u64 + 2),
            _ => Err(Error::new(format!("the first line is not {} bytes long; correct `widths`", self.width))),
        }
    }
}

struct Lines {
    format: FixedWidth,
    file: File,
    /// With its end.
    line: usize,
    left: Range<u64>,
    wanted: Vec<ColumnPath>,
}

impl Scan for Lines {
    fn next(&mut self) -> Result<Option<Rows>> {
        if self.left.is_empty() {
            return Ok(None);
        }
        let FixedWidth { schema, fields, width, context } = &self.format;
        let lines = context.batch_rows.min(context.batch_bytes.div_ceil(self.line));
        let bytes =
            self.file.read(self.left.start, (self.left.end - self.left.start).min((lines * self.line) as u64))?;
        self.left.start += bytes.len() as u64;

        let mut rows = RowsBuilder::new(schema);
        for line in bytes.chunks(self.line) {
            // Not just a bad row, since every later line would be cut in the wrong places.
            if !matches!(line.get(*width..), Some(b"" | b"\n" | b"\r\n")) || line[..*width].contains(&b'\n') {
                return Err(Error::new(format!("a line is not {width} bytes long")));
            }
            rows.push(|position, field| match str::from_utf8(&line[fields[position].clone()]).ok()?.trim() {
                "" => Some(Value::Null),
                text => Value::parse(text, &field.data_type),
            })?;
        }
        rows.finish(self.wanted.iter().map(|path| path[0])).map(Some)
    }
}

rowferry_sdk::export_reader!(FixedWidth);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_good_lines_and_rejects_a_bad_value() -> Result<()> {
        let columns = vec!["id int".parse()?, "name string".parse()?];
        let mut reader = FixedWidth::open(Settings { widths: vec![2, 4] }, &Context::default(), Some(columns))?;
        let file = File::from_bytes("people", " 1Ada \r\n xBea \r\n 3    ".into());
        let chunks = reader.inspect(&file)?.chunks;
        let rows = reader.scan(file, chunks, vec![vec![1]])?.next()?.unwrap();
        assert_eq!(Vec::from_iter(rows.batch.columns()[0].iter().map(|name| name.as_text())), [Some("Ada"), None]);
        assert_eq!((rows.rejects[0].row, rows.rejects[0].column.as_deref()), (1, Some("id")));
        Ok(())
    }
}
