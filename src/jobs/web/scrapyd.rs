//! Scrapyd's JSON API, with its names, shapes and messages.

use anyhow::{Context, Result, anyhow, bail, ensure};
use axum::extract::{Path, Request, State as Extract};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::form::{Form, TooLarge};
use super::{FINISHED_LISTED, Server, Shared, not_found};
use crate::jobs::{Job, State, machine};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone, Copy)]
enum Service {
    DaemonStatus,
    ListProjects,
    ListVersions,
    ListSpiders,
    ListJobs,
    Status,
    Schedule,
    Cancel,
    /// Those that add and delete Python eggs.
    Deploy,
}

impl Service {
    fn named(name: &str) -> Option<Self> {
        Some(match name.strip_suffix(".json")? {
            "daemonstatus" => Self::DaemonStatus,
            "listprojects" => Self::ListProjects,
            "listversions" => Self::ListVersions,
            "listspiders" => Self::ListSpiders,
            "listjobs" => Self::ListJobs,
            "status" => Self::Status,
            "schedule" => Self::Schedule,
            "cancel" => Self::Cancel,
            "addversion" | "delversion" | "delproject" => Self::Deploy,
            _ => return None,
        })
    }

    fn methods(self) -> &'static str {
        if matches!(self, Self::Schedule | Self::Cancel | Self::Deploy) {
            "OPTIONS, POST"
        } else {
            "OPTIONS, HEAD, GET"
        }
    }
}

/// As in Scrapyd, an error is an answer with the HTTP status 200.
pub(super) async fn answer(Extract(server): Shared, Path(name): Path<String>, request: Request) -> Response {
    let Some(service) = Service::named(&name) else { return not_found() };
    let methods = service.methods();
    if request.method() == Method::OPTIONS {
        return (StatusCode::NO_CONTENT, [(header::ALLOW, methods)]).into_response();
    }
    let outcome = match methods.split(", ").any(|method| request.method() == method) {
        true => server.serve(service, request).await,
        false => Err(anyhow!("UnsupportedMethod: expected one of {methods}")),
    };
    let too_large = outcome.as_ref().is_err_and(|error| error.is::<TooLarge>());
    let (mut answer, status) = match outcome {
        Ok(answer) => (answer, "ok"),
        Err(error) => (json!({"message": format!("{error:#}")}), "error"),
    };
    answer["status"] = status.into();
    answer["node_name"] = machine().into();
    let code = if too_large { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::OK };
    (code, [(header::CONTENT_TYPE, "application/json")], format!("{answer}\n")).into_response()
}

impl Server {
    async fn serve(&self, service: Service, request: Request) -> Result<Value> {
        let form = async || Form::read(request).await;
        Ok(match service {
            Service::Deploy => bail!("crawl runs no eggs: its spiders are built in, or are TOML files on the server"),
            Service::DaemonStatus => json!({
                "pending": self.store.count(&[State::Pending])?,
                "running": self.store.count(&[State::Running])?,
                "finished": self.store.count(&State::FINISHED)?,
            }),
            Service::ListProjects => json!({"projects": [self.project]}),
            Service::ListVersions => {
                let is_ours = form().await?.required("project")? == self.project;
                json!({"versions": Vec::from_iter(is_ours.then_some(VERSION))})
            }
            Service::ListSpiders => {
                self.check_version(&mut form().await?)?;
                json!({"spiders": self.runner.registry.names().collect::<Vec<_>>()})
            }
            Service::ListJobs => self.list_jobs(form().await?)?,
            Service::Status => {
                let mut form = form().await?;
                let id = form.required("job")?;
                self.check_project(form.optional("project"))?;
                json!({"currstate": self.store.get(&id)?.and_then(|job| stage(job.state))})
            }
            Service::Schedule => json!({"jobid": self.schedule(form().await?).await?}),
            Service::Cancel => json!({"prevstate": self.cancel(form().await?).await?}),
        })
    }

    fn check_project(&self, project: Option<String>) -> Result<()> {
        project.filter(|name| *name != self.project).map_or(Ok(()), |name| bail!("project '{name}' not found"))
    }

    fn check_version(&self, form: &mut Form) -> Result<()> {
        self.check_project(Some(form.required("project")?))?;
        let other = form.optional("_version").filter(|version| !version.is_empty() && version != VERSION);
        other.map_or(Ok(()), |version| bail!("version '{version}' not found"))
    }

    async fn schedule(&self, mut form: Form) -> Result<String> {
        self.check_version(&mut form)?;
        let priority = form.optional("priority").map_or(Ok(0.0), |text| text.trim().parse::<f64>());
        let setting = |text: String| {
            let (name, value) = text.split_once('=').context("setting is invalid: it must be NAME=value")?;
            Ok((name.trim().to_owned(), value.to_owned()))
        };
        let job = Job {
            project: self.project.clone(),
            spider: form.required("spider")?,
            id: form.optional("jobid").unwrap_or_else(Job::new_id),
            priority: priority.ok().filter(|number| number.is_finite()).context("priority is invalid: not a number")?,
            settings: form.all("setting").into_iter().map(setting).collect::<Result<_>>()?,
            arguments: form.0,
            ..Job::default()
        };
        self.runner.prepare(&job).map_err(anyhow::Error::msg)?;
        let id = job.id.clone();
        ensure!(self.store.get(&id)?.is_none(), "job '{id}' already exists");
        self.queue.submit(job).await?;
        Ok(id)
    }

    async fn cancel(&self, mut form: Form) -> Result<Option<&'static str>> {
        self.check_project(Some(form.required("project")?))?;
        let id = form.required("job")?;
        if !self.store.get(&id)?.is_some_and(|job| job.state.is_live()) {
            return Ok(None);
        }
        Ok(Some(self.queue.cancel(&id).await?).filter(|state| state.is_live()).and_then(stage))
    }

    fn list_jobs(&self, mut form: Form) -> Result<Value> {
        self.check_project(form.optional("project"))?;
        let live =
            |state| Ok::<_, anyhow::Error>(self.store.live(state, u32::MAX)?.iter().map(listed).collect::<Value>());
        let finished: Value = self.store.finished(FINISHED_LISTED)?.iter().rev().map(listed).collect();
        Ok(json!({"pending": live(State::Pending)?, "running": live(State::Running)?, "finished": finished}))
    }
}

/// Scrapyd's name for a state.
fn stage(state: State) -> Option<&'static str> {
    match state {
        State::Pending | State::Running => Some(state.name()),
        State::Withdrawn => None,
        _ => Some("finished"),
    }
}

fn listed(job: &Job) -> Value {
    let object = |pairs: &[(String, String)]| pairs.iter().cloned().collect::<Value>();
    let time = |time: Option<Timestamp>| time.map(|time| time.strftime("%Y-%m-%d %H:%M:%S%.6f").to_string());
    let mut entry = json!({"id": job.id, "project": job.project, "spider": job.spider});
    if job.state == State::Pending {
        entry["version"] = Value::Null;
        entry["settings"] = object(&job.settings);
        entry["args"] = object(&job.arguments);
        return entry;
    }
    entry["start_time"] = time(job.started.or(job.ended)).into();
    if job.state == State::Running {
        entry["pid"] = job.pid.into();
    } else {
        entry["end_time"] = time(job.ended).into();
        entry["outcome"] = job.state.name().into();
    }
    entry["log_url"] = format!("/{}", job.log_path()).into();
    entry["items_url"] = Value::Null;
    entry
}
