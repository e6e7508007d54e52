//! The binary's resident memory, which also shows what a counting allocator cannot: a heap that is fragmented.
#![cfg(target_os = "linux")]
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use tempfile::TempDir;

const LIMIT_MIB: usize = 32;

/// Runs a script in `dir`. It gives the status, and the peak of resident memory in MiB.
///
/// The peak is read while the script waits at its end, or else last before the process ended.
fn measure(dir: &TempDir, script: &str) -> (i32, usize) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hermitsh"));
    command.args(["--max-memory", &format!("{LIMIT_MIB}M"), "--timeout", "600", "-c"]);
    command.arg(format!("set -e; {script}\necho done; read || :")).current_dir(dir);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (stdout, status) = (child.stdout.take().unwrap(), format!("/proc/{}/status", child.id()));
    let peak_kib = || {
        let status = fs::read_to_string(&status).ok()?;
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok())
    };
    let reader = std::thread::spawn(|| BufReader::new(stdout).lines().any(|line| line.unwrap() == "done"));
    let mut peak: usize = 0;
    while !reader.is_finished() {
        peak = peak_kib().unwrap_or(peak);
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    let peak = peak_kib().unwrap_or(peak);
    (child.wait().unwrap().code().unwrap(), peak >> 10)
}

/// Checks that each script ends with `status`, within twice the limit beyond what the binary takes to start.
fn check(dir: &TempDir, status: i32, scripts: impl IntoIterator<Item = String>) {
    let (_, idle) = measure(dir, ":");
    assert!(idle > 0);
    let problems = scripts.into_iter().filter_map(|script| {
        let (found, peak) = measure(dir, &script);
        let used = peak.saturating_sub(idle);
        (found != status || used > 2 * LIMIT_MIB).then(|| format!("{script}\n  status {found}, {used} MiB\n"))
    });
    let problems: String = problems.collect();
    assert!(problems.is_empty(), "{problems}");
}

#[test]
fn work_on_many_files_fits() {
    let dir = TempDir::new().unwrap();
    for number in 0..3000 {
        let folder = dir.path().join(format!("t/{}", number / 50));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(number.to_string()), format!("{number}\n")).unwrap();
    }
    let scripts = [
        "gzip -rv t; gunzip -r t",
        "for f in t/1?/*; do gzip $f; tar czf $f.tgz $f.gz; done",
        "for d in t/[12]?; do for f in $d/*; do { cat $f; sleep 0.01; } | gzip > $f.gz & done; wait; done",
        "zip -qr a.zip t; unzip -qd x a.zip; tar cf a.tar x; rm -r x; tar xf a.tar",
        "bzip2 t/1?/*; bunzip2 t/1?/*; xz t/1/*; unxz t/1/*",
        "cp -r t u; sed -i s/1/2/ u/*/*; ! diff -r t u > d; grep -r 1 t > g; rg 1 t > r",
        "sha256sum t/*/* > s; split -a4 -l1 s; find . > f; ls -lR > l; du -a > u",
    ];
    check(&dir, 0, scripts.map(String::from));
}

/// Descriptor 3 never has anything to read, and descriptor 4 never has room.
const STALLED: &str =
    "mkfifo /tmp/r /tmp/w; exec 3<>/tmp/r 4<>/tmp/w; head -c 65536 /dev/zero >&4; seq 100000 130000 > n";

#[test]
fn a_thousand_jobs_fit() {
    let jobs = ["sleep 999", "read <&3", "sleep 999 | cat", "x=$(sleep 999)"];
    let start = |job| format!("{STALLED}; for i in {{1..1000}}; do {job} & done; sleep 0.1");
    check(&TempDir::new().unwrap(), 0, jobs.map(start));
}

#[test]
fn more_jobs_than_fit_end_at_the_limit() {
    let jobs = [
        "sleep 999",
        "env A=1 sleep 999",
        "cat <(sleep 999)",
        "echo \"$big\" >&4",
        "cat n >&4",
        "base64 n >&4",
        "grep -E '[0-9]+\\w' n >&4",
        "rg '\\w{3}' n >&4",
        "sed -E 's/\\w+/x&/' n >&4",
        "awk '/[0-9]+/ { print $1 \"x\" }' n >&4",
        "awk 1 <&3",
        "jq . <&3",
        "gzip <&3",
        "xargs < n >&4",
    ];
    let start = |job| {
        format!(
            "{STALLED}; printf -v big %50000s; export V{{1..99}}=value; for i in {{1..4000}}; do {job} & sleep 0.0001; done"
        )
    };
    check(&TempDir::new().unwrap(), 125, jobs.map(start));
}

#[test]
fn git_stays_within_the_limit() {
    let (dir, start) =
        (TempDir::new().unwrap(), "export GIT_{AUTHOR,COMMITTER}_{NAME=a,EMAIL=a@b}; git init -q");
    let octopus = "t=$(git write-tree); for i in {1..1500}; do p+=\" -p $(git commit-tree -m $i $t)\"; done
                   git log --graph --oneline $(git commit-tree -m x $p $t) | wc";
    check(&dir, 0, [format!("{start}; {octopus}")]);
    let endless = "for ((i = 0; ; i++)); do mkdir d$i; for j in {1..2000}; do echo $i.$j > d$i/$j; done; git add d$i; done";
    check(&dir, 125, [format!("{start}; {endless}")]);
}
