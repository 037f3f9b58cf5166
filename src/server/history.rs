//! The history API and its pages. Whoever reaches them reads every namespace's history, so they stay on loopback.

use std::{net::IpAddr, path::PathBuf, sync::Arc};

use axum::{
    Json, Router,
    extract::{Query, Request, State},
    http::{StatusCode, header, uri::Authority},
    middleware::{self, Next},
    response::{Html, IntoResponse, Response},
    routing::get,
};
use tokio::sync::Semaphore;

use super::{blocking, pages};
use crate::{export::history, journal::Reader};

pub const PORT: u16 = 9465;
pub const API: &str = "/api/v1/history";
const POLICY: &str = "default-src 'none'; style-src 'self' 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'";
static QUERIES: Semaphore = Semaphore::const_new(2);

type Directory = State<Arc<PathBuf>>;

pub fn router(directory: PathBuf) -> Router {
    let style = async || ([(header::CONTENT_TYPE, "text/css")], include_str!("../../templates/style.css"));
    let routes = Router::new().route("/", get(page)).route(API, get(api)).route("/style.css", get(style));
    routes.layer(middleware::from_fn(guard)).with_state(Arc::new(directory))
}

/// A web page can make its own name resolve to loopback, but it cannot change the Host that the browser then sends.
async fn guard(request: Request, next: Next) -> Response {
    let authority = request.headers().get(header::HOST).and_then(|host| host.to_str().ok()?.parse::<Authority>().ok());
    let is_local = |host: &str| {
        host.eq_ignore_ascii_case("localhost") || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    };
    if !authority.is_some_and(|authority| is_local(authority.host())) {
        return (StatusCode::FORBIDDEN, "history is served to localhost only\n").into_response();
    }
    ([(header::CONTENT_SECURITY_POLICY, POLICY), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")], next.run(request).await)
        .into_response()
}

async fn answer(
    directory: Arc<PathBuf>,
    query: history::Query,
    respond: impl FnOnce(&Reader, history::Query) -> anyhow::Result<Response> + Send + 'static,
) -> Response {
    match query.check() {
        Ok(_) => blocking(&QUERIES, move || respond(&Reader::open(&directory)?, query)).await,
        Err(message) => (StatusCode::BAD_REQUEST, message + "\n").into_response(),
    }
}

async fn api(State(directory): Directory, Query(query): Query<history::Query>) -> Response {
    answer(directory, query, |reader, query| Ok(Json(history::search(reader, &query)?).into_response())).await
}

async fn page(State(directory): Directory, Query(query): Query<history::Query>) -> Response {
    answer(directory, query, |reader, query| Ok(Html(pages::render(reader, query)?).into_response())).await
}
