//! From a job's settings to a sink: looks at the server and the table, and chooses how rows are written.

use std::sync::Once;

use rowferry_columns::{Field, Schema};

use super::connection::Connection;
use super::definition::Definition;
use super::encoding::Encoding;
use super::methods::Method;
use super::replicas::Replicas;
use super::session::{Connector, Session, with_first_connection};
use super::settings::{Mode, Settings};
use super::sort_key::SortKey;
use super::spelling::Spelling;
use super::sql::Statements;
use super::staging::Staging;
use super::table::Table;
use super::{MySqlSink, mapping, mirroring, order, progress};
use crate::crew::Stop;
use crate::error::{Result, error};
use crate::sink::{Action, Purpose, TargetTable};

impl MySqlSink {
    pub(super) fn plan(
        settings: Settings,
        purpose: Purpose,
        input: &[Field],
        mut fit: impl FnMut(&TargetTable) -> Result<Schema>,
        stop: &Stop,
    ) -> Result<Self> {
        let inspect = |connector, connection| {
            Self::inspect(settings.clone(), connector, connection, purpose, input, &mut fit, stop)
        };
        with_first_connection(&settings.server, stop, inspect).map_err(|cause| settings.section.locate(cause))
    }

    fn inspect(
        settings: Settings,
        connector: Connector,
        mut connection: Connection,
        purpose: Purpose,
        input: &[Field],
        fit: impl FnOnce(&TargetTable) -> Result<Schema>,
        stop: &Stop,
    ) -> Result<Self> {
        if purpose != Purpose::Verify {
            connector.product.check_target(&mut connection, settings.state_table.is_some())?;
        }
        let mut session = Session::learn(&mut connection, &connector, &settings)?;
        session.apply(&mut connection)?;
        let is_new = settings.create_table && !Table::exists(&mut connection, &settings.table)?;
        if is_new && purpose == Purpose::Verify {
            let cause = error!("no run has created {} yet; run the job first", settings.table);
            return Err(cause.at_setting("table").with_kind(crate::error::ErrorKind::NotReady));
        }
        let may_empty = settings.mode == Mode::Mirror && settings.allow_empty && purpose != Purpose::Verify;
        if input.is_empty() && (is_new || may_empty) {
            let cause = error!("the source has no files to tell its columns; list them in reader.columns");
            return Err(cause.at_setting(if is_new { "create_table" } else { "mode" }));
        }
        let definition = is_new.then(|| Definition::new(input, &settings, &mut connection)).transpose()?;
        let (table, ddl) = match definition {
            Some(Definition { table, sql }) if purpose == Purpose::Check => (table, Some(sql)),
            definition => {
                definition.iter().try_for_each(|definition| definition.create(&mut connection))?;
                (Table::read(&mut connection, &settings.table)?.seen_by(&settings), None)
            }
        };
        let mapped = mapping::map(input, &table, settings.columns.as_deref(), session.database)?;
        let encodings = Encoding::of_columns(&fit(&mapped)?, &mapped, session.utc_offset)?;
        session.pins_zone = encodings.iter().any(|encoding| matches!(encoding, Encoding::Instant { .. }));
        session.check_slice(&settings, &table)?;

        let statements =
            Statements::new(&settings.table, settings.mode.for_action(Action::Update), &mapped, &encodings, &session);
        let key = SortKey::choose(&table, &mapped);
        let ordered_because =
            if settings.keep_order { order::matters(&mut connection, &table, key.is_some())? } else { None };
        let generated_id = table.mapped_id(&mapped).filter(|_| settings.generate_ids);
        let (mut method, mut update_method, mut slower_because, mut id_limit) =
            (Method::Insert, Method::Insert, None, None);
        if settings.mode == Mode::Overwrite && purpose != Purpose::Verify {
            Staging::check_possible(&mut connection, &settings.table)?;
        }
        if !input.is_empty() && purpose != Purpose::Verify {
            table.refuse_constant_key(&mapped, settings.mode)?;
            statements.check_allowed(&mut connection, &settings)?;
            let stage = ddl.is_none().then_some(&*statements.create_stage);
            let mut choose = |action| {
                Method::choose(
                    &mut connection,
                    &settings,
                    settings.mode.for_action(action),
                    &session,
                    &table,
                    &mapped,
                    stage,
                )
            };
            // LOAD DATA reserves more ids than it uses, and so leaves gaps between transactions.
            if ordered_because.is_none() || !table.generates_ids() || table.mapped_id(&mapped).is_some() {
                (method, slower_because) = choose(Action::Write)?;
            }
            if settings.mode == Mode::Mirror {
                (update_method, _) = choose(Action::Update)?;
                if ddl.is_none() {
                    mirroring::check_possible(&mut connection, &settings, &table, key.as_ref(), generated_id)?;
                }
            }
            id_limit = table.id_limit(&mut connection, &mapped, &session, settings.mode)?;
            if key.is_none() && settings.mode.meets_old_rows() {
                let (table, mode) = (&settings.table, settings.mode);
                log::warn!("the source fills no whole unique key of {table}, so mode {mode} may only add rows");
            }
        }
        let state_table = settings.state_table.as_ref().filter(|_| purpose == Purpose::Check);
        let progress_plan = state_table.map(|name| progress::describe(&mut connection, name)).transpose()?;
        Ok(Self {
            replicas: Replicas::new(&settings, purpose, stop)?,
            spellings: mapped.columns.iter().map(|column| Spelling::of(&column.sql_type)).collect(),
            update_method,
            settings,
            connector,
            session,
            table,
            ddl,
            mapped,
            encodings,
            key,
            ordered_because,
            generated_id,
            id_limit,
            method,
            slower_because,
            said_slower: Once::new(),
            progress_plan,
            stop: stop.clone(),
        })
    }
}
