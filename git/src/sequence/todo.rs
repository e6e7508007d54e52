//! The lists of steps that a rebase and a series of picks follow.

use bstr::ByteSlice;

use super::pick::first_line;
use crate::bytes::trim_end;
use crate::fail::Result;
use crate::repo::Git;
use crate::store::{Id, Kind};

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Pick,
    Revert,
    Edit,
    Reword,
    Fixup,
    Squash,
    Exec,
    Break,
    Label,
    Reset,
    Merge,
    UpdateRef,
    Noop,
    Drop,
    /// A comment or a blank line.
    Remark,
}

/// Each verb's name and its letter, in the order of [`Verb`].
const VERBS: [(Verb, &str, &str); 14] = [
    (Verb::Pick, "pick", "p"),
    (Verb::Revert, "revert", "revert"),
    (Verb::Edit, "edit", "e"),
    (Verb::Reword, "reword", "r"),
    (Verb::Fixup, "fixup", "f"),
    (Verb::Squash, "squash", "s"),
    (Verb::Exec, "exec", "x"),
    (Verb::Break, "break", "b"),
    (Verb::Label, "label", "l"),
    (Verb::Reset, "reset", "t"),
    (Verb::Merge, "merge", "m"),
    (Verb::UpdateRef, "update-ref", "u"),
    (Verb::Noop, "noop", "noop"),
    (Verb::Drop, "drop", "d"),
];

impl Verb {
    pub fn name(self) -> &'static str {
        VERBS.get(self as usize).map_or("", |verb| verb.1)
    }

    /// Whether it melds its commit into the one before.
    pub fn melds(self) -> bool {
        matches!(self, Self::Fixup | Self::Squash)
    }

    pub fn does_nothing(self) -> bool {
        matches!(self, Self::Noop | Self::Drop | Self::Remark)
    }
}

#[derive(Clone)]
pub struct Step {
    pub verb: Verb,
    /// `-C` or `-c`, by which a fixup or a merge takes its commit's message. Otherwise it is empty.
    pub flag: &'static str,
    pub commit: Option<Id>,
    /// The rest of the line.
    pub text: Vec<u8>,
}

impl Step {
    pub fn new(verb: Verb, text: &[u8]) -> Self {
        Self { verb, flag: "", commit: None, text: text.to_vec() }
    }

    /// The step as a line, with `id` for its commit.
    fn written(&self, id: &[u8], by_letter: bool) -> Vec<u8> {
        let verb = VERBS.get(self.verb as usize).map_or("", |verb| if by_letter { verb.2 } else { verb.1 });
        let words = [verb.as_bytes(), self.flag.as_bytes(), id, &self.text];
        cat!(bstr::join(" ", words.iter().filter(|word| !word.is_empty())), "\n")
    }

    pub fn line(&self) -> Vec<u8> {
        self.written(&self.commit.map_or(Vec::new(), |id| cat!(id)), false)
    }
}

/// The first word of a line, and the rest.
pub fn split_word(line: &[u8]) -> (&[u8], &[u8]) {
    let (word, rest) = line.split_at(line.find_byteset(b" \t").unwrap_or(line.len()));
    (word, rest.trim_ascii_start())
}

impl Git {
    /// The step that picks a commit, or does something else with it.
    pub async fn step_for(&mut self, verb: Verb, id: Id) -> Result<Step> {
        let commit = self.commit(id).await?;
        self.charge(commit.message().len().min(1024))?;
        Ok(Step { commit: Some(id), ..Step::new(verb, first_line(&commit)) })
    }

