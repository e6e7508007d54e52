//! Files that git passes through a program, as with Git LFS. They are compared, but never staged or written.
//!
//! A filter is usually defined in the user's own configuration, which the sandbox does not see. So the attribute
//! alone counts, unless the host has listed the filters that it defines.

use bstr::ByteSlice;
use hermitsh_kernel::{Errno, OpenOptions};
use sha2::{Digest, Sha256};

use super::attributes::Attribute;
use super::encoding::Encoding;
use crate::fail::{Result, refuse_with};
use crate::repo::{Data, Git, HOST_FILES};
use crate::store::{Id, NULL};

const POINTER_START: &[u8] = b"version https://git-lfs.github.com/spec/v1\n";
/// The specification of Git LFS keeps pointers under this size.
const POINTER_LIMIT: usize = 1024;
const CHUNK: usize = 64 * 1024;

/// Into the repository, or out of it.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Clean,
    Smudge,
}

/// A conversion that git would make and we cannot.
pub enum Filter {
    Program(Vec<u8>),
    Encoding(Vec<u8>),
}

impl std::fmt::Display for Filter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Program(name) => write!(f, "the filter '{}'", name.as_bstr()),
            Self::Encoding(name) => write!(f, "the working-tree-encoding '{}'", name.as_bstr()),
        }
    }
}

/// Whether Git LFS stores these bytes as they are.
fn is_pointer(bytes: &[u8]) -> bool {
    bytes.is_empty() || bytes.len() < POINTER_LIMIT && bytes.starts_with(POINTER_START)
}

impl Git {
    /// Whether a filter is known to have no definition, so that the host's git would pass over it too.
    ///
    /// That of Git LFS may be in a system file that only the host's git knows of.
    async fn is_undefined(&mut self, name: &[u8]) -> bool {
        let start = cat!("filter.", name, ".");
        name != b"lfs"
            && !self.config.0.iter().any(|setting| setting.key.starts_with(&start))
            && self
                .try_read(&cat!(HOST_FILES, "filters"))
                .await
                .is_ok_and(|all| all.lines().all(|known| known != name))
    }

    pub async fn filter_of(&mut self, path: &[u8], direction: Direction) -> Result<Option<Filter>> {
        if let Attribute::Value(name) = self.attribute(path, "filter").await? {
            let command = |role| self.config.get(cat!("filter.", name, ".", role));
            let own = command(if direction == Direction::Clean { "clean" } else { "smudge" });
            let is_turned_off = matches!((own, command("process")), (Some(b"" | b"cat"), None | Some(b"")));
            if !is_turned_off && !Box::pin(self.is_undefined(&name)).await {
                return Ok(Some(Filter::Program(name)));
            }
        }
        Ok(match self.attribute(path, "working-tree-encoding").await? {
            Attribute::Value(name) if Encoding::named(&name).is_none() => Some(Filter::Encoding(name)),
            _ => None,
        })
    }

    /// Refuses a file that git would have converted in a way that we cannot.
    pub async fn check_no_filter(&mut self, path: &[u8], direction: Direction) -> Result<()> {
        let Some(filter) = self.filter_of(path, direction).await? else { return Ok(()) };
        let verb = if direction == Direction::Clean { "storing" } else { "writing" };
        Err(refuse_with(
            format_args!("{verb} {}, which needs {filter},", path.as_bstr()),
            "leave that file out, as with the pathspec ':!FILE', or use git on the host",
        ))
    }

    /// Whether a filter is Git LFS's, and the blob `old` does not show that it works in some other way.
    pub async fn is_lfs(&mut self, filter: &Filter, old: Id) -> Result<bool> {
        Ok(matches!(filter, Filter::Program(name) if name == b"lfs")
            && (old == NULL || !self.has_object(old).await? || is_pointer(&self.blob(old).await?)))
    }

    /// What Git LFS would store for a file, which is read in pieces since it may be larger than memory.
    pub async fn lfs_pointer(&mut self, path: &[u8]) -> Result<Data> {
        let failed = |errno: Errno| fatal!("cannot hash ", path, ": ", errno);
        let file = self.p.open(&cat!("./", path), OpenOptions::READ).await.map_err(failed)?;
        let (mut hasher, mut size, mut start, mut chunk) = (Sha256::new(), 0_u64, Vec::new(), Vec::new());
        while file.read(&self.p, &mut chunk, CHUNK, None).await.map_err(failed)? > 0 {
            self.p.work(chunk.len() / 16).await;
            hasher.update(&chunk);
            size += chunk.len() as u64;
            start.extend(chunk.drain(..).take(POINTER_LIMIT - start.len()));
        }
        let pointer = cat!(POINTER_START, format!("oid sha256:{:x}\nsize {size}\n", hasher.finalize()));
        Data::new(if is_pointer(&start) { start } else { pointer }, &self.meter)
    }
}
