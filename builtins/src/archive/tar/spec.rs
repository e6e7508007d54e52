//! tar's option table.

use hermitsh_kernel::{Opt, Spec, Takes};

const OPTIONS: &[Opt] = &[
    Opt::flag("c", "create", "make an archive"),
    Opt::flag("x", "extract", "extract members").aliases(&["get"]),
    Opt::flag("t", "list", "list members"),
    Opt::flag("r", "append", "add files to the end"),
    Opt::flag("u", "update", "add the files that are newer than their members"),
    Opt::flag("d", "compare", "find differences from the files").aliases(&["diff"]),
    Opt::flag("", "delete", "take members out"),
    Opt::value("f", "file", "ARCHIVE", "the archive; - or none is standard input or output"),
    Opt::flag("", "force-local", "ARCHIVE is a file even if its name has a colon (always so)"),
    Opt::value("C", "directory", "DIR", "change to DIR for the names that follow"),
    Opt::flag("v", "verbose", "list the files; twice, in detail"),
    Opt::flag("z", "gzip", "compress with gzip").aliases(&["gunzip", "ungzip"]),
    Opt::flag("j", "bzip2", "compress with bzip2"),
    Opt::flag("J", "xz", "compress with xz"),
    Opt::flag("", "zstd", "compress with zstd"),
    Opt::flag("a", "auto-compress", "compress as the archive's name says"),
    Opt::value("I", "use-compress-program", "PROG", "gzip, bzip2, xz or zstd, with a level such as -9"),
    Opt::value("H", "format", "FORMAT", "write gnu, ustar or posix headers"),
    Opt::flag("", "posix", "the same as --format=posix"),
    Opt::value(
        "",
        "pax-option",
        "LIST",
        "delete=atime, delete=ctime or exthdr.name=%d/PaxHeaders/%f (always so)",
    ),
    Opt::flag("S", "sparse", "holes are stored as zeros, with a notice; sparse members are always read"),
    Opt::value("b", "blocking-factor", "N", "pad the archive to N blocks of 512 bytes"),
    Opt::value("T", "files-from", "FILE", "take names from FILE"),
    Opt::value("", "add-file", "FILE", "take this name, even if it starts with a dash"),
    Opt::optional("", "occurrence", "N", "take only the Nth member of each name (default 1)"),
    Opt::flag("", "null", "the names in later -T files end in NUL"),
    Opt::flag("", "verbatim-files-from", "in later -T files, a line that starts with a dash is a name"),
    Opt::value("", "exclude", "PATTERN", "leave out what matches"),
    Opt::value("X", "exclude-from", "FILE", "leave out what matches a line of FILE"),
    Opt::flag("", "exclude-vcs", "leave out the files of version control"),
    Opt::flag("", "exclude-backups", "leave out backup and lock files"),
    Opt::flag("", "exclude-caches", "of a directory with a CACHEDIR.TAG, store only itself and the tag"),
    Opt::flag("", "exclude-caches-under", "store only the directory itself"),
    Opt::flag("", "exclude-caches-all", "store nothing of it"),
    Opt::value("", "exclude-tag", "FILE", "of a directory with FILE, store only itself and FILE"),
    Opt::value("", "exclude-tag-under", "FILE", "store only the directory itself"),
    Opt::value("", "exclude-tag-all", "FILE", "store nothing of it"),
    Opt::flag("", "one-file-system", "stay on the filesystem of each operand"),
    Opt::flag("", "wildcards", "later names are patterns"),
    Opt::flag("", "no-wildcards", "later names and exclusions are literal"),
    Opt::flag("", "anchored", "later patterns match from the start of a name"),
    Opt::flag("", "no-anchored", "later patterns match after any slash"),
    Opt::flag("", "ignore-case", "later patterns ignore case"),
    Opt::flag("", "no-ignore-case", "later patterns heed case"),
    Opt::flag("", "wildcards-match-slash", "in later patterns, * matches a slash"),
    Opt::flag("", "no-wildcards-match-slash", "in later patterns, * stops at a slash"),
    Opt::flag("", "recursion", "later directories bring their contents"),
    Opt::flag("", "no-recursion", "later directories come without their contents"),
    Opt::flag("h", "dereference", "store what symbolic links lead to"),
    Opt::flag("", "hard-dereference", "store each hard link as a file"),
    Opt::flag("P", "absolute-names", "keep a leading / or .. in names; not for extraction"),
    Opt::value("", "transform", "EXPRESSION", "rename with sed's s command").aliases(&["xform"]),
    Opt::flag("", "show-transformed-names", "list names as they are after renaming")
        .aliases(&["show-stored-names"]),
    Opt::value("", "strip-components", "N", "extract without the first N components"),
    Opt::optional("", "one-top-level", "DIR", "extract into DIR, or one named after the archive"),
    Opt::value("", "sort", "ORDER", "none, name or inode: directories are always read in name order"),
    Opt::value("", "mtime", "DATE", "store this time, or that of the file ./NAME"),
    Opt::flag("", "clamp-mtime", "store the --mtime only for newer files"),
    Opt::value("", "newer-mtime", "DATE", "store only files changed since DATE"),
    Opt::value("N", "newer", "DATE", "the same, counting changes of status too").aliases(&["after-date"]),
    Opt::value("", "owner", "NAME[:ID]", "store this owner"),
    Opt::value("", "group", "NAME[:ID]", "store this group"),
    Opt::value("", "mode", "CHANGES", "store modes changed as by chmod"),
    Opt::flag("", "numeric-owner", "store and list numbers, not names"),
    Opt::flag("", "remove-files", "remove files once the archive is written"),
    Opt::flag("", "ignore-failed-read", "only warn of files that cannot be read"),
    Opt::value(
        "",
        "warning",
        "no-KIND",
        "keep quiet about that kind of thing, such as file-changed; or none",
    ),
    Opt::flag("O", "to-stdout", "extract to standard output"),
    Opt::flag("k", "keep-old-files", "fail on files that exist"),
    Opt::flag("", "skip-old-files", "pass over files that exist"),
    Opt::flag("", "keep-newer-files", "pass over files that are newer"),
    Opt::flag("", "overwrite", "write into files that exist"),
    Opt::flag("", "no-overwrite-dir", "keep the modes of directories that exist"),
    Opt::flag("", "keep-directory-symlink", "keep a symbolic link that stands for a directory"),
    Opt::flag("", "delay-directory-restore", "give directories their modes and times last (always so)"),
    Opt::flag("m", "touch", "do not restore times"),
    Opt::flag("p", "preserve-permissions", "do not apply the umask").aliases(&["same-permissions"]),
    Opt::flag("", "no-same-permissions", "apply the umask (the default)"),
    Opt::flag("o", "no-same-owner", "extracted files are the user's (always so)"),
    Opt::flag("", "no-xattrs", "leave out extended attributes, which no file has")
        .aliases(&["no-acls", "no-selinux"]),
    Opt::flag("i", "ignore-zeros", "read on past the end of an archive"),
    Opt::flag("", "full-time", "list times to the second"),
    Opt::value("", "quoting-style", "STYLE", "list names in one of the styles of ls (default escape)"),
    Opt::flag("", "utc", "list in detail, with times in UTC"),
    Opt::refused("A", "concatenate", "join them with cat, and read with -i").aliases(&["catenate"]),
    Opt::refused("g", "listed-incremental", "--newer-mtime stores what has changed"),
    Opt::refused("W", "verify", "run tar -d afterwards"),
    Opt::refused("Z", "compress", "use -z, -j, -J or --zstd").aliases(&["lzip", "lzma", "lzop"]),
    Opt::refused("", "exclude-vcs-ignores", "list the files with `rg --files`, and pass them with -T"),
    Opt::refused("", "to-command", "use -O and a pipe"),
    Opt::refused("", "totals", "measure the archive with wc -c"),
    Opt::refused("", "checkpoint", ""),
    Opt::refused("", "same-owner", ""),
    Opt::refused("", "xattrs", "").aliases(&["acls", "selinux"]),
];

pub const SPEC: Spec = Spec::new("tar", "store files in an archive, and list or extract them")
    .operands("[FILE]...")
    .options(OPTIONS)
    .notes("Nothing is extracted outside the target directory, by .. or through a symbolic link.")
    .version("tar (GNU tar) 1.34")
    .advice("Try 'tar --help' or 'tar --usage' for more information.\n")
    .statuses(64, 2)
    .rewrite(spell_out_old_style);

/// `tar czf a.tgz src` is `tar -c -z -f a.tgz src`.
fn spell_out_old_style(words: &mut Vec<Vec<u8>>) {
    if words.first().is_none_or(|first| first.starts_with(b"-")) {
        return;
    }
    let mut rest = std::mem::take(words).into_iter();
    for letter in rest.next().unwrap_or_default() {
        words.push(vec![b'-', letter]);
        if SPEC.short_option(letter).is_some_and(|option| matches!(option.takes, Takes::Value(_))) {
            words.extend(rest.next());
        }
    }
    words.extend(rest);
}
