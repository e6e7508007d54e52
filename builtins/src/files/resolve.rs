//! Canonical and relative names for paths that need not exist.

use hermitsh_kernel::{Errno, Process, path};

/// How much of a path has to exist.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Existence {
    All,
    AllButLast,
    None,
}

/// The absolute name of `name` without `.` and `..` and, if `follow`, without symbolic links.
pub async fn resolve(p: &Process, name: &[u8], existence: Existence, follow: bool) -> Result<Vec<u8>, Errno> {
    if name.is_empty() {
        return Err(Errno::ENOENT);
    }
    let reversed = |name: &[u8]| name.rsplit(|&byte| byte == b'/').map(<[u8]>::to_vec).collect::<Vec<_>>();
    let mut resolved = if name.starts_with(b"/") { b"/".to_vec() } else { p.fs().cwd()? };
    let (mut pending, mut links) = (reversed(name), 0);
    while let Some(part) = pending.pop() {
        p.meter().tick(1 + resolved.len() / 64).await;
        let next = path::normalize(&resolved, &part);
        if matches!(&part[..], b"" | b"." | b"..") {
            resolved = next;
            continue;
        }
        let problem = match if follow { p.lstat(&next).await } else { p.stat(&next).await } {
            Ok(metadata) if metadata.is_symlink() && links < path::MAX_LINKS => {
                let target = p.fs().read_link(&next).await?;
                if target.starts_with(b"/") {
                    resolved.truncate(1);
                }
                pending.extend(reversed(&target));
                links += 1;
                continue;
            }
            Ok(metadata) if metadata.is_symlink() => Some(Errno::ELOOP),
            Ok(metadata) => (!metadata.is_dir() && !pending.is_empty()).then_some(Errno::ENOTDIR),
            Err(Errno::ENOENT)
                if existence == Existence::AllButLast && (!follow || pending.iter().all(Vec::is_empty)) =>
            {
                None
            }
            Err(errno) => Some(errno),
        };
        match problem {
            Some(errno) if existence != Existence::None => return Err(errno),
            _ => resolved = next,
        }
    }
    Ok(resolved)
}

/// How to reach `target` from `directory`. Both are canonical.
pub fn relative(target: &[u8], directory: &[u8]) -> Vec<u8> {
    let shared =
        path::components(target).zip(path::components(directory)).take_while(|(a, b)| a == b).count();
    let ups = path::components(directory).skip(shared).map(|_| &b".."[..]);
    let parts: Vec<&[u8]> = ups.chain(path::components(target).skip(shared)).collect();
    if parts.is_empty() { b".".into() } else { parts.join(&b'/') }
}
