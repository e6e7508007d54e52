//! What the targets for saved snapshots and states share: a sandbox over a directory of the host, and changes to it.
//!
//! Only hermitsh can write these formats, so the targets make their own seeds when they start.

use std::fs;
use std::path::Path;

use hermitsh::{ApplyOptions, Sandbox, block_on};

/// Scripts that between them make every kind of record.
pub const CHANGES: [&str; 5] = [
    "echo more >> a; rm dir/b; chmod +x dir/c",
    "mkdir -p new/deep; seq 9 > new/deep/n; ln new/deep/n hard; ln -s a link; mkfifo pipe; touch -d 2001-01-01 a",
    "mv dir moved; sed -i s/1/one/ a; cat moved/b",
    "rm -r dir; echo file > dir; rm a; mkdir a; truncate -s 200000 a/sparse; echo end >> a/sparse",
    "echo x > /tmp/x; ln /tmp/x /tmp/y; ln -s x /tmp/z; mkfifo /tmp/p; mkdir /tmp/d; rm /usr/bin/yes; mv text /tmp",
];

/// Reads and changes whatever was loaded.
const EXERCISE: &str = "find . /tmp -type f -exec head -c 300 {} + -exec tail -c 9 {} +; ls -lR . /tmp
for name in * /tmp/*; do [ -f \"$name\" ] && echo more >> \"$name\"; mv \"$name\" \"$name.old\"; done; rm -r d* /tmp/*";

const FUZZ: &str = env!("CARGO_MANIFEST_DIR");

/// A sandbox whose root is a few files of the host. They are kept between runs, since saved changes name their inodes.
pub fn sandbox() -> Sandbox {
    let root = Path::new(FUZZ).join("root");
    if !root.exists() {
        fs::create_dir_all(root.join("dir")).unwrap();
        ["a", "dir/b", "dir/c"].iter().for_each(|name| fs::write(root.join(name), "1\n2\n3\n").unwrap());
    }
    crate::builder().root(root).build().unwrap()
}

/// Adds an input to a target's corpus.
pub fn plant(target: &str, name: &str, seed: &[u8]) {
    let corpus = Path::new(FUZZ).join("corpus").join(target);
    fs::create_dir_all(&corpus).unwrap();
    fs::write(corpus.join(name), seed).unwrap();
}

/// Uses a sandbox's files in every way that writes nothing to the host. Errors are expected, and ignored.
pub fn exercise(sandbox: &Sandbox) {
    let (snapshot, root) = (sandbox.snapshot(), Path::new(FUZZ).join("root"));
    block_on(async {
        let _ = snapshot.changes(&snapshot.initial()).await;
        let _ = snapshot.patch(&snapshot.initial(), ".").await;
        let _ = snapshot.review(".", &root, &ApplyOptions::default()).await;
        let _ = snapshot.save().await;
    });
    sandbox.exec(EXERCISE).blocking();
    let _ = block_on(sandbox.snapshot().save_delta(&snapshot));
}
