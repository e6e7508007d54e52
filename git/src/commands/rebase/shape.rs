//! The steps that give a rebased history its shape: `label`, `reset`, `merge` and `update-ref`.

use std::collections::{HashMap, HashSet};

use super::plan::{Span, pick_step};
use super::steps::{Cursor, Draft};
use super::{Rebase, action};
use crate::commands::prelude::*;
use crate::sequence::todo::{Step, Verb, split_word};
use crate::store::object::{Commit, skip_blank_lines};
use crate::store::{EMPTY_TREE, Id, Kind, NULL, parse_id};

const NEW_ROOT: &[u8] = b"[new root]";
const LONGEST_LABEL: usize = 234;

/// The names that a list gives to commits.
#[derive(Default)]
struct Labels {
    by_commit: HashMap<Id, Vec<u8>>,
    /// In lower case, since they become the names of files.
    taken: HashSet<Vec<u8>>,
    longest: usize,
}

impl Labels {
    /// A commit's label, which is made from `wish` if it has none yet.
    fn of(&mut self, id: Id, wish: &[u8]) -> Vec<u8> {
        let label = self.by_commit.entry(id).or_insert_with(|| {
            let words = wish.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
            let mut stem = bstr::join("-", words.filter(|word| !word.is_empty()));
            stem.truncate(
                stem.char_indices().find(|(_, end, _)| *end > self.longest).map_or(stem.len(), |it| it.0),
            );
            if stem.is_empty() {
                stem = cat!("rev-", id.to_string()[..7]);
            } else if parse_id(&stem).is_some() {
                // It would be taken for the object.
                self.taken.insert(stem.to_ascii_lowercase());
            }
            let names = [stem.clone()].into_iter().chain((2_usize..).map(|number| cat!(stem, "-", number)));
            names.into_iter().find(|name| self.taken.insert(name.to_ascii_lowercase())).unwrap_or_default()
        });
        label.clone()
    }
}

/// The branch that a merge's subject names, or else the subject.
fn merged_name(subject: &[u8]) -> &[u8] {
    let quoted = subject
        .strip_prefix(b"Merge ")
        .and_then(|rest| rest.split_str("'").nth(1).filter(|_| rest.find_iter("'").count() > 1));
    let pulled = subject.strip_prefix(b"Merge pull request ").and_then(|rest| rest.split_once_str(" from "));
    quoted.or(pulled.map(|(_, from)| from)).unwrap_or(subject)
}

/// The steps that make these commits again with their merges: each line of history, and then what merges it.
pub async fn steps(
    g: &mut Git,
    commits: &[(Id, bool)],
    span: &Span,
    rebase: &Rebase,
    moves_cousins: bool,
) -> Result<Vec<Step>> {
    let longest =
        g.config.get("rebase.maxlabellength").and_then(crate::bytes::number).unwrap_or(LONGEST_LABEL);
    let (mut labels, mut tips, mut made) =
        (Labels { longest, ..Labels::default() }, Vec::new(), HashMap::new());
    let mut unlisted = HashSet::<Id>::from_iter(commits.iter().map(|commit| commit.0));
    let upstream = span.upstream.unwrap_or(rebase.onto);
    labels.of(g.merge_bases(upstream, &[span.tip]).await?.first().copied().unwrap_or(upstream), b"onto");
    for &(id, _) in commits.iter().filter(|commit| commit.1) {
        let (commit, mut step, mut names) = (g.commit(id).await?, pick_step(g, id).await?, Vec::new());
        for &parent in commit.parents.iter().skip(1) {
            let wish = if unlisted.contains(&parent) {
                merged_name(&commit.subject()).to_vec()
            } else {
                g.short(parent).await?.into()
            };
            tips.extend(unlisted.contains(&parent).then_some(parent));
            put!(names, labels.of(parent, &wish), " ");
        }
        if !names.is_empty() {
            step = Step { verb: Verb::Merge, flag: "-C", text: cat!(names, "# ", step.text), ..step };
        }
        made.insert(id, step);
    }
    let mut has_child = HashSet::new();
    for &(id, _) in commits {
        for &parent in &g.commit(id).await?.parents {
            if unlisted.contains(&parent) && !has_child.insert(parent) {
                labels.of(parent, b"branch-point");
            }
        }
    }
    let mut steps = vec![Step::new(Verb::Label, b"onto")];
    for tip in tips.into_iter().chain(commits.last().map(|last| last.0)) {
        let (mut line, mut base) = (Vec::new(), Some(tip));
        while let Some(id) = base.filter(|id| unlisted.remove(id)) {
            line.push(id);
            base = g.commit(id).await?.parents.first().copied();
        }
        if line.is_empty() {
            continue;
        }
        steps.push(Step::new(Verb::Remark, b""));
        steps.extend(
            labels
                .by_commit
                .get(&tip)
                .map(|name| Step::new(Verb::Remark, &cat!(g.comment_sign(), " Branch ", name))),
        );
        let target = match base {
            None if moves_cousins || span.upstream.is_none() && !rebase.is_rootless => cat!("onto"),
            None => NEW_ROOT.to_vec(),
            Some(id) if moves_cousins && !labels.by_commit.contains_key(&id) => cat!("onto"),
            Some(id) => match labels.of(id, g.short(id).await?.as_bytes()) {
                name if name == b"onto" => name,
                name => cat!(name, " # ", g.commit(id).await?.subject()),
            },
        };
        steps.push(Step::new(Verb::Reset, &target));
        for id in line.into_iter().rev() {
            steps.extend(made.remove(&id));
            steps.extend(labels.by_commit.get(&id).map(|name| Step::new(Verb::Label, name)));
        }
    }
    Ok(steps)
}

