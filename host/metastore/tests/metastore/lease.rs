use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use rowferry_metastore::thrift::Struct;
use rowferry_metastore::{Error, Options, ReadLease};

use crate::hive::{Hive, eventually};
use crate::relay::relay;

on_each_hive!(
    open_and_aborted_transactions_are_told_apart,
    the_lock_is_held_until_the_drop,
    the_cleaner_waits_for_the_lease,
    an_exclusive_lock_is_waited_for,
    a_table_altered_meanwhile_is_refused,
    heartbeats_go_on_and_notice_a_lost_lock,
    a_silent_metastore_ends_the_lease_and_holds_up_no_drop,
);

fn open_transaction(hive: &Hive) -> i64 {
    let result = hive.request("open_txns", Struct::new().with(1, 1_i32).with(2, "writer").with(3, "host"));
    result.get::<&Struct>(0, "response").unwrap().get::<Vec<i64>>(1, "txn_ids").unwrap()[0]
}

/// Takes what DROP TABLE takes.
fn lock_exclusively(hive: &Hive) -> i64 {
    let component = Struct::new().with(1, 3_i32).with(2, 2_i32).with(3, &*hive.database).with(4, "t");
    let result = hive.request("lock", Struct::new().with(1, vec![component]).with(3, "admin").with(4, "host"));
    result.get::<&Struct>(0, "response").unwrap().get(1, "lockid").unwrap()
}

/// Options for a metastore that says that its locks last a second, and stalls once the flag is set.
fn short_lived(hive: &Hive) -> (Options, Arc<AtomicBool>) {
    let stalled = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&stalled);
    let address = relay(&hive.address, move |mut reply| {
        if reply.name == "get_config_value" {
            assert_eq!(reply.body.get::<&str>(0, "hive.txn.timeout").unwrap(), "3600s");
            reply.body = Struct::new().with(0, "1s");
        }
        while stalled.load(Ordering::Relaxed) {
            thread::park();
        }
        Some(reply)
    });
    (Options::new([address], "etl"), flag)
}

fn open_and_aborted_transactions_are_told_apart(hive: &mut Hive) {
    let table = hive.transactional(&[]);
    let [committed, aborted, open] = [(); 3].map(|()| open_transaction(hive));
    hive.request("commit_txn", Struct::new().with(1, committed));
    hive.request("abort_txn", Struct::new().with(1, aborted));
    let lease = ReadLease::acquire(&hive.options(), &table, |_| true).unwrap();
    hive.request("commit_txn", Struct::new().with(1, open));
    let later = open_transaction(hive);
    hive.request("commit_txn", Struct::new().with(1, later));

    let writes = lease.snapshot().writes();
    assert!(lease.snapshot().write_ids.is_none());
    assert!(writes.open.contains(&open) && !writes.open.contains(&aborted));
    assert!(writes.aborted.contains(&aborted) && !writes.aborted.contains(&open));
    assert_eq!([committed, aborted, open, later].map(|id| writes.is_committed(id)), [true, false, false, false]);
    assert!(hive.client().snapshot(&table).unwrap().writes().is_committed(later));
}

fn the_lock_is_held_until_the_drop(hive: &mut Hive) {
    let table = hive.transactional(&["a", "b", r"it\'s"]);
    let lease = ReadLease::acquire(&hive.options(), &table, |name| name != "city=b").unwrap();
    assert_eq!(lease.partition_names(), ["city=a", "city=it%27s"]);
    let locks = hive.locks();
    let partitions: Vec<_> = locks.iter().map(|lock| lock.partition.as_deref()).collect();
    assert_eq!(partitions, [None, Some("city=a"), Some("city=it%27s")]);
    assert!(locks.iter().all(|lock| lock.is_shared_read && lock.is_acquired && lock.user == "etl"), "{locks:?}");
    lease.check().unwrap();
    drop(lease);
    eventually("the lock is gone", || hive.locks().is_empty());

    let quoted = Options { user: "o'neil".into(), ..hive.options() };
    assert!(matches!(ReadLease::acquire(&quoted, &table, |_| true), Err(Error::InvalidOptions(_))));
}

