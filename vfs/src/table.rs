//! The inode table: a radix tree whose clones share every node that neither has changed.

use std::sync::Arc;

use crate::inode::{Ino, Inode};

const BITS: u32 = 4;
const FAN: usize = 1 << BITS;

#[derive(Clone)]
enum Node {
    Branch([Option<Arc<Node>>; FAN]),
    Leaf([Option<Arc<Inode>>; FAN]),
}

#[derive(Clone, Default)]
pub(crate) struct Table {
    root: Option<Arc<Node>>,
    /// The number of branch levels above the leaves.
    height: u32,
}

fn digit(ino: Ino, level: u32) -> usize {
    (ino >> (level * BITS)) as usize % FAN
}

impl Table {
    fn covers(&self, ino: Ino) -> bool {
        ino >> (self.height * BITS) < FAN as Ino
    }

    pub fn get(&self, ino: Ino) -> Option<&Arc<Inode>> {
        let mut node = self.root.as_deref().filter(|_| self.covers(ino))?;
        let mut level = self.height;
        loop {
            match node {
                Node::Branch(children) => node = children[digit(ino, level)].as_deref()?,
                Node::Leaf(inodes) => return inodes[digit(ino, 0)].as_ref(),
            }
            level -= 1;
        }
    }

    pub fn get_mut(&mut self, ino: Ino) -> Option<&mut Inode> {
        self.get(ino)?;
        self.slot(ino).as_mut().map(Arc::make_mut)
    }

    pub fn insert(&mut self, ino: Ino, inode: Arc<Inode>) {
        while !self.covers(ino) {
            let mut children: [_; FAN] = Default::default();
            children[0] = self.root.take();
            self.root = Some(Arc::new(Node::Branch(children)));
            self.height += 1;
        }
        *self.slot(ino) = Some(inode);
    }

    fn slot(&mut self, ino: Ino) -> &mut Option<Arc<Inode>> {
        let (mut link, mut level) = (&mut self.root, self.height);
        loop {
            let empty =
                || if level == 0 { Node::Leaf(Default::default()) } else { Node::Branch(Default::default()) };
            match Arc::make_mut(link.get_or_insert_with(|| Arc::new(empty()))) {
                Node::Branch(children) => link = &mut children[digit(ino, level)],
                Node::Leaf(inodes) => return &mut inodes[digit(ino, 0)],
            }
            level -= 1;
        }
    }

    /// Numbers are never reused, so emptied nodes are freed here.
    pub fn remove(&mut self, ino: Ino) -> Option<Arc<Inode>> {
        fn take(link: &mut Option<Arc<Node>>, ino: Ino, level: u32) -> Option<Arc<Inode>> {
            let (taken, empty) = match Arc::make_mut(link.as_mut()?) {
                Node::Branch(children) => (
                    take(&mut children[digit(ino, level)], ino, level - 1),
                    children.iter().all(Option::is_none),
                ),
                Node::Leaf(inodes) => (inodes[digit(ino, 0)].take(), inodes.iter().all(Option::is_none)),
            };
            if empty {
                *link = None;
            }
            taken
        }
        self.get(ino)?;
        take(&mut self.root, ino, self.height)
    }
}
