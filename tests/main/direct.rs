//! A made-up publisher on loopback, and a folder of TOML spiders from which to run the command against it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;

pub struct Site {
    pub server: mockito::ServerGuard,
    folder: tempfile::TempDir,
    asked: Arc<Mutex<Vec<String>>>,
    pages: Arc<Mutex<BTreeMap<String, String>>>,
}

pub struct Ran {
    pub out: String,
    pub err: String,
}

/// A package of this many made-up releases.
pub fn package(releases: usize) -> String {
    let all: Vec<_> =
        (0..releases).map(|n| format!(r#"{{"ocid":"ocds-x-{n}","id":"{n}","date":"{}"}}"#, 2000 + n % 20)).collect();
    format!(r#"{{"uri":"made up","releases":[{}],"license":"=last"}}"#, all.join(","))
}

impl Site {
    /// It answers under `/pages/` with what [`Site::publish`] gave, or else a package of one release.
    pub fn new() -> Self {
        let (server, folder) = (mockito::Server::new(), tempfile::tempdir().unwrap());
        let mut site = Self { server, folder, asked: Arc::default(), pages: Arc::default() };
        let (asked, pages) = (site.asked.clone(), site.pages.clone());
        let answer = move |request: &mockito::Request| {
            asked.lock().push(request.path_and_query().to_owned());
            pages.lock().get(request.path()).cloned().unwrap_or_else(|| package(1)).into_bytes()
        };
        site.server.mock("GET", mockito::Matcher::Regex("^/pages/".into())).with_body_from_request(answer).create();
        fs::create_dir(site.path("spiders")).unwrap();
        let settings =
            "politeness = { throttle = false, robots = 'off' }\nretry = { backoff = '1ms', max_attempts = 2 }";
        fs::write(site.path("settings.toml"), settings).unwrap();
        site
    }

    pub fn publish(&self, path: &str, body: &str) {
        self.pages.lock().insert(path.to_owned(), body.to_owned());
    }

    /// `ROOT`, here and in commands, is the server's URL.
    pub fn spider(&self, name: &str, text: &str) {
        fs::write(self.path(&format!("spiders/{name}.toml")), text.replace("ROOT", &self.server.url())).unwrap();
    }

    pub fn one_page_spider(&self, name: &str, path: &str) {
        self.spider(name, &format!("step.data.request.url = 'ROOT{path}'"));
    }

    /// Runs a command, which must end with `status`.
    #[track_caller]
    pub fn run(&self, words: &str, status: i32) -> Ran {
        let mut command = Command::new(env!("CARGO_BIN_EXE_crawl"));
        let words = words.replace("ROOT", &self.server.url());
        let output = command.env_clear().current_dir(self.path("")).args(words.split(' ')).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{words}\n{out}{err}");
        Ran { out, err }
    }

    /// What was asked for under `/pages/` since the last call, sorted.
    pub fn asked(&self) -> Vec<String> {
        let mut asked = std::mem::take(&mut *self.asked.lock());
        asked.sort();
        asked
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Every file under a folder.
    pub fn files(&self, folder: impl AsRef<Path>) -> Vec<PathBuf> {
        let children = fs::read_dir(self.folder.path().join(folder)).unwrap().map(|entry| entry.unwrap().path());
        children.flat_map(|path| if path.is_dir() { self.files(path) } else { vec![path] }).collect()
    }

    pub fn sql(&self, database: &str, statements: &str) -> rusqlite::Connection {
        let connection = rusqlite::Connection::open(self.path(database)).unwrap();
        connection.execute_batch(statements).unwrap();
        connection
    }
}
