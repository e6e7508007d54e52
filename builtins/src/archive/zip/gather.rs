//! Finds the files that `zip` is to add, and the names that they get.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Charge, Metadata, Process, Stop, path};

use super::Filter;
use crate::common::walk::{Follow, Node, Step, Walk};

pub struct Source {
    pub path: Vec<u8>,
    pub name: Vec<u8>,
    pub metadata: Metadata,
}

pub struct Gathered {
    pub sources: Vec<Source>,
    /// The paths that lead nowhere.
    pub missing: Vec<Vec<u8>>,
    charge: Charge,
}

/// A path or a pattern without its leading `/` and `./`, which no member's name has.
pub fn relative(mut path: &[u8]) -> &[u8] {
    while let Some(rest) = path.strip_prefix(b"/").or(path.strip_prefix(b"./")) {
        path = rest;
    }
    path
}

fn name_of(path: &[u8], metadata: &Metadata) -> Vec<u8> {
    let path = relative(path);
    match path {
        b"" | b"." => Vec::new(),
        _ if metadata.is_dir() => [path.trim_end_with(|c| c == '/'), b"/"].concat(),
        _ => path.to_vec(),
    }
}

pub async fn gather(
    p: &mut Process,
    args: &Args,
    paths: &[Vec<u8>],
    filter: &mut Filter,
) -> Result<Gathered, Stop> {
    let mut found = Gathered { sources: Vec::new(), missing: Vec::new(), charge: p.meter().charge() };
    for start in paths {
        if start == b"-" {
            if let Ok(metadata) = p.stat(b"/dev/stdin").await {
                found.sources.push(Source { path: start.clone(), name: start.clone(), metadata });
            }
            continue;
        }
        let mut walk = Walk::new(start, if args.has("symlinks") { Follow::Never } else { Follow::Always });
        while let Some(step) = walk.next(p).await? {
            match step {
                Step::Enter(Node { path, metadata, .. }) => {
                    if !args.has("recurse-paths") {
                        walk.skip();
                    }
                    let name = name_of(&path, &metadata);
                    let is_wanted = match metadata.is_dir() {
                        true => !args.has("junk-paths") && !args.has("no-dir-entries") && !name.is_empty(),
                        false => metadata.is_file() || metadata.is_symlink(),
                    };
                    if is_wanted && filter.admits(p, &name)? {
                        let name = if args.has("junk-paths") { path::basename(&name).to_vec() } else { name };
                        found.charge.grow(3 * size_of::<Source>() + 2 * path.len())?;
                        found.sources.push(Source { path, name, metadata });
                    }
                }
                Step::Missing(path, _) | Step::Cycle(Node { path, .. }) => {
                    found.charge.grow(64 + path.len())?;
                    found.missing.push(path);
                }
                Step::Leave(..) => {}
            }
        }
    }
    Ok(found)
}
