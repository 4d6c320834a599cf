pub(crate) use self::rowferry::counts::changed_values;

// A component imports this only if its plugin calls it.
wit_bindgen::generate!({ path: "../../wit/counts", world: "counting" });
