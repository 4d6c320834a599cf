use std::path::Path;

use rowferry_core::error::Result;
use rowferry_core::job::{Job, Variables};
use serde_json::{Value, json};

use super::parse::diagnostics::{Diagnostics, Severity};
use super::parse::variables::Unset;
use super::translate::mysql::sql;
use super::translate::settings;
use super::{JobFile, Values};

const READER: &str = "{name: 'streamreader', parameter: {sliceRecordCount: 1, column: [{value: 'x'}]}}";
const WRITER: &str = "{name: 'streamwriter'}";

fn job(reader: &str, writer: &str) -> String {
    format!("{{job: {{content: [{{reader: {reader}, writer: {writer}}}]}}}}")
}

fn with_value(value: &str) -> String {
    job(&READER.replace("'x'", value), WRITER)
}

fn mysqlreader(url: &str, table: &str) -> String {
    let connection = json!([{ "jdbcUrl": [url], "table": [table] }]);
    job(
        &format!("{{name: 'mysqlreader', parameter: {{username: 'u', column: ['*'], connection: {connection}}}}}"),
        WRITER,
    )
}

fn values(pairs: &[(&str, &str)]) -> Values {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

/// The reader and the settings, and the warnings.
fn translate(text: &str, values: &Values) -> Result<(Value, Value, String)> {
    let (file, diagnostics) = (JobFile { path: Path::new("j"), text, values }, Diagnostics::new(Path::new("j")));
    let job = file.translate(Unset::StaysText, &settings::defaults(), &diagnostics)?;
    diagnostics.check()?;
    Ok((job.reader.values.into(), job.settings.values.into(), diagnostics.located(Severity::Warning).concat()))
}

#[track_caller]
fn reader(text: &str) -> Value {
    translate(text, &values(&[])).unwrap().0
}

#[track_caller]
fn refusal(text: &str) -> String {
    translate(text, &values(&[])).unwrap_err().to_string()
}

fn convert(text: &str) -> Result<String> {
    JobFile { path: Path::new("j"), text, values: &values(&[]) }.convert()
}

#[test]
fn json_is_read_as_datax_reads_it() {
    for (written, meant) in [
        ("1.50", "1.50"),
        ("/* a */ 123456789012345678901234567890 /* b */,", "123456789012345678901234567890"),
        ("'a\n\t\x01//b'", "a\n\t\x01//b"),
        (r#""\1\x41\'\.\\1\u4e2d""#, "\x01A'.\\1中"),
        (r#"'\"'"#, "\""),
        ("'first', value: 'last'", "last"),
    ] {
        assert_eq!(reader(&with_value(written))["columns"][0]["value"], meant, "{written}");
    }
    assert!(refusal(&with_value(r"'\d'")).contains("invalid escape"));
    assert!(refusal(&with_value("\n\n${n}")).contains("j:3: this is not valid JSON"));
    assert!(refusal(&with_value("${n}")).contains("the variable \"n\" on this line is not set"));
    assert!(!refusal(&with_value("hunter2 'hunter2")).contains("hunter2"));
    assert!(refusal(&"[".repeat(1 << 20)).contains("nesting"));
    assert_eq!(refusal(" // nothing"), "j is empty");
}

#[test]
fn variables_are_pasted_once_and_shift_no_line() {
    let param = values(&[("a", "$b\n\n"), ("b", "B"), ("blank", " "), ("items", "1}, {value: 2")]);
    let columns = |value| translate(&with_value(value), &param).unwrap().0["columns"].clone();
    assert_eq!(columns("'$a${b}$b_ $blank ${b.c} ${b $$b $'")[0]["value"], "$b\n\nB$b_ $blank ${b.c} ${b $B $");
    assert_eq!(columns("$items")[1]["value"], "2");
    assert!(translate(&with_value("'$a',\ntype: 'no'"), &param).unwrap_err().to_string().starts_with("j:2: "));
    let large = values(&[("a", &"x".repeat(1 << 16))]);
    assert!(translate(&"$a".repeat(1 << 20), &large).unwrap_err().to_string().contains("larger than 16 MiB"));
}

#[test]
fn table_ranges_expand_within_a_limit() {
    let tables = |table| reader(&mysqlreader("jdbc:mysql://db/crm", table))["table"].clone();
    assert_eq!(tables("a, db.t_[09-11]_x"), json!(["a", "db.t_09_x", "db.t_10_x", "db.t_11_x"]));
    assert_eq!(tables("t[10-9]"), json!(["t9", "t10"]));
    assert_eq!(tables("`t[0-1]`"), "`t[0-1]`");
    assert!(refusal(&mysqlreader("jdbc:mysql://db/crm", "t[0-18446744073709551615]")).contains("limit of"));
}

#[test]
fn jdbc_options_are_honoured_or_refused() {
    let with = |options: &str| mysqlreader(&format!("jdbc:mysql://a:1,b/crm?{options}"), "t");
    assert_eq!(reader(&with(""))["url"], json!(["mysql://a:1/crm", "mysql://b/crm"]));
    for (options, key, value) in [
        ("useSSL=false&requireSSL=true", "tls", json!("off")),
        ("useSSL=true&verifyServerCertificate=true", "tls", json!("verify_ca")),
        ("useSSL=false&sslMode=verify_identity", "tls", json!("verify_identity")),
        ("connectTimeout=1500", "connect_timeout", json!("1s 500ms")),
        ("socketTimeout=0", "timeout", json!("48h")),
        ("sessionVariables=a=1,b='%26'", "session", json!(["SET a=1,b='&'"])),
    ] {
        assert_eq!(reader(&with(options))[key], value, "{options}");
    }
    let warnings = |options| translate(&with(options), &values(&[])).unwrap().2;
    assert_eq!(warnings("serverTimezone=GMT%2B8&useTimezone=true&connectionTimeZone=Asia/Shanghai"), "");
    assert!(warnings("serverTimezone=UTC").contains("shifts no value"));
    assert!(warnings("useSsl=false").contains("useSsl of jdbcUrl is not known"));
    for options in ["serverTimezone=UTC&useLegacyDatetimeCode=false", "connectionTimeZone=UTC", "maxRows=5"] {
        assert!(refusal(&with(options)).contains(options.split('=').next().unwrap()), "{options}");
    }
    for url in
        ["jdbc:mysql://u:hunter2@db/crm", "jdbc:mysql://db/crm;password=hunter2", "jdbc:oracle:thin:u/hunter2@db"]
    {
        assert!(!refusal(&mysqlreader(url, "t")).contains("hunter2"));
    }
}

#[test]
fn speeds_and_limits_become_settings() {
    for (setting, one_channel, expected) in [
        ("speed: {channel: '3', byte: -1}", "", json!({ "channels": 3 })),
        ("speed: {channel: 999, record: 10}", "", json!({ "channels": 256, "rows_per_second": 10 })),
        ("speed: {channel: 2}", "byte: 50", json!({ "channels": 2, "bytes_per_second": 100 })),
        (
            "speed: {channel: 9, record: 100, byte: 100}",
            "record: 20, byte: 30",
            json!({ "channels": 3, "rows_per_second": 100, "bytes_per_second": 100 }),
        ),
        ("errorLimit: {record: 5, percentage: 0.1}", "", json!({ "max_rejects": 5 })),
        ("errorLimit: {percentage: 0.07}", "", json!({ "max_rejects": "7%", "count_rejects": "last" })),
    ] {
        let frame =
            format!("{{core: {{transport: {{channel: {{speed: {{{one_channel}}}}}}}}}, job: {{setting: {{{setting}}},");
        let (_, settings, warnings) = translate(&job(READER, WRITER).replace("{job: {", &frame), &values(&[])).unwrap();
        assert_eq!((settings, warnings), (expected, String::new()), "{setting}");
    }
}

#[test]
fn a_cluster_is_reached_as_the_job_says() {
    let reader =
        "{name: 'hdfsreader', parameter: {defaultFS: 'hdfs://ns/', path: ['/a', 'hdfs://b/c'], fileType: 'ORC',
        column: ['*'], hadoopConfig: {'dfs.nameservices': 'ns', 'fs.secret': 'hunter2'}, haveKerberos: 'true',
        kerberosPrincipal: 'etl@X', kerberosKeytabFilePath: '/etl.keytab'}}";
    let toml = convert(&job(reader, WRITER)).unwrap();
    for line in [
        r#"path = ["hdfs://ns/a", "hdfs://b/c"]"#,
        "kerberos_principal = \"etl@X\"\nkerberos_keytab = \"/etl.keytab\"",
        "[reader.hadoop]\n\"dfs.nameservices\" = \"ns\"\n\"fs.secret\" = \"${READER_FS_SECRET}\"",
    ] {
        assert!(toml.contains(line), "{toml}");
    }
    assert!(refusal(&job(&reader.replace("hdfs://ns", "oss://ns"), WRITER)).contains("oss:// is not supported"));
}

#[test]
fn a_parquet_schema_gives_the_columns() {
    let writer = |fields: &str| {
        let keys = "defaultFS: 'file:///', path: '/t', fileName: 'f', writeMode: 'append', fileType: 'parquet'";
        let schema = format!("column: [{{name: 'a', type: 'int'}}], parquetSchema: 'message m {{ {fields} }}'");
        convert(&job(READER, &format!("{{name: 'hdfswriter', parameter: {{{keys}, {schema}}}}}")))
    };
    for (field, column) in [
        ("required int64 id;", "id bigint"),
        ("OPTIONAL BINARY my-name(UTF8);", "`my-name` string"),
        ("optional fixed_len_byte_array(9) n (DECIMAL(20, 4));", "n decimal(20,4)"),
    ] {
        assert!(writer(field).unwrap().contains(&format!("output = [\"{column}\"]")), "{field}");
    }
    for field in ["repeated int32 a;", "optional group a { optional int32 b; }", "optional int64 a (TIME_MICROS);"] {
        assert!(writer(field).unwrap_err().to_string().contains("field 1 of parquetSchema"), "{field}");
    }
}

#[test]
fn a_variable_that_shapes_the_job_is_not_guessed() {
    for text in [
        job(&READER.replace("[{value: 'x'}]", "[${k}]"), WRITER),
        job(&READER.replace("streamreader", "${k}"), WRITER),
        mysqlreader("jdbc:mysql://db/crm?${k}", "t"),
        mysqlreader("jdbc:mysql://db/crm", "t_[0-${k}]"),
    ] {
        assert!(convert(&text).unwrap_err().to_string().contains("pass -D k=VALUE"), "{text}");
    }
}

#[test]
fn any_string_means_the_same_once_converted() {
    let parts = ["$", "${", "}", "${a}", "$a ", "'", "\"", "\\", "\n", "\x01", "9", "中", ":-", " "];
    let (mut random, param) = (fastrand::Rng::with_seed(6), values(&[("a", "A")]));
    for _ in 0..500 {
        let value = String::from_iter((0..random.usize(..8)).map(|_| parts[random.usize(..parts.len())]));
        let text = with_value(&Value::from(value).to_string());
        let (toml, original) = (convert(&text).unwrap(), translate(&text, &param).unwrap().0);
        // One without a value is an error in TOML.
        if !text.contains("${9") {
            let job =
                Job::parse(Path::new("j"), &toml, &Variables::new(param.clone()), &crate::registry::database_names())
                    .expect(&toml);
            assert_eq!(job.reader.get("columns"), Some(&original["columns"]), "{toml}");
        }
    }
}

#[test]
fn no_damage_to_a_job_panics() {
    let fixtures = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/datax"));
    let (mut random, mut tried) = (fastrand::Rng::with_seed(7), 0);
    let strays = ["null", "[]", "{}", "\"\"", "-1", "\"${v}\"", "$v", "[null]", "\"中[1-\"", "1e99"];
    for file in super::files_below(fixtures, &[]).flatten().filter(|file| super::has_json_name(file)) {
        let text = std::fs::read_to_string(fixtures.join(file)).unwrap();
        let colons = Vec::from_iter(text.match_indices("\":").map(|(at, _)| at + 2));
        for _ in 0..150 {
            // The stray takes the place of a value, which goes to a key of no meaning.
            let (before, after) = text.split_at(colons[random.usize(..colons.len())]);
            let damaged = format!("{before}{}, moved: {after}", strays[random.usize(..strays.len())]);
            if let Ok(toml) = convert(&damaged) {
                assert!(toml::de::DeTable::parse(&toml).is_ok() && toml.contains("[writer]\nplugin"), "{toml}");
            }
            drop(translate(&damaged, &values(&[("v", "1")])));
            tried += 1;
        }
    }
    assert_eq!(tried, 8 * 150);
}

#[test]
fn a_converted_job_holds_no_secret() {
    let shown = |text: &str| convert(text).unwrap_or_else(|cause| cause.to_string());
    let table = mysqlreader("jdbc:mysql://db/crm", "t").replace("username:", "password: '$hunter2pass', username:");
    let files = "{name: 'hdfsreader', parameter: {defaultFS: 'hdfs://ns', path: '/a', fileType: 'orc', column: ['*'],
        hadoopConfig: {'fs.azure.account.key.a.net': 'hunter2', 'fs.azure.sas.c.a': 'hunter2', 'fs.oss.accessKeyId': 'hunter2'}}}";
    for text in [table, job(files, WRITER)] {
        assert!(!convert(&text).unwrap().contains("hunter2"), "{text}");
    }
    for url in [
        "${base}/db;password=hunter2",
        "${scheme}://u:hunter2@db/crm",
        "jdbc:mysql://u:hunter2?x@db/crm",
        "jdbc:mysql://db/crm?serverTimezone=UTC;password=hunter2",
    ] {
        let text = shown(&mysqlreader(url, "t"));
        assert!(text.contains("must have the form") && !text.contains("hunter2"), "{text}");
    }
}

