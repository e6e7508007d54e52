//! Compiles a tree into instructions for the backtracker.

use std::sync::Arc;

use super::node::{Look, Node, UNBOUNDED};
use super::{Error, Newlines, Options};
use crate::Metering;
use crate::class::{ByteSet, Class};

/// How many instructions counted repetition may add to those that the source spells out.
const MAX_EXPANSION: usize = 250_000;

#[derive(Debug)]
pub enum Inst {
    Byte(u8),
    Bytes(Arc<[u8]>),
    Class(Arc<Class>),
    Run(Box<Run>),
    Look(Look),
    /// Try the first target, then the second.
    Split(usize, usize),
    Jump(usize),
    /// Paths meet here, so a position that has been here before need not be tried again.
    Join(usize),
    /// Record the start or end of a group, if the caller wants groups or there are backreferences.
    Save(usize),
    /// Record the position for the matcher's own use.
    Mark(usize),
    /// The end of an iteration begun at a mark. An empty one fails, or leaves the loop for `exit`.
    Progress {
        mark: usize,
        exit: Option<usize>,
    },
    Backreference {
        group: usize,
        ignore_case: bool,
    },
    /// Match what follows, up to its `Return`, on its own; then go on at `next`.
    Nested {
        kind: Nested,
        next: usize,
    },
    Call(usize),
    Return,
    Skip,
    Fail,
    Accept,
}

#[derive(Clone, Copy, Debug)]
pub enum Nested {
    Atomic,
    Ahead { negated: bool },
    Behind { negated: bool, min: u32, max: u32 },
}

/// A greedy repetition of one character, which needs no frame for each.
#[derive(Debug)]
pub struct Run {
    pub class: Arc<Class>,
    pub min: u32,
    pub max: u32,
    pub join: usize,
    /// Giving characters back helps only if the next byte is then one of these.
    pub follow: ByteSet,
    /// Giving characters back never helps, which leaves most patterns nothing to backtrack to.
    pub possessive: bool,
}

#[derive(Debug, Default)]
pub struct CompiledRegex {
    pub insts: Vec<Inst>,
    /// Where the code for each called group starts.
    pub routines: Vec<(usize, usize)>,
    pub group_slots: usize,
    pub slots: usize,
    pub joins: usize,
    pub has_backreferences: bool,
    pub has_skip: bool,
    /// The bytes that a match can start with, unless it can be empty.
    pub first: Option<ByteSet>,
    /// A match can start only at the start of the text.
    pub anchored: bool,
    /// An unbounded run that starts the pattern: after a failure, no start within it can succeed.
    pub leading_run: Option<usize>,
    pub longest: bool,
    pub skip_empty: bool,
    pub utf8: bool,
    /// Combining marks belong to words, as in Unicode's definition and not in glibc's.
    pub marks_are_words: bool,
}

impl CompiledRegex {
    pub fn compile(
        tree: &Node,
        groups: usize,
        source_len: usize,
        options: &Options,
        meter: &dyn Metering,
    ) -> Result<Self, Error> {
        let Options { longest, skip_empty, utf8, .. } = *options;
        let marks_are_words = matches!(options.syntax, super::Syntax::Oniguruma | super::Syntax::Rust);
        let slots = 2 * (groups + 1);
        let program =
            Self { group_slots: slots, slots, longest, skip_empty, utf8, marks_are_words, ..Self::default() };
        let budget = source_len.saturating_mul(8).saturating_add(MAX_EXPANSION);
        let mut compiler = Compiler { program, budget, meter };
        compiler.node(tree, true)?;
        compiler.emit(Inst::Accept)?;
        compiler.routines(tree)?;
        let mut program = compiler.program;
        program.analyse(meter)?;
        Ok(program)
    }

    pub fn newlines(&self) -> Newlines {
        let of_class = |class: &Class| match class.bytes.contains(b'\n') {
            true if class.bytes.iter().count() == 1 && !class.is_wide() => Newlines::Literal,
            true => Newlines::Possible,
            false => Newlines::Never,
        };
        let each = self.insts.iter().map(|inst| match inst {
            Inst::Byte(b'\n') => Newlines::Literal,
            Inst::Bytes(bytes) if bytes.contains(&b'\n') => Newlines::Literal,
            Inst::Class(class) => of_class(class),
            Inst::Run(run) => of_class(&run.class),
            // These tell the whole text from a line of it.
            Inst::Look(Look::TextStart | Look::TextEnd) => Newlines::Possible,
            _ => Newlines::Never,
        });
        each.max().unwrap_or(Newlines::Never)
    }

