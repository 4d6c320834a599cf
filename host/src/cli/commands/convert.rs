//! `rowferry convert`

use std::path::Path;

use clap::Args;
use rowferry_core::{Error, Result, counted, ensure, error};

use crate::cli::console::{printable, write_out};
use crate::cli::{exit::Failure, job_arguments::JobArguments};
use crate::datax::{self, JobFile, Severity, Values};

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
    let (path, values) = (&arguments.job.job, arguments.job.values()?);
    if path.is_dir() {
        return survey(path, &values);
    }
    let toml = JobFile { path, text: &datax::read_job(path)?, values: &values }.convert()?;
    write_out(&toml).map_err(Failure::while_running)
}

fn survey(folder: &Path, values: &Values) -> Result<(), Failure> {
    let mut files = datax::files_below(folder, &['.']).collect::<Result<Vec<_>, _>>().map_err(Error::new)?;
    files.retain(|file| datax::has_json_name(file));
    ensure!(!files.is_empty(), "there is no .json file in {}", folder.display());
    let (mut running, mut open) = (0, 0);
    for path in files.iter().map(|file| folder.join(file)) {
        let checked = datax::read_job(&path).and_then(|text| JobFile { path: &path, text: &text, values }.check());
        let lines = |label: &str, found: &[(usize, String)]| {
            Vec::from_iter(found.iter().map(|(line, text)| format!("line {line}: {label}{text}")))
        };
        running += usize::from(
            checked.as_ref().is_ok_and(|(worst, _)| ![Severity::Refusal, Severity::Unresolved].contains(worst)),
        );
        open += usize::from(matches!(checked, Ok((Severity::Unresolved, _))));
        let (word, details) = match checked {
            Ok((Severity::Refusal, causes)) => ("refused", lines("", &causes)),
            Ok((Severity::Unresolved, questions)) => ("depends", lines("", &questions)),
            Ok((_, warnings)) => ("runs", lines("warning: ", &warnings)),
            Err(cause) => ("refused", vec![cause.to_string()]),
        };
        let details = String::from_iter(details.iter().map(|text| format!("{:11}{}\n", "", printable(text))));
        let name = printable(&path.display().to_string());
        write_out(&format!("{word:<9}{name}\n{details}")).map_err(Failure::while_running)?;
    }
    let (all, refused) = (counted(files.len(), "job"), files.len() - running - open);
    let total = format!("\n{all}: {running} will run, {refused} refused, {open} depending on variables\n");
    write_out(&total).map_err(Failure::while_running)?;
    if running < files.len() { Err(Failure::while_running(error!("not every job is sure to run"))) } else { Ok(()) }
}
