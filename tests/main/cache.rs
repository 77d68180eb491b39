//! The response cache, through the command and the library.

use std::fs;

use crawl::middlewares::Route;
use mockito::Matcher;

use crate::site::{Site, files_under, package, package_of};

const DATABASE: &str = ".crawl-cache/cache.sqlite";
const URL: &str = "https://p.example/a";

fn count(site: &Site, filter: &str) -> String {
    site.run(&format!("cache count {filter}")).exits(0).stdout
}

#[test]
fn a_rerun_asks_nothing_and_has_the_same_bytes_at_any_size() {
    let site = Site::new();
    for (name, releases) in [("small", 1), ("medium", 3000), ("streamed", 60_000)] {
        let (url, body) = (format!("https://p.example/{name}"), package_of(releases).to_string());
        site.serve(&format!("{url}?y=2&x=1"), &body);
        site.crawl(&format!("get {url}?y=2&x=1 --cache --output first")).exits(0);
        site.crawl(&format!("get {url}?x=1&y=2 --offline")).exits(0);
        assert!(site.data_files().iter().any(|path| fs::read_to_string(path).unwrap() == body));
        assert!(site.run(&format!("cache show {url}?y=2&x=1")).stdout == body);
    }
    assert_eq!(site.visit_count(), 3);
    assert_eq!(count(&site, "--host P.example --path /s* --status 200 --spider get"), "2\n");
    assert_eq!([count(&site, "--older-than 1h"), count(&site, "--host example")], ["0\n", "0\n"]);
    assert_eq!(site.run("cache list --newer-than 1h").stdout.lines().count(), 4);
    site.run("cache clear --path /s*").exits(0);
    assert_eq!(count(&site, ""), "1\n");
    assert_eq!(files_under(&site.folder.path().join(".crawl-cache/bodies")).len(), 1);
}

#[test]
fn failures_and_rejected_bodies_are_not_kept() {
    let site = Site::new();
    site.serve(URL, "<html>Busy</html>");
    site.serve("https://p.example/lines", format!("{}\nbroken\n", package(&["1"])));
    site.crawl(&format!("get {URL} https://p.example/absent --cache")).exits(1);
    site.crawl("get https://p.example/lines --line-delimited --cache").exits(3);
    assert_eq!(count(&site, ""), "0\n");
    site.crawl(&format!("get {URL} --offline")).exits(1).says("the cache has no answer");
}

