//! Coprocesses, and the variables that hold their descriptors and process id.

use std::sync::Arc;

use hermitsh_kernel::{Descriptor, Status};

use super::Body;
use crate::shell::Shell;
use crate::state::{Coprocess, Run, Target, is_identifier};
use crate::syntax::ast::{AndOr, Coproc, Pipeline};

impl Shell {
    /// Starts a coprocess as a job. The shell's ends of its pipes are 63 and 60 if those are free, as in
    /// bash.
    pub(super) async fn start_coproc(&mut self, coproc: &Coproc) -> Run {
        let name = match &coproc.name {
            Some(word) => self.expand_string(word).await?,
            None => b"COPROC".to_vec(),
        };
        if !is_identifier(&name) {
            return Ok(self.not_an_identifier(&name));
        }
        self.flush_quietly().await;
        let ((from_child, its_output), (its_input, to_child)) =
            (Descriptor::pipe(self.meter()), Descriptor::pipe(self.meter()));
        let mut child = self.background_shell().await?;
        child.p.set_fd(0, Some(its_input));
        child.p.set_fd(1, Some(its_output));
        let child = child.start(Body::Command(coproc.body.clone()));
        let mut ends = [None, None];
        for (slot, (top, end)) in ends.iter_mut().zip([(63, from_child), (60, to_child)]) {
            let Some(fd) = self.free_fd_below(top) else {
                return Ok(self.fail(&[b"coproc: Too many open files"]));
            };
            self.p.set_fd(fd, Some(end));
            *slot = Some(fd);
        }
        let started =
            Coprocess { name: String::from_utf8_lossy(&name).into_owned(), child: child.clone(), ends };
        self.set(&started.name, started.numbers())?;
        self.set_text(&format!("{}_PID", started.name), child.pid().to_string())?;
        self.jobs.coproc = Some(started);
        let first = Pipeline { negated: false, timed: None, stages: vec![coproc.body.clone()] };
        self.add_job(vec![child], Arc::new(AndOr { first, rest: Vec::new() }));
        Ok(Status::SUCCESS)
    }

    /// Sets to -1 each descriptor in the coprocess's array that `exec` has closed or moved.
    pub(super) fn note_closed_coproc_ends(&mut self) -> Run<()> {
        let Some(coproc) = &mut self.jobs.coproc else { return Ok(()) };
        let open = coproc.ends.map(|end| end.filter(|&fd| self.p.fd(fd).is_ok()));
        if std::mem::replace(&mut coproc.ends, open) != open {
            let (name, numbers) = (coproc.name.clone(), coproc.numbers());
            self.set(&name, numbers)?;
        }
        Ok(())
    }

    /// If the coprocess has ended, closes its descriptors and unsets its variables. `wait` calls this.
    pub fn reap_coproc(&mut self) -> Run<()> {
        let Some(coproc) = self.jobs.coproc.take_if(|coproc| coproc.child.exit().is_some()) else {
            return Ok(());
        };
        for fd in coproc.ends.into_iter().flatten() {
            self.p.set_fd(fd, None);
        }
        for name in [format!("{}_PID", coproc.name), coproc.name] {
            self.unset(&Target::whole(name.as_bytes()))?;
        }
        Ok(())
    }
}
