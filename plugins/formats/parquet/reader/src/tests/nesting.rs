//! Random nested values, in every spelling of lists and maps, are taken apart into levels and read back.

use fastrand::Rng;
use parquet::file::properties::{WriterProperties, WriterVersion};
use serde_json::{Map, Value as Json};

use super::Job;
use super::builder::{self, Entries};
use crate::decode::leaf::Stored;

enum Model {
    Number,
    Optional(Box<Model>),
    List(Box<Model>),
    /// With numbers for keys.
    Map(Box<Model>),
    Struct(Vec<Model>),
}

/// A field, and its text in Parquet's schema language.
fn field(random: &mut Rng, name: &str, depth: u32) -> (Model, String) {
    let (model, text) = value(random, name, depth);
    if random.bool() {
        (Model::Optional(model.into()), format!("optional {text}"))
    } else {
        (model, format!("required {text}"))
    }
}

fn value(random: &mut Rng, name: &str, depth: u32) -> (Model, String) {
    let list = |(item, text): (Model, String)| (Model::List(item.into()), format!("group {name} (LIST) {{ {text} }}"));
    match if depth == 0 { 0 } else { random.u8(..6) } {
        0 => (Model::Number, format!("int32 {name};")),
        1 | 2 => {
            let (members, texts): (_, String) = (0..random.usize(1..4)).map(|at| member(random, at, depth - 1)).unzip();
            (Model::Struct(members), format!("group {name} {{ {texts} }}"))
        }
        3 => {
            let (wrapper, item) = random.choice([("list", "element"), ("bag", "array_element")]).unwrap();
            let (item, text) = field(random, item, depth - 1);
            list((item, format!("repeated group {wrapper} {{ {text} }}")))
        }
        4 => {
            let item = if random.bool() { "array".into() } else { format!("{name}_tuple") };
            let (item, text) = value(random, &item, depth - 1);
            list((item, format!("repeated {text}")))
        }
        _ => {
            let (outer, inner) =
                random.choice([("MAP", ""), ("MAP", "(MAP_KEY_VALUE)"), ("MAP_KEY_VALUE", "")]).unwrap();
            let (values, text) = field(random, "value", depth - 1);
            let entries = format!("repeated group map {inner} {{ required int32 key; {text} }}");
            (Model::Map(values.into()), format!("group {name} ({outer}) {{ {entries} }}"))
        }
    }
}

/// A struct's member may also be a list by being repeated.
fn member(random: &mut Rng, position: usize, depth: u32) -> (Model, String) {
    let name = format!("f{position}");
    if random.u8(..5) > 0 {
        return field(random, &name, depth);
    }
    let (item, text) = value(random, &name, depth);
    (Model::List(item.into()), format!("repeated {text}"))
}

#[derive(Clone, Copy, Default)]
struct Level {
    definition: i16,
    repetition: i16,
    /// How many lists are above.
    lists: i16,
}

/// A leaf's definition levels, repetition levels and values.
type Shreds = (Vec<i16>, Vec<i16>, Vec<i32>);

impl Model {
    fn leaves(&self) -> usize {
        match self {
            Self::Number => 1,
            Self::Optional(inner) | Self::List(inner) => inner.leaves(),
            Self::Map(values) => 1 + values.leaves(),
            Self::Struct(members) => members.iter().map(Self::leaves).sum(),
        }
    }

