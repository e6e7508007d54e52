//! From a command name to a running program: PATH, `#!` lines and the command table.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bstr::ByteSlice;

use super::Process;
use crate::command::STUB_PREFIX;
use crate::{Child, Command, Errno, Error, Exit, Obstacle, OpenOptions, Result, Status, Stop, lock, path};

/// The PATH that a sandbox starts with, and that is searched when there is none.
pub const DEFAULT_PATH: &[u8] = b"/usr/local/bin:/usr/bin:/bin";

/// As on Linux: how much of a `#!` line counts, and how many scripts may interpret each other.
const HEADER: usize = 256;
const MAX_INTERPRETERS: usize = 5;

/// A command with its arguments, ready to run.
pub struct LoadedCommand {
    command: Arc<dyn Command>,
    argv: Vec<Vec<u8>>,
    /// The file that was asked for, if its `#!` line led to the command.
    script: Option<Arc<[u8]>>,
}

impl Process {
    /// Finds `name` on a PATH: the first executable file, or else the first file. A name with a slash is returned as it
    /// is.
    pub async fn search_path(&self, name: &[u8], path_list: &[u8]) -> Option<Vec<u8>> {
        if name.contains(&b'/') {
            return Some(name.to_vec());
        }
        let mut fallback = None;
        for dir in path_list.split(|&byte| byte == b':') {
            let candidate = path::join(if dir.is_empty() { b"." } else { dir }, name);
            match self.stat(&candidate).await {
                Ok(found) if found.is_dir() => {}
                Ok(found) if found.permits(1) => return Some(candidate),
                Ok(_) => fallback = fallback.or(Some(candidate)),
                Err(_) => {}
            }
        }
        fallback
    }

    /// Reads the file at `path` as `execve` would. A text file without a `#!` line is given to bash.
    pub async fn load(&self, path: &[u8], argv: Vec<Vec<u8>>) -> Result<LoadedCommand, Errno> {
        let stub = self.fs().with_small_file(path, |metadata, bytes| {
            let name = bytes.strip_prefix(STUB_PREFIX.as_bytes())?.strip_suffix(b"\n")?;
            self.system()
                .command(name.to_str().ok()?)
                .filter(|_| metadata.permits(1) && metadata.permits(4))
                .cloned()
        });
        let may_be_native = || {
            let is_file = |found: Result<crate::Metadata, _>| found.is_ok_and(|found| found.is_file());
            self.system().native.is_some() && !self.fs().look_up_now(path, false).is_some_and(is_file)
        };
        match stub.flatten().filter(|_| !may_be_native()) {
            Some(command) => self.permitted(command, argv),
            None => Box::pin(self.load_slowly(path, argv)).await,
        }
    }

    /// The general path of `load`, for anything but a command's stub in memory: follows `#!` lines to a command.
    async fn load_slowly(&self, path: &[u8], mut argv: Vec<Vec<u8>>) -> Result<LoadedCommand, Errno> {
        let (asked, mut path) = (path, path.to_vec());
        let as_asked = if self.system().native.is_some() { argv.clone() } else { Vec::new() };
        for _ in 0..MAX_INTERPRETERS {
            if let Some(command) = self.native_for(asked, &path).await {
                return self.permitted(command, as_asked);
            }
            let metadata = self.stat(&path).await;
            // A dangling link is not a missing program, and of a script it is the interpreter that is missing.
            if metadata.is_err() && matches!(self.lstat(asked).await, Err(Errno::ENOENT)) {
                self.notice_missing_path(asked);
            } else if metadata.is_err() && !self.notice_link_to_host(&path).await && path != asked {
                self.notice_command(path::basename(&path));
            }
            let metadata = metadata?;
            if !metadata.is_file() || !metadata.permits(1) {
                return Err(Errno::EACCES);
            }
            let mut header = Vec::new();
            let file = self.open(&path, OpenOptions::READ).await?;
            Box::pin(file.read(self, &mut header, HEADER, Some(b'\n'))).await?;
            let line = header.strip_suffix(b"\n").unwrap_or(&header);
            if let Some(name) = line.strip_prefix(STUB_PREFIX.as_bytes()) {
                let script = (path != asked).then(|| asked.into());
                return Ok(LoadedCommand { script, ..self.program(&name.to_str_lossy(), argv)? });
            }
            if line.starts_with(b"\0asm") {
                if self.system().command("wasm").is_none() {
                    let message = format!("{}: running WebAssembly files is not granted", path.as_bstr());
                    self.notice(self.system().refused(message, Obstacle::Wasm));
                    return Err(Errno::ENOEXEC);
                }
                argv.splice(..argv.len().min(1), [b"wasm".to_vec(), b"--".to_vec(), path]);
                return self.program("wasm", argv);
            }
            let blank = |c| c == ' ' || c == '\t';
            let words = line
                .strip_prefix(b"#!")
                .map(|words| words.trim_with(blank))
                .filter(|words| !words.is_empty());
            let Some(words) = words else {
                if line.contains(&0) || line.starts_with(b"\x7fELF") {
                    let native = self.system().native.as_ref().filter(|_| line.starts_with(b"\x7fELF"));
                    if let Some(command) = native.and_then(|native| native.command(asked, &[])) {
                        return self.permitted(command, as_asked);
                    }
                    self.notice_native(&path);
                    return Err(Errno::ENOEXEC);
                }
                argv.splice(..argv.len().min(1), [b"bash".to_vec(), b"--".to_vec(), path]);
                return self.program("bash", argv);
            };
            let (interpreter, argument) = words.split_at(words.find_byteset(b" \t").unwrap_or(words.len()));
            let argument = Some(argument.trim_with(blank).to_vec()).filter(|argument| !argument.is_empty());
            let script = std::mem::replace(&mut path, interpreter.to_vec());
            argv.splice(
                ..argv.len().min(1),
                [Some(path.clone()), argument, Some(script)].into_iter().flatten(),
            );
        }
        Err(Errno::ELOOP)
    }