async fn labelled(g: &mut Git, name: &[u8]) -> Result<Id> {
    let id = g.ref_id(&cat!("refs/rewritten/", name)).await?;
    let id = if id.is_some() { id } else { g.resolve_as(name, Kind::Commit).await? };
    id.ok_or_else(|| exit!(1, "error: could not resolve '", name, "'"))
}

/// A branch that is to move: its name, where it was, and where it goes once that is known.
type Move = (Vec<u8>, Id, Id);

impl Rebase {
    async fn moves(&self, g: &mut Git) -> Result<Vec<Move>> {
        let text = self.get(g, "update-refs").await?.unwrap_or_default();
        let lines = Vec::from_iter(text.lines());
        let parse = |[name, old, new]: &[&[u8]; 3]| Some((name.to_vec(), parse_id(old)?, parse_id(new)?));
        Ok(lines.as_chunks().0.iter().filter_map(parse).collect())
    }

    async fn put_moves(&self, g: &mut Git, mut moves: Vec<Move>) -> Result<()> {
        moves.sort();
        let text =
            Vec::from_iter(moves.iter().flat_map(|(name, old, new)| cat!(name, "\n", old, "\n", new, "\n")));
        if text.is_empty() {
            self.remove(g, &["update-refs"]).await
        } else {
            self.put(g, "update-refs", text).await
        }
    }

    /// Notes where the branches are that these steps will move.
    pub(super) async fn plan_references(&self, g: &mut Git, steps: &[Step]) -> Result<()> {
        let mut names = HashSet::<&[u8]>::from_iter(
            steps.iter().filter(|step| step.verb == Verb::UpdateRef).map(|step| &step.text[..]),
        );
        let mut moves = self.moves(g).await?;
        moves.retain(|(name, _, new)| names.remove(&name[..]) || *new != NULL);
        for name in names {
            moves.push((name.to_vec(), g.ref_id(name).await?.unwrap_or(NULL), NULL));
        }
        self.put_moves(g, moves).await
    }

    /// Moves those branches, except any that someone else has moved meanwhile.
    pub(super) async fn move_references(&self, g: &mut Git) -> Result {
        let (mut moved, mut failed) = (Vec::new(), Vec::new());
        for (name, old, new) in self.moves(g).await?.into_iter().filter(|planned| planned.2 != NULL) {
            if g.ref_id(&name).await?.unwrap_or(NULL) == old {
                g.set_ref(&name, new, b"rewritten during rebase").await?;
                put!(moved, "\n\t", name);
            } else {
                put!(failed, "\n\t", name);
            }
        }
        for (verb, names) in [("Updated", &moved), ("Failed to update", &failed)] {
            if !names.is_empty() && !self.is("quiet") {
                tell!(g, verb, " the following refs with --update-refs:", names);
            }
        }
        Ok(u8::from(!failed.is_empty()))
    }

