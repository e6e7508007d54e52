//! Pipelines, background jobs and `time`.
//!
//! Each stage is a subshell, except that with `lastpipe` the last runs in this shell.

use std::sync::Arc;
use std::time::Duration;

use hermitsh_kernel::{Child, Descriptor, Disposition, OpenOptions, Signal, Status};

use super::{Body, Position};
use crate::shell::Shell;
use crate::state::{Event, Flag, Run, pipeline_status};
use crate::syntax::ast::{AndOr, Command, CommandKind, Pipeline, TimeFormat};

impl Shell {
    pub(super) async fn run_pipeline(&mut self, pipeline: &Pipeline) -> Run {
        let started = pipeline.timed.map(|format| (format, self.p.monotonic()));
        let result = match &pipeline.stages[..] {
            [command] => self.run_command(command, Position::Inner).await,
            stages => self.run_stages(stages).await,
        };
        if let Some((format, started)) = started {
            self.report_time(format, self.p.monotonic().saturating_sub(started));
            self.flush_quietly().await;
        }
        result
    }

    /// Runs the stages of a foreground pipeline, waits for all of them, and sets PIPESTATUS.
    async fn run_stages(&mut self, stages: &[Arc<Command>]) -> Run {
        let had_err_trap = self.has_trap(Event::Err);
        let own = stages.last().filter(|_| self.has(Flag::LastPipe) && !self.controls_jobs());
        let (children, input) =
            self.start_stages(stages, stages.len() - usize::from(own.is_some()), false).await?;
        let mut last = None;
        if let Some(command) = own {
            let stdin = self.p.set_fd(0, input);
            let result = self.run_command(command, Position::Inner).await;
            self.p.set_fd(0, stdin);
            last = Some(result?);
        }
        let mut statuses = Vec::with_capacity(stages.len());
        for child in &children {
            statuses.push(self.wait_for(child).await?.status());
        }
        statuses.extend(last);
        let status = pipeline_status(statuses.iter().copied(), self.has(Flag::PipeFail));
        (self.state.status, self.cx.pipe_status) = (status, statuses);
        self.run_signal_traps().await?;
        if !status.is_success() && !self.cx.in_condition {
            // `trap 'echo x' ERR; true | (false)` prints twice: once for the subshell, and once for the
            // pipeline.
            if stages.last().is_some_and(|stage| matches!(stage.kind, CommandKind::Subshell(_)))
                && !self.has(Flag::ErrExit)
            {
                self.run_trap(Event::Err).await?;
            }
            self.after_failure(stages.last().map_or(0, |stage| stage.line), had_err_trap).await?;
        }
        Ok(status)
    }

    /// Starts the first `count` stages. Returns their processes, and the pipe that the next stage is to read
    /// if there is one.
    async fn start_stages(
        &mut self,
        stages: &[Arc<Command>],
        count: usize,
        background: bool,
    ) -> Run<(Vec<Child>, Option<Descriptor>)> {
        let (mut children, mut input) = (Vec::with_capacity(count), None);
        for (index, stage) in stages[..count].iter().enumerate() {
            let is_simple = matches!(stage.kind, CommandKind::Simple(_));
            if is_simple {
                self.begin_command(stage).await?;
            }
            self.flush_quietly().await;
            let mut child = if background { self.background_shell().await? } else { self.subshell()? };
            self.enter_job_group(&child.p, children.first());
            if !matches!(stage.kind, CommandKind::Subshell(_)) {
                child.jobs.borrow_from(&self.jobs);
            }
            if is_simple {
                // Bash counts a simple stage as a subshell only once its words have been expanded.
                (child.cx.subshells, child.cx.stage_depth) = (self.cx.subshells, Some(self.cx.depth));
                child.cx.loops = self.cx.loops;
            }
            if let Some(reader) = input.take() {
                child.p.set_fd(0, Some(reader));
                child.cx.stdin_redirected = true;
            }
            if index + 1 < stages.len() {
                let (reader, writer) = Descriptor::pipe(self.meter());
                child.p.set_fd(1, Some(writer));
                input = Some(reader);
            }
            children.push(child.start(Body::Command(stage.clone())));
        }
        Ok((children, input))
    }

