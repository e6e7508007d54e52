//! `--simplify-merges`: dropping the merges that join no two lines of the commits that are shown.

use std::collections::{HashMap, HashSet, VecDeque};

use hermitsh_kernel::Metering;

use super::Walk;
use crate::fail::Result;
use crate::repo::Git;
use crate::store::Id;

impl Walk {
    /// Those of `parents` that another of them leads to, in the history as it has been simplified so far.
    fn implied(&self, git: &Git, parents: &[Id]) -> Result<HashSet<Id>> {
        let (mut reached, mut pending) = (HashSet::new(), parents.to_vec());
        while let Some(id) = pending.pop() {
            git.meter.spend(1)?;
            let above = git.history.commits.get(&id).map_or(Vec::new(), |commit| self.parents_of(commit));
            pending.extend(above.into_iter().filter(|&parent| reached.insert(parent)));
        }
        Ok(reached)
    }

    /// Gives each commit the parents that stand for its own, and keeps only those that stand for themselves.
    pub(super) fn simplify_merges(&mut self, git: &Git, listed: &mut VecDeque<Id>) -> Result<()> {
        let mut stand_ins = HashMap::new();
        for &id in listed.iter().rev() {
            let Some(commit) = git.history.commits.get(&id).filter(|_| !self.hides(&id)) else { continue };
            // Each parent comes with whether the commit changes nothing of it.
            let mut parents = Vec::<(Id, bool)>::new();
            for parent in self.followed(&commit.parents, false) {
                git.meter.spend(parents.len())?;
                let stand_in = *stand_ins.get(parent).unwrap_or(parent);
                if parents.iter().all(|known| known.0 != stand_in) {
                    parents
                        .push((stand_in, self.nodes.get(&id).is_some_and(|it| it.same_to.contains(parent))));
                }
            }
            if parents.len() > 1 {
                let implied = self.implied(git, &Vec::from_iter(parents.iter().map(|parent| parent.0)))?;
                let is_empty_root = |id: &Id| {
                    self.is(id, |node| node.is_same)
                        && git.history.commits.get(id).is_some_and(|it| it.parents.is_empty())
                };
                let is_needed = |id: &Id| !implied.contains(id) && !is_empty_root(id);
                // One parent that explains the commit stays, or the merge would seem to make a change itself.
                let is_explained = parents.iter().any(|parent| parent.1 && is_needed(&parent.0));
                let spared = parents.iter().find(|parent| parent.1 && !is_explained).map(|parent| parent.0);
                parents.retain(|parent| is_needed(&parent.0) || Some(parent.0) == spared);
            }
            let relevant =
                Vec::from_iter(parents.iter().filter(|it| parents.len() == 1 || self.is_relevant(&it.0)));
            let node = self.nodes.entry(id).or_default();
            if commit.parents.len() > 1 && !relevant.is_empty() {
                node.is_same = !node.is_pull && relevant.iter().all(|parent| parent.1);
            }
            if let ([only], true) = (&relevant[..], node.is_same) {
                stand_ins.insert(id, only.0);
            }
            node.parents = Some(parents.iter().map(|parent| parent.0).collect());
        }
        listed.retain(|id| !stand_ins.contains_key(id));
        Ok(())
    }
}
