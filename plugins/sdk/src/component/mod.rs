//! The glue between the SDK's traits and the WIT interfaces, for the `export_*` macros alone.

#![allow(missing_docs, unsafe_code)]

pub mod reader;
pub mod transformer;
pub mod writer;

use std::any::Any;
use std::cell::RefCell;
use std::marker::PhantomData;

use crate::{Context, Error, Reject, Result, Settings, parse_settings};
use host::{log, types};
pub(crate) use reader::rowferry::plugin as host;

rowferry_columns::wire_conversions!(types);

/// Stands for a plugin's crate.
pub trait Export {
    type Plugin;
    /// Name, version and description.
    const PACKAGE: [&'static str; 3];
}

/// Implements the WIT exports for an [`Export`].
pub struct Component<E>(PhantomData<E>);

/// Generates a world's bindings, and its `about` export for plugins with the given trait.
macro_rules! world {
    ($trait:ident, $($options:tt)*) => {
        wit_bindgen::generate!({ path: "../../wit", pub_export_macro: true, $($options)* });

        impl<E: Export<Plugin: $trait>> exports::rowferry::plugin::about::Guest for Component<E> {
            fn describe() -> exports::rowferry::plugin::about::Description {
                let [name, version, summary] = E::PACKAGE;
                exports::rowferry::plugin::about::Description {
                    name: name.trim_start_matches("rowferry-plugin-").into(),
                    version: version.into(),
                    summary: summary.into(),
                    settings_schema: schemars::schema_for!(<E::Plugin as $trait>::Settings).as_value().to_string(),
                }
            }
        }
    };
}
use world;

thread_local! {
    /// The open plugin. An instance serves one task, so there is never a second.
    static STATE: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

/// Starts the instance's task: `open` gives the state to keep and the answer for the host.
fn open<S: Settings, T: 'static, R>(
    context: types::Context,
    open: impl FnOnce(S, &Context) -> Result<(T, R)>,
) -> Result<R, types::Error> {
    // With no standard error to print to, the message would be lost in the trap.
    std::panic::set_hook(Box::new(|panic| {
        log::write(log::Level::Fatal, &format!("panicked: {}", panic.payload_as_str().unwrap_or("no message")));
    }));
    let opened = parse_settings(&context.settings).and_then(|settings| {
        let context = Context {
            time_zone: context.time_zone,
            started_at: context.started_at,
            seed: context.seed,
            batch_rows: context.batch_rows as usize,
            batch_bytes: context.batch_bytes as usize,
        };
        open(settings, &context)
    });
    let (state, answer) = opened.map_err(error_to_wire)?;
    STATE.set(Some(Box::new(state)));
    Ok(answer)
}

fn with_state<T: 'static, R>(call: impl FnOnce(&mut T) -> Result<R>) -> Result<R, types::Error> {
    STATE
        .with_borrow_mut(|state| call(state.as_mut().and_then(|state| state.downcast_mut()).ok_or_else(not_open)?))
        .map_err(error_to_wire)
}

fn close<T: 'static>(close: impl FnOnce(T) -> Result<()>) -> Result<(), types::Error> {
    let state = STATE.take().and_then(|state| state.downcast().ok()).ok_or_else(not_open);
    state.and_then(|state| close(*state)).map_err(error_to_wire)
}

fn not_open() -> Error {
    Error::new("the plugin is not open")
}

fn error_to_wire(error: Error) -> types::Error {
    let kind = if error.retryable { types::ErrorKind::Retryable } else { types::ErrorKind::Fatal };
    types::Error { kind, message: error.message, setting: error.setting }
}

pub(crate) fn error_from_wire(error: types::Error) -> Error {
    Error { message: error.message, retryable: error.kind == types::ErrorKind::Retryable, setting: error.setting }
}

fn rejects_to_wire(rejects: Vec<Reject>) -> Vec<types::Reject> {
    let to_wire = |Reject { row, reason, column, value }| types::Reject { row: row as u32, column, reason, value };
    rejects.into_iter().map(to_wire).collect()
}