    /// Reads one line, or gives the reason why it is no step.
    async fn parse_step(&mut self, line: &[u8]) -> Result<Result<Step, Vec<u8>>> {
        let (word, mut rest) = split_word(trim_end(line).trim_ascii_start());
        if word.is_empty() || word.starts_with(self.comment_sign()) {
            return Ok(Ok(Step::new(Verb::Remark, line)));
        }
        let Some(&(verb, name, _)) =
            VERBS.iter().find(|verb| word == verb.1.as_bytes() || word == verb.2.as_bytes())
        else {
            return Ok(Err(cat!("invalid command '", word, "'")));
        };
        let flag = ["-C", "-c"].into_iter().find(|flag| rest.starts_with(flag.as_bytes()));
        let flag = flag.filter(|_| matches!(verb, Verb::Fixup | Verb::Merge)).unwrap_or_default();
        rest = rest[flag.len()..].trim_ascii_start();
        let is_reference = |name: &[u8]| gix_validate::reference::name_partial(name.as_bstr()).is_ok();
        let fault = match verb {
            Verb::Noop | Verb::Break if rest.is_empty() => None,
            Verb::Noop | Verb::Break => Some(cat!(name, " does not accept arguments: '", rest, "'")),
            _ if rest.is_empty() => Some(cat!("missing arguments for ", name)),
            Verb::Label if rest == b"#" || !is_reference(rest) => {
                Some(cat!("'", rest, "' is not a valid label"))
            }
            Verb::UpdateRef if !is_reference(rest) => Some(cat!("'", rest, "' is not a valid refname")),
            Verb::UpdateRef if !rest.starts_with(b"refs/") => {
                Some(cat!("update-ref requires a fully qualified refname e.g. refs/heads/", rest))
            }
            Verb::Exec | Verb::Label | Verb::Reset | Verb::UpdateRef => None,
            Verb::Merge if flag.is_empty() => None,
            _ => {
                let (name, text) = split_word(rest);
                let known = crate::store::parse_id(name);
                let Some(id) = (if known.is_some() { known } else { self.resolve(name).await? }) else {
                    return Ok(Err(cat!("could not parse '", name, "'")));
                };
                let commit = self.peel(id, Some(Kind::Commit)).await?;
                let step = Step { flag, commit, ..Step::new(verb, text) };
                return Ok(commit.map(|_| step).ok_or_else(|| cat!("could not parse '", name, "'")));
            }
        };
        Ok(fault.map_or(Ok(Step::new(verb, rest)), Err))
    }

    /// Reads a list. If a line is wrong it says so, and gives nothing.
    ///
    /// For a rebase, `has_begun` says whether there is a commit to meld into.
    pub async fn parse_steps(
        &mut self,
        text: &[u8],
        mut has_begun: Option<bool>,
    ) -> Result<Option<Vec<Step>>> {
        let (mut steps, mut faults) = (Vec::new(), Vec::new());
        for (number, line) in text.lines().enumerate() {
            self.charge(line.len() * 3)?;
            let mut parsed = Box::pin(self.parse_step(line)).await?;
            if let Ok(Step { verb, commit: Some(id), .. }) = parsed
                && has_begun.is_some()
                && !matches!(verb, Verb::Merge | Verb::Drop)
                && self.commit(id).await?.parents.len() > 1
            {
                let usual = cat!("'", verb.name(), "' does not accept merge commits");
                parsed = Err(if verb.melds() {
                    cat!("cannot squash merge commit into another commit")
                } else {
                    usual
                });
            }
            match parsed {
                Err(fault) => {
                    put!(faults, "error: ", fault, "\nerror: invalid line ", number + 1, ": ", line, "\n")
                }
                Ok(step) if step.verb.melds() && has_begun == Some(false) => {
                    put!(faults, "error: cannot '", step.verb.name(), "' without a previous commit\n");
                }
                Ok(step) => {
                    has_begun = has_begun.map(|has_begun| has_begun || !step.verb.does_nothing());
                    steps.push(step);
                }
            }
        }
        self.p.write_stderr(&faults).await;
        Ok(faults.is_empty().then_some(steps))
    }

    /// A list as people read it, with short names for the commits.
    pub async fn shown_steps(&mut self, steps: &[Step], by_letter: bool) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        for step in steps {
            let id = if let Some(id) = step.commit { self.short(id).await? } else { String::new() };
            put!(text, step.written(id.as_bytes(), by_letter));
        }
        Ok(text)
    }
}
