//! Paths as bytes. Nothing here looks at a filesystem.

/// How many symbolic links one path may lead through, as on Linux.
pub const MAX_LINKS: usize = 40;

/// The components of `path`, without empty ones.
pub fn components(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').filter(|part| !part.is_empty())
}

/// `dir/name`, with one slash between them. An empty `dir` gives `name`.
pub fn join(dir: &[u8], name: &[u8]) -> Vec<u8> {
    let slash: &[u8] = if dir.is_empty() || dir.ends_with(b"/") { b"" } else { b"/" };
    [dir, slash, name].concat()
}

/// `path` without its final slashes, unless it has nothing else.
pub fn trim_slashes(path: &[u8]) -> &[u8] {
    let end = path.iter().rposition(|&byte| byte != b'/').map_or(path.len().min(1), |last| last + 1);
    &path[..end]
}

/// The last component, as `basename` gives it.
pub fn basename(path: &[u8]) -> &[u8] {
    components(path).next_back().unwrap_or(trim_slashes(path))
}

/// All but the last component, as `dirname` gives it.
pub fn dirname(path: &[u8]) -> &[u8] {
    match trim_slashes(path).iter().rposition(|&byte| byte == b'/') {
        Some(slash) => trim_slashes(&path[..=slash]),
        None => b".",
    }
}

/// Makes `path` absolute against `base`, and removes `.` and `..` lexically, without following links.
pub fn normalize(base: &[u8], path: &[u8]) -> Vec<u8> {
    let base = if path.starts_with(b"/") { &[] } else { base };
    let mut out = Vec::with_capacity(base.len() + path.len() + 1);
    for part in components(base).chain(components(path)) {
        match part {
            b"." => {}
            b".." => out.truncate(out.iter().rposition(|&byte| byte == b'/').unwrap_or(0)),
            _ => {
                out.push(b'/');
                out.extend_from_slice(part);
            }
        }
    }
    if out.is_empty() {
        out.push(b'/');
    }
    out
}

/// `path` relative to `dir`: empty if they are equal, and `None` if it is outside `dir`. Both must be normalised.
pub fn strip<'a>(path: &'a [u8], dir: &[u8]) -> Option<&'a [u8]> {
    match path.strip_prefix(dir.strip_suffix(b"/").unwrap_or(dir))? {
        [] => Some(b""),
        rest => rest.strip_prefix(b"/"),
    }
}

/// The directories above a normalised path, outermost first, without the root.
pub fn ancestors(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    (1..path.len()).filter(|&end| path[end] == b'/').map(|end| &path[..end])
}

/// Whether a symbolic link to `target` stays inside a directory when the host's programs follow it. `path` is the
/// link's location, relative to that directory.
pub fn stays_inside(target: &[u8], path: &[u8]) -> bool {
    let climbs = components(target).take_while(|&part| part == b"..").count();
    let climbs_later = components(target).skip(climbs).any(|part| part == b"..");
    !target.starts_with(b"/") && !climbs_later && climbs < components(path).count()
}
