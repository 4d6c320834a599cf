//! From a job's settings to a sink: looks at the server and the table, and chooses how rows are written.

use std::sync::Once;

use rowferry_columns::{Field, Schema};
use rowferry_core::connector::{Action, Mode, Purpose, TargetTable};
use rowferry_core::{CancelToken, Result, error};

use super::encode::encoding::Encoding;
use super::encode::sort_key::SortKey;
use super::encode::spelling::Spelling;
use super::lookup::mirroring;
use super::progress::{self, MySqlProgress};
use super::protocol::staging::Staging;
use super::replicas::Replicas;
use super::schema::collisions::Collisions;
use super::schema::definition::Definition;
use super::schema::identity::Identity;
use super::schema::method::Method;
use super::schema::{deletions, foreign_keys, mapping, order, safeguards};
use super::session::Session;
use super::settings::Settings;
use super::table::MySqlTable;
use super::write::statements::Statements;
use crate::mysql::client::{Connection, Connector, Table, on_primary, with_first_connection};

impl MySqlTable {
    pub(super) fn plan(
        settings: Settings,
        purpose: Purpose,
        input: &[Field],
        mut fit: impl FnMut(&TargetTable) -> Result<Schema>,
        cancel: &CancelToken,
    ) -> Result<Self> {
        let inspect = |connector, connection| {
            Self::inspect(settings.clone(), connector, connection, purpose, input, &mut fit, cancel)
        };
        with_first_connection(&settings.server, cancel, inspect).map_err(|cause| settings.section.locate(cause))
    }

    fn inspect(
        settings: Settings,
        connector: Connector,
        mut connection: Connection,
        purpose: Purpose,
        input: &[Field],
        fit: impl FnOnce(&TargetTable) -> Result<Schema>,
        cancel: &CancelToken,
    ) -> Result<Self> {
        if purpose != Purpose::Verify {
            connector.product.check_target(&mut connection, settings.state_table.is_some())?;
        }
        let mut session = Session::learn(&mut connection, &connector, &settings)?;
        session.apply(&mut connection)?;
        let is_new = settings.create_table
            && !on_primary(&mut connection, |connection| Table::exists(connection, &settings.table))?;
        if is_new && purpose == Purpose::Verify {
            let cause = error!("no run has created {} yet; run the job first", settings.table);
            return Err(cause.at_setting("table").with_kind(rowferry_core::error::ErrorKind::NotReady));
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

        let key = SortKey::choose(&table, &mapped);
        let generated_id = table.mapped_id(&mapped).filter(|_| settings.generate_ids);
        let identity = Identity::new(&settings, &table, &mapped, key.as_ref(), generated_id);
        let update = settings.mode.for_action(Action::Update);
        let statements = Statements::new(&settings.table, update, &mapped, &encodings, &identity, &session);
        let parents = foreign_keys::to_itself(&mut connection, &settings.table)?;
        let ordered_because = order::matters(&mut connection, &settings, &table, &mapped, !parents.is_empty())?;
        let mut cascade = None;
        let (mut method, mut update_method, mut slower_because, mut id_limit) =
            (Method::Insert, Method::Insert, None, None);
        if settings.mode == Mode::Overwrite && purpose != Purpose::Verify {
            Staging::check_possible(&mut connection, &settings.table)?;
        }
        if !input.is_empty() && purpose != Purpose::Verify {
            safeguards::check_keys(&mut connection, &settings, &table, &mapped)?;
            statements.check_allowed(&mut connection, &settings)?;
            if settings.mode == Mode::Replace {
                cascade = foreign_keys::cascade_into_itself(&mut connection, &settings.table)?;
            }
            if let Some(foreign_key) = cascade.as_ref().filter(|_| !deletions::may_delete(&settings)) {
                return Err(foreign_keys::cascade_error(&settings, foreign_key));
            }
            if ddl.is_none() {
                safeguards::check_values_kept(&mut connection, &settings, &table, &mapped)?;
            }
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
            if settings.keep_order != Some(true) || !table.generates_ids() || table.mapped_id(&mapped).is_some() {
                (method, slower_because) = choose(Action::Write)?;
            }
            if settings.mode == Mode::Mirror {
                (update_method, _) = choose(Action::Update)?;
                if ddl.is_none() {
                    mirroring::check_possible(&mut connection, &settings, &table, key.as_ref(), generated_id)?;
                }
            }
            id_limit = table.id_limit(&mut connection, &mapped, &session, settings.mode)?;
        }
        let state_table = settings.state_table.as_ref().filter(|_| purpose == Purpose::Check);
        let progress_plan = state_table.map(|name| progress::describe(&mut connection, name)).transpose()?;
        Ok(Self {
            replicas: Replicas::new(&settings, purpose, cancel)?,
            spellings: mapped.columns.iter().map(|column| Spelling::of(&column.sql_type)).collect(),
            collisions: Collisions::new(&table, &mapped, key.as_ref(), &parents),
            progress: settings.state_table.clone().map(|name| MySqlProgress { name, target: settings.table.clone() }),
            has_parents: !parents.is_empty(),
            identity,
            cascade,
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
            cancel: cancel.clone(),
        })
    }
}