    /// A subshell for a background job. Without `set -m`, it ignores SIGINT and SIGQUIT, and reads
    /// `/dev/null` unless standard input has been redirected.
    pub(super) async fn background_shell(&mut self) -> Run<Box<Self>> {
        let mut child = self.subshell()?;
        if self.controls_jobs() {
            child.p.lead_group();
            return Ok(child);
        }
        for signal in [Signal::INT, Signal::QUIT] {
            child.p.set_disposition(signal, Disposition::Ignore);
        }
        if !self.cx.stdin_redirected {
            child.p.set_fd(0, self.p.open(b"/dev/null", OpenOptions::READ).await.ok());
        }
        Ok(child)
    }

    /// Starts a command that ends in `&`.
    pub(super) async fn start_job(&mut self, chain: &Arc<AndOr>) -> Run {
        if self.has(Flag::NoExec) {
            return Ok(Status::SUCCESS);
        }
        self.meter().tick(super::COMMAND_WORK).await;
        self.flush_quietly().await;
        let children = match &**chain {
            AndOr { first: Pipeline { negated: false, timed: None, stages }, rest } if rest.is_empty() => {
                self.start_stages(stages, stages.len(), true).await?.0
            }
            _ => vec![self.background_shell().await?.start(Body::Chain(chain.clone()))],
        };
        self.add_job(children, chain.clone());
        self.state.status = Status::SUCCESS;
        Ok(Status::SUCCESS)
    }

    /// Enters a started job in the table, and sets `$!`.
    pub(super) fn add_job(&mut self, children: Vec<Child>, chain: Arc<AndOr>) {
        let mut options = self.state.options;
        options.set(Flag::Monitor, self.controls_jobs());
        self.state.last_job = Some(self.jobs.add(children, chain, options, self.cx.tree.clone()));
    }

    /// Prints the report of `time`. No processor time is measured for a virtual process, so the user and
    /// system times are always zero.
    fn report_time(&mut self, format: TimeFormat, real: Duration) {
        let mut rest = match format {
            TimeFormat::Posix => b"real %2R\nuser %2U\nsys %2S",
            TimeFormat::Default => {
                self.setting("TIMEFORMAT").unwrap_or(b"\nreal\t%3lR\nuser\t%3lU\nsys\t%3lS")
            }
        };
        let mut text = Vec::new();
        while let [byte, tail @ ..] = rest {
            rest = tail;
            if *byte != b'%' || rest.is_empty() {
                text.push(*byte);
                continue;
            }
            let mut take =
                |wanted: fn(&u8) -> bool| rest.first().copied().filter(wanted).inspect(|_| rest = &rest[1..]);
            let digits = take(u8::is_ascii_digit).map_or(3, |digit| usize::from(digit - b'0').min(3));
            let long = take(|&byte| byte == b'l').is_some();
            text.extend(match take(|_| true).unwrap_or(b' ') {
                b'%' => b"%".to_vec(),
                b'P' => b"0.00".to_vec(),
                b'R' | b'E' => format_duration(real, digits, long).into_bytes(),
                b'U' | b'S' => format_duration(Duration::ZERO, digits, long).into_bytes(),
                other => return self.complain(&[b"TIMEFORMAT: `", &[other], b"': invalid format character"]),
            });
        }
        if !text.is_empty() {
            text.push(b'\n');
            self.print_to(2, text);
        }
    }
}

/// Formats seconds with up to three decimal `digits`: as `61.500`, or with `long` as `1m1.500s`.
fn format_duration(time: Duration, digits: usize, long: bool) -> String {
    let fraction = format!(".{:03}", time.subsec_millis());
    let (seconds, fraction) = (time.as_secs(), &fraction[..digits + usize::from(digits > 0)]);
    if long {
        format!("{}m{}{fraction}s", seconds / 60, seconds % 60)
    } else {
        format!("{seconds}{fraction}")
    }
}
