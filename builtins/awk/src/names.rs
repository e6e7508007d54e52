//! The names that the language predefines, and the numbering of a program's own.

use std::ops::RangeInclusive;

use foldhash::fast::FixedState;
use indexmap::IndexSet;

/// Names, numbered in order of first appearance.
#[derive(Clone, Default)]
pub struct Names(IndexSet<String, FixedState>);

impl Names {
    /// The global variables that exist before any program does.
    pub fn predefined() -> Self {
        Self(Special::ALL.iter().map(|(name, _)| (*name).to_owned()).collect())
    }

    pub fn intern(&mut self, name: &str) -> u32 {
        self.find(name).unwrap_or_else(|| self.0.insert_full(name.to_owned()).0 as u32)
    }

    pub fn find(&self, name: &str) -> Option<u32> {
        self.0.get_index_of(name).map(|index| index as u32)
    }

    pub fn name(&self, id: u32) -> &str {
        self.0.get_index(id as usize).map_or("", String::as_str)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

macro_rules! specials {
    ($($variant:ident $name:literal)*) => {
        /// A predefined variable. Its discriminant is its global slot.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Special { $($variant),* }

        impl Special {
            const ALL: &[(&str, Self)] = &[$(($name, Self::$variant)),*];
        }
    };
}

specials! {
    Nf "NF" Fs "FS" FieldWidths "FIELDWIDTHS" Fpat "FPAT" Rs "RS" Ofs "OFS" Ors "ORS" Ofmt "OFMT"
    Convfmt "CONVFMT" IgnoreCase "IGNORECASE" Lint "LINT" Subsep "SUBSEP" Nr "NR" Fnr "FNR" Filename "FILENAME" Rt "RT"
    Rstart "RSTART" Rlength "RLENGTH" Errno "ERRNO" Argc "ARGC" Argind "ARGIND" Argv "ARGV"
    Environ "ENVIRON" Procinfo "PROCINFO" Symtab "SYMTAB" Functab "FUNCTAB" Binmode "BINMODE"
    Prec "PREC" RoundMode "ROUNDMODE" TextDomain "TEXTDOMAIN"
}

impl Special {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|(known, _)| *known == name).map(|&(_, special)| special)
    }

    /// The variable in `slot`, if assigning to it changes how the machine works.
    pub fn setting(slot: u32) -> Option<Self> {
        Self::ALL[..=Self::Subsep as usize].get(slot as usize).map(|&(_, special)| special)
    }
}

macro_rules! builtins {
    ($($variant:ident $name:literal $arity:expr;)*) => {
        /// A built-in function.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Builtin { $($variant),* }

        impl Builtin {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn arity(self) -> RangeInclusive<usize> {
                match self { $(Self::$variant => $arity),* }
            }
        }
    };
}

builtins! {
    And "and" 2..=usize::MAX;
    Asort "asort" 1..=3;
    Asorti "asorti" 1..=3;
    Atan2 "atan2" 2..=2;
    Bindtextdomain "bindtextdomain" 1..=2;
    Close "close" 1..=2;
    Compl "compl" 1..=1;
    Cos "cos" 1..=1;
    Dcgettext "dcgettext" 1..=3;
    Dcngettext "dcngettext" 3..=5;
    Exp "exp" 1..=1;
    Fflush "fflush" 0..=1;
    Gensub "gensub" 3..=4;
    Gsub "gsub" 2..=3;
    Index "index" 2..=2;
    Int "int" 1..=1;
    IsArray "isarray" 1..=1;
    Length "length" 0..=1;
    Log "log" 1..=1;
    Lshift "lshift" 2..=2;
    Match "match" 2..=3;
    Mkbool "mkbool" 1..=1;
    Mktime "mktime" 1..=2;
    Or "or" 2..=usize::MAX;
    Patsplit "patsplit" 2..=4;
    Rand "rand" 0..=0;
    Rshift "rshift" 2..=2;
    Sin "sin" 1..=1;
    Split "split" 2..=4;
    Sprintf "sprintf" 1..=usize::MAX;
    Sqrt "sqrt" 1..=1;
    Srand "srand" 0..=1;
    Strftime "strftime" 0..=3;
    Strtonum "strtonum" 1..=1;
    Sub "sub" 2..=3;
    Substr "substr" 2..=3;
    System "system" 1..=1;
    Systime "systime" 0..=0;
    Tolower "tolower" 1..=1;
    Toupper "toupper" 1..=1;
    Typeof "typeof" 1..=2;
    Xor "xor" 2..=usize::MAX;
}

impl Builtin {
    /// Whether POSIX awk has it. The names of the others are free for parameters and in other namespaces.
    pub fn is_standard(self) -> bool {
        use Builtin::*;
        matches!(self, Atan2 | Cos | Exp | Int | Log | Rand | Sin | Sqrt | Srand | Close | Fflush | System)
            || matches!(
                self,
                Gsub | Index | Length | Match | Split | Sprintf | Sub | Substr | Tolower | Toupper
            )
    }

    /// The name of the function that stands for it in an indirect call with `count` arguments.
    pub fn stand_in(self, count: u32) -> String {
        format!("<{} {count}>", self.name())
    }
}

/// A name as the program's tables have it: `awk` is the namespace of those that show none.
pub fn without_default_namespace(name: &[u8]) -> &[u8] {
    name.strip_prefix(b"awk::").unwrap_or(name)
}
