//! The host user's git identity and global ignore file.
//!
//! Our own git reads the host's configuration, in a call that sees the host's files and runs no script. So includes,
//! their conditions and links are followed as git follows them, and no program of the host is started.
#![allow(clippy::disallowed_methods)]

use std::io;
use std::os::unix::ffi::OsStringExt;
use std::sync::{Arc, Mutex};

use async_lock::OnceCell;
use hermitsh_git::user::{self, User};
use hermitsh_kernel::{Call, CallOptions, HostDirectory, Status, lock, path};
use hermitsh_vfs::{Access, Budget, Entry, Fs, Snapshot};

use crate::NativeHost;
use crate::guards::reserved::open_dir;
use crate::image::BUILT;

/// Configuration files are small, and a link to something endless must not fill memory.
const MEMORY: usize = 64 << 20;

async fn read(dir: &[u8]) -> io::Result<User> {
    let mut files = Snapshot::empty(BUILT);
    files.plant(b"/", Entry::mount(Arc::new(open_dir("/".as_ref())?), Access::ReadOnly), BUILT)?;
    let fs = Fs::new(files, Arc::new(Budget::new(MEMORY)));
    let system = Arc::new(crate::sandbox::new_system(fs, Arc::new(NativeHost::default()), Vec::new()));
    let variable = |name: &&str| Some((name.as_bytes().into(), std::env::var_os(name)?.into_vec()));
    let env = user::VARIABLES.iter().filter_map(variable).collect();
    let result = Arc::new(Mutex::new(None));
    let (done, dir) = (result.clone(), dir.to_vec());
    let call = Call::new(system, CallOptions::default()).run(env, |p| {
        Box::pin(async move {
            *lock(&done) = Some(user::read(&p, &dir).await);
            Status::SUCCESS.into()
        })
    });
    call.await;
    let user = lock(&result).take().unwrap_or_else(|| Err("it is too large".into()));
    user.map_err(|why| io::Error::other(format!("the host's git configuration could not be read: {why}")))
}

/// The `/etc/git` entries that give the sandbox's git the host user's settings, as they apply in `cwd`.
pub fn files(mounts: &[HostDirectory], cwd: &[u8]) -> [(&'static str, Entry); 4] {
    let on_host = |dir: &HostDirectory| Some(path::join(&dir.path, path::strip(cwd, &dir.at)?));
    let dir = mounts.iter().rev().find_map(on_host).unwrap_or_else(|| b"/".into());
    let shared = Arc::new((dir, OnceCell::new()));
    let file = |part: fn(&User) -> &Vec<u8>| {
        let shared = shared.clone();
        Entry::lazy_file(move || {
            let shared = shared.clone();
            Box::pin(async move { Ok(part(shared.1.get_or_try_init(|| read(&shared.0)).await?).clone()) })
        })
    };
    let entries = [
        ("/etc/git", Entry::dir()),
        ("/etc/git/config", file(|user| &user.config)),
        ("/etc/git/filters", file(|user| &user.filters)),
        ("/etc/git/ignore", file(|user| &user.ignore)),
    ];
    entries.map(|(at, entry)| (at, entry.owned_by_root()))
}
