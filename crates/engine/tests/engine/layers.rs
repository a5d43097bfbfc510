//! Each folder of the engine names only those below it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

const LAYERS: [&str; 10] =
    ["error", "runtime", "select", "cache", "snapshot", "transaction", "file", "read", "write", "copy"];

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

fn files_in(path: PathBuf) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files_in(entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

/// The first name of each path that starts with `crate::`, outside comments and tests.
fn roots_in(source: &str) -> Vec<String> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code: String = code.lines().filter(|line| !line.trim().starts_with("//")).collect();
    let first_names = |path: &str| match path.strip_prefix('{') {
        Some(list) => list
            .split('}')
            .next()
            .unwrap()
            .split(',')
            .flat_map(|item| words(item).next())
            .map(String::from)
            .collect(),
        None => Vec::from_iter(words(path).next().map(String::from)),
    };
    code.split("crate::").skip(1).flat_map(first_names).collect()
}

#[test]
fn folders_depend_one_way() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = std::fs::read_to_string(source.join("lib.rs")).unwrap();
    let mut homes: HashMap<&str, usize> = LAYERS.into_iter().zip(0..).collect();
    for export in root.split("pub use ").skip(1) {
        let mut names = words(export.split(';').next().unwrap());
        let layer = names.next().and_then(|name| homes.get(name).copied());
        homes.extend(names.filter(|name| !LAYERS.contains(name)).flat_map(|name| Some((name, layer?))));
    }
    assert_eq!(homes["Editor"], homes["write"]);

    let (mut upward, mut downward) = (Vec::new(), 0);
    for (layer, folder) in LAYERS.into_iter().enumerate() {
        for file in files_in(source.join(folder)).into_iter().filter(|file| !file.ends_with("tests.rs")) {
            for name in roots_in(&std::fs::read_to_string(&file).unwrap()) {
                match homes.get(&*name) {
                    Some(&home) if home > layer => upward.push(format!("{} names {name}", file.display())),
                    Some(_) => downward += 1,
                    None => assert_eq!(name, "hook", "{} names something in no layer", file.display()),
                }
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
    assert!(downward > 200);
}
