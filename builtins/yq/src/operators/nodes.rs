//! Operators on where a node is, and on what it has beside its value.

use std::collections::{HashMap, HashSet};

use super::Call;
use crate::document::{Data, Heap, INT, Kind, Merging, Node, Notes, Place, STR, Slot, Style, comment_text};
use crate::eval::Found;
use crate::eval::assign::update;
use crate::eval::traverse::{Walker, descend};
use crate::failure::{Attempt, Failure, rejected};
use crate::syntax::Attribute;

const STYLES: [(&str, Style); 6] = [
    ("", Style::Plain),
    ("single", Style::Single),
    ("double", Style::Double),
    ("literal", Style::Literal),
    ("folded", Style::Folded),
    ("flow", Style::Flow),
];

/// Removes each target from its parent. Deleting a whole document leaves no result.
pub fn delete(c: &Call, targets: &[Place]) -> Attempt<Found> {
    let mut doomed = HashMap::<usize, (Node, HashSet<usize>)>::new();
    for target in targets {
        c.heap.spend(1)?;
        let Some(Place { node: parent, .. }) = target.parent() else {
            if target.node.is(&c.at.node) {
                return Ok(Vec::new());
            }
            continue;
        };
        let (_, children) =
            doomed.entry(parent.identity()).or_insert_with(|| (parent.clone(), HashSet::new()));
        match &target.slot {
            &Slot::Slice(from, to) => {
                children.extend(parent.read().children.iter().take(to).skip(from).map(Node::identity))
            }
            _ => children.extend([target.node.identity()]),
        }
    }
    for (parent, doomed) in doomed.values() {
        let children = parent.children();
        c.heap.spend(children.len() / 8)?;
        let entries = children.chunks(if parent.kind() == Kind::Map { 2 } else { 1 });
        let kept = entries.filter(|entry| !entry.iter().any(|node| doomed.contains(&node.identity())));
        let kept = kept.flatten().cloned().collect();
        parent.edit(|data| data.children = kept);
    }
    Ok(vec![c.at.clone()])
}

pub fn explode(c: &Call) -> Attempt<Found> {
    for target in c.arguments {
        let exploded = target.node.exploded(c.options.settings.merging(Merging::Exploding), c.heap)?;
        target.node.edit(|data| *data = exploded);
    }
    Ok(vec![c.at.clone()])
}

pub fn sort_keys(c: &Call) -> Attempt<Found> {
    for target in c.arguments.iter().filter(|target| target.node.kind() == Kind::Map) {
        let mut pairs = target.node.read().pairs().to_vec();
        c.heap.spend(4 * pairs.len())?;
        pairs.sort_by_cached_key(|[key, _]| key.text());
        target.node.edit(|data| data.children = pairs.into_flattened());
    }
    Ok(vec![c.at.clone()])
}

/// What is at a list of keys and indexes.
fn follow(c: &Call, path: &Node, creates: bool) -> Attempt<Option<Place>> {
    let merging = c.options.settings.merging(Merging::Looking);
    let walker = Walker { heap: c.heap, merging, creates, is_optional: false, has_wildcards: false };
    let steps = path.children();
    if path.kind() != Kind::Seq || !steps.iter().all(|step| [STR, INT].contains(&&*step.resolved().tag())) {
        return Err(rejected!("expected a path: an array of strings and whole numbers"));
    }
    let mut at = Some(c.at.clone());
    for step in &steps {
        c.heap.spend(1)?;
        at = at.map(|at| walker.child(&at, step)).transpose()?.and_then(|mut found| found.pop());
    }
    Ok(at)
}

pub fn set_path(c: &Call) -> Attempt<Found> {
    if let Some(target) = follow(c, &c.argument(0), true)? {
        update(&target, &c.arguments[1].node, false, c.heap)?;
    }
    Ok(vec![c.at.clone()])
}

pub fn delete_paths(c: &Call) -> Attempt<Found> {
    let paths = c.argument(0);
    if paths.kind() != Kind::Seq {
        return Err(rejected!("expected a sequence of sequences, but found {}", paths.tag()));
    }
    let targets = paths.children().iter().map(|path| follow(c, path, false)).collect::<Attempt<Vec<_>>>()?;
    delete(c, &targets.into_iter().flatten().collect::<Vec<_>>())
}

pub fn is_key(c: &Call) -> Attempt<Found> {
    c.boolean(matches!(c.at.slot, Slot::Key) && c.at.parent().is_some_and(|it| it.node.kind() == Kind::Map))
}

