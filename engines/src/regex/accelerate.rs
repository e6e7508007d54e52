//! A literal prefilter and a lazy DFA from `regex-automata`, for patterns that see enough text to be worth building
//! them.
//!
//! Both are built from an approximation of the tree that matches at least what the tree does.

use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::util::prefilter::Prefilter;
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};
use regex_syntax::hir::literal::{Extractor, Seq};
use regex_syntax::hir::{self, Hir, HirKind};

use super::backtrack::WINDOW;
use super::node::{Look, Node, UNBOUNDED};
use crate::class::{ByteSet, Class};
use crate::{Metering, Stop};

/// The library's builders recurse and cannot be interrupted, so they get only trees of modest size.
const MAX_DEPTH: usize = 24;
const MAX_WEIGHT: usize = 80_000;
const MAX_NFA_BYTES: usize = 4 << 20;
const CACHE_BYTES: usize = 2 << 20;

struct Approximation {
    /// Whether the approximation matches nothing that the tree does not.
    exact: bool,
    /// Whether the approximation is valid only for ASCII text. Unicode's word characters would make the automaton huge.
    ascii_only: bool,
    weight: usize,
}

impl Approximation {
    fn of(tree: &Node) -> Option<(Hir, Self)> {
        let mut approximation = Self { exact: true, ascii_only: false, weight: 0 };
        Some((approximation.convert(tree, 0)?, approximation))
    }

    fn convert(&mut self, node: &Node, depth: usize) -> Option<Hir> {
        self.weight += if let Node::Literal(text) = node { text.len() } else { 4 };
        if depth > MAX_DEPTH || self.weight > MAX_WEIGHT {
            return None;
        }
        let mut all =
            |items: &[Node]| items.iter().map(|item| self.convert(item, depth + 1)).collect::<Option<_>>();
        let repeat =
            |sub, min, max| Hir::repetition(hir::Repetition { min, max, greedy: true, sub: Box::new(sub) });
        Some(match node {
            Node::Literal(text) => Hir::literal(&text[..]),
            Node::Class(class) => self.class(class),
            Node::Look(look) => self.look(*look),
            Node::Concat(items) => Hir::concat(all(items)?),
            Node::Alternate(branches) => Hir::alternation(all(branches)?),
            Node::Repeat { node, min, max, .. } => {
                repeat(self.convert(node, depth + 1)?, *min, (*max != UNBOUNDED).then_some(*max))
            }
            Node::Group(_, node) => self.convert(node, depth + 1)?,
            Node::Keep => Hir::empty(),
            Node::Atomic(node) => {
                self.exact = false;
                self.convert(node, depth + 1)?
            }
            Node::Around { .. } | Node::Skip => {
                self.exact = false;
                Hir::empty()
            }
            Node::Backreference { .. } | Node::Call(_) => {
                self.exact = false;
                repeat(Hir::dot(hir::Dot::AnyByte), 0, None)
            }
        })
    }

    fn class(&mut self, class: &Class) -> Hir {
        if class.bytes.intersects(ByteSet::HIGH) {
            let bytes = class.bytes.iter().map(|byte| hir::ClassBytesRange::new(byte, byte));
            return Hir::class(hir::Class::Bytes(hir::ClassBytes::new(bytes)));
        }
        let range = hir::ClassUnicodeRange::new;
        let mut set = hir::ClassUnicode::new([range('\u{80}', char::MAX)]);
        if class.is_explicit() && class.ranges.len() <= 8 {
            let listed = hir::ClassUnicode::new(class.ranges.iter().map(|&(low, high)| range(low, high)));
            if class.negated { set.difference(&listed) } else { set = listed }
        } else {
            self.ascii_only = true;
        }
        set.union(&hir::ClassUnicode::new(class.bytes.iter().map(|byte| range(byte.into(), byte.into()))));
        Hir::class(hir::Class::Unicode(set))
    }

