//! `crawl serve --nats` and `crawl worker`, with a real nats-server, while each of the three is killed in turn.

use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{PAGES, Process, Publisher, Server, children, crawl, eventually, free_port};

const GATE: usize = 5;
/// Short, so that a dead worker is soon missed, but long enough for a live one on a busy machine.
const LEASE: Duration = Duration::from_secs(4);
/// For tests in which no lease should run out.
const LONG_LEASE: Duration = Duration::from_secs(300);

/// NATS, a server, and a publisher with the spider `demo`. Each machine is a folder.
pub struct Cluster {
    pub server: Server,
    pub publisher: Publisher,
    nats: Option<Process>,
    port: u16,
    pub home: TempDir,
}

fn start_nats(folder: &Path, port: u16) -> Process {
    let mut command = Command::new("nats-server");
    command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
    command.args(["--jetstream", "--addr", "127.0.0.1", "--user", "me", "--pass", "p@ss", "--port", &port.to_string()]);
    Process::start(command.arg("--store_dir").arg(folder), "Server is ready").0
}

fn url(port: u16) -> String {
    format!("nats://me:p%40ss@127.0.0.1:{port}")
}

fn start_server(folder: &Path, port: u16, lease: Duration) -> Server {
    Server::start(folder, &["--nats", &url(port), "--lease", &format!("{lease:?}")])
}

impl Cluster {
    pub fn start() -> Self {
        Self::with_lease(LEASE)
    }

    fn with_lease(lease: Duration) -> Self {
        let (home, port, publisher) = (tempfile::tempdir().unwrap(), free_port(), Publisher::gated_after(GATE));
        publisher.write_spider(home.path(), "demo");
        publisher.write_spider(home.path(), "sibling");
        let nats = Some(start_nats(home.path(), port));
        Self { server: start_server(home.path(), port, lease), publisher, nats, port, home }
    }

    /// The command for a worker whose output goes in `machine`.
    pub fn worker_command(&self, machine: &TempDir) -> Command {
        let spiders = format!("paths.spiders={}", self.home.path().join("spiders").display());
        crawl(machine.path(), &["worker", "--nats", &url(self.port), "--no-throttle", "--set", &spiders])
    }

    fn worker(&self, machine: &TempDir) -> Process {
        start_worker(&mut self.worker_command(machine))
    }

    /// A machine whose worker is held in the middle of a job.
    fn mid_crawl(&self) -> (TempDir, Process, String) {
        let machine = tempfile::tempdir().unwrap();
        let (worker, job) = (self.worker(&machine), self.server.schedule("demo"));
        self.publisher.wait_at_gate(1);
        (machine, worker, job)
    }
}

pub fn start_worker(command: &mut Command) -> Process {
    Process::start(command, "waiting for jobs").0
}

#[test]
fn a_killed_workers_job_resumes_on_the_same_machine() {
    let cluster = Cluster::start();
    let (machine, worker, job) = cluster.mid_crawl();
    drop(worker);
    let _worker = cluster.worker(&machine);
    cluster.publisher.open_gate();
    cluster.server.assert_completes(&job, machine.path(), "demo");
    assert_eq!(cluster.publisher.asked(1), 1);
    let report = || Some(cluster.server.ask(&format!("GET /reports/{job}.html"), &[], ""));
    assert!(eventually("the report", || report().filter(|(status, _)| *status == 200)).1.contains("demo"));
}

#[test]
fn a_job_outlives_its_server() {
    let mut cluster = Cluster::with_lease(LONG_LEASE);
    let (machine, _worker, job) = cluster.mid_crawl();
    cluster.server.process.0.kill().unwrap();
    cluster.server.process.0.wait().unwrap();
    cluster.publisher.open_gate();
    eventually("the last page", || (cluster.publisher.asked(PAGES) > 0).then_some(()));
    start_server(cluster.home.path(), cluster.port, LONG_LEASE).assert_completes(&job, machine.path(), "demo");
}

