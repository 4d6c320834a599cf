//! Takes one input column to one table column.

use std::rc::Rc;

use rowferry_sdk::{Column, Context, Error, Field, Result, TargetColumn, Value};

use crate::conversion::{BatchReport, ColumnRules, Conversion};
use crate::datax::{Cast, Datax};
use crate::fit_error::FitError;
use crate::settings::Settings;
use crate::sql_type;
use crate::target::Target;

pub struct Fitter {
    cast: Option<Cast>,
    target: Box<dyn Target>,
    rules: ColumnRules,
}

impl Fitter {
    pub fn new(
        input: &Field,
        column: &TargetColumn,
        settings: &Settings,
        datax: Option<&Rc<Datax>>,
        context: &Context,
    ) -> Result<Self> {
        let TargetColumn { name, nullable, .. } = column;
        let type_name = Value::Text(&column.sql_type).abridged();
        let target = sql_type::target(column, &context.time_zone).ok_or_else(|| {
            Error::new(format!(
                "column {name} is of type {type_name}, which cannot be written; leave it out, or change its type"
            ))
        })?;
        let pair = format!("{} ({}) cannot go into column {name} ({type_name})", input.name, input.data_type);
        let cast = datax.map(|datax| Cast::new(datax, &input.data_type, target.family()));
        let cast = cast.transpose().map_err(|cause| cause.within(&pair))?;
        let target = cast.as_ref().and_then(Cast::target).unwrap_or(target);
        let data_type = (target.output(cast.as_ref().map_or(&input.data_type, Cast::output)))
            .ok_or_else(|| Error::new(format!("{pair}; check which columns meet, or change its type")))?;
        let rejects_ambiguous_points = datax.is_none() && data_type.integer_range().is_some();
        let (output, may_round) = (Field::new(name, data_type), settings.round || datax.is_some());
        let rules = ColumnRules { output, type_name, nullable: *nullable, may_round, rejects_ambiguous_points };
        Ok(Self { cast, target, rules })
    }

    pub fn output(&self) -> &Field {
        &self.rules.output
    }

    /// Gives a column of the same length. The slots of rejected rows have no meaning.
    pub fn fit(&self, input: Column, report: &mut BatchReport) -> Result<Column> {
        let rules = &self.rules;
        let input = match self.cast.as_ref().filter(|cast| !cast.keeps(&input)) {
            Some(cast) => cast.convert(Conversion { rules, input: &input, output: cast.output(), report })?,
            None => input,
        };
        if !rules.nullable && input.validity().is_some() {
            for row in (0..input.len()).filter(|&row| input.is_null(row)) {
                rules.reject(&input, row, FitError::Null, report);
            }
        }
        if *input.data_type() == rules.output.data_type && self.target.holds(&input) {
            return Ok(input);
        }
        self.target.convert(Conversion { rules, input: &input, output: &rules.output.data_type, report })
    }
}
