use rowferry_sdk::{Context, DataType, Field, Transformer, parse_settings};
use serde_json::json;

use crate::Map;

fn refusal(sql: &str) -> Option<String> {
    let settings = parse_settings(&json!({"set": {"v": sql}}).to_string()).unwrap();
    Map::open(settings, &Context::default(), &vec![Field::new("phone", DataType::Text)])
        .err()
        .map(|error| error.message)
}

/// Each call is tried whole, and with any one or two of its signs left out.
#[test]
fn no_slip_shows_a_part_of_a_key() {
    const CALLS: [&str; 9] = [
        "hmac_sha256(phone, 'KEY')",
        "hmac_sha256(phone, unhex(upper('KEY')))",
        "hmac_sha256(phone, X'KEY')",
        "hmac_sha256(date_format(phone, 'KEY'), 'yyyy')",
        "hmac_sha256(convert_tz(phone, 'UTC', 'KEY'), 'KEY')",
        "hmac_sha256(CAST(phone AS KEY), 'KEY')",
        "hmac_sha256(regexp_replace(phone, 'KEY', 'KEY'), 'KEY')",
        "md5(concat('KEY', phone, 'KEY'))",
        "sha2(phone || 'KEY', 256)",
    ];
    const KEYS: [&str; 7] = [
        "Zqxwvk",
        "zqxw-vkjq.wxzq",
        "9731zqxw",
        "97319731e9731",
        "zqxw+/vkjq==",
        "zqxw(vkjq) OVER ()",
        r"zqxw' e'\vkjq",
    ];
    let mut refusals = 0;
    for (call, key) in CALLS.iter().flat_map(|call| KEYS.map(|key| (call, key))) {
        let signs = Vec::from_iter(call.match_indices(['\'', ',', '(', ')']).map(|(at, _)| at).chain([call.len()]));
        for left_out in signs.iter().flat_map(|&a| signs.iter().filter(move |&&b| a <= b).map(move |&b| [a, b])) {
            let kept = call.char_indices().filter(|(at, _)| !left_out.contains(at)).map(|(_, sign)| sign);
            let sql = String::from_iter(kept).replace("KEY", key);
            let Some(message) = refusal(&sql).map(|message| message.to_lowercase()) else { continue };
            assert!(!["zqx", "vkj", "wxz", "973"].iter().any(|part| message.contains(part)), "{sql}: {message}");
            refusals += 1;
        }
    }
    assert!(refusals > 1000, "only {refusals} were refused");
}

#[test]
fn an_error_gives_its_position() {
    for (sql, expected) in [
        ("hmac_sha256(phone, secret)", "at character 20: there is no such column; the nearest is \"phone\""),
        ("upper(phnoe)", "at character 7: there is no column \"phnoe\"; the nearest is \"phone\""),
        ("md5(phone) secret", "at character 12: this is not an SQL expression; an operator or a comma may be missing"),
        ("md5(\n  'secret)", "at character 3 of its line 2: this is not an SQL expression; a quote is missing"),
        ("md5(unhex('secret'))", "at character 5: unhex(text): it is not hex"),
    ] {
        let message = refusal(sql).unwrap();
        assert!(message.starts_with(expected), "{message}");
    }
}
