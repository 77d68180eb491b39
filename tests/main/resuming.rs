//! `--resume` and `status --verify`: after any stop, the data is that of an unbroken crawl.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use crate::site::{Ran, Site, files_under, linked, package};

const CHAIN: &str = "get https://example.com/1 --follow /links/next";

fn chain(site: &Site) {
    site.serve("https://example.com/1", linked(&["a"], "/2"));
    site.serve("https://example.com/2", linked(&["b"], "/3"));
    site.serve("https://example.com/3", package(&["c"]));
}

/// A listing of details, which all have one name, so that their files' names depend on the order of arrival.
fn listing(site: &Site, count: usize) -> Vec<String> {
    let spider = "[step.list]\nrequest.url = 'https://example.com/list'\nselect = { json = '/*', fields.id = '' }\n\
                  [step.detail]\nrequest.url = 'https://example.com/{id}/release'";
    site.write("spiders/own.toml", spider);
    let ids: Vec<_> = (0..count).map(|number| format!("{number:03}")).collect();
    site.serve("https://example.com/list", json!(ids));
    ids.iter().for_each(|id| site.serve(&format!("https://example.com/{id}/release"), package(&[id])));
    ids
}

#[test]
fn resume_asks_only_for_what_failed_and_what_lies_behind_it() {
    let site = Site::new();
    chain(&site);
    site.fail("https://example.com/2", 404);
    site.crawl(CHAIN).exits(3);
    chain(&site);
    site.visits();
    site.crawl(&format!("{CHAIN} --resume")).exits(0);
    assert_eq!(site.asked(), ["https://example.com/2", "https://example.com/3"]);
    assert_eq!(site.stored(), ["a", "b", "c"]);
}

#[test]
fn the_command_that_status_prints_carries_the_crawl_on() {
    let site = Site::new();
    chain(&site);
    site.fail("https://example.com/3", 404);
    site.crawl(&format!("{CHAIN} --output elsewhere")).exits(3);
    chain(&site);
    let command = site.status("get --output elsewhere")["resume_command"].as_str().unwrap().replace('\'', "");
    site.run(command.strip_prefix("crawl ").unwrap()).exits(0);
    assert_eq!(site.status("elsewhere/get")["entries"], 3);
}

#[test]
fn resume_refuses_other_dates_and_takes_missing_ones_from_the_crawl() {
    let site = Site::new();
    site.write("spiders/own.toml", "dates = { by = 'year', first = 2000 }\n[step.a]\neach.period = 'year'\nrequest.url = 'https://example.com/{year}'");
    site.crawl("run own --from-date 2020 --until-date 2020").exits(1);
    site.crawl("run own --from-date 2019 --until-date 2020 --resume").exits(2).says("other dates");
    site.serve("https://example.com/2020", package(&["a"]));
    site.crawl("run own --resume").exits(0);
    assert_eq!(site.asked(), ["https://example.com/2020"; 2]);
}

#[test]
fn kills_at_any_moment_end_with_each_release_stored_once() {
    for seed in 0..3 {
        let (site, mut random) = (Site::new(), fastrand::Rng::with_seed(seed));
        let ids = listing(&site, 60);
        for _ in 0..5 {
            let moment = site.visit_count() + random.usize(0..14);
            let mut command = site.fetching("run own --resume --crawl-time 2020");
            let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            while site.visit_count() < moment && child.try_wait().unwrap().is_none() {
                std::thread::sleep(Duration::from_micros(200));
            }
            std::thread::sleep(Duration::from_micros(random.u64(0..4000)));
            child.kill().unwrap();
            child.wait().unwrap();
            assert!(site.stored().iter().all(|id| ids.contains(id)), "seed {seed}");
        }
        site.crawl("run own --resume --crawl-time 2020").exits(0);
        assert_eq!(site.stored(), ids, "seed {seed}");
        let leftovers =
            files_under(site.folder.path()).into_iter().filter(|path| path.to_str().unwrap().contains(".scratch"));
        assert_eq!(leftovers.count(), 0, "seed {seed}");
    }
}