#[test]
fn a_job_outlives_nats_and_none_is_taken_while_it_is_away() {
    let mut cluster = Cluster::with_lease(LONG_LEASE);
    let (machine, _worker, job) = cluster.mid_crawl();
    cluster.nats = None;
    assert_eq!(cluster.server.post("schedule", "project=kingfisher&spider=sibling")["status"], "error");
    cluster.publisher.open_gate();
    eventually("the last page", || (cluster.publisher.asked(PAGES) > 0).then_some(()));
    cluster.nats = Some(start_nats(cluster.home.path(), cluster.port));
    cluster.server.assert_completes(&job, machine.path(), "demo");
    assert_eq!(cluster.publisher.asked(GATE + 1), 1);
    cluster.server.assert_completes(&cluster.server.schedule("sibling"), machine.path(), "sibling");
    assert_eq!(cluster.server.json("/daemonstatus.json")["finished"], 2);
}

#[test]
fn a_job_stops_when_nats_is_away_for_longer_than_its_lease_and_then_resumes() {
    let mut cluster = Cluster::start();
    let (machine, _worker, job) = cluster.mid_crawl();
    cluster.nats = None;
    let crawl = children(&machine.path().join("data/demo")).next().unwrap();
    let lock = File::open(crawl.join(".crawl-lock")).unwrap();
    eventually("the crawl to stop", || lock.try_lock().ok());
    drop(lock);
    cluster.publisher.open_gate();
    cluster.nats = Some(start_nats(cluster.home.path(), cluster.port));
    cluster.server.assert_completes(&job, machine.path(), "demo");
    assert_eq!([cluster.publisher.asked(1), cluster.publisher.asked(GATE + 1)], [1, 2]);
}

#[test]
fn jobs_are_queued_again_if_nats_comes_back_empty() {
    let mut cluster = Cluster::start();
    let (machine, _worker, running) = cluster.mid_crawl();
    let (pending, report) = (cluster.server.schedule("sibling"), format!("reports/{running}.html"));
    eventually("the server to know the directory", || cluster.server.get("/").contains(&report).then_some(()));
    cluster.nats = None;
    cluster.nats = Some(start_nats(&cluster.home.path().join("empty"), cluster.port));
    cluster.publisher.open_gate();
    cluster.server.assert_completes(&running, machine.path(), "demo");
    cluster.server.assert_completes(&pending, machine.path(), "sibling");
}

#[test]
fn a_stalled_worker_loses_its_job_and_a_stopped_one_hands_it_on() {
    let cluster = Cluster::start();
    let (machine, stalled, job) = cluster.mid_crawl();
    stalled.signal("STOP");
    let (second, _) = Process::start(&mut cluster.worker_command(&machine), "waits for another process");
    stalled.signal("CONT");
    cluster.publisher.wait_at_gate(2);
    assert!(second.terminate());
    cluster.publisher.open_gate();
    cluster.server.assert_completes(&job, machine.path(), "demo");
    assert_eq!(cluster.publisher.asked(1), 1);
}

#[test]
fn one_worker_at_a_time_has_a_publisher_and_its_jobs_can_be_cancelled() {
    let cluster = Cluster::start();
    let (machine, _worker, first) = cluster.mid_crawl();
    let (_second_worker, server) = (cluster.worker(&machine), &cluster.server);
    let (withdrawn, waiting) = (server.schedule("demo"), server.schedule("sibling"));
    // Longer than a lease, which the first job must therefore renew.
    sleep(LEASE.mul_f64(1.2));
    assert_eq!([server.state(&first), server.state(&waiting)], ["running", "pending"]);
    assert_eq!(cluster.publisher.asked(1), 1);
    assert!(server.get(&format!("/logs/kingfisher/demo/{first}.log")).contains("its directory is"));

    assert_eq!([server.cancel(&withdrawn), server.cancel(&first)], ["pending", "running"]);
    assert_eq!(server.finish(&first).0, "cancelled");
    cluster.publisher.open_gate();
    server.assert_completes(&waiting, machine.path(), "sibling");
    assert_eq!((server.state(&withdrawn), cluster.publisher.asked(1)), (Value::Null, 2));
}

#[test]
fn a_job_whose_worker_always_dies_is_given_up_and_says_why() {
    let cluster = Cluster::start();
    let (machine, mut worker, job) = cluster.mid_crawl();
    for times in 1..=4 {
        cluster.publisher.wait_at_gate(times);
        drop(worker);
        worker = cluster.worker(&machine);
    }
    let (outcome, log) = cluster.server.finish(&job);
    assert_eq!(outcome, "failed");
    assert!(log.contains("ERROR: given up: the process that ran it died or lost contact 4 times"), "{log}");
}
