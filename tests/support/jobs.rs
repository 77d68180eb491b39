//! For tests of jobs: a made-up publisher whose answers can be held back, and `crawl` processes to run against it.
// Both test binaries have this module, and each uses a part of it.
#![allow(dead_code)]

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};
use tokio::sync::watch;

/// How many pages the publisher has, each with one release.
pub const PAGES: usize = 12;
const PATIENCE: Duration = Duration::from_secs(60);

/// Waits until `check` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        match check() {
            Some(found) => return found,
            None => thread::sleep(Duration::from_millis(20)),
        }
    }
    panic!("gave up waiting for {what}");
}

/// Serves a chain of pages. The answers for pages past the gate wait until it opens, which mockito's can't.
pub struct Publisher {
    url: String,
    gate: watch::Sender<usize>,
    asked: Arc<Mutex<Vec<usize>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Publisher {
    pub fn gated_after(page: usize) -> Self {
        let (gate, asked) = (watch::Sender::new(page), Arc::new(Mutex::new(Vec::new())));
        let (mut watched, noted) = (gate.subscribe(), asked.clone());
        let answer = move |axum::extract::Path(page): axum::extract::Path<usize>| async move {
            noted.lock().unwrap().push(page);
            watched.wait_for(|gate| page <= *gate).await.ok();
            let next = (page < PAGES).then(|| format!("/{}", page + 1));
            let release = json!({"ocid": format!("ocds-made-up-{page}"), "id": page.to_string(), "tag": ["tender"]});
            json!({"version": "1.1", "links": {"next": next}, "releases": [release]}).to_string()
        };
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(
            axum::serve(listener, axum::Router::new().route("/{page}", axum::routing::get(answer))).into_future(),
        );
        Self { url, gate, asked, _runtime: runtime }
    }

    pub fn open_gate(&self) {
        self.gate.send_replace(PAGES);
    }

    /// How many times a page has been asked for.
    pub fn asked(&self, page: usize) -> usize {
        self.asked.lock().unwrap().iter().filter(|asked| **asked == page).count()
    }

    /// Waits until the first page past the gate has been asked for this many times.
    #[track_caller]
    pub fn wait_at_gate(&self, times: usize) {
        eventually("a request at the gate", || (self.asked(*self.gate.borrow() + 1) >= times).then_some(()));
    }

    /// Writes a spider for this publisher, in a machine's folder.
    pub fn write_spider(&self, folder: &Path, name: &str) {
        write_spider(folder, name, &format!("request.url = '{}/1'\npages.next_link.at = '/links/next'", self.url));
    }
}

pub fn write_spider(folder: &Path, name: &str, step: &str) {
    let head = "country = 'Freedonia'\npublisher = 'Made up'\nsettings.politeness.robots = 'off'\n\
                settings.retry.backoff = '10ms'";
    fs::create_dir_all(folder.join("spiders")).unwrap();
    fs::write(folder.join(format!("spiders/{name}.toml")), format!("{head}\n[step.data]\n{step}\n")).unwrap();
}

/// `crawl`, in `folder`, with none of the caller's environment.
pub fn crawl(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_crawl"));
    command.args(arguments).current_dir(folder).env_clear().stdin(Stdio::null()).stdout(Stdio::null());
    command
}

/// A process that is killed when it is dropped.
pub struct Process(pub Child);

impl Process {
    /// Starts a command, and gives what follows `ready` in its standard error.
    pub fn start(command: &mut Command, ready: &str) -> (Self, String) {
        let mut process = Self(command.stderr(Stdio::piped()).spawn().unwrap());
        let lines = BufReader::new(process.0.stderr.take().unwrap()).lines().map_while(Result::ok);
        let mut lines = lines.inspect(|line| eprintln!("{line}"));
        let rest = lines.find_map(|line| Some(line.split_once(ready)?.1.to_owned())).expect("it ended at once");
        thread::spawn(move || lines.count());
        (process, rest)
    }

