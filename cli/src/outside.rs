//! The options that grant real programs and MCP servers.

use std::path::Path;

#[cfg(feature = "mcp")]
use hermitsh::McpServer;
use hermitsh::{Builder, HostCommand, Jail, Program};

use crate::Failure;
use crate::network::{NetworkOptions, Secret};

#[derive(Clone, Default)]
pub struct OutsideOptions {
    /// Each is `NAME[=PATH][:ro]`.
    pub commands: Vec<String>,
    /// Each is `NAME[=PATH]` or `*`.
    pub jailed: Vec<String>,
    /// Each is `NAME=COMMAND` or `NAME=URL`.
    pub servers: Vec<String>,
}

/// What the options grant. Every sandbox of one invocation shares the servers' connections.
#[derive(Clone, Default)]
pub struct Outside {
    commands: Vec<HostCommand>,
    jail: Option<Jail>,
    servers: Vec<McpServer>,
}

/// Without the feature there can be no server.
#[cfg(not(feature = "mcp"))]
#[derive(Clone)]
enum McpServer {}

impl Outside {
    /// Whether dropping a sandbox does more than free memory: it stops servers, and removes the jail's files.
    pub fn needs_drop(&self) -> bool {
        !self.servers.is_empty() || self.jail.is_some()
    }

    pub fn grant(&self, builder: Builder) -> Builder {
        #[cfg(feature = "mcp")]
        let builder = self.servers.iter().cloned().fold(builder, Builder::mcp);
        let builder = self.jail.iter().cloned().fold(builder, Builder::jail);
        self.commands.iter().cloned().fold(builder, Builder::host_command)
    }
}

fn is_url(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}

/// Whether `url` is `prefix`, or lies beneath it by whole segments.
fn is_beneath(url: &str, prefix: &str) -> bool {
    let rest = url.strip_prefix(prefix.trim_end_matches('/')).filter(|_| is_url(prefix));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
}

/// The program at `path`. It gets this process's environment without the variables of `secrets`, plus `settings`.
fn program(path: &str, secrets: &[Secret], settings: &[(&str, &str)]) -> Result<Program, String> {
    let found = which::which(path).map_err(|_| format!("there is no program {path}"))?;
    let inherited =
        std::env::vars_os().filter(|(name, _)| secrets.iter().all(|secret| name != secret.variable));
    let settings = settings.iter().map(|&(name, value)| (name.into(), value.into()));
    let found = std::path::absolute(found).map_err(|error| error.to_string())?;
    Ok(Program::new(found).environment(inherited.chain(settings)))
}

fn command(option: &str, root: Option<&Path>, secrets: &[Secret]) -> Result<(String, HostCommand), String> {
    let (grant, read_only) = option.strip_suffix(":ro").map_or((option, false), |grant| (grant, true));
    let (name, path) = grant.split_once('=').unwrap_or((grant, grant));
    let program = root.into_iter().fold(program(path, secrets, &[])?, Program::cwd);
    Ok((name.into(), HostCommand::new(name, program).read_only(read_only)))
}

#[cfg(not(feature = "mcp"))]
fn server(_: &str, _: &str, _: &[Secret]) -> Result<McpServer, String> {
    Err(Failure::needs_feature("it", "mcp").message)
}

#[cfg(feature = "mcp")]
fn server(name: &str, line: &str, secrets: &[Secret]) -> Result<McpServer, String> {
    if is_url(line) {
        let headers = secrets.iter().filter(|secret| is_beneath(line, secret.prefix));
        let headers = headers.map(|secret| (secret.header, &secret.value));
        return McpServer::http(name, line, headers).map_err(|error| error.to_string());
    }
    let words = shlex::split(line).ok_or("a quote is not closed")?;
    let settings: Vec<_> =
        words.iter().map_while(|word| word.split_once('=').filter(|(name, _)| !name.contains('/'))).collect();
    let [path, arguments @ ..] = &words[settings.len()..] else { return Err("the command is empty".into()) };
    Ok(McpServer::stdio(name, program(path, secrets, &settings)?.args(arguments)))
}

impl OutsideOptions {
    /// Whether a secret is for an MCP server, and so needs no `--allow-net`.
    pub fn wants(&self, secret: &Secret) -> bool {
        self.servers
            .iter()
            .filter_map(|server| server.split_once('='))
            .any(|(_, url)| is_beneath(url, secret.prefix))
    }

    /// Finds each program, and starts none.
    pub fn resolve(&self, root: Option<&Path>, network: &NetworkOptions) -> Result<Outside, Failure> {
        let (secrets, mut outside, mut names) = (network.secrets()?, Outside::default(), Vec::new());
        for option in &self.commands {
            let (name, command) = command(option, root, &secrets)
                .map_err(|reason| format!("--host-command {option}: {reason}"))?;
            names.push(name);
            outside.commands.push(command);
        }
        for option in &self.jailed {
            let jail = outside.jail.take().unwrap_or_default();
            let (name, path) = option.split_once('=').unwrap_or((option, option));
            if name.contains('/') {
                return Err(
                    format!("--jail {option}: give the command a name, as in --jail NAME={path}").into()
                );
            }
            names.extend((option != "*").then(|| name.into()));
            outside.jail =
                Some(if option == "*" { jail.all_programs(true) } else { jail.program_at(name, path) });
        }
        for option in &self.servers {
            let grant = option.split_once('=').filter(|(name, _)| !name.contains([' ', '/']));
            let (name, line) = grant.ok_or("--mcp needs NAME=COMMAND or NAME=URL")?;
            names.push(name.into());
            outside
                .servers
                .push(server(name, line, &secrets).map_err(|reason| format!("--mcp {name}: {reason}"))?);
        }
        names.sort();
        match names.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(format!("the command {} is granted twice", pair[0]).into()),
            None => Ok(outside),
        }
    }
}
