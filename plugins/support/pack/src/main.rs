//! Wraps a core WASM module as a component: `rowferry-pack IN.wasm OUT.wasm`.
//!
//! `wasm32-unknown-unknown` yields a core module that carries its WIT world in a custom section.
//! This does what `wasm-tools component new` does, without that tool having to be installed.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use wit_component::ComponentEncoder;

fn main() -> ExitCode {
    let paths: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let [input, output] = paths.as_slice() else {
        eprintln!("usage: rowferry-pack IN.wasm OUT.wasm");
        return ExitCode::from(2);
    };
    match pack(input, output) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("error: {message}");
            ExitCode::FAILURE
        }
    }
}

fn pack(input: &Path, output: &Path) -> Result<(), String> {
    let module = fs::read(input).map_err(|error| format!("cannot read {}: {error}", input.display()))?;
    let component = ComponentEncoder::default()
        .validate(true)
        .module(&module)
        .and_then(ComponentEncoder::encode)
        .map_err(|error| format!("cannot make a component of {}: {error:#}", input.display()))?;
    fs::write(output, component).map_err(|error| format!("cannot write {}: {error}", output.display()))
}
