//! `crawl serve`

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::Context;
use axum::serve::ListenerExt;
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use tokio::net::TcpListener;

use super::global::App;
use super::serving::{Serving, until_stopped};
use super::worker::Nats;
use super::{Exit, Usage};
use crate::jobs::web::{Credentials, Guard, Server};
use crate::jobs::{Local, Queue, Store};

const EXAMPLES: &str = "\
Examples:
  crawl serve
  curl http://127.0.0.1:6800/schedule.json -d project=kingfisher -d spider=mexico_cdmx

Jobs and logs are kept in .crawl-jobs, in the output folder. After a restart, running jobs resume.
With --nats, `crawl worker` processes run the jobs, and take --max-jobs and --upload.";

#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("nats", |nats| nats.conflicts_with_all(["upload", "max_jobs"])))]
pub(super) struct Serve {
    /// Listen on this address; any but loopback needs a user name and password
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1", value_parser = address)]
    bind: IpAddr,
    /// Listen on this port; 0 takes a free one
    #[arg(long, default_value_t = 6800)]
    port: u16,
    /// Answer to this host name too, as behind a proxy
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Require this user name, by Basic authentication
    #[arg(long, env = "CRAWL_USERNAME", requires = "password", value_parser = NonEmptyStringValueParser::new())]
    username: Option<String>,
    /// Require this password; other users of the machine can read an option, but not the variable
    #[arg(long, env = "CRAWL_PASSWORD", hide_env_values = true, requires = "username")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    password: Option<String>,
    /// The name that clients give as the project
    #[arg(long, value_name = "NAME", default_value = "kingfisher", value_parser = project)]
    project: String,
    #[command(flatten)]
    serving: Serving,
    #[command(flatten)]
    nats: Nats,
}

fn address(text: &str) -> Result<IpAddr, &'static str> {
    let text = if text == "localhost" { "127.0.0.1" } else { text.trim_matches(['[', ']']) };
    text.parse().map_err(|_| "it must be an IP address, such as 127.0.0.1 or 0.0.0.0; the port goes in --port")
}

/// It names a folder of logs, and is part of their addresses.
fn project(text: &str) -> Result<String, &'static str> {
    crate::jobs::is_plain_name(text).then(|| text.to_owned()).ok_or("it must be letters, digits, - and _")
}

impl Serve {
    pub(super) fn run(self, app: &App) -> Exit {
        let Self { bind, port, allow_host, username, password, project, serving, nats } = self;
        let credentials = username.zip(password).map(|(username, password)| Credentials { username, password });
        let guard = Guard::new(bind, allow_host, credentials).ok_or_else(|| {
            Usage(format!(
                "Other machines can reach {bind}, so it needs credentials: set CRAWL_USERNAME and CRAWL_PASSWORD."
            ))
        })?;
        let runner = serving.runner(app)?;
        until_stopped(async |stopping| {
            let address = SocketAddr::new(bind, port);
            let listener = TcpListener::bind(address).await;
            let listener = listener.with_context(|| format!("can't listen on {address} (--bind, --port)"))?;
            let store = Arc::new(Store::open(&runner.path(if nats.is_given() { "cluster.db" } else { "jobs.db" }))?);
            let queue: Arc<dyn Queue> = if nats.is_given() {
                nats.queue(store.clone()).await?
            } else {
                serving.check_upload().await?;
                Arc::new(Local::new(store.clone(), runner.clone(), serving.max_jobs)?)
            };
            tracing::info!("listening on http://{}", listener.local_addr()?);
            let router = Server { project, store, runner, queue: queue.clone() }.router(guard);
            let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
            tokio::spawn(axum::serve(listener, router).into_future());
            queue.work(stopping).await
        })
    }
}
