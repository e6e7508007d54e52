//! Sparse checkouts: which tracked files belong in the work tree.

use std::sync::Arc;

use hermitsh_kernel::{Meter, path};

use super::ignore::{Rule, last_match};
use super::index::{Entry, Index, SKIPPED};
use crate::bytes::ancestors;
use crate::fail::Result;
use crate::repo::Git;

/// The patterns of a sparse checkout. Those of cone mode mean the same when they are read as ordinary ones.
#[derive(Clone)]
pub struct Sparse {
    /// There are none in a full checkout.
    rules: Option<Arc<[Rule]>>,
    meter: Meter,
}

impl Sparse {
    pub fn is_on(&self) -> bool {
        self.rules.is_some()
    }

    /// Whether a file belongs in the work tree. Its own pattern decides, or else its nearest directory's.
    pub fn includes(&self, file: &[u8]) -> Result<bool> {
        let Some(rules) = &self.rules else { return Ok(true) };
        for place in [file].into_iter().chain(ancestors(file).rev()) {
            if let Some(at) = last_match(rules, place, place.len() < file.len(), &self.meter)? {
                return Ok(!rules[at].is_negated());
            }
        }
        Ok(false)
    }

    /// Whether `add` and `rm` leave a path alone.
    pub fn shields(&self, index: &Index, file: &[u8]) -> Result<bool> {
        Ok(index.entries.get(file).is_some_and(|entry| entry.is(SKIPPED)) || !self.includes(file)?)
    }
}

impl Git {
    pub fn is_sparse(&self) -> bool {
        self.top.is_some() && self.config.flag("core.sparsecheckout") == Some(true)
    }

    pub async fn sparse(&mut self) -> Result<Sparse> {
        // Unlike the rest of `info`, each work tree has its own.
        let file = path::join(&self.dir, b"info/sparse-checkout");
        let text = if self.is_sparse() { self.read(&file).await? } else { None };
        let rules = text.map(|text| self.parse_ignores(&text, &file)).transpose()?;
        Ok(Sparse { rules: rules.map(Arc::from), meter: self.meter.clone() })
    }

    /// In a sparse checkout, a skipped file that is there after all counts like any other, so its edits are seen.
    pub async fn unskip_present_files(&mut self, index: &mut Index) -> Result<()> {
        if self.is_sparse() && self.config.flag("sparse.expectfilesoutsideofpatterns") != Some(true) {
            for (path, Entry { flags, .. }) in &mut index.entries {
                if *flags & SKIPPED != 0 && self.file_at(path).await?.is_some() {
                    *flags &= !SKIPPED;
                }
            }
        }
        Ok(())
    }

    /// Says that these paths were left alone, if there are any.
    pub async fn tell_of_shielded(&mut self, paths: &[Vec<u8>]) {
        if paths.is_empty() {
            return;
        }
        tell!(
            self,
            "The following paths and/or pathspecs matched paths that exist\noutside of your sparse-checkout ",
            "definition, so will not be\nupdated in the index:\n",
            bstr::join("\n", paths)
        );
        if self.advises("updatesparsepath") {
            tell!(
                self,
                "hint: If you intend to update such entries, try one of the following:\nhint: * Use the --sparse ",
                "option.\nhint: * Disable or modify the sparsity rules.\nhint: Disable this message with \"git ",
                "config advice.updateSparsePath false\""
            );
        }
    }
}
