//! Linux's signals, by number and by name.

const NAMES: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE",
    "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ",
    "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];
const RTMIN: u8 = 34;
const RTMAX: u8 = 64;

/// A signal, from 1 to 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Signal(u8);

#[allow(missing_docs)]
impl Signal {
    pub const HUP: Self = Self(1);
    pub const INT: Self = Self(2);
    pub const QUIT: Self = Self(3);
    pub const ABRT: Self = Self(6);
    pub const KILL: Self = Self(9);
    pub const USR1: Self = Self(10);
    pub const PIPE: Self = Self(13);
    pub const ALRM: Self = Self(14);
    pub const TERM: Self = Self(15);
    pub const CHLD: Self = Self(17);
    pub const CONT: Self = Self(18);
    pub const STOP: Self = Self(19);
}

impl Signal {
    /// The signal with this number.
    pub fn new(number: u8) -> Option<Self> {
        (1..=RTMAX).contains(&number).then_some(Self(number))
    }

    /// Every signal that has a name.
    pub fn all() -> impl Iterator<Item = Self> {
        (1..=31).chain(RTMIN..=RTMAX).map(Self)
    }

    /// Reads a number, or a name in any case with or without `SIG`.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?.to_ascii_uppercase();
        match text.parse() {
            Ok(number) => Self::new(number),
            Err(_) => Self::all().find(|signal| signal.name() == text.strip_prefix("SIG").unwrap_or(&text)),
        }
    }

    /// The signal's number.
    pub fn number(self) -> u8 {
        self.0
    }

    /// The signal's name without `SIG`.
    pub fn name(self) -> String {
        match self.0 {
            number @ ..=31 => NAMES[usize::from(number) - 1].to_owned(),
            RTMIN => "RTMIN".to_owned(),
            RTMAX => "RTMAX".to_owned(),
            number @ 35..=49 => format!("RTMIN+{}", number - RTMIN),
            number @ 50.. => format!("RTMAX-{}", RTMAX - number),
            number => number.to_string(),
        }
    }

    /// What `strsignal` calls the signals that usually end a job.
    pub fn description(self) -> String {
        let words = match self.0 {
            1 => "Hangup",
            2 => "Interrupt",
            3 => "Quit",
            4 => "Illegal instruction",
            6 => "Aborted",
            7 => "Bus error",
            8 => "Floating point exception",
            9 => "Killed",
            10 => "User defined signal 1",
            11 => "Segmentation fault",
            12 => "User defined signal 2",
            13 => "Broken pipe",
            14 => "Alarm clock",
            15 => "Terminated",
            number => return format!("Signal {number}"),
        };
        words.to_owned()
    }

    /// Whether the signal ends a process that neither catches nor ignores it.
    pub fn is_fatal(self) -> bool {
        !matches!(self.0, 17..=23 | 28)
    }

    pub(crate) fn stops(self) -> bool {
        matches!(self.0, 19..=22)
    }

    /// The signal's bit in a mask of signals.
    pub fn bit(self) -> u64 {
        1 << (self.0 - 1)
    }
}
