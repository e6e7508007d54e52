//! zip's option table.

use bstr::ByteSlice;
use hermitsh_kernel::{Opt, Spec};

use super::repeat_list_options;

pub const SPEC: Spec = Spec::new("zip", "put files in a zip archive")
    .operands("ARCHIVE [FILE]... [-x PATTERN...]")
    .options(&[
        Opt::flag("r", "recurse-paths", "take the files in directories"),
        Opt::flag("q", "quiet", "print only errors"),
        Opt::flag("j", "junk-paths", "store names without their directories"),
        Opt::flag("D", "no-dir-entries", "store no entries for directories"),
        Opt::flag("y", "symlinks", "store symbolic links as such"),
        Opt::value(
            "x",
            "exclude",
            "PATTERN",
            "leave out what matches the patterns that follow, or those in @FILE",
        ),
        Opt::value("i", "include", "PATTERN", "take only what matches the patterns that follow"),
        Opt::flag("@", "names-stdin", "read names from standard input"),
        Opt::flag("u", "update", "add new files, and replace members that are older"),
        Opt::flag("f", "freshen", "only replace members that are older"),
        Opt::flag("", "filesync", "make the archive match the files, deleting other members; also -FS"),
        Opt::flag("g", "grow", "add to the archive that is there (always so)"),
        Opt::flag("d", "delete", "delete the members that match"),
        Opt::flag("m", "move", "remove the files once the archive is written"),
        Opt::flag("T", "test", "test the new archive"),
        Opt::flag("X", "strip-extra", "store no Unix times"),
        Opt::flag("", "show-files", "list the members, or what would be added; also -sf"),
        Opt::flag("0", "store", "do not compress"),
        Opt::flag("1", "", "level 1, the fastest"),
        Opt::flag("2", "", "level 2"),
        Opt::flag("3", "", "level 3"),
        Opt::flag("4", "", "level 4"),
        Opt::flag("5", "", "level 5"),
        Opt::flag("6", "", "level 6"),
        Opt::flag("7", "", "level 7"),
        Opt::flag("8", "", "level 8"),
        Opt::flag("9", "", "level 9, the smallest"),
        Opt::refused("eP", "encrypt", "").aliases(&["password"]),
        Opt::refused("F", "fix", "remove the archive and make it again"),
        Opt::refused("R", "recurse-patterns", "use -r . -i PATTERN"),
        Opt::refused("s", "split-size", ""),
        Opt::refused("v", "verbose", "`unzip -v` lists the sizes"),
        Opt::refused("", "display-bytes", "leave it out").aliases(&[
            "display-counts",
            "display-dots",
            "display-globaldots",
            "display-usize",
            "display-volume",
            "dot-size",
        ]),
        Opt::refused("", "force-descriptors", ""),
        Opt::refused("", "unzip-command", "use -T alone"),
        Opt::refused("zc", "archive-comment", ""),
    ])
    .version("Zip 3.0")
    .statuses(16, 14)
    .rewrite(prepare_words);

/// The options of two letters. Read as two options, some of them would delete members.
const PAIRS: [(&str, &str); 11] = [
    ("FS", "--filesync"),
    ("sf", "--show-files"),
    ("db", "--display-bytes"),
    ("dc", "--display-counts"),
    ("dd", "--display-dots"),
    ("dg", "--display-globaldots"),
    ("du", "--display-usize"),
    ("dv", "--display-volume"),
    ("ds", "--dot-size"),
    ("fd", "--force-descriptors"),
    ("TT", "--unzip-command"),
];

/// Spells out the options of two letters, which can be part of a cluster, as in `-FSr`.
fn prepare_words(words: &mut Vec<Vec<u8>>) {
    repeat_list_options(words);
    for mut word in std::mem::take(words) {
        let length = word.len();
        for (pair, long) in PAIRS {
            // After `x` or `i` comes a pattern.
            let letters = &word[..word.find_byteset("xi").unwrap_or(word.len())];
            if let Some(at) =
                letters.find(pair).filter(|_| word.starts_with(b"-") && !word.starts_with(b"--"))
            {
                words.push(long.into());
                word.drain(at..at + pair.len());
            }
        }
        if word != b"-" || length == 1 {
            words.push(word);
        }
    }
}
