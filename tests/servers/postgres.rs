//! Exports to the PostgreSQL server that `.ci/services/hand_offs.py` starts, read back with `psql`.

use std::io::Write;
use std::net::TcpListener;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::site::{Ran, Site, files_under, package};
use crate::support::{Process, eventually};

const PASSWORD: &str = "made-up-password";
const SERVER_FILES: &str = "/tmp/crawl-test-postgresql";
const DATA: &str = "https://p.example/demo";
const SAME_CRAWL: &str = "-a crawl_time=2020-01-01T00:00:00";

/// A database of a test's own, and a publisher with a spider called `demo`.
struct Scene {
    site: Site,
    name: String,
    url: String,
}

fn url(host: &str, database: &str) -> String {
    format!("postgresql://crawl:{PASSWORD}@{host}:25432/{database}")
}

fn psql(url: &str) -> Command {
    let mut command = Command::new("psql");
    command.args([url, "--no-psqlrc", "--quiet", "--no-align", "--tuples-only"]);
    command
}

#[track_caller]
fn query(url: &str, sql: &str) -> String {
    Ran::of(psql(url).args(["--command", sql])).exits(0).stdout.trim().to_owned()
}

impl Scene {
    fn serving(body: impl ToString) -> Self {
        let (site, name) = (Site::new(), format!("test_{}", fastrand::u64(..)));
        query(&url("127.0.0.1", "postgres"), &format!("CREATE DATABASE {name}"));
        site.one_page_spider("demo", "country = 'Freedonia'\npublisher = 'Made up'");
        site.serve(DATA, body);
        Self { site, url: url("127.0.0.1", &name), name }
    }

    fn crawled(body: impl ToString) -> Self {
        let scene = Self::serving(body);
        scene.site.crawl("run demo").exits(0);
        scene
    }

    #[track_caller]
    fn sql(&self, sql: &str) -> String {
        query(&self.url, sql)
    }

    #[track_caller]
    fn ids(&self, table: &str) -> String {
        self.sql(&format!("SELECT string_agg(data ->> 'id', ' ' ORDER BY data ->> 'id') FROM {table}"))
    }

    /// `rest` follows the URL with no space.
    fn export(&self, rest: &str) -> Ran {
        self.site.run(&format!("export demo --to {}{rest}", self.url))
    }

    fn store(&self, rest: &str) -> Ran {
        self.site.crawl(&format!("run demo -s DATABASE_URL={} {SAME_CRAWL} {rest}", self.url))
    }

    /// Another user, whose open transaction holds a table.
    fn lock(&self, table: &str) -> Process {
        let mut user = Process(psql(&self.url).stdin(Stdio::piped()).spawn().unwrap());
        writeln!(user.0.stdin.as_mut().unwrap(), "BEGIN; LOCK {table};").unwrap();
        self.wait_for_session("state = 'idle in transaction' AND query LIKE 'LOCK%'");
        user
    }

    /// Gives the session's process id.
    fn wait_for_session(&self, condition: &str) -> String {
        let sql = format!("SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND {condition}");
        eventually(condition, || Some(self.sql(&sql)).filter(|found| !found.is_empty()))
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        let sql = format!("DROP DATABASE {} (FORCE)", self.name);
        psql(&url("127.0.0.1", "postgres")).args(["--command", &sql]).status().ok();
    }
}

fn dated(ocid: &str, id: &str, day: u8) -> Value {
    json!({"ocid": ocid, "id": id, "date": format!("2020-01-{day:02}T00:00:00Z"), "tender": {"title": id}})
}

#[test]
fn the_store_makes_kingfishers_table_and_tops_it_up_under_a_view() {
    let scene = Scene::serving(package(&["a", "b", "a"]));
    scene.store("").exits(0).says("2 releases to the table demo").says("2 added; left out 1 exact repeat");
    let columns = "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = 'demo'";
    assert_eq!(scene.sql(columns), "data|jsonb");
    assert!(scene.sql("SELECT indexdef FROM pg_indexes WHERE indexname = 'idx_demo'").contains("data ->> 'date'"));
    scene.sql("CREATE VIEW mine AS SELECT data FROM demo");

    scene.site.serve(DATA, package(&["b", "c"]));
    scene.store("").exits(0).says("1 added, 2 there already");
    scene.export("").exits(0).says("0 added, 3 there already");
    assert_eq!(scene.ids("mine"), "a b c");
}

