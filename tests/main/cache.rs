//! The response cache, through the command and the library.

use std::fs;

use mockito::Matcher;

use crate::direct::{Site, package};

const DATABASE: &str = ".crawl-cache/cache.sqlite";

#[test]
fn a_rerun_asks_nothing_and_has_the_same_bytes_at_any_size() {
    let site = Site::new();
    for (name, releases) in [("small", 1), ("medium", 3000), ("streamed", 50_000)] {
        site.publish(&format!("/pages/{name}"), &package(releases));
        site.run(&format!("get ROOT/pages/{name}?y=2&x=1 --cache"), 0);
        assert_eq!(site.asked(), [format!("/pages/{name}?y=2&x=1")]);
        let crawl = site.run(&format!("get ROOT/pages/{name}?x=1&y=2 --offline"), 0).out;
        let stored = site.files(crawl.trim()).into_iter().find(|path| path.extension().is_some_and(|it| it == "json"));
        assert!(fs::read_to_string(stored.unwrap()).unwrap() == package(releases));
        assert!(site.run(&format!("cache show ROOT/pages/{name}?y=2&x=1"), 0).out == package(releases));
    }
    assert!(site.asked().is_empty());
    assert_eq!(site.run("cache count --host 127.0.0.1 --path /pages/s* --status 200 --spider get", 0).out, "2\n");
    assert_eq!(site.run("cache count --older-than 1h", 0).out, "0\n");
    assert_eq!(site.run("cache list --newer-than 1h", 0).out.lines().count(), 4);
    site.run("cache clear --path /pages/s*", 0);
    assert_eq!((site.run("cache count", 0).out.as_str(), site.files(".crawl-cache/bodies").len()), ("1\n", 1));
}

#[test]
fn failures_and_rejected_bodies_are_not_kept() {
    let site = Site::new();
    site.publish("/pages/busy", "<html>Busy</html>");
    site.publish("/pages/lines", &format!("{}\nbroken\n", package(1)));
    site.run("get ROOT/pages/busy ROOT/absent --cache", 1);
    site.run("get ROOT/pages/lines --line-delimited --cache", 3);
    assert_eq!(site.run("cache count", 0).out, "0\n");
    assert!(site.run("get ROOT/pages/busy --offline", 1).err.contains("the cache has no answer"));
}

#[test]
fn an_old_answer_is_revalidated_and_a_changed_one_becomes_history() {
    let mut site = Site::new();
    let asking =
        |site: &mut Site, version: Matcher| site.server.mock("GET", "/v").match_header("if-none-match", version);
    let whole =
        asking(&mut site, Matcher::Missing).with_header("etag", "\"1\"").with_body(package(1)).expect(1).create();
    let unchanged = asking(&mut site, "\"1\"".into()).with_status(304).expect(2).create();
    site.run("get ROOT/v --cache", 0);
    site.run("get ROOT/v --max-age 1h", 0);
    assert!(site.run("get ROOT/v --max-age 0s", 0).err.contains("1 release"));
    assert!(site.run("get ROOT/v --cache --update", 0).err.contains("1 unchanged"));
    whole.assert();
    unchanged.assert();
    unchanged.remove();

    asking(&mut site, "\"1\"".into()).with_body(package(2)).create();
    site.run("get ROOT/v --cache --update", 0);
    assert_eq!(site.run("cache show ROOT/v", 0).out, package(2));
    assert_eq!(["cache count", "cache count --history"].map(|words| site.run(words, 0).out), ["1\n", "2\n"]);
}

#[test]
fn a_mirrors_answer_is_not_the_publishers() {
    let mut site = Site::new();
    site.server.mock("GET", Matcher::Regex("^/mirror/".into())).with_body(package(2)).create();
    site.run("get ROOT/pages/a --cache --mirror ROOT/mirror", 0);
    site.run("get ROOT/pages/a --offline --mirror ROOT/mirror", 0);
    site.run("get ROOT/pages/a --offline", 1);
}

