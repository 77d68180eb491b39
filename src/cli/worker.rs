//! `crawl worker`, and the options for NATS that it shares with `serve`.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use tokio::sync::watch;

use super::global::App;
use super::serving::{Serving, until_stopped};
use super::{Exit, Usage};
#[cfg(feature = "cluster")]
use crate::jobs::cluster;
use crate::jobs::{Queue, Runner, Store};
use crate::model::settings::parse_duration;

const EXAMPLES: &str = "\
Examples:
  crawl serve --nats nats://queue.example
  crawl worker --nats nats://queue.example --upload s3://bucket/ocds

Keep the output folder on the worker's own disk. A dead worker's job goes to another, which resumes it if it has the \
same output folder, and else starts it again.";

#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("nats", |option| option.required(true)))]
pub(super) struct Worker {
    #[command(flatten)]
    nats: Nats,
    #[command(flatten)]
    serving: Serving,
}

#[derive(Args)]
#[command(next_help_heading = "Several machines")]
pub(super) struct Nats {
    /// The NATS server that holds the jobs: nats://HOST:PORT or tls://HOST:PORT, with any USER:PASSWORD@ or TOKEN@
    #[arg(id = "nats", long = "nats", value_name = "URL", env = "CRAWL_NATS", hide_env_values = true)]
    url: Option<String>,
    /// How long a silent worker keeps its job; the first process to use the NATS server fixes it
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = lease)]
    lease: Duration,
}

fn lease(text: &str) -> Result<Duration, String> {
    let time = parse_duration(text).map_err(|error| error.to_string())?;
    (1..=86_400).contains(&time.as_secs()).then_some(time).ok_or("it must be from 1s to 24h".to_owned())
}

impl Worker {
    pub(super) fn run(self, app: &App) -> Exit {
        let runner = self.serving.runner(app)?;
        until_stopped(async |stopping| {
            self.serving.check_upload().await?;
            self.nats.work(runner, self.serving.max_jobs, stopping).await
        })
    }
}

impl Nats {
    pub(super) fn is_given(&self) -> bool {
        self.url.is_some()
    }
}

#[cfg(feature = "cluster")]
impl Nats {
    pub(super) async fn queue(&self, store: Arc<Store>) -> Result<Arc<dyn Queue>> {
        Ok(Arc::new(cluster::Remote::new(self.connect().await?, store)))
    }

    async fn work(&self, runner: Arc<Runner>, most: NonZeroUsize, stopping: watch::Receiver<bool>) -> Result<()> {
        let cluster = self.connect().await?;
        tracing::info!("waiting for jobs, to run up to {most} at once");
        cluster::work(cluster, runner, most, stopping).await;
        Ok(())
    }

    async fn connect(&self) -> Result<cluster::Cluster> {
        let text = self.url.as_deref().unwrap_or_default();
        let url = url::Url::parse(&if text.contains("://") { text.to_owned() } else { format!("nats://{text}") }).ok();
        let url = url.filter(|url| matches!(url.scheme(), "nats" | "tls") && url.has_host());
        // The text isn't repeated, since it may hold a password.
        let url = url.ok_or_else(|| Usage("--nats must be nats://HOST:PORT or tls://HOST:PORT.".to_owned()))?;
        cluster::Cluster::connect(&url, self.lease).await
    }
}

#[cfg(not(feature = "cluster"))]
impl Nats {
    pub(super) async fn queue(&self, _: Arc<Store>) -> Result<Arc<dyn Queue>> {
        Err(Usage(crate::export::needs_feature("--nats", "cluster")).into())
    }

    async fn work(&self, _: Arc<Runner>, _: NonZeroUsize, _: watch::Receiver<bool>) -> Result<()> {
        Err(Usage(crate::export::needs_feature("A worker", "cluster")).into())
    }
}
