//! The names and notes that are shown beside a commit.

use std::collections::HashMap;

use crate::fail::Result;
use crate::refs::{Resolved, plain};
use crate::repo::{Data, Git};
use crate::store::tree::TREE;
use crate::store::{Id, Kind};

pub struct Decorations {
    names: HashMap<Id, Vec<Vec<u8>>>,
    head: Resolved,
}

impl Git {
    async fn load_decorations(&mut self) -> Result<Decorations> {
        let (mut names, head) = (HashMap::<Id, Vec<Vec<u8>>>::new(), self.head().await?);
        for (name, id) in self.list_refs(b"refs/").await?.into_iter().rev() {
            if plain(&name) != name || name == b"refs/stash" {
                self.keep(name.len())?;
                let target = if name.starts_with(b"refs/tags/") { self.peel(id, None).await? } else { None };
                names.entry(target.unwrap_or(id)).or_default().push(name);
            }
        }
        Ok(Decorations { names, head })
    }

    /// `HEAD -> main, tag: v1`, or nothing.
    pub async fn decoration(&mut self, id: Id, full: bool) -> Result<Vec<u8>> {
        if self.history.decorations.is_none() {
            self.history.decorations = Some(Box::pin(self.load_decorations()).await?);
        }
        let mut parts = Vec::from_iter(self.grafted_parents(id).await?.map(|_| cat!("grafted")));
        let is_replaced = self.replacement(id).await? != id;
        let Some(Decorations { names, head }) = &self.history.decorations else { return Ok(Vec::new()) };
        let shown = |name: &[u8]| {
            cat!(
                if name.starts_with(b"refs/tags/") { "tag: " } else { "" },
                if full { name } else { plain(name) }
            )
        };
        if head.id == Some(id) {
            parts.push(if head.branch().is_some() {
                cat!("HEAD -> ", shown(&head.name))
            } else {
                cat!("HEAD")
            });
        }
        parts.extend(
            names.get(&id).into_iter().flatten().filter(|&name| *name != head.name).map(|name| shown(name)),
        );
        parts.extend(is_replaced.then(|| cat!("replaced")));
        Ok(bstr::join(", ", parts))
    }

    /// The tree of notes, if there is one.
    pub async fn notes_tree(&mut self) -> Result<Option<Id>> {
        match self.ref_id(b"refs/notes/commits").await? {
            Some(id) => self.peel(id, Some(Kind::Tree)).await,
            None => Ok(None),
        }
    }

    pub async fn note(&mut self, mut tree: Id, id: Id) -> Result<Option<Data>> {
        let hex = cat!(id);
        for level in (0..hex.len()).step_by(2) {
            if let Some(item) = self.item_at(tree, &hex[level..]).await?.filter(|item| item.is_file()) {
                return self.blob(item.id).await.map(Some);
            }
            let Some(inner) =
                self.item_at(tree, &hex[level..level + 2]).await?.filter(|item| item.mode == TREE)
            else {
                break;
            };
            tree = inner.id;
        }
        Ok(None)
    }
}
