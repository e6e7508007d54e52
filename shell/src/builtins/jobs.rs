//! The builtins for background jobs: `wait`, `jobs`, `kill`, `disown` and `fg`.

use std::task::{Context, Poll};

use bstr::ByteSlice;
use hermitsh_kernel::{Child, Errno, Exit, Pid, Signal, Status};

use super::Words;
use super::flags::flags;
use crate::shell::Shell;
use crate::state::{Flag, Job, Run, Target, parse_number};
use crate::syntax::print;

const NOT_FOUND: Status = Status(127);

impl Shell {
    /// The job that a process id or a job spec such as `%1`, `%+` or `%?text` names.
    fn find_job(&self, spec: &[u8]) -> Option<Job> {
        let mut newest_first = self.jobs.table.values().rev();
        let text = |job: &Job| print::chain(&job.chain, self.meter()).unwrap_or_default();
        match (spec.strip_prefix(b"%"), parse_number(spec.strip_prefix(b"%").unwrap_or(spec))) {
            (None, pid) => {
                newest_first.find(|job| job.children.iter().any(|child| Some(child.pid().into()) == pid))
            }
            (_, Some(number)) => newest_first.find(|job| job.number as i64 == number),
            (Some(b"" | b"%" | b"+"), _) => newest_first.next(),
            (Some(b"-"), _) => newest_first.take(2).next_back(),
            (Some([b'?', part @ ..]), _) => newest_first.find(|job| text(job).contains_str(part)),
            (Some(start), _) => newest_first.find(|job| text(job).starts_with(start)),
        }
        .cloned()
    }

    fn no_such_job(&mut self, spec: &[u8]) -> Status {
        self.fail(&[spec, b": no such job"])
    }

    /// Waits until `ready` returns a value. `ready` must register the context's waker whenever it returns
    /// `None`. A trapped signal interrupts the wait, and the error is then the status for that signal.
    async fn wait_until<T>(&mut self, ready: impl Fn(&Context<'_>) -> Option<T>) -> Result<T, Status> {
        self.flush_quietly().await;
        let result = std::future::poll_fn(|cx| match (ready(cx), self.p.pending_signal()) {
            (Some(value), _) => Poll::Ready(Ok(value)),
            (_, Some(signal)) if signal != Signal::CHLD => Poll::Ready(Err(Exit::Signal(signal).status())),
            _ => Poll::Pending,
        })
        .await;
        self.children_ended(0).await;
        result
    }

    /// Waits for the first of the jobs to end, retires it, and returns its process id and status. The error
    /// is the status of an interrupted wait.
    async fn wait_for_any(&mut self, jobs: &[Job]) -> Result<(Pid, Status), Status> {
        let job = self.wait_until(|cx| jobs.iter().find(|job| job.poll_done(cx))).await?;
        self.meter().is_due(jobs.len() / 16);
        self.jobs.retire_one(job.number);
        if let Some(exit @ Exit::Signal(signal)) = job.children.last().and_then(Child::exit)
            && signal != Signal::TERM
        {
            self.report_exit(job.pid(), exit, |meter| print::chain(&job.chain, meter).ok());
        }
        Ok((job.pid(), job.status()))
    }

    /// Waits for the job or process that an operand of `wait` names, and returns its process id and status.
    /// The id is 0 if the operand names nothing. The error is the status of an interrupted wait.
    async fn wait_for_operand(&mut self, spec: &[u8]) -> Result<(Pid, Status), Status> {
        if let Some(job) = self.find_job(spec) {
            return self.wait_for_any(&[job]).await;
        } else if spec.starts_with(b"%") {
            self.no_such_job(spec);
            return Ok((0, NOT_FOUND));
        }
        let Some(pid) = parse_number(spec).and_then(|pid| Pid::try_from(pid).ok()) else {
            return Ok((0, self.fail(&[b"`", spec, b"': not a pid or valid job spec"])));
        };
        let substitution = self.jobs.substitutions.iter().find(|child| child.pid() == pid).cloned();
        match (self.jobs.ended.get(&pid).copied(), substitution) {
            (Some(status), _) => Ok((pid, status)),
            (_, Some(child)) => Ok((pid, self.wait_for_child(&child).await?)),
            _ => {
                self.fail(&[format!("pid {pid} is not a child of this shell").as_bytes()]);
                Ok((0, NOT_FOUND))
            }
        }
    }

    async fn wait_for_child(&mut self, child: &Child) -> Result<Status, Status> {
        self.wait_until(|cx| child.poll_exit(cx).is_ready().then(|| child.exit()).flatten().map(Exit::status))
            .await
    }

    /// Waits for every job, and for the latest process substitution if that is `$!`.
    async fn wait_for_all(&mut self) -> Result<(Pid, Status), Status> {
        while let Some(job) = self.jobs.own().values().next().cloned() {
            self.wait_until(|cx| job.poll_done(cx).then_some(())).await?;
            self.jobs.own().remove_mut(&job.number);
        }
        if let Some(child) =
            self.jobs.substitutions.back().cloned().filter(|child| self.state.last_job == Some(child.pid()))
        {
            self.wait_for_child(&child).await?;
        }
        self.jobs.ended.clear();
        Ok((0, Status::SUCCESS))
    }
}

pub async fn wait(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "fnp:");
    if let Some(name) = flags.value(b'p').filter(|name| sh.split_operand(name).is_none()) {
        return Ok(sh.not_an_identifier(name));
    }
    let mut candidates: Vec<_> = sh
        .jobs
        .own()
        .values()
        .take_while(|_| flags.has(b'n') && flags.operands.is_empty())
        .cloned()
        .collect();
    let mut result = Ok((0, NOT_FOUND));
    if flags.has(b'n') {
        for spec in flags.operands {
            match sh.find_job(spec) {
                Some(job) => candidates.push(job),
                None => drop(sh.no_such_job(spec)),
            }
        }
        if !candidates.is_empty() {
            result = sh.wait_for_any(&candidates).await;
        }
    } else if flags.operands.is_empty() {
        result = sh.wait_for_all().await;
    } else {
        for spec in flags.operands {
            sh.meter().tick(1 + sh.jobs.table.size() / 16).await;
            if result.is_ok() {
                result = sh.wait_for_operand(spec).await;
            }
        }
    }
    if sh.p.pending_signal().is_some_and(|signal| sh.state.traps.is_fatal(signal)) {
        sh.run_signal_traps().await?;
    }
    sh.reap_coproc()?;
    match (flags.value(b'p'), result) {
        (Some(name), Ok((pid @ 1.., _))) => {
            sh.assign_reference(name, pid.to_string().into_bytes()).await?;
        }
        (Some(name), _) => _ = sh.unset(&Target::whole(name))?,
        _ => {}
    }
    Ok(result.map_or_else(|interrupted| interrupted, |(_, status)| status))
}