#[test]
fn force_leaves_only_what_is_exported_and_keeps_a_view() {
    let scene = Scene::crawled(json!({"releases": [dated("x", "a", 1), dated("x", "b", 2)]}));
    scene.export("").exits(0);
    scene.sql("CREATE VIEW mine AS SELECT data FROM demo");
    scene.export(" --from-date 2020-01-02").exits(0);
    assert_eq!(scene.ids("mine"), "a b");
    scene.export(" --from-date 2020-01-02 --force").exits(0).says("1 removed");
    assert_eq!(scene.ids("mine"), "b");
}

#[test]
fn a_sample_has_a_table_of_its_own() {
    let scene = Scene::serving(package(&["a", "b"]));
    scene.store("-a table_name=tenders").exits(0);
    scene.site.serve(DATA, package(&["c", "d"]));
    scene.store("-a table_name=tenders --sample 1").exits(0);
    let sample = "data/demo_sample/20200101_000000";
    scene.site.run(&format!("export {sample} --to {}?table=tenders --force", scene.url)).exits(0);
    assert_eq!([scene.ids("tenders"), scene.ids("tenders_sample")], ["a b", "c"]);
}

#[test]
fn a_compiled_release_takes_the_place_of_its_older_state() {
    let scene = Scene::serving(json!({"version": "1.1", "releases": [dated("x", "old", 1), dated("y", "only", 1)]}));
    scene.store("-a compile_releases=true").exits(0);
    scene.site.serve(DATA, json!({"version": "1.1", "releases": [dated("x", "new", 2)]}));
    scene.store("-a compile_releases=true").exits(0).says("1 added, 1 there already, 1 removed");
    assert_eq!(scene.sql("SELECT data #>> '{tender,title}' FROM demo ORDER BY 1"), "new\nonly");
    scene.export("").exits(1).says("name another table");
}

#[test]
fn records_give_their_compiled_releases() {
    let scene =
        Scene::serving(json!({"records": [{"ocid": "x", "releases": [], "compiledRelease": dated("x", "c", 1)}]}));
    scene.site.crawl(&format!("get {DATA} --data-type record-package --export {}", scene.url)).exits(0);
    assert_eq!(scene.ids("get"), "c");
}

#[test]
fn what_jsonb_refuses_does_not_fail_the_load() {
    let scene = Scene::crawled(
        r#"{"releases": [{"id": "a\u0000b\\u0000\ud800", "n": 12345678901234567890.10,
        "vast": ["1e999999,", -1.5E-999999]}]}"#,
    );
    scene.export("").exits(0).says("as jsonb can't hold");
    assert_eq!(scene.sql("SELECT data ->> 'id', data -> 'n' FROM demo"), "ab\\u0000\u{FFFD}|12345678901234567890.10");
    assert_eq!(scene.sql("SELECT data -> 'vast' FROM demo"), r#"["1e999999,", "-1.5E-999999"]"#);
    scene.export("").exits(0).says("0 added");
}

