use serde_json::json;

use super::{check, refuses};

const DIRTY: &str = "(writing)";

#[test]
fn output_converts_as_hdfswriter_does() {
    for (input_type, value, output_type, expected) in [
        ("bigint", "127", "TINYINT", "127"),
        ("bigint", "128", "tinyint", DIRTY),
        ("string", "+12", "int", "12"),
        ("string", "19.0", "int", DIRTY),
        ("boolean", "true", "int", DIRTY),
        ("string", "19.9", "bigint", "19"),
        ("boolean", "true", "bigint", "1"),
        ("bit(8)", "6", "smallint", "6"),
        ("bigint unsigned", "9223372036854775808", "bigint", DIRTY),
        ("timestamp", "1970-01-01 08:00:01.5", "bigint", "1500"),
        ("string", " 0.1", "float", "0.1"),
        ("double", "1e300", "float", DIRTY),
        ("float", "0.1", "double", "0.1"),
        ("decimal(9,2)", "12.50", "double", "12.5"),
        ("string", "", "double", DIRTY),
        ("string", "-1.005", "decimal", "-1.01"),
        ("double", "999.95", "decimal(4,1)", DIRTY),
        ("int", "-3", "boolean", "true"),
        ("string", "yes", "boolean", DIRTY),
        ("timestamp", "2024-03-01 23:59:59.9", "date", "2024-03-01"),
        ("string", "20240301", "date", "2024-03-01"),
        ("bigint", "0", "timestamp", "1970-01-01 08:00:00"),
        ("timestamp with local time zone", "2024-03-01 00:00:00.000001Z", "timestamp", "2024-03-01 08:00:00.000001"),
        ("date", "2024-03-01", "varchar", "2024-03-01"),
        ("char(3)", "ab", "string", "ab"),
        ("binary", "raw", "char", "raw"),
        ("string", "A", "binary", "41"),
    ] {
        check(&json!({"output": [format!("`a b` {output_type}")]}), input_type, &[(value, expected), ("NULL", "NULL")]);
    }
    let of_text = json!({"columns": [{"index": 0, "type": "long"}], "output": ["id int"]});
    check(&of_text, "string", &[("19.9", "19"), ("2147483648", DIRTY), ("x", "(reading)")]);
}

#[test]
fn output_text_follows_the_formats() {
    let by_writer = json!({"output_text": {"date_format": "yyyy/MM/dd HH:mm:ss", "bytes": "base64"}});
    check(&by_writer, "timestamp", &[("2024-03-01 08:30:00.5", "2024/03/01 08:30:00"), ("NULL", "NULL")]);
    check(&by_writer, "time", &[("08:30:00", "1970/01/01 08:30:00")]);
    check(&by_writer, "binary", &[("raw!", "cmF3IQ==")]);
    let by_job = json!({"output_text": {}, "formats": {"date": "yyyyMMdd"}});
    check(&by_job, "date", &[("2024-03-01", "20240301")]);
    check(&by_job, "timestamp", &[("2024-03-01 08:30:00.5", "2024-03-01 08:30:00.5")]);
}

#[test]
fn what_cannot_be_converted_is_refused() {
    refuses(json!({"output": ["a int", "b int"]}), "int", "output", "lists 2 columns, but the reader gives 1");
    refuses(json!({"output": ["a date"]}), "double", "output[0]", "no double to date");
    refuses(json!({"output": ["a array<int>"]}), "string", "output[0]", "use string");
    refuses(json!({"output": ["a int"], "output_text": {}}), "int", "output", "leave one out");
    let in_gbk = json!({"output_text": {}, "formats": {"encoding": "GBK"}});
    check(&in_gbk, "string", &[("北", "北")]);
    refuses(in_gbk, "binary", "formats.encoding", "only as UTF-8");
}
