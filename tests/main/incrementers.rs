//! Incrementers, from the command line and in a Rust spider.

use std::process::Stdio;
use std::sync::Arc;

use crawl::middlewares::Route;
use crawl::model::{Ask, Description, Output, ParseError, Plan, PlanError, Response, Spider, Task, Tasks};
use crawl::spiders::blocks::get;
use serde_json::json;

use crate::site::{Site, package};

/// A site whose spider `ids` asks for `/VALUE`, and has a record at each of `hits`.
fn counted(incrementer: &str, hits: impl IntoIterator<Item: ToString>) -> Site {
    let (site, request) = (Site::new(), "request.url = 'https://p.example/{id}'");
    site.write("spiders/ids.toml", &format!("format.kind.keyed.key = 'id'\n[step.one]\n{request}\n{incrementer}"));
    hits.into_iter().for_each(|id| serve(&site, &id.to_string()));
    site
}

fn serve(site: &Site, id: &str) {
    site.serve(&format!("https://p.example/{id}"), json!({ "id": id }));
}

/// Runs the spider, and gives the paths that it asked for.
#[track_caller]
fn run(site: &Site, options: &str, status: i32) -> String {
    site.crawl(&format!("run ids {options}")).exits(status);
    let mut asked = site.asked();
    asked.dedup();
    asked.join(" ").replace("https://p.example/", "")
}

fn exported(site: &Site) -> usize {
    site.run("export ids --to -").stdout.lines().count()
}

#[test]
fn each_run_takes_new_values_until_the_end_and_then_starts_over() {
    let site = counted("increment.id.numeric = { from = 1, to = 5 }", [1, 3, 5]);
    assert_eq!(run(&site, "--max-iterations 1", 0), "1");
    assert_eq!(run(&site, "--max-iterations 1", 0), "2");
    site.crawl("run ids --max-iterations 2").exits(0).says("id: 3 to 4 (40.00% to 80.00%)");
    assert_eq!(run(&site, "--max-iterations 9", 0), "3 4 5");
    assert_eq!(run(&site, "--max-iterations 2", 0), "1 2");
    assert_eq!(run(&site, "--max-iterations 1 --reset", 0), "1");
    assert_eq!(run(&site, "--sample 1", 0), "1");
    assert_eq!(run(&site, "", 0), "2 3 4 5");
    assert_eq!(exported(&site), 3);
    assert!(!site.run("export ids --to -").stdout.contains("\"current\":false"));
}

#[test]
fn a_failed_value_is_asked_for_again_and_holds_up_no_other() {
    let site = counted("increment.id.alphanumeric.length = 4", ["0000", "0003"]);
    site.fail("https://p.example/0001", 500);
    assert_eq!(run(&site, "--max-iterations 2", 3), "0000 0001");
    assert_eq!(run(&site, "--max-iterations 2", 3), "0001 0002 0003");
    serve(&site, "0001");
    assert_eq!(run(&site, "--max-iterations 1", 0), "0001 0004");
    assert_eq!(run(&site, "--max-iterations 1", 0), "0005");
}

#[test]
fn a_killed_run_loses_no_record_and_the_next_repeats_only_what_was_in_flight() {
    let site = counted("increment.id.numeric = { from = 1, to = 300 }", 1..=300);
    let mut crawl = site.fetching("run ids").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while site.visit_count() < 40 && crawl.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    crawl.kill().unwrap();
    crawl.wait().unwrap();
    site.crawl("run ids").exits(0);
    assert!(site.visit_count() <= 316, "{}", site.visit_count());
    assert_eq!(exported(&site), 300);
}

#[test]
fn a_source_with_nothing_for_any_value_has_failed() {
    counted("increment.id.numeric.to = 2", [9]).crawl("run ids").exits(1).says("no data was found");
}

#[test]
fn a_walk_ends_after_its_misses_and_goes_on_from_its_last_hit() {
    let site = counted("increment.id.walk = { from = ['A09', 'B1'], misses = 2 }", ["A09", "A11", "A14"]);
    site.serve("https://p.example/A12", "[]");
    assert_eq!(run(&site, "", 0), "A09 A10 A11 A12 A13 B1 B2");
    assert_eq!(run(&site, "", 0), "A12 A13 B1 B2");
    serve(&site, "A13");
    assert_eq!(run(&site, "--max-iterations 1", 0), "A12 B1");
    assert_eq!(run(&site, "--max-iterations 1", 0), "A13 B2");
    assert_eq!(run(&site, "", 0), "A14 A15 A16 B1 B2");
}

#[test]
fn a_walk_can_be_rewound() {
    let site = counted("increment.id.walk = { from = '1', misses = 1, rewind = 2 }", 1..=4);
    assert_eq!(run(&site, "", 0), "1 2 3 4 5");
    assert_eq!(run(&site, "", 0), "3 4 5");
}

