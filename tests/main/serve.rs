//! `crawl serve` on one machine, against a made-up publisher.

#[path = "../support/jobs.rs"]
mod support;

use serde_json::{Value, json};
use support::{Publisher, Server, crawl, eventually, free_port, write_spider};
use tempfile::TempDir;

const GATE: usize = 5;

/// A folder with the spider `demo`, whose publisher holds back the pages after the gate.
fn machine() -> (TempDir, Publisher) {
    let (folder, publisher) = (tempfile::tempdir().unwrap(), Publisher::gated_after(GATE));
    publisher.write_spider(folder.path(), "demo");
    (folder, publisher)
}

fn statistics(log: &str) -> Value {
    let (_, rest) = log.split_once("Dumping Scrapy stats:").unwrap();
    serde_json::from_str(&rest[..=rest.rfind('}').unwrap()]).unwrap()
}

#[test]
fn a_job_waits_for_the_limit_and_shows_its_progress() {
    let (folder, publisher) = machine();
    publisher.write_spider(folder.path(), "other");
    let server = Server::start(folder.path(), &["--max-jobs", "1"]);
    let first = server.schedule("demo&steps=compile");
    publisher.wait_at_gate(1);
    let second = server.schedule("other&jobid=mine&setting=DOWNLOAD_DELAY=0.001");
    assert_eq!(
        [server.state(&first), server.state("mine"), server.state("x")],
        [json!("running"), json!("pending"), json!(null)]
    );
    assert_eq!(server.json("/listjobs.json")["pending"][0]["settings"], json!({"DOWNLOAD_DELAY": "0.001"}));
    assert!(server.get(&format!("/logs/kingfisher/demo/{first}.log")).contains("[demo] INFO: "));
    let progress = format!("crawl_running_files{{spider=\"demo\"}} {GATE}\n");
    eventually("progress", || server.get("/metrics").contains(&progress).then_some(()));

    publisher.open_gate();
    server.assert_completes(&first, folder.path(), "demo");
    server.assert_completes(&second, folder.path(), "other");
    let status = server.json("/daemonstatus.json");
    assert_eq!([&status["pending"], &status["running"], &status["finished"]], [0, 0, 2]);
}

#[test]
fn two_jobs_share_a_hosts_pace() {
    let (folder, publisher) = (tempfile::tempdir().unwrap(), Publisher::gated_after(0));
    ["demo", "other"].iter().for_each(|name| publisher.write_spider(folder.path(), name));
    let server = Server::start(folder.path(), &["--concurrency", "1"]);
    let jobs = ["demo", "other"].map(|name| server.schedule(name));
    publisher.wait_at_gate(1);
    let both_queued = |text: String| {
        ["demo", "other"].iter().all(|name| text.contains(&format!("queued_requests{{spider=\"{name}\"}} 1")))
    };
    eventually("both jobs to have a request", || both_queued(server.get("/metrics")).then_some(()));
    assert_eq!(publisher.asked(1), 1);
    publisher.open_gate();
    assert_eq!(jobs.map(|job| server.finish(&job).0), ["complete", "complete"]);
}

#[test]
fn after_a_kill_the_running_job_resumes_and_the_pending_one_stays() {
    let (folder, publisher) = machine();
    let other = Publisher::gated_after(usize::MAX);
    other.write_spider(folder.path(), "other");
    let server = Server::start(folder.path(), &["--max-jobs", "1"]);
    let running = server.schedule("demo");
    publisher.wait_at_gate(1);
    let pending = server.schedule("other&priority=9");
    drop(server);

    let server = Server::start(folder.path(), &["--max-jobs", "1"]);
    publisher.wait_at_gate(2);
    assert_eq!(server.state(&pending), "pending");
    publisher.open_gate();
    server.assert_completes(&running, folder.path(), "demo");
    server.assert_completes(&pending, folder.path(), "other");
    assert_eq!(publisher.asked(1), 1);
}

