//! The options of `set` and `shopt`, as one table of names and one set of bits.

/// Defines [`Flag`] and its table. Each row is a variant, the option's name, its letter if it has one, and
/// `= true` if it starts on.
macro_rules! options {
    ($($variant:ident $name:literal $(-$letter:literal)? $(= $default:literal)?,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Flag { $($variant,)* }

        const ALL: &[(Flag, &str, &str, bool)] =
            &[$((Flag::$variant, $name, concat!($($letter)?), false $(|| $default)?),)*];
    };
}

options! {
    AllExport "allexport" -"a",
    BraceExpand "braceexpand" -"B" = true,
    Emacs "emacs",
    ErrExit "errexit" -"e",
    ErrTrace "errtrace" -"E",
    FuncTrace "functrace" -"T",
    HashAll "hashall" -"h" = true,
    HistExpand "histexpand" -"H",
    History "history",
    IgnoreEof "ignoreeof",
    SetInteractiveComments "interactive-comments" = true,
    Keyword "keyword" -"k",
    Monitor "monitor" -"m",
    NoClobber "noclobber" -"C",
    NoExec "noexec" -"n",
    NoGlob "noglob" -"f",
    NoLog "nolog",
    Notify "notify" -"b",
    NoUnset "nounset" -"u",
    OneCmd "onecmd" -"t",
    Physical "physical" -"P",
    PipeFail "pipefail",
    Posix "posix",
    Privileged "privileged" -"p",
    Verbose "verbose" -"v",
    Vi "vi",
    XTrace "xtrace" -"x",
    // The options above belong to `set` and those below to `shopt`. Each group is in the order that bash
    // lists it.
    AutoCd "autocd",
    AssocExpandOnce "assoc_expand_once",
    CdableVars "cdable_vars",
    CdSpell "cdspell",
    CheckHash "checkhash",
    CheckJobs "checkjobs",
    CheckWinSize "checkwinsize" = true,
    CmdHist "cmdhist" = true,
    Compat31 "compat31",
    Compat32 "compat32",
    Compat40 "compat40",
    Compat41 "compat41",
    Compat42 "compat42",
    Compat43 "compat43",
    Compat44 "compat44",
    CompleteFullQuote "complete_fullquote" = true,
    DirExpand "direxpand",
    DirSpell "dirspell",
    DotGlob "dotglob",
    ExecFail "execfail",
    ExpandAliases "expand_aliases",
    ExtDebug "extdebug",
    ExtGlob "extglob",
    ExtQuote "extquote" = true,
    FailGlob "failglob",
    ForceFignore "force_fignore" = true,
    GlobAsciiRanges "globasciiranges" = true,
    GlobSkipDots "globskipdots" = true,
    GlobStar "globstar",
    GnuErrFmt "gnu_errfmt",
    HistAppend "histappend",
    HistReedit "histreedit",
    HistVerify "histverify",
    HostComplete "hostcomplete" = true,
    HupOnExit "huponexit",
    InheritErrExit "inherit_errexit",
    InteractiveComments "interactive_comments" = true,
    LastPipe "lastpipe",
    LitHist "lithist",
    LocalVarInherit "localvar_inherit",
    LocalVarUnset "localvar_unset",
    LoginShell "login_shell",
    MailWarn "mailwarn",
    NoEmptyCmdCompletion "no_empty_cmd_completion",
    NoCaseGlob "nocaseglob",
    NoCaseMatch "nocasematch",
    NoExpandTranslation "noexpand_translation",
    NullGlob "nullglob",
    PatSubReplacement "patsub_replacement" = true,
    ProgComp "progcomp" = true,
    ProgCompAlias "progcomp_alias",
    PromptVars "promptvars" = true,
    RestrictedShell "restricted_shell",
    ShiftVerbose "shift_verbose",
    SourcePath "sourcepath" = true,
    VarRedirClose "varredir_close",
    XpgEcho "xpg_echo",
}

/// Which builtin sets an option: `set -o` or `shopt`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Set,
    Shopt,
}

impl Family {
    /// The builtin's options, in the order that it lists them.
    pub fn flags(self) -> impl Iterator<Item = Flag> {
        let (set, shopt) = ALL.split_at(Flag::AutoCd as usize);
        if self == Self::Set { set } else { shopt }.iter().map(|option| option.0)
    }

    pub fn find(self, name: &[u8]) -> Option<Flag> {
        self.flags().find(|flag| flag.name().as_bytes() == name)
    }
}

impl Flag {
    pub fn name(self) -> &'static str {
        ALL[self as usize].1
    }

    /// The option that a letter of `set` stands for, such as `e` for errexit.
    pub fn from_letter(letter: u8) -> Option<Self> {
        ALL.iter().find(|option| option.2.as_bytes() == [letter]).map(|option| option.0)
    }

    /// Whether the option changes a non-interactive bash in a way that is not implemented. Turning such an
    /// option on is refused.
    pub fn is_unsupported(self) -> bool {
        use Flag::*;
        matches!(self, Compat31 | Compat32 | Compat40 | Compat41 | Compat42 | Compat43 | Compat44)
    }
}

/// The options that are on, as one bit for each [`Flag`].
#[derive(Clone, Copy)]
pub struct Options(u128);

impl Default for Options {
    fn default() -> Self {
        Self(ALL.iter().map(|option| u128::from(option.3) << option.0 as u32).sum())
    }
}

impl Options {
    #[inline]
    pub fn has(self, flag: Flag) -> bool {
        self.0 >> flag as u32 & 1 == 1
    }

    /// Turns an option on or off, with the other options that bash ties to it.
    pub fn set(&mut self, flag: Flag, on: bool) {
        match flag {
            Flag::Vi if on => self.set(Flag::Emacs, false),
            Flag::Emacs if on => self.set(Flag::Vi, false),
            Flag::Posix if on != self.has(flag) => {
                self.set(Flag::ExpandAliases, on);
                self.set(Flag::ShiftVerbose, on);
                self.set(Flag::InheritErrExit, on || self.has(Flag::InheritErrExit));
            }
            Flag::ExtDebug => {
                [Flag::FuncTrace, Flag::ErrTrace].into_iter().for_each(|flag| self.set(flag, on))
            }
            _ => {}
        }
        self.0 = self.0 & !(1 << flag as u32) | u128::from(on) << flag as u32;
    }

    /// The letters of `$-`, without the `c` or `s` that says where the script comes from.
    pub fn letters(self, restricted: bool) -> Vec<u8> {
        let on = |letter: &u8| Flag::from_letter(*letter).map_or(restricted, |flag| self.has(flag));
        b"abefhkmnprtuvxBCEHPT".iter().copied().filter(on).collect()
    }

    /// The options of a family that are on, joined by colons, as SHELLOPTS and BASHOPTS hold them.
    pub fn list(self, family: Family) -> Vec<u8> {
        family
            .flags()
            .filter(|&flag| self.has(flag))
            .map(Flag::name)
            .collect::<Vec<_>>()
            .join(":")
            .into_bytes()
    }
}