#[test]
fn a_cached_answer_that_is_rejected_later_is_fetched_again() {
    let site = Site::new();
    site.serve(URL, package(&["1"]));
    site.crawl(&format!("get {URL} --cache")).exits(0);
    site.serve(URL, r#"{"records": [{"ocid": "1"}]}"#);
    site.crawl(&format!("get {URL} --cache --data-type record-package")).exits(0).says("1 record");
}

#[test]
fn an_old_answer_is_revalidated_and_a_changed_one_becomes_history() {
    let site = Site::new();
    site.serve(URL, package(&["1"]));
    for options in ["--cache", "--max-age 1h", "--max-age 0s"] {
        site.crawl(&format!("get {URL} {options}")).exits(0).says("1 release");
    }
    site.crawl(&format!("get {URL} --cache --update")).exits(0).says("1 unchanged");
    site.serve(URL, package(&["1", "2"]));
    site.crawl(&format!("get {URL} --cache --update")).exits(0).says("2 releases");
    assert_eq!(site.visits().iter().map(|visit| visit.status).collect::<Vec<_>>(), [200, 304, 304, 200]);
    assert_eq!(site.run(&format!("cache show {URL}")).stdout, package(&["1", "2"]).to_string());
    assert_eq!([count(&site, ""), count(&site, "--history")], ["1\n", "2\n"]);
}

#[test]
fn a_mirrors_answer_is_not_the_publishers() {
    let site = Site::new();
    // The publisher is on loopback too, so that nothing else could be asked.
    let url = format!("{}/a", site.mirror());
    site.serve(&url, package(&["1"]));
    site.crawl(&format!("get {url} --cache")).exits(0);
    site.crawl(&format!("get {url} --offline")).exits(0);
    site.run(&format!("get {url} --offline")).exits(1).says("the cache has no answer");
}

#[test]
fn a_damaged_locked_or_newer_cache_costs_only_a_warning() {
    let site = Site::new();
    let (database, fetched) = (site.folder.path().join(DATABASE), |page: &str| {
        site.serve(&format!("{URL}/{page}"), package(&["1"]));
        let ran = site.crawl(&format!("get {URL}/{page} --cache")).exits(0);
        assert_eq!(site.asked().len(), 1);
        ran
    });
    assert!(!fetched("a").stderr.contains("WARNING"));
    site.sql(DATABASE, "UPDATE responses SET body = CAST(replace(body, 'made', 'mad!') AS BLOB)");
    fetched("a").says("entry in the cache is damaged");
    let lock = site.sql(DATABASE, "BEGIN EXCLUSIVE");
    fetched("b").says("locked");
    drop(lock);
    site.sql(DATABASE, "PRAGMA user_version = 99");
    let before = fs::read(&database).unwrap();
    fetched("a").says("newer version");
    assert_eq!(fs::read(&database).unwrap(), before);
    site.write(DATABASE, "not a database, though long enough to be read as one");
    fetched("a").says("remove that folder");
}

#[test]
fn no_written_byte_holds_a_secret() {
    const SECRET: &str = "planted0secret0value";
    let (site, mut server) = (Site::new(), mockito::Server::new());
    let mut answer = |path: &str| server.mock("GET", Matcher::Regex(format!("^/{path}")));
    let links = ["data", "moved", "absent"].map(|path| format!("/{path}?api_key={SECRET}"));
    answer("list").with_body(serde_json::json!(links).to_string()).create();
    answer("moved").with_status(302).with_header("location", &links[0]).create();
    let data = answer("data").with_header("set-cookie", &format!("s={SECRET}")).with_header("link", &links[0]);
    let data = data.match_request(|request| request.path_and_query().contains(SECRET));
    let data = data.with_body(package(&["1"]).to_string()).expect(3).create();
    let spider = "credentials.TOKEN.from = 'the test'\nauth.headers.Authorization = 'Bearer {TOKEN}'
         [step.list]\nrequest.url = 'ROOT/list'\nselect = { json = '/*', fields.link = '' }
         [step.data]\nrequest.url = '{link}'";
    site.write("spiders/keyed.toml", &spider.replace("ROOT", &server.url()));
    let with_password = server.url().replace("//", &format!("//user:{SECRET}@"));
    let (mut printed, cached) = (String::new(), "--cache --no-throttle --set politeness.robots=off");
    for (words, status) in [
        (format!("run keyed -a qs:api_key={SECRET} --set TOKEN={SECRET}-token {cached}"), 3),
        (format!("get {with_password}/data?password={SECRET}&monkey=1&password={SECRET} {cached}"), 0),
        (format!("get {}/data?monkey=1&password=other&password=other --offline", server.url()), 0),
        ("status keyed --json".to_owned(), 3),
        ("cache list --json".to_owned(), 0),
    ] {
        let ran = site.run(&format!("{words} -vvv --log-file log.txt")).exits(status);
        printed += &(ran.stdout + &ran.stderr);
    }
    data.assert();
    assert!(printed.contains("monkey=1&password=__OMIT__") && printed.contains("selects 3"), "{printed}");
    assert!(!printed.contains(SECRET), "{printed}");
    for path in files_under(site.folder.path()) {
        let written = format!("{} {}", path.display(), String::from_utf8_lossy(&fs::read(&path).unwrap()));
        assert!(!written.contains(SECRET), "{}", path.display());
    }
}

#[test]
fn one_call_gets_json_or_html_through_the_cache() {
    let (site, page, mut config) = (Site::new(), "https://p.example/page", crawl::Config::default());
    site.serve(URL, package(&["1"]));
    site.serve(page, "<h1>Made up</h1>");
    let directory = site.folder.path().to_str().unwrap();
    for (key, value) in [("cache.mode", "on"), ("cache.directory", directory), ("retry.max_attempts", "1")] {
        config.set(key, value).unwrap();
    }
    let crawler = crawl::Crawler::new(config, Route::Mirror(site.mirror().parse().unwrap()));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        assert!(crawler.get_json::<serde_json::Value>(page).await.is_err());
        for _ in 0..2 {
            assert_eq!(crawler.get_json::<serde_json::Value>(URL).await.unwrap(), package(&["1"]));
            let heading = scraper::Selector::parse("h1").unwrap();
            assert_eq!(crawler.get_html(page).await.unwrap().select(&heading).next().unwrap().inner_html(), "Made up");
        }
    });
    assert_eq!(site.asked(), [URL, page, page]);
}