#[test]
#[cfg(unix)]
fn orderly_restarts_never_count_against_a_job() {
    let (folder, publisher) = machine();
    let mut server = Server::start(folder.path(), &[]);
    let job = server.schedule("demo");
    for times in 1..=5 {
        publisher.wait_at_gate(times);
        assert!(server.process.terminate());
        server = Server::start(folder.path(), &[]);
    }
    publisher.open_gate();
    server.assert_completes(&job, folder.path(), "demo");
}

#[test]
fn a_job_that_always_dies_with_its_server_is_given_up_and_says_why() {
    let (folder, publisher) = machine();
    let mut server = Server::start(folder.path(), &[]);
    let job = server.schedule("demo");
    for times in 1..=4 {
        publisher.wait_at_gate(times);
        drop(server);
        server = Server::start(folder.path(), &[]);
    }
    let (outcome, log) = server.finish(&job);
    assert_eq!(outcome, "failed");
    assert!(log.contains("ERROR: given up: the process that ran it died or lost contact 4 times"), "{log}");
}

#[test]
fn cancelling_stops_a_running_job_and_forgets_a_pending_one() {
    let (folder, publisher) = machine();
    let server = Server::start(folder.path(), &["--max-jobs", "1"]);
    let (running, pending) = (server.schedule("demo"), server.schedule("demo"));
    publisher.wait_at_gate(1);
    assert_eq!([server.cancel(&pending), server.cancel(&running)], ["pending", "running"]);
    let (outcome, log) = server.finish(&running);
    assert_eq!((outcome.as_str(), &statistics(&log)["finish_reason"]), ("cancelled", &json!("shutdown")));
    assert_eq!([server.state(&pending), server.cancel(&running), server.cancel("unknown")], [const { Value::Null }; 3]);
    assert_eq!(publisher.asked(1), 1);
}

