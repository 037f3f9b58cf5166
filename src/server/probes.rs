//! `/metrics`, `/livez` and `/readyz`.

use std::{fmt::Write, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use tokio::sync::Semaphore;

use crate::{
    clock,
    export::{election::Leadership, metrics},
    journal::Progress,
    model::{WatchState, Watches, human_duration},
};

/// A healthy watch is renewed every minute.
const STALE: Duration = Duration::from_secs(90);
static SCRAPES: Semaphore = Semaphore::const_new(1);

#[derive(Clone)]
pub struct Health {
    pub progress: Arc<Progress>,
    pub watches: Watches,
    pub leadership: Leadership,
}

pub fn router(health: Health) -> Router {
    // The caller's runtime has the watches and the engine on one thread, so a turn there shows that they are not hung.
    let engine = tokio::runtime::Handle::current();
    let alive = get(move || {
        let turn = engine.spawn(async {});
        async { turn.await.map(|()| "ok\n").map_err(|_| StatusCode::SERVICE_UNAVAILABLE) }
    });
    Router::new().route("/metrics", get(scrape)).route("/livez", alive).route("/readyz", get(readiness)).with_state(health)
}

async fn scrape(State(Health { progress, watches, leadership }): State<Health>) -> Response {
    let respond = move || {
        let text = metrics::render(&progress, &watches, &leadership);
        Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
    };
    super::blocking(&SCRAPES, respond).await
}

/// A kind that is behind does not make the pod unready, which would only hide its metrics.
async fn readiness(State(health): State<Health>) -> (StatusCode, String) {
    let (status, headline) =
        if health.watches.are_ready() { (StatusCode::OK, "ready") } else { (StatusCode::SERVICE_UNAVAILABLE, "starting") };
    let mut body = format!("{headline}\n");
    for watch in health.watches.lock().values() {
        let silence = clock::now().since(watch.contact);
        if watch.state != WatchState::Watching || silence > STALE {
            let name = [watch.group.as_str(), &watch.kind, &watch.namespace].join("/");
            let _ = writeln!(
                body,
                "{} is behind by {}: {:?} {}",
                name.trim_matches('/'),
                human_duration(silence),
                watch.state,
                watch.problem
            );
        }
    }
    if let Some(problem) = &health.progress.condition.borrow().problem {
        let _ = writeln!(body, "the journal cannot be written: {problem}");
    }
    (status, body)
}
