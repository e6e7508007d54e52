//! Directories that are left out because of a file in them: `--exclude-caches` and `--exclude-tag`.

use hermitsh_kernel::{Args, Process, path};

/// How a `CACHEDIR.TAG` starts, by the Cache Directory Tagging Specification.
const CACHE_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";

/// What is stored of a directory that has the tag.
#[derive(Clone, Copy, PartialEq)]
pub enum Kept {
    DirectoryAndTag,
    Directory,
    Nothing,
}

#[derive(Clone)]
pub struct Tag {
    pub name: Vec<u8>,
    pub kept: Kept,
    needs_signature: bool,
}

impl Tag {
    /// The tags of a command line, the last first, which is the order in which they are tried.
    pub fn all(args: &Args) -> Vec<Self> {
        let tags = args.options.iter().rev().filter_map(|given| {
            let kept =
                match given.key.strip_prefix("exclude-caches").or(given.key.strip_prefix("exclude-tag"))? {
                    "-under" => Kept::Directory,
                    "-all" => Kept::Nothing,
                    _ => Kept::DirectoryAndTag,
                };
            let name = given.value.clone().unwrap_or_else(|| b"CACHEDIR.TAG".into());
            Some(Self { name, kept, needs_signature: given.value.is_none() })
        });
        tags.collect()
    }

    /// The first of `tags` that `directory` has.
    pub async fn find(p: &mut Process, tags: &[Self], directory: &[u8]) -> Option<Self> {
        for tag in tags {
            let file = path::join(directory, &tag.name);
            let is_there = match p.stat(&file).await {
                Ok(found) if tag.needs_signature => found.is_file() && is_signed(p, &file).await,
                found => found.is_ok(),
            };
            if is_there {
                return Some(tag.clone());
            }
        }
        None
    }
}

async fn is_signed(p: &mut Process, file: &[u8]) -> bool {
    let Ok(mut input) = p.open_input(file).await else { return false };
    input.next_bytes(p, CACHE_SIGNATURE.len()).await == Ok(CACHE_SIGNATURE)
}
