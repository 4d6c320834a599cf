//! Holding back while the replicas that a job names are behind.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use rowferry_core::connector::Purpose;
use rowferry_core::units::Timeout;
use rowferry_core::{CancelToken, Error, ErrorKind, Result, error, lock};

use super::settings::Settings;
use crate::mysql::client::{Connection, Connector, Server};
use crate::sql::fault::Fault;

/// A replica tells its lag in whole seconds.
const CHECK_INTERVAL: Duration = Duration::from_millis(500);
const SYNTAX_ERROR: u16 = 1064;

pub struct Replicas {
    max_lag: Timeout,
    patience: Timeout,
    /// With when they were last found close enough. All channels wait behind the one that asks.
    watched: Mutex<(Vec<Replica>, Option<Instant>)>,
    cancel: CancelToken,
}

struct Replica {
    server: Server,
    connection: Option<Connection>,
}

impl Replicas {
    /// Refuses a server that is no replica, or does not tell. Only a check refuses one that is out of reach,
    /// and what writes no row asks none of them.
    pub fn new(settings: &Settings, purpose: Purpose, cancel: &CancelToken) -> Result<Self> {
        let watch = |(index, server): (usize, &Server)| {
            let mut replica = Replica { server: server.clone(), connection: None };
            match (purpose != Purpose::Verify).then(|| replica.lag(cancel)) {
                Some(Err(fault)) if purpose == Purpose::Check || !fault.is_outage() => {
                    let cause = Error::from(fault).within(format_args!("cannot tell the lag of {}", server.address));
                    Err(cause.at_setting(format!("replicas[{index}]")))
                }
                _ => Ok(replica),
            }
        };
        let replicas = settings.replicas.iter().enumerate().map(watch).collect::<Result<_>>()?;
        let (max_lag, patience) = (settings.max_lag, settings.lag_timeout);
        Ok(Self { max_lag, patience, watched: Mutex::new((replicas, None)), cancel: cancel.clone() })
    }

    /// Returns once all of them are within `max_lag`. One that has stopped or is gone counts as behind.
    pub fn wait(&self) -> Result<()> {
        let ((replicas, checked), started) = (&mut *lock(&self.watched), Instant::now());
        if checked.is_some_and(|checked| checked.elapsed() < CHECK_INTERVAL) {
            return Ok(());
        }
        let mut has_said = false;
        while let Some(why) = replicas.iter_mut().find_map(|replica| replica.complaint(self.max_lag, &self.cancel)) {
            if started.elapsed() > self.patience.0 {
                let patience = self.patience;
                let cause =
                    error!("{why}, after a pause of {patience}; run again once it has caught up, or raise lag_timeout");
                return Err(cause.with_kind(ErrorKind::Unavailable));
            }
            if !std::mem::replace(&mut has_said, true) {
                tracing::info!("pausing, since {why}");
            }
            self.cancel.sleep(CHECK_INTERVAL)?;
        }
        *checked = Some(Instant::now());
        Ok(())
    }
}

impl Replica {
    fn complaint(&mut self, max_lag: Timeout, cancel: &CancelToken) -> Option<String> {
        let how = match self.lag(cancel) {
            Ok(Some(seconds)) if Duration::from_secs(seconds) <= max_lag.0 => return None,
            Ok(Some(seconds)) => format!("is {seconds} s behind"),
            Ok(None) => "is not replicating".to_owned(),
            Err(fault) => format!("does not tell its lag: {fault}"),
        };
        Some(format!("the replica {} {how}", self.server.address))
    }

    /// In seconds, of the slowest of its sources. None if one of them has stopped.
    fn lag(&mut self, cancel: &CancelToken) -> Result<Option<u64>, Fault> {
        let connect = || Connector::connect_once(&self.server, cancel);
        let mut connection = self.connection.take().map_or_else(connect, Ok)?;
        let sources = match connection.query("SHOW REPLICA STATUS") {
            Err(fault) if fault.code() == Some(SYNTAX_ERROR) => connection.query("SHOW SLAVE STATUS"),
            sources => sources,
        }?;
        if sources.is_empty() {
            return Err(Fault::Final(error!("it is no replica")));
        }
        self.connection = Some(connection);
        let lags =
            sources.iter().map(|row| row.get("Seconds_Behind_Source").or_else(|| row.get("Seconds_Behind_Master")));
        Ok(lags.map(|lag| lag?.parse().ok()).try_fold(0, |most, lag: Option<u64>| Some(lag?.max(most))))
    }
}
