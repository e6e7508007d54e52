//! Walking history in git's order, with its simplification by paths.

mod merges;

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use super::ancestry::Queue;
use super::line_log::Tracker;
use crate::fail::Result;
use crate::pathspec::Pathspec;
use crate::repo::Git;
use crate::store::object::Commit;
use crate::store::{EMPTY_TREE, Id};

/// How many more commits are looked at after all seem hidden, in case clocks were wrong.
const SLOP: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// A line of history is finished before the next starts.
    Topological,
    /// No parent comes before its child, and otherwise by the time of this role.
    Dated(&'static str),
}

#[derive(Default)]
pub struct Rules {
    /// Only commits that change these paths.
    pub paths: Option<Pathspec>,
    pub full_history: bool,
    pub first_parent: bool,
    /// Parents that are left out give way to their nearest ancestors that are not.
    pub rewrites_parents: bool,
    /// Only descendants of the hidden commits, or else what is before or after those of `path_through`.
    pub ancestry_path: bool,
    pub path_through: Vec<Id>,
    /// Whether [`Walk::children`] is filled.
    pub notes_children: bool,
    /// A hidden merge hides only its first parent.
    pub hides_first_parent_only: bool,
    /// Commits that change nothing are given too.
    pub is_sparse: bool,
    /// So are merges that bring a change to their first parent's line.
    pub shows_pulls: bool,
    /// Merges that join no two lines of given commits are left out.
    pub simplifies_merges: bool,
    /// These commits count as changes. With no paths, no other does.
    pub landmarks: Option<HashSet<Id>>,
    /// Only commits that change the lines which this follows.
    pub lines: Option<Box<Tracker>>,
    pub order: Option<Order>,
    pub since: Option<i64>,
    /// Only the commits that were named: by date, or as given.
    pub no_walk: Option<bool>,
}

#[derive(Default)]
struct Node {
    is_seen: bool,
    is_expanded: bool,
    is_hidden: bool,
    /// It was hidden by name, and so still counts as part of the history's shape.
    is_bottom: bool,
    /// It changes none of the paths.
    is_same: bool,
    is_pull: bool,
    /// The parents that it changes none of the paths of.
    same_to: Vec<Id>,
    /// Its parents, where they are not the commit's own.
    parents: Option<Vec<Id>>,
}

pub struct Walk {
    pub rules: Rules,
    nodes: HashMap<Id, Node>,
    queue: Queue,
    /// All the commits, when they had to be known before the first could be given.
    listed: Option<VecDeque<Id>>,
    members: HashSet<Id>,
    pub children: HashMap<Id, VecDeque<Id>>,
}

impl Walk {
    /// `starts` are commits, and whether each is hidden with all its ancestors.
    pub async fn new(git: &mut Git, starts: &[(Id, bool)], rules: Rules) -> Result<Self> {
        let mut walk = Self {
            rules,
            nodes: HashMap::new(),
            queue: Queue::default(),
            listed: None,
            members: HashSet::new(),
            children: HashMap::new(),
        };
        let mut named = VecDeque::new();
        for &(id, is_hidden) in starts {
            let time = git.commit(id).await?.time;
            if is_hidden {
                walk.node(id).is_bottom = true;
                walk.hide(git, id);
            }
            if !std::mem::replace(&mut walk.node(id).is_seen, true) {
                walk.queue.push(id, time);
                named.push_back(id);
            }
        }
        let has_hidden = starts.iter().any(|start| start.1);
        if let Some(by_date) = walk.rules.no_walk.filter(|_| !has_hidden) {
            walk.listed =
                Some(if by_date { std::iter::from_fn(|| walk.queue.pop()).collect() } else { named });
        } else if has_hidden || walk.rules.order.is_some() || walk.rules.notes_children {
            walk.list(git).await?;
        }
        Ok(walk)
    }

    fn node(&mut self, id: Id) -> &mut Node {
        self.nodes.entry(id).or_default()
    }

    fn is(&self, id: &Id, test: fn(&Node) -> bool) -> bool {
        self.nodes.get(id).is_some_and(test)
    }

    fn is_relevant(&self, id: &Id) -> bool {
        !self.is(id, |node| node.is_hidden && !node.is_bottom)
    }

    fn parents_of(&self, commit: &Commit) -> Vec<Id> {
        self.nodes
            .get(&commit.id)
            .and_then(|node| node.parents.clone())
            .unwrap_or_else(|| commit.parents.clone())
    }

