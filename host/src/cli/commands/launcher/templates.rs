//! `-r READER -w WRITER`: a blank job.

use rowferry_core::{Error, Result, error};
use serde_json::{Value, json};

pub fn blank_job(reader: &str, writer: &str) -> Result<String> {
    let plugin = |name: &str, side: &str| {
        let known = format!("hdfs{side}, txtfile{side}, mysql{side} or stream{side}");
        let unknown = || error!("the {side} \"{name}\" is not supported; use {known}");
        let parameter = parameters(name).filter(|_| name.ends_with(side)).ok_or_else(unknown)?;
        Ok::<_, Error>(json!({ "name": name, "parameter": parameter }))
    };
    let content = json!({ "reader": plugin(reader, "reader")?, "writer": plugin(writer, "writer")? });
    let job = json!({ "job": { "content": [content], "setting": { "speed": { "channel": "" } } } });
    Ok(format!("Fill this in, save it as a .json file, and give that to datax.py.\n\n{job:#}\n"))
}

fn parameters(plugin: &str) -> Option<Value> {
    Some(match plugin {
        "hdfsreader" => json!({
            "defaultFS": "", "path": "", "fileType": "orc", "column": [], "fieldDelimiter": ",", "encoding": "UTF-8"
        }),
        "txtfilereader" => json!({ "path": [], "column": [], "fieldDelimiter": ",", "encoding": "UTF-8" }),
        "mysqlreader" => json!({
            "username": "", "password": "", "column": [], "where": "", "connection": [{ "jdbcUrl": [], "table": [] }]
        }),
        "streamreader" => json!({ "column": [], "sliceRecordCount": "" }),
        "mysqlwriter" => json!({
            "username": "", "password": "", "writeMode": "", "column": [], "session": [], "preSql": [],
            "connection": [{ "jdbcUrl": "", "table": [] }]
        }),
        "hdfswriter" => json!({
            "defaultFS": "", "path": "", "fileName": "", "fileType": "", "column": [], "writeMode": "",
            "fieldDelimiter": "", "compress": ""
        }),
        "txtfilewriter" => {
            json!({ "path": "", "fileName": "", "writeMode": "", "fieldDelimiter": ",", "dateFormat": "" })
        }
        "streamwriter" => json!({ "print": true }),
        _ => return None,
    })
}
