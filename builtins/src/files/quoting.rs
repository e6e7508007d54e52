//! The styles in which `ls` and `stat` write file names.

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::Process;

use crate::common::choice::choose;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    Literal,
    Shell,
    ShellAlways,
    ShellEscape,
    ShellEscapeAlways,
    C,
    CMaybe,
    Escape,
    Locale,
    CLocale,
}

pub const STYLES: &[(&str, Quoting)] = &[
    ("literal", Quoting::Literal),
    ("shell", Quoting::Shell),
    ("shell-always", Quoting::ShellAlways),
    ("shell-escape", Quoting::ShellEscape),
    ("shell-escape-always", Quoting::ShellEscapeAlways),
    ("c", Quoting::C),
    ("c-maybe", Quoting::CMaybe),
    ("escape", Quoting::Escape),
    ("locale", Quoting::Locale),
    ("clocale", Quoting::CLocale),
];

impl Quoting {
    /// The style that `QUOTING_STYLE` names, if it names one.
    pub async fn from_env(p: &mut Process) -> Option<Self> {
        let name = p.env().get("QUOTING_STYLE")?.to_vec();
        let style = choose("quoting-style", &name, STYLES).ok();
        if style.is_none() {
            let name = quote::curly(&name);
            p.warn(format!("ignoring invalid value of environment variable QUOTING_STYLE: {name}")).await;
        }
        style
    }

    /// Whether only some names get quotes around them.
    pub fn is_selective(self) -> bool {
        matches!(self, Self::Shell | Self::ShellEscape | Self::CMaybe)
    }

    /// `name` in this style. The characters in `special` are protected too, as a colon is in a heading.
    pub fn apply(self, name: &[u8], special: &[char], is_utf8: bool) -> Vec<u8> {
        let has_special = self != Self::Literal && name.chars().any(|c| special.contains(&c));
        let has_high_bytes = !is_utf8 && !name.is_ascii();
        let escaped = |also: &[char]| {
            let text = quote::c_escaped(name, &[special, also].concat());
            if has_high_bytes { in_ascii(text.as_bytes()) } else { text }
        };
        match self {
            Self::Literal => return name.into(),
            Self::Shell | Self::ShellAlways => {
                return unescaped(name, self == Self::ShellAlways || has_special);
            }
            Self::ShellEscape | Self::ShellEscapeAlways if has_high_bytes => shell_in_ascii(name),
            Self::ShellEscape if !has_special => quote::shell_escape(name),
            Self::ShellEscape | Self::ShellEscapeAlways => quote::always(name),
            Self::CMaybe if escaped(&['"']).as_bytes() == name.replace("\\", "\\\\") => return name.into(),
            Self::CMaybe => return Self::C.apply(name, &[], is_utf8),
            Self::Escape => escaped(&[]),
            Self::Locale | Self::CLocale if is_utf8 => format!("‘{}’", escaped(&['’'])),
            Self::Locale => format!("'{}'", escaped(&['\''])),
            Self::C | Self::CLocale => format!("\"{}\"", escaped(&['"'])),
        }
        .into_bytes()
    }
}

/// Quotes for the shell, with control characters left as they are.
fn unescaped(name: &[u8], always: bool) -> Vec<u8> {
    // The other styles would escape what cannot be printed, so a letter stands in for that while they are asked.
    let plain: Vec<u8> = name
        .iter()
        .map(|&byte| match byte {
            b'\t' | b'\n' | b'\r' => b'*',
            b' '..=b'~' => byte,
            _ => b'x',
        })
        .collect();
    if !always && quote::shell_escape(&plain).as_bytes() == plain {
        name.into()
    } else if quote::always(&plain).starts_with('"') {
        [b"\"", name, b"\""].concat()
    } else {
        [&b"'"[..], &name.replace("'", "'\\''"), b"'"].concat()
    }
}

/// `text` with an octal escape for each byte beyond ASCII.
fn in_ascii(text: &[u8]) -> String {
    text.iter()
        .map(|&byte| if byte.is_ascii() { char::from(byte).into() } else { format!("\\{byte:o}") })
        .collect()
}

/// `'caf'$'\303\251'`
fn shell_in_ascii(name: &[u8]) -> String {
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~');
    let mut out = String::from(if name.first().is_some_and(is_plain) { "" } else { "''" });
    for run in name.chunk_by(|a, b| is_plain(a) == is_plain(b)) {
        out += &match is_plain(&run[0]) {
            true => format!("'{}'", run.replace("'", "'\\''").as_bstr()),
            false => format!("$'{}'", in_ascii(quote::c_escaped(run, &[]).as_bytes())),
        };
    }
    out
}

/// `text` with `?` for each character that cannot be printed.
pub fn hide_controls(text: &[u8], is_utf8: bool) -> Vec<u8> {
    if !is_utf8 {
        return text.iter().map(|&byte| if matches!(byte, b' '..=b'~') { byte } else { b'?' }).collect();
    }
    let shown = |c| if quote::is_printable(c) && c != char::REPLACEMENT_CHARACTER { c } else { '?' };
    text.chars().map(shown).collect::<String>().into_bytes()
}
