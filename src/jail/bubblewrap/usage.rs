//! Measuring what a holder's programs use, from its `/proc`. A control group would do it, but an ordinary user may have
//! none to give.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::holder::Holder;
use super::program::SPARE_THREADS;
use crate::jail::Usage;

/// The first number on the line of a file in `/proc` that starts with `name`.
fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}

fn read(dir: &Path, name: &str) -> String {
    String::from_utf8_lossy(&fs::read(dir.join(name)).unwrap_or_default()).into()
}

pub fn measure(holder: &Holder) -> Usage {
    let (mut usage, mut threads, mut resident, mut nameless) =
        (Usage::default(), 0, Vec::new(), BTreeMap::new());
    for dir in
        fs::read_dir(holder.reach("/proc".as_ref())).into_iter().flatten().flatten().map(|it| it.path())
    {
        let is_process = dir.file_name().is_some_and(|name| name.as_encoded_bytes()[0].is_ascii_digit());
        let status = if is_process { read(&dir, "status") } else { continue };
        // A jailed process has a second number, in its own namespace. The first there is bubblewrap's.
        let numbers = status.lines().find_map(|line| line.strip_prefix("NSpid:"));
        if numbers.and_then(|numbers| numbers.split_whitespace().nth(1)).is_none_or(|inner| inner == "1") {
            continue;
        }
        usage.processes += 1;
        threads += field(&status, "Threads:").unwrap_or(1) as usize;
        for open in fs::read_dir(dir.join("fd")).into_iter().flatten().flatten().map(|it| it.path()) {
            if let Some(file) = open.metadata().ok().filter(|file| file.is_file() && file.nlink() == 0) {
                let is_memory = open
                    .read_link()
                    .is_ok_and(|it| it.as_os_str().as_encoded_bytes().starts_with(b"/memfd:"));
                nameless.insert((file.dev(), file.ino()), (is_memory, file.blocks() * 512));
            }
        }
        let [own, shared, swapped] =
            ["RssAnon:", "RssShmem:", "VmSwap:"].map(|name| field(&status, name).unwrap_or(0) << 10);
        resident.push((dir, own, shared));
        usage.memory += swapped;
    }
    // Counting once the pages that processes share is slow, and matters only near the limit.
    let is_exact = resident.len() > 1
        && resident.iter().map(|(_, own, shared)| own + shared).sum::<u64>() > holder.memory / 2;
    let mut mapped = 0;
    for (dir, own, shared) in resident {
        let shares = if is_exact { read(&dir, "smaps_rollup") } else { String::new() };
        usage.memory += field(&shares, "Pss_Anon:").map_or(own, |size| size << 10);
        mapped += field(&shares, "Pss_Shmem:").map_or(shared, |size| size << 10);
    }
    let sum = |wanted| {
        nameless.values().filter(|(is_memory, _)| *is_memory == wanted).map(|(_, size)| size).sum::<u64>()
    };
    let in_files = rustix::fs::statvfs(holder.reach(&holder.shared_memory))
        .map_or(0, |it| (it.f_blocks - it.f_bfree) * it.f_frsize);
    usage.memory += mapped.max(in_files + sum(true));
    usage.disk = sum(false);
    usage.processes = usage.processes.max(threads.saturating_sub(SPARE_THREADS));
    usage
}
