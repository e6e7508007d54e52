//! The files and commands that every sandbox starts with. They are built once, and shared until written.

use std::sync::{Arc, LazyLock};

use hermitsh_kernel::{Commands, DEFAULT_PATH, Env};
use hermitsh_vfs::{Device, Entry, Snapshot, Timestamp};

use crate::catalogue;

pub const HOME: &str = "/home/user";
/// Where a root is mounted.
#[cfg(unix)]
pub const PROJECT: &str = "/home/user/project";

/// 2026-01-01T00:00:00Z. It is fixed so that a run with a fixed clock repeats.
pub const BUILT: Timestamp = Timestamp { seconds: 1_767_225_600, nanos: 0 };

/// Scripts read this to learn how the tools behave, and here they behave as Debian 12's do.
const OS_RELEASE: &str = r#"PRETTY_NAME="Debian GNU/Linux 12 (bookworm), as imitated by hermitsh"
NAME="Debian GNU/Linux"
VERSION_ID="12"
VERSION="12 (bookworm)"
VERSION_CODENAME=bookworm
ID=debian
VARIANT="hermitsh sandbox"
VARIANT_ID=hermitsh
"#;

pub struct Image {
    pub files: Snapshot,
    pub commands: Arc<Commands>,
    pub env: Env,
}

/// The standard files and directories other than the commands. Each comes after its parent.
pub fn standard_files() -> impl Iterator<Item = (String, Entry)> {
    let system = [
        ("/bin", Entry::symlink(b"usr/bin")),
        ("/dev", Entry::dir()),
        ("/dev/fd", Entry::descriptors().mode(0o555)),
        ("/dev/full", Entry::device(Device::Full)),
        ("/dev/null", Entry::device(Device::Null)),
        ("/dev/random", Entry::device(Device::Random)),
        ("/dev/stderr", Entry::symlink(b"fd/2")),
        ("/dev/stdin", Entry::symlink(b"fd/0")),
        ("/dev/stdout", Entry::symlink(b"fd/1")),
        ("/dev/tty", Entry::absent_device()),
        ("/dev/urandom", Entry::device(Device::Random)),
        ("/dev/zero", Entry::device(Device::Zero)),
        ("/etc", Entry::dir()),
        ("/etc/debian_version", Entry::file(b"12.0\n")),
        ("/etc/group", Entry::file(b"root:x:0:\nuser:x:1000:\n")),
        ("/etc/hostname", Entry::file(b"sandbox\n")),
        ("/etc/os-release", Entry::file(OS_RELEASE.as_bytes())),
        (
            "/etc/passwd",
            Entry::file(b"root:x:0:0:root:/root:/bin/bash\nuser:x:1000:1000::/home/user:/bin/bash\n"),
        ),
        ("/usr", Entry::dir()),
        ("/usr/bin", Entry::dir()),
    ];
    let system = system.map(|(path, entry)| (path.to_owned(), entry.owned_by_root()));
    let own = [(HOME, 0o755), ("/tmp", 0o755), ("/usr/local/bin", 0o755)];
    let own = own.map(|(path, mode)| (path.to_owned(), Entry::dir().mode(mode)));
    system.into_iter().chain(own)
}

/// A tree of the standard files, with a file in `/usr/bin` for each of `commands`.
pub fn files(commands: &Commands) -> Snapshot {
    let mut files = Snapshot::empty(BUILT);
    for (path, entry) in standard_files() {
        files.plant(path.as_bytes(), entry, BUILT).expect("the standard paths do not clash");
    }
    files.fill(b"/usr/bin", commands.stubs(), BUILT).expect("it is a standard directory");
    files
}

pub static IMAGE: LazyLock<Image> = LazyLock::new(|| {
    let mut commands = Commands::default();
    hermitsh_shell::tools()
        .chain(hermitsh_builtins::tools())
        .chain([hermitsh_kernel::tool!(catalogue)])
        .for_each(|tool| commands.add(Arc::new(tool)));
    #[cfg(feature = "git")]
    commands.add(Arc::new(hermitsh_git::TOOL));

    let files = files(&commands);
    let env = [
        ("HOME", HOME.as_bytes()),
        ("LANG", b"C.UTF-8"),
        ("PATH", DEFAULT_PATH),
        ("TZ", b"UTC"),
        ("USER", b"user"),
    ];
    let env = env.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
    Image { files, commands: Arc::new(commands), env }
});
