//! Which groups of keys each section takes, by its `plugin`. It follows the registry.

use rowferry_connectors::{export, files, hive, mysql, storage};
use rowferry_core::Result;
use rowferry_core::connector::RouteConfig;
use rowferry_core::job::{SettingsConfig, TopLevel};
use rowferry_core::metrics::plugins::Kind;
use rowferry_sandbox::{Interface, Plugin, PluginConfig, catalog};
use serde_json::{Map, Value, json};

use super::group::Group;

/// Those of the bundled plugins.
const PAGES: [(&str, &str); 9] = [
    ("orc", "connectors/orc.md"),
    ("parquet", "connectors/parquet.md"),
    ("text", "connectors/text.md"),
    ("jsonl", "connectors/jsonl.md"),
    ("generate", "connectors/generate.md"),
    ("map", "plugins/map.md"),
    ("script", "plugins/script.md"),
    ("datax", "reference/datax-values.md"),
    ("mysql", "reference/types.md"),
];

pub struct JobKeys {
    pub top: Group,
    pub settings: Group,
    pub variants: Vec<Variant>,
}

/// A section with one `plugin`.
pub struct Variant {
    pub kind: Kind,
    pub name: String,
    pub groups: Vec<Group>,
    /// The plugins that it may have as its `format`, whose keys it then takes too.
    pub formats: Vec<(String, Group)>,
}

impl JobKeys {
    /// With the plugins that a job in this folder can name.
    pub fn gather() -> Result<Self> {
        let sandbox = crate::registry::local_sandbox()?;
        let mut plugins = Vec::new();
        for name in sandbox.catalog.names() {
            match sandbox.load_alone(&name) {
                Err(cause) if !catalog::is_bundled(&name) => tracing::warn!("{cause}; its keys are left out"),
                loaded => plugins.push(loaded?),
            }
        }
        let formats = |interface| plugins.iter().filter(|one| one.interface() == interface).map(own_keys).collect();

        let [common, cluster, guards, publishing, server] = shared_groups();
        let hive_reader = Group::of::<hive::ReaderConfig>("hive reader", "connectors/hive.md");
        let hive_writer = Group::of::<hive::WriterConfig>("hive writer", "connectors/hive.md#writing-a-table");
        let printer = Group::of::<export::PrintConfig>("print writer", "connectors/writing-files.md");
        let connectors = [
            (Kind::Reader, "hive", vec![hive_reader, hive_tables(), guards, cluster.clone()], Interface::FileReader),
            (Kind::Writer, "hive", vec![hive_writer, publishing, cluster], Interface::FileWriter),
            (Kind::Writer, "print", vec![printer], Interface::FileWriter),
        ];
        let mut variants = Vec::from(connectors.map(|(kind, name, mut groups, interface)| {
            groups.push(common.clone());
            Variant { kind, name: name.to_owned(), groups, formats: formats(interface) }
        }));
        let groups = vec![mysql_reader(&server), server];
        variants.push(Variant { kind: Kind::Reader, name: "mysql".to_owned(), groups, formats: Vec::new() });

        for plugin in &plugins {
            let ((name, own), mut groups) = (own_keys(plugin), host_groups(plugin.interface()));
            groups.insert(groups.len() - 1, own);
            variants.push(Variant { kind: plugin.interface().kind(), name, groups, formats: Vec::new() });
        }
        let settings = Group::of::<SettingsConfig>("Settings", "guide/jobs.md#settings");
        Ok(Self { top: Group::of::<TopLevel>("Top level", "guide/jobs.md"), settings, variants })
    }

    pub fn variants_of(&self, kind: Kind) -> impl Iterator<Item = &Variant> {
        self.variants.iter().filter(move |variant| variant.kind == kind)
    }
}

