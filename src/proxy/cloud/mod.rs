//! What Bedrock and Vertex need on top of the dialects: a host for each region, and AWS's signatures.

pub mod credentials;
pub mod regions;
pub mod signature;
pub mod signer;
