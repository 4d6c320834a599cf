//! Which NameNodes an `hdfs://` or `viewfs://` URL stands for, as Hadoop's client finds them.

use std::net::ToSocketAddrs;

use globset::Glob;
use rowferry_core::{Result, error};

use super::configuration::Configuration;
use crate::storage::location::parts;

pub const NAMENODES: &str = "dfs.ha.namenodes.";
const USUAL_PORT: u16 = 8020;

/// The name of a service with several NameNodes, or else `HOST:PORT`.
pub fn resolve(configuration: &Configuration, authority: &str) -> Result<String> {
    const ADVICE: &str = "give the NameNode as hdfs://HOST:PORT, or set HADOOP_CONF_DIR for a name service";
    refuse_user(authority)?;
    let authority = Some(authority).filter(|text| !text.is_empty()).or_else(|| usual_authority(configuration, "hdfs"));
    let authority = authority.ok_or_else(|| error!("hdfs:/// names no NameNode, nor does fs.defaultFS; {ADVICE}"))?;
    let has_port = |text: &str| text.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
    let host = authority.rsplit_once(':').filter(|_| has_port(authority)).map_or(authority, |(host, _)| host);

    if configuration.get(&format!("{NAMENODES}{host}")).is_some() {
        Ok(host.to_owned())
    } else if has_port(authority) {
        Ok(authority.to_owned())
    } else {
        // A service of a federation may have one NameNode.
        let address = configuration.get(&format!("dfs.namenode.rpc-address.{host}")).unwrap_or(host);
        let address = if has_port(address) { address.to_owned() } else { format!("{address}:{USUAL_PORT}") };
        match address.to_socket_addrs() {
            Ok(_) => Ok(address),
            Err(_) => Err(error!("hdfs://{host} is no known name service or host; {ADVICE}")),
        }
    }
}

/// It may come with a password, which no message may repeat.
fn refuse_user(authority: &str) -> Result<()> {
    if authority.contains('@') { Err(error!("an HDFS path holds no user; give it as the key user")) } else { Ok(()) }
}

/// That of `fs.defaultFS`, if it has this scheme.
fn usual_authority<'a>(configuration: &'a Configuration, scheme: &str) -> Option<&'a str> {
    let url = configuration.get("fs.defaultFS").or_else(|| configuration.get("fs.default.name"))?;
    let (_, rest) = url.split_once("://").filter(|(own, _)| own.eq_ignore_ascii_case(scheme))?;
    rest.split('/').next().filter(|authority| !authority.is_empty())
}

/// The URL that a path of `viewfs://` is mounted from, and the rest of the path.
pub fn follow_mount(configuration: &Configuration, authority: &str, path: &str) -> Result<(String, String)> {
    refuse_user(authority)?;
    let named = authority.split(':').next().filter(|name| !name.is_empty());
    let table = named.or_else(|| usual_authority(configuration, "viewfs")).unwrap_or("default");
    let (prefix, wanted) = (format!("fs.viewfs.mounttable.{table}."), parts(path));
    let links = Vec::from_iter(configuration.below(&prefix).filter_map(|(key, url)| match key {
        "linkFallback" | "linkMergeSlash" => Some((Vec::new(), url)),
        _ => Some((parts(key.strip_prefix("link.")?), url)),
    }));

    // Each mount has a storage of its own, so that a listing of the folder above would miss its files.
    let may_match = |(part, name): (&&str, &&str)| {
        part == name || Glob::new(part).is_ok_and(|glob| glob.compile_matcher().is_match(name))
    };
    let is_spanned = |mount: &[&str]| !wanted.starts_with(mount) && wanted.iter().zip(mount).all(may_match);
    if let Some((mount, _)) = links.iter().find(|(mount, _)| is_spanned(mount)) {
        let mount = mount.join("/");
        return Err(error!("viewfs://{table}/{path} spans the mount point /{mount}; list a path within each mount"));
    }
    let link = links.iter().filter(|(mount, _)| wanted.starts_with(mount)).max_by_key(|(mount, _)| mount.len());
    match link {
        Some((mount, url)) if !url.to_lowercase().starts_with("viewfs:") => {
            Ok(((*url).to_owned(), wanted[mount.len()..].join("/")))
        }
        _ => Err(error!(
            "no {prefix}link leads from viewfs://{table}/{path} to a storage; check the path, and set HADOOP_CONF_DIR"
        )),
    }
}
