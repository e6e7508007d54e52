//! The system calls that namespaces do not confine, and that a jailed program is therefore refused.

use std::collections::BTreeMap;
use std::io;

use nix::libc;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// On x86-64, a call with this bit is the same call in the x32 ABI.
const X32: i64 = 0x4000_0000;

fn compile() -> Result<BpfProgram, seccompiler::BackendError> {
    let is_not =
        |family: i32| SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family as u64);
    let confined = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    // Other families, such as the one that talks to a virtual machine's host, ignore the network namespace.
    let other_family = SeccompRule::new(confined.into_iter().map(is_not).collect::<Result<_, _>>()?)?;
    // The user's keyrings are inherited, the kernel's log is the host's, and io_uring makes sockets without `socket`.
    let whole = [
        libc::SYS_add_key,
        libc::SYS_keyctl,
        libc::SYS_request_key,
        libc::SYS_syslog,
        libc::SYS_io_uring_setup,
    ];
    let mut rules: BTreeMap<i64, _> = whole.into_iter().map(|call| (call as _, Vec::new())).collect();
    rules.insert(libc::SYS_socket as _, vec![other_family]);
    if cfg!(target_arch = "x86_64") {
        rules.extend(rules.clone().into_iter().map(|(call, rules)| (call | X32, rules)));
    }
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?.try_into()
}

/// The filter, as bubblewrap's `--seccomp` reads it.
pub fn program() -> io::Result<Vec<u8>> {
    let steps = compile().map_err(|error| io::Error::new(io::ErrorKind::Unsupported, error.to_string()))?;
    Ok(steps
        .iter()
        .flat_map(|step| [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat())
        .collect())
}
