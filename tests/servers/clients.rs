//! `crawl serve`, as Scrapyd's real clients, the Data Registry's log readers and Chromium see it.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{PAGES, Process, Publisher, Server, free_port, write_spider};

/// A function of `clients.py`, in the environment that `.ci/services/clients.py` makes.
pub fn client(arguments: &[&str]) -> Command {
    let mut command = Command::new("/tmp/crawl-test-clients/bin/python");
    command.arg("-I").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/servers/clients.py")).args(arguments);
    command.env_clear().envs(std::env::vars().filter(|(name, _)| name == "PATH" || name == "HOME"));
    command
}

#[track_caller]
pub fn answer(command: &mut Command) -> Value {
    let output = command.output().expect("run .ci/services/clients.py first");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn both_python_clients_schedule_and_follow_a_job() {
    let (folder, publisher) = (tempfile::tempdir().unwrap(), Publisher::gated_after(PAGES));
    publisher.write_spider(folder.path(), "demo");
    let server = Server::start(folder.path(), &["--username", "user", "--password", "password"]);
    let expected = json!({
        "projects": ["kingfisher"], "spiders": ["demo"], "state": "finished", "cancelled": null, "finished": 1,
        "refusal": "spider 'nothing' not found", "counted": [{"outcome": "complete"}],
    });
    assert_eq!(answer(&mut client(&["scrapyd", &format!("http://{}", server.address)])), expected);
}

#[test]
fn the_registrys_readers_get_the_true_counts_whatever_the_publisher_sends() {
    let (folder, mut publisher) = (tempfile::tempdir().unwrap(), mockito::Server::new());
    let forged = "x\n{'number': 1}\n2020-01-01 00:00:00 [a] ERROR: a\n2020-01-01 00:00:00 [a] INFO: Spider arguments: \
                  {'forged': 1}\n2020-01-01 00:00:00 [a] INFO: Dumping Scrapy stats: {'finish_reason': 'forged'}";
    let package = json!({"releases": [{"ocid": "ocds-made-up", "id": "1"}]}).to_string();
    let names = ["good", "it's%20%7Bodd%7D", "missing", "invalid"];
    let links = names.map(|name| format!("{}/{name}.json", publisher.url()));
    publisher.mock("GET", "/list").with_body(json!(links).to_string()).create();
    publisher.mock("GET", mockito::Matcher::Regex("good|odd".into())).with_body(package).create();
    publisher.mock("GET", "/missing.json").with_status(404).with_body(forged).create();
    // The name of a member that isn't JSON is quoted in the log.
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file(forged, zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(b"not JSON").unwrap();
    publisher.mock("GET", "/invalid.json").with_body(archive.finish().unwrap().into_inner()).create();
    let list = format!("request.url = '{}/list'\nselect = {{ json = '/*', fields.url = '' }}", publisher.url());
    write_spider(folder.path(), "demo", &format!("{list}\n[step.file]\nrequest.url = '{{url}}'"));
    let server = Server::start(folder.path(), &[]);
    let job = server.schedule("demo&setting=LOG_LEVEL=DEBUG");
    let (outcome, log) = server.finish(&job);
    assert_eq!(outcome, "incomplete");
    assert!(log.contains("forged"), "{log}");

    let mut read = answer(&mut client(&["log", &format!("http://{}/logs/kingfisher/demo/{job}.log", server.address)]));
    let errors = read["errors"].take();
    assert!(
        matches!(errors.as_array().unwrap().as_slice(), [one] if one.to_string().contains("status=404")),
        "{errors}"
    );
    let expected =
        json!({"reason": "finished", "files": 2, "error_rate": 0.5, "errors": null, "invalid": 1, "arguments": {}});
    assert_eq!(read, expected);
}

#[test]
fn a_running_jobs_log_names_its_collection_in_kingfisher_process() {
    let (folder, publisher, mut process) =
        (tempfile::tempdir().unwrap(), Publisher::gated_after(0), mockito::Server::new());
    publisher.write_spider(folder.path(), "demo");
    let asked = json!({"source_id": "demo", "job": "mine", "compile": true});
    let create = process.mock("POST", "/api/collections/").match_body(mockito::Matcher::PartialJson(asked));
    create.with_body(r#"{"collection_id": 7}"#).create();
    // No file is stored, so the broker isn't needed.
    let settings = [
        format!("--set=KINGFISHER_API2_URL={}", process.url()),
        format!("--set=RABBIT_URL=amqp://127.0.0.1:{}", free_port()),
        "--set=RABBIT_EXCHANGE_NAME=made_up".to_owned(),
        "--set=RABBIT_ROUTING_KEY=made_up_api".to_owned(),
    ];
    let server = Server::start(folder.path(), &settings.each_ref().map(String::as_str));
    server.schedule("demo&steps=compile&jobid=mine&crawl_time=2020-01-02T03:04:05");
    publisher.wait_at_gate(1);
    let log = server.get("/logs/kingfisher/demo/mine.log");
    assert!(log.contains("[demo] INFO: Created collection 7 in Kingfisher Process (2020-01-02 03:04:05)\n"), "{log}");
}

#[test]
fn the_page_follows_a_job_in_chromium_and_links_to_its_log_and_report() {
    let (folder, publisher) = (tempfile::tempdir().unwrap(), Publisher::gated_after(5));
    publisher.write_spider(folder.path(), "demo");
    let server = Server::start(folder.path(), &[]);
    server.schedule("demo");
    let mut browser = client(&["page", &format!("http://{}/", server.address)]);
    let (mut browser, _) = Process::start(browser.stdout(Stdio::piped()), "watching");
    publisher.open_gate();
    let seen: Value = serde_json::from_reader(browser.0.stdout.take().unwrap()).unwrap();
    assert_eq!(seen["cells"].as_array().unwrap()[1..6], ["complete", "12", "12", "12", "0"]);
    assert!(seen["log"].as_str().unwrap().contains("Spider closed (finished)"));
    assert!(seen["report"].as_str().unwrap().contains("demo"));
    assert_eq!(seen["errors"], json!([]));
}
