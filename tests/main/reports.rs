//! `crawl report`

use regex::Regex;
use serde_json::{Value, json};

use crate::site::{Site, package};

const HEAD: &str = "country = 'Freedonia'\npublisher = 'Made up'";

/// A page's words, without its markup.
fn words(page: &str) -> String {
    let text = Regex::new("(?s)<style>.*</style>|<[^>]*>").unwrap().replace_all(page, " ");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_shows(page: &str, phrases: &[&str]) {
    let words = words(page);
    phrases.iter().for_each(|phrase| assert!(words.contains(phrase), "no {phrase:?} in:\n{words}"));
}

fn release(ocid: &str, month: &str, buyer: &str) -> Value {
    json!({"ocid": ocid, "id": month, "date": format!("{month}-15T00:00:00Z"), "buyer": {"name": buyer}})
}

#[test]
fn it_shows_months_gaps_organizations_coverage_and_checks() {
    let site = Site::new();
    let mut awarded = release("x", "2020-05", "Roads");
    awarded["awards"] = json!([{"id": "1", "suppliers": [{"id": "s"}]}]);
    awarded["parties"] = json!([{"id": "s", "name": "Acme"}]);
    let others = [("x", "2020-01", "Roads"), ("y", "2020-01", "Roads"), ("z", "2020-02", "Health")];
    let releases: Vec<_> =
        others.map(|(ocid, month, buyer)| release(ocid, month, buyer)).into_iter().chain([awarded]).collect();
    site.serve("https://p.example/a", json!({"version": "1.1", "releases": releases}));
    let expected = [
        "get Complete",
        "Releases 4 Processes 3",
        "1 gap with no releases: 2020-03 to 2020-04",
        "2020 2 1 0 0 1 4",
        "Roads 2 Health 1",
        "Acme 1",
        "buyer/name 100% parties 25%",
        "in 4 of 4 entries",
    ];
    for (year, steps) in [(2020, "--steps check"), (2021, "")] {
        site.crawl(&format!("get https://p.example/a --crawl-time {year} {steps}")).exits(0);
        assert_shows(&site.run("report get").exits(0).stdout, &expected);
    }
}

#[test]
fn several_crawls_open_with_a_table_and_an_incomplete_one_gives_its_failures() {
    let site = Site::new();
    ["good", "gone"].iter().for_each(|name| site.one_page_spider(name, HEAD));
    site.serve("https://p.example/good", package(&["a"]));
    site.crawl("run good gone");
    let page = site.run("report").exits(3).stdout;
    assert_shows(
        &page,
        &["2 crawls Spider State", "gone Incomplete", "good Complete", "404", "https://p.example/gone"],
    );
}

#[test]
fn a_publishers_text_stays_text_and_the_page_loads_nothing() {
    let (site, markup) = (Site::new(), "<img src=x>");
    let mut odd = release(markup, "2020-01", markup);
    (odd[markup], odd["tag"]) = (json!(1), json!(markup));
    site.serve("https://p.example/a", json!({"version": "1.1", "releases": [odd]}));
    site.crawl("get https://p.example/a --steps check").exits(0);
    let page = site.run("report get").exits(0).stdout;
    assert!(page.matches("&lt;img src=x&gt;").count() >= 3, "{page}");
    assert_eq!(Regex::new(r"<(img|script|link)|url\(|@import").unwrap().find(&page), None);
}

#[test]
fn only_an_earlier_report_is_replaced_without_force() {
    let site = Site::new();
    site.run("report").exits(2).says("There are no crawls");
    site.write("data/old/20200101_000000/000/a.json", &package(&["a"]).to_string());
    site.write("page.html", "mine");
    site.run("report old --to page.html").exits(1).says("add --force");
    assert_eq!(site.read("page.html"), "mine");
    site.run("report old --to page.html --force").exits(0);
    site.run("report old --to page.html").exits(0);
    assert_shows(&site.read("page.html"), &["old No journal", "Releases 1"]);
}
