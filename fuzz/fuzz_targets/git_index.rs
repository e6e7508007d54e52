//! Git's index file.
#![no_main]

const SCRIPT: &str = "git ls-files -s; git status; git diff HEAD; git write-tree; git checkout -- .
git stash -q; git add -A; git commit -qm next; git reset -q --hard";

libfuzzer_sys::fuzz_target!(|input: &[u8]| hermitsh_fuzz::repository::run(SCRIPT, &[(".git/index", input)]));
