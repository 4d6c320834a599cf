//! Types in Hive's spelling, extended for those that Hive lacks (`int unsigned`, `time`, `json`).

use std::fmt::{self, Display};
use std::str::FromStr;

use crate::{DataType, Field, Invalid, MAX_DEPTH, invalid};

impl Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |parts: &mut dyn Iterator<Item = String>| parts.collect::<Vec<_>>().join(",");
        f.write_str(match self {
            Self::Boolean => "boolean",
            Self::Int8 => "tinyint",
            Self::Int16 => "smallint",
            Self::Int32 => "int",
            Self::Int64 => "bigint",
            Self::UInt8 => "tinyint unsigned",
            Self::UInt16 => "smallint unsigned",
            Self::UInt32 => "int unsigned",
            Self::UInt64 => "bigint unsigned",
            Self::Float32 => "float",
            Self::Float64 => "double",
            Self::Text => "string",
            Self::Binary => "binary",
            Self::Json => "json",
            Self::Date => "date",
            Self::Time => "time",
            Self::Timestamp => "timestamp",
            Self::Instant => "timestamp with local time zone",
            Self::Decimal { precision, scale } => return write!(f, "decimal({precision},{scale})"),
            Self::Varchar(length) => return write!(f, "varchar({length})"),
            Self::Char(length) => return write!(f, "char({length})"),
            Self::Bit(bits) => return write!(f, "bit({bits})"),
            Self::List(item) => return write!(f, "array<{item}>"),
            Self::Map(key, value) => return write!(f, "map<{key},{value}>"),
            Self::Struct(fields) => {
                let member = |field: &Field| format!("{}:{}", quoted(&field.name), field.data_type);
                return write!(f, "struct<{}>", joined(&mut fields.iter().map(member)));
            }
            Self::Union(variants) => {
                return write!(f, "uniontype<{}>", joined(&mut variants.iter().map(Self::to_string)));
            }
        })
    }
}

impl Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", quoted(&self.name), self.data_type)
    }
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn quoted(name: &str) -> String {
    if !name.is_empty() && name.chars().all(is_word_char) {
        name.to_owned()
    } else {
        format!("`{}`", name.replace('`', "``"))
    }
}

impl FromStr for DataType {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let mut parser = Parser { rest: text };
        let data_type = parser.data_type(1)?;
        parser.end().map(|()| data_type)
    }
}

impl FromStr for Field {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let mut parser = Parser { rest: text };
        let field = parser.field(1)?;
        parser.end().map(|()| field)
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> Invalid {
        match self.rest.trim() {
            "" => invalid!("expected {what} at the end"),
            rest => invalid!("expected {what} at \"{}\"", rest.chars().take(20).collect::<String>()),
        }
    }

    fn end(&self) -> Result<(), Invalid> {
        if self.rest.trim().is_empty() { Ok(()) } else { Err(self.expected("the end of the type")) }
    }

