//! HTTP: metrics and probes on one listener, history on another that is loopback only.

pub mod history;
mod lanes;
mod pages;
pub mod probes;

use std::net::SocketAddr;

use anyhow::Context;
use axum::{
    Router,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use tokio::{net::TcpListener, sync::Semaphore};

pub async fn bind(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}; choose another address with {flag}"))
}

/// On a thread of its own, since the caller's naps between reads.
pub fn serve(listener: TcpListener, router: Router) -> std::io::Result<()> {
    let (listener, runtime) = (listener.into_std()?, tokio::runtime::Builder::new_current_thread().enable_all().build()?);
    let serve = move || runtime.block_on(async { axum::serve(TcpListener::from_std(listener)?, router).await });
    std::thread::Builder::new().name("http".into()).spawn(serve).map(drop)
}

/// Does slow work off the runtime's thread. `turns` bounds how many requests do so, and so their memory.
async fn blocking(turns: &'static Semaphore, respond: impl FnOnce() -> anyhow::Result<Response> + Send + 'static) -> Response {
    let turn = turns.acquire().await;
    let result = tokio::task::spawn_blocking(move || (respond(), turn).0).await.unwrap_or_else(|error| Err(error.into()));
    result.unwrap_or_else(|error| (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}\n")).into_response())
}
