//! A table of all Hive's types, in Hive's text form, for others to read once we have rewritten it.

use crate::support::Workspace;

pub const COLUMNS: [&str; 19] = [
    "id int",
    "c_bool boolean",
    "c_tiny tinyint",
    "c_small smallint",
    "c_big bigint",
    "c_float float",
    "c_double double",
    "c_dec decimal(10,0)",
    "c_wide decimal(38,10)",
    "c_str string",
    "c_city string",
    "c_char char(5)",
    "c_varchar varchar(8)",
    "c_bin binary",
    "c_date date",
    "c_ts timestamp",
    "c_list array<int>",
    "c_map map<string,array<string>>",
    "c_struct struct<a:boolean,b:string>",
];
pub const FLAT_COLUMNS: usize = 16;
/// More than two entries of ORC's row index.
const ROWS: usize = 25_000;

/// They end the table. `|` stands for Hive's first delimiter, `;` for its second, then `=` and `&`.
const EXTREMES: [&str; 4] = [
    "true|127|32767|9223372036854775807|3.4028235E38|1.7976931348623157E308|9999999999|\
     9999999999999999999999999999.9999999999|中文，\"数据\",😀|北京|中文|😀表情|AP+A/g==|9999-12-31|\
     2262-04-11 23:47:16.854775|7;\\N|键=值&\\N;k=\\N|true;中",
    "false|-128|-32768|-9223372036854775808|-1.4E-45|4.9E-324|-9999999999|-0.0000000001|\
     |Xi'an|abcde|12345678|AA==|1582-10-15|1969-12-31 23:59:58.5|0|a=b|\\N;\\N",
    "true|0|0|0|NaN|NaN|0|0|LONG|\\N|a|b|AA==|1969-12-31|1900-01-01 00:00:00.123|1|a=b|false;",
    "\\N|\\N|\\N|\\N|\\N|\\N|\\N|\\N|\\N|\\N|\\N|\\N|\\N|\\N|\\N|\\N|\\N|\\N",
];

/// Its values rise with its id, so that statistics tell the parts of a file apart.
fn ordinary(id: usize) -> String {
    let (year, fraction, items) = (1950 + id / 250, id % 1000, vec!["5"; 1 + id % 3].join(";"));
    let city = ["上海", "Wuhan", "广州"][id / 10_000];
    let row = format!(
        "{}|{}|{id}|{}|{id}.5|{id}.25|{id}|{id}.125|key {id:05}|{city}|c{}|v{id}|AAEC|{year}-02-03|\
         {year}-06-07 08:09:10.{fraction:03}|{items}|k{id}=x&y|{};s{id}",
        id >= 20_000,
        id / 250,
        id * id * id,
        id / 1000,
        id.is_multiple_of(3),
    );
    let with_nulls =
        row.split('|').enumerate().map(|(at, value)| if (id + at).is_multiple_of(23) { "\\N" } else { value });
    Vec::from_iter(with_nulls).join("|")
}

/// Stores its first columns, of the extremes and of every so many other rows, in the folder `sample`, and gives a `[reader]` for them.
pub fn reader(work: &Workspace, columns: usize, step: usize) -> String {
    let rows =
        (0..ROWS - EXTREMES.len()).map(ordinary).chain(EXTREMES.map(|row| row.replace("LONG", &"é".repeat(900))));
    let line = |(id, row): (usize, String)| {
        let row = row.replace("==", "..").replace(';', "\x02").replace('=', "\x03").replace('&', "\x04");
        format!("{id}\x01{}\n", Vec::from_iter(row.replace("..", "==").split('|').take(columns - 1)).join("\x01"))
    };
    work.write(
        "sample/part",
        rows.enumerate().filter(|(id, _)| id % step == 0 || *id >= ROWS - EXTREMES.len()).map(line).collect::<String>(),
    );
    let keys = format!("'text'\ndialect = 'hive'\nbad_values = 'reject'\ncolumns = {:?}", &COLUMNS[..columns]);
    super::section("reader", &keys, "sample")
}