    /// Sends it a signal, such as `STOP`.
    pub fn signal(&self, name: &str) {
        assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0.id())]).status().unwrap().success());
    }

    /// Presses Ctrl-C, and gives its exit status.
    pub fn interrupt(mut self) -> Option<i32> {
        self.signal("INT");
        eventually("it to stop", || self.0.try_wait().unwrap()).code()
    }

    /// Asks it to stop, as a service manager does, and says whether it did so with success.
    pub fn terminate(mut self) -> bool {
        self.signal("TERM");
        self.0.wait().unwrap().success()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// A running `crawl serve`.
pub struct Server {
    pub address: String,
    pub process: Process,
}

impl Server {
    pub fn start(folder: &Path, options: &[&str]) -> Self {
        let mut command = crawl(folder, &["serve", "--port", "0", "--no-throttle"]);
        let (process, address) = Process::start(command.args(options), "listening on http://");
        Self { address, process }
    }

    /// The status and body of the answer to `request`, such as `GET /`. The headers may replace `Host`.
    pub fn ask(&self, request: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
        let length = body.len().to_string();
        let mut all = BTreeMap::from([("Host", self.address.as_str()), ("Content-Length", &length)]);
        all.extend(headers.iter().copied());
        let headers: String = all.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut connection = TcpStream::connect(&self.address).unwrap();
        connection.write_all(format!("{request} HTTP/1.0\r\n{headers}\r\n{body}").as_bytes()).unwrap();
        let mut answer = String::new();
        // A server that refuses a body may reset the connection after its answer.
        connection.read_to_string(&mut answer).ok();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), body.to_owned())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> String {
        let (status, body) = self.ask(&format!("GET {path}"), &[], "");
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    pub fn post(&self, service: &str, form: &str) -> Value {
        let (status, body) = self.ask(&format!("POST /{service}.json"), &[], form);
        assert_eq!(status, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path)).unwrap()
    }

    /// Schedules a spider, whose name may be followed by more of the form.
    #[track_caller]
    pub fn schedule(&self, spider: &str) -> String {
        let answer = self.post("schedule", &format!("project=kingfisher&spider={spider}"));
        answer["jobid"].as_str().unwrap_or_else(|| panic!("{answer}")).to_owned()
    }

    /// Gives the state that the job was in.
    pub fn cancel(&self, job: &str) -> Value {
        let answer = self.post("cancel", &format!("project=kingfisher&job={job}"));
        assert_eq!(answer["status"], "ok");
        answer["prevstate"].clone()
    }

    pub fn state(&self, job: &str) -> Value {
        self.json(&format!("/status.json?job={job}"))["currstate"].clone()
    }

    /// Waits for the job to finish, and gives its outcome and its log.
    #[track_caller]
    pub fn finish(&self, job: &str) -> (String, String) {
        eventually("the job to finish", || (self.state(job) == "finished").then_some(()));
        let jobs = self.json("/listjobs.json");
        let job = jobs["finished"].as_array().unwrap().iter().find(|listed| listed["id"] == job).unwrap();
        (job["outcome"].as_str().unwrap().to_owned(), self.get(job["log_url"].as_str().unwrap()))
    }

    /// Waits for the job, and checks that it has every release once, in `folder` and in its log.
    #[track_caller]
    pub fn assert_completes(&self, job: &str, folder: &Path, spider: &str) {
        let (outcome, log) = self.finish(job);
        assert_eq!(outcome, "complete", "{log}");
        assert_eq!(log.lines().filter(|line| line.starts_with(r#"{"data_type""#)).count(), PAGES, "{log}");
        assert_eq!(log.matches("Dumping Scrapy stats").count(), 1, "{log}");
        let files = children(&folder.join("data").join(spider)).flat_map(|crawl| data_files(&crawl));
        assert_every_release_once(files.map(|path| fs::read(path).unwrap()));
    }
}

#[track_caller]
pub fn assert_every_release_once(packages: impl Iterator<Item = Vec<u8>>) {
    let packages = packages.map(|bytes| serde_json::from_slice::<Value>(&bytes).unwrap());
    let releases = packages.flat_map(|package| package["releases"].as_array().unwrap().clone());
    let mut ids: Vec<usize> = releases.map(|release| release["id"].as_str().unwrap().parse().unwrap()).collect();
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(1..=PAGES));
}

/// What is in a folder, less bookkeeping.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.')).map(|entry| entry.path())
}

pub fn data_files(crawl: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    children(crawl).flat_map(|folder| children(&folder))
}

/// A port that nothing listens on just now.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