/// A negative level counts down from the root, which is -1.
pub fn parent(c: &Call) -> Attempt<Found> {
    let (level, depth) = (c.count::<isize>(1)?, c.at.ancestry().count());
    c.heap.spend(depth)?;
    let level = if level < 0 { depth.saturating_add_signed(level) } else { level.unsigned_abs() };
    Ok(c.at.ancestry().nth(level).cloned().into_iter().collect())
}

pub fn parents(c: &Call) -> Attempt<Found> {
    c.result(c.heap.seq(c.heap.copies(c.at.ancestry().skip(1).map(|parent| &parent.node))?))
}

pub fn kind(c: &Call) -> Attempt<Found> {
    c.string(match c.at.node.kind() {
        Kind::Scalar => "scalar",
        Kind::Seq => "seq",
        Kind::Map => "map",
        Kind::Alias => "alias",
    })
}

pub fn style(c: &Call) -> Attempt<Found> {
    let data = c.at.node.read();
    let name = STYLES.iter().find(|(_, style)| *style == data.style).map_or("", |(name, _)| name);
    c.string(if data.shows_tag && name.is_empty() { "tagged" } else { name })
}

pub fn file_name(c: &Call) -> Attempt<Found> {
    c.string(String::from_utf8_lossy(c.options.files.get(c.at.origin.file).map_or(&[], Vec::as_slice)))
}

pub fn comment(c: &Call, which: fn(&Notes) -> &String) -> Attempt<Found> {
    c.string(comment_text(which(c.at.node.read().notes())))
}

/// That of a root is what opens its file.
pub fn head_comment(c: &Call) -> Attempt<Found> {
    let data = c.at.node.read();
    let leading: Vec<_> =
        data.notes().leading.lines().filter(|line| !line.starts_with(['-', '%', '.'])).collect();
    match leading.join("\n").trim() {
        "" => comment(c, |notes| &notes.head),
        leading => c.string(comment_text(leading)),
    }
}

/// `target style = "double"`, and its like.
pub fn set_attribute(at: &Place, attribute: Attribute, text: &str, heap: &Heap) -> Attempt<()> {
    heap.admit(text.len().saturating_mul(9))?;
    let node = &at.node;
    let is_name = !text.contains(|c: char| c.is_whitespace() || c.is_control() || ",[]{}".contains(c));
    match attribute {
        Attribute::Style => {
            let style = STYLES.iter().find(|(name, _)| *name == text.replace("tagged", ""));
            let (_, style) = style.ok_or_else(|| Failure::Final(format!("unknown style {text}")))?;
            node.edit(|data| (data.style, data.shows_tag) = (*style, text == "tagged"));
        }
        Attribute::Tag | Attribute::Anchor | Attribute::Alias if !is_name && !text.starts_with("!<") => {
            return Err(Failure::Final(format!("'{text}' cannot be the name of a tag or an anchor")));
        }
        Attribute::Tag => node.edit(|data| data.tag = text.to_owned().into()),
        Attribute::Anchor => node.edit(|data| data.notes_mut().anchor = text.into()),
        Attribute::Alias if text.is_empty() => {}
        Attribute::Alias => {
            let mut all = Vec::new();
            descend(at.ancestry().last().unwrap_or(at), true, heap, &mut all)?;
            let target = all.iter().rfind(|place| place.node.read().notes().anchor == text);
            let mut alias = heap.alias(text, target.map(|place| &place.node));
            alias.take_comments(node.read().notes());
            node.edit(|data| *data = alias);
        }
        _ => node.edit(|data| set_comment(data, attribute, text)),
    }
    Ok(())
}

fn set_comment(data: &mut Data, which: Attribute, text: &str) {
    let marked =
        |line: &str| if line.is_empty() || line.starts_with('#') { line.into() } else { format!("# {line}") };
    let comment = text.lines().flat_map(|line| line.split('\r')).map(marked).collect::<Vec<_>>().join("\n");
    if comment.is_empty() && !data.notes().has_comment() && data.notes().leading.is_empty() {
        return;
    }
    let Notes { head, line, foot, leading, .. } = data.notes_mut();
    if matches!(which, Attribute::HeadComment | Attribute::Comments) {
        // Directives decide what the tags mean, and so must stay.
        let directives: String =
            leading.split_inclusive('\n').filter(|line| line.starts_with("%TAG")).collect();
        *leading = if directives.is_empty() { directives } else { directives + "---\n" };
    }
    for (attribute, slot) in
        [(Attribute::HeadComment, head), (Attribute::LineComment, line), (Attribute::FootComment, foot)]
    {
        if which == attribute || which == Attribute::Comments {
            slot.clone_from(&comment);
        }
    }
}
