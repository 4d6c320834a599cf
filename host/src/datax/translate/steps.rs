//! DataX's transformers, as the `steps` of ours.

use rowferry_core::error::suggestion;

use super::{builder::SectionBuilder, context::Context};
use crate::datax::parse::param::Param;

/// With what their `paras` are.
const STEPS: [(&str, &[&str]); 5] = [
    ("dx_substr", &["start", "length"]),
    ("dx_replace", &["start", "length", "text"]),
    ("dx_pad", &["l or r", "length", "pad"]),
    ("dx_digest", &["md5 or sha1", "toUpperCase or toLowerCase"]),
    ("dx_filter", &["operator", "value"]),
];
const ALTERNATIVE: &str =
    "take it out, convert the job to TOML, and do its work with the `script` (JavaScript) or `map` (SQL) transformer";

pub fn translate(transformer: Param<'_>, context: &mut Context) {
    match step(transformer) {
        Some(step) => context.transformer.push_table("steps", step),
        // It may have added columns.
        None => context.columns_read = None,
    }
}

fn step(transformer: Param<'_>) -> Option<SectionBuilder> {
    let transformer = transformer.object("a transformer")?;
    transformer.ignore(&["parameter"]);
    let param = transformer.required("name")?;
    let name = param.word()?;
    let Some((_, meanings)) = STEPS.iter().find(|(known, _)| *known == name) else {
        let nearest = suggestion(name, STEPS.map(|(name, _)| name)).filter(|_| name != "dx_groovy");
        let advice = nearest.map_or_else(|| "; ".to_owned(), |nearest| nearest + " If not, ");
        return param.refused(format_args!("the transformer {name} is not supported{advice}{ALTERNATIVE}"));
    };
    let parameters = transformer.required("parameter")?.object(name)?;
    let mut step = SectionBuilder::new(param.line());
    step.insert("name", name);
    step.take("column", parameters.required("columnIndex"), |index| index.parse::<u32>("a column's number"));
    step.take("paras", parameters.required("paras"), |paras| {
        let texts = Some(paras.texts()).filter(|texts| texts.len() == meanings.len());
        texts.or_else(|| paras.refused(format_args!("the paras of {name} are: {}", meanings.join(", "))))
    });
    Some(step)
}
