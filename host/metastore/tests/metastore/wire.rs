//! What no server here can show: Hive 3 and 4, byte for byte, and ports that are something else.

use std::io::{BufReader, Read, Write, copy, sink};
use std::net::TcpListener;
use std::thread;
use std::time::{Duration, Instant};

use rowferry_metastore::thrift::{Message, Struct};
use rowferry_metastore::{Client, Error, IdList, Options, ReadLease, TableKind};

use crate::relay::serve;

/// Plays the server's part in `conversation.txt`, and panics at a call that differs from it.
fn play(listener: &TcpListener, version: &str) {
    let mut stream = None;
    for line in include_str!("conversation.txt").lines() {
        match (line.split_once(' ').unwrap_or((line, "")), &mut stream) {
            (("connect", _), _) => stream = Some(listener.accept().unwrap().0),
            (("call", expected), Some(stream)) => {
                let mut call = vec![0; expected.len() / 2];
                stream.read_exact(&mut call).unwrap();
                assert_eq!(hex::encode(call), expected);
            }
            ((from, answer), Some(stream)) if from == version || from == "both" => {
                stream.write_all(&hex::decode(answer).unwrap()).unwrap();
            }
            _ => {}
        }
    }
}

fn read_an_insert_only_table(version: &'static str) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let options = impatient(listener.local_addr().unwrap().to_string(), Duration::from_secs(10));
    let server = thread::spawn(move || play(&listener, version));

    let mut client = Client::connect(&options).unwrap();
    let table = client.table("crm", "visits").unwrap();
    assert!(table.kind == TableKind::Managed && table.is_insert_only() && table.storage.stored_as_sub_directories);
    assert_eq!(table.columns()[1].hive_type, "array<string>");
    assert_eq!(table.storage.serde_parameters.get("field.delim"), Some("\x01"));
    let partitions = client.partitions(&table, &["city=a%2Fb", "city=new"]).unwrap();
    let found: Vec<_> = partitions.iter().map(|each| (&*each.values[0], &*each.storage.location)).collect();
    assert_eq!(found, [("a/b", "hdfs://nn/visits/city=a%2Fb"), ("new", "hdfs://nn/elsewhere")]);

    let lease = ReadLease::acquire(&options, &table, |name| name != "city=old").unwrap();
    assert_eq!(lease.partition_names(), ["city=a%2Fb", "city=new"]);
    assert_eq!(lease.snapshot().transactions, IdList { high_watermark: 52, open: vec![44, 51], aborted: vec![41] });
    assert_eq!(lease.snapshot().writes(), &IdList { high_watermark: 12, open: vec![8, 11], aborted: vec![9] });
    lease.release().unwrap();
    server.join().unwrap();
}

#[test]
fn hive_3_1() {
    read_an_insert_only_table("3.1");
}

#[test]
fn hive_4() {
    read_an_insert_only_table("4");
}

fn impatient(address: String, timeout: Duration) -> Options {
    Options { timeout, ..Options::new([address], "etl") }
}

/// The error of connecting to a server that answers the first call so.
fn greeted_with(answer: impl Fn(Message) -> Vec<u8> + Send + Sync + 'static) -> Error {
    let address = serve(move |mut stream| {
        let call = Message::decode(BufReader::new(&stream)).unwrap();
        stream.write_all(&answer(call)).unwrap();
        let _ = copy(&mut stream, &mut sink());
    });
    Client::connect(&Options::new([address], "etl")).err().unwrap()
}

#[test]
fn other_services_are_told_from_a_metastore() {
    let web_server = greeted_with(|_| b"HTTP/1.1 400 Bad Request\r\n\r\n".to_vec());
    assert!(matches!(web_server, Error::NotMetastore { .. }), "{web_server}");

    let echo = greeted_with(|call| call.encode());
    assert!(matches!(echo, Error::NotMetastore { .. }), "{echo}");

    let unknown_method = || Struct::new().with(1, "Invalid method name: 'set_ugi'").with(2, 1_i32);
    let without_sasl =
        greeted_with(move |call| Message { kind: Message::EXCEPTION, body: unknown_method(), ..call }.encode());
    assert!(matches!(without_sasl, Error::NotMetastore { .. }), "{without_sasl}");

    let with_sasl = greeted_with(|_| b"\x04\0\0\0\x13Invalid status -128".to_vec());
    assert!(with_sasl.to_string().contains("HiveServer2"), "{with_sasl}");
}

#[test]
fn a_trickle_of_bytes_does_not_put_off_the_time_out() {
    let address = serve(|mut stream| {
        let mut next: &[u8] = b"\x80\x01\0\x02\0\x01\0\0";
        while stream.write_all(next).is_ok() {
            next = b"x";
            thread::sleep(Duration::from_millis(20));
        }
    });
    let started = Instant::now();
    let error = Client::connect(&impatient(address, Duration::from_millis(300))).err().unwrap();
    assert!(error.to_string().contains("timed out after 300ms"), "{error}");
    assert!(started.elapsed() < Duration::from_secs(10));
}
