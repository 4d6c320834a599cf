//! Several files in one: joined by `cat`, or in an archive.

use fastrand::Rng;
use rowferry_sdk::{Chunk, File, FileReader};
use serde_json::json;

use super::archives::zip;
use super::{Job, Outcome, all, assert_has};

const COLUMNS: &str = "id int; name string";

#[test]
fn each_file_is_read_by_its_own_header() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let (titles, footers, mut expected) = (rng.usize(..3), rng.usize(..3), Vec::new());
        let mut file = |index: usize| {
            let is_swapped = index > 0 && rng.bool();
            let line = |id: &str, name: &str| if is_swapped { format!("{name},{id}") } else { format!("{id},{name}") };
            let mut lines = vec![format!("Sheet \"{index}"); titles];
            lines.push(line("id", "name"));
            for _ in 0..rng.usize(..3) {
                lines.push(line(&expected.len().to_string(), "\"a,b\""));
                expected.push(format!(r#"{},"a,b""#, expected.len()));
            }
            lines.extend(vec!["total,9".to_owned(); footers]);
            format!("\u{feff}{}\r\n", lines.join("\r\n"))
        };
        let files = Vec::from_iter((0..3).map(&mut file));
        let job = Job::new(json!({"skip_lines": titles, "skip_footer_lines": footers}), COLUMNS);
        assert_eq!(job.rows(files.concat()), expected, "seed {seed}");
        let entries = Vec::from_iter(files.iter().map(|text| ("a.csv", text[3..].trim_end().as_bytes())));
        assert_eq!(job.read_named("a.zip", zip(&entries)).unwrap().rows, expected, "seed {seed}");
    }
}

#[test]
fn a_mark_is_no_part_of_a_value_unless_it_is_in_quotes() {
    let job = Job::new(json!({"header": false}), "");
    assert_eq!(job.rows("\u{feff}a\n\u{feff}b\n\"c\n\u{feff}d\""), ["\"a\"", "\"b\"", "\"c\\n\u{feff}d\""]);
    assert_eq!(Job::new(json!({}), "").rows("\u{feff}a\n1\n\u{feff}a\n2\n"), [r#""1""#, r#""2""#]);
}

#[test]
fn a_later_file_that_is_unlike_the_first_is_an_error() {
    let job = Job::new(json!({}), "");
    for later in ["code,city\n2,b\n", "2,b\n", "id\n2\n", "id,name,age\n2,b,3\n"] {
        assert_has(&job.error(format!("id,name\n1,a\n\u{feff}{later}")), "a later one is unlike the first: line 3");
        let archive = File::from_bytes("a.zip", zip(&[("a", b"id,name\n1,a\n"), ("b.csv", later.as_bytes())]));
        assert_has(&job.open().unwrap().inspect(&archive).unwrap_err().message, "line 1 of b.csv");
    }
    assert_has(&job.error("id,name\n1,a\nname,id\nb,2\n"), "line 3: it has the header's names in another order");
}

#[test]
fn a_skipped_line_must_be_the_same_in_each_file() {
    let job = Job::new(json!({"fields": 2, "skip_lines": 1, "compression": "zip"}), "");
    let archive = |later: &[u8]| zip(&[("a", b"id,name\n1,a\n"), ("b", later)]);
    assert_eq!(job.rows(archive(b"id,name\n2,b\n")), [r#""1","a""#, r#""2","b""#]);
    assert_has(&job.error(archive(b"name,id\nb,2\n")), "is not the same");
    assert_has(&job.error(archive(b"2,b\n")), "is not the same");
}

#[test]
fn a_file_that_is_cut_cannot_change_its_order() {
    let job = Job::new(json!({"multiline": false}), COLUMNS);
    let in_parts = |text: &str, cut| {
        let (file, mut outcome) = (File::from_bytes("data", text.into()), Outcome::default());
        let mut chunks = [Chunk::new(0, cut), Chunk::new(cut, file.size() - cut)].into_iter();
        chunks.try_for_each(|chunk| job.scan(&file, vec![chunk], all(2), &mut outcome)).map(|()| outcome)
    };
    for cut in 1..26 {
        let outcome = in_parts("id,name\n1,a\n\u{feff}id,name\n2,b\n", cut).unwrap();
        assert_eq!((outcome.rows.join(" "), outcome.rejects.len()), (r#"1,"a" 2,"b""#.into(), 0), "cut at {cut}");
        assert_has(&in_parts("id,name\n1,a\n\u{feff}name,id\nb,2\n", cut).unwrap_err().message, "read in parts");
    }
}