#[test]
fn verify_marks_damaged_and_missing_files_and_resume_fetches_only_those() {
    let site = Site::new();
    chain(&site);
    site.crawl(CHAIN).exits(0);
    site.run("status get --verify").exits(0);
    let files = site.data_files();
    fs::write(&files[0], fs::read_to_string(&files[0]).unwrap().replace("ocds", "OCDS")).unwrap();
    fs::remove_file(&files[1]).unwrap();
    site.run("status get").exits(0);
    site.run("status get --verify").exits(3).says("damaged").says("missing");
    site.visits();
    site.crawl(&format!("{CHAIN} --resume")).exits(0);
    assert_eq!((site.asked().len(), site.stored().len()), (2, 3));
    site.run("status get --verify").exits(0);
}

#[test]
fn resume_after_a_power_cut_finds_lost_files_and_those_that_the_journal_forgot() {
    let site = Site::new();
    chain(&site);
    site.crawl(CHAIN).exits(0);
    let directory = site.folder.path().join(site.status("get")["directory"].as_str().unwrap());
    rusqlite::Connection::open(directory.join(".crawl-journal"))
        .unwrap()
        .execute("UPDATE runs SET ending = NULL", [])
        .unwrap();
    fs::write(&site.data_files()[0], "").unwrap();
    let forgotten = directory.join(crawl::model::layout::data_path("forgotten.json"));
    fs::create_dir_all(forgotten.parent().unwrap()).unwrap();
    fs::write(forgotten, package(&["b"]).to_string()).unwrap();
    site.run("status get").exits(3);
    site.crawl(&format!("{CHAIN} --resume")).exits(0);
    assert_eq!(site.stored(), ["a", "b", "c"]);
}

#[test]
fn a_locked_directory_is_refused_and_its_status_can_be_read() {
    let site = Site::new();
    chain(&site);
    site.crawl(&format!("{CHAIN} --crawl-time 2020")).exits(0);
    let lock = fs::File::open(site.folder.path().join("data/get/20200101_000000/.crawl-lock")).unwrap();
    lock.lock().unwrap();
    site.crawl(&format!("{CHAIN} --crawl-time 2020")).exits(1).says("locked");
    assert_eq!(site.status("get")["running"], true);
}

#[test]
fn a_stale_link_is_asked_for_again_from_its_listing() {
    let site = Site::new();
    let spider = "[step.list]\nrequest.url = 'https://example.com/list'\nselect = { json = '/*', fields.link = '' }\n\
                  [step.file]\nrequest.url = '{link}'";
    site.write("spiders/own.toml", spider);
    site.serve("https://example.com/list", json!(["/file?access_token=expired"]));
    site.crawl("run own").exits(1);
    site.serve("https://example.com/list", json!(["/file?access_token=fresh"]));
    site.serve("https://example.com/file?access_token=fresh", package(&["a"]));
    site.crawl("run own --resume").exits(0);
    assert_eq!(site.stored(), ["a"]);
}

#[test]
fn a_large_download_continues_from_where_it_broke() {
    let ids: Vec<_> = (0..60_000).map(|number| number.to_string()).collect();
    let body = package(&ids.iter().map(String::as_str).collect::<Vec<_>>()).to_string().into_bytes();
    let (cut, size) = (body.len() - 100_000, body.len());
    let url = crate::network::raw_server(move |head| match head.contains(&format!("range: bytes={cut}-")) {
        true if head.contains("if-range: \"v1\"") => {
            let head = format!(
                "HTTP/1.1 206 Partial\r\nContent-Range: bytes {cut}-{}/{size}\r\nContent-Length: 100000\r\n\r\n",
                size - 1
            );
            [head.as_bytes(), &body[cut..]].concat()
        }
        _ => [format!("HTTP/1.1 200 OK\r\nETag: \"v1\"\r\nContent-Length: {size}\r\n\r\n").as_bytes(), &body[..cut]]
            .concat(),
    });
    let site = Site::new();
    Ran::of(&mut site.command(&format!("get {url}/big -s politeness.robots=off -s retry.backoff=1ms --no-throttle")))
        .exits(0);
    assert_eq!(site.stored().len(), ids.len());
}

#[test]
fn a_chain_is_not_resumed_without_its_next_links() {
    let site = Site::new();
    site.serve("https://p.example/1", linked(&["a"], "/2"));
    site.crawl("get https://p.example/1 --follow /links/next").exits(3);
    site.serve("https://p.example/2", linked(&["b"], "/3"));
    site.serve("https://p.example/3", package(&["c"]));
    site.crawl("get https://p.example/1 --resume").exits(2).says("--follow /links/next");
    site.crawl("get https://p.example/1 --follow /links/next --resume").exits(0);
    assert_eq!(site.stored(), ["a", "b", "c"]);
}
