//! Tables that Hive reads otherwise than their definitions in the metastore suggest.

use serde_json::json;

use super::metastore::on_each_version;
use crate::support::Workspace;
use crate::support::session::Session;

fn writer(hive: &Session, table: &str, more: &str) -> String {
    hive.reader(table, &format!("mode = 'append'\n{more}")).replace("[reader]", "[writer]")
}

#[test]
fn every_column_of_open_csv_is_text() {
    on_each_version(|mut hive, work| {
        work.write("parts/rows.csv", "\"007\",\"1.50\"\n\"8\",\"\"\n");
        hive.run(&format!(
            "CREATE EXTERNAL TABLE parts (code int, price decimal(5,2)) ROW FORMAT SERDE \
             'org.apache.hadoop.hive.serde2.OpenCSVSerde' LOCATION 'file://{}'",
            work.path("parts").display()
        ));
        let rows = work.preview(&hive.reader("parts", "")).succeeds().rows();
        assert_eq!(rows, [json!({"code": "007", "price": "1.50"}), json!({"code": "8", "price": ""})]);
        let more = work.rows(&["code string", "price string"], [json!(["009", "n/a"])]);
        work.run(&(more + &writer(&hive, "parts", ""))).succeeds();
        assert_eq!(hive.run("SELECT code FROM parts WHERE price = 'n/a'"), ["009"]);
        hive.agrees("parts", work.preview(&hive.reader("parts", "")), 3);
    });
}

#[test]
fn a_partition_that_is_not_of_its_type_stops_no_job_that_wants_others() {
    let (mut hive, work) = (Session::new("2_3"), Workspace::new());
    for (id, folder) in (1..).zip(["day=20240301/m=3", "day=2024-03-02/m=3", "day=2024-03-03/m=all"]) {
        work.write(&format!("visits/{folder}/rows.txt"), format!("{id}\n"));
    }
    let location = work.path("visits");
    hive.run(&format!(
        "CREATE EXTERNAL TABLE visits (id int) PARTITIONED BY (day date, m int) LOCATION 'file://{}'
         MSCK REPAIR TABLE visits",
        location.display()
    ));
    let by_path = "format = 'text'\ncolumns = ['id int']\npartition_columns = ['day date', 'm int']";
    for condition in ["day = '2024-03-02'", "day > '2024-01-01' AND m < 9", "day IS NOT NULL AND NOT (m = 4)"] {
        let keys = format!("partitions = \"{condition}\"");
        for reader in [hive.reader("visits", &keys), super::hive(&location, &format!("{by_path}\n{keys}"))] {
            hive.agrees(&format!("visits WHERE {condition}"), work.preview(&reader), 1);
        }
    }
    work.preview(&hive.reader("visits", "partitions = 'm = 3'"))
        .refuses(&["day=20240301", "leave it out with partitions"]);
}

#[test]
fn a_structs_members_may_have_any_names() {
    let (mut hive, work) = (Session::new("2_3"), Workspace::new());
    let members = "struct<`given name`:string,`$oid`:varchar(5),`a.b`:array<struct<`x y`:int>>>";
    hive.run(&format!(
        "CREATE TABLE one (id int)
         INSERT INTO one VALUES (1)
         CREATE TABLE people (id int, name {members}) STORED AS ORC
         INSERT INTO people SELECT 1, named_struct('given name', 'Ada', '$oid', CAST('f00' AS varchar(5)), 'a.b', \
         array(named_struct('x y', 2))) FROM one
         CREATE TABLE texts (id int, name {members})
         CREATE TABLE copies (id int, name {members}) STORED AS ORC"
    ));
    for table in ["texts", "copies"] {
        work.run(&(hive.reader("people", "") + &writer(&hive, table, ""))).succeeds();
        assert_eq!(hive.run(&format!("SELECT * FROM {table}")), hive.run("SELECT * FROM people"));
        hive.agrees(table, work.preview(&hive.reader(table, "")), 1);
    }
}

#[test]
fn a_partitions_serde_goes_over_the_tables_properties() {
    on_each_version(|mut hive, work| {
        let format = "ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' NULL DEFINED AS ''";
        hive.run(&format!(
            "CREATE TABLE parted (id int, note string) PARTITIONED BY (p int) {format}
             CREATE TABLE flat (id int, note string) {format}
             INSERT INTO parted PARTITION (p = 1) VALUES (1, 'nil'), (2, NULL)
             INSERT INTO flat VALUES (1, 'nil'), (2, NULL)
             ALTER TABLE parted SET TBLPROPERTIES ('serialization.null.format' = 'nil')
             ALTER TABLE flat SET TBLPROPERTIES ('serialization.null.format' = 'nil')
             ALTER TABLE parted PARTITION (p = 1) SET SERDEPROPERTIES ('skip.header.line.count' = '1')"
        ));
        let null = work.rows(&["id int", "note string"], [json!([5, null])]);
        for (table, keys, count) in
            [("parted", "partition = { p = 1 }", 3), ("parted", "partition = { p = 2 }", 4), ("flat", "", 3)]
        {
            work.run(&(null.clone() + &writer(&hive, table, keys))).succeeds();
            hive.agrees(table, work.preview(&hive.reader(table, "")), count);
        }
        assert_eq!(hive.run("SELECT note FROM parted WHERE id = 5\nSELECT note FROM flat WHERE id = 5"), ["NULL"; 3]);
    });
}