    /// Takes a `label`, `reset` or `update-ref` step.
    pub(super) async fn mark(&self, g: &mut Git, step: &Step) -> Result<()> {
        let (head, text) = (self.head(g).await?, &step.text[..]);
        if step.verb == Verb::UpdateRef {
            let mut moves = self.moves(g).await?;
            moves.iter_mut().filter(|planned| planned.0 == text).for_each(|planned| planned.2 = head);
            return self.put_moves(g, moves).await;
        } else if step.verb == Verb::Label {
            let name = cat!("refs/rewritten/", text);
            self.add_to(g, "refs-to-delete", cat!(name, "\n")).await?;
            return g.set_ref(&name, head, &cat!("rebase (label) '", text, "'")).await;
        }
        let name = if text == NEW_ROOT { text } else { split_word(text).0 };
        let id = match self.void(g).await? {
            _ if name != NEW_ROOT => labelled(g, name).await?,
            Some(void) => void,
            None => {
                let people = [g.identity("author", true)?, g.identity("committer", true)?];
                let void = g.put_commit(EMPTY_TREE, &[], &people, b"").await?;
                self.put(g, "squash-onto", cat!(void, "\n")).await.map(|()| void)?
            }
        };
        let why = cat!(action(g, "reset"), ": '", name, "'");
        Box::pin(super::start::check_out(g, id, None, &why)).await
    }

    /// Takes a `merge` step, in which `model` gives the author and the message. Gives a status if it has to stop.
    pub(super) async fn merge(
        &self,
        g: &mut Git,
        cursor: &mut Cursor,
        step: &Step,
        model: Option<&Commit>,
    ) -> Result<Option<u8>> {
        let (names, title) = step.text.split_once_str(" # ").unwrap_or((&step.text, b""));
        let (head, mut others) = (self.head(g).await?, Vec::new());
        for name in names.fields() {
            others.push(labelled(g, name).await?);
        }
        let [first, ..] = others[..] else {
            return Err(exit!(1, "error: nothing to merge: '", step.text, "'"));
        };
        let is_void = self.void(g).await? == Some(head);
        let kept = model.filter(|model| self.may_forward && model.parents == [&[head], &others[..]].concat());
        if let Some(id) = kept.map(|model| model.id).or(is_void.then_some(first)) {
            Box::pin(g.fast_forward(id, b"rebase: fast-forward")).await?;
            self.advance(g, cursor).await?;
        } else if others.len() == 1 && g.is_ancestor(first, head).await? {
            return self.advance(g, cursor).await.map(|()| None);
        } else {
            let usual =
                cat!(if others.len() > 1 { "Merge branches '" } else { "Merge branch '" }, names, "'");
            let message = model.map_or(cat!(if title.is_empty() { &usual } else { title }, "\n"), |model| {
                skip_blank_lines(model.message()).to_vec()
            });
            let author =
                if let Some(model) = model { model.person("author") } else { g.identity("author", true)? };
            let (ours, mut index) = (g.tree_of(Some(head)).await?, g.index_to_edit().await?);
            let (mut merged, mut parents) = (crate::merge::Merged::taking(ours, ours), vec![head]);
            for (&other, name) in others.iter().zip(names.fields()).filter(|_| !self.strategy.is_ours()) {
                if !merged.is_clean {
                    return Err(exit!(1, "error: Should not be doing an octopus."));
                }
                let options = self.strategy.configure(g, [b"", b"HEAD", &cat!("refs/rewritten/", name)])?;
                let (bases, theirs) = (g.merge_bases(other, &parents).await?, g.tree_of(Some(other)).await?);
                merged = crate::merge::Merged {
                    ours,
                    ..Box::pin(g.merge_commits(bases, [merged.tree, theirs], options)).await?
                };
                parents.push(other);
            }
            Box::pin(g.check_out_merge(&mut index, &merged)).await?;
            self.advance(g, cursor).await?;
            if !merged.is_clean {
                say!(g, merged.report());
                g.put_state("MERGE_HEAD", &Vec::from_iter(others.iter().flat_map(|id| cat!(id, "\n"))))
                    .await?;
                g.put_state("MERGE_MODE", b"no-ff").await?;
                g.put_state("MERGE_MSG", &message).await?;
                self.put(g, "message", message).await?;
                self.note_author(g, &author).await?;
                if let Some(model) = model {
                    return Box::pin(self.fail(g, step, model, false)).await;
                }
                tell!(g, "Could not merge ", step.text);
                return Ok(Some(1));
            }
            let draft =
                Draft { stage: "merge", message, author, tree: merged.tree, amends: false, edits: false };
            Box::pin(self.commit(g, draft, &others)).await?;
        }
        let Some(model) = model else { return Ok(None) };
        if step.flag == "-c" && !Box::pin(self.reword(g, "merge")).await? {
            return Box::pin(self.fail(g, step, model, true)).await;
        }
        self.note_rewritten(g, model.id, cursor).await.map(|()| None)
    }
}
