//! The right to crawl a host: a key that only one worker can create, and that NATS removes unless it is renewed.

use anyhow::{Result, ensure};
use async_nats::jetstream::kv::{CreateErrorKind, Entry, Operation};
use async_nats::jetstream::{AckKind, Message};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::{Cluster, PAUSE};

/// A lease is renewed this many times in its life, and given up one such interval before NATS would end it.
const BEATS: u32 = 5;

pub(super) struct Lease {
    cluster: Cluster,
    key: String,
    token: Bytes,
    good_until: Mutex<Instant>,
}

impl Lease {
    /// `None` if another job has the host.
    pub(super) async fn take(cluster: &Cluster, host: &str, job: &str) -> Result<Option<Self>> {
        let (key, token) = (BASE64_URL_SAFE_NO_PAD.encode(host), format!("{host} {job} {}", fastrand::u64(..)).into());
        let lease = Self { cluster: cluster.clone(), key, token, good_until: Mutex::new(good_until(cluster)) };
        match cluster.leases.create(&lease.key, lease.token.clone()).await {
            Err(error) if error.kind() == CreateErrorKind::AlreadyExists => Ok(None),
            created => Ok(created.map(|_| Some(lease))?),
        }
    }

    /// Fails once another worker could have the host, and the job with it.
    pub(super) fn check(&self) -> Result<()> {
        ensure!(Instant::now() < *self.good_until.lock(), "its lease ran out while NATS didn't answer");
        Ok(())
    }

    /// Renews the lease, and tells JetStream that the job is in hand. It returns only if the lease is lost.
    pub(super) async fn keep(&self, job: &Message) {
        let renewed = async || {
            sleep(self.cluster.lease_time / BEATS).await;
            loop {
                job.ack_with(AckKind::Progress).await.ok();
                match self.renew().await {
                    Ok(held) => return held,
                    Err(_) => sleep(PAUSE).await,
                }
            }
        };
        loop {
            let deadline = *self.good_until.lock();
            if timeout_at(deadline, renewed()).await != Ok(true) {
                *self.good_until.lock() = Instant::now();
                return;
            }
        }
    }

    async fn renew(&self) -> Result<bool> {
        let until = good_until(&self.cluster);
        let Some(entry) = self.ours().await? else { return Ok(false) };
        self.cluster.leases.update(&self.key, self.token.clone(), entry.revision).await?;
        *self.good_until.lock() = until;
        Ok(true)
    }

    /// Lets the next job have the host from `at`, without waiting for the lease to run out.
    pub(super) async fn release(self, at: Instant) -> Result<()> {
        sleep_until(at).await;
        if let Some(entry) = self.ours().await? {
            self.cluster.leases.delete_expect_revision(&self.key, Some(entry.revision)).await?;
        }
        Ok(())
    }

    /// The revision is read afresh, since a renewal may have been made though its answer was lost.
    async fn ours(&self) -> Result<Option<Entry>> {
        let entry = self.cluster.leases.entry(&self.key).await?;
        Ok(entry.filter(|entry| entry.operation == Operation::Put && entry.value == self.token))
    }
}

fn good_until(cluster: &Cluster) -> Instant {
    Instant::now() + cluster.lease_time - cluster.lease_time / BEATS
}
