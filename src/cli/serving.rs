//! What `serve` and `worker` share: their options, and running until they are told to stop.

use std::num::NonZeroUsize;
use std::sync::Arc;

use clap::Args;
use tokio::sync::watch;

use super::crawling::signals;
use super::fetching::{Fetching, add_upload};
use super::global::App;
use super::{Exit, Usage, positive};
use crate::crawler::Options;
use crate::engine::Outcome;
use crate::export::upload;
use crate::jobs::Runner;

#[derive(Args)]
#[command(next_help_heading = "Jobs")]
pub(super) struct Serving {
    /// Run at most this many jobs at once
    #[arg(long, value_name = "N", default_value = "8", value_parser = positive::<NonZeroUsize>)]
    pub max_jobs: NonZeroUsize,
    /// Copy each job's data files to S3, with a manifest last
    #[arg(long, value_name = "s3://BUCKET/PREFIX")]
    pub upload: Option<String>,
    #[command(flatten)]
    fetching: Fetching,
}

impl Serving {
    pub(super) fn runner(&self, app: &App) -> anyhow::Result<Arc<Runner>> {
        let mut options =
            Options { command: [self.fetching.words(), app.words.clone()].concat(), ..Options::default() };
        add_upload(&mut options, self.upload.as_ref());
        Ok(Arc::new(Runner::new(app.registry()?, self.fetching.crawler(app)?, options)?))
    }

    /// A bucket that can't be used would fail every job.
    pub(super) async fn check_upload(&self) -> anyhow::Result<()> {
        match &self.upload {
            Some(url) => upload::to(url, None).map_err(Usage)?.check().await,
            None => Ok(()),
        }
    }
}

/// Runs `work`, which is to return soon after its receiver turns true, on Ctrl-C or a service manager's request.
pub(super) fn until_stopped(work: impl AsyncFnOnce(watch::Receiver<bool>) -> anyhow::Result<()>) -> Exit {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let (mut signals, (stop, stopping)) = (signals()?, watch::channel(false));
        let signalled = async {
            signals.next().await;
            stop.send_replace(true);
            tracing::info!("stopping; running jobs will resume. Press Ctrl-C again to stop at once, which is safe too");
            signals.next().await;
        };
        tokio::select! {
            outcome = work(stopping) => outcome.map(|()| 0),
            () = signalled => Ok(Outcome::Interrupted.exit_status()),
        }
    });
    // A name lookup that hangs can't be cancelled, and mustn't hold the exit.
    runtime.shutdown_background();
    outcome
}