#[cfg(feature = "hand-offs")]
#[test]
fn a_job_that_waits_for_a_silent_database_can_be_stopped_and_cancelled() {
    let ((folder, publisher), silent) = (machine(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let database = format!("DATABASE_URL=postgresql://me@{}/name?connect_timeout=3600", silent.local_addr().unwrap());
    let server = Server::start(folder.path(), &["--set", &database]);
    let answer = server.post("schedule", "project=kingfisher&spider=demo&crawl_time=2020-01-01T00:00:00");
    let job = answer["jobid"].as_str().unwrap_or_else(|| panic!("{answer}"));
    let _first = silent.accept().unwrap();
    assert!(server.process.terminate());

    let server = Server::start(folder.path(), &["--set", &database]);
    let _second = silent.accept().unwrap();
    assert_eq!(server.cancel(job), "running");
    assert_eq!(server.finish(job).0, "cancelled");
    assert_eq!(publisher.asked(1), 0);
}

#[test]
fn a_bad_request_is_an_error_at_once_and_makes_no_job() {
    let (folder, _publisher) = machine();
    let server = Server::start(folder.path(), &[]);
    let refusal = |form: &str, expected: &str| {
        let answer = server.post("schedule", form);
        assert_eq!(answer["status"], "error", "{form}");
        assert!(answer["message"].as_str().unwrap().contains(expected), "{form}: {answer}");
    };
    refusal("spider=demo", "'project' parameter is required");
    refusal("project=other&spider=demo", "project 'other' not found");
    refusal("project=kingfisher&spider=nothing", "spider 'nothing' not found");
    for (field, expected) in [
        ("colour=red", "colour"),
        ("from_date=2020", "date"),
        ("sample=many", "sample"),
        ("qs:api_key=hunter2", "is a secret"),
        ("table_name=users", "table_name"),
        ("note=%FF", "UTF-8"),
        ("jobid=../x", "jobid is invalid"),
        ("priority=high", "priority is invalid"),
        ("_version=9", "version '9' not found"),
        ("setting=DOWNLOAD_DELAY", "NAME=value"),
        ("setting=DOWNLOAD_DELAY=soon", "politeness.delay"),
        ("setting=CONCURRENT_REQUESTS_PER_DOMAIN=50", "only make a crawl gentler"),
    ] {
        refusal(&format!("project=kingfisher&spider=demo&{field}"), expected);
    }
    for name in ["FILES_STORE", "paths.output", "LOG_FILE", "http.proxy", "DATABASE_URL", "tls.insecure_hosts", "X"] {
        refusal(&format!("project=kingfisher&spider=demo&setting={name}=x"), &format!("can't set {name}"));
    }
    assert_eq!(server.json("/schedule.json?project=kingfisher&spider=demo")["status"], "error");
    assert_eq!(server.ask("POST /schedule.json", &[], &"x".repeat(66_000)).0, 413);
    let status = server.json("/daemonstatus.json");
    assert_eq!([&status["pending"], &status["running"], &status["finished"]], [0, 0, 0]);
}

#[test]
fn foreign_hosts_other_sites_and_wrong_credentials_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path(), &["--username", "a", "--password", "b", "--allow-host", "crawl.example"]);
    let status =
        |request, headers: &[_]| server.ask(request, &[&[("Authorization", "Basic YTpi")], headers].concat(), "").0;
    let link = [("Sec-Fetch-Site", "cross-site"), ("Sec-Fetch-Dest", "document")];
    assert_eq!([status("GET /", &[]), status("GET /", &[("Host", "crawl.example")]), status("GET /", &link)], [200; 3]);
    assert_eq!(status("POST /schedule.json", &link), 403);
    for header in [("Host", "other.example"), ("Origin", "http://other.example"), ("Origin", "null"), link[0]] {
        assert_eq!([status("GET /listjobs.json", &[header]), status("POST /cancel.json", &[header])], [403; 2]);
    }
    assert_eq!([server.ask("GET /metrics", &[], "").0, status("GET /", &[("Authorization", "Basic YTpj")])], [401; 2]);
}

#[test]
fn it_refuses_to_start_beyond_loopback_without_credentials_or_beside_another_server() {
    let folder = tempfile::tempdir().unwrap();
    let _first = Server::start(folder.path(), &[]);
    for (bind, code, expected) in [("0.0.0.0", 2, "CRAWL_PASSWORD"), ("127.0.0.1", 1, "another server is using")] {
        let port = free_port().to_string();
        let output = crawl(folder.path(), &["serve", "--bind", bind, "--port", &port]).output().unwrap();
        assert_eq!(output.status.code(), Some(code));
        assert!(String::from_utf8_lossy(&output.stderr).contains(expected));
    }
}

#[test]
fn the_log_counts_every_failure_and_the_page_keeps_text_as_text() {
    let (folder, mut publisher) = (tempfile::tempdir().unwrap(), mockito::Server::new());
    let links: Vec<_> = (0..120).map(|number| format!("{}/{number}.json", publisher.url())).collect();
    publisher.mock("GET", "/list").match_query(mockito::Matcher::Any).with_body(json!(links).to_string()).create();
    publisher.mock("GET", mockito::Matcher::Regex("json$".into())).with_status(404).create();
    let list = format!("request.url = '{}/list'\nselect = {{ json = '/*', fields.url = '' }}", publisher.url());
    write_spider(folder.path(), "demo", &format!("{list}\n[step.file]\nrequest.url = '{{url}}'"));
    let server = Server::start(folder.path(), &["--set", "quality.max_bad=1000"]);
    let (_, log) = server.finish(&server.schedule("demo&qs:x=<script>"));
    assert_eq!(log.matches("] ERROR: status=404 <").count(), 120, "{log}");
    assert_eq!(statistics(&log)["log_count/ERROR"], 120);
    assert!(server.get("/").contains("qs:x=&lt;script&gt;"));
}
