use std::sync::Arc;

use rowferry_metastore::thrift::{Map, Struct};
use rowferry_metastore::{Column, DEFAULT_PARTITION, Error, TableKind};

use crate::hive::Hive;

on_each_hive!(tables_are_described, what_is_missing_is_named, partitions_have_their_own_storage, partitions_are_paged);

fn spelt(columns: &[Column]) -> Vec<String> {
    columns.iter().map(|column| format!("{} {}", column.name, column.hive_type)).collect()
}

fn tables_are_described(hive: &mut Hive) {
    let acid = hive.transactional(&["a"]);
    assert!(acid.kind == TableKind::Managed && acid.is_transactional() && !acid.is_insert_only());
    assert_eq!(spelt(&acid.partition_columns), ["city string"]);
    assert_eq!(&*acid.storage.input_format, "org.apache.hadoop.hive.ql.io.orc.OrcInputFormat");
    assert!(acid.storage.location.starts_with("hdfs://") && acid.storage.location.ends_with(".db/t"));

    hive.sql(
        "CREATE EXTERNAL TABLE Plain (Amount decimal(19,4), tags map<string,array<int>>) \
         ROW FORMAT DELIMITED FIELDS TERMINATED BY '|' TBLPROPERTIES ('skip.header.line.count'='1')",
    );
    let plain = hive.client().table(&hive.database.to_uppercase(), "PLAIN").unwrap();
    assert_eq!(plain.full_name(), format!("{}.plain", hive.database));
    assert!(plain.kind == TableKind::External && !plain.is_transactional() && plain.storage_handler().is_none());
    assert_eq!(spelt(plain.columns()), ["amount decimal(19,4)", "tags map<string,array<int>>"]);
    assert_eq!(&*plain.storage.serde, "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe");
    assert_eq!(plain.storage.serde_parameters.get("field.delim"), Some("|"));
    assert_eq!(plain.parameters.get("skip.header.line.count"), Some("1"));
    assert_eq!(hive.client().partition_names(&plain).unwrap(), [""; 0]);

    hive.sql("CREATE VIEW v AS SELECT amount FROM plain");
    let view = hive.table("v");
    assert_eq!((view.kind, &*view.storage.location), (TableKind::View, ""));
}

fn what_is_missing_is_named(hive: &mut Hive) {
    let (table, mut client) = (hive.transactional(&["a"]), hive.client());
    assert!(matches!(client.table(&hive.database, "x"), Err(Error::NoSuchTable { table, .. }) if table == "x"));
    assert!(matches!(client.table("nowhere", "t"), Err(Error::NoSuchDatabase(name)) if name == "nowhere"));
    let result = client.partitions(&table, &["city=a", "city=b"]);
    assert!(matches!(result, Err(Error::NoSuchPartition { partition, .. }) if partition == "city=b"));
}

fn partitions_have_their_own_storage(hive: &mut Hive) {
    hive.sql("CREATE TABLE t (id int) PARTITIONED BY (n int, city string)");
    hive.sql(r#"ALTER TABLE t ADD PARTITION (n=1, city="a/b='%41'") PARTITION (n=2, city='北京 +')"#);
    hive.sql("ALTER TABLE t ADD COLUMNS (added string)");
    hive.sql("ALTER TABLE t SET FILEFORMAT ORC");
    hive.sql(&format!("ALTER TABLE t ADD PARTITION (n=3, city='c') LOCATION '/tmp/{}'", hive.database));
    hive.sql("INSERT INTO t PARTITION (n=4, city) VALUES (1, 'x', NULL)");

    let (table, mut client) = (hive.table("t"), hive.client());
    let names = client.partition_names(&table).unwrap();
    assert_eq!(names[..3], ["n=1/city=a%2Fb%3D%27%2541%27", "n=2/city=北京 +", "n=3/city=c"]);
    let partitions = client.partitions(&table, &names).unwrap();
    let values: Vec<_> = partitions.iter().map(|partition| partition.values.clone()).collect();
    assert_eq!(values, [["1", "a/b='%41'"], ["2", "北京 +"], ["3", "c"], ["4", DEFAULT_PARTITION]]);
    let (old, moved) = (&partitions[0].storage, &partitions[2].storage);
    assert_eq!(old.location, format!("{}/{}", table.storage.location, names[0]));
    assert_eq!(partitions[1].storage.location, format!("{}/{}", table.storage.location, names[1]));
    assert!(old.columns.len() == 1 && old.input_format.ends_with("TextInputFormat"));
    assert!(moved.columns.len() == 2 && moved.input_format.ends_with("OrcInputFormat"));
    assert!(moved.location.ends_with(&format!("/tmp/{}", hive.database)));
}

fn partitions_are_paged(hive: &mut Hive) {
    const COUNT: usize = 650;
    hive.sql("CREATE EXTERNAL TABLE t (id int) PARTITIONED BY (n int)");
    let (table, mut client) = (hive.table("t"), hive.client());
    let partition = |n: usize| {
        let serde = Struct::new().with(2, &*table.storage.serde).with(3, Map(vec![("field.delim", ",")]));
        let storage = Struct::new().with(1, vec![Struct::new().with(1, "id").with(2, "int")]).with(7, serde);
        Struct::new().with(1, vec![&*n.to_string()]).with(2, &*table.database).with(3, "t").with(6, storage)
    };
    hive.call("add_partitions", Struct::new().with(1, (0..COUNT).map(partition).collect::<Vec<_>>()));

    assert_eq!(client.partition_names(&table).unwrap().len(), COUNT);
    let names: Vec<_> = (0..COUNT).rev().map(|n| format!("n={n}")).collect();
    let partitions = client.partitions(&table, &names).unwrap();
    assert_eq!(partitions.len(), COUNT);
    for (partition, name) in partitions.iter().zip(&names) {
        assert_eq!(partition.storage.location, format!("{}/{name}", table.storage.location));
        assert!(Arc::ptr_eq(&partition.storage.columns, &partitions[0].storage.columns));
    }
}
