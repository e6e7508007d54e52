//! A process: all that a command can see and do.

pub mod control;
pub mod env;
pub mod exec;
mod files;
pub mod host_paths;
mod missing;
mod procfs;
mod signals;
mod stdio;
mod time;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use control::Control;

use crate::{
    BoxFuture, Call, Charge, Child, Descriptor, Env, Errno, Exit, Limit, Limits, Meter, Metering, Notice,
    Pid, Stop, System, View, lock,
};

/// The highest descriptor number.
pub const MAX_FD: u32 = 1023;

/// What a process is charged before it allocates anything: its records, and the futures that it is made of.
const PROCESS_COST: usize = 12 * 1024;

/// A command's only access to the outside: files, descriptors, environment, time and other processes.
pub struct Process {
    meter: Meter,
    view: View,
    /// Sorted by number.
    fds: Vec<(u32, Descriptor)>,
    env: Env,
    name: Vec<u8>,
    niceness: u8,
    /// Standard output that has not been written yet.
    out: Vec<u8>,
    /// The memory charge for `out`, which starts once the buffer is large.
    out_charge: Option<Charge>,
    /// The error from an automatic flush, kept for the command's next write.
    out_error: Option<Errno>,
}

/// What a session keeps of its process between calls.
pub struct Suspended {
    place: hermitsh_vfs::Bookmark,
    fds: Vec<(u32, Descriptor)>,
}

impl Meter {
    /// Starts the forked process that has this meter. `main` owns the process, which ends with it.
    pub fn start(self, main: impl Future<Output = Exit> + Send + 'static) -> Child {
        let mut charge = self.lasting_charge();
        // If this fails the call has ended, and the future is dropped unpolled.
        let _ = charge.set(PROCESS_COST, &self);
        let (control, main) = (self.0, Box::pin(main));
        lock(&control.call.processes).insert(control.pid, control.clone());
        control.push_frame(Box::pin(async move {
            let _charge = charge;
            main.await
        }));
        Child(control)
    }
}

impl Process {
    pub(crate) fn first(call: &Arc<Call>, env: Env) -> Self {
        Self {
            meter: Meter(Control::new(call, None)),
            view: View::new(call.system.fs.clone(), call.clone()),
            fds: (0..3).map(|fd| (fd, Descriptor::standard(fd as usize))).collect(),
            env,
            name: b"bash".to_vec(),
            niceness: 0,
            out: Vec::new(),
            out_charge: None,
            out_error: None,
        }
    }

    fn copy(&self, meter: Meter, fds: Vec<(u32, Descriptor)>) -> Self {
        let (view, env, niceness) = (self.view.clone(), self.env.clone(), self.niceness);
        Self {
            meter,
            view,
            fds,
            env,
            name: Vec::new(),
            niceness,
            out: Vec::new(),
            out_charge: None,
            out_error: None,
        }
    }

    /// A child with copies of the descriptors, environment and directory, to be set up and then started.
    pub fn fork(&self) -> Result<Self, Stop> {
        self.meter.spend(64)?;
        self.meter.admit(PROCESS_COST)?;
        if lock(&self.call().processes).len() >= self.limits().processes {
            return Err(self.meter.exceed(Limit::Processes));
        }
        Ok(self.copy(Meter(Control::new(self.call(), Some(&self.meter.0))), self.fds.clone()))
    }

    /// A stand-in without descriptors, which takes this process's place while it is moved to a fresh stack.
    pub fn placeholder(&self) -> Self {
        self.copy(self.meter.clone(), Vec::new())
    }

    /// A second handle on this process, for code that must own one.
    pub fn duplicate(&self) -> Self {
        Self { name: self.name.clone(), ..self.copy(self.meter.clone(), self.fds.clone()) }
    }

    /// Starts a forked process, which runs `main` and ends with it.
    pub fn start(self, main: impl FnOnce(Self) -> BoxFuture<'static, Exit>) -> Child {
        self.meter.clone().start(main(self))
    }

    /// Sets whether the call waits for this process even after the script has ended.
    pub fn outlive_script(&self, on: bool) {
        self.meter.0.awaited.store(on, Relaxed);
    }

    /// Whether every other process of the call is one that it comes from, and is waiting for it.
    pub fn runs_alone(&self) -> bool {
        let all = lock(&self.call().processes);
        let line = std::iter::successors(Some(&self.meter.0), |child| {
            all.get(&child.parent).filter(|_| child.is_waited_for())
        });
        line.count() == all.len()
    }

    /// Keeps the descriptors, directory and umask for a later call.
    pub fn suspend(&self) -> Suspended {
        Suspended { place: self.view.bookmark(), fds: self.fds.clone() }
    }

    /// Restores the descriptors, directory and umask that [`Process::suspend`] saved in an earlier call.
    pub fn resume(&mut self, earlier: &Suspended) {
        self.view.resume(&earlier.place);
        self.fds.clone_from(&earlier.fds);
    }

    pub(crate) fn call(&self) -> &Arc<Call> {
        &self.meter.0.call
    }

    /// A number that only the processes of this call have.
    pub fn call_id(&self) -> u64 {
        self.call().id
    }

    /// Runs `work`, which may change files even if the call has ended. This is for a process that is being dropped,
    /// whose writes so far are still outside the filesystem.
    pub fn wind_up<T>(&self, work: impl FnOnce() -> T) -> T {
        self.call().is_winding_up.store(true, Relaxed);
        let result = work();
        self.call().is_winding_up.store(false, Relaxed);
        result
    }

    /// The sandbox that it runs in.
    pub fn system(&self) -> &System {
        &self.call().system
    }

    /// The call's limits.
    pub fn limits(&self) -> &Limits {
        &self.call().limits
    }

    /// The process's meter, which is the [`Metering`] for synchronous engines and the source of each [`Charge`].
    pub fn meter(&self) -> &Meter {
        &self.meter
    }

    /// The process's id.
    pub fn pid(&self) -> Pid {
        self.meter.0.pid
    }

    /// The id of the process's parent.
    pub fn parent_pid(&self) -> Pid {
        self.meter.0.parent
    }

    /// The name that it was run by, which starts its diagnostics.
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    /// The process's environment.
    pub fn env(&self) -> &Env {
        &self.env
    }

    /// The process's environment, which its later children inherit.
    pub fn env_mut(&mut self) -> &mut Env {
        &mut self.env
    }

    /// The niceness, from 0 to 19. Children inherit it, and it has no effect on scheduling.
    pub fn niceness(&self) -> u8 {
        self.niceness
    }

    /// Raises the niceness, up to 19. Only root could lower it.
    pub fn raise_niceness(&mut self, by: u8) {
        self.niceness = self.niceness.saturating_add(by).min(19);
    }

    /// Whether the locale's characters are UTF-8. Under `LC_ALL=C` and its like they are bytes.
    pub fn is_utf8(&self) -> bool {
        let name = ["LC_ALL", "LC_CTYPE", "LANG"]
            .iter()
            .find_map(|name| self.env.get(name).filter(|value| !value.is_empty()));
        !matches!(name, None | Some(b"C" | b"POSIX"))
    }

    /// Fills `bytes` with random ones.
    pub fn random(&self, bytes: &mut [u8]) {
        self.system().host.random(bytes);
    }

    /// Leaves a notice in the call's result.
    pub fn notice(&self, notice: Notice) {
        self.call().notice(notice);
    }
}
