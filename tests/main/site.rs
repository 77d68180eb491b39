//! A made-up publisher behind a mirror, and a folder to crawl it in.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone, Default)]
struct Page {
    status: usize,
    body: String,
    location: String,
}

/// One request that the site got.
#[derive(Clone, Debug)]
pub struct Visit {
    pub url: String,
    pub status: usize,
    pub headers: BTreeMap<&'static str, String>,
}

pub struct Site {
    server: mockito::ServerGuard,
    pages: Arc<Mutex<HashMap<String, Page>>>,
    visits: Arc<Mutex<Vec<Visit>>>,
    pub folder: tempfile::TempDir,
}

/// What a command printed, and its exit status.
#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A release package with these ids.
pub fn package(ids: &[&str]) -> Value {
    let releases: Vec<_> = ids.iter().map(|id| json!({"ocid": format!("ocds-made-up-{id}"), "id": id})).collect();
    json!({"version": "1.1", "releases": releases})
}

/// A release package of this many releases, whose ids count from 0.
pub fn package_of(releases: usize) -> Value {
    let ids: Vec<_> = (0..releases).map(|id| id.to_string()).collect();
    package(&ids.iter().map(String::as_str).collect::<Vec<_>>())
}

/// A release package with these ids, and a link to the next page.
pub fn linked(ids: &[&str], next: &str) -> Value {
    let mut page = package(ids);
    page["links"] = json!({"next": next});
    page
}

fn etag(page: &Page) -> String {
    format!("\"{:x}\"", xxhash_rust::xxh3::xxh3_64(page.body.as_bytes()))
}

impl Site {
    pub fn new() -> Self {
        let mut server = mockito::Server::new();
        let (pages, visits) = (Arc::<Mutex<HashMap<String, Page>>>::default(), Arc::<Mutex<Vec<Visit>>>::default());
        let find = {
            let pages = pages.clone();
            move |request: &mockito::Request| {
                let (pages, url) = (pages.lock().unwrap(), &request.path_and_query()[1..]);
                let under =
                    |(start, _): &(&String, _)| start.strip_suffix('*').is_some_and(|start| url.starts_with(start));
                let found = pages.get(url).or_else(|| pages.iter().find(under).map(|(_, page)| page)).cloned();
                let page = found.unwrap_or(Page { status: 404, ..Page::default() });
                let held = request.header("if-none-match").first().is_some_and(|held| **held == *etag(&page));
                if held && page.status == 200 { Page { status: 304, ..page } } else { page }
            }
        };
        let (status, tag, location, log) = (find.clone(), find.clone(), find.clone(), visits.clone());
        server
            .mock("GET", mockito::Matcher::Any)
            .with_status_code_from_request(move |request| status(request).status)
            .with_header_from_request("etag", move |request| etag(&tag(request)))
            .with_header_from_request("location", move |request| location(request).location)
            .with_body_from_request(move |request| {
                let (page, url) = (find(request), request.path_and_query()[1..].to_owned());
                let header = |name| Some((name, request.header(name).first()?.to_str().unwrap().to_owned()));
                let headers = ["authorization", "user-agent"].into_iter().filter_map(header).collect();
                if !url.ends_with("/robots.txt") {
                    log.lock().unwrap().push(Visit { url, status: page.status, headers });
                }
                if page.status == 304 { Vec::new() } else { page.body.into() }
            })
            .create();
        Self { server, pages, visits, folder: tempfile::tempdir().unwrap() }
    }

    /// A URL that ends in `*` stands for all that start so, and have no page of their own.
    pub fn serve(&self, url: &str, body: impl ToString) {
        self.pages.lock().unwrap().insert(url.into(), Page { status: 200, body: body.to_string(), ..Page::default() });
    }

    pub fn fail(&self, url: &str, status: usize) {
        self.pages.lock().unwrap().insert(url.into(), Page { status, ..Page::default() });
    }

