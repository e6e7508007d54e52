//! What the usual terminals can do, as far as scripts ask. The strings are in terminfo's notation for parameters.

/// A capability's name and its string. A number is written in decimal, after a `#`.
type Row = (&'static str, &'static str);

/// A terminal is layers of capabilities. The first layer that has a name decides, and an empty string means none.
#[derive(Clone, Copy)]
pub struct Terminal(&'static [&'static [Row]]);

pub enum Capability {
    Number(Option<u32>),
    Text(Option<&'static str>),
}

/// The names that [`Terminal::named`] knows.
pub const NAMES: &str = "xterm, screen and tmux, each also with -256color; linux, vt100 and dumb";

const DUMB: &[Row] = &[("cols", "#80"), ("bel", "\x07"), ("cr", "\r"), ("cud1", "\n"), ("ind", "\n")];

const VT100: &[Row] = &[
    ("lines", "#24"),
    ("it", "#8"),
    ("ht", "\t"),
    ("blink", "\x1b[5m"),
    ("bold", "\x1b[1m"),
    ("rev", "\x1b[7m"),
    ("smso", "\x1b[7m"),
    ("rmso", "\x1b[m"),
    ("smul", "\x1b[4m"),
    ("rmul", "\x1b[m"),
    ("sgr0", "\x1b[m\x0f"),
    ("smam", "\x1b[?7h"),
    ("rmam", "\x1b[?7l"),
    ("clear", "\x1b[H\x1b[J"),
    ("ed", "\x1b[J"),
    ("el", "\x1b[K"),
    ("el1", "\x1b[1K"),
    ("home", "\x1b[H"),
    ("cup", "\x1b[%i%p1%d;%p2%dH"),
    ("cuu", "\x1b[%p1%dA"),
    ("cud", "\x1b[%p1%dB"),
    ("cuf", "\x1b[%p1%dC"),
    ("cub", "\x1b[%p1%dD"),
    ("cuu1", "\x1b[A"),
    ("cuf1", "\x1b[C"),
    ("cub1", "\x08"),
    ("sc", "\x1b7"),
    ("rc", "\x1b8"),
];

/// What every terminal with colors adds to a VT100.
const COLORS: &[Row] = &[
    ("colors", "#8"),
    ("pairs", "#64"),
    ("setaf", "\x1b[3%p1%dm"),
    ("setab", "\x1b[4%p1%dm"),
    ("op", "\x1b[39;49m"),
    ("dim", "\x1b[2m"),
    ("rmso", "\x1b[27m"),
    ("rmul", "\x1b[24m"),
    ("civis", "\x1b[?25l"),
    ("hpa", "\x1b[%i%p1%dG"),
    ("vpa", "\x1b[%i%p1%dd"),
    ("dl", "\x1b[%p1%dM"),
    ("dl1", "\x1b[M"),
    ("il", "\x1b[%p1%dL"),
    ("il1", "\x1b[L"),
];

const MANY_COLORS: &[Row] = &[
    ("colors", "#256"),
    ("pairs", "#65536"),
    ("setaf", "\x1b[%?%p1%{8}%<%t3%p1%d%e%p1%{16}%<%t9%p1%{8}%-%d%e38;5;%p1%d%;m"),
    ("setab", "\x1b[%?%p1%{8}%<%t4%p1%d%e%p1%{16}%<%t10%p1%{8}%-%d%e48;5;%p1%d%;m"),
];

/// What xterm and tmux have, and screen lacks. `E3` clears the scrollback.
const MODERN: &[Row] = &[
    ("sitm", "\x1b[3m"),
    ("ritm", "\x1b[23m"),
    ("invis", "\x1b[8m"),
    ("smxx", "\x1b[9m"),
    ("E3", "\x1b[3J"),
];

const XTERM: &[Row] = &[
    ("sgr0", "\x1b(B\x1b[m"),
    ("clear", "\x1b[H\x1b[2J"),
    ("cnorm", "\x1b[?12l\x1b[?25h"),
    ("smcup", "\x1b[?1049h\x1b[22;0;0t"),
    ("rmcup", "\x1b[?1049l\x1b[23;0;0t"),
    ("ech", "\x1b[%p1%dX"),
];

const MULTIPLEXER: &[Row] = &[
    ("cuu1", "\x1bM"),
    ("cnorm", "\x1b[34h\x1b[?25h"),
    ("smcup", "\x1b[?1049h"),
    ("rmcup", "\x1b[?1049l"),
    ("smam", ""),
    ("rmam", ""),
];

const SCREEN: &[Row] = &[("smso", "\x1b[3m"), ("rmso", "\x1b[23m")];

const LINUX: &[Row] = &[
    ("civis", "\x1b[?25l\x1b[?1c"),
    ("cnorm", "\x1b[?25h\x1b[?0c"),
    ("ech", "\x1b[%p1%dX"),
    ("E3", "\x1b[3J"),
];

/// It has every capability that any of the others has.
const RICHEST: Terminal = Terminal(&[MANY_COLORS, XTERM, MODERN, COLORS, VT100, DUMB]);

impl Terminal {
    pub fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"dumb" => Self(&[DUMB]),
            b"vt100" => Self(&[VT100, DUMB]),
            b"linux" => Self(&[LINUX, COLORS, VT100, DUMB]),
            b"xterm" | b"xterm-debian" => Self(&[XTERM, MODERN, COLORS, VT100, DUMB]),
            b"xterm-256color" => RICHEST,
            b"screen" => Self(&[SCREEN, MULTIPLEXER, COLORS, VT100, DUMB]),
            b"screen-256color" => Self(&[MANY_COLORS, SCREEN, MULTIPLEXER, COLORS, VT100, DUMB]),
            b"tmux" => Self(&[MULTIPLEXER, MODERN, COLORS, VT100, DUMB]),
            b"tmux-256color" => Self(&[MANY_COLORS, MULTIPLEXER, MODERN, COLORS, VT100, DUMB]),
            _ => return None,
        })
    }

    /// Its value for a capability, unless the name is not one that is known here.
    pub fn get(self, name: &[u8]) -> Option<Capability> {
        Some(match RICHEST.text(name)?.starts_with('#') {
            true => Capability::Number(self.text(name).and_then(|text| text[1..].parse().ok())),
            false => Capability::Text(self.text(name)),
        })
    }

    pub fn text(self, name: &[u8]) -> Option<&'static str> {
        let row = self.0.iter().copied().flatten().find(|(known, _)| known.as_bytes() == name)?;
        Some(row.1).filter(|text| !text.is_empty())
    }
}
