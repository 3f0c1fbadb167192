//! The order of the core's modules, which `docs/architecture.md` states.
#![expect(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "the test reads the source"
)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

const LAYERS: [&str; 5] = ["effects", "session", "feed", "control", "machine"];

/// A file's text, or that of every file below a folder, without comments.
fn source(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| source(&entry.unwrap().path())).collect(),
        Err(_) => {
            let text = fs::read_to_string(path).unwrap();
            text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect()
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}

/// For each module, those that it names, itself or through what `lib.rs` exports.
fn uses() -> BTreeMap<String, BTreeSet<String>> {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let mut sources: BTreeMap<_, _> =
        paths.map(|it| (it.file_stem().unwrap().display().to_string(), source(&it))).collect();
    let lib = sources.remove("lib").unwrap();

    let mut homes: BTreeMap<_, _> = sources.keys().map(|name| (&**name, &**name)).collect();
    for export in Regex::new(r"(?-u)pub use (\w+)::([\w\s{},]+);").unwrap().captures_iter(&lib) {
        let (_, [module, names]) = export.extract();
        homes.extend(words(names).filter(|name| !name.is_empty()).map(|name| (name, module)));
    }
    let path = Regex::new(r"(?-u)crate::(\{[\w\s{},:]+\}|\w+)").unwrap();
    let named = |text: &str| {
        let names = path.find_iter(text).flat_map(|found| words(found.as_str()));
        names.filter_map(|name| Some(homes.get(name)?.to_string())).collect()
    };
    sources.iter().map(|(module, text)| (module.clone(), named(text))).collect()
}

#[test]
fn no_layer_uses_a_later_one_even_by_way_of_other_modules() {
    let uses = uses();
    for (index, layer) in LAYERS.into_iter().enumerate() {
        let (mut reached, mut next) = (BTreeSet::new(), vec![layer]);
        while let Some(module) = next.pop() {
            next.extend(uses[module].iter().map(String::as_str).filter(|it| reached.insert(*it)));
        }
        let others = LAYERS.into_iter().filter(|it| *it != layer && reached.contains(it));
        assert_eq!(Vec::from_iter(others), LAYERS[..index], "what `{layer}` uses");
    }
}
