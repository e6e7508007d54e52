//! The commands: a module that the embedder names, and `wasm`, which runs one of the sandbox's files.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use hermitsh_kernel::{
    Args, BoxFuture, Command, Error, Notice, NoticeKind, Obstacle, Parsing, Process, Result, Spec, Status,
    Tool, tool,
};

use crate::bytecode::Compiler;
use crate::compile::{self, Code, Source, Turn};
use crate::engine::Threads;
use crate::library::Library;
use crate::run::{Role, run};

/// A module as a command. Nothing is read until it first runs.
pub struct ModuleCommand {
    name: String,
    about: &'static str,
    source: Source,
    library: Option<Library>,
    cache: Option<PathBuf>,
    outdated: Option<&'static str>,
    threads: Threads,
    image: Option<PathBuf>,
    /// The image is opened with the code and kept, since `install` may replace both and they must match.
    loaded: OnceLock<(Code, Option<Arc<File>>)>,
    turn: Turn,
}

impl ModuleCommand {
    /// A command for a module. `cache` is the directory for its compiled code.
    pub fn new(
        name: String,
        about: &'static str,
        source: Source,
        library: Option<Library>,
        cache: Option<PathBuf>,
    ) -> Self {
        Self {
            name,
            about,
            source,
            library,
            cache,
            outdated: None,
            threads: Threads::Refused,
            image: None,
            loaded: OnceLock::new(),
            turn: Turn::default(),
        }
    }

    /// Marks the module as an earlier release's build of `runtime`, which does not run.
    pub fn outdated(self, runtime: &'static str) -> Self {
        Self { outdated: Some(runtime), ..self }
    }

    /// Lets the module have threads, and start from the memory saved in `image`. This is only for a module with our C
    /// layer, since another could use a shared memory to get around the limits.
    pub fn threaded(self, image: Option<PathBuf>) -> Self {
        Self { threads: Threads::Allowed, image, ..self }
    }

    fn role(&self, code: &Code, image: Option<Arc<File>>) -> Role {
        let (Some(library), Some(image)) = (self.library.clone(), image) else {
            return Role::Apart;
        };
        let library = Library { packages: None, ..library };
        Role::Compiling(Box::new(Compiler { code: code.clone(), library, image, cache: self.cache.clone() }))
    }

    async fn load(&self, p: &Process) -> Result<&(Code, Option<Arc<File>>)> {
        if let Some(loaded) = self.loaded.get() {
            return Ok(loaded);
        }
        let (source, cache, threads) = (self.source.clone(), self.cache.clone(), self.threads);
        let report = |message| p.notice(Notice::new(NoticeKind::Host, format!("{}: {message}", self.name)));
        let image = self.image.clone();
        let work = move || {
            let image = image.map(File::open).transpose();
            // The error's own words could name a path of the host.
            let image = image.map_err(|error| format!("cannot read its image: {}", error.kind()))?;
            Ok((source.load(cache.as_deref(), threads)?, image.map(Arc::new)))
        };
        match compile::on_thread(&self.turn, work).await {
            Ok(((code, unsaved), image)) => {
                unsaved.inspect(|error| report(format!("its compiled code could not be cached: {error}")));
                Ok(self.loaded.get_or_init(|| (code, image)))
            }
            Err(message) => {
                report(message.clone());
                Err(Error::new(message).with_status(126))
            }
        }
    }
}

impl Command for ModuleCommand {
    fn name(&self) -> &str {
        &self.name
    }

    fn spec(&self) -> Option<&'static Spec> {
        None
    }

    fn about(&self) -> String {
        self.about.into()
    }

    fn run<'a>(&'a self, p: &'a mut Process, mut words: Vec<Vec<u8>>) -> BoxFuture<'a, Result<Status>> {
        Box::pin(async move {
            if let Some(runtime) = self.outdated {
                let message = "it was installed by an earlier release of hermitsh";
                let notice = Notice::new(NoticeKind::Host, format!("{}: {message}", self.name));
                p.notice(p.system().advised(notice, Obstacle::OutdatedRuntime(runtime)));
                return Err(Error::new(message).with_status(126));
            }
            let (code, image) = self.load(p).await?;
            words.insert(0, p.name().to_vec());
            run(p, code, words, self.library.as_ref(), image.as_deref(), self.role(code, image.clone())).await
        })
    }
}

const SPEC: Spec = Spec::new("wasm", "run a WASI program that is a file")
    .operands("FILE [ARG]...")
    .parsing(Parsing::OptionsFirst);

/// The `wasm` command, which the kernel also starts for an executable file that is a module.
pub const RUNNER: Tool = tool!(SPEC, run_file);

async fn run_file(p: &mut Process, args: Args) -> Result<Status> {
    let name = args.operands.first().ok_or_else(|| Error::usage("missing operand"))?;
    let contents = p.read_file(name).await.map_err(|errno| Error::about(name, errno).with_status(127))?;
    let code = compile::from_script(p, contents.bytes).await?;
    let code = code.map_err(|reason| Error::about(name, reason).with_status(126))?;
    run(p, &code, args.operands, None, None, Role::Apart).await
}
