//! Git's packs and the objects in them. The input is a line with the id of a tag, a pack's index, and the pack.
#![no_main]

const SCRIPT: &str =
    "git log --graph --stat -p fuzzed; git show fuzzed; git ls-tree -rl fuzzed; git blame fuzzed -- a
git checkout -qf fuzzed";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let input = hermitsh_fuzz::checksums::stored_zlib(input);
    let Some((tag, rest)) = input.split_at_checked(41) else { return };
    let (index, pack) = rest.split_at(rest.windows(4).position(|word| word == b"PACK").unwrap_or(0));
    let files = [
        (".git/refs/tags/fuzzed", tag),
        (".git/objects/pack/pack-1.idx", index),
        (".git/objects/pack/pack-1.pack", pack),
    ];
    hermitsh_fuzz::repository::run(SCRIPT, &files);
});