    fn look(&mut self, look: Look) -> Hir {
        self.exact &= !matches!(look, Look::TextEndOrFinalNewline | Look::SearchStart);
        let (look, unicode) = match look {
            Look::SearchStart => return Hir::empty(),
            Look::TextStart => (hir::Look::Start, false),
            Look::TextEnd => (hir::Look::End, false),
            Look::LineStart => (hir::Look::StartLF, false),
            Look::LineEnd | Look::TextEndOrFinalNewline => (hir::Look::EndLF, false),
            Look::Boundary { unicode } => (hir::Look::WordAscii, unicode),
            Look::WordStart { unicode } => (hir::Look::WordStartAscii, unicode),
            Look::WordEnd { unicode } => (hir::Look::WordEndAscii, unicode),
            // In an automaton over bytes, these would hold in the middle of a character.
            Look::NoBoundary { .. } => (hir::Look::WordAsciiNegate, true),
            Look::NoWordBefore { .. } => (hir::Look::WordStartHalfAscii, true),
            Look::NoWordAfter { .. } => (hir::Look::WordEndHalfAscii, true),
        };
        self.ascii_only |= unicode;
        Hir::look(look)
    }
}

/// A prefilter: a set of strings, at least one of which is in every match.
pub struct Required {
    prefilter: Prefilter,
    /// The most bytes that a match can have before one of the strings, if there is a limit.
    lead: Option<usize>,
    /// The length of the one string, if it comes just before every match, as in `(?<=id=)\d+`.
    behind: usize,
}

impl Required {
    pub fn of(tree: &Node) -> Option<Self> {
        if let Node::Concat(items) = tree
            && let [Node::Around { node, behind: true, negated: false }, ..] = &items[..]
            && let Node::Literal(text) = &**node
            && (1..256).contains(&text.len())
        {
            let prefilter = Prefilter::new(MatchKind::LeftmostFirst, &[text])?;
            return Some(Self { prefilter, lead: Some(0), behind: text.len() });
        }
        let (hir, _) = Approximation::of(tree).filter(|(_, approximation)| approximation.weight < 1000)?;
        let items =
            if let HirKind::Concat(items) = hir.kind() { &items[..] } else { std::slice::from_ref(&hir) };
        let candidates = (0..items.len().min(16)).filter_map(|index| {
            let mut literals = Extractor::new().extract(&Hir::concat(items[index..].to_vec()));
            if literals.len().is_some_and(|count| count > 16) {
                literals.optimize_for_prefix_by_preference();
            }
            Some((selectivity(&literals)?, std::cmp::Reverse(index), literals))
        });
        let (_, index, literals) = candidates.max_by_key(|(score, index, _)| (*score, *index))?;
        let prefilter = Prefilter::new(MatchKind::LeftmostFirst, literals.literals()?)?;
        let lead = Hir::concat(items[..index.0].to_vec()).properties().maximum_len();
        Some(Self { prefilter, lead, behind: 0 })
    }

    /// The first place, from `start` on, where a match could begin if [`Self::find`] gave `at`.
    ///
    /// This spares `.{0,300}word` a try at every character of a minified file.
    #[inline]
    pub fn earliest(&self, text: &[u8], start: usize, at: usize) -> usize {
        let from = match self.lead {
            Some(0) => return at,
            Some(lead) => at.saturating_sub(lead).max(start),
            None => return start,
        };
        let starts_character = |byte: &u8| !matches!(byte, 0x80..0xc0);
        start + text[start..=from].iter().rposition(starts_character).unwrap_or(0)
    }

    /// Where the first of the strings starts, or ends if it lies behind, at `from` or later.
    pub fn find(&self, text: &[u8], from: usize, meter: &dyn Metering) -> Result<Option<usize>, Stop> {
        let find =
            |window: &[u8]| self.prefilter.find(window, (0..window.len()).into()).map(|span| span.start);
        let found = find_metered(
            text,
            from.saturating_sub(self.behind),
            self.prefilter.max_needle_len(),
            meter,
            find,
        )?;
        Ok(found.map(|start| start + self.behind))
    }
}

/// Longer and fewer literals make a better filter. A few very short ones are worse than none.
fn selectivity(literals: &Seq) -> Option<usize> {
    let (count, shortest) = (literals.len()?, literals.min_literal_len()?);
    (shortest > 1 || shortest == 1 && count <= 3)
        .then(|| (shortest.min(12) + 8).saturating_sub(count.max(1).ilog2() as usize))
}

