//! The files that the host's git and the sandbox's both change all the time: the index and `packed-refs`.

use hermitsh_engines::git_files::packed_refs;
use hermitsh_vfs::{Backend, SharedFiles, path};

use super::{merge_index, refs};

const PACKED_REFS: &[u8] = b"packed-refs";

/// Merges the host's later changes into the sandbox's copy of the index or `packed-refs`, so that its git sees them.
pub struct GitFiles;

impl SharedFiles for GitFiles {
    fn names(&self) -> &[&[u8]] {
        &[b"index", PACKED_REFS]
    }

    fn are_kept_in(&self, host: &dyn Backend, dir: &[u8]) -> bool {
        host.has_file(&path::join(dir, b"HEAD"))
    }

    fn merge(&self, name: &[u8], base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
        if name == PACKED_REFS {
            return refs::merge_packed(base, ours, theirs);
        }
        let merged =
            merge_index([base, ours, theirs], None, None).filter(|merged| merged.conflicts.is_empty())?;
        Some(merged.bytes.unwrap_or_else(|| theirs.to_vec()))
    }

    fn pack_of<'a>(&self, host: &dyn Backend, at: &'a [u8]) -> Option<(Vec<u8>, &'a [u8])> {
        let git_dir = path::ancestors(at)
            .filter(|dir| path::basename(dir) == b"refs")
            .map(|refs| &refs[..refs.len() - b"refs".len()])
            .find(|dir| self.are_kept_in(host, dir))?;
        Some((path::join(git_dir, PACKED_REFS), &at[git_dir.len()..]))
    }

    fn unpack(&self, pack: &[u8], key: &[u8]) -> Option<Vec<u8>> {
        let (_, id) =
            packed_refs(pack).filter_map(|record| record.reference()).find(|(name, _)| *name == key)?;
        Some([id, b"\n"].concat())
    }
}
