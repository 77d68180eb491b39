//! What a released version stored opens, whole, in this one. A file from a newer version is refused untouched.
//!
//! Each folder of `tests/fixtures/formats` was written by `write_the_fixture_of_this_version`, and never changes.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::site::{Site, files_under, linked, package};

const TENDERS: &str = "step.pages = { request.url = 'https://p.example/1', pages.next_link.at = '/links/next' }";
const LICENCES: &str = "format.kind.keyed.key = 'number'\nformat.stages = [{ root_path = 'item' }]\n\
                        step.all.request.url = 'https://p.example/licences'";
const JOURNAL: &str = "data/tenders/20200101_000000/.crawl-journal";

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/formats")
}

fn copy(from: &Path, to: &Path) {
    for file in files_under(from) {
        let target = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::copy(file, target).unwrap();
    }
}

/// A folder that each version left.
fn each_version() -> Vec<Site> {
    let open = |version: fs::DirEntry| {
        let site = Site::new();
        copy(&version.path(), site.folder.path());
        site
    };
    let sites: Vec<_> = fs::read_dir(fixtures()).unwrap().map(Result::unwrap).map(open).collect();
    assert!(!sites.is_empty());
    sites
}

/// A crawl whose second page was bad, the cache that it filled, and a history whose first crawl has been removed.
#[test]
#[ignore = "it writes into the checkout, when a format gets a new version"]
fn write_the_fixture_of_this_version() {
    let site = Site::new();
    site.write("spiders/tenders.toml", TENDERS);
    site.serve("https://p.example/1", linked(&["a", "b"], "/2"));
    site.serve("https://p.example/2", "<html>Made-up maintenance</html>");
    site.crawl("run tenders --cache --crawl-time 20200101_000000").exits(3);
    site.write("spiders/licences.toml", LICENCES);
    site.serve("https://p.example/licences", json!([{"number": "L1", "holder": "Made Up"}, {"number": "L2"}]));
    site.crawl("run licences --crawl-time 20200101_000000").exits(0);
    site.serve("https://p.example/licences", json!([{"number": "L1", "holder": "Made Up"}]));
    site.crawl("run licences --crawl-time 20200201_000000").exits(0);
    fs::remove_dir_all(site.folder.path().join("data/licences/20200101_000000")).unwrap();
    let folder = fixtures().join(env!("CARGO_PKG_VERSION"));
    assert!(!folder.exists(), "a fixture never changes");
    copy(site.folder.path(), &folder);
}

#[test]
fn an_old_crawl_is_verified_resumed_and_updated() {
    for site in each_version() {
        site.run("status tenders --verify").exits(3).says("https://p.example/2");
        let status = site.status("tenders");
        assert_eq!([&status["entries"], &status["failures"], &status["set_aside"]], [2, 1, 1]);
        site.serve("https://p.example/2", package(&["c"]));
        site.crawl("run tenders --resume").exits(0);
        assert_eq!(site.asked(), ["https://p.example/2"]);
        site.serve("https://p.example/1", linked(&["a", "b"], "/2"));
        site.crawl("run tenders --update").exits(0).says("0 new, 0 changed, 2 unchanged");
        assert_eq!(site.run("export tenders --to -").exits(0).stdout.lines().count(), 3);
    }
}

#[test]
fn an_old_cache_answers() {
    for site in each_version() {
        let mirror: String = site
            .sql(".crawl-cache/cache.sqlite", "")
            .query_one("SELECT mirror FROM responses", [], |row| row.get(0))
            .unwrap();
        site.run(&format!("get https://p.example/1 --offline --mirror {mirror}")).exits(0).says("2 releases");
    }
}

#[test]
fn an_old_history_keeps_what_only_it_knows() {
    for site in each_version() {
        let lines = site.run("export licences --to -").exits(0).stdout;
        let intervals = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let found: Vec<_> = intervals.map(|one| json!([one["key"], one["record"]["holder"], one["current"]])).collect();
        assert_eq!(found, [json!(["L1", "Made Up", true]), json!(["L2", null, false])]);
    }
}

#[test]
fn a_file_from_a_newer_version_is_refused_untouched() {
    let uses = [
        (JOURNAL, "status tenders"),
        (JOURNAL, "run tenders --resume --offline"),
        (JOURNAL, "export tenders --to -"),
        (".crawl-cache/cache.sqlite", "cache clear"),
        ("data/.crawl-state", "export licences --to -"),
    ];
    for (file, command) in uses {
        let site = each_version().remove(0);
        drop(site.sql(file, "PRAGMA user_version = 999"));
        let bytes = || fs::read(site.folder.path().join(file)).unwrap();
        let before = bytes();
        site.run(command).exits(1).says("newer version");
        assert!(bytes() == before, "{command}");
    }
}
