//! Deciding which node a comment on a line of its own belongs to.
//!
//! It is the head of the entry below, unless it is indented as part of what ended above, or touches the entry
//! above and has a blank line below. Then it is a foot. These are the rules by which yq places it.

use crate::document::{Kind, Node, add_lines};

pub struct Comment<'t> {
    /// With its `#`.
    pub text: &'t str,
    pub column: usize,
    pub follows_blank: bool,
    pub precedes_blank: bool,
    /// Whether something came before it on its line, as in `- # comment`.
    pub is_inline: bool,
}

/// The last entry of a block collection: the column of its entries, and the node that takes a foot comment.
pub type Level = (usize, Node);

/// The comments that have been read since the last node.
#[derive(Default)]
pub struct Pending<'t> {
    pub comments: Vec<Comment<'t>>,
    /// The collections that have ended since the last node, from the innermost.
    pub closed: Vec<Level>,
    /// Whether the last node ended with text of its own, as a block collection or an empty value does not.
    pub follows_text: bool,
}

/// Comments as one, with a blank line wherever the file had any.
pub fn joined(comments: &[Comment]) -> String {
    let mut text = String::new();
    for (index, comment) in comments.iter().enumerate() {
        text.push_str(if index > 0 && comment.follows_blank { "\n" } else { "" });
        add_lines(&mut text, comment.text);
    }
    text
}

pub fn add_foot(node: &Node, comments: &[Comment]) {
    if !comments.is_empty() {
        node.edit(|data| add_lines(&mut data.notes_mut().foot, &joined(comments)));
    }
}

impl<'t> Pending<'t> {
    /// Gives the comments that are feet to their nodes, and returns the rest. `next` is the column of the
    /// entry that follows, if the document goes on, and `previous` is the entry before that one.
    pub fn take(&mut self, next: Option<usize>, previous: Option<&Node>) -> Vec<Comment<'t>> {
        let mut closed = std::mem::take(&mut self.closed);
        let own_lines = self.comments.iter().take_while(|comment| !comment.is_inline).count();
        let mut placed = 0;
        let is_one_group =
            |above: &Comment, below: &Comment| !below.follows_blank && below.column >= above.column;
        for group in self.comments[..own_lines].chunk_by(is_one_group) {
            let (first, last) = (&group[0], &group[group.len() - 1]);
            let can_cling =
                self.follows_text || closed.first().is_some_and(|(column, _)| first.column < *column);
            // An item that is a map takes no foot, which goes to the key of its list.
            let level =
                closed.iter().position(|(column, node)| *column <= first.column && node.kind() != Kind::Map);
            let by_column = level.map(|level| &closed[level].1);
            let is_inside = next.is_none_or(|next| first.column > next) && by_column.is_some();
            let clings = placed == 0 && !first.follows_blank && last.precedes_blank && can_cling;
            let holder = match next {
                None if first.follows_blank || first.column == 0 && !self.follows_text => None,
                _ if is_inside && placed == 0 && first.column > 0 && level == Some(1) => {
                    closed.first().map(|(_, node)| node)
                }
                _ if is_inside => by_column,
                _ if clings => by_column.or(previous),
                _ => None,
            };
            let Some(holder) = holder else { break };
            add_foot(holder, group);
            // A later comment must not go further in, which would put it above this one.
            let inner = closed.iter().take_while(|(_, node)| !node.is(holder)).count();
            closed.drain(..inner);
            placed += group.len();
        }
        self.comments.drain(..own_lines).skip(placed).collect()
    }
}
