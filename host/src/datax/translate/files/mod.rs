//! The readers and writers of files, and how those of HDFS find and reach theirs.

mod columns;
mod hive_columns;
pub mod readers;
pub mod wildcards;
pub mod writers;

use serde_json::Map;

use super::{builder::SectionBuilder, context::Context};
use crate::datax::parse::param::{Object, Param};
use crate::datax::parse::variables::{first_kept, starts_with_kept};

const SCHEMES: [&str; 3] = ["hdfs", "viewfs", "file"];

/// A `path` on the `defaultFS`.
pub fn locate(path: Param<'_>, file_system: Param<'_>) -> Option<String> {
    let (text, root) = (path.text()?.trim(), file_system.text()?.trim());
    let (param, url) = if scheme(text).is_some() { (path, text) } else { (file_system, root) };
    match scheme(url).as_deref() {
        Some(other) if !SCHEMES.contains(&other) && first_kept(other).is_none() => {
            param.refused(format_args!("{other}:// is not supported; use hdfs:// or file:///"))
        }
        None if !starts_with_kept(url) => param.refused("defaultFS must start with hdfs:// or file:///"),
        known if known == Some("file") || scheme(text).is_some() => Some(text.to_owned()),
        _ if text.starts_with('/') || starts_with_kept(text) => Some(format!("{}{text}", without_path(root))),
        _ => path.refused("path must start with /"),
    }
}

fn scheme(url: &str) -> Option<String> {
    url.split_once(":/").map(|(scheme, _)| scheme.to_lowercase()).filter(|scheme| !scheme.contains('/'))
}

/// Hadoop takes only the host from it.
fn without_path(root: &str) -> &str {
    let host = root.find("://").map_or(root.len(), |end| end + 3);
    &root[..root[host..].find('/').map_or(root.len(), |slash| host + slash)]
}

pub fn add_cluster(section: &mut SectionBuilder, parameters: &Object<'_>, context: &Context) {
    // Hadoop's client looks at the environment first, as ours does, and then at Java's properties.
    let user = context.hadoop_user.as_ref().filter(|_| std::env::var_os("HADOOP_USER_NAME").is_none());
    user.inspect(|user| section.insert("user", user.as_str()));

    let kerberos = [("kerberos_principal", "kerberosPrincipal"), ("kerberos_keytab", "kerberosKeytabFilePath")];
    parameters.ignore(&kerberos.map(|(_, key)| key));
    if parameters.on("haveKerberos").is_some() {
        kerberos.into_iter().for_each(|(ours, key)| section.take(ours, parameters.required(key), Param::text));
    }
    section.take("hadoop", parameters.get("hadoopConfig"), |param| {
        let property = |entry: Param<'_>| Some((param.resolved(entry.key)?.to_owned(), entry.text()?.into()));
        let properties = Map::from_iter(param.object(param.key)?.into_entries().into_iter().filter_map(property));
        Some(properties).filter(|properties| !properties.is_empty())
    });
}
