use std::time::Duration;

use rowferry_metastore::{Client, Error, Options, ReadLease};

use crate::hive::Hive;
use crate::relay::{relay, serve};

on_each_hive!(calls_move_to_the_next_server, a_lock_is_never_asked_for_twice);

fn hanging_up_at(hive: &Hive, call: &'static str) -> String {
    relay(&hive.address, move |reply| (!reply.name.starts_with(call)).then_some(reply))
}

fn calls_move_to_the_next_server(hive: &mut Hive) {
    let table = hive.transactional(&["a"]);
    let (dead, breaking) = (serve(drop), hanging_up_at(hive, "get_partition"));
    let mut client = Client::connect(&Options::new([&dead, &breaking, &hive.address], "etl")).unwrap();
    assert_eq!(client.partition_names(&table).unwrap(), ["city=a"]);

    let mut client = Client::connect(&Options::new([&dead, &breaking], "etl")).unwrap();
    let error = client.partition_names(&table).unwrap_err();
    assert!(matches!(&error, Error::Interrupted { address, .. } if *address == breaking), "{error}");
    assert_eq!(client.table(&table.database, "t").unwrap(), table);
}

fn a_lock_is_never_asked_for_twice(hive: &mut Hive) {
    let table = hive.transactional(&[]);
    let options = Options::new([hanging_up_at(hive, "lock"), hive.address.clone()], "etl");
    let error = ReadLease::acquire(&options, &table, |_| true).err().unwrap();
    assert!(matches!(error, Error::Interrupted { call: "lock", .. }), "{error}");
    assert_eq!(hive.locks().len(), 1);
}

#[test]
fn every_server_that_was_tried_is_named() {
    let (closing, silent) = (serve(drop), serve(std::mem::forget));
    let options = Options { timeout: Duration::from_millis(200), ..Options::new([&closing, &silent], "etl") };
    let message = Client::connect(&options).err().unwrap().to_string();
    assert!(message.contains(&closing) && message.contains(&format!("{silent}: timed out")), "{message}");
}
