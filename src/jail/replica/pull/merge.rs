//! Joining a program's change to a file with one that the sandbox made at the same time.
//!
//! Programs that share a replica need none of this. It is for a script's own commands, and for other calls.

use std::io::{self, Read};

use hermitsh_engines::merge::three_way;
use hermitsh_engines::quote;
use hermitsh_kernel::{Notice, NoticeKind, OpenOptions, path};
use hermitsh_vfs::{Attributes, Data, Item, Opened};

use super::Puller;
use crate::jail::replica::scan::Stamp;

/// A larger file is not merged.
const LARGEST: u64 = 16 << 20;

fn bytes_of(data: &Data) -> Option<Vec<u8>> {
    (data.size() <= LARGEST).then(|| data.to_vec().ok())?
}

/// Both sides' changes to `base`, if they can be told apart. What a side only added at the end stays at the end.
fn joined(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let is_lines = |text: &[u8]| text.ends_with(b"\n") && !text.contains(&0);
    match (ours.strip_prefix(base), theirs.strip_prefix(base)) {
        (Some([]), _) => Some(theirs.into()),
        (_, Some([])) => Some(ours.into()),
        (Some(added), Some(more)) if is_lines(added) && is_lines(more) => Some([ours, more].concat()),
        _ if ours == theirs => Some(ours.into()),
        (_, Some(more)) if is_lines(base) && is_lines(more) => Some([ours, more].concat()),
        _ => three_way(base, ours, theirs, None),
    }
}

impl Puller<'_> {
    /// The contents that both sides started from.
    fn base(&self, at: &[u8]) -> Option<Vec<u8>> {
        let (layer, inner) = self.replica.layout.locate(at);
        match (self.replica.records.get(at), layer.lower.as_ref().and_then(|lower| lower.open(inner).ok())) {
            (Some(record), _) if record.stamp.is_some_and(|it| it.size > 0) => bytes_of(record.base()?),
            (None, Some(file)) => {
                let mut bytes = Vec::new();
                file.take(LARGEST + 1).read_to_end(&mut bytes).ok().filter(|&len| len as u64 <= LARGEST)?;
                Some(bytes)
            }
            _ => Some(Vec::new()),
        }
    }

    /// The contents of the sandbox's file, copied to the store of pages if they are a backend's.
    async fn contents(&self, at: &[u8], item: &Item) -> io::Result<Data> {
        let (mut data, mut page) = (item.data().cloned().unwrap_or_default(), Vec::new());
        if item.data().is_none()
            && let Opened::File(file) = self.view.open(at, OpenOptions::READ).await?
        {
            loop {
                let (offset, wanted) = (data.size() + page.len() as u64, Data::PAGE - page.len());
                let count = file.read(&self.view, offset, wanted, &mut page).await?;
                if page.len() == Data::PAGE || count == 0 && !page.is_empty() {
                    data.append_to_store(data.size(), &std::mem::take(&mut page), &self.replica.pages)?;
                }
                if count == 0 {
                    break;
                }
            }
        }
        Ok(data)
    }

    /// Merges `theirs`, a program's version of a file, into the sandbox's. If they do not merge, the later one stays,
    /// as it would on a real system, and the other is put in `/tmp`.
    pub(super) async fn merge(
        &self,
        at: &[u8],
        item: &Item,
        theirs: &Data,
        new: Attributes,
    ) -> io::Result<()> {
        let (layer, inner) = self.replica.layout.locate(at);
        let on_host = || layer.lower.as_ref()?.symlink_metadata(inner).ok().as_ref().map(Stamp::of);
        let was = self.replica.records.get(at).map_or_else(on_host, |record| record.stamp);
        let mode = if was.is_some_and(|was| was.mode == new.mode) { item.mode } else { new.mode };
        let new = Attributes { mode, ..new };
        let (ours, shown) = (self.contents(at, item).await?, quote::if_needed(at));
        // The host's file is the sandbox's own on a read-write mount, so what it was before is not known.
        let base = self.base(at).filter(|_| !item.is_backends || self.replica.records.contains_key(at));
        let sides = base.zip(bytes_of(&ours).zip(bytes_of(theirs)));
        let merged =
            sides.and_then(|(base, (ours, theirs))| Some((joined(&base, &ours, &theirs)?, base.is_empty())));
        if let Some((merged, is_new)) = merged {
            if is_new && merged.len() as u64 > ours.size().max(theirs.size()) {
                let message = format!("{shown} has the lines of both a jailed program and another writer");
                self.p.notice(Notice::new(NoticeKind::Inexact, message));
            }
            let attributes = Attributes { modified: new.modified.max(item.modified), ..new };
            return Ok(self.view.adopt(at, Data::from_bytes(&merged), attributes).await?);
        } else if ours == *theirs {
            return Ok(self.view.adopt(at, ours, new).await?);
        }
        let is_later = new.modified >= item.modified;
        let spare = [b"/tmp/", path::basename(at), format!(".conflict-{}", self.p.pid()).as_bytes()].concat();
        // If the other version cannot be kept, the sandbox's file stays as it is and the change counts as refused.
        self.view.adopt(&spare, if is_later { ours } else { theirs.clone() }, new).await?;
        if is_later {
            self.view.adopt(at, theirs.clone(), new).await?;
        }
        let message =
            format!("a jailed program and another writer both changed {shown}, which has the later version");
        let hint = format!("the earlier one is {}", quote::if_needed(&spare));
        self.p.notice(Notice::new(NoticeKind::Inexact, message).with_hint(hint));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::joined;

    #[test]
    fn additions_and_separate_edits_join_and_rivals_do_not() {
        let join = |base: &str, ours: &str, theirs: &str| {
            joined(base.as_bytes(), ours.as_bytes(), theirs.as_bytes())
                .map(|it| String::from_utf8(it).unwrap())
        };
        assert_eq!(join("a\n", "a\nb\n", "a\nc\n").unwrap(), "a\nb\nc\n");
        assert_eq!(join("a\n", "a\nb\n", "a\nb\n").unwrap(), "a\nb\nb\n");
        assert_eq!(join("a\n", "x\n", "a\nc\n").unwrap(), "x\nc\n");
        assert_eq!(join("a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n").unwrap(), "A\nb\nC\n");
        assert_eq!(join("a\n", "b\n", "c\n"), None);
        assert_eq!(join("", "\0b\n", "\0c\n"), None);
    }
}
