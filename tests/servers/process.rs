//! Kingfisher Process: a mock of its HTTP API, and the RabbitMQ broker that `.ci/services/hand_offs.py` starts.

use std::collections::BTreeSet;
use std::fs::File;
use std::process::Command;
use std::sync::{Arc, Mutex};

use lapin::options::{BasicGetOptions, ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::{Channel, Connection, ConnectionProperties, ExchangeKind};
use serde_json::{Value, json};

use crate::site::{Ran, Site};
use crate::support::{PAGES, Process, Publisher, eventually};

const BROKER: &str = "amqp://guest:guest@127.0.0.1:25673/%2f";
const CREATE: &str = "/api/collections/";
const CLOSE: &str = "/api/collections/7/close/";
/// How many pages come before the publisher's gate.
const EARLY: usize = 5;

/// A publisher with a spider called `demo`, and a Process of a test's own.
struct Scene {
    site: Site,
    publisher: Publisher,
    api: mockito::ServerGuard,
    posts: Arc<Mutex<Vec<(&'static str, Value)>>>,
    /// It names the exchange, the routing key and the queue.
    name: String,
    /// A test that kills the broker has it alone.
    _turn: File,
}

fn broker(action: &str) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/services/rabbitmq.py");
    assert!(Command::new(script).arg(action).status().unwrap().success());
}

fn on_channel<T>(work: impl AsyncFnOnce(&Channel) -> lapin::Result<T>) -> T {
    let whole = async {
        let connection = Connection::connect(BROKER, ConnectionProperties::default()).await?;
        let result = work(&connection.create_channel().await?).await?;
        connection.close(200, "done".into()).await.map(|()| result)
    };
    tokio::runtime::Runtime::new().unwrap().block_on(whole).expect("run .ci/services/hand_offs.py first")
}

impl Scene {
    fn new(gate: usize, take_turn: fn(&File) -> std::io::Result<()>) -> Self {
        let turn = File::create(std::env::temp_dir().join("crawl-test-rabbitmq.lock")).unwrap();
        take_turn(&turn).unwrap();
        let (site, publisher, api) = (Site::new(), Publisher::gated_after(gate), mockito::Server::new());
        publisher.write_spider(site.folder.path(), "demo");
        Self { site, publisher, api, posts: Arc::default(), name: format!("test_{}", fastrand::u64(..)), _turn: turn }
    }

    fn ready(gate: usize, take_turn: fn(&File) -> std::io::Result<()>) -> Self {
        let mut scene = Self::new(gate, take_turn);
        scene.start_api();
        scene.start_loader();
        scene
    }

    fn start_api(&mut self) {
        for (path, status, answer) in [(CREATE, 200, r#"{"collection_id": 7}"#), (CLOSE, 202, "")] {
            let posts = self.posts.clone();
            let mock = self.api.mock("POST", path).match_header("content-type", "application/json");
            let mock = mock.match_header("authorization", "Basic dXNlcjpzZWNyZXQ=").with_status(status);
            mock.with_body_from_request(move |request| {
                posts.lock().unwrap().push((path, serde_json::from_slice(request.body().unwrap()).unwrap()));
                answer.into()
            })
            .create();
        }
    }

    /// Declares what Process's loader does.
    fn start_loader(&self) {
        let name = || self.name.as_str().into();
        on_channel(async |channel| {
            let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
            channel.exchange_declare(name(), ExchangeKind::Direct, durable, Default::default()).await?;
            channel.queue_declare(name(), QueueDeclareOptions::durable(), Default::default()).await?;
            channel.queue_bind(name(), name(), name(), Default::default(), Default::default()).await
        });
    }

    fn command(&self, options: &str) -> Command {
        let mut command = self.site.command(&format!("run demo --no-throttle --crawl-time 20200102_030405 {options}"));
        command.env("KINGFISHER_API2_URL", format!("http://user:secret@{}/ignored", self.api.host_with_port()));
        command.envs([
            ("RABBIT_URL", BROKER),
            ("RABBIT_EXCHANGE_NAME", &self.name),
            ("RABBIT_ROUTING_KEY", &self.name),
        ]);
        command
    }

    fn crawl(&self, options: &str) -> Ran {
        Ran::of(&mut self.command(options))
    }

    /// Starts a crawl, and waits until it has announced the pages before the gate.
    fn start_crawl(&self, options: &str) -> Process {
        let crawl = Process(self.command(options).spawn().unwrap());
        let passive = QueueDeclareOptions { passive: true, ..Default::default() };
        let queued = async |channel: &Channel| {
            Ok(channel.queue_declare(self.name.as_str().into(), passive, Default::default()).await?.message_count())
        };
        eventually("the first announcements", || (on_channel(queued) as usize >= EARLY).then_some(()));
        crawl
    }

    /// Empties the queue.
    fn messages(&self) -> Vec<Value> {
        on_channel(async |channel| {
            let (mut messages, options) = (Vec::new(), BasicGetOptions { no_ack: true });
            while let Some(message) = channel.basic_get(self.name.as_str().into(), options).await? {
                assert_eq!(message.properties.content_type().as_ref().unwrap().as_str(), "application/json");
                assert_eq!(*message.properties.delivery_mode(), Some(2));
                messages.push(serde_json::from_slice(&message.data).unwrap());
            }
            Ok(messages)
        })
    }

    fn posted(&self, path: &str) -> Vec<Value> {
        self.posts.lock().unwrap().iter().filter(|(its, _)| *its == path).map(|(_, body)| body.clone()).collect()
    }

    /// Checks that one collection was created, told of every file, and closed with their count. Gives the messages.
    #[track_caller]
    fn assert_delivered(&self) -> Vec<Value> {
        let (messages, store) = (self.messages(), self.site.folder.path().join("data"));
        let announced: BTreeSet<_> = messages.iter().map(|one| store.join(one["path"].as_str().unwrap())).collect();
        assert_eq!(Vec::from_iter(announced), self.site.data_files());
        assert_eq!(self.posted(CREATE).len(), 1);
        let close = json!({"reason": "finished", "stats": {"kingfisher_process_expected_files_count": PAGES}});
        assert_eq!(self.posted(CLOSE), [close]);
        messages
    }
}

#[test]
fn a_collection_is_created_filled_and_closed_and_process_gets_the_steps() {
    let scene = Scene::ready(PAGES, File::lock_shared);
    let ran = scene.crawl("--steps compile,check -a note=Hello").exits(0);
    assert!(!ran.says("Created collection 7 in Kingfisher Process (2020-01-02 03:04:05)").stderr.contains("secret"));
    let created = json!({
        "source_id": "demo", "data_version": "2020-01-02 03:04:05", "sample": false, "upgrade": false,
        "compile": true, "check": true, "note": "Hello",
    });
    assert_eq!(scene.posted(CREATE), [created]);
    let messages = scene.assert_delivered();
    assert_eq!((messages.len(), &messages[0]["collection_id"]), (PAGES, &json!(7)));
    assert!(messages[0]["url"].as_str().unwrap().ends_with("/1"), "{messages:?}");
    assert!(!scene.site.folder.path().join("data/demo_compiled").exists());
}

#[test]
fn a_broker_that_is_killed_in_mid_crawl_loses_no_announcement() {
    let [waiting, impatient] = [File::lock, |_: &File| Ok(())].map(|turn| Scene::ready(EARLY, turn));
    let mut crawls = [waiting.start_crawl(""), impatient.start_crawl("--set process.patience=0s")];
    broker("kill");
    [&waiting, &impatient].iter().for_each(|scene| scene.publisher.open_gate());
    let gave_up = crawls[1].0.wait().unwrap().code();
    broker("start");
    assert_eq!((gave_up, impatient.posted(CLOSE)), (Some(3), vec![]));

    assert!(crawls[0].0.wait().unwrap().success());
    waiting.assert_delivered();
    impatient.crawl("--resume").exits(0);
    impatient.assert_delivered();
    assert_eq!(impatient.publisher.asked(PAGES), 1);
}

#[test]
fn an_interrupted_or_killed_crawl_leaves_the_collection_open_for_resume() {
    for is_killed in [false, true] {
        let scene = Scene::ready(EARLY, File::lock_shared);
        let crawl = scene.start_crawl("");
        if is_killed {
            drop(crawl)
        } else {
            assert_eq!(crawl.interrupt(), Some(130))
        }
        assert!(scene.posted(CLOSE).is_empty());
        scene.publisher.open_gate();
        scene.crawl("--resume").exits(0);
        scene.assert_delivered();
    }
}

#[test]
fn messages_that_no_queue_takes_are_still_owed() {
    let mut scene = Scene::new(PAGES, File::lock_shared);
    scene.start_api();
    scene.crawl("--set process.patience=0s").exits(3).says("no queue takes the routing key");
    scene.start_loader();
    scene.crawl("--resume").exits(0);
    assert_eq!(scene.assert_delivered().len(), PAGES);
}

#[test]
fn a_refused_collection_changes_the_exit_status_and_is_asked_for_again() {
    let mut scene = Scene::new(PAGES, File::lock_shared);
    scene.start_loader();
    scene.crawl("").exits(3).says("can't create a collection");
    scene.start_api();
    scene.crawl("--resume").exits(0);
    scene.assert_delivered();
}

#[test]
fn a_collection_that_is_kept_open_is_closed_by_a_later_run() {
    let scene = Scene::ready(PAGES, File::lock_shared);
    scene.crawl("-a keep_collection_open=true").exits(0).says("is kept open");
    assert!(scene.posted(CLOSE).is_empty());
    scene.crawl("").exits(0);
    assert_eq!(scene.assert_delivered().len(), PAGES);
}
