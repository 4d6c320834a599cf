//! `rowferry convert`

use std::path::Path;

use clap::Args;
use rowferry_core::error::{Error, Result, error};
use rowferry_core::units::counted;

use crate::cli::console::printable;
use crate::cli::{Failure, JobArguments, write_out};
use crate::datax::{self, JobFile, Values, Verdict};

#[derive(Args)]
#[command(
    mut_arg("job", |job| job.help("A DataX job, or a folder with such .json files")),
    mut_arg("variables", |variables| variables.help("Fills in ${NAME}, which is otherwise kept as a variable"))
)]
pub struct Arguments {
    #[command(flatten)]
    job: JobArguments,
}

pub fn convert(arguments: &Arguments) -> Result<(), Failure> {
    let (path, values) = (&arguments.job.job, arguments.job.values().map_err(Failure::refused)?);
    if path.is_dir() {
        return survey(path, &values);
    }
    let toml = datax::read_job(path).and_then(|text| JobFile { path, text: &text, values: &values }.convert());
    write_out(&toml.map_err(Failure::refused)?).map_err(Failure::while_running)
}

fn survey(folder: &Path, values: &Values) -> Result<(), Failure> {
    let files = datax::files_below(folder, &['.']).collect::<Result<Vec<_>, _>>();
    let mut files = files.map_err(|cause| Failure::refused(Error::new(cause)))?;
    files.retain(|file| datax::has_json_name(file));
    if files.is_empty() {
        return Err(Failure::refused(error!("there is no .json file in {}", folder.display())));
    }
    let (mut running, mut open) = (0, 0);
    for path in files.iter().map(|file| folder.join(file)) {
        let verdict = datax::read_job(&path).and_then(|text| JobFile { path: &path, text: &text, values }.check());
        running += usize::from(matches!(verdict, Ok(Verdict::Runs(_))));
        open += usize::from(matches!(verdict, Ok(Verdict::Depends(_))));
        write_out(&describe(&path, verdict)).map_err(Failure::while_running)?;
    }
    let (all, refused) = (counted(files.len(), "job"), files.len() - running - open);
    let total = format!("\n{all}: {running} will run, {refused} refused, {open} depending on variables\n");
    write_out(&total).map_err(Failure::while_running)?;
    if running < files.len() { Err(Failure::while_running(error!("not every job is sure to run"))) } else { Ok(()) }
}

fn describe(path: &Path, verdict: Result<Verdict>) -> String {
    let lines = |label: &str, found: Vec<(usize, String)>| {
        Vec::from_iter(found.iter().map(|(line, text)| format!("line {line}: {label}{text}")))
    };
    let (word, details) = match verdict {
        Ok(Verdict::Runs(warnings)) => ("runs", lines("warning: ", warnings)),
        Ok(Verdict::Depends(questions)) => ("depends", lines("", questions)),
        Ok(Verdict::Refused(causes)) => ("refused", lines("", causes)),
        Err(cause) => ("refused", vec![cause.to_string()]),
    };
    let details = String::from_iter(details.iter().map(|text| format!("{:11}{}\n", "", printable(text))));
    format!("{word:<9}{}\n{details}", printable(&path.display().to_string()))
}
