//! `crawl serve --nats` and `crawl worker`, with a real nats-server, while each of the three is killed in turn.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{PAGES, Process, Publisher, Server, crawl, eventually, free_port};

const GATE: usize = 5;
/// Short, so that a dead worker is soon missed, but long enough for a live one on a busy machine.
const LEASE: &str = "6s";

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

fn start_server(folder: &Path, port: u16) -> Server {
    Server::start(folder, &["--nats", &url(port), "--lease", LEASE])
}

impl Cluster {
    pub fn start() -> Self {
        let (home, port, publisher) = (tempfile::tempdir().unwrap(), free_port(), Publisher::gated_after(GATE));
        publisher.write_spider(home.path(), "demo");
        publisher.write_spider(home.path(), "sibling");
        let nats = Some(start_nats(home.path(), port));
        Self { server: start_server(home.path(), port), publisher, nats, port, home }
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
    let mut cluster = Cluster::start();
    let (machine, _worker, job) = cluster.mid_crawl();
    cluster.server.process.0.kill().unwrap();
    cluster.server.process.0.wait().unwrap();
    cluster.publisher.open_gate();
    eventually("the last page", || (cluster.publisher.asked(PAGES) > 0).then_some(()));
    start_server(cluster.home.path(), cluster.port).assert_completes(&job, machine.path(), "demo");
}

#[test]
fn a_job_outlives_nats_and_none_is_taken_while_it_is_away() {
    let mut cluster = Cluster::start();
    let (machine, _worker, job) = cluster.mid_crawl();
    cluster.nats = None;
    assert_eq!(cluster.server.post("schedule", "project=kingfisher&spider=sibling")["status"], "error");
    cluster.publisher.open_gate();
    eventually("the last page", || (cluster.publisher.asked(PAGES) > 0).then_some(()));
    cluster.nats = Some(start_nats(cluster.home.path(), cluster.port));
    cluster.server.assert_completes(&job, machine.path(), "demo");
    assert_eq!(cluster.publisher.asked(1), 1);
    cluster.server.assert_completes(&cluster.server.schedule("sibling"), machine.path(), "sibling");
}

#[test]
fn one_worker_at_a_time_has_a_publisher_and_its_jobs_can_be_cancelled() {
    let cluster = Cluster::start();
    let (machine, _worker, first) = cluster.mid_crawl();
    let (_second_worker, server) = (cluster.worker(&machine), &cluster.server);
    let (withdrawn, waiting) = (server.schedule("demo"), server.schedule("sibling"));
    // Longer than a lease, which the first job must therefore renew.
    std::thread::sleep(humantime::parse_duration(LEASE).unwrap().mul_f64(1.2));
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
