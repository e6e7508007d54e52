//! The colors of `ls --color=always`, which `LS_COLORS` can change.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Error, Kind, Metadata, Process, Result};

pub const RESET: &[u8] = b"\x1b[0m";
pub const CLEAR_TO_END_OF_LINE: &[u8] = b"\x1b[K";

const DEFAULTS: &str =
    "di=01;34:ln=01;36:pi=33:so=01;35:cd=01;33:ex=01;32:su=37;41:sg=30;43:st=37;44:ow=34;42:tw=30;42";
/// The keys for kinds of file.
const KINDS: &str = "fi di ln pi so bd cd mi or ex do su sg st ow tw ca mh";
/// The keys that change the escape sequences themselves.
const FRAMING: &str = "no rs lc rc ec cl";
/// How the names of the terminals start that get colors without `LS_COLORS`.
const TERMINALS: &str = "ansi con cygwin dtterm Eterm gnome hurd jfbterm konsole kterm linux mlterm putty rxvt screen \
                         terminator tmux vt100 xterm";

#[derive(Default)]
pub struct Palette {
    kinds: BTreeMap<Vec<u8>, Vec<u8>>,
    /// The later ones win.
    suffixes: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Palette {
    /// The palette that the environment asks for. Without a hint of a color terminal there is none.
    pub async fn from_env(p: &mut Process) -> Result<Option<Self>> {
        let value = |name| p.env().get(name).unwrap_or_default();
        let (given, terminal) = (value("LS_COLORS").to_vec(), value("TERM"));
        let is_capable = terminal == b"st"
            || terminal.contains_str("color")
            || terminal.contains_str("direct")
            || TERMINALS.split_whitespace().any(|name| terminal.starts_with_str(name));
        if given.is_empty() && value("COLORTERM").is_empty() && !is_capable {
            return Ok(None);
        }
        let is_in = |keys: &str, key: &[u8]| keys.split(' ').any(|known| known.as_bytes() == key);
        let mut palette = Self::default();
        for entry in
            DEFAULTS.as_bytes().split_str(":").chain(given.split_str(":")).filter(|it| !it.is_empty())
        {
            let refusal = || Error::unsupported(format_args!("'{}' in LS_COLORS", entry.as_bstr()));
            match entry.split_once_str("=") {
                _ if entry.find_byteset("\\^").is_some() => return Err(refusal()),
                Some(([b'*', suffix @ ..], color)) => palette.suffixes.push((suffix.into(), color.into())),
                Some((key, color)) if is_in(KINDS, key) => {
                    drop(palette.kinds.insert(key.into(), color.into()))
                }
                Some((b"no", b"0" | b"00") | (b"rs", b"0")) => {}
                Some((key, _)) if is_in(FRAMING, key) => return Err(refusal()),
                unknown => {
                    if let Some((key @ [_, _], _)) = unknown {
                        p.warn(format!("unrecognized prefix: {}", quote::curly(key))).await;
                    }
                    p.warn("unparsable value for LS_COLORS environment variable").await;
                    return Ok(None);
                }
            }
        }
        Ok(Some(palette))
    }

    fn get(&self, key: &str) -> Option<&[u8]> {
        self.kinds.get(key.as_bytes()).map(Vec::as_slice)
    }

    fn is_colored(&self, key: &str) -> bool {
        !matches!(self.get(key), None | Some(b"" | b"0" | b"00"))
    }

    fn links_look_like_targets(&self) -> bool {
        self.get("ln") == Some(b"target")
    }

    /// Whether some color depends on what a link points at. Otherwise GNU's `ls` does not look, and targets are plain.
    pub fn examines_links(&self) -> bool {
        self.is_colored("or") || self.is_colored("mi") || self.links_look_like_targets()
    }

    /// The color of a file. For a symbolic link, `target` is what it points at, unless it dangles.
    pub fn of_file(&self, name: &[u8], metadata: &Metadata, target: Option<&Metadata>) -> Option<&[u8]> {
        let first = |choices: &[(bool, &'static str)], otherwise| {
            choices
                .iter()
                .find(|(applies, key)| *applies && self.is_colored(key))
                .map_or(otherwise, |choice| choice.1)
        };
        let has = |bits| metadata.mode & bits != 0;
        let key = match (metadata.kind, target) {
            (Kind::Symlink, Some(target)) if self.links_look_like_targets() => {
                return self.of_file(name, target, None);
            }
            (Kind::Symlink, None) if self.links_look_like_targets() || self.is_colored("or") => "or",
            (Kind::Symlink, _) => "ln",
            (Kind::File, _) => first(
                &[(has(0o4000), "su"), (has(0o2000), "sg"), (has(0o111), "ex"), (metadata.links > 1, "mh")],
                "fi",
            ),
            (Kind::Directory, _) => {
                first(&[(has(0o1000) && has(0o2), "tw"), (has(0o2), "ow"), (has(0o1000), "st")], "di")
            }
            (Kind::Fifo, _) => "pi",
            (Kind::Socket, _) => "so",
            (Kind::Device, _) => "cd",
        };
        let ends_with = |suffix: &[u8]| {
            name.len()
                .checked_sub(suffix.len())
                .is_some_and(|start| name[start..].eq_ignore_ascii_case(suffix))
        };
        let by_suffix =
            self.suffixes.iter().rev().filter(|_| key == "fi").find(|(suffix, _)| ends_with(suffix));
        by_suffix.map(|(_, color)| &color[..]).or(self.get(key))
    }

    /// The color of the name after a link's arrow.
    pub fn of_target(&self, name: &[u8], target: Option<&Metadata>) -> Option<&[u8]> {
        match target {
            Some(target) => self.of_file(name, target, None),
            None => self.get(if self.is_colored("mi") { "mi" } else { "or" }),
        }
    }
}
