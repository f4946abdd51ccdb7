//! The MCP server. Its two definitions go up with every request, so they are as short as can be.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::json;

use crate::embed::Embedder;
use crate::index::Index;
use crate::options::Options;
use crate::rank::Signals;
use crate::search::{Hit, search};

/// Results come with their text up to this size, and then as places only.
const TEXT_BYTES: usize = 5000;
const RESULTS: usize = 8;

#[derive(Clone)]
struct Server {
    options: Options,
    state: Arc<Mutex<(Index, Option<Embedder>)>>,
}

pub fn serve(options: Options, root: PathBuf) -> Result<()> {
    let server =
        Server { state: Arc::new(Mutex::new((Index::open(&options, &root)?, None))), options };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        Ok(server.serve(rmcp::transport::stdio()).await?.waiting().await.map(drop)?)
    })
}

impl Server {
    fn search(&self, query: &str) -> Result<String> {
        let (index, embedder) = &mut *self.state.lock();
        ensure!(
            index.exists(),
            "This project has no index. The user can make one with: bursar index"
        );
        *embedder = embedder.take().or_else(|| Embedder::at_hand(&self.options));
        // What could not be updated is left out of the results.
        let failure = index.refresh(embedder.as_ref(), false).err();
        let found = search(index, embedder.as_ref(), query, RESULTS, Signals::Hybrid);
        let mut written = 0;
        let show = |hit: &Hit| {
            written += hit.text.len();
            format!(
                "{}:{}-{} {}\n{}",
                hit.path,
                hit.start_line,
                hit.end_line,
                hit.symbol,
                if written <= TEXT_BYTES { &hit.text } else { "" }
            )
        };
        let notes = failure
            .map(|error| format!("The index is out of date: {error:#}"))
            .into_iter()
            .chain(found.caveat);
        let nothing = found.hits.is_empty().then(|| "No matches.".to_owned());
        Ok(found.hits.iter().map(show).chain(nothing).chain(notes).collect::<Vec<_>>().join("\n"))
    }

    fn expand(&self, id: &str) -> Result<String> {
        ensure!(
            id.len() == 12 && id.bytes().all(|byte| byte.is_ascii_hexdigit()),
            "Give the 12 characters after `bursar expand`."
        );
        let path = self.options.home.join("originals").join(format!("{id}.txt"));
        std::fs::read_to_string(path)
            .ok()
            .context("That output has expired. Repeat the call that produced it.")
    }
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
        let tool = |name: &'static str, description: &'static str, argument: &str| {
            let schema = json!({"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]});
            Tool::new(name, description, schema.as_object().cloned().unwrap_or_default())
        };
        Ok(ListToolsResult::with_all_items(vec![
            tool("search", "Find code in this repo by meaning or name", "query"),
            tool("expand", "Get output that Bursar cut", "id"),
        ]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let server = self.clone();
        let call = move || {
            let argument = |name: &str| {
                request
                    .arguments
                    .as_ref()
                    .and_then(|arguments| arguments.get(name)?.as_str())
                    .with_context(|| format!("Give `{name}` as a string."))
            };
            match &*request.name {
                "search" => server.search(argument("query")?),
                "expand" => server.expand(argument("id")?),
                _ => anyhow::bail!("The tools are search and expand."),
            }
        };
        let outcome = tokio::task::spawn_blocking(call)
            .await
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(CallToolResponse::Complete(match outcome {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]),
        }))
    }
}