    fn eat(&mut self, symbol: char) -> bool {
        let rest = self.rest.trim_start().strip_prefix(symbol);
        rest.inspect(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, symbol: char) -> Result<(), Invalid> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(&format!("'{symbol}'"))) }
    }

    fn word(&mut self) -> &'a str {
        let rest = self.rest.trim_start();
        let word;
        (word, self.rest) = rest.split_at(rest.find(|c| !is_word_char(c)).unwrap_or(rest.len()));
        word
    }

    fn eat_words(&mut self, words: &str) -> bool {
        let start = self.rest;
        let found = words.split(' ').all(|word| self.word().eq_ignore_ascii_case(word));
        if !found {
            self.rest = start;
        }
        found
    }

    fn number<T: FromStr>(&mut self) -> Result<T, Invalid> {
        let expected = self.expected("a size in range");
        self.word().parse().map_err(|_| expected)
    }

    fn size<T: FromStr>(&mut self) -> Result<T, Invalid> {
        self.expect('(')?;
        let size = self.number()?;
        self.expect(')').map(|()| size)
    }

    fn name(&mut self) -> Result<String, Invalid> {
        if !self.eat('`') {
            return match self.word() {
                "" => Err(self.expected("a name")),
                word => Ok(word.to_owned()),
            };
        }
        let mut name = String::new();
        loop {
            let (part, rest) = self.rest.split_once('`').ok_or_else(|| invalid!("a ` is not closed"))?;
            name.push_str(part);
            self.rest = rest.strip_prefix('`').unwrap_or(rest);
            if !rest.starts_with('`') {
                return Ok(name);
            }
            name.push('`');
        }
    }

    fn field(&mut self, depth: usize) -> Result<Field, Invalid> {
        let name = self.name()?;
        self.eat(':');
        Ok(Field::new(name, self.data_type(depth)?))
    }

    /// Parses `<a,b,…>`.
    fn members<T>(&mut self, member: impl Fn(&mut Self) -> Result<T, Invalid>) -> Result<Vec<T>, Invalid> {
        self.expect('<')?;
        let mut members = Vec::new();
        while !self.eat('>') {
            if !members.is_empty() && !self.eat(',') {
                return Err(self.expected("',' or '>'"));
            }
            members.push(member(self)?);
        }
        Ok(members)
    }

    fn types<const N: usize>(&mut self, of: &str, depth: usize) -> Result<[Box<DataType>; N], Invalid> {
        let types = self.members(|parser| parser.data_type(depth + 1).map(Box::new))?;
        types.try_into().map_err(|types: Vec<_>| invalid!("{of} takes {N} type(s), not {}", types.len()))
    }

    fn integer(&mut self, signed: DataType, unsigned: DataType) -> DataType {
        if self.eat_words("unsigned") { unsigned } else { signed }
    }

    fn decimal(&mut self) -> Result<DataType, Invalid> {
        if !self.eat('(') {
            return Ok(DataType::Decimal { precision: 10, scale: 0 });
        }
        let precision = self.number()?;
        let scale = if self.eat(',') { self.number()? } else { 0 };
        self.expect(')').map(|()| DataType::Decimal { precision, scale })
    }

    fn data_type(&mut self, depth: usize) -> Result<DataType, Invalid> {
        use DataType as T;
        if depth > MAX_DEPTH {
            return Err(invalid!("types may nest at most {MAX_DEPTH} deep"));
        }
        let data_type = match self.word().to_ascii_lowercase().as_str() {
            "boolean" => T::Boolean,
            "tinyint" => self.integer(T::Int8, T::UInt8),
            "smallint" => self.integer(T::Int16, T::UInt16),
            "int" | "integer" => self.integer(T::Int32, T::UInt32),
            "bigint" => self.integer(T::Int64, T::UInt64),
            "float" => T::Float32,
            "double" => {
                self.eat_words("precision");
                T::Float64
            }
            "decimal" | "numeric" => self.decimal()?,
            "string" => T::Text,
            "varchar" => T::Varchar(self.size()?),
            "char" => T::Char(self.size()?),
            "binary" => T::Binary,
            "json" => T::Json,
            "bit" => T::Bit(self.size()?),
            "date" => T::Date,
            "time" => T::Time,
            "timestamp" if self.eat_words("with local time zone") => T::Instant,
            "timestamp" => T::Timestamp,
            "array" => self.types("array", depth).map(|[item]| T::List(item))?,
            "map" => self.types("map", depth).map(|[key, value]| T::Map(key, value))?,
            "struct" => T::Struct(self.members(|parser| parser.field(depth + 1))?),
            "uniontype" => T::Union(self.members(|parser| parser.data_type(depth + 1))?),
            "" => return Err(self.expected("a type")),
            word => {
                return Err(invalid!(
                    "\"{word}\" is not a type; use Hive's, such as bigint, double, decimal(19,4), \
                     string, date or timestamp"
                ));
            }
        };
        data_type.check().map(|()| data_type)
    }
}
