//! QuickJS, with the script compiled and the functions that `rows.js` calls.

use std::cell::RefCell;
use std::rc::Rc;

use rowferry_sdk::{Batch, Context, Field, Reject, Result, Rewriter, Schema, Transformed, Value, log};
use rquickjs_core::context::EvalOptions;
use rquickjs_core::convert::Coerced;
use rquickjs_core::{self as js, Ctx, Function, Object, Runtime};

use crate::messages::{FILE, Messages};
use crate::settings::{Params, Source};
use crate::values::{from_js, params_to_js, to_js};

/// Well within WASM's own stack, so that endless recursion is an error with a line.
const STACK_BYTES: usize = 128 << 10;

pub struct Engine {
    context: js::Context,
    work: Rc<RefCell<Work>>,
    messages: Rc<Messages>,
}

/// The batch in hand.
struct Work {
    input: Batch,
    output: Rc<[Field]>,
    rewriter: Rewriter,
    /// Where the row's last value did not fit, and why.
    bad_value: Option<Reject>,
}

impl Engine {
    pub fn new(source: &Source<'_>, params: &Params, input: &Schema, output: &Schema, run: &Context) -> Result<Self> {
        #[cfg(target_family = "wasm")]
        clock::STARTED_AT.set(run.started_at);
        let runtime = Runtime::new()?;
        runtime.set_max_stack_size(STACK_BYTES);
        let (context, rewriter) = (js::Context::full(&runtime)?, Rewriter::new(output));
        let work = Work { input: Batch::new(0, Vec::new())?, output: output[..].into(), rewriter, bad_value: None };
        let (work, messages) = (Rc::new(RefCell::new(work)), Rc::new(Messages::new(source, run.has_sensitive)));

        let is_retyped = |&column: &usize| input[column].data_type != output[column].data_type;
        let facts = serde_json::json!({
            "names": Vec::from_iter(output.iter().map(|field| &field.name)),
            "inputs": input.len(),
            "retyped": Vec::from_iter((0..input.len()).filter(is_retyped).map(|column| &output[column].name)),
            "isText": Vec::from_iter(output.iter().map(|field| field.data_type.is_text())),
            "zone": run.time_zone,
        });
        context
            .with(|ctx| {
                let start = || {
                    let named = |name: &str| {
                        let mut options = EvalOptions::default();
                        options.filename = Some(name.to_owned());
                        options
                    };
                    ctx.eval_with_options::<(), _>(include_str!("decimal.js"), named("<rowferry>"))?;
                    let prepare: Function = ctx.eval_with_options(include_str!("rows.js"), named("<rowferry>"))?;
                    // On the body's first line, so that its lines keep their numbers.
                    let script = format!("(function (row, params) {{{}\n}})", source.body);
                    let script: Function = ctx.eval_with_options(script, named(FILE))?;
                    let host = host(&ctx, &work, &messages, run.seed)?;
                    prepare.call((host, ctx.json_parse(facts.to_string())?, params_to_js(&ctx, params)?, script))
                };
                start().map_err(|cause| messages.failure(&ctx, cause).at_setting(source.setting))
            })
            .map(|()| Self { context, work, messages })
    }

    pub fn run(&mut self, input: Batch) -> Result<Transformed> {
        let rows = input.rows();
        self.work.borrow_mut().input = input;
        self.context.with(|ctx| {
            let run = ctx.globals().get::<_, Function>("__runBatch").and_then(|run| run.call::<_, ()>((rows,)));
            run.map_err(|cause| self.messages.failure(&ctx, cause))
        })?;
        let Work { input, output, rewriter, .. } = &mut *self.work.borrow_mut();
        let input = std::mem::replace(input, Batch::new(0, Vec::new())?);
        std::mem::replace(rewriter, Rewriter::new(output)).finish(input)
    }
}

fn host<'js>(ctx: &Ctx<'js>, work: &Rc<RefCell<Work>>, messages: &Rc<Messages>, seed: u64) -> js::Result<Object<'js>> {
    let host = Object::new(ctx.clone())?;
    macro_rules! offer {
        ($name:literal, $work:ident, $function:expr) => {
            let $work = work.clone();
            host.set($name, Function::new(ctx.clone(), $function)?)?;
        };
    }
    offer!("read", work, move |ctx: Ctx<'js>, row: usize, column: usize| {
        to_js(&ctx, work.borrow().input.columns().get(column).map_or(Value::Null, |values| values.get(row)))
    });
    offer!("write", work, move |row: usize, column: usize, value: js::Value<'js>| {
        // Converting may run the script's own getters, which may read the row.
        let output = work.borrow().output.clone();
        let Field { name, data_type, .. } = &output[column];
        let written = from_js(&value, data_type, &mut |value| work.borrow_mut().rewriter.set(column, value))?;
        if let Err(reason) = &written {
            let shown = value.get::<Coerced<String>>().map(|text| Value::Text(&text).abridged()).unwrap_or_default();
            work.borrow_mut().bad_value = Some(Reject::new(row, reason).in_column(name).with_value(shown));
        }
        js::Result::Ok(written.is_ok())
    });
    offer!("emit", work, move |row: usize| work.borrow_mut().rewriter.emit(row));
    offer!("rejectBadValue", work, move || {
        let Work { rewriter, bad_value, .. } = &mut *work.borrow_mut();
        bad_value.take().into_iter().for_each(|bad_value| rewriter.reject(bad_value));
    });
    let [for_rejects, for_log, for_warnings] = [(); 3].map(|()| messages.clone());
    offer!("reject", work, move |row: usize, thrown: js::Value<'js>| {
        let reason = for_rejects.reason(&thrown);
        work.borrow_mut().rewriter.reject(Reject::new(row, reason));
    });
    let random = RefCell::new(fastrand::Rng::with_seed(seed));
    host.set("random", Function::new(ctx.clone(), move || random.borrow_mut().f64())?)?;
    host.set("log", Function::new(ctx.clone(), move |line: String| log::info(for_log.discreet(&line)))?)?;
    host.set("warn", Function::new(ctx.clone(), move |line: String| log::warning(for_warnings.discreet(&line)))?)?;
    Ok(host)
}

#[cfg(target_family = "wasm")]
mod clock {
    thread_local! {
        pub static STARTED_AT: std::cell::Cell<i64> = const { std::cell::Cell::new(0) };
    }

    /// QuickJS's only clock. It shows the run's start, so that a resumed run makes the same rows.
    #[allow(unsafe_code)]
    #[unsafe(no_mangle)]
    extern "C" fn __rquickjs_host_now_us() -> f64 {
        STARTED_AT.get() as f64 * 1e6
    }
}
