//! `hermitsh mcp`: the sandbox as one `bash` tool, over standard input and output.

use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use hermitsh::{BashTool, Reply, Sandbox, State};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use tokio::task::spawn_blocking;

use crate::options::Options;
use crate::outside::Outside;
use crate::{Failure, state};

const NAME: &str = "bash";

/// The open state, shared by the calls that are running. It is closed when the last ends, so that a review can open it.
struct Turn {
    tool: BashTool,
    state: Option<State>,
}

struct Workspace {
    options: Options,
    outside: Outside,
    /// The turn that is running, the sandbox, and the inode of the root that it has open.
    turns: Mutex<(Weak<Turn>, Sandbox, Option<u64>)>,
}

fn root_inode(options: &Options) -> Option<u64> {
    Some(options.root()?.metadata().ok()?.ino())
}

impl Workspace {
    /// Joins the running turn or starts one. This may wait for another invocation to release the state.
    fn turn(&self) -> Result<Arc<Turn>, Failure> {
        let (running, sandbox, inode) = &mut *self.turns.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(turn) = running.upgrade() {
            return Ok(turn);
        }
        // The sandbox has the root directory open, so rebuild it if another directory has taken that path.
        if let Some(now) = root_inode(&self.options).filter(|&now| Some(now) != *inode) {
            (*sandbox, *inode) = (self.options.sandbox(&self.outside, false)?, Some(now));
        }
        let state = self.options.state.as_deref().map(|path| state::open(path, sandbox)).transpose()?;
        let turn = Arc::new(Turn { tool: BashTool::new(sandbox.clone()), state });
        *running = Arc::downgrade(&turn);
        Ok(turn)
    }
}

struct Server {
    workspace: Arc<Workspace>,
    definition: Tool,
}

impl Server {
    /// Runs one tool call. Returns the reply, or `None` if it was cancelled, and any failure to save the files.
    async fn run(
        &self,
        input: &Value,
        context: &RequestContext<RoleServer>,
    ) -> Result<(Option<Reply>, Option<Failure>), Failure> {
        let (workspace, options) = (self.workspace.clone(), &self.workspace.options);
        let turn = spawn_blocking(move || workspace.turn()).await??;
        let call = turn.tool.call_with(input, |exec| options.adjust(exec).errexit(options.errexit));
        let reply = context.ct.run_until_cancelled(call).await;
        let save = move || turn.state.iter().try_for_each(state::save);
        Ok((reply, spawn_blocking(save).await?.err()))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("hermitsh", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(vec![self.definition.clone()]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if request.name != NAME {
            let message = format!("there is no tool {}; the only one is {NAME}", request.name);
            return Err(ErrorData::invalid_params(message, None));
        }
        let input = request.arguments.unwrap_or_default().into();
        let (reply, failure) =
            self.run(&input, &context).await.unwrap_or_else(|failure| (None, Some(failure)));
        let is_error = failure.is_some() || reply.as_ref().is_none_or(|reply| reply.is_error);
        let failure = failure.map(|failure| format!("[hermitsh: {}]\n", failure.message));
        let content = vec![ContentBlock::text(
            reply.map(|reply| reply.text).into_iter().chain(failure).collect::<String>(),
        )];
        Ok(if is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }.into())
    }
}

/// Serves until the client closes standard input.
pub fn run(options: &Options) -> Result<(), Failure> {
    let options = state::for_server(options)?;
    let outside = options.outside()?;
    let (inode, sandbox) = (root_inode(&options), options.sandbox(&outside, false)?);
    let tool = BashTool::new(sandbox.clone());
    let fate = match (options.root(), &options.state) {
        (Some(_), _) => "Edits reach the host only when the user runs `hermitsh apply`.",
        (None, Some(_)) => "Files are saved in the sandbox, and not on the host.",
        (None, None) => "Files are in memory, and are discarded when the server ends.",
    };
    let description = format!("{}\n{fate}", tool.description());
    let definition = Tool::new(NAME, description, rmcp::model::object(tool.input_schema()));
    let turns = Mutex::new((Weak::new(), sandbox, inode));
    let workspace = Arc::new(Workspace { options, outside, turns });
    // A state that cannot be used is better reported now than on each call.
    workspace.turn()?;

    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let served = runtime.block_on(async {
        match (Server { workspace, definition }).serve(rmcp::transport::stdio()).await {
            Ok(service) => service.waiting().await.map(drop).map_err(|error| error.to_string()),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(error.to_string()),
        }
    });
    // A read of standard input cannot be interrupted.
    runtime.shutdown_background();
    served.map_err(|reason| Failure::io(format!("mcp: {reason}")))
}
