//! kubewhy says what changed in a Kubernetes object's status, what set it off, and why each StatefulSet pod was deleted.
//!
//! ```text
//! source ──Observation──▶ engine ──Output, Batch──▶ journal ──▶ export ──▶ server
//! ```
//!
//! The library exists for the binary and its tests. It is no stable interface.

pub mod cli;
mod clock;
pub mod config;
pub mod engine;
pub mod export;
pub mod journal;
pub mod model;
pub mod server;
pub mod source;