/// Runs `find`, a search for strings of up to `longest` bytes, over one window of `text` after another.
#[inline]
pub fn find_metered(
    text: &[u8],
    mut from: usize,
    longest: usize,
    meter: &dyn Metering,
    find: impl Fn(&[u8]) -> Option<usize>,
) -> Result<Option<usize>, Stop> {
    let stride = WINDOW.max(longest);
    while from < text.len() {
        let window = &text[from..text.len().min(from.saturating_add(stride + longest))];
        let found = find(window).filter(|&offset| offset < stride);
        let scanned = found.unwrap_or(window.len());
        if scanned >= 256 {
            meter.spend(scanned / 64)?;
        }
        if let Some(offset) = found {
            return Ok(Some(from + offset));
        }
        from += stride;
    }
    Ok(None)
}

/// A lazy DFA, which tells in one pass whether there is a match.
pub struct Automaton {
    dfa: DFA,
    cache: Cache,
    exact: bool,
    anchored: Anchored,
    /// The memory charge for the automaton and its growing cache, and the cache size that the charge covers.
    boxed_charge: (crate::BoxedCharge, usize),
}

impl Automaton {
    pub fn of(tree: &Node, skip_empty: bool, meter: &dyn Metering) -> Result<Option<Self>, Stop> {
        let Some((hir, approximation)) = Approximation::of(tree) else { return Ok(None) };
        meter.admit(MAX_NFA_BYTES + CACHE_BYTES)?;
        meter.spend(approximation.weight * 16)?;
        let nfa_config = thompson::Config::new()
            .utf8(false)
            .which_captures(WhichCaptures::None)
            .nfa_size_limit(Some(MAX_NFA_BYTES));
        let Ok(nfa) = thompson::Compiler::new().configure(nfa_config).build_from_hir(&hir) else {
            return Ok(None);
        };
        let anchored = if nfa.is_always_start_anchored() { Anchored::Yes } else { Anchored::No };
        let mut config = DFA::config().cache_capacity(CACHE_BYTES).skip_cache_capacity_check(true);
        if approximation.ascii_only {
            config = (0x80..=0xff).fold(config, |config, byte| config.quit(byte, true));
        }
        let Ok(dfa) = DFA::builder().configure(config).build_from_nfa(nfa) else { return Ok(None) };
        Ok(Some(Self {
            cache: dfa.create_cache(),
            dfa,
            exact: approximation.exact && !skip_empty,
            anchored,
            boxed_charge: (None, 0),
        }))
    }

    /// Whether a match starts at `from` or later, or `None` if only the backtracker can tell.
    pub fn is_match(&mut self, text: &[u8], from: usize, meter: &dyn Metering) -> Result<Option<bool>, Stop> {
        let cached = self.cache.memory_usage();
        if cached > self.boxed_charge.1 {
            self.boxed_charge =
                (meter.boxed_charge(self.dfa.get_nfa().memory_usage() + 2 * cached)?, 2 * cached);
        }
        let config = start::Config::new().anchored(self.anchored).look_behind(text[..from].last().copied());
        let Ok(mut state) = self.dfa.start_state(&mut self.cache, &config) else { return Ok(None) };
        'text: for window in text[from..].chunks(WINDOW) {
            if window.len() >= 256 {
                meter.spend(window.len() / 32)?;
            }
            for &byte in window {
                if state.is_tagged() {
                    break 'text;
                }
                let mut next = self.dfa.next_state_untagged(&self.cache, state, byte);
                if next.is_unknown() {
                    meter.spend(self.dfa.get_nfa().states().len())?;
                    let Ok(built) = self.dfa.next_state(&mut self.cache, state, byte) else {
                        return Ok(None);
                    };
                    next = built;
                }
                state = next;
            }
        }
        if !state.is_tagged() {
            let Ok(last) = self.dfa.next_eoi_state(&mut self.cache, state) else { return Ok(None) };
            state = last;
        }
        Ok(if state.is_match() { self.exact.then_some(true) } else { (!state.is_quit()).then_some(false) })
    }
}
