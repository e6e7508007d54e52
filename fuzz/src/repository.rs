//! A small git repository, into which the git targets put their input.

use std::sync::LazyLock;

use hermitsh::{Sandbox, Snapshot, block_on};

/// `seed` makes the same files with real git, so that the ids in its indexes name objects that exist here.
static REPOSITORY: LazyLock<Snapshot> = LazyLock::new(|| {
    let sandbox = Sandbox::builder().build().unwrap();
    let output = sandbox.exec(include_str!("../repository.sh")).blocking();
    assert_eq!(output.exit_code, 0, "{output:?}");
    sandbox.snapshot()
});

/// Runs `script` in a copy of the repository, after writing `files` into it.
pub fn run(script: &str, files: &[(&str, &[u8])]) {
    let sandbox = crate::builder().build().unwrap();
    sandbox.restore(&REPOSITORY);
    for (path, contents) in files {
        block_on(sandbox.files().write(path, contents)).unwrap();
    }
    sandbox.exec(script).blocking();
}
