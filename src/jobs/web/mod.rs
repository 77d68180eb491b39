//! The HTTP side: Scrapyd's API, logs and reports, a page of jobs, and metrics, all behind the [`Guard`].

mod form;
mod guard;
mod metrics;
mod page;
mod scrapyd;

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use futures_util::{StreamExt, stream};

pub use guard::{Credentials, Guard};

use super::{Content, Job, Queue, Runner, Store};

/// As many finished jobs as Scrapyd lists by default.
const FINISHED_LISTED: u32 = 100;
const HTML: &str = "text/html; charset=utf-8";
const TEXT: &str = "text/plain; charset=utf-8";

/// What requests are answered from.
pub struct Server {
    /// The one project's name.
    pub project: String,
    /// The jobs.
    pub store: Arc<Store>,
    /// Checks new jobs.
    pub runner: Arc<Runner>,
    /// Takes them.
    pub queue: Arc<dyn Queue>,
}

type Shared = State<Arc<Server>>;

/// The server's own fault, as an answer.
struct Fault(anyhow::Error);

impl<E: Into<anyhow::Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Fault {
    fn into_response(self) -> Response {
        (StatusCode::INTERNAL_SERVER_ERROR, format!("{:#}\n", self.0)).into_response()
    }
}

impl Server {
    /// Every route.
    pub fn router(self, guard: Guard) -> Router {
        Router::new()
            .route("/", get(page::jobs))
            .route("/jobs", get(page::jobs))
            .route("/page.js", get(([(header::CONTENT_TYPE, "text/javascript")], include_str!("page.js"))))
            .route("/metrics", get(metrics::all))
            .route("/logs/{project}/{spider}/{file}", get(log))
            .route("/reports/{file}", get(report))
            .route("/{service}", any(scrapyd::answer))
            .layer(axum::middleware::from_fn_with_state(Arc::new(guard), guard::check))
            .with_state(Arc::new(self))
    }

    /// The job that a file is named after, if it has started.
    fn job_of(&self, file: &str, extension: &str) -> anyhow::Result<Option<Job>> {
        let job = file.strip_suffix(extension).map(|id| self.store.get(id)).transpose()?;
        Ok(job.flatten().filter(|job| job.started.is_some()))
    }
}

async fn log(State(server): Shared, Path(path): Path<(String, String, String)>) -> Result<Response, Fault> {
    let (project, spider, file) = path;
    match server.job_of(&file, ".log")?.filter(|job| job.project == project && job.spider == spider) {
        Some(job) => send(server.queue.log(&job), TEXT).await,
        None => Ok(not_found()),
    }
}

async fn report(State(server): Shared, Path(file): Path<String>) -> Result<Response, Fault> {
    match server.job_of(&file, ".html")? {
        Some(job) => send(server.queue.report(&job), HTML).await,
        None => Ok(not_found()),
    }
}

/// The first piece is read before the status is sent, so that most errors get their own.
async fn send(mut content: Content, media_type: &'static str) -> Result<Response, Fault> {
    let first = match content.next().await.transpose() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(not_found()),
        first => first?,
    };
    let body = first.map_or_else(Body::empty, |first| Body::from_stream(stream::iter([Ok(first)]).chain(content)));
    Ok(([(header::CONTENT_TYPE, media_type)], body).into_response())
}

fn not_found() -> Response {
    (StatusCode::NOT_FOUND, "There is nothing here, or not yet.\n").into_response()
}
