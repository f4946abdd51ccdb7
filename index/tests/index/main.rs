//! The index through the real `bursar`, which the variable `BURSAR` names. `../test` sets it.

mod endpoint;
mod files;
mod hints;
mod mcp;
mod search;
mod support;
mod updates;
