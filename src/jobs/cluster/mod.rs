//! Jobs across machines, on NATS JetStream, which does all the coordinating.
//!
//! | What | Holds |
//! | --- | --- |
//! | The work queue `crawl_queue` | each job until a worker acknowledges it; one that falls silent is delivered again |
//! | The bucket `crawl_jobs` | each job's record, changed only by compare-and-set; a server's store is a copy of it |
//! | The bucket `crawl_leases` | a key for each host that is being crawled, which expires unless it is renewed |
//! | The stream `crawl_files` | each job's log and report, in pieces |

mod files;
mod lease;
mod queue;
mod worker;

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use async_nats::connection::State;
use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use async_nats::jetstream::stream::{self, DiscardPolicy, RetentionPolicy, Stream};
use async_nats::jetstream::{self, Context, kv};
use async_nats::{ConnectOptions, Event};
use percent_encoding::percent_decode_str;
use url::Url;

pub use queue::Remote;
pub use worker::work;

use super::Job;

/// The work queue's description, by which the format of everything here is known.
const FORMAT: &str = "crawl jobs, format 1";
const QUEUE_SUBJECT: &str = "crawl.queue";
/// The wait before NATS is tried again.
const PAUSE: Duration = Duration::from_millis(250);
/// A machine that loses power closes no connection, so only unanswered pings show that it has gone.
const PING: Duration = Duration::from_secs(5);
const MOST_WORKERS: i64 = 10_000;

/// A connection to NATS, with the streams and buckets in place.
#[derive(Clone)]
pub struct Cluster {
    jetstream: Context,
    queue: PullConsumer,
    jobs: kv::Store,
    leases: kv::Store,
    files: Stream,
    /// How long a silent worker keeps its job and its host.
    lease_time: Duration,
}

impl Cluster {
    /// Connects, and makes what is missing. `lease_time` counts only if this is the first process to do so.
    pub async fn connect(url: &Url, lease_time: Duration) -> Result<Self> {
        let address = format!("{}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterPort]);
        let client = options(url).connect(&address).await.with_context(|| format!("can't reach NATS at {address}"))?;
        let context = || format!("can't use JetStream at {address} (is nats-server run with --jetstream?)");
        Self::set_up(jetstream::new(client), lease_time).await.with_context(context)
    }

    /// Fails at once where a request would wait for NATS to come back.
    fn check_connection(&self) -> Result<()> {
        ensure!(self.jetstream.client().connection_state() == State::Connected, "the connection to it is lost");
        Ok(())
    }

    async fn set_up(jetstream: Context, lease_time: Duration) -> Result<Self> {
        let stream = |name: &str, subject: &str, retention| {
            let (name, subjects, description) = (name.into(), vec![subject.into()], Some(FORMAT.into()));
            jetstream.get_or_create_stream(stream::Config {
                name,
                subjects,
                description,
                retention,
                ..Default::default()
            })
        };
        let queue = stream("crawl_queue", QUEUE_SUBJECT, RetentionPolicy::WorkQueue).await?;
        let format = queue.cached_info().config.description.as_deref().unwrap_or_default();
        ensure!(format == FORMAT, "crawl_queue is of another version of crawl ({format:?}). Upgrade crawl.");
        let files = stream("crawl_files", files::SUBJECTS, RetentionPolicy::Limits).await?;
        let jobs = bucket(&jetstream, "crawl_jobs", Duration::ZERO).await?;
        let leases = bucket(&jetstream, "crawl_leases", lease_time).await?;
        let lease_time = leases.stream.cached_info().config.max_age;
        // Deliveries aren't limited, since waiting for a busy host takes many. A job's record counts its crashes.
        let workers = pull::Config {
            durable_name: Some("workers".into()),
            ack_policy: AckPolicy::Explicit,
            ack_wait: lease_time,
            max_ack_pending: -1,
            max_waiting: MOST_WORKERS,
            ..Default::default()
        };
        let queue = queue.get_or_create_consumer("workers", workers).await?;
        Ok(Self { jetstream, queue, jobs, leases, files, lease_time })
    }

    /// A job's record, with its revision. It is made from `job` if there is none yet.
    async fn register(&self, job: &Job) -> Result<(Job, u64)> {
        match self.jobs.create(&job.id, serde_json::to_vec(job)?.into()).await {
            Ok(revision) => Ok((job.clone(), revision)),
            Err(error) if error.kind() == kv::CreateErrorKind::AlreadyExists => self.change(&job.id, |_| {}).await,
            Err(error) => Err(error.into()),
        }
    }

    /// Changes a job's record, and gives it with its revision.
    async fn change(&self, id: &str, mut change: impl FnMut(&mut Job)) -> Result<(Job, u64)> {
        loop {
            let entry = self.jobs.entry(id).await?.with_context(|| format!("NATS has no job '{id}'"))?;
            let before: Job = serde_json::from_slice(&entry.value)?;
            let mut job = before.clone();
            change(&mut job);
            if job == before {
                return Ok((job, entry.revision));
            }
            match self.jobs.update(id, serde_json::to_vec(&job)?.into(), entry.revision).await {
                Err(error) if error.kind() == kv::UpdateErrorKind::WrongLastRevision => {}
                revision => return Ok((job, revision?)),
            }
        }
    }
}

/// The URL may hold `user:password@` or `token@`.
fn options(url: &Url) -> ConnectOptions {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let options = match (url.username(), url.password()) {
        ("", None) => ConnectOptions::new(),
        (token, None) => ConnectOptions::with_token(decoded(token)),
        (user, Some(password)) => ConnectOptions::with_user_and_password(decoded(user), decoded(password)),
    };
    let options = options.name("crawl").ping_interval(PING);
    options.reconnect_delay_callback(|attempts| PAUSE * u32::from(attempts > 1)).event_callback(|event| async move {
        match event {
            Event::Disconnected => tracing::warn!("the connection to NATS is lost; trying again"),
            Event::Connected => tracing::info!("connected to NATS"),
            _ => {}
        }
    })
}

/// Makes a bucket as the stream that it is, since the client's own call can't read the answers of NATS 2.9. Without
/// `allow_direct`, reads go to the leader, and are never stale.
async fn bucket(jetstream: &Context, name: &str, max_age: Duration) -> Result<kv::Store> {
    let stream = stream::Config {
        name: format!("KV_{name}"),
        subjects: vec![format!("$KV.{name}.>")],
        max_messages_per_subject: 1,
        max_age,
        discard: DiscardPolicy::New,
        allow_rollup: true,
        deny_delete: true,
        ..Default::default()
    };
    jetstream.get_or_create_stream(stream).await?;
    Ok(jetstream.get_key_value(name).await?)
}
