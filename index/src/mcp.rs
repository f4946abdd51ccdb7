//! The MCP server. Its two definitions go up with every request, so they are as short as can be.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};

use crate::embed::Embedder;
use crate::index::Index;
use crate::options::{Options, SecretsMode};
use crate::search::{Filter, Hit, Search, Signals, search};

/// Results come with their text up to this size, and then as places only.
const TEXT_BYTES: usize = 5000;
const RESULTS: usize = 8;
/// The hexadecimal digits in the id of a saved output.
const ID_DIGITS: usize = 12;

#[derive(Clone)]
struct Server {
    options: Options,
    state: Arc<Mutex<State>>,
}

struct State {
    index: Index,
    embedder: Option<Embedder>,
}

pub fn serve(mut options: Options, root: PathBuf) -> Result<()> {
    // The results go straight to the model, so a warning would come too late.
    if options.secrets == SecretsMode::Warn {
        options.secrets = SecretsMode::Replace;
    }
    let state = State { index: Index::open(&options, &root)?, embedder: None };
    let server = Server { options, state: Arc::new(Mutex::new(state)) };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let service = server.serve(rmcp::transport::stdio()).await?;
        service.waiting().await?;
        Ok(())
    })
}

impl Server {
    fn run_tool(&self, request: &CallToolRequestParams) -> Result<String> {
        match &*request.name {
            "search" => {
                let has_path = argument(request, "path").is_some_and(|path| !path.is_null());
                let path = has_path.then(|| string_argument(request, "path")).transpose()?;
                self.search(string_argument(request, "query")?, path)
            }
            "expand" => self.expand(string_argument(request, "id")?),
            _ => bail!("The tools are search and expand."),
        }
    }

    fn search(&self, query: &str, path: Option<&str>) -> Result<String> {
        let mut state = self.state.lock();
        let State { index, embedder } = &mut *state;
        ensure!(
            index.exists(),
            "This project has no index. The user can make one with: bursar index"
        );
        if embedder.is_none() {
            *embedder = Embedder::at_hand(&self.options);
        }
        let path = path.map(|path| {
            Path::new(path)
                .strip_prefix(&index.root)
                .map_or(path.into(), Path::to_string_lossy)
                .into_owned()
        });
        let filter = Filter { paths: Vec::from_iter(path), ..Filter::default() };
        let wanted =
            Search { query: query.to_owned(), limit: RESULTS, by: Signals::Hybrid, filter };
        let found = search(index, &index.list(), embedder.as_ref(), &wanted)?;

        let mut parts = show_hits(&found.hits);
        if found.hits.is_empty() {
            parts.push("No matches.".to_owned());
        }
        parts.extend(found.caveats);
        Ok(parts.join("\n"))
    }

    fn expand(&self, id: &str) -> Result<String> {
        let is_id = id.len() == ID_DIGITS && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        ensure!(is_id, "Give the {ID_DIGITS} characters after `bursar expand`.");
        let path = self.options.home.join("originals").join(format!("{id}.txt"));
        std::fs::read_to_string(path)
            .ok()
            .context("That output has expired. Repeat the call that produced it.")
    }
}

fn show_hits(hits: &[Hit]) -> Vec<String> {
    let mut shown = Vec::new();
    let mut text_bytes = 0;
    for Hit { path, start_line, end_line, symbol, text, .. } in hits {
        text_bytes += text.len();
        let text = if text_bytes <= TEXT_BYTES { text.as_str() } else { "" };
        shown.push(format!("{path}:{start_line}-{end_line} {symbol}\n{text}"));
    }
    shown
}

fn argument<'a>(request: &'a CallToolRequestParams, name: &str) -> Option<&'a Value> {
    request.arguments.as_ref()?.get(name)
}

fn string_argument<'a>(request: &'a CallToolRequestParams, name: &str) -> Result<&'a str> {
    let value = argument(request, name).and_then(Value::as_str);
    value.with_context(|| format!("Give `{name}` as a string."))
}

/// Its arguments are strings, and the first is required.
fn tool(name: &'static str, description: &'static str, arguments: &[&str]) -> Tool {
    let properties: Value =
        arguments.iter().map(|name| (*name, json!({"type": "string"}))).collect();
    let schema = json!({"type": "object", "properties": properties, "required": arguments[..1]});
    Tool::new(name, description, schema.as_object().cloned().unwrap_or_default())
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("bursar", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(vec![
            tool("search", "Find code in this repo by meaning or name", &["query", "path"]),
            tool("expand", "Get output that Bursar cut", &["id"]),
        ]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let server = self.clone();
        let outcome = tokio::task::spawn_blocking(move || server.run_tool(&request))
            .await
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        let result = match outcome {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]),
        };
        Ok(CallToolResponse::Complete(result))
    }
}