    fn analyse(&mut self, meter: &dyn Metering) -> Result<(), Error> {
        let mut pending = Vec::new();
        for pc in 0..self.insts.len() {
            match &mut self.insts[pc] {
                Inst::Run(_) => {
                    meter.spend(16)?;
                    let follow = self.next_bytes(pc + 1, true, 64, &mut pending).unwrap_or(ByteSet::ALL);
                    if let Inst::Run(run) = &mut self.insts[pc] {
                        run.follow = follow;
                        run.possessive = run.min == run.max || !follow.intersects(run.class.first_bytes());
                    }
                }
                // POSIX reports the last iteration that was not empty, unless a backreference needs another.
                Inst::Progress { exit, .. } if self.longest && !self.has_backreferences => *exit = None,
                _ => {}
            }
        }
        self.first = self.next_bytes(0, false, 2 * self.insts.len(), &mut pending);
        let lead = self.insts.iter().position(|inst| !matches!(inst, Inst::Save(_))).unwrap_or(0);
        self.anchored = matches!(self.insts[lead], Inst::Look(Look::TextStart));
        let plain = !(self.has_backreferences || self.has_skip || self.skip_empty);
        self.leading_run =
            matches!(&self.insts[lead], Inst::Run(run) if plain && run.max == UNBOUNDED).then_some(lead);
        Ok(())
    }

    /// The bytes that can come next at `pc`, or `None` if any can or `budget` steps do not tell.
    ///
    /// `giving_back` asks on behalf of a run that has already tried a longer extent. Ending the match or
    /// the text is then of no use: that would have worked, and better, the first time.
    fn next_bytes(
        &self,
        pc: usize,
        giving_back: bool,
        budget: usize,
        pending: &mut Vec<(usize, bool)>,
    ) -> Option<ByteSet> {
        let mut set = ByteSet::default();
        pending.clear();
        pending.push((pc, self.skip_empty));
        for _ in 0..budget {
            let Some((pc, conditional)) = pending.pop() else { return Some(set) };
            let mut then = |pc| pending.push((pc, conditional));
            match &self.insts[pc] {
                Inst::Byte(byte) => set.insert(*byte),
                Inst::Bytes(bytes) => set.insert(bytes[0]),
                Inst::Class(class) => set = set.union(class.first_bytes()),
                Inst::Run(run) => {
                    set = set.union(run.class.first_bytes());
                    if run.min == 0 {
                        then(pc + 1);
                    }
                }
                Inst::Look(Look::TextEnd) if giving_back => {}
                Inst::Look(Look::LineEnd | Look::TextEndOrFinalNewline) if giving_back => set.insert(b'\n'),
                Inst::Look(_) => pending.push((pc + 1, true)),
                Inst::Split(first, second) => [*first, *second].into_iter().for_each(then),
                Inst::Jump(target) => then(*target),
                Inst::Progress { .. } | Inst::Join(_) | Inst::Save(_) | Inst::Mark(_) => then(pc + 1),
                Inst::Nested { kind: Nested::Atomic, .. } => pending.push((pc + 1, true)),
                Inst::Nested { next, .. } => pending.push((*next, true)),
                Inst::Fail => {}
                Inst::Accept if giving_back && !conditional => {}
                Inst::Accept | Inst::Return | Inst::Call(_) | Inst::Skip | Inst::Backreference { .. } => {
                    return None;
                }
            }
        }
        None
    }
}

struct Compiler<'a> {
    program: CompiledRegex,
    budget: usize,
    meter: &'a dyn Metering,
}

