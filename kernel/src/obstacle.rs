//! What was refused or missing, as data, so that the layer above can say what to do about it.

/// Writes the hint for a notice. The layer above supplies it, since the remedies are its flags, methods and commands.
pub type Advice = fn(Obstacle<'_>) -> Option<String>;

/// Something that stopped a script, and that whoever set the sandbox up could change.
#[derive(Clone, Copy, Debug)]
pub enum Obstacle<'a> {
    /// The file at this path holds credentials.
    Credentials(&'a [u8]),
    /// A rule denies reading a file.
    ReadDenied,
    /// A path on the host is one of git's settings.
    GitSetting,
    /// No grant covers this URL prefix.
    Url(&'a str),
    /// This HTTP method is not granted.
    Method(&'a str),
    /// A host's address is private or local.
    PrivateAddress,
    /// Running WebAssembly files is not granted.
    Wasm,
    /// A path lies in an installed runtime.
    RuntimeFiles,
    /// The runtime with this name was installed by an earlier release.
    OutdatedRuntime(&'a str),
    /// A runtime was asked for what only a program of the host can do, such as loading native code.
    NeedsHostProgram,
    /// A file is a native program, which only a jail can run.
    NativeProgram,
    /// There is no command with this name.
    MissingCommand(&'a str),
}
