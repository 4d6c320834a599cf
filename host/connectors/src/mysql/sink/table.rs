//! A target table, with all that planning has found out about it.

use std::sync::Once;

use rowferry_core::connector::{Mode, TargetTable};
use rowferry_core::{CancelToken, Error};

use super::encode::encoding::Encoding;
use super::encode::sort_key::SortKey;
use super::encode::spelling::Spelling;
use super::progress::MySqlProgress;
use super::replicas::Replicas;
use super::schema::collisions::Collisions;
use super::schema::identity::Identity;
use super::schema::keys::IdLimit;
use super::schema::method::Method;
use super::session::Session;
use super::settings::Settings;
use crate::mysql::client::{Connection, Connector, Table, run_users_statements};
use crate::sql::fault::Fault;

pub struct MySqlTable {
    pub settings: Settings,
    pub connector: Connector,
    pub session: Session,
    pub table: Table,
    /// If the table has yet to be created.
    pub ddl: Option<String>,
    pub mapped: TargetTable,
    pub encodings: Vec<Encoding>,
    pub spellings: Vec<Spelling>,
    pub key: Option<SortKey>,
    pub identity: Identity,
    pub collisions: Collisions,
    /// Whether the table has a foreign key to itself.
    pub has_parents: bool,
    /// For `replace`: the foreign key by which replacing a row would delete or change others.
    pub cascade: Option<String>,
    /// Why rows go in source order, if they do.
    pub ordered_because: Option<&'static str>,
    /// The mapped column in which NULL takes a new id.
    pub generated_id: Option<usize>,
    pub id_limit: Option<IdLimit>,
    pub method: Method,
    /// For the rows that a mirror changes.
    pub update_method: Method,
    pub replicas: Replicas,
    /// Why the method is not the fastest, and the way out.
    pub slower_because: Option<String>,
    pub said_slower: Once,
    pub progress: Option<MySqlProgress>,
    /// For a check: where progress would be kept, and that table's definition.
    pub progress_plan: Option<(String, Option<String>)>,
    pub cancel: CancelToken,
}

impl MySqlTable {
    /// A connection as the job's `session` makes it.
    pub fn connect_as_client(&self) -> Result<Connection, Fault> {
        let mut connection = self.connector.connect()?;
        run_users_statements(&mut connection, &self.settings.server).map(|()| connection)
    }

    /// A connection that is ready for rows.
    pub fn connect_for_rows(&self) -> Result<Connection, Fault> {
        let mut connection = self.connect_as_client()?;
        self.session.apply(&mut connection).map(|()| connection)
    }

    /// The same, waiting for a server that is down.
    pub fn connect_patiently(&self) -> Result<Connection, Fault> {
        self.connector.persist(|| self.connect_for_rows()).map_err(Fault::Final)
    }

    pub fn key_columns(&self) -> Vec<usize> {
        self.key.iter().flat_map(SortKey::columns).collect()
    }

    pub fn skips_unchanged(&self) -> bool {
        let is_told_to_keep_order = self.ordered_because.is_some() && self.settings.keep_order.is_some();
        self.settings.mode == Mode::Upsert
            && self.settings.skip_unchanged
            && self.key.is_some()
            && !is_told_to_keep_order
    }

    pub fn unreadable(&self, fault: Fault) -> Error {
        match fault {
            Fault::Final(cause) => cause,
            fault => Error::from(fault).within(format_args!("cannot read {}", self.settings.table)),
        }
    }

    pub fn say_slower(&self, why: &str) {
        self.said_slower.call_once(|| tracing::info!("{why}"));
    }
}
