//! Making child processes, running other programs, and waiting.
//!
//! A thread makes a child as it would after `vfork`: from `proc_begin_child` its calls act on a copy of the program's
//! state, until `proc_exec` starts that copy or `proc_abandon_child` drops it.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};

use hermitsh_kernel::{Child, DEFAULT_PATH, Errno, Exit, Limit, Pid, Process, Status, USER_ID, path};

use crate::abi::{Answer, Fault};
use crate::guest::Guest;
use crate::memory::Memory;
use crate::program::{Departure, Offspring, State, Thread};

/// The options of `proc_wait`, as Linux numbers them.
const NO_HANG: u32 = 1;
const NO_WAIT: u32 = 1 << 24;

impl Guest {
    /// Describes the process `pid`, or with 0 this one.
    pub async fn proc_identity(&self, m: &mut Memory<'_>, pid: Pid, out: u32) -> Answer {
        let p = &self.p;
        if pid == 0 || pid == p.pid() {
            return m.put_fields(out, [p.pid(), p.parent_pid(), p.group(), USER_ID]);
        }
        let found = p.processes().into_iter().find(|process| process.pid == pid).ok_or(Errno::ESRCH)?;
        m.put_fields(out, [pid, found.parent, found.group, USER_ID])
    }

    pub async fn proc_set_group(&self, _: &mut Memory<'_>, pid: Pid, group: Pid) -> Answer {
        if pid != 0 && pid != self.p.pid() {
            self.p.kill(pid, None).await?;
            return Err(Errno::EACCES.into());
        } else if group == 0 || group == self.p.pid() {
            self.p.lead_group();
        } else {
            self.p.kill_group(group, None).await.map_err(|_| Errno::EPERM)?;
            self.p.join_group(group);
        }
        Ok(())
    }
}

impl Thread {
    pub async fn proc_begin_child(&mut self, m: &mut Memory<'_>, out: u32) -> Answer {
        if self.is_making_child() {
            return Err(Errno::EBUSY.into());
        } else if self.program.state().children.len() >= self.p().limits().processes {
            return Err(self.p().meter().exceed(Limit::Processes).into());
        }
        let child = self.guest.lock().await.fork()?;
        m.put_u32(out, child.p.pid() as usize)?;
        self.guest = Arc::new(child.into());
        Ok(())
    }

    /// Goes back to acting on the program itself, and gives the process of the child that was being made.
    fn finish_child(&mut self) -> Answer<Process> {
        let child = std::mem::replace(&mut self.guest, self.program.guest.clone());
        Ok(Arc::into_inner(child).ok_or(Errno::EINVAL)?.into_inner().take_process())
    }

    fn adopt(&self, group: Pid, child: Child) {
        self.program.state().children.push(Offspring { child, group, is_announced: false });
    }

    /// The child ends at once with `status`. With 0, it leaves nothing to wait for.
    pub async fn proc_abandon_child(&mut self, _: &mut Memory<'_>, status: u32) -> Answer {
        let child = self.finish_child()?;
        if status != 0 {
            self.adopt(child.group(), child.start(|_| Box::pin(async move { Status(status as u8).into() })));
        }
        Ok(())
    }

    /// Starts the child that is being made on a program, or if there is none, replaces this program.
    pub async fn proc_exec(
        &mut self,
        m: &mut Memory<'_>,
        at: u32,
        len: u32,
        arguments: u32,
        environment: u32,
    ) -> Answer {
        let pairs = m.strings(environment)?.into_iter().filter_map(|mut name| {
            let value = name.split_off(name.iter().position(|&byte| byte == b'=')? + 1);
            name.pop();
            Some((name, value))
        });
        let mut guest = self.guest.lock_arc().await;
        let (p, path) = (&guest.p, m.path(at, len)?);
        // `execvp` tries each directory in turn, and a miss on the way to a command deserves no notice.
        if let Err(errno) = p.lstat(&path).await
            && p.search_path(path::basename(&path), p.env().get("PATH").unwrap_or(DEFAULT_PATH))
                .await
                .is_some()
        {
            return Err(errno.into());
        }
        let command = p.load(&path, m.strings(arguments)?).await?;
        *guest.p.env_mut() = pairs.collect();
        drop(guest);
        if self.is_making_child() {
            let child = self.finish_child()?;
            self.adopt(child.group(), child.start_program(command));
        } else {
            self.departure = Some(Departure::Exec(command));
        }
        Ok(())
    }

    /// `target` is a child, or with a minus sign a group, or -1 for any. With `NO_HANG`, the id may come back as 0.
    pub async fn proc_wait(&mut self, m: &mut Memory<'_>, target: i32, options: u32, out: u32) -> Answer {
        m.check(out, 12)?;
        // A program that polls in a loop must let its child run.
        futures_lite::future::yield_now().await;
        let is_wanted = |one: &Offspring| match target {
            -1 => true,
            ..-1 => one.group == target.unsigned_abs(),
            _ => one.child.pid() == target.unsigned_abs(),
        };
        let ended = poll_fn(|cx| {
            let State { children, parents, .. } = &mut *self.program.state();
            for (index, one) in children.iter().enumerate().filter(|(_, one)| is_wanted(one)) {
                let pid = one.child.pid();
                let ending = match one.child.exit() {
                    None => continue,
                    Some(Exit::Status(status)) => [pid, status.0.into(), 0],
                    Some(Exit::Signal(signal)) => [pid, 0, signal.number().into()],
                };
                if options & NO_WAIT == 0 {
                    children.remove(index);
                    parents.drain(..).for_each(Waker::wake);
                }
                return Poll::Ready(Ok(ending));
            }
            match children.iter().any(is_wanted) {
                false => Poll::Ready(Err(Fault::NO_CHILD)),
                true if options & NO_HANG != 0 => Poll::Ready(Ok([0; 3])),
                true => {
                    if !parents.iter().any(|known| known.will_wake(cx.waker())) {
                        parents.push(cx.waker().clone());
                    }
                    Poll::Pending
                }
            }
        });
        m.put_fields(out, self.wait(ended).await??)
    }

    pub async fn proc_discard_image(&mut self, _: &mut Memory<'_>) -> Answer {
        self.departure = Some(Departure::Restart);
        Ok(())
    }
}
