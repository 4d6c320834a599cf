use exports::rowferry::plugin::about;

use super::{Component, Export};

wit_bindgen::generate!({
    path: "../../wit",
    world: "plugin",
    pub_export_macro: true,
    generate_all,
    generate_unused_types: true,
});

impl<E: Export> about::Guest for Component<E> {
    fn describe() -> about::Description {
        let [name, version, summary] = E::PACKAGE;
        about::Description {
            name: name.trim_start_matches("rowferry-plugin-").into(),
            version: version.into(),
            summary: summary.into(),
            settings_schema: schemars::schema_for!(E::Settings).as_value().to_string(),
        }
    }
}
