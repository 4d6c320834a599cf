use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::{DROPPED, check, open, refuses, run};

fn step(name: &str, paras: &[&str]) -> Json {
    json!({"steps": [{"name": name, "column": 0, "paras": paras}]})
}

#[test]
fn text_is_cut_replaced_and_padded() {
    let cases = [("13800001234", "380"), ("a", ""), ("北京市海淀区", "京市海"), ("NULL", "NULL"), ("", "(dx_substr)")];
    check(&step("dx_substr", &["1", "3"]), "string", &cases);
    check(&step("dx_substr", &["0", "7"]), "timestamp", &[("2024-03-01 08:00:00", "2024-03")]);
    let cases = [("13800001234", "1****001234"), ("a", "a****"), ("NULL", "NULL"), ("", "(dx_replace)")];
    check(&step("dx_replace", &["1", "4", "****"]), "string", &cases);
    check(&step("dx_pad", &["L", "6", "xy"]), "string", &[("a", "xyxyxa"), ("NULL", "xyxyxy"), ("1234567", "123456")]);
    check(&step("dx_pad", &["r", "4", "0"]), "int", &[("-7", "-700")]);
    check(&step("dx_pad", &["r", "2", ""]), "string", &[("abc", "ab"), ("a", "(dx_pad)")]);
}

#[test]
fn positions_count_utf16_units() {
    let rng = &mut Rng::with_seed(1);
    let written = |units: &[u16]| String::from_utf16_lossy(units).replace('\u{fffd}', "?");
    for _ in 0..1000 {
        let text = String::from_iter((0..rng.usize(..6)).map(|_| rng.choice(['a', 'é', '北', '😀']).unwrap()));
        let units = Vec::from_iter(text.encode_utf16());
        let (start, length) = (rng.usize(..=units.len()), rng.usize(..8));
        let (end, [from, count]) = (units.len().min(start + length), [start, length].map(|number| number.to_string()));
        check(&step("dx_substr", &[&from, &count]), "string", &[(&text, &written(&units[start..end]))]);
        let replaced = written(&units[..start]) + "*" + &written(&units[end..]);
        check(&step("dx_replace", &[&from, &count, "*"]), "string", &[(&text, &replaced)]);
        let padded = Vec::from_iter(units.iter().copied().chain("😀-".encode_utf16().cycle()).take(length));
        check(&step("dx_pad", &["r", &count, "😀-"]), "string", &[(&text, &written(&padded))]);
    }
}

#[test]
fn digests_take_null_as_empty_text() {
    let cases = [("a", "0CC175B9C0F1B6A831C399E269772661"), ("NULL", "D41D8CD98F00B204E9800998ECF8427E")];
    check(&step("dx_digest", &["MD5", "toUpperCase"]), "string", &cases);
    check(&step("dx_digest", &["sha1", "toLowerCase"]), "string", &[("a", "86f7e437faa5a7fce15d1ddcb9eaeaea377667b8")]);
}

#[track_caller]
fn filters(settings: &Json, input_type: &str, dropped: &[&str], kept: &[&str]) {
    let rows = Vec::from_iter(dropped.iter().chain(kept).map(std::slice::from_ref));
    for (row, outcome) in run(settings, &[&format!("v {input_type}")], &rows).iter().enumerate() {
        assert_eq!(outcome == DROPPED, row < dropped.len(), "{:?} with {settings} gives {outcome}", rows[row]);
    }
}

#[test]
fn a_filter_drops_what_matches() {
    let filter = |operator, value| step("dx_filter", &[operator, value]);
    filters(&filter("<", "18"), "int", &["9"], &["18", "100", "NULL"]);
    filters(&filter("<", "18"), "string", &["100"], &["9", "NULL"]);
    filters(&filter(">", "9223372036854775807"), "bigint unsigned", &["18446744073709551615"], &["1"]);
    filters(&filter("==", "1.5"), "decimal(5,2)", &["1.50"], &["1.51", "NULL"]);
    filters(&filter("<=", "0.1"), "float", &["0.1"], &["0.2", "NaN"]);
    filters(&filter("!=", "1"), "double", &["2", "NaN", "NULL"], &["1"]);
    filters(&filter(">=", "1709222400000"), "date", &["2024-03-01"], &["2024-02-29", "NULL"]);
    filters(&filter("=", "true"), "boolean", &["true"], &["false"]);
    filters(&filter(">", "😀"), "string", &["\u{ff01}"], &["北"]);
    filters(&filter("=", "null"), "string", &["NULL", "null"], &["", "Null"]);
    filters(&filter("=", "NULL"), "date", &["NULL"], &["2024-03-01"]);
    filters(&filter("!=", "null"), "int", &["0"], &["NULL"]);
    filters(&filter("LIKE", "test.*"), "string", &["tester"], &["contest", "NULL"]);
    filters(&filter("not like", "null|1.*"), "int", &["21", "NULL"], &["12"]);

    let mut of_text = filter(">", "9");
    of_text["columns"] = json!([{"index": 0, "type": "double"}]);
    filters(&of_text, "string", &["10.0"], &["9.00"]);
}

