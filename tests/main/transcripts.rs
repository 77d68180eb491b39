//! Every built-in spider, replayed against made-up exchanges with its publisher: as they are, and spoilt.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crawl::engine::journal::Journal;
use crawl::engine::{Failure, Outcome};
use crawl::middlewares::{Recording, Route};
use crawl::model::{
    AnySpider, Cause, Description, Emit, Invalid, ParseError, Plan, PlanError, Response, Tasks, Verdict,
};
use crawl::spiders::Registry;
use crawl::{Config, Crawler, Options};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::site::files_under;
use crate::toml_spiders::Made;

const AT_ONCE: usize = 8;
const WEB_PAGE: &str = "<html><body><p>We have a new site.</p></body></html>";

/// A HAR file, with what a right crawl of it stores at `/log/_expected`.
pub struct Transcript {
    pub name: String,
    pub har: Value,
    pub spider: Arc<dyn AnySpider>,
}

/// What a crawl came to.
struct Crawled {
    outcome: Outcome,
    failures: Vec<Failure>,
    files: BTreeSet<String>,
    /// The `id` of each release, or the `ocid` of each record.
    entries: BTreeSet<String>,
}

pub fn transcripts() -> Vec<Transcript> {
    let registry = Registry::builtin();
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/transcripts")).unwrap();
    let read = |file: fs::DirEntry| {
        let har: Value = serde_json::from_slice(&fs::read(file.path()).unwrap()).unwrap();
        let spider = registry.get(har["log"]["_expected"]["spider"].as_str().unwrap()).unwrap();
        Transcript { name: file.file_name().into_string().unwrap(), har, spider }
    };
    folder.flatten().map(read).collect()
}

pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Transcript {
    pub fn expected(&self, key: &str) -> &Value {
        &self.har["log"]["_expected"][key]
    }

    pub fn due(&self) -> BTreeSet<String> {
        self.expected("entries").as_array().unwrap().iter().map(text).collect()
    }

    async fn crawl(&self) -> Crawled {
        let output = tempfile::tempdir().unwrap();
        let mut config = Config::default();
        config.set("paths.output", output.path().to_str().unwrap()).unwrap();
        for (variable, secret) in self.expected("environment").as_object().unwrap() {
            config.set(variable, &text(secret)).unwrap();
        }
        let mut options = Options::default();
        for (name, value) in self.expected("arguments").as_object().unwrap() {
            match name.as_str() {
                "from_date" => options.from = Some(text(value).parse().unwrap()),
                "until_date" => options.until = Some(text(value).parse().unwrap()),
                _ => options.arguments.push((name.clone(), text(value))),
            }
        }
        let route = Route::Replay(Recording::parse(self.har.to_string().as_bytes()).unwrap().into());
        let summary = Crawler::new(config, route).run(self.spider.clone(), &options).await.expect(&self.name);
        let mut failures = Vec::new();
        let note = |failure| {
            failures.push(failure);
            Ok(())
        };
        Journal::open(&summary.directory).unwrap().each_failure(note).unwrap();
        let files = data_files(&summary.directory);
        let entries = files
            .iter()
            .filter(|file| file.ends_with(".json"))
            .flat_map(|file| entry_ids(&summary.directory.join(file)))
            .collect();
        Crawled { outcome: summary.outcome(), failures, files, entries }
    }

    /// With `body` in place of its last successful answer, which is data.
    fn with_data(mut self, body: &str) -> Self {
        let exchanges = self.har["log"]["entries"].as_array_mut().unwrap();
        let last = exchanges.iter().rfind(|one| one["response"]["status"] == 200).unwrap()["request"].clone();
        for exchange in exchanges.iter_mut().filter(|one| one["request"] == last) {
            let headers = json!([{"name": "Content-Type", "value": "text/html"}]);
            exchange["response"] = json!({"status": 200, "headers": headers, "content": {"text": body}});
        }
        self
    }
}

/// A spider that is also shown each of its successful answers spoilt, in each way, and notes what it lets pass.
struct Tempted {
    spider: Arc<dyn AnySpider>,
    spoilt: AtomicUsize,
    faults: Mutex<Vec<String>>,
}

impl AnySpider for Tempted {
    fn describe(&self) -> &Description {
        self.spider.describe()
    }

    fn first_tasks<'a>(&'a self, plan: &'a Plan, taken: usize) -> Result<Tasks<'a, String>, PlanError> {
        self.spider.first_tasks(plan, taken)
    }

    fn handle(&self, plan: &Plan, step: &str, response: &Response, emit: &mut dyn Emit) -> Result<Verdict, ParseError> {
        let make = |response: &Response| {
            let mut made = Made::default();
            self.spider.handle(plan, step, response, &mut made).map(|_| made)
        };
        if let (true, Ok(sound)) = (response.is_success(), make(response)) {
            for body in spoilings(response) {
                self.spoilt.fetch_add(1, Ordering::Relaxed);
                let Ok(made) = make(&Response { body: body.clone().into(), ..response.clone() }) else { continue };
                let is_told = !made.errors.is_empty() || !made.warnings.is_empty();
                // A file goes on to the pipeline, which validates it.
                let is_whole = !made.files.is_empty() || (sound.files.is_empty() && made.urls() == sound.urls());
                if !is_told && !is_whole {
                    self.faults.lock().unwrap().push(format!("{} let pass {body:.200}", response.request.url));
                }
            }
        }
        self.spider.handle(plan, step, response, emit)
    }
}