    pub fn redirect(&self, url: &str, location: &str) {
        self.pages
            .lock()
            .unwrap()
            .insert(url.into(), Page { status: 302, location: location.into(), ..Page::default() });
    }

    /// The requests since the last call, less those for robots.txt.
    pub fn visits(&self) -> Vec<Visit> {
        std::mem::take(&mut self.visits.lock().unwrap())
    }

    pub fn visit_count(&self) -> usize {
        self.visits.lock().unwrap().len()
    }

    /// The URLs of [`Site::visits`], in order of name.
    pub fn asked(&self) -> Vec<String> {
        let mut urls: Vec<_> = self.visits().into_iter().map(|visit| visit.url).collect();
        urls.sort();
        urls
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.folder.path().join(path)).unwrap()
    }

    /// Adds a spider whose data is at `https://p.example/NAME`, with these lines before its step.
    pub fn one_page_spider(&self, name: &str, head: &str) {
        self.write(
            &format!("spiders/{name}.toml"),
            &format!("{head}\nstep.data.request.url = 'https://p.example/{name}'"),
        );
    }

    /// Runs statements on a database, and gives the connection.
    pub fn sql(&self, database: &str, statements: &str) -> rusqlite::Connection {
        let connection = rusqlite::Connection::open(self.folder.path().join(database)).unwrap();
        connection.execute_batch(statements).unwrap();
        connection
    }

    /// The mirror's URL.
    pub fn mirror(&self) -> String {
        self.server.url()
    }

    /// A command that fetches, through the mirror. Its words are separated by spaces.
    pub fn fetching(&self, words: &str) -> Command {
        self.command(&format!("{words} --mirror {} --no-throttle --set retry.backoff=1ms", self.server.url()))
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_crawl"));
        command.args(words.split_whitespace()).current_dir(self.folder.path()).env_clear().stdin(Stdio::null());
        command
    }

    pub fn crawl(&self, words: &str) -> Ran {
        Ran::of(&mut self.fetching(words))
    }

    pub fn run(&self, words: &str) -> Ran {
        Ran::of(&mut self.command(words))
    }

    /// What `status --json` says of a crawl.
    pub fn status(&self, crawl: &str) -> Value {
        serde_json::from_str(&self.run(&format!("status {crawl} --json")).stdout).unwrap()
    }

    /// Every file that another tool would read as data.
    pub fn data_files(&self) -> Vec<PathBuf> {
        let is_data = |name: &str| !name.starts_with('.') || name.ends_with(".json");
        let mut files = files_under(&self.folder.path().join("data"));
        files.retain(|path| is_data(path.file_name().unwrap().to_str().unwrap()));
        files
    }

    /// The path within its crawl directory, and the text, of each data file.
    pub fn plain_files(&self) -> BTreeMap<String, String> {
        let root = self.folder.path().join("data");
        let entry = |path: PathBuf| {
            let parts: Vec<_> =
                path.strip_prefix(&root).unwrap().iter().skip(2).map(|part| part.to_str().unwrap()).collect();
            (parts.join("/"), String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned())
        };
        self.data_files().into_iter().map(entry).collect()
    }

    /// The paths of [`Site::plain_files`].
    pub fn plain_names(&self) -> Vec<String> {
        self.plain_files().into_keys().collect()
    }

    /// Adds the spider `own`, of plain files, with these lines.
    pub fn plain_spider(&self, lines: &str) {
        self.write("spiders/own.toml", &format!("format.kind = 'files'\n{lines}"));
    }

    /// The id of every stored release, in order of name, with any repeats.
    pub fn stored(&self) -> Vec<String> {
        let packages =
            self.data_files().into_iter().map(|path| serde_json::from_slice(&fs::read(path).unwrap()).unwrap());
        let releases = packages.flat_map(|package: Value| package["releases"].as_array().unwrap().clone());
        let mut ids: Vec<_> = releases.map(|release| release["id"].as_str().unwrap().to_owned()).collect();
        ids.sort();
        ids
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().unwrap(), stdout, stderr }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        children.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect();
    files.sort();
    files
}
