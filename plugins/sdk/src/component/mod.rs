//! The glue between the SDK's traits and the WIT interfaces, for the `export_*` macros alone.
//!
//! An interface can be generated only once in a crate, so each world is put together from two
//! parts: `common`, and the module for its kind. Making the component merges them.

#![allow(missing_docs, unsafe_code)]

/// Generates the world of one kind, with the types of `common`.
macro_rules! bindings {
    ($world:tt) => {
        wit_bindgen::generate!({
            path: "../../wit",
            inline: $world,
            with: { "rowferry:plugin/types@1.0.0": crate::component::host::types },
            pub_export_macro: true,
            generate_all,
        });
    };
}

pub mod common;
pub mod counts;
pub mod file_writer;
pub mod reader;
pub mod system_reader;
pub mod system_writer;
pub mod transformer;
pub mod writer;

use std::any::Any;
use std::cell::RefCell;
use std::marker::PhantomData;

use crate::{Context, Error, Reject, Result, Settings, parse_settings};
pub(crate) use common::rowferry::plugin as host;
use host::{log, types};

rowferry_columns::wire_conversions!(types);

/// Stands for a plugin's crate.
pub trait Export {
    type Plugin;
    type Settings: Settings;
    /// Name, version and description.
    const PACKAGE: [&'static str; 3];
}

/// Implements the WIT exports for an [`Export`].
pub struct Component<E>(PhantomData<E>);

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
        let property =
            |wanted: &str| context.properties.iter().find(|(name, _)| name == wanted).map(|(_, value)| &**value);
        let context = Context {
            time_zone: context.time_zone.clone(),
            started_at: context.started_at,
            seed: context.seed,
            batch_rows: context.batch_rows as usize,
            batch_bytes: context.batch_bytes as usize,
            has_sensitive: property("sensitive") == Some("true"),
            is_time_zone_stated: property("time-zone-stated") == Some("true"),
            memory: property("memory").and_then(|bytes| bytes.parse().ok()).unwrap_or(Context::default().memory),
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
