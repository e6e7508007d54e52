//! Where history is not what the objects say: replacement objects, grafts and the edge of a shallow clone.

use std::collections::HashMap;

use bstr::ByteSlice;

use super::{Id, parse_id};
use crate::fail::Result;
use crate::repo::Git;

const LONGEST_REPLACEMENT_CHAIN: usize = 5;

/// Each table is read when it is first needed.
#[derive(Default)]
pub struct Substitutes {
    objects: Option<HashMap<Id, Id>>,
    parents: Option<HashMap<Id, Vec<Id>>>,
    /// Only the edge of a shallow clone counts.
    is_literal: bool,
}

impl Substitutes {
    /// For reading history as it is stored.
    pub fn none() -> Self {
        Self { is_literal: true, ..Self::default() }
    }
}

impl Git {
    async fn load_replacements(&mut self) -> Result<HashMap<Id, Id>> {
        if self.store.substitutes.is_literal
            || self.dir.is_empty()
            || self.env("GIT_NO_REPLACE_OBJECTS").is_some()
            || self.config.flag("core.usereplacerefs") == Some(false)
        {
            return Ok(HashMap::new());
        }
        let dir = b"refs/replace/";
        let refs = self.list_refs(dir).await?;
        self.keep(refs.len() * 80)?;
        Ok(refs.into_iter().filter_map(|(name, id)| Some((parse_id(&name[dir.len()..])?, id))).collect())
    }

    /// The object that is read in place of this one, which is usually itself.
    pub async fn replacement(&mut self, original: Id) -> Result<Id> {
        if self.store.substitutes.objects.is_none() {
            self.store.substitutes.objects = Some(Box::pin(self.load_replacements()).await?);
        }
        let mut id = original;
        for _ in 0..LONGEST_REPLACEMENT_CHAIN {
            match self.store.substitutes.objects.as_ref().and_then(|objects| objects.get(&id)) {
                Some(&next) => id = next,
                None => return Ok(id),
            }
        }
        die!("replace depth too high for object ", original)
    }

    /// The parents that a commit has in place of its own. At the edge of a shallow clone the list is empty.
    pub async fn grafted_parents(&mut self, id: Id) -> Result<Option<&[Id]>> {
        if self.store.substitutes.parents.is_none() {
            let mut parents = HashMap::new();
            for file in &["info/grafts", "shallow"][usize::from(self.store.substitutes.is_literal)..] {
                let text = self.read_state(file).await?.unwrap_or_default();
                self.keep(text.len() * 2)?;
                for line in text.lines() {
                    let ids: Option<Vec<_>> = line.trim_ascii().split_str(" ").map(parse_id).collect();
                    if let Some([commit, rest @ ..]) = ids.as_deref() {
                        parents.insert(*commit, rest.to_vec());
                    }
                }
            }
            self.store.substitutes.parents = Some(parents);
        }
        Ok(self.store.substitutes.parents.as_ref().and_then(|parents| Some(&parents.get(&id)?[..])))
    }
}
