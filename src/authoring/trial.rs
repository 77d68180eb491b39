//! Tests a spider by its recording: a HAR file, with what was asked and what is expected at `/log/_expected`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tower::ServiceExt;
use xxhash_rust::xxh3::xxh3_64;

use super::entries;
use crate::crawler::{Asked, Crawler, Options};
use crate::engine::journal::Journal;
use crate::engine::{Control, Ending};
use crate::middlewares::{Recording, Route};
use crate::model::{AnySpider, Fetcher, FileError, Sighting, count, scratch_in};
use crate::spiders::blocks::json::Object;

/// A recording of a sample may be of a spider with millions of first requests. After this many in a row that it
/// can't answer, the replay ends.
const MOST_UNANSWERED: u64 = 5000;

/// A recording, and what a right crawl of it stores.
pub struct Trial {
    path: PathBuf,
    har: String,
    expected: Expected,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
struct Expected {
    #[serde(flatten)]
    asked: Asked,
    /// How many failures the publisher's own faults cause.
    errors: u64,
    /// The name of each entry. With none, nothing has been accepted yet.
    entries: Option<Vec<String>>,
    /// The digest of each of those.
    digests: Vec<String>,
}

#[derive(Deserialize, Serialize)]
struct Har<T> {
    log: T,
}

/// What a replay came to.
pub struct Replayed {
    /// The digest of the entries of each name.
    stored: BTreeMap<String, u64>,
    /// How many entries there are, in words.
    pub amount: String,
    /// What failed, or isn't valid.
    pub failures: Vec<String>,
    /// How many requests were beyond a recording that is only of a sample.
    pub unanswered: u64,
}

impl Trial {
    /// Reads a recording.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Log {
            #[serde(default)]
            _expected: Expected,
        }
        let bytes = std::fs::read(path).with_context(|| format!("can't read {}", path.display()))?;
        let har = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
        let read = serde_json::from_str(&har).with_context(|| format!("{} isn't a HAR file", path.display()));
        let Har { log: Log { _expected: expected } } = read?;
        ensure!(expected.asked.format <= Asked::FORMAT, "{} is from a newer version of crawl", path.display());
        Ok(Self { path: path.to_owned(), har, expected })
    }

    /// Crawls the recording in a temporary folder, as it was crawled when it was made.
    pub async fn replay(&self, mut crawler: Crawler, spider: Arc<dyn AnySpider>) -> anyhow::Result<Replayed> {
        let (output, kind) = (tempfile::tempdir()?, spider.describe().format.kind.clone());
        let recording = Recording::parse(self.har.as_bytes());
        let recording = recording.map_err(|cause| anyhow!("{} isn't a HAR file: {cause}", self.path.display()))?;
        (crawler.network.route, crawler.network.recorder) = (Route::Replay(recording.into()), None);
        for (key, value) in [("paths.output", &*output.path().to_string_lossy()), ("cache.mode", "off")] {
            crawler.config.set(key, value).map_err(anyhow::Error::msg)?;
        }
        let options = Options { trial: true, ..self.expected.asked.options().map_err(anyhow::Error::msg)? };
        let mut crawl = crawler.prepare(spider, &options)?;
        let (limits, control, unanswered) = (crawl.settings.limits, Arc::<Control>::default(), Arc::default());
        if self.expected.asked.partial {
            crawl.fetcher = excusing(crawl.fetcher, Arc::clone(&unanswered), control.clone());
        }
        let summary = crawl.open().await?.run(control).await?.summary;

        let mut failures = Vec::new();
        Journal::open(&summary.directory)?.each_failure(|failure| {
            let place = if failure.place.is_empty() { String::new() } else { format!(" ({})", failure.place) };
            failures.extend((!failure.expected).then(|| format!("{}{place}: {}", failure.url, failure.message)));
            Ok(())
        })?;
        if let Some(Ending::GaveUp(why) | Ending::Fatal(why)) = summary.ending {
            failures.push(format!("the crawl stopped: {why}"));
        }
        let (mut stored, mut total) = (BTreeMap::<_, u64>::new(), 0);
        let lost = entries::each(&summary.directory, (&kind, Some(Sighting::ANY)), limits, |entry| {
            // The pipeline has set aside each keyed record that its schema refuses.
            if let (true, Err(cause)) = (kind.is_ocds(), kind.validate(entry.json)) {
                failures.push(format!("the entry {:?} is invalid: {cause}", entry.name));
            }
            let digest = stored.entry(entry.name).or_default();
            (*digest, total) = (digest.wrapping_add(xxh3_64(entry.json.as_bytes())), total + 1);
            Ok(())
        })?;
        ensure!(lost == 0, "what was stored can't be read back");
        Ok(Replayed { stored, amount: count(total, kind.entries()), failures, unanswered: unanswered.load(Relaxed) })
    }

    /// Whether it says what is expected.
    pub fn is_accepted(&self) -> bool {
        self.expected.entries.is_some()
    }

    /// How a replay differs from what is expected: a line for each failure and entry.
    pub fn differences(&self, replayed: &Replayed) -> Vec<String> {
        let Expected { errors, entries, digests, .. } = &self.expected;
        let mut lines = Vec::new();
        if replayed.failures.len() as u64 != *errors {
            lines.extend(replayed.failures.iter().map(|failure| format!("failed   {failure}")));
            lines.extend((*errors > 0).then(|| format!("expected {}", count(*errors, "failures"))));
        }
        let mut stored = replayed.stored.clone();
        for (index, name) in entries.iter().flatten().enumerate() {
            match (stored.remove(name), digests.get(index)) {
                (None, _) => lines.push(format!("missing  {name}")),
                (Some(digest), Some(due)) if hex(digest) != *due => lines.push(format!("changed  {name}")),
                _ => {}
            }
        }
        lines.extend(stored.keys().map(|name| format!("extra    {name}")));
        lines
    }

    /// Saves a replay as what is expected.
    pub fn accept(&mut self, spider: &str, replayed: &Replayed) -> anyhow::Result<()> {
        self.expected = Expected {
            asked: Asked { format: Asked::FORMAT, spider: spider.to_owned(), ..self.expected.asked.clone() },
            errors: replayed.failures.len() as u64,
            entries: Some(replayed.stored.keys().cloned().collect()),
            digests: replayed.stored.values().copied().map(hex).collect(),
        };
        self.save()
    }

    /// Saves what its replay is to be asked for.
    pub fn ask(mut self, asked: Asked) -> anyhow::Result<()> {
        self.expected.asked = asked;
        self.save()
    }

    /// The rest of the file stays as it is.
    fn save(&self) -> anyhow::Result<()> {
        let Har::<Object> { mut log } = serde_json::from_str(&self.har)?;
        let mut members: serde_json::Map<_, _> = log.get("_expected").unwrap_or_default();
        members.extend(serde_json::from_value::<serde_json::Map<_, _>>(serde_json::to_value(&self.expected)?)?);
        let expected = RawValue::from_string(serde_json::to_string_pretty(&members)?)?;
        log.set("_expected", &expected)?;
        let write = || {
            let mut file = scratch_in(self.path.parent().unwrap_or(Path::new(".")), ".recording-")?;
            file.as_file().set_permissions(self.path.metadata()?.permissions())?;
            writeln!(file, "{}", serde_json::to_string(&Har { log })?)?;
            anyhow::Ok(file.persist(&self.path).map(drop)?)
        };
        write().with_context(|| format!("can't write {}", self.path.display()))
    }
}

impl Replayed {
    /// Whether it stored nothing.
    pub fn is_empty(&self) -> bool {
        self.stored.is_empty()
    }
}

/// `fetcher`, with a request that wasn't recorded counted, and no failure.
fn excusing(fetcher: Fetcher, unanswered: Arc<AtomicU64>, control: Arc<Control>) -> Fetcher {
    let in_a_row = Arc::new(AtomicU64::new(0));
    Fetcher::new(fetcher.map_result(move |answer| match answer {
        Err(error @ FileError { .. }) if error.message.ends_with(Recording::NO_ANSWER) => {
            unanswered.fetch_add(1, Relaxed);
            if in_a_row.fetch_add(1, Relaxed) == MOST_UNANSWERED {
                control.stop(Ending::OutOfTime);
            }
            Err(FileError { expected: true, ..error })
        }
        other => {
            in_a_row.store(0, Relaxed);
            other
        }
    }))
}

fn hex(digest: u64) -> String {
    format!("{digest:016x}")
}
