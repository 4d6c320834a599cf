//! Limits on the rate, adapting to the server, and telling where the time went.

use serde_json::json;

use super::{TABLE, people};
use crate::support::{Database, Fate, Proxy, Workspace};

#[test]
fn a_rate_limit_holds_and_is_named_as_the_cause() {
    let wide =
        |work: &Workspace| work.rows(&["id int", "name string"], (0..300).map(|id| json!([id, "x".repeat(1000)])));
    for limit in ["rows_per_second = 100", "bytes_per_second = '100KB'"] {
        let (work, db) = (Workspace::new(), Database::new("CREATE TABLE t (id INT PRIMARY KEY, name TEXT)"));
        let outcome = work.run(&(wide(&work) + &db.writer(&format!("[settings]\n{limit}"))));
        let outcome = outcome
            .exits(0, &["time: ", "writing 3.", "throttled", "hint: the run was held back by settings.rows_per"]);
        assert!(outcome.report["phases"]["writing"].as_f64().unwrap() >= 3.0, "{limit}");
        assert!(outcome.counts(["transactions"])[0] >= 3, "{limit}");
        assert_eq!(db.value("SELECT COUNT(*) FROM t"), "300");
    }
}

#[test]
fn a_distant_server_gets_all_channels_and_one_that_takes_turns_few() {
    for (takes_turns, expected) in [(false, 16..=16), (true, 1..=4)] {
        let (work, db, turn) = (Workspace::new(), Database::new(TABLE), std::sync::Mutex::new(()));
        let proxy = Proxy::new(db.port, move |statement| {
            if statement.text == "COMMIT" {
                let _turn = takes_turns.then(|| turn.lock());
                std::thread::sleep(std::time::Duration::from_millis(if takes_turns { 60 } else { 600 }));
            }
            Fate::Pass
        });
        let keys = "tls = 'off'\n[settings]\ntransaction_rows = 10\nstate_table = ''";
        let rows = if takes_turns { 1000 } else { 2000 };
        let outcome = work.run(&(people(&work, 0..rows) + &Database::writer_at(&db.url(proxy.port), keys))).succeeds();
        assert!(expected.contains(&outcome.counts(["channels"])[0]), "{}", outcome.report);
        assert_eq!(outcome.stderr.contains("try more settings.channels"), !takes_turns, "{}", outcome.stderr);
        assert_eq!(db.value("SELECT COUNT(*) FROM t"), rows.to_string());
    }
}