#[test]
fn a_damaged_locked_or_newer_cache_costs_only_a_warning() {
    let site = Site::new();
    let warning = |page: &str| {
        let said = site.run(&format!("get ROOT/pages/{page} --cache"), 0).err;
        assert_eq!(site.asked().len(), 1);
        said
    };
    assert!(!warning("a").contains("WARNING"));
    site.sql(DATABASE, "UPDATE responses SET body = CAST(replace(body, 'made', 'mad!') AS BLOB)");
    assert!(warning("a").contains("entry in the cache is damaged"));
    let lock = site.sql(DATABASE, "BEGIN EXCLUSIVE");
    assert!(warning("b").contains("locked"));
    drop(lock);
    site.sql(DATABASE, "PRAGMA user_version = 99");
    let before = fs::read(site.path(DATABASE)).unwrap();
    assert!(warning("a").contains("newer version"));
    assert_eq!(fs::read(site.path(DATABASE)).unwrap(), before);
    fs::write(site.path(DATABASE), "not a database, though long enough to be read as one").unwrap();
    assert!(warning("a").contains("remove that folder"));
}

#[test]
fn no_written_byte_holds_a_secret() {
    const SECRET: &str = "planted0secret0value";
    let mut site = Site::new();
    let echo = format!("/pages/a?api_key={SECRET}");
    site.publish("/pages/list", &format!(r#"["{echo}&n=2", "/moved?api_key={SECRET}", "/absent?api_key={SECRET}"]"#));
    let moved = site.server.mock("GET", Matcher::Regex("^/moved".into())).with_status(302);
    moved.with_header("location", "/cookie").create();
    let cookie = site.server.mock("GET", "/cookie").with_header("set-cookie", &format!("s={SECRET}"));
    cookie.with_header("link", &echo).with_body(package(1)).create();
    site.spider(
        "keyed",
        "credentials.TOKEN.from = 'the test'\nauth.headers.Authorization = 'Bearer {TOKEN}'
         [step.list]\nrequest.url = 'ROOT/pages/list'\nselect = { json = '/*', fields.link = '' }
         [step.data]\nrequest.url = '{link}'",
    );
    let with_password = site.server.url().replace("//", &format!("//user:{SECRET}@"));
    let mut printed = String::new();
    for (words, status) in [
        (format!("run keyed -a qs:api_key={SECRET} --set TOKEN={SECRET}-token --cache"), 3),
        (format!("get {with_password}/pages/b?password={SECRET}&monkey=1&password={SECRET} --cache"), 0),
        ("status keyed --json".to_owned(), 3),
        ("cache list --json".to_owned(), 0),
    ] {
        let ran = site.run(&format!("{words} -vvv --log-file log.txt"), status);
        printed += &(ran.out + &ran.err);
    }
    assert_eq!(site.asked().iter().filter(|asked| asked.contains(SECRET)).count(), 3);
    assert!(printed.contains("monkey=1&password=__OMIT__") && printed.contains("selects 3"), "{printed}");
    assert!(!printed.contains(SECRET), "{printed}");
    for path in site.files("") {
        let written = format!("{} {}", path.display(), String::from_utf8_lossy(&fs::read(&path).unwrap()));
        assert!(!written.contains(SECRET), "{}", path.display());
    }
    site.run("get ROOT/pages/b?monkey=1&password=other&password=other --offline", 0);
}

#[test]
fn one_call_gets_json_or_html_through_the_cache() {
    let site = Site::new();
    site.publish("/pages/page", "<h1>Made up</h1>");
    let mut crawler = crawl::Crawler::default();
    crawler.config.read_file(&site.path("settings.toml")).unwrap();
    crawler.config.set("cache.mode", "on").unwrap();
    crawler.config.set("cache.directory", site.path("cache").to_str().unwrap()).unwrap();
    let [data, page] = ["data", "page"].map(|name| format!("{}/pages/{name}", site.server.url()));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        assert!(crawler.get_json::<serde_json::Value>(&page).await.is_err());
        for _ in 0..2 {
            assert_eq!(crawler.get_json::<serde_json::Value>(&data).await.unwrap()["uri"], "made up");
            let heading = scraper::Selector::parse("h1").unwrap();
            assert_eq!(crawler.get_html(&page).await.unwrap().select(&heading).next().unwrap().inner_html(), "Made up");
        }
    });
    assert_eq!(site.asked(), ["/pages/data", "/pages/page", "/pages/page", "/pages/page"]);
}
