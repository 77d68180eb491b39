//! `--record`, and replaying what it saves.

use serde_json::{Value, json};

use crate::site::{Site, linked, package, package_of};

fn urls(site: &Site, har: &str) -> Vec<String> {
    let har: Value = serde_json::from_str(&site.read(har)).unwrap();
    har["log"]["entries"].as_array().unwrap().iter().map(|one| one["request"]["url"].as_str().unwrap().into()).collect()
}

#[test]
fn a_replay_stores_the_same_without_the_secrets_of_the_url_or_of_its_links() {
    let site = Site::new();
    let first = "https://p.example/a?api_key=k3y";
    site.redirect(first, "/b?api_key=k3y");
    site.serve("https://p.example/b?api_key=k3y", linked(&["1"], "https://p.example/c?access_token=t0ken%2B"));
    site.serve("https://p.example/c?access_token=t0ken%2B", package(&["2"]));
    site.crawl("get https://me:pa55word@p.example/a?api_key=k3y --follow /links/next --record out/x.har").exits(0);
    let har = site.read("out/x.har");
    for secret in ["k3y", "t0ken", "pa55word", "bWU6cGE1NXdvcmQ", "127.0.0.1", "robots"] {
        assert!(!har.contains(secret), "{secret} in {har}");
    }
    site.visits();
    site.run("get https://p.example/a --follow /links/next --replay out/x.har").exits(0);
    assert_eq!((site.stored(), site.visit_count()), (["1", "1", "2", "2"].map(String::from).into(), 0));
}

#[test]
fn credentials_tokens_and_cookies_are_masked_wherever_they_turn_up() {
    let (mut server, site) = (mockito::Server::new(), Site::new());
    let (secret, token) = ("a/b+c", "made-up/token-0123456789");
    let answer = json!({"data": {"jwt": token}}).to_string().replace('/', "\\/");
    server.mock("POST", "/token").with_header("set-cookie", "session=c00kie").with_body(answer).create();
    let mut data = package(&["1"]);
    data["echo"] = json!([secret, token]);
    server.mock("GET", "/data").match_header("authorization", token).with_body(data.to_string()).create();
    let root = server.url();
    let spider = format!(
        "credentials.KEY.from = 'x'\nsettings.politeness.robots = 'off'\nstep.data.request.url = '{root}/data'
        auth.token = {{ url = '{root}/token', json.who = '{{KEY}}', at = '/data/jwt', renew_after = '1h', attempts = 1 }}"
    );
    site.write("spiders/own.toml", &spider);
    site.run(&format!("run own --set KEY={secret} --record spiders/own.har")).exits(0).says("now expects 1 release");
    let har = site.read("spiders/own.har");
    assert!(["b+c", "0123456789", "c00kie"].iter().all(|secret| !har.contains(secret)), "{har}");
    drop(server);
    site.run("test own").exits(0);
    site.run(&format!("test own --set KEY={secret}")).exits(0);
}

#[test]
fn a_resumed_crawl_adds_to_its_recording_though_a_kill_cut_that_short() {
    let site = Site::new();
    site.serve("https://p.example/1", linked(&["1"], "/2"));
    let command = "get https://p.example/1 --follow /links/next --record x.har";
    site.crawl(command).exits(3).says("--record x.har");
    site.write("x.har", &site.read("x.har").replace("\n]}}", "\n,{\"startedDa"));
    site.serve("https://p.example/2", package(&["2"]));
    site.crawl(&format!("{command} --resume")).exits(0);
    assert_eq!(urls(&site, "x.har"), [1, 2, 2].map(|page| format!("https://p.example/{page}")));
}

#[test]
fn a_sample_records_the_whole_of_a_large_answer_even_with_the_cache_on() {
    let site = Site::new();
    site.serve("https://p.example/big", package_of(20_000));
    site.crawl("get https://p.example/big --cache --dry-run").exits(0);
    site.crawl("get https://p.example/big --resize --sample 1 --set cache.mode=on --record x.har").exits(0);
    site.run("get https://p.example/big --replay x.har").exits(0).says("20,000 releases");
}

#[test]
fn a_mistake_leaves_the_file_as_it_was() {
    let site = Site::new();
    site.write("x.har", "earlier");
    site.crawl("run nobody --record x.har").exits(2);
    site.crawl("get https://p.example/ --record notes.txt").exits(2).says("must end in .har");
    site.crawl("get https://p.example/ --record x.har/y.har").exits(1).says("can't record in x.har/y.har");
    assert_eq!((site.read("x.har"), site.visit_count()), ("earlier".to_owned(), 0));
}
