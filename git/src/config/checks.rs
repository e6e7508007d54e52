//! Settings that fail a command before it does anything: bad booleans and numbers, and those that are not followed.

use bstr::ByteSlice;

use crate::fail::{Result, refuse_with};
use crate::repo::Git;

const SHOWS_CHANGES: &str = "diff log show status commit format-patch whatchanged";
const SHOWS_COMMITS: &str = "log show format-patch whatchanged";

/// A section, the commands that read it (none stands for all), its booleans and its numbers.
const TYPES: &[(&str, &str, &str, &str)] = &[
    (
        "core",
        "",
        "bare filemode ignorecase ignorestat precomposeunicode protecthfs protectntfs quotepath sparsecheckout \
         sparsecheckoutcone symlinks trustctime usereplacerefs warnambiguousrefs",
        "bigfilethreshold compression loosecompression",
    ),
    ("user", "commit tag merge var", "useconfigonly", ""),
    ("add", "add", "ignoreerrors", ""),
    ("am", "am", "keepcr messageid threeway", ""),
    ("blame", "blame annotate", "blankboundary markignoredlines markunblamablelines showemail showroot", ""),
    ("checkout", "checkout switch", "guess", ""),
    ("clean", "clean", "requireforce", ""),
    ("commit", "commit merge cherry-pick revert rebase", "gpgsign status", ""),
    (
        "diff",
        SHOWS_CHANGES,
        "autorefreshindex indentheuristic mnemonicprefix noprefix relative suppressblankempty",
        "context interhunkcontext renamelimit statgraphwidth statnamewidth",
    ),
    ("fetch", "fetch pull", "all prune prunetags", ""),
    ("format", "format-patch", "signoff", "filenamemaxlength"),
    ("grep", "grep", "column extendedregexp fallbacktonoindex fullname linenumber", "threads"),
    ("log", SHOWS_COMMITS, "abbrevcommit follow mailmap showroot showsignature", ""),
    ("merge", "merge pull", "autostash defaulttoupstream renormalize stat", "renamelimit verbosity"),
    ("push", "push", "autosetupremote followtags", ""),
    ("rebase", "rebase", "abbreviatecommands autosquash autostash forkpoint stat updaterefs", ""),
    ("stash", "stash", "showincludeuntracked showpatch showstat", ""),
    (
        "status",
        "status commit",
        "aheadbehind branch displaycommentprefix relativepaths short showstash",
        "renamelimit",
    ),
    ("tag", "tag", "forcesignannotated gpgsign", ""),
];

const WRITES: &str = "add am cherry-pick clone commit fetch init merge pull push rebase revert stash tag";
const CONNECTS: &str = "clone fetch ls-remote pull";

/// Settings that are not followed, and the commands that they would change.
const UNFOLLOWED: &[(&str, &str)] = &[
    ("core.sharedrepository", WRITES),
    ("core.prefersymlinkrefs", "checkout switch symbolic-ref"),
    ("http.cookiefile http.curloptresolve http.pinnedpubkey http.sslcert", CONNECTS),
    ("receive.hiderefs receive.maxinputsize", "push"),
];

fn lists(words: &str, word: &[u8]) -> bool {
    words.split(' ').any(|listed| listed.as_bytes() == word)
}

impl Git {
    /// Fails if a setting that `command` reads is not of its type. `git config` must work, to mend it.
    pub fn check_settings(&self, command: &str) -> Result<()> {
        for setting in self.config.0.iter().filter(|_| command != "config") {
            let (section, name) = setting.key.split_once_str(".").unwrap_or_default();
            if UNFOLLOWED
                .iter()
                .any(|(keys, readers)| lists(keys, &setting.key) && lists(readers, command.as_bytes()))
                && let Some(last) = self.config.all(&setting.key).next_back()
                && super::truth(last.value.as_deref()) != Some(false)
                && last.value.as_deref() != Some(b"umask")
            {
                let key = setting.key.as_bstr();
                return Err(refuse_with(
                    format_args!("the setting {key}"),
                    &format!("`git -c {key}= {command}` does without it"),
                ));
            }
            let is_read = |readers: &str| readers.is_empty() || lists(readers, command.as_bytes());
            match TYPES.iter().find(|row| row.0.as_bytes() == section && is_read(row.1)) {
                Some((_, _, booleans, _)) if lists(booleans, name) => drop(setting.boolean()?),
                Some((_, _, _, numbers)) if lists(numbers, name) => drop(setting.integer()?),
                _ => {}
            }
        }
        Ok(())
    }
}
