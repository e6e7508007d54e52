//! What the filesystem asks in order to protect the host's files from scripts.
//!
//! The filesystem enforces the answers on every route to a file: opening, linking, renaming and replacing. It does
//! not know which files need that. Every [`Caller`](crate::Caller) must supply [`Guards`], and no method has a
//! default, so protection cannot be left out by accident.

/// Knows which of the host's files hold credentials, and which tell the host's programs what to run.
pub trait Guards: Send + Sync {
    /// Whether the file at this path of the host may hold credentials, going by the path alone.
    fn suspect(&self, path: &[u8]) -> Option<Suspicion>;

    /// Whether a file's name says that it is for everybody to read, as an example's or a public key's does.
    /// Such a file stays readable through a link whose own name is suspect.
    fn is_public(&self, name: &[u8]) -> bool;

    /// Overwrites the credentials in the contents of a file that is [`Exposure::Masked`].
    fn mask(&self, contents: &mut [u8]);

    /// Whether changing `path` in a read-write mount could make one of the host's programs run something.
    ///
    /// The path is relative to the mount and has no link in it. `is_dir` says that it is a directory before and
    /// after the change. `has_file` tells whether the mount has something other than a directory at a path.
    fn is_setting(&self, path: &[u8], is_dir: bool, has_file: &dyn Fn(&[u8]) -> bool) -> bool;

    /// Whether such a path is harmless unless its contents name a program, so that a view which
    /// [vouches](crate::View::vouching) for what it writes may change it.
    fn depends_on_contents(&self, _path: &[u8], _is_dir: bool, _has_file: &dyn Fn(&[u8]) -> bool) -> bool {
        false
    }
}

/// How much of a file a script may see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exposure {
    /// The whole file.
    Open,
    /// Everything except credentials, which read as stars.
    Masked,
    /// Nothing.
    Withheld,
}

/// What the path of a file says about whether it holds credentials.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Suspicion {
    /// The file holds credentials, whatever its contents look like.
    Certain,
    /// The file's contents must be inspected to tell.
    Possible(&'static Inspection),
}

impl Suspicion {
    /// How much a script may see of such a file, given its contents.
    pub fn exposure(self, contents: &[u8]) -> Exposure {
        match self {
            Self::Certain => Exposure::Withheld,
            Self::Possible(inspection) => {
                let head = &contents[..contents.len().min(inspection.needs)];
                if (inspection.finds_credentials)(head) { inspection.if_found } else { Exposure::Open }
            }
        }
    }
}

/// A way to tell from its contents whether one kind of file holds credentials.
#[derive(Debug)]
pub struct Inspection {
    /// The kind of file. Inspections are equal if this is, and a file may then be renamed from one to the other.
    pub kind: &'static str,
    /// How many of the file's first bytes are looked at.
    pub needs: usize,
    /// Whether those bytes hold credentials.
    pub finds_credentials: fn(&[u8]) -> bool,
    /// How much a script may see of a file that holds some.
    pub if_found: Exposure,
    /// Whether a script may append to a file that is withheld, since nothing added can hide what was found.
    pub allows_appending: bool,
}

impl PartialEq for Inspection {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
    }
}
