//! LanceDB is asynchronous, and nothing else here needs to be.

use std::sync::LazyLock;

use anyhow::Result;
use tokio::runtime::Runtime;

/// LanceDB's futures nest deeply.
const STACK_BYTES: usize = 16 << 20;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .build()
        .expect("a runtime")
});

pub fn wait<T: Send + 'static>(
    work: impl Future<Output = lancedb::Result<T>> + Send + 'static,
) -> Result<T> {
    let outcome = futures::executor::block_on(RUNTIME.spawn(work))?;
    Ok(outcome?)
}