    /// Makes up a value, and appends it to its leaves.
    fn invent(&self, random: &mut Rng, level: Level, leaves: &mut [Shreds]) -> Json {
        let deeper = Level { definition: level.definition + 1, ..level };
        let item = |index| {
            let lists = level.lists + 1;
            Level { repetition: if index == 0 { level.repetition } else { lists }, lists, ..deeper }
        };
        let count = random.usize(..4);
        if matches!(self, Self::Number) || count == 0 && !matches!(self, Self::Struct(_)) {
            for (definitions, repetitions, _) in &mut *leaves {
                definitions.push(level.definition);
                repetitions.push(level.repetition);
            }
        }
        match self {
            Self::Number => {
                let number = leaves[0].2.len() as i32;
                leaves[0].2.push(number);
                number.into()
            }
            Self::Optional(_) if count == 0 => Json::Null,
            Self::Optional(inner) => inner.invent(random, deeper, leaves),
            Self::List(items) => (0..count).map(|index| items.invent(random, item(index), leaves)).collect(),
            Self::Map(values) => {
                let entry = |index| {
                    let key = Self::Number.invent(random, item(index), &mut leaves[..1]);
                    (key.to_string(), values.invent(random, item(index), &mut leaves[1..]))
                };
                (0..count).map(entry).collect::<Map<_, _>>().into()
            }
            Self::Struct(members) => {
                let mut rest = leaves;
                let member = |(position, member): (usize, &Model)| {
                    let own = rest.split_off_mut(..member.leaves()).unwrap();
                    (format!("f{position}"), member.invent(random, level, own))
                };
                members.iter().enumerate().map(member).collect::<Map<_, _>>().into()
            }
        }
    }

    fn path(&self, random: &mut Rng) -> Vec<usize> {
        match self {
            Self::Optional(inner) => inner.path(random),
            Self::Struct(members) => {
                let position = random.usize(..members.len());
                [vec![position], members[position].path(random)].concat()
            }
            _ => Vec::new(),
        }
    }
}

#[test]
fn nested_values_come_back_whole_and_by_member() {
    for seed in 0..500 {
        let random = &mut Rng::with_seed(seed);
        let (columns, fields): (_, String) = (0..2).map(|position| member(random, position, 4)).unzip();
        let model = Model::Struct(columns);
        let mut leaves = vec![Shreds::default(); model.leaves()];
        let rows: Vec<_> =
            (0..random.usize(1..60)).map(|_| model.invent(random, Level::default(), &mut leaves)).collect();

        let entries =
            |(definitions, repetitions, values)| Entries { values: Stored::Int32(values), definitions, repetitions };
        let properties = WriterProperties::builder()
            .set_writer_version(if random.bool() { WriterVersion::PARQUET_1_0 } else { WriterVersion::PARQUET_2_0 })
            .set_write_batch_size(random.usize(1..20))
            .set_data_page_row_count_limit(random.usize(1..20));
        let schema = format!("message m {{ {fields} }}");
        let mut job = Job::new(builder::write(&schema, properties, leaves.into_iter().map(entries).collect()));
        (job.context.batch_rows, job.context.batch_bytes) = (random.usize(1..40), random.usize(1..5000));

        let path = model.path(random);
        let expected = |row: &Json| {
            let member = path.iter().fold(row, |parent, position| &parent[format!("f{position}")]);
            Json::from_iter([&row["f1"], member, &row["f0"]].map(Json::clone))
        };
        let job = job.only(&[&[1], &path, &[0]]);
        assert_eq!(job.rows(), rows.iter().map(expected).collect::<Vec<_>>(), "seed {seed}: {schema}");
        for batch in job.run().unwrap().into_iter().map(|rows| rows.batch) {
            assert!(batch.rows() <= job.context.batch_rows);
            assert!(batch.rows() == 1 || batch.byte_size() <= job.context.batch_bytes, "seed {seed}");
        }
    }
}

#[test]
fn a_repeated_group_that_is_no_mere_wrapper_is_the_item() {
    let types = |inner: &str, leaves: usize| {
        let empty = |_| Entries { values: Stored::Int32(Vec::new()), definitions: vec![0], repetitions: vec![0] };
        builder::job(&format!("required group c {inner}"), (0..leaves).map(empty).collect()).types()
    };
    assert_eq!(types("(LIST) { repeated int32 element; }", 1), ["array<int>"]);
    assert_eq!(
        types("(LIST) { repeated group e { required int32 a; required int32 b; } }", 2),
        ["array<struct<a:int,b:int>>"]
    );
    assert_eq!(types("(LIST) { repeated group e { repeated int32 a; } }", 1), ["array<struct<a:array<int>>>"]);
    assert_eq!(types("(MAP) { repeated group key_value { required int32 key; } }", 1), ["array<int>"]);
}