/// A web page with no links, an empty body, and JSON that is cut short or whose keys have changed.
fn spoilings(response: &Response) -> Vec<String> {
    let mut bodies = vec![WEB_PAGE.to_owned(), String::new()];
    if let Ok(body) = response.json::<Value>() {
        let whole = body.to_string();
        bodies.push(whole[..whole.len() - 1].to_owned());
        bodies.extend([false, true].map(|entries_only| rename(&body, entries_only).to_string()));
    }
    bodies
}

/// With every key renamed or, for `entries_only`, just the keys of the entries of listings.
fn rename(value: &Value, entries_only: bool) -> Value {
    match value {
        Value::Object(members) => {
            let key = |key: &String| if entries_only { key.clone() } else { format!("new_{key}") };
            members.iter().map(|(name, member)| (key(name), rename(member, entries_only))).collect()
        }
        Value::Array(items) => items.iter().map(|item| rename(item, false)).collect(),
        scalar => scalar.clone(),
    }
}

fn data_files(crawl: &Path) -> BTreeSet<String> {
    let within = |path: PathBuf| path.strip_prefix(crawl).unwrap().to_str().unwrap().replace('\\', "/");
    files_under(crawl).into_iter().map(within).filter(|path| !path.starts_with('.')).collect()
}

pub fn entry_ids(file: &Path) -> Vec<String> {
    // Some amounts overflow a double, so only the ids are read.
    let mut ids = Vec::new();
    let visit = |id: crawl::json::Match| {
        ids.extend(id.scalar());
        Ok::<_, crawl::json::Error>(())
    };
    let body = crawl::model::Body::file(file);
    crawl::json::select_in(&body, u64::MAX, &["/releases/*/id", "/records/*/ocid"], visit).unwrap();
    ids
}

/// Crawls each transcript, and asserts that `fault` finds nothing wrong with any.
async fn check(all: impl IntoIterator<Item = Transcript>, fault: fn(&Transcript, &Crawled) -> Option<String>) {
    let crawl = |transcript: Transcript| async move {
        fault(&transcript, &transcript.crawl().await).map(|fault| format!("{}: {fault}", transcript.name))
    };
    let faults: Vec<_> = stream::iter(all).map(crawl).buffer_unordered(AT_ONCE).collect().await;
    let (crawls, faults) = (faults.len(), faults.into_iter().flatten().collect::<Vec<_>>());
    assert!(crawls > 0 && faults.is_empty(), "{} of {crawls} crawls:\n{}", faults.len(), faults.join("\n"));
}

#[test]
fn every_spider_has_a_transcript() {
    let covered: BTreeSet<_> = transcripts().iter().map(|one| one.spider.describe().name.clone()).collect();
    assert_eq!(Registry::builtin().names().filter(|name| !covered.contains(*name)).collect::<Vec<_>>(), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn every_spider_stores_what_is_due_and_reports_each_answer_that_is_spoilt() {
    let (mut all, mut tempted) = (transcripts(), Vec::new());
    for transcript in &mut all {
        let spider = transcript.spider.clone();
        let spider = Arc::new(Tempted { spider, spoilt: AtomicUsize::new(0), faults: Mutex::default() });
        transcript.spider = spider.clone();
        tempted.push(spider);
    }
    check(all, |transcript, crawled| {
        let outcome = if transcript.expected("errors") == 0 { Outcome::Complete } else { Outcome::Incomplete };
        let has_names = transcript
            .expected("files")
            .as_object()
            .is_none_or(|files| files.keys().collect::<BTreeSet<_>>() == crawled.files.iter().collect());
        let asks_amiss = crawled.failures.iter().any(|failure| failure.cause == Cause::Request);
        let is_right = crawled.outcome == outcome && crawled.entries == transcript.due() && has_names && !asks_amiss;
        (!is_right).then(|| format!("{:?} with {:?} and {:?}", crawled.outcome, crawled.files, crawled.failures))
    })
    .await;
    let faults: Vec<_> = tempted.iter().flat_map(|spider| spider.faults.lock().unwrap().clone()).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(tempted.iter().map(|spider| spider.spoilt.load(Ordering::Relaxed)).sum::<usize>() > 1000);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_web_page_in_place_of_data_is_never_lost_in_silence() {
    // Siblings of one publisher differ only in their URLs.
    let mut publishers = BTreeSet::new();
    let sound = transcripts().into_iter().filter(|transcript| transcript.expected("errors") == 0);
    let distinct = sound.filter(|transcript| publishers.insert(transcript.spider.describe().publisher.clone()));
    check(distinct.map(|transcript| transcript.with_data(WEB_PAGE)), |transcript, crawled| {
        // Where invalid files are a declared habit, one more is set aside and counted.
        let is_habit = transcript.spider.describe().format.invalid == Invalid::Expected;
        let is_told = !crawled.failures.is_empty() && (is_habit || crawled.outcome != Outcome::Complete);
        (!is_told && (crawled.entries.is_empty() || crawled.entries != transcript.due()))
            .then(|| format!("{:?}", crawled.outcome))
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_package_without_its_array_is_a_failure_where_the_source_always_gives_one() {
    let kosovo = transcripts().into_iter().filter(|transcript| transcript.name == "kosovo.har");
    check(kosovo.map(|transcript| transcript.with_data(r#"{"message": "Try later"}"#)), |_, crawled| {
        (crawled.outcome != Outcome::Incomplete).then(|| format!("{:?}", crawled.outcome))
    })
    .await;
}
