//! The `orc` writer.
//!
//! Each [`column`] of the schema turns its values into [`stream`]s, with the encodings of [`runs`] and
//! [`strings`], and keeps their [`statistics`]. The streams are compressed as they fill, and held
//! until the [`stripe`] is full. The [`tail`] lists the stripes.
//!
//! The reader's tests include these modules, to read what they write; hence `super` for `crate`.

mod column;
mod runs;
mod settings;
mod statistics;
mod stream;
mod strings;
mod stripe;
mod tail;
mod values;

use rowferry_columnar::{Compressor, Validator, hive_schema, settings as shared};
use rowferry_sdk::calendar::Calendar;
use rowferry_sdk::{Batch, Context, Encoded, FileWriter, Format, Result, Schema};

use self::settings::Settings;
use self::stripe::Stripe;
use self::tail::Tail;

pub struct OrcWriter {
    schema: Schema,
    calendar: Calendar,
    stripe_bytes: usize,
    validator: Validator,
    compressor: Compressor,
    stripe: Stripe,
    tail: Tail,
}

impl FileWriter for OrcWriter {
    type Settings = Settings;

    fn open(settings: Settings, _: &Context, input: &Schema) -> Result<Self> {
        let schema = hive_schema(input, settings.keep_instants)?;
        let chosen = settings.calendar();
        let calendar = chosen.unwrap_or(Calendar::Proleptic);
        Ok(Self {
            stripe_bytes: shared::group_bytes("stripe_size", settings.stripe_size.as_deref())?,
            validator: Validator::new(chosen, values::check_time),
            compressor: Compressor::new(settings.codec()?)?,
            stripe: Stripe::new(&schema, calendar),
            tail: Tail::new(&schema, calendar)?,
            schema,
            calendar,
        })
    }

    fn format(&self) -> Format {
        Format::new(self.schema.clone(), ".orc").with_memory(shared::memory(self.stripe_bytes))
    }

    fn write(&mut self, batch: Batch) -> Result<Encoded> {
        let (rows, rejects) = self.validator.validate(&self.schema, &batch);
        self.stripe.add(&batch, &rows, &mut self.compressor)?;
        let is_full = self.stripe.memory() >= self.stripe_bytes;
        let mut encoded = Encoded::from(if is_full { self.end_stripe()?.concat() } else { Vec::new() });
        encoded.rejects = rejects;
        Ok(encoded)
    }

    fn finish(&mut self) -> Result<Vec<u8>> {
        let mut pieces = self.end_stripe()?;
        self.tail.finish(&mut self.compressor, &mut pieces)?;
        Ok(pieces.concat())
    }
}

impl OrcWriter {
    /// The next bytes of the file.
    fn end_stripe(&mut self) -> Result<Vec<Vec<u8>>> {
        let mut pieces = Vec::from_iter(self.tail.start());
        let stripe = std::mem::replace(&mut self.stripe, Stripe::new(&self.schema, self.calendar));
        if let Some(summary) = stripe.finish(&mut self.compressor, &mut pieces)? {
            self.tail.add_stripe(summary);
        }
        Ok(pieces)
    }
}

rowferry_sdk::export_file_writer!(OrcWriter);