#[test]
fn sql_is_judged_by_its_words() {
    for (mode, ends) in [
        ("''", true),
        ("'ANSI'", true),
        ("REPLACE(@@sql_mode, 'STRICT_TRANS_TABLES', '')", true),
        ("REPLACE(@@sql_mode, 'ONLY_FULL_GROUP_BY', '')", false),
        ("'ANSI,STRICT_ALL_TABLES'", false),
    ] {
        assert_eq!(sql::ends_strict_mode(&format!("SET @@session.sql_mode = {mode}")), ends, "{mode}");
    }
    let query = "select city, b from `t` join ods.u using (a, city), (select 1, city from v) x, w order by a, city";
    let read = sql::tables_read("mysql://db:3306/crm", query).into_iter().collect();
    let meets = |url, sql| sql::changed(url, sql, &read).is_some();
    for sql in [
        "truncate city",
        "insert into city select * from t on duplicate key update t = 1",
        "delete from city where a in (select a from t)",
        "update city set a = (select a from t)",
        "create table if not exists t (a int)",
        "analyze table t",
    ] {
        assert!(!meets("mysql://db/crm", sql), "{sql}");
    }
    for sql in [
        "truncate table t",
        "DELETE FROM crm.t",
        "update ods.u set a = 1",
        "drop table if exists t",
        "/* first */ replace v values (1)",
        "do 0; delete x from city join w x",
        "update city, t set t.a = 1",
        "rename table city to t",
        "call refresh()",
    ] {
        assert!(meets("mysql://db/crm", sql) && !meets("mysql://other/crm", sql), "{sql}");
    }
    assert!(!meets("mysql://db/dw", "truncate t"));
}