#[test]
fn patterns_match_as_in_java() {
    let cases: [(&str, &[&str], &[&str]); _] = [
        ("a|ab", &["a", "ab"], &["abc", "a\n"]),
        ("^(a$|b$)", &["a", "b"], &["a\n"]),
        ("a.c", &["a😀c"], &["a\nc", "a\rc", "a\u{2028}c"]),
        ("(?is)a.é", &["A\né"], &["a\nÉ"]),
        (r"\d+\s\w", &["12\u{b}_"], &["１ a", "1 é"]),
        (r"[\u4e00-\u9fa5]{2,}", &["北京"], &["北", "ab"]),
        (r"[^]a-c\-~~.]", &["d"], &["]", "b", "-", "~", "."]),
        (r"\Q1+1\E\<\x41", &["1+1<A"], &["11<A"]),
        (r"\p{Alpha}[\p{Digit}x]\P{Upper}", &["a1b", "axb"], &["é1b", "a1B"]),
    ];
    for (pattern, dropped, kept) in cases {
        filters(&step("dx_filter", &["like", pattern]), "string", dropped, kept);
    }
    for pattern in [
        "(?!a).*",
        r"(a)\1",
        "a*+a",
        "a+{2}",
        r"(?i)\p{Lower}",
        r"\bword",
        r"\p{IsHan}",
        "[a[b]]",
        "[a&&b]",
        "a$\n",
        "(?m)a",
        "a)(b",
        "[a",
    ] {
        refuses(step("dx_filter", &["like", pattern]), "string", "steps[0]", "cannot be used");
    }
}

#[test]
fn any_pattern_is_refused_or_taken() {
    let (rng, signs) = (&mut Rng::with_seed(2), Vec::from_iter(r"\\[]()^$|?*+{}-.&QEpux1a北".chars()));
    let opened = (0..5000).map(|_| {
        let pattern = String::from_iter((0..rng.usize(1..8)).map(|_| rng.choice(&signs).unwrap()));
        open(&step("dx_filter", &["like", &pattern]), &["v string"]).is_ok()
    });
    assert!((500..4500).contains(&opened.filter(|&is_taken| is_taken).count()));
}

#[test]
fn a_step_sees_what_the_one_before_left() {
    let settings = json!({"steps": [
        {"name": "dx_filter", "column": "0", "paras": ["<", 10]},
        {"name": "dx_substr", "column": 0, "paras": [3, 2]},
        {"name": "dx_filter", "column": 0, "paras": [">", "5"]},
    ]});
    check(&settings, "int", &[("1", DROPPED), ("10", "(dx_substr)"), ("10010", "10"), ("1006", DROPPED)]);
}

#[test]
fn bad_paras_are_refused() {
    let cases: [(&str, &[&str], &str); _] = [
        ("dx_groovy", &[], "no such step"),
        ("dx_substr", &["1"], "takes 2 paras, not 1"),
        ("dx_substr", &["-1", "2"], "the start is \"-1\""),
        ("dx_pad", &["m", "2", "x"], "neither l nor r"),
        ("dx_pad", &["l", "2000000000", "x"], "at most"),
        ("dx_digest", &["sha256", "toLowerCase"], "neither md5 nor sha1"),
        ("dx_filter", &["<>", "1"], "none of like"),
        ("dx_filter", &["=", ""], "empty"),
        ("dx_filter", &["<", "1.5"], "a whole number"),
    ];
    for (name, paras, words) in cases {
        refuses(step(name, paras), "int", "steps[0]", words);
    }
    refuses(step("dx_filter", &["<", "2024-03-01"]), "date", "steps[0]", "milliseconds");
    refuses(json!({"steps": [{"name": "dx_pad", "column": 1}]}), "int", "steps[0]", "no column 1");
}