#[test]
fn a_tables_name_is_only_a_name_and_another_kind_of_table_is_left_alone() {
    let scene = Scene::crawled(package(&["a"]));
    scene.sql("CREATE TABLE other (id text); INSERT INTO other VALUES ('kept')");
    scene.export("?table=Odd%22%3B%20'name'").exits(0);
    assert_eq!(scene.ids(r#""Odd""; 'name'""#), "a");
    scene.export("?table=other --force").exits(1).says("it isn't ours");
    assert_eq!(scene.sql("SELECT * FROM other"), "kept");
}

#[test]
fn tls_is_used_and_verified_as_asked() {
    let scene = Scene::crawled(package(&["a"]));
    scene.sql(
        "CREATE FUNCTION is_encrypted() RETURNS bool RETURN (SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid());
         CREATE TABLE demo (data jsonb, encrypted bool DEFAULT is_encrypted())",
    );
    let [ours, other] = ["authority", "stranger"].map(|name| format!("&sslrootcert={SERVER_FILES}/{name}.crt"));
    for (host, mode, roots, encrypted) in [
        ("127.0.0.1", "disable", "", "f"),
        ("127.0.0.1", "prefer", "", "t"),
        ("127.0.0.1", "require", "", "t"),
        ("127.0.0.1", "verify-ca", &ours, "t"),
        ("localhost", "verify-full", &ours, "t"),
        ("127.0.0.1", "verify-full", &ours, ""),
        ("localhost", "verify-full", &other, ""),
        ("localhost", "verify-full", "", ""),
        ("localhost", "require", &other, ""),
    ] {
        let ran = scene.site.run(&format!("export demo --to {}?sslmode={mode}{roots}", url(host, &scene.name)));
        if encrypted.is_empty() {
            ran.exits(1).says("certificate")
        } else {
            ran.exits(0)
        };
        assert_eq!(scene.sql("DELETE FROM demo RETURNING encrypted"), encrypted, "{host} {mode}{roots}");
    }
}

#[test]
fn a_password_is_never_shown_or_stored_and_a_wrong_one_stops_the_crawl_before_it_starts() {
    let scene = Scene::serving(package(&["a"]));
    let wrong = scene.site.crawl(&format!("run demo --export {}", scene.url.replace(PASSWORD, "wrong-word")));
    assert!(!wrong.exits(1).says("password authentication failed").stderr.contains("wrong-word"));
    assert_eq!(scene.site.visit_count(), 0);

    scene.site.fail(DATA, 500);
    let failed = scene.site.crawl(&format!("run demo -v --export {}", scene.url)).exits(1);
    scene.site.serve(DATA, package(&["a"]));
    let resumed = Ran::of(scene.site.fetching("run demo -v --resume").env("PGPASSWORD", PASSWORD)).exits(0);
    assert_eq!(scene.ids("demo"), "a");
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join(".pgpass"), format!("127.0.0.1:25432:*:crawl:{PASSWORD}\n")).unwrap();
    let export = format!("export demo --to postgresql://crawl@127.0.0.1:25432/{}", scene.name);
    Ran::of(scene.site.command(&export).env("HOME", home.path())).exits(0);
    let stored = files_under(scene.site.folder.path()).into_iter().map(|path| std::fs::read(path).unwrap());
    for bytes in stored.chain([failed.stderr.into(), resumed.stderr.into()]) {
        assert!(!String::from_utf8_lossy(&bytes).contains(PASSWORD));
    }
}

#[test]
fn a_load_that_is_cut_off_fails_and_changes_nothing() {
    let scene = Scene::serving(package(&["a"]));
    scene.store("").exits(0);
    scene.site.serve(DATA, package(&["b"]));
    let user = scene.lock("demo");
    let cut_off = std::thread::scope(|scope| {
        let cutting = scope.spawn(|| scene.store(""));
        scene.sql(&format!("SELECT pg_terminate_backend({})", scene.wait_for_session("wait_event_type = 'Lock'")));
        cutting.join().unwrap()
    });
    drop(user);
    cut_off.exits(3).says("the table demo is left as it was");
    assert_eq!(scene.ids("demo"), "a");
    scene.store("--resume").exits(0);
    assert_eq!(scene.ids("demo"), "a b");
}

#[test]
fn stopping_does_not_wait_for_a_locked_table() {
    let scene = Scene::serving(package(&["a"]));
    scene.sql("CREATE TABLE demo (data jsonb)");
    let _user = scene.lock("demo");
    let crawl = Process(scene.site.fetching(&format!("run demo --export {}", scene.url)).spawn().unwrap());
    scene.wait_for_session("wait_event_type = 'Lock'");
    assert_eq!(crawl.interrupt(), Some(130));
    assert_eq!(scene.site.status("demo")["hand_offs"][0]["state"], "interrupted");
}

#[test]
fn stopping_does_not_wait_for_a_server_that_says_nothing() {
    let (site, silent) = (Site::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("postgresql://me@{}/name?connect_timeout=3600", silent.local_addr().unwrap());
    let crawl = Process(site.fetching(&format!("get {DATA} --export {url}")).spawn().unwrap());
    let _connection = silent.accept().unwrap();
    assert_eq!(crawl.interrupt(), Some(130));
    assert!(files_under(site.folder.path()).is_empty());
}

#[test]
fn a_keyed_records_interval_replaces_its_earlier_state() {
    let scene = Scene::serving(json!([{"id": 1, "name": "A"}, {"id": 2, "name": "B"}]));
    scene.site.one_page_spider("demo", "format.kind.keyed.key = 'id'");
    scene.store("").exits(0).says("2 records to the table demo");
    scene.site.serve(DATA, json!([{"id": 1, "name": "A"}, {"id": 2, "name": "C"}]));
    scene.store("").exits(0);
    let states = "SELECT data -> 'record' ->> 'name', data ->> 'current' FROM demo ORDER BY 1";
    assert_eq!(scene.sql(states), "A|true\nB|false\nC|true");
}