    fn program(&self, name: &str, argv: Vec<Vec<u8>>) -> Result<LoadedCommand, Errno> {
        self.permitted(self.system().command(name).ok_or(Errno::ENOEXEC)?.clone(), argv)
    }

    /// Asks the policy whether `command` may run. Fails with `EACCES` if not.
    fn permitted(&self, command: Arc<dyn Command>, argv: Vec<Vec<u8>>) -> Result<LoadedCommand, Errno> {
        let name = command.name();
        let verdict = self.call().policy.as_ref().map_or(Ok(()), |policy| policy.command(name));
        let words = || [name.into()].into_iter().chain(argv.iter().skip(1).cloned()).collect();
        if !self.call().record_verdict(verdict, || crate::Effect::Command { words: words() }) {
            return Err(Errno::EACCES);
        }
        Ok(LoadedCommand { command, argv, script: None })
    }

    /// Runs a loaded command in this process, as `execve` would, and returns its status when it ends.
    pub async fn exec(&mut self, LoadedCommand { command, mut argv, script }: LoadedCommand) -> Status {
        let mut charge = self.meter.charge();
        let words = charge.set(argv.iter().map(|word| word.len() + 40).sum());
        match words.and_then(|()| std::mem::take(&mut self.env).charged(&self.meter)) {
            Ok(env) => self.env = env,
            Err(Stop) => return Status::FAILURE,
        }
        self.meter.0.caught.store(0, Relaxed);
        let mut shown = Vec::with_capacity(64);
        for word in argv.iter().take(HEADER) {
            shown.push(b' ');
            shown.extend_from_slice(&word[..word.len().min((HEADER + 1).saturating_sub(shown.len()))]);
        }
        shown.truncate(HEADER + 1);
        {
            let mut details = lock(&self.meter.0.details);
            (details.command, details.script) = (shown.get(1..).unwrap_or_default().into(), script);
        }
        self.name = if argv.is_empty() { Vec::new() } else { argv.remove(0) };
        let running = command.run(self, argv);
        let result = match charge.grow(size_of_val(&*running)) {
            Ok(()) => running.await,
            Err(stop) => {
                drop(running);
                Err(stop.into())
            }
        };
        self.conclude(result, command.spec()).await
    }

    /// Starts a forked process that runs a program.
    pub fn start_program(mut self, program: LoadedCommand) -> Child {
        self.meter.clone().start(async move { self.exec(program).await.into() })
    }

    /// Starts `child`, which this process forked, on a command found as `execvp` would find it.
    ///
    /// The child's own PATH and directory are used. `ENOENT` leaves a notice. By convention, callers exit with 127 for
    /// `ENOENT` and 126 for other errors.
    pub async fn spawn(&mut self, child: Self, argv: Vec<Vec<u8>>) -> Result<Child, Errno> {
        Box::pin(async {
            self.flush_or_defer().await;
            let program = child.find_program(argv).await?;
            Ok(child.start_program(program))
        })
        .await
    }

    /// Finds and loads `argv[0]` as `execvp` would.
    pub async fn find_program(&self, argv: Vec<Vec<u8>>) -> Result<LoadedCommand, Errno> {
        let name = argv.first().ok_or(Errno::ENOENT)?;
        match self.search_path(name, self.env.get("PATH").unwrap_or(DEFAULT_PATH)).await {
            Some(path) => self.load(&path, argv).await,
            // These are found in every directory of the PATH, and cannot be run.
            None if matches!(&name[..], b"." | b"..") => Err(Errno::EACCES),
            None => {
                self.notice_missing(name);
                Err(Errno::ENOENT)
            }
        }
    }

    /// Starts `child` on a line of shell, as `system` and `popen` do.
    pub async fn spawn_shell(&mut self, child: Self, script: &[u8]) -> Result<Child> {
        self.flush_or_defer().await;
        let program =
            self.program("sh", vec![b"sh".to_vec(), b"-c".to_vec(), b"--".to_vec(), script.to_vec()]);
        Ok(child.start_program(program.map_err(|errno| Error::about("sh", errno))?))
    }

    /// Waits for a child to end.
    pub async fn wait(&mut self, child: &Child) -> Exit {
        self.flush_or_defer().await;
        std::future::poll_fn(|cx| child.poll_exit(cx)).await
    }
}