pub async fn jobs(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "lnprsx");
    if let Some(letter) = flags.last_of(b"nx") {
        return Ok(sh.unsupported(&format!("-{}", char::from(letter))));
    }
    // Yielding lets the jobs run, so that a loop that polls `jobs` sees them end.
    futures_lite::future::yield_now().await;
    let mut status = Status::SUCCESS;
    let mut chosen: Vec<_> =
        sh.jobs.table.values().take_while(|_| flags.operands.is_empty()).cloned().collect();
    for spec in flags.operands {
        match sh.find_job(&[b"%", spec.strip_prefix(b"%").unwrap_or(spec)].concat()) {
            Some(job) => chosen.push(job),
            None => status = sh.no_such_job(spec),
        }
    }
    chosen.retain(|job| !(flags.has(b's') || flags.has(b'r') && job.is_done()));
    for job in &chosen {
        let leader = job.children.first().map_or(0, Child::pid);
        if flags.has(b'p') {
            sh.println(leader.to_string());
            continue;
        }
        let mark = sh
            .jobs
            .table
            .values()
            .rev()
            .zip(['+', '-'])
            .find(|(other, _)| other.number == job.number)
            .map_or(' ', |pair| pair.1);
        let state = match job.children.last().and_then(Child::exit).filter(|_| job.is_done()) {
            None => "Running".to_owned(),
            Some(Exit::Signal(signal)) => signal.description(),
            Some(Exit::Status(Status::SUCCESS)) => "Done".to_owned(),
            Some(Exit::Status(status)) => format!("Exit {}", status.0),
        };
        let pid = if flags.has(b'l') { format!("{leader:5}") } else { String::new() };
        let text = print::chain(&job.chain, sh.meter())?;
        sh.print(&[
            format!("[{}]{mark} {pid} {state:<24}", job.number).as_bytes(),
            &text,
            if job.is_done() { b"\n" } else { b" &\n" },
        ]);
    }
    if !flags.has(b'p') && !flags.has(b'r') && flags.operands.is_empty() {
        sh.jobs.retire(Job::is_done);
    }
    Ok(status)
}

pub fn disown(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "ahr");
    let is_all = flags.operands.is_empty() && (flags.has(b'a') || flags.has(b'r'));
    let current = [b"%+".to_vec()];
    let (mut numbers, mut status) = (Vec::new(), Status::SUCCESS);
    for spec in if flags.operands.is_empty() && !is_all { &current } else { flags.operands } {
        match sh.find_job(spec) {
            Some(job) => numbers.push(job.number),
            None => status = sh.no_such_job(if flags.operands.is_empty() { b"current" } else { spec }),
        }
    }
    // `-h` only keeps a job from getting SIGHUP, which this shell never sends.
    if !flags.has(b'h') {
        sh.jobs
            .retire(|job| (is_all || numbers.contains(&job.number)) && !(flags.has(b'r') && job.is_done()));
    }
    Ok(status)
}

