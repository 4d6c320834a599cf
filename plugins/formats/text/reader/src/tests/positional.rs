//! `fields`, and the other keys by which a job reads as DataX does.

use serde_json::json;

use super::{Job, assert_has};

#[test]
fn fields_takes_the_first_of_each_row() {
    for dialect in ["csv", "hive"] {
        let job = Job::new(json!({"dialect": dialect, "delimiter": ",", "fields": 2, "empty_is_null": false}), "");
        let outcome = job.read("a|b,c,d\n\n,,,\nshort\n\\N,\n \n").unwrap();
        assert_eq!(outcome.rows, [r#""a|b","c""#, r#""","""#, r#""\\N","""#], "{dialect}");
        assert_eq!(Vec::from_iter(outcome.rejects.iter().map(|reject| reject.row)), [2, 4], "{dialect}");
    }
}

#[test]
fn all_fields_are_as_many_as_the_first_row_has() {
    let job = Job::new(json!({"fields": "all", "skip_lines": 1}), "");
    assert_eq!(job.rows("title,x\n\na;b\nc;d\n"), [r#""a;b""#, r#""c;d""#]);
    assert_has(&job.reason("title\na,b\nc,d,e\n"), "has 3 fields, not 2");
}

#[test]
fn what_is_null_can_be_chosen() {
    let row = |mut settings: serde_json::Value| {
        settings["fields"] = json!("4");
        Job::new(settings, "").rows(r#","",N,"N""#).remove(0)
    };
    assert_eq!(row(json!({})), r#"null,"","N","N""#);
    assert_eq!(row(json!({"quoted_null": true})), r#"null,null,"N","N""#);
    assert_eq!(row(json!({"null": "", "empty_is_null": false})), r#""","","N","N""#);
    assert_eq!(row(json!({"null": "N", "empty_is_null": false, "quoted_null": true})), r#""","",null,null"#);
    assert_eq!(row(json!({"null": "N", "empty_is_null": true})), r#"null,"",null,"N""#);
}

#[test]
fn stray_quotes_can_be_kept() {
    let job = Job::new(json!({"fields": 2, "stray_quotes": "keep", "trim": true}), "");
    assert_eq!(job.rows(" \"big\" deal ,\t\" a\"\n"), [r#""\"big\" deal"," a""#]);
    assert_has(&job.error("\"open,1\n\"next\",2\n"), "closes in mid-field");
}

#[test]
fn fields_excludes_a_header_and_columns() {
    assert_has(&Job::new(json!({"fields": 1, "header": true}), "").error(""), "skip_lines = 1");
    assert_has(&Job::new(json!({"fields": 1}), "a int").error(""), "in place of columns");
    assert_has(&Job::new(json!({"fields": 0}), "").error(""), "from 1 to");
}

#[test]
fn binary_may_be_spelled_out() {
    let job = |dialect, binary| Job::new(json!({"dialect": dialect, "header": false, "binary": binary}), "b binary");
    assert_eq!(job("csv", "base64").rows("AP8="), [r#""00ff""#]);
    assert_eq!(job("hive", "hex").rows("00FF"), [r#""00ff""#]);
    assert_has(&job("csv", "hex").reason("0"), "hexadecimal");
}
