//! Writing over a file that is also being read, as `sort -o f f` does.
//!
//! The real tools empty the file first. Here a limit or a mount can fail a command at any point, so the new contents
//! are kept apart, and take the file's place only when they are whole.

use hermitsh_kernel::{Descriptor, Errno, Error, OpenOptions, Process, Result, path};

use crate::files::mktemp::random_letters;

pub struct Rewrite {
    /// Takes the new contents.
    pub file: Descriptor,
    path: Vec<u8>,
    mode: u32,
    /// Where they are, if they might not fit in memory.
    sibling: Option<Vec<u8>>,
}

impl Rewrite {
    /// `None` if `name` is no regular file, or cannot be replaced: it has other names, or it or its directory is read-only.
    pub async fn begin(p: &Process, name: &[u8]) -> Result<Option<Self>, Errno> {
        let (Ok(path), Ok(old)) = (p.fs().canonicalize(name).await, p.stat(name).await) else {
            return Ok(None);
        };
        let can_replace = old.is_file()
            && old.links == 1
            && old.permits(2)
            && p.lstat(&path).await.is_ok_and(|found| found.is_same_file(&old))
            && p.stat(path::dirname(&path)).await?.permits(2);
        if !can_replace {
            return Ok(None);
        }
        let is_large = old.size > p.limits().memory as u64 / 4;
        let sibling = is_large
            .then(|| path::join(path::dirname(&path), &[&b".rewrite"[..], &random_letters(p, 10)].concat()));
        let file = match &sibling {
            Some(sibling) => p.open(sibling, OpenOptions { mode: 0o600, ..OpenOptions::CREATE_NEW }).await?,
            None => Descriptor::draft(p),
        };
        Ok(Some(Self { file, path, mode: old.mode, sibling }))
    }

    /// Sends standard output to the file `name`, which is rewritten if it is one of `inputs` or may be behind `-`.
    pub async fn redirect(
        p: &mut Process,
        name: &[u8],
        inputs: &[impl AsRef<[u8]>],
    ) -> Result<Option<Self>, Errno> {
        let mut is_read = false;
        if let Ok(output) = p.stat(name).await {
            for input in inputs.iter().map(AsRef::as_ref) {
                let may_be_it =
                    |input: hermitsh_kernel::Metadata| !input.is_file() || input.is_same_file(&output);
                is_read |= input == b"-" || p.stat(input).await.is_ok_and(may_be_it);
            }
        }
        let rewrite = if is_read { Self::begin(p, name).await? } else { None };
        let file = match &rewrite {
            Some(rewrite) => rewrite.file.clone(),
            None => p.open(name, OpenOptions::WRITE).await?,
        };
        p.set_fd(1, Some(file));
        Ok(rewrite)
    }

    /// Puts the new contents in place if the writing of them ended well, and otherwise drops them.
    pub async fn end(rewrite: Option<Self>, p: &mut Process, written: Result<()>) -> Result<()> {
        let Some(Self { file, path, mode, sibling }) = rewrite else { return written };
        let result = async {
            written?;
            p.flush().await?;
            let placed = match &sibling {
                Some(sibling) => {
                    p.fs().chmod(sibling, mode).await?;
                    p.fs().rename(sibling, &path).await
                }
                None => p.fs().replace_with(&path, file.take_draft(p)?, mode).await,
            };
            placed.map_err(|errno| Error::about(&path, errno))
        }
        .await;
        if let (Err(_), Some(sibling)) = (&result, &sibling) {
            // The first error is the one to report.
            let _ = p.fs().unlink(sibling).await;
        }
        result
    }
}