/// `fg`. There is no terminal to hand over, so it prints the job's command and waits for the job.
pub async fn foreground(sh: &mut Shell, words: &Words) -> Run {
    if !sh.has(Flag::Monitor) {
        return job_control(sh, words);
    }
    let spec = flags!(sh, words, "").operands.first().map(|spec| spec.strip_prefix(b"%").unwrap_or(spec));
    let Some(job) = sh.find_job(&[b"%", spec.unwrap_or_default()].concat()).filter(|_| !sh.jobs.borrowed)
    else {
        return Ok(sh.no_such_job(words.last().map_or(b"current", Vec::as_slice)));
    };
    if !job.monitored {
        return Ok(sh.fail(&[format!("job {} started without job control", job.number).as_bytes()]));
    }
    sh.println(print::chain(&job.chain, sh.meter())?);
    sh.flush_quietly().await;
    sh.jobs.retire_one(job.number);
    for child in &job.children {
        sh.wait_for(child).await?;
    }
    Ok(job.status())
}

/// `bg` and `suspend`, which always fail, since no process can be stopped.
pub fn job_control(sh: &mut Shell, _: &Words) -> Run {
    if sh.has(Flag::Monitor) {
        return Ok(sh.unsupported("job control"));
    }
    Ok(sh.fail(&[if sh.builtin == "suspend" {
        b"cannot suspend: no job control"
    } else {
        b"no job control"
    }]))
}

/// Carries out `kill -l` with operands: prints the name for each number, and the number for each name.
fn translate_signals(sh: &mut Shell, names: &Words) -> Status {
    let mut status = Status::SUCCESS;
    for name in names {
        let by_number =
            |number: i64| Signal::new(u8::try_from(if number > 128 { number - 128 } else { number }).ok()?);
        let answer = match parse_number(name) {
            Some(0) => Some("EXIT".to_owned()),
            Some(number) => by_number(number).map(Signal::name),
            None if name.eq_ignore_ascii_case(b"EXIT") => Some("0".to_owned()),
            None => Signal::parse(name).map(|signal| signal.number().to_string()),
        };
        match answer {
            Some(answer) => sh.println(answer),
            None => status = sh.fail(&[name, b": invalid signal specification"]),
        }
    }
    status
}

pub async fn kill(sh: &mut Shell, words: &Words) -> Run {
    let (name, targets): (&[u8], _) = match words {
        [first] if matches!(&first[..], b"-l" | b"-L") => return Ok(sh.list_signals()),
        [first, names @ ..] if matches!(&first[..], b"-l" | b"-L") => {
            return Ok(translate_signals(sh, names));
        }
        [first] if matches!(&first[..], b"-s" | b"-n") => {
            return Ok(sh.fail(&[first, b": option requires an argument"]));
        }
        [first, name, rest @ ..] if matches!(&first[..], b"-s" | b"-n") => (name, rest),
        [first, rest @ ..]
            if let [b'-', b's' | b'n', name @ ..] = &first[..]
                && (name == b"0" || Signal::parse(name).is_some())
                && Signal::parse(&first[1..]).is_none() =>
        {
            (name, rest)
        }
        [first, rest @ ..] if first != b"--" && first.starts_with(b"-") => (&first[1..], rest),
        all => (b"TERM", all),
    };
    let signal = Signal::parse(name);
    if signal.is_none() && name != b"0" {
        return Ok(sh.fail(&[name, b": invalid signal specification"]));
    }
    let targets = &targets[usize::from(targets.first().is_some_and(|first| first == b"--"))..];
    if targets.is_empty() {
        return Ok(sh.usage());
    }
    // On a real system a new job would have run by now, and might have set its traps. Yielding here allows
    // for that, and yielding after the signals lets their targets end.
    sh.flush_quietly().await;
    futures_lite::future::yield_now().await;
    let mut status = Status::FAILURE;
    for target in targets {
        let sent = match parse_number(target).and_then(|pid| i32::try_from(pid).ok()) {
            Some(0 | -1) => sh.p.kill_group(sh.p.group(), signal).await,
            Some(group @ ..0) => sh.p.kill_group(group.unsigned_abs(), signal).await,
            Some(pid) => sh.p.kill(pid.unsigned_abs(), signal).await,
            None if !target.starts_with(b"%") => {
                sh.fail(&[target, b": arguments must be process or job IDs"]);
                continue;
            }
            None => {
                let Some(job) = sh.find_job(target) else {
                    sh.no_such_job(target);
                    continue;
                };
                match (&job.children[..], signal) {
                    // The group is gone if all of its processes have ended.
                    ([leader, ..], _) if job.monitored => _ = sh.p.kill_group(leader.pid(), signal).await,
                    (children, Some(signal)) => children.iter().for_each(|child| child.signal(signal)),
                    (_, None) => {}
                }
                if job.is_done() && signal.is_none() { Err(Errno::ESRCH) } else { Ok(()) }
            }
        };
        match sent {
            Ok(()) => status = Status::SUCCESS,
            Err(errno) => drop(sh.fail(&[b"(", target, b") - ", errno.message().as_bytes()])),
        }
    }
    futures_lite::future::yield_now().await;
    Ok(status)
}