    /// The parents that the walk goes on to.
    fn followed<'a>(&self, parents: &'a [Id], is_hidden: bool) -> &'a [Id] {
        let is_first_only =
            if is_hidden { self.rules.hides_first_parent_only } else { self.rules.first_parent };
        if is_first_only { &parents[..parents.len().min(1)] } else { parents }
    }

    /// Hides a commit, and those of its ancestors that have been read.
    fn hide(&mut self, git: &Git, id: Id) {
        self.node(id).is_hidden = true;
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            let parents = git.history.commits.get(&id).map_or(&[][..], |commit| &commit.parents);
            for &parent in self.followed(parents, true) {
                if !std::mem::replace(&mut self.node(parent).is_hidden, true) {
                    pending.push(parent);
                }
            }
        }
    }

    async fn differs(&self, git: &mut Git, old: Id, new: Id) -> Result<bool> {
        let (Some(paths), mark) = (&self.rules.paths, git.charged()) else { return Ok(true) };
        let differs = !Box::pin(git.diff_trees(old, new, paths)).await?.is_empty();
        git.release(mark);
        Ok(differs)
    }

    /// Finds whether a commit changes the paths. If one parent explains them, only that one is followed.
    async fn simplify(&mut self, git: &mut Git, commit: &Commit) -> Result<()> {
        if commit.parents.is_empty() {
            self.node(commit.id).is_same = !self.differs(git, EMPTY_TREE, commit.tree).await?;
            return Ok(());
        }
        let (mut has_relevant, mut changed, mut same_to) = (false, [false; 2], Vec::new());
        let is_landmark = self.rules.landmarks.as_ref().is_some_and(|all| all.contains(&commit.id));
        let has_paths = self.rules.paths.as_ref().is_some_and(|paths| !paths.is_empty());
        for &parent in self.followed(&commit.parents, false) {
            let (is_relevant, tree) = (self.is_relevant(&parent), git.commit(parent).await?.tree);
            has_relevant |= is_relevant;
            if is_landmark || has_paths && self.differs(git, tree, commit.tree).await? {
                changed[usize::from(is_relevant)] = true;
                continue;
            }
            same_to.push(parent);
            if is_relevant && !self.rules.full_history {
                self.node(commit.id).parents = Some(vec![parent]);
                changed = [false; 2];
                break;
            }
        }
        let is_pull = self.rules.shows_pulls && same_to.first() != commit.parents.first();
        let node = self.node(commit.id);
        (node.is_same, node.is_pull, node.same_to) =
            (!changed[usize::from(has_relevant)] && !is_pull, is_pull, same_to);
        Ok(())
    }

    /// Finds whether a commit changes the lines that are followed. All its children must have come before.
    async fn follow_lines(&mut self, git: &mut Git, commit: &Commit) -> Result<()> {
        let parents = self.followed(&commit.parents, false);
        if let Some(tracker) = &mut self.rules.lines
            && let Some(parents) = Box::pin(tracker.step(git, commit, parents)).await?
        {
            let node = self.node(commit.id);
            (node.is_same, node.parents) = (true, Some(parents));
        }
        Ok(())
    }

    /// Queues a commit's parents.
    async fn expand(&mut self, git: &mut Git, commit: &Commit) -> Result<()> {
        if std::mem::replace(&mut self.node(commit.id).is_expanded, true) {
            return Ok(());
        }
        let is_hidden = self.node(commit.id).is_hidden;
        if !is_hidden && self.rules.paths.is_some() {
            self.simplify(git, commit).await?;
        }
        let source = git.history.sources.get(&commit.id).cloned();
        for &parent in self.followed(&self.parents_of(commit), is_hidden) {
            if let Some(source) = &source {
                git.history.sources.entry(parent).or_insert(source.clone());
            }
            let time = git.commit(parent).await?.time;
            if is_hidden {
                self.hide(git, parent);
            }
            if !std::mem::replace(&mut self.node(parent).is_seen, true) {
                self.queue.push(parent, time);
            }
        }
        Ok(())
    }

    async fn list(&mut self, git: &mut Git) -> Result<()> {
        let (mut found, mut slop, mut oldest) = (Vec::new(), SLOP, i64::MAX);
        while slop > 0
            && let Some(id) = self.queue.pop()
        {
            let commit = git.commit(id).await?;
            self.node(id).is_hidden |= self.rules.since.is_some_and(|since| commit.time < since);
            self.expand(git, &commit).await?;
            if self.node(id).is_hidden {
                git.p.work(self.queue.len() / 16).await;
                let is_settled = self.queue.newest() < Some(oldest)
                    && self.queue.all(|id| self.is(id, |node| node.is_hidden));
                slop = if is_settled { slop - 1 } else { SLOP };
            } else {
                oldest = commit.time;
                found.push(commit);
            }
        }
        if self.rules.ancestry_path {
            self.hide_strays(git, &found).await?;
        }
        self.members = found.iter().map(|commit| commit.id).collect();
        let mut listed = match self.rules.order {
            Some(order) => self.sorted(&found, order),
            None => found.iter().map(|commit| commit.id).collect(),
        };
        if self.rules.simplifies_merges && self.rules.paths.is_some() {
            self.simplify_merges(git, &mut listed)?;
        }
        for &id in &listed {
            let Some(commit) = git.history.commits.get(&id).cloned() else { continue };
            // Parents can be rewritten only once it is known which commits are left out.
            if self.rules.rewrites_parents && self.rules.lines.is_some() {
                self.follow_lines(git, &commit).await?;
            }
            for parent in if self.rules.notes_children { self.parents_of(&commit) } else { Vec::new() } {
                self.children.entry(parent).or_default().push_front(id);
            }
        }
        self.listed = Some(listed);
        Ok(())
    }

    /// Hides the commits that descend from none of those that were hidden by name.
    async fn hide_strays(&mut self, git: &mut Git, found: &[Arc<Commit>]) -> Result<()> {
        let mut ancestors = HashSet::<Id>::from_iter(self.rules.path_through.iter().copied());
        let bottoms = self.nodes.iter().filter(|(_, node)| node.is_bottom && ancestors.is_empty());
        let mut kept = HashSet::<Id>::from_iter(bottoms.map(|(&id, _)| id).chain(ancestors.clone()));
        let mut before = 0;
        while kept.len() + ancestors.len() > before {
            before = kept.len() + ancestors.len();
            for commit in found {
                if ancestors.contains(&commit.id) {
                    ancestors.extend(&commit.parents);
                }
            }
            git.p.work(found.len()).await;
            for commit in found.iter().rev() {
                kept.extend(commit.parents.iter().any(|parent| kept.contains(parent)).then_some(commit.id));
            }
        }
        kept.extend(ancestors);
        found.iter().for_each(|commit| self.node(commit.id).is_hidden |= !kept.contains(&commit.id));
        Ok(())
    }

    /// These commits, with no parent before its children.
    pub fn sorted(&self, found: &[Arc<Commit>], order: Order) -> VecDeque<Id> {
        let mut waiting: HashMap<_, _> = found.iter().map(|commit| (commit.id, (commit, 0))).collect();
        for parent in found.iter().flat_map(|commit| self.parents_of(commit)) {
            waiting.entry(parent).and_modify(|(_, children)| *children += 1);
        }
        let mut tips: Vec<_> = found.iter().filter(|commit| waiting[&commit.id].1 == 0).collect();
        let (mut ready, mut sorted, mut clock) = (Queue::default(), VecDeque::new(), 0);
        // With a key that only rises, the queue is a stack.
        let mut key = |commit: &Commit| {
            clock += 1;
            if let Order::Dated(role) = order { commit.person(role).date.seconds } else { clock }
        };
        if order == Order::Topological {
            tips.reverse();
        }
        tips.into_iter().for_each(|tip| ready.push(tip.id, key(tip)));
        while let Some(id) = ready.pop() {
            sorted.push_back(id);
            for parent in self.parents_of(waiting[&id].0) {
                if let Some((commit, children)) = waiting.get_mut(&parent) {
                    *children -= 1;
                    if *children == 0 {
                        ready.push(parent, key(commit));
                    }
                }
            }
        }
        sorted
    }

    /// Whether the walk gives this commit, as far as is known.
    pub fn gives(&self, commit: &Commit) -> bool {
        let joins_lines = || {
            self.rules.rewrites_parents
                && self.parents_of(commit).iter().filter(|id| self.is_relevant(id)).count() > 1
        };
        !self.is(&commit.id, |node| node.is_hidden)
            && (self.rules.is_sparse || !self.is(&commit.id, |node| node.is_same) || joins_lines())
    }

    pub async fn next(&mut self, git: &mut Git) -> Result<Option<Arc<Commit>>> {
        while let Some(id) = self.listed.as_mut().map_or_else(|| self.queue.pop(), VecDeque::pop_front) {
            let commit = git.commit(id).await?;
            if self.rules.since.is_some_and(|since| commit.time < since) {
                continue;
            } else if self.listed.is_none() {
                Box::pin(self.expand(git, &commit)).await?;
            } else if self.rules.paths.is_some() && !self.members.contains(&id) {
                Box::pin(self.simplify(git, &commit)).await?;
            }
            if let Some(tracker) = self.rules.lines.as_ref().filter(|_| !self.rules.rewrites_parents) {
                if tracker.is_done() {
                    break;
                }
                self.follow_lines(git, &commit).await?;
            }
            if self.gives(&commit) {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    /// A commit's parents as the walk sees them.
    pub async fn parents(&mut self, git: &mut Git, commit: &Commit) -> Result<Vec<Id>> {
        let prunes = self.rules.paths.is_some() && !self.rules.is_sparse || self.rules.lines.is_some();
        let mut kept = Vec::new();
        'parents: for mut id in self.parents_of(commit) {
            while self.rules.rewrites_parents && prunes {
                let parent = git.commit(id).await?;
                if self.listed.is_none() {
                    Box::pin(self.expand(git, &parent)).await?;
                }
                if !self.is(&id, |node| node.is_same && !node.is_hidden) {
                    break;
                }
                let parents = self.parents_of(&parent);
                let relevant = Vec::from_iter(parents.iter().filter(|id| self.is_relevant(id)));
                id = match (&parents[..], &relevant[..]) {
                    ([], _) => continue 'parents,
                    ([first, others @ ..], _) if others.is_empty() || self.rules.first_parent => *first,
                    (_, [only]) => **only,
                    _ => break,
                };
            }
            git.p.work(kept.len() / 16).await;
            kept.extend((!kept.contains(&id)).then_some(id));
        }
        Ok(kept)
    }

    /// Whether a commit is known to be an ancestor of one that was hidden, or is one itself.
    pub fn hides(&self, id: &Id) -> bool {
        self.is(id, |node| node.is_hidden)
    }
}