fn listed(links: &[&str]) -> Site {
    let site = counted("", ["a", "b", "c", "d"]);
    let spider = "format.kind.keyed.key = 'id'
        step.index = { request.url = 'https://p.example/index', select = { json = '/*', fields.link = '' } }
        step.one = { increment.links = 'list', request.url = '{link}' }";
    site.write("spiders/ids.toml", spider);
    site.serve("https://p.example/index", json!(links));
    site
}

#[test]
fn a_list_is_filled_once_and_visited_in_order() {
    let site = listed(&["c", "a", "c", "b"]);
    assert_eq!(run(&site, "--max-iterations 2", 0), "a c index");
    site.serve("https://p.example/index", json!(["d", "a", "b", "c"]));
    assert_eq!(run(&site, "--max-iterations 2", 0), "b");
    assert_eq!(run(&site, "--max-iterations 1", 0), "c");
    assert_eq!(run(&site, "--reset", 0), "a b c d index");
    assert_eq!(run(&site, "--dry-run", 0), "d index");
}

#[test]
fn a_list_whose_filling_failed_is_filled_again_and_takes_no_local_file() {
    let site = listed(&["a", "file:///made-up.json", "b"]);
    assert_eq!(run(&site, "--max-iterations 1", 3), "a index");
    site.serve("https://p.example/index", json!(["a", "b"]));
    assert_eq!(run(&site, "--max-iterations 1", 0), "b index");
}

#[test]
fn a_host_that_a_list_names_gets_no_credentials() {
    let site = listed(&["a", "https://other.example/b", "c"]);
    let auth = "credentials.TOKEN.from = 'here'\nauth.headers.Authorization = '{TOKEN}'\n";
    site.write("spiders/ids.toml", &format!("{auth}{}", site.read("spiders/ids.toml")));
    for options in ["--max-iterations 1", ""] {
        site.visits();
        crate::site::Ran::of(site.fetching(&format!("run ids {options}")).env("TOKEN", "made-up")).exits(0);
    }
    let mut told: Vec<_> =
        site.visits().into_iter().map(|it| (it.url, it.headers.contains_key("authorization"))).collect();
    told.sort();
    assert_eq!(told, [("https://other.example/b".into(), false), ("https://p.example/c".into(), true)]);
}

#[test]
fn mistakes_name_their_line_and_options_need_an_incrementer() {
    for (incrementer, message) in [
        ("increment.id.numeric = { from = 2, to = 1 }", "ids.toml:4: the incrementer id: from (2) is after to (1)"),
        ("increment.id.numerc = {}", "ids.toml:4: unknown choice"),
        ("increment.id = 'list'", "ids.toml:4: a list is filled by"),
        ("increment.other.numeric.to = 1\neach.value.id = [1]", "ids.toml:4: a step with increment"),
    ] {
        counted(incrementer, [1]).crawl("run ids").exits(2).says(message);
    }
    counted("each.value.id = [1]", [1]).crawl("run ids --reset").exits(2).says("has no incrementer");
}

struct Numbers(Description);

impl Spider for Numbers {
    type Step = ();

    fn description(&self) -> &Description {
        &self.0
    }

    fn start<'a>(&'a self, _: &'a Plan) -> Result<Tasks<'a, ()>, PlanError> {
        Ok(Box::new(std::iter::empty()))
    }

    fn ask(&self, _: &Plan, ask: Ask<'_>) -> Result<Task<()>, PlanError> {
        let Ask::Value { incrementer, value } = ask else { unreachable!() };
        Ok(get(&format!("https://p.example/{incrementer}{value}"))?.then(()))
    }

    fn parse(&self, (): (), response: &Response, out: &mut Output<'_, ()>) -> Result<(), ParseError> {
        out.file(response.file());
        Ok(())
    }
}

#[test]
fn a_rust_spiders_incrementers_each_have_a_position() {
    let site = Site::new();
    site.serve("https://p.example/a1", package(&["one"]));
    let about =
        "name = 'numbers'\nincrementers = { a.numeric.to = 9, b.alphanumeric = { length = 1, alphabet = 'XY' } }";
    let spider = Arc::new(Numbers(toml::from_str(about).unwrap()));
    let mut config = crawl::Config::default();
    config.set("paths.output", site.folder.path().join("data").to_str().unwrap()).unwrap();
    let crawler = crawl::Crawler::new(config, Route::Mirror(site.mirror().parse().unwrap()));
    let mut options = crawl::Options::default();
    options.portion.max_iterations = 1.try_into().ok();
    for expected in ["a0 bX", "a1 bY", "a2 bX"] {
        let summary = tokio::runtime::Runtime::new().unwrap().block_on(crawler.run(spider.clone(), &options)).unwrap();
        assert!(summary.complete);
        assert_eq!(site.asked().join(" ").replace("https://p.example/", ""), expected);
    }
    assert_eq!(site.stored(), ["one"]);
}
