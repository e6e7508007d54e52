//! Checks the order of layers that the top of `src/lib.rs` states, by reading the sources.

#![allow(clippy::disallowed_methods, reason = "the test reads the crate's own sources")]

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// The modules, the lowest first.
const LAYERS: [&str; 8] = ["syntax", "state", "shell", "expand", "exec", "builtins", "script", "programs"];

/// The methods of `Shell` that the layer just below their own may call.
const SEAMS: [&str; 4] = ["command_output", "process_substitution", "find_builtin", "run_builtin"];

struct Source {
    /// From `src`.
    path: PathBuf,
    /// An index into [`LAYERS`].
    layer: usize,
    /// The text without its comment lines.
    code: String,
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut pending, mut sources) = (vec![root.clone()], Vec::new());
    while let Some(full) = pending.pop() {
        let path = full.strip_prefix(&root).unwrap().to_owned();
        if full.is_dir() {
            pending.extend(full.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path != Path::new("lib.rs") {
            let module = Path::new(path.iter().next().unwrap()).file_stem().unwrap();
            let layer = LAYERS.iter().position(|layer| module == *layer);
            let layer = layer.unwrap_or_else(|| panic!("{path:?} is in no layer"));
            let text = std::fs::read_to_string(full).unwrap();
            let lines: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
            sources.push(Source { path, layer, code: lines.join("\n") });
        }
    }
    sources
}

/// The name that follows each occurrence of `prefix` in `code`, with the text after that name.
fn names_after<'a>(prefix: &'a str, code: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let end = |rest: &str| rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
    code.split(prefix).skip(1).map(move |rest| rest.split_at(end(rest)))
}

/// The text of each `impl Shell` block.
fn shell_blocks(code: &str) -> impl Iterator<Item = &str> {
    code.split("\nimpl Shell {").skip(1).filter_map(|rest| rest.split("\n}").next())
}

#[test]
fn no_module_imports_from_a_higher_layer() {
    let mut upward = Vec::new();
    for Source { path, layer, code } in sources() {
        // A path leaves its layer through `crate::`, or through as many `super::` as the file is deep.
        let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
        let to_root = "super::".repeat(depth);
        for (name, _) in names_after("crate::", &code).chain(names_after(&to_root, &code)) {
            if !LAYERS[..=layer].contains(&name) {
                upward.push(format!("{path:?} uses `{name}`"));
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

/// A method of `Shell` needs no import, so the test of imports cannot see these.
#[test]
fn only_the_seams_are_called_from_a_lower_layer() {
    let sources = sources();
    let mut homes = BTreeMap::new();
    for Source { layer, code, .. } in &sources {
        let methods = shell_blocks(code).flat_map(|block| names_after("fn ", block));
        homes.extend(methods.map(|(method, _)| (method, *layer)));
    }
    let mut used = BTreeSet::new();
    for Source { path, layer, code } in &sources {
        for block in shell_blocks(code) {
            // rustfmt puts the calls of a long chain on lines of their own.
            let block: String = block.split_whitespace().collect();
            for (method, rest) in names_after("self.", &block) {
                if let Some(&home) = homes.get(method).filter(|&home| home > layer && rest.starts_with('(')) {
                    assert!(SEAMS.contains(&method) && home == layer + 1, "{path:?} calls `{method}`");
                    used.insert(method.to_owned());
                }
            }
        }
    }
    assert_eq!(used, SEAMS.map(str::to_owned).into(), "a seam is no longer used");
}