impl Compiler<'_> {
    fn here(&self) -> usize {
        self.program.insts.len()
    }

    fn emit(&mut self, inst: Inst) -> Result<usize, Error> {
        let insts = &mut self.program.insts;
        if insts.len() == insts.capacity() {
            self.meter.admit(insts.len().saturating_mul(128))?;
        }
        insts.push(inst);
        Ok(insts.len() - 1)
    }

    fn new_join(&mut self) -> usize {
        self.program.joins += 1;
        self.program.joins - 1
    }

    fn join_unless(&mut self, joined: bool) -> Result<(), Error> {
        if !joined {
            let join = self.new_join();
            self.emit(Inst::Join(join))?;
        }
        Ok(())
    }

    /// `joined` says that a join, or the end, comes straight after the node.
    fn node(&mut self, node: &Node, joined: bool) -> Result<(), Error> {
        self.meter.descend()?;
        let cost = if let Node::Literal(text) = node { 1 + text.len() / 16 } else { 1 };
        self.meter.spend(cost)?;
        self.budget = self.budget.checked_sub(cost).ok_or_else(Error::too_big)?;
        let inst = match node {
            Node::Literal(text) => match text[..] {
                [] => return Ok(()),
                [byte] => Inst::Byte(byte),
                _ => Inst::Bytes(text[..].into()),
            },
            Node::Class(class) => Inst::Class(class.clone()),
            Node::Look(look) => Inst::Look(*look),
            Node::Concat(items) => {
                let mut items = items.iter().zip(1..).map(|(item, count)| (item, count == items.len()));
                return items.try_for_each(|(item, last)| self.node(item, joined && last));
            }
            Node::Alternate(branches) => return self.alternate(branches, joined),
            Node::Repeat { node, min, max, greedy } => return self.repeat(node, *min, *max, *greedy, joined),
            Node::Group(index, node) => {
                self.emit(Inst::Save(2 * index))?;
                self.node(node, joined)?;
                Inst::Save(2 * index + 1)
            }
            Node::Backreference { group, ignore_case } => {
                self.program.has_backreferences = true;
                Inst::Backreference { group: *group, ignore_case: *ignore_case }
            }
            Node::Around { node, behind: false, negated } => {
                return self.nested(Nested::Ahead { negated: *negated }, node);
            }
            Node::Around { node, behind: true, negated } => {
                let (min, max) = node.width(self.meter)?;
                return self.nested(Nested::Behind { negated: *negated, min, max }, node);
            }
            Node::Atomic(node) => return self.nested(Nested::Atomic, node),
            Node::Call(group) => Inst::Call(self.routine(*group)),
            Node::Keep => Inst::Mark(0),
            Node::Skip => {
                self.program.has_skip = true;
                Inst::Skip
            }
        };
        self.emit(inst).map(drop)
    }

    fn alternate(&mut self, branches: &[Node], joined: bool) -> Result<(), Error> {
        let Some((last, others)) = branches.split_last() else { return self.emit(Inst::Fail).map(drop) };
        let mut jumps = Vec::new();
        for branch in others {
            let split = self.emit(Inst::Fail)?;
            self.node(branch, true)?;
            jumps.push(self.emit(Inst::Fail)?);
            self.program.insts[split] = Inst::Split(split + 1, self.here());
        }
        self.node(last, true)?;
        for jump in jumps {
            self.program.insts[jump] = Inst::Jump(self.here());
        }
        self.join_unless(joined)
    }

    fn repeat(&mut self, node: &Node, min: u32, max: u32, greedy: bool, joined: bool) -> Result<(), Error> {
        if greedy && let Some(class) = single_character(node) {
            let join = self.new_join();
            self.emit(Inst::Run(Box::new(Run {
                class,
                min,
                max,
                join,
                follow: ByteSet::ALL,
                possessive: false,
            })))?;
            return self.join_unless(joined || min == max || max == UNBOUNDED);
        }
        (0..min).try_for_each(|_| self.node(node, false))?;
        let mut splits = Vec::new();
        if max == UNBOUNDED {
            splits.push(self.star(node)?);
        } else {
            for _ in min..max {
                splits.push(self.emit(Inst::Fail)?);
                self.node(node, false)?;
            }
        }
        let exit = self.here();
        for split in splits {
            self.program.insts[split] =
                if greedy { Inst::Split(split + 1, exit) } else { Inst::Split(exit, split + 1) };
        }
        self.join_unless(joined || min == max || max == UNBOUNDED)
    }

    /// Emits a loop, and returns the place left for the split that enters or leaves it.
    fn star(&mut self, node: &Node) -> Result<usize, Error> {
        let head = self.here();
        self.join_unless(false)?;
        let split = self.emit(Inst::Fail)?;
        if node.width(self.meter)?.0 > 0 {
            self.node(node, true)?;
        } else {
            let mark = self.program.slots;
            self.program.slots += 1;
            self.emit(Inst::Mark(mark))?;
            self.node(node, true)?;
            self.emit(Inst::Progress { mark, exit: Some(self.here() + 2) })?;
        }
        self.emit(Inst::Jump(head))?;
        Ok(split)
    }

    fn nested(&mut self, kind: Nested, node: &Node) -> Result<(), Error> {
        let start = self.emit(Inst::Fail)?;
        self.node(node, true)?;
        self.emit(Inst::Return)?;
        self.program.insts[start] = Inst::Nested { kind, next: self.here() };
        Ok(())
    }

    fn routine(&mut self, group: usize) -> usize {
        let routines = &mut self.program.routines;
        routines.iter().position(|&(known, _)| known == group).unwrap_or_else(|| {
            routines.push((group, 0));
            routines.len() - 1
        })
    }

    /// Emits a copy of each group that is called.
    fn routines(&mut self, tree: &Node) -> Result<(), Error> {
        let mut index = 0;
        while let Some(&(group, _)) = self.program.routines.get(index) {
            self.program.routines[index].1 = self.here();
            let mut pending = vec![tree];
            while let Some(node) = pending.pop() {
                self.meter.spend(1)?;
                match node {
                    _ if group == 0 || matches!(node, Node::Group(found, _) if *found == group) => {
                        self.node(node, true)?;
                        break;
                    }
                    Node::Concat(items) | Node::Alternate(items) => pending.extend(items),
                    Node::Group(_, node)
                    | Node::Atomic(node)
                    | Node::Repeat { node, .. }
                    | Node::Around { node, .. } => {
                        pending.push(node);
                    }
                    _ => {}
                }
            }
            self.emit(Inst::Return)?;
            index += 1;
        }
        Ok(())
    }
}

fn single_character(node: &Node) -> Option<Arc<Class>> {
    match node {
        Node::Class(class) => Some(class.clone()),
        Node::Literal(text) if text.len() == 1 => {
            let mut class = Class::default();
            class.bytes.insert(text[0]);
            Some(Arc::new(class))
        }
        _ => None,
    }
}