fn the_cleaner_waits_for_the_lease(hive: &mut Hive) {
    let table = hive.transactional(&["a"]);
    hive.sql("INSERT INTO t PARTITION (city='a') VALUES (1)");
    hive.sql("INSERT INTO t PARTITION (city='a') VALUES (2)");
    let is_uncleaned = |hive: &mut Hive| {
        hive.sql("!clean");
        let result = hive.request("show_compact", Struct::new());
        let all: Vec<&Struct> = result.get::<&Struct>(0, "response").unwrap().get(1, "compacts").unwrap();
        let text = |compaction: &Struct, id| compaction.get::<String>(id, "dbname or state").unwrap();
        all.iter().any(|each| text(each, 1) == hive.database && text(each, 5) == "ready for cleaning")
    };
    let lease = ReadLease::acquire(&hive.options(), &table, |_| true).unwrap();
    hive.sql("ALTER TABLE t PARTITION (city='a') COMPACT 'major'");
    hive.sql("!compact");
    assert!(is_uncleaned(hive));

    // A lock on the table alone does not hold it back.
    let _table_only = ReadLease::acquire(&hive.options(), &table, |_| false).unwrap();
    lease.release().unwrap();
    assert!(!is_uncleaned(hive));
}

fn an_exclusive_lock_is_waited_for(hive: &mut Hive) {
    let table = hive.transactional(&[]);
    let exclusive = lock_exclusively(hive);
    let impatient = Options { lock_wait: Duration::from_millis(300), ..hive.options() };
    assert!(matches!(ReadLease::acquire(&impatient, &table, |_| true), Err(Error::LockTimeout { .. })));
    assert_eq!(hive.locks().len(), 1, "the waiting lock was left behind");

    let options = hive.options();
    let reader = thread::spawn(move || ReadLease::acquire(&options, &table, |_| true).unwrap());
    eventually("the reader waits", || hive.locks().iter().any(|lock| !lock.is_acquired));
    let meanwhile = open_transaction(hive);
    hive.request("commit_txn", Struct::new().with(1, meanwhile));
    hive.unlock(exclusive);
    assert!(reader.join().unwrap().snapshot().writes().is_committed(meanwhile));
}

fn a_table_altered_meanwhile_is_refused(hive: &mut Hive) {
    let table = hive.transactional(&[]);
    hive.sql("ALTER TABLE t ADD COLUMNS (added int)");
    assert!(matches!(ReadLease::acquire(&hive.options(), &table, |_| true), Err(Error::TableChanged(_))));
    assert!(hive.locks().is_empty());
}

fn heartbeats_go_on_and_notice_a_lost_lock(hive: &mut Hive) {
    let table = hive.transactional(&[]);
    let lease = ReadLease::acquire(&short_lived(hive).0, &table, |_| true).unwrap();
    let first = hive.locks().remove(0);
    eventually("heartbeats outlast the lifetime", || {
        hive.locks()[0].last_heartbeat > first.last_heartbeat + 1500 && lease.check().is_ok()
    });
    hive.unlock(first.id);
    eventually("the loss is noticed", || lease.check().is_err_and(|error| error.to_string().contains("No such lock")));
    assert!(matches!(lease.release(), Err(Error::LockLost { .. })));
}

fn a_silent_metastore_ends_the_lease_and_holds_up_no_drop(hive: &mut Hive) {
    let table = hive.transactional(&[]);
    let (options, stalled) = short_lived(hive);
    let lease = ReadLease::acquire(&options, &table, |_| true).unwrap();
    stalled.store(true, Ordering::Relaxed);
    eventually("the lease ends", || lease.check().is_err_and(|error| error.to_string().contains("no heartbeat")));
    let started = Instant::now();
    drop(lease);
    assert!(started.elapsed() < Duration::from_secs(10));
}
