use super::*;

const PARTITIONS: [&str; 4] = [
    "dt=2024-01-09/hour=7/day=2024-01-09/city=a%2Fb",
    "dt=2024-01-31/hour=10/day=2024-01-31/city=北京",
    "dt=2024-02-01/hour=__HIVE_DEFAULT_PARTITION__/day=2024-02-01/city=a_b",
    "dt=__HIVE_DEFAULT_PARTITION__/hour=-1/day=2023-12-31/city=it%27s",
];

fn kept(condition: &str) -> Result<Vec<usize>> {
    let columns = ["dt string", "hour int", "day date", "city string"].map(|column| column.parse().unwrap());
    let filter = Condition::parse(condition)?.on(&columns)?;
    let outcomes = PARTITIONS.iter().map(|name| filter.keeps(name)).collect::<Result<Vec<_>>>()?;
    Ok((0..PARTITIONS.len()).filter(|&index| outcomes[index]).collect())
}

#[test]
fn follows_sql() {
    for (condition, expected) in [
        ("dt >= '2024-01-31'", &[1, 2][..]),
        ("\"2024-01-31\" > `DT`", &[0]),
        ("hour > 9", &[1]),
        ("hour == '07'", &[0]),
        ("hour != 7", &[1, 3]),
        ("NOT (hour = 7)", &[1, 3]),
        ("hour between -1 and 7.5", &[0, 3]),
        ("hour NOT IN (7, NULL)", &[]),
        ("hour in (7, 10) or dt = '2024-02-01'", &[0, 1, 2]),
        ("not (hour = 7 and dt = '2024-01-09')", &[1, 2, 3]),
        ("hour is null", &[2]),
        ("dt = '__HIVE_DEFAULT_PARTITION__'", &[3]),
        ("dt <> '__HIVE_DEFAULT_PARTITION__' and hour is not null", &[0, 1]),
        ("day < '2024-1-10'", &[0, 3]),
        ("dt = date '2024-01-31'", &[1]),
        ("city = 'a/b' or city = 'it''s'", &[0, 3]),
        ("city like 'a_b'", &[0, 2]),
        (r"city like 'a\_%'", &[2]),
        ("city not like '_京'", &[0, 2, 3]),
        ("dt like '%-01%1'", &[1]),
    ] {
        assert_eq!(kept(condition).unwrap(), expected, "{condition}");
    }
}

#[test]
fn names_what_it_cannot_judge() {
    for (condition, cause) in [
        ("dt = 2024-01-31", "put a date or a string in quotes"),
        ("dt >= 20240131", "\"2024-01-09\" is not a number"),
        ("day = 20240131", "cannot be compared with the column \"day date\""),
        ("hour = 'noon'", "cannot be compared"),
        ("huor = 1", "did you mean \"hour\"?"),
        ("id = 1", "the table's are dt, hour, day, city"),
        ("substr(dt, 1, 4) = '2024'", "cannot judge"),
        ("dt = 'a' dt", "Expected: EOF"),
        ("dt = 'a", "Unterminated"),
        (&["hour = 1"; 400].join(" or "), "over 1000"),
        (&format!("{}hour = 1", "(".repeat(900)), "recursion"),
    ] {
        let message = kept(condition).err().unwrap().to_string();
        assert!(message.contains(cause), "{condition}: {message}");
    }
}

#[test]
fn a_long_list_is_no_deep_one() {
    let hours: Vec<String> = (8..20_000).map(|hour| hour.to_string()).collect();
    assert_eq!(kept(&format!("hour in ({})", hours.join(","))).unwrap(), [1]);
}

#[test]
fn like_agrees_with_a_plain_model() {
    fn model(text: &[char], pattern: &[char]) -> bool {
        match pattern {
            [] => text.is_empty(),
            ['%', rest @ ..] => (0..=text.len()).any(|skipped| model(&text[skipped..], rest)),
            [first, rest @ ..] => text.first().is_some_and(|c| c == first || *first == '_') && model(&text[1..], rest),
        }
    }
    let mut rng = fastrand::Rng::with_seed(1);
    let mut word = |letters: &[char]| Vec::from_iter((0..rng.usize(..7)).map(|_| letters[rng.usize(..letters.len())]));
    for _ in 0..5000 {
        let (text, pattern) = (word(&['a', '京']), word(&['a', '京', '%', '_']));
        assert_eq!(is_like(&String::from_iter(&text), &pattern), model(&text, &pattern), "{text:?} {pattern:?}");
    }
}
