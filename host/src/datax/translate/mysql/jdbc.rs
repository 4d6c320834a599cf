//! JDBC URLs. No message repeats a URL, which may hold a password.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use rowferry_columns::Zone;

use crate::datax::parse::param::Param;
use crate::datax::parse::variables::{first_kept, starts_with_kept};
use crate::datax::translate::builder::SectionBuilder;

/// They tune the driver, or DataX overrides them, or our connections have no use for them.
const HARMLESS: &str = "allowLoadLocalInfile allowMultiQueries allowPublicKeyRetrieval allowUrlInLocalInfile \
    autoDeserialize autoReconnect autoReconnectForPools cacheCallableStmts cachePrepStmts cacheResultSetMetadata \
    cacheServerConfiguration characterEncoding characterSetResults connectionCollation defaultFetchSize \
    elideSetAutoCommits enabledTLSProtocols failOverReadOnly initialTimeout interactiveClient maintainTimeStats \
    maxAllowedPacket maxReconnects netTimeoutForStreamingResults nullCatalogMeansCurrent nullNamePatternMatchesAll \
    password prepStmtCacheSize prepStmtCacheSqlLimit rewriteBatchedStatements tcpKeepAlive tcpNoDelay tinyInt1isBit \
    tlsVersions useAffectedRows useCompression useCursorFetch useInformationSchema useJDBCCompliantTimezoneShift \
    useLocalSessionState useLocalTransactionState useOldAliasMetadataBehavior user useServerPrepStmts useUnicode \
    yearIsDateType zeroDateTimeBehavior";
const CAST: &str = "remove it, and convert the column in the reader's SQL";
const DIRECT: &str = "remove it, and name a server that can be reached directly";
const PEM: &str = "convert the job, and give the authority as a PEM file in tls_ca";
/// Options, a value that leaves them without effect, and the way out.
const REFUSED: [(&str, &str, &str); 14] = [
    ("maxRows", "-1", "remove it, and put a LIMIT in querySql"),
    ("padCharsWithSpace", "false", CAST),
    ("blobsAreStrings", "false", CAST),
    ("functionsNeverReturnBlobs", "false", CAST),
    ("useBlobToStoreUTF8OutsideBMP", "false", CAST),
    ("sendFractionalSeconds", "true", CAST),
    ("useGmtMillisForDatetimes", "false", CAST),
    ("jdbcCompliantTruncation", "true", "remove it; a value that does not fit its column is a dirty row"),
    ("forceConnectionTimeZoneToSession", "false", "set time_zone in session instead"),
    ("createDatabaseIfNotExist", "false", "create the database, and remove it"),
    ("socksProxyHost", "", DIRECT),
    ("socketFactory", "", DIRECT),
    ("trustCertificateKeyStoreUrl", "", PEM),
    ("clientCertificateKeyStoreUrl", "", "log in with a password"),
];
/// Those that `Options` looks at.
const HONOURED: &str = "connectionTimeZone connectTimeout requireSSL serverTimezone sessionVariables socketTimeout \
    sslMode useLegacyDatetimeCode useSSL useTimezone verifyServerCertificate";
/// A winter's and a summer's day.
const SEASONS: [i64; 2] = [1_705_276_800, 1_721_001_600];

pub struct Jdbc {
    /// One for each host.
    pub urls: Vec<String>,
    /// `tls` and `connect_timeout`.
    pub keys: SectionBuilder,
    pub timeout: Option<String>,
    /// A statement for each connection.
    pub session: Option<String>,
}

/// `zone` is the job's.
pub fn parse(param: Param<'_>, zone: Option<&Zone>) -> Option<Jdbc> {
    let written = param.text()?.trim();
    let (place, query) = written.split_once('?').unwrap_or((written, ""));
    // First, since the options of a malformed one may be pieces of a password.
    let urls = urls(param, place, query)?;
    let options = Options::new(param, query);
    options.check_zone(zone);
    let mut keys = SectionBuilder::new(param.line());
    keys.take("tls", Some(param), |_| options.tls());
    keys.take("connect_timeout", Some(param), |_| options.time("connectTimeout"));
    let session = options.value("sessionVariables").map(|variables| format!("SET {variables}"));
    Some(Jdbc { urls, keys, timeout: options.time("socketTimeout"), session })
}

fn urls(param: Param<'_>, place: &str, query: &str) -> Option<Vec<String>> {
    let malformed = || param.refused("jdbcUrl must have the form jdbc:mysql://HOST:PORT/DATABASE?OPTIONS");
    let holds_an_account = |option: &str| {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        name.contains('@') || value.to_lowercase().contains("password=")
    };
    let mut options = query.split('&').take_while(|option| !option.starts_with("password="));
    if place.contains(['@', ';', '&', '(', '=']) || options.any(holds_an_account) {
        return malformed();
    }
    if starts_with_kept(place) {
        param.note("A url takes no options after \"?\", so a variable that holds one must come without them.");
        return Some(vec![place.to_owned()]);
    }
    let (scheme, rest) = place.split_once("://").unwrap_or_default();
    let (hosts, database) = rest.split_once('/').unwrap_or((rest, ""));
    if !["jdbc:mysql", "jdbc:mariadb"].iter().any(|known| known.eq_ignore_ascii_case(scheme)) {
        return malformed();
    }
    let url = |host: &str| {
        let host = host.trim();
        format!("mysql://{}{host}/{database}", if host.is_empty() || host.starts_with(':') { "localhost" } else { "" })
    };
    Some(hosts.split(',').map(url).collect())
}

