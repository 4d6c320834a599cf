//! CSV as people save it.

use rowferry_sdk::{File, FileReader};
use serde_json::{Value as Json, json};

use super::{Job, assert_has};

const COLUMNS: &str = "id int; name string";

#[test]
fn the_same_table_in_many_forms_gives_the_same_rows() {
    let forms = [
        (json!({}), "id,name\n1,a b\n2,\n"),
        (json!({}), "\u{feff}\r\nID,Name\r\n\r\n 1 ,a b\r\n,\r\n2,"),
        (json!({}), "name,id\r\"a b\",\"1\"\r,2\r"),
        (json!({}), "id,name,\n1,a b,\n2,,\n"),
        (json!({"trim": true}), "id, name\n1, \"a b\" \n2, \n"),
        (json!({"dialect": "tsv", "null": "NULL"}), "id\tname\n1\ta b\n2\tNULL\n"),
        (json!({"delimiter": "||", "header": false}), "1||\"a b\"\n2||\n"),
        (json!({"skip_lines": 1, "skip_footer_lines": 1}), "A \"title\nid,name\n1,a b\n2,\n2 rows\n"),
        (json!({"ragged_rows": "coerce"}), "id,name\n1,a b,c\n2\n"),
    ];
    for (settings, text) in forms {
        assert_eq!(Job::new(settings, COLUMNS).rows(text), [r#"1,"a b""#, "2,null"], "{text:?}");
    }
    assert_eq!(Job::new(json!({}), COLUMNS).read_named("a.TSV", "id\tname\n1\ta,b").unwrap().rows, [r#"1,"a,b""#]);
}

#[test]
fn undeclared_columns_are_text() {
    let schema = |settings, text: &str| {
        let layout = Job::new(settings, "").open().unwrap().inspect(&File::from_bytes("data", text.into())).unwrap();
        (layout.schema.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "), layout.chunks.len())
    };
    assert_eq!(schema(json!({}), "id,full name\n1,a"), ("id string; `full name` string".into(), 1));
    assert_eq!(schema(json!({"header": false}), "1,a"), ("_col0 string; _col1 string".into(), 1));
    assert_eq!(schema(json!({}), "id\n"), ("id string".into(), 0));
    assert_eq!(schema(json!({}), ""), (String::new(), 0));
}

#[test]
fn quotes_keep_what_is_in_them() {
    let job = Job::new(json!({}), "");
    assert_eq!(job.rows("a,b,c\n\"x\r\n\n\"\"y\"\",\",\"\",5\" disk"), [r#""x\r\n\n\"y\",","","5\" disk""#]);
    assert_eq!(Job::new(json!({"escape": "\\"}), "").rows("a\n\"\\\"\\\\\\x\""), [r#""\"\\\\x""#]);
    assert_eq!(Job::new(json!({"quote": ""}), "").rows("a\n\"x"), [r#""\"x""#]);
}

#[test]
fn a_file_that_is_not_what_the_job_says_is_an_error() {
    let cases: [(Json, &str, &[u8], &str); 18] = [
        (json!({}), "", b"id;name\n1;2,5\n", "set delimiter = \";\""),
        (json!({}), "", b"\"id\";\"name\"\n\"1\";\"a\"\n", "set delimiter = \";\""),
        (json!({"header": false}), COLUMNS, b"1\ta\n", "separated by tabs"),
        (json!({}), COLUMNS, b"1\x01a\n", "set dialect = \"hive\""),
        (json!({"dialect": "hive"}), COLUMNS, b"1,a\n", "separated by commas"),
        (json!({}), COLUMNS, b"1,a\n2,b\n", "set header = false"),
        (json!({}), COLUMNS, b"id,name,age\n", "\"age\", which is not in columns"),
        (json!({}), "", b"Staff; 2024,\nid,name\n", "set skip_lines"),
        (json!({}), "", b"id,ID\n", "columns 1 and 2 the same name"),
        (json!({}), "", b"id, name\n1, a\n", "set trim"),
        (json!({}), "", b"i\0d\0,\0n\0", "UTF-16"),
        (json!({}), "", b"\xd0\xd5\xc3\xfb\n", "set encoding"),
        (json!({}), "", b"a,b\n1,x\n2,\"y\n3,z\n", "line 3: a quote opens here and is never closed"),
        (json!({}), "", b"a,b\n1,\"x\n2,y\n3,\"z\"\n", "line 2: a quote opens here and closes in mid-field on line 4"),
        (json!({}), "a array<int>", b"", "CSV has no nested values"),
        (json!({"delimiter": "\\t"}), "", b"", "write it in double quotes"),
        (json!({"encoding": "EBCDIC"}), "", b"", "not a known encoding"),
        (json!({"dialect": "hive", "quote": "'"}), "", b"", "only with dialect = \"csv\""),
    ];
    for (settings, columns, bytes, cause) in cases {
        assert_has(&Job::new(settings, columns).error(bytes), cause);
    }
}

#[test]
fn the_index_of_pandas_and_r_is_a_column_that_may_be_left_out() {
    let (pandas, r) = (",id,name\n0,7,NA\n", "\"\",\"id\",\"name\"\n\"1\",NA,\"NA\"\n\"2\",8,NA\n");
    let rows = |columns, text| Job::new(json!({}), columns).rows(text).join(" ");
    assert_eq!(rows("", pandas), r#""0","7","NA""#);
    assert_eq!(rows(COLUMNS, pandas), r#"7,"NA""#);
    assert_eq!(rows("row int; id int; name string", pandas), r#"0,7,"NA""#);
    assert_eq!(rows("id int; name string; _col0 int", pandas), r#"7,"NA",0"#);
    assert_eq!(rows("", ",name\n0,a\n"), r#""0","a""#);
    assert_eq!(rows(COLUMNS, r), r#"null,"NA" 8,null"#);
    assert_has(&Job::new(json!({}), "").error("id,,name\n1,2,3\n"), "gives column 2 no name");
}

#[test]
fn lines_above_the_header_are_named() {
    for (above, cause) in [
        ("# exported\n# by me\n", "comments; if the header is line 3, set skip_lines = 2"),
        ("# a, b, c, d\n\n# e\n", "comments; if the header is line 4, set skip_lines = 3"),
        ("#v2\n", "comments; if the header is line 2, set skip_lines = 1"),
        ("Staff\nof 2024\n", "a title; if the header is line 3, set skip_lines = 2"),
        ("Staff, 2024,,\n", "a title; if the header is line 2, set skip_lines = 1"),
    ] {
        for columns in ["", "a int; b int; c int; d int"] {
            assert_has(&Job::new(json!({}), columns).error(format!("{above}a,b,c,d\n1,2,3,4\n")), cause);
        }
    }
    assert_eq!(Job::new(json!({}), "").rows("#,color\n#1,red\n2,blue\n").len(), 2);
    assert_has(&Job::new(json!({}), "").error("#c1\n#c2\nid\n1\n"), "comments; if the header is line 3");
    assert_eq!(Job::new(json!({"ragged_rows": "coerce"}), "").rows("id,tags\nu1,a,b,c,d\nu2,a,b,c,d\n").len(), 2);
    assert_has(&Job::new(json!({}), "").error("id;price\n1;2,5\n2;3,5\n"), "set delimiter");
}

#[test]
fn a_quote_in_tab_separated_text_swallows_no_rows() {
    let tsv = |mut settings: Json| {
        settings["dialect"] = "tsv".into();
        Job::new(settings, "")
    };
    for rows in ["1\t\"big\n2\tb\n3\t5\"\n", "\"1\ta\n2\tb\n3\t5\"\n"] {
        let text = format!("id\tname\n{rows}");
        assert_has(&tsv(json!({})).error(&text), "line 2: a quote opens here and closes on line 4, but each");
        assert_eq!(tsv(json!({"quote": ""})).rows(&text).len(), 3);
    }
    assert_eq!(tsv(json!({"multiline": true})).rows("id\tname\n1\t\"a\n2\tb\"\n"), [r#""1","a\n2\tb""#]);
    // As a spreadsheet saves a cell of two lines.
    assert_eq!(tsv(json!({})).rows("a\tb\tc\n1\t\"x\ny\"\t3\n"), [r#""1","x\ny","3""#]);
    assert_has(&tsv(json!({})).reason("a\tb\tc\n1\t\"x\ty\"\n"), "quote = \"\"");
}

#[test]
fn a_bad_row_is_rejected_alone() {
    let job = Job::new(json!({"multiline": false}), COLUMNS);
    let cases: [(&[u8], &str); 7] = [
        (b"x,a", "it does not fit int"),
        (b"2", "it has 1 field, not 2"),
        (b"2,a,", "it has 3 fields, not 2"),
        (b"2,\"a\"b", "text follows a closing quote"),
        (b"2,\"a", "still open"),
        (b"2,\xd6\xd0", "set encoding"),
        (b"id,name", "repeats the header"),
    ];
    for (line, cause) in cases {
        let outcome = job.read([b"id,name\n1,a\n", line, b"\n3,c\n"].concat()).unwrap();
        assert_eq!(outcome.rows, [r#"1,"a""#, r#"3,"c""#]);
        assert_eq!(outcome.rejects[0].row, 1);
        assert_has(&outcome.rejects[0].reason, cause);
    }
}

fn one_column(mut settings: Json, data_type: &str) -> Job {
    settings["header"] = false.into();
    settings["delimiter"] = "\t".into();
    let mut job = Job::new(settings, &format!("c {data_type}"));
    job.context.time_zone = "Asia/Shanghai".into();
    job
}

#[test]
fn unambiguous_spellings_are_read() {
    let cases = [
        (json!({}), "bigint", "1234567|+01234567|1234567.00|1,234,567| 1234567 ", "1234567"),
        (json!({}), "bigint unsigned", "18446744073709551615", "18446744073709551615"),
        (json!({}), "decimal(6,2)", "-1234.5|-1,234.50|-1.2345e3|-1234.5000", r#""-1234.50""#),
        (json!({"decimal_mark": ","}), "double", "1234,5|1.234,50", "1234.5"),
        (json!({"decimal_mark": "."}), "int", "1,234", "1234"),
        (json!({"decimal_mark": ","}), "int", "1.000", "1000"),
        (json!({"decimal_mark": "."}), "int", "1.000", "1"),
        (json!({}), "int", "1000.000|1000.0|1,000.000", "1000"),
        (json!({}), "decimal(6,3)", "1.000", r#""1.000""#),
        (json!({}), "boolean", "TRUE|t|Yes|y|1|on", "true"),
        (json!({}), "boolean", "False|F|no|N|0|off", "false"),
        (
            json!({}),
            "date",
            "2024-1-31|2024/01/31|20240131|2024.1.31|2024年1月31日|2024-01-31 00:00",
            r#""2024-01-31""#,
        ),
        (json!({}), "date", "31 January 2024|31-JAN-2024|Jan 31, 2024", r#""2024-01-31""#),
        (json!({"timestamp_formats": ["dd/MM/yyyy"]}), "date", "01/02/2024", r#""2024-02-01""#),
        (json!({}), "timestamp", "2024-01-31T20:05:00|2024/1/31 8:05 PM|20240131200500", r#""2024-01-31 20:05:00""#),
        (
            json!({}),
            "timestamp with local time zone",
            "2024-01-31T00:00:00Z|2024-01-31 08:00|2024-01-30 19:00:00-05:00|2024-01-31 09:00:00.0 Asia/Tokyo",
            r#""2024-01-31 00:00:00Z""#,
        ),
        (json!({}), "time", "8:00|08:00:00", r#""08:00:00""#),
        (json!({}), "json", " [1] ", "[1]"),
    ];
    for (settings, data_type, texts, value) in cases {
        let job = one_column(settings, data_type);
        texts.split('|').for_each(|text| assert_eq!(job.rows(text), [value], "{text}"));
    }
}

#[test]
fn ambiguous_values_are_rejected_with_advice() {
    let cases = [
        ("int", "1,234|1,5|1.234,5|12,34,567", "set decimal_mark"),
        ("int", "1.000|-12.000|1.234", "could mark a fraction or thousands"),
        ("decimal(9,2)", "1.000|250.500", "could mark a fraction or thousands"),
        ("int", "NA|null", "if it means NULL"),
        ("int", "1.5", "declare the column decimal"),
        ("bigint", "1.23457E+11", "may have lost digits"),
        ("tinyint unsigned", "-1|256|99999999999999999999", "out of range"),
        ("decimal(4,2)", "1.005", "greater scale"),
        ("float", "1e39", "out of range"),
        ("double", "NULL|1.2.3|$5", "not a number"),
        ("date", "01/02/2024|2024-02-30|24-01-31|45000", "timestamp_formats"),
        ("date", "2024-01-31 08:00", "declare the column timestamp"),
        ("timestamp", "2024-01-31T08:00:00Z", "with local time zone"),
        ("timestamp with local time zone", "1988-04-17 02:30", "skipped"),
        ("json", "{", "does not fit json"),
        ("bit(2)", "4", "does not fit bit(2)"),
    ];
    for (data_type, texts, cause) in cases {
        texts.split('|').for_each(|text| assert_has(&one_column(json!({}), data_type).reason(text), cause));
    }
}
