//! `--upload`, to the S3 server of `.ci/services/s3.py`, read back with boto3.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Output;

use serde_json::{Value, json};

use crate::clients::{answer, client};
use crate::support::{PAGES, Publisher, assert_every_release_once, crawl, data_files, write_spider};
use crate::workers::{Cluster, start_worker};

const S3: [(&str, &str); 4] = [
    ("AWS_ENDPOINT_URL", "http://127.0.0.1:18333"),
    ("AWS_ACCESS_KEY_ID", "made-up-key"),
    ("AWS_SECRET_ACCESS_KEY", "made-up-secret"),
    ("AWS_EC2_METADATA_DISABLED", "true"),
];
const CRAWL: &str = "demo/20200101_000000";

/// A prefix of a test's own, in the bucket.
struct Place(String);

impl Place {
    fn new() -> Self {
        let place = Self(format!("{:x}/", fastrand::u64(..)));
        assert_eq!(place.objects(), BTreeMap::new());
        place
    }

    fn url(&self) -> String {
        format!("s3://crawl/{}", self.0)
    }

    fn objects(&self) -> BTreeMap<String, String> {
        serde_json::from_value(answer(client(&["objects", &self.0]).envs(S3))).unwrap()
    }

    /// Runs the spider `demo`, and gives its exit status and messages.
    fn run(&self, folder: &Path, options: &[&str]) -> (i32, String) {
        let mut command =
            crawl(folder, &["run", "demo", "--no-throttle", "--crawl-time", CRAWL, "--upload", &self.url()]);
        told(command.args(options).envs(S3).output().unwrap())
    }

    /// Checks that the bucket has exactly the crawl's data files, and a manifest that lists them.
    #[track_caller]
    fn assert_mirrors(&self, folder: &Path) {
        let (data, mut objects) = (folder.join("data"), self.objects());
        let manifest = objects.remove(&format!("{CRAWL}/.crawl-manifest")).unwrap();
        objects.remove(&format!("{CRAWL}/.crawl-owner")).unwrap();
        let key = |path: &Path| path.strip_prefix(&data).unwrap().to_str().unwrap().to_owned();
        let files = data_files(&data.join(CRAWL)).map(|path| (key(&path), fs::read_to_string(&path).unwrap()));
        assert!(objects == files.collect(), "{:?}", objects.keys());
        let lines = manifest.lines().skip(1).map(|line| serde_json::from_str::<Value>(line).unwrap());
        let listed = lines.map(|file| (format!("{CRAWL}/{}", file["path"].as_str().unwrap()), file["size"].clone()));
        let sizes: BTreeMap<_, _> = objects.into_iter().map(|(key, text)| (key, json!(text.len()))).collect();
        assert_eq!(listed.collect::<BTreeMap<_, _>>(), sizes);
    }
}

fn told(output: Output) -> (i32, String) {
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

fn package(title: &str) -> String {
    json!({"releases": [{"ocid": "ocds-made-up", "id": "1", "tender": {"title": title}}]}).to_string()
}

#[test]
fn a_manifest_marks_only_a_complete_crawl_and_later_runs_send_only_what_differs() {
    let (place, folder, mut publisher) = (Place::new(), tempfile::tempdir().unwrap(), mockito::Server::new());
    let links = ["large", "a%C3%B1o%20%231", "late"].map(|name| format!("{}/{name}.json", publisher.url()));
    publisher.mock("GET", "/list").with_body(json!(links).to_string()).create();
    // It takes several parts.
    publisher.mock("GET", "/large.json").with_body(package(&"x".repeat(11 << 20))).create();
    let small = publisher.mock("GET", "/a%C3%B1o%20%231.json").with_body(package("one")).create();
    let list = format!("request.url = '{}/list'\nselect = {{ json = '/*', fields.url = '' }}", publisher.url());
    write_spider(folder.path(), "demo", &format!("{list}\n[step.file]\nrequest.url = '{{url}}'"));
    let expect = |options: &[&str], status, words: &str| {
        let (found, messages) = place.run(folder.path(), options);
        assert!(found == status && messages.contains(words), "{found}: {messages}");
    };

    expect(&[], 3, "2 sent, 0 there already, and no manifest");
    assert!(place.objects().keys().all(|key| !key.ends_with("manifest")));
    publisher.mock("GET", "/late.json").with_body(package("late")).create();
    expect(&["--resume"], 0, "1 sent, 2 there already");
    place.assert_mirrors(folder.path());

    small.remove();
    publisher.mock("GET", "/a%C3%B1o%20%231.json").with_body(package("two")).create();
    let lost = place.objects().into_keys().find(|key| key.ends_with("late.json")).unwrap();
    answer(client(&["remove", &format!("{}{lost}", place.0)]).envs(S3));
    expect(&[], 0, "2 sent, 1 there already");
    place.assert_mirrors(folder.path());
}

#[test]
fn another_crawls_folder_is_left_alone() {
    let (place, publisher) = (Place::new(), Publisher::gated_after(PAGES));
    let [first, second] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    [&first, &second].iter().for_each(|folder| publisher.write_spider(folder.path(), "demo"));
    assert_eq!(place.run(first.path(), &[]).0, 0);
    let (status, messages) = place.run(second.path(), &[]);
    assert!(status == 3 && messages.contains("holds another crawl's files"), "{status}: {messages}");
    place.assert_mirrors(first.path());
}

#[test]
fn wrong_credentials_stop_a_crawl_before_its_first_request() {
    let (place, folder, publisher) = (Place::new(), tempfile::tempdir().unwrap(), Publisher::gated_after(PAGES));
    publisher.write_spider(folder.path(), "demo");
    let mut command = crawl(folder.path(), &["run", "demo", "--upload", &place.url()]);
    let (status, messages) = told(command.envs(S3).env("AWS_SECRET_ACCESS_KEY", "wrong-secret").output().unwrap());
    let refusal = format!("can't list {}: SignatureDoesNotMatch: ", place.url().trim_end_matches('/'));
    assert!(status == 1 && messages.contains(&refusal) && !messages.contains("wrong-secret"), "{messages}");
    assert_eq!(publisher.asked(1), 0);
}

#[test]
fn a_killed_workers_job_starts_again_on_another_machine_and_is_uploaded_once() {
    let (place, cluster) = (Place::new(), Cluster::start());
    let [first, second] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let worker = |machine| start_worker(cluster.worker_command(machine).args(["--upload", &place.url()]).envs(S3));
    let (doomed, job) = (worker(&first), cluster.server.schedule("demo"));
    cluster.publisher.wait_at_gate(1);
    drop(doomed);
    let _worker = worker(&second);
    cluster.publisher.open_gate();
    cluster.server.assert_completes(&job, second.path(), "demo");
    let objects = place.objects();
    assert_eq!(objects.keys().filter(|key| key.ends_with("/.crawl-manifest")).count(), 1);
    let data = objects.into_iter().filter(|(key, _)| key.ends_with(".json"));
    assert_every_release_once(data.map(|(_, text)| text.into_bytes()));
}