fn shared_groups() -> [Group; 5] {
    [
        Group::of::<PluginConfig>("Plugins", "plugins/plugins.md"),
        Group::of::<storage::Config>("Clusters", "guide/clusters.md"),
        Group::of::<files::Guards>("Guards", "connectors/files.md#guards"),
        Group::of::<export::files::Config>("Publishing", "connectors/writing-files.md#modes"),
        Group::of::<mysql::ServerConfig>("MySQL connection", "connectors/mysql.md"),
    ]
}

/// The keys that the host reads in the section of such a plugin. The last group is that of all plugins.
pub fn host_groups(interface: Interface) -> Vec<Group> {
    let [common, cluster, guards, publishing, server] = shared_groups();
    match interface {
        Interface::FileReader => {
            vec![
                Group::of::<files::plain::Config>("File readers", "connectors/files.md"),
                hive_tables(),
                guards,
                cluster,
                common,
            ]
        }
        Interface::FileWriter => {
            vec![
                Group::of::<export::folder::Config>("File writers", "connectors/writing-files.md"),
                publishing,
                cluster,
                common,
            ]
        }
        Interface::TableWriter => vec![mysql_writer(&server), server, common],
        Interface::SystemReader | Interface::Transformer | Interface::SystemWriter => vec![common],
    }
}

/// Of the `hive` reader, and of a file reader with `as_table`.
fn hive_tables() -> Group {
    Group::of::<hive::TableConfig>("Hive tables", "connectors/hive.md")
}

/// Each once, in the order of first use.
pub fn groups_of<'a>(variants: impl IntoIterator<Item = &'a Variant>) -> Vec<&'a Group> {
    let mut groups = Vec::<&Group>::new();
    for group in variants.into_iter().flat_map(|variant| &variant.groups) {
        if groups.iter().all(|known| known.title != group.title) {
            groups.push(group);
        }
    }
    groups
}

/// With the name that a job gives it.
fn own_keys(plugin: &Plugin) -> (String, Group) {
    let (kind, full_name) = (plugin.interface().kind(), plugin.name());
    let name = full_name.strip_suffix("-writer").filter(|stem| kind == Kind::Writer && catalog::is_bundled(stem));
    let name = name.unwrap_or(full_name);
    let noun = if plugin.interface() == Interface::TableWriter { "values" } else { kind.names()[0] };
    let page = PAGES.iter().find(|(known, _)| *known == name).map(|(_, page)| *page);
    (name.to_owned(), Group::of_plugin(&format!("{name} {noun}"), page, plugin))
}

fn mysql_reader(server: &Group) -> Group {
    let urls = json!({
        "description": "`mysql://USER:PASSWORD@HOST:PORT/DATABASE`, or a list, of which the first that connects is read.",
        "type": ["string", "array"],
        "items": {"type": "string"},
    });
    let mut own =
        Group::of::<mysql::source::ShardConfig>("mysql reader", "connectors/mysql-reader.md").with("url", urls);
    own.required.push("url".to_owned());
    let shards = shards("More servers or databases to read.", server, own.keys.clone());
    own.and::<mysql::source::Config>().with("shards", shards)
}

fn mysql_writer(server: &Group) -> Group {
    let own = Group::of::<mysql::WriterConfig>("mysql writer", "connectors/mysql.md");
    let mut for_shards = own.keys.clone();
    for_shards.retain(|key, _| mysql::SHARD_KEYS.contains(&key.as_str()));
    own.with("shards", shards("The tables to share the rows out among.", server, for_shards)).and::<RouteConfig>()
}

fn shards(meaning: &str, server: &Group, own: Map<String, Value>) -> Value {
    let listed = Vec::from_iter(own.keys().map(|key| format!("`{key}`"))).join(", ");
    let keys = Map::from_iter(server.keys.clone().into_iter().chain(own));
    json!({
        "description": format!("{meaning} Each takes the section's keys, and may have its own connection, {listed}."),
        "type": "array",
        "items": {"type": "object", "properties": keys, "additionalProperties": false},
    })
}