struct Options<'a> {
    param: Param<'a>,
    pairs: Vec<(&'a str, String)>,
}

impl<'a> Options<'a> {
    fn new(param: Param<'a>, query: &'a str) -> Self {
        let pair = |option: &'a str| {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            Some((param.resolved(name.trim())?, percent_decode_str(value.trim()).decode_utf8_lossy().into_owned()))
        };
        let pairs = query.split('&').filter(|text| !text.is_empty()).filter_map(pair).collect();
        let options = Self { param, pairs };
        // What follows a password may be the rest of it.
        let is_safe_to_name = options.value("password").is_none();
        let mut known = Vec::from_iter([HARMLESS, HONOURED].into_iter().flat_map(str::split_whitespace));
        known.extend(REFUSED.map(|(name, ..)| name));
        for (name, _) in options.pairs.iter().filter(|(name, _)| !known.contains(name)) {
            let name = if is_safe_to_name { format!("the option {name}") } else { "an option".to_owned() };
            param.warn(format_args!("{name} of jdbcUrl is not known, and has no effect"));
        }
        for (name, idle, advice) in REFUSED {
            if options.word(name).is_some_and(|value| !value.eq_ignore_ascii_case(idle)) {
                param.refuse(format_args!("the option {name} of jdbcUrl is not supported; {advice}"));
            }
        }
        options
    }

    fn value(&self, wanted: &str) -> Option<&str> {
        let (_, value) = self.pairs.iter().rfind(|(name, _)| *name == wanted)?;
        Some(value.as_str()).filter(|value| !value.is_empty())
    }

    fn word(&self, name: &str) -> Option<&str> {
        self.param.resolved(self.value(name)?)
    }

    fn switch(&self, name: &str) -> Option<bool> {
        self.word(name).map(|value| ["true", "yes"].iter().any(|on| on.eq_ignore_ascii_case(value)))
    }

    /// Zero is no limit, which leaves ours.
    fn time(&self, name: &str) -> Option<String> {
        let value = self.value(name)?;
        match value.parse() {
            _ if first_kept(value).is_some() => Some(format!("{value}ms")),
            Ok(0) => None,
            Ok(millis) => Some(humantime::format_duration(Duration::from_millis(millis)).to_string()),
            Err(_) => self.param.refused(format_args!("the option {name} of jdbcUrl must be a number of milliseconds")),
        }
    }

    fn tls(&self) -> Option<&'static str> {
        if let Some(mode) = self.word("sslMode") {
            let mut levels = ["disabled", "preferred", "required", "verify_ca", "verify_identity"].into_iter();
            return match levels.find(|level| level.eq_ignore_ascii_case(mode)) {
                Some("disabled") => Some("off"),
                level => level.or_else(|| self.param.refused("the option sslMode of jdbcUrl has no such value")),
            };
        }
        match ["useSSL", "requireSSL", "verifyServerCertificate"].map(|name| self.switch(name)) {
            [Some(false), ..] => Some("off"),
            [.., Some(true)] => Some("verify_ca"),
            [Some(true), ..] | [_, Some(true), _] => Some("required"),
            _ => None,
        }
    }

    /// We move wall clocks unchanged. So does DataX's driver, Connector/J 5.1, unless it is told to convert them.
    fn check_zone(&self, ours: Option<&Zone>) {
        for name in ["serverTimezone", "connectionTimeZone"] {
            // An unescaped `+` reaches the driver as a space.
            let Some(named) = self.value(name).map(|zone| zone.replace(' ', "+")) else { continue };
            let offsets = |zone: &Zone| SEASONS.map(|day| zone.offset_at_instant(day));
            let is_ours = Zone::parse(&named).ok().zip(ours).is_some_and(|(its, ours)| offsets(&its) == offsets(ours));
            let converts = name == "connectionTimeZone"
                || self.switch("useTimezone") == Some(true)
                || self.switch("useLegacyDatetimeCode") == Some(false);
            match () {
                () if is_ours || named == "LOCAL" => {}
                () if !converts => self.param.warn(format_args!(
                    "{name}={named} is not the job's time zone, and shifts no value, as with DataX's own driver; \
                     Connector/J 8 would shift them"
                )),
                () if self.param.resolved(&named).is_none() => {}
                () => self.param.refuse(format_args!(
                    "the option {name}={named} of jdbcUrl would shift times from the job's zone; \
                     remove it, and shift them with CONVERT_TZ in the reader's SQL if that is meant"
                )),
            }
        }
    }
}
