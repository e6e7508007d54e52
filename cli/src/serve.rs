//! `hermitsh mcp`: the sandbox as one `bash` tool, over standard input and output.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use hermitsh::{BashTool, Reply, Sandbox, Snapshot, block_on};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use tokio::task::spawn_blocking;

use crate::Failure;
use crate::options::Options;
use crate::outside::Outside;
use crate::review::StateFile;

const NAME: &str = "bash";

/// The sandbox of the calls that are running now.
///
/// A sandbox shows a directory as it first listed it, and a server may run for days. So a call that starts when no
/// other is running gets a new one, with the changes so far on top. Between turns, `--state` is free for a review.
struct Turn {
    sandbox: Sandbox,
    tool: BashTool,
    state: Mutex<Option<StateFile>>,
}

struct Workspace {
    options: Options,
    outside: Outside,
    /// The turn that is running, and the sandbox of the last.
    turns: Mutex<(Weak<Turn>, Sandbox)>,
}

/// The changes in `earlier` on top of `fresh`, unless they refer to a file that has gone from the host.
async fn carried_over(earlier: Snapshot, fresh: Snapshot) -> Option<Snapshot> {
    fresh.load(&earlier.save_delta(&earlier.initial()).await.ok()?).await.ok()
}

impl Workspace {
    /// This may wait for another invocation to let go of the state.
    fn turn(&self) -> Result<Arc<Turn>, Failure> {
        let (running, last) = &mut *self.turns.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(turn) = running.upgrade() {
            return Ok(turn);
        }
        let fresh = self.options.sandbox(&self.outside, false)?;
        let state = self.options.state.as_deref().map(|path| StateFile::open(path, &fresh)).transpose()?;
        if state.is_some() {
            *last = fresh;
        } else if let Some(files) = block_on(carried_over(last.snapshot(), fresh.snapshot())) {
            fresh.restore(&files);
            *last = fresh;
        }
        let turn =
            Arc::new(Turn { sandbox: last.clone(), tool: BashTool::new(last.clone()), state: state.into() });
        *running = Arc::downgrade(&turn);
        Ok(turn)
    }
}

impl Turn {
    fn save(&self) -> Result<(), Failure> {
        let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.as_ref().map_or(Ok(()), |state| state.save(&self.sandbox.snapshot()))
    }
}

struct Server {
    workspace: Arc<Workspace>,
    definition: Tool,
}

impl Server {
    /// The reply, and why the files were not saved if they were not.
    async fn run(
        &self,
        input: &Value,
        context: &RequestContext<RoleServer>,
    ) -> Result<(Option<Reply>, Option<Failure>), Failure> {
        let (workspace, options) = (self.workspace.clone(), &self.workspace.options);
        let turn = spawn_blocking(move || workspace.turn()).await??;
        let call = turn.tool.call_with(input, |exec| options.adjust(exec).errexit(options.errexit));
        let reply = context.ct.run_until_cancelled(call).await;
        Ok((reply, spawn_blocking(move || turn.save()).await?.err()))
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
pub fn run(options: &Options, outside: &Outside) -> Result<(), Failure> {
    let sandbox = options.sandbox(outside, false)?;
    let tool = BashTool::new(sandbox.clone());
    let definition = Tool::new(NAME, tool.description(), rmcp::model::object(tool.input_schema()));
    let turns = Mutex::new((Weak::new(), sandbox));
    let workspace = Arc::new(Workspace { options: options.clone(), outside: outside.clone(), turns });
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
