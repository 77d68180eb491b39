//! Plain files: their names and folders, fallbacks and checksums, and the spiders that fetch them in bulk.

use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::site::Site;

/// A site that lists these entries, each of which gives the request's values `id` and `extra`.
fn listing(entries: Value, request: &str) -> Site {
    let site = Site::new();
    site.plain_spider(&format!(
        "[step.list]\nrequest.url = 'https://p.example/list'
         select = {{ json = '/*', fields = {{ id = '/0', extra = '/1' }} }}
         [step.file.request]\nurl = 'https://p.example/{{id}}'\n{request}"
    ));
    site.serve("https://p.example/list", &entries);
    for id in entries.as_array().unwrap().iter().map(|entry| entry[0].as_str().unwrap()) {
        site.serve(&format!("https://p.example/{}", id.replace(' ', "%20")), id);
    }
    site
}

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

#[test]
fn a_file_has_the_name_that_a_browser_would_give_it() {
    let site = listing(json!([["Annual report.pdf"]]), "");
    site.crawl("run own").exits(0);
    assert_eq!(site.plain_names(), ["Annual report.pdf"]);
    site.run("status own --verify").exits(0);
}

#[test]
fn a_scraped_name_stays_in_its_folder_and_overwrites_nothing() {
    let entries = json!([["1", "../../up"], ["2", ".crawl-journal"], ["3", "twice"], ["4", "twice"]]);
    let site = listing(entries, "folder = 'in/{extra}'\nname = '{extra}.pdf'");
    site.crawl("run own --concurrency 1").exits(0);
    let names = site.plain_names();
    assert_eq!(names[..2], ["in/_.._.._up/_.._.._up.pdf", "in/_.crawl-journal/_.crawl-journal.pdf"]);
    assert!(names.len() == 4 && names[2].starts_with("in/twice/twice-") && names[3] == "in/twice/twice.pdf");
}

#[test]
fn a_file_and_a_folder_of_one_name_are_both_kept() {
    let site = listing(json!([["b", "a"], ["c", "a/b"], ["d", "../x/y"], ["x", "../"]]), "folder = '{extra:path}'");
    site.crawl("run own --concurrency 1").exits(0);
    let mut texts: Vec<_> = site.plain_files().into_values().collect();
    texts.sort();
    assert_eq!(texts, ["b", "c", "d", "x"]);
    site.run("status own --verify").exits(0);
}

#[test]
fn files_fan_out_by_their_names_or_evenly() {
    let site = listing(json!([["12345.txt"], ["7.txt"]]), "fan_out.name = 3");
    site.crawl("run own").exits(0);
    assert_eq!(site.plain_names(), ["0/0/7/7.txt", "1/2/3/12345.txt"]);

    let site = listing((0..8).map(|number| json!([format!("same-{number}")])).collect(), "fan_out.hash = 1");
    site.crawl("run own").exits(0);
    let mut folders: Vec<_> = site.plain_names().iter().map(|name| name[..3].to_owned()).collect();
    folders.dedup();
    assert!(folders.len() > 5 && folders.iter().all(|folder| folder.ends_with('/')), "{folders:?}");
}

#[test]
fn a_missing_or_failing_or_damaged_file_comes_from_its_fallback() {
    let entries = ["absent", "busy", "damaged", "nowhere"].map(|id| json!([id, sha256("copy")]));
    let site = listing(json!(entries), "fallbacks = ['old/{id}', 'https://q.example/{id}']\nchecksum = '{extra}'");
    [("absent", 404), ("busy", 503), ("nowhere", 404)]
        .iter()
        .for_each(|(id, status)| site.fail(&format!("https://p.example/{id}"), *status));
    ["absent", "busy", "damaged"].iter().for_each(|id| site.serve(&format!("https://q.example/{id}"), "copy"));
    site.crawl("run own").exits(3).says("https://p.example/nowhere: HTTP 404");
    assert_eq!(site.plain_names(), ["absent", "busy", "damaged"]);
    assert!(site.plain_files().values().all(|text| text == "copy"));
}

#[test]
fn a_file_of_any_size_is_stored_only_if_its_checksum_is_right() {
    for text in ["small".to_owned(), "large".repeat(600_000)] {
        let entries = json!([["good", sha256(&text)], ["bad", sha256(&text)], ["unsummed", null]]);
        let site = listing(entries, "checksum = '{extra}'");
        site.serve("https://p.example/good", &text);
        site.serve("https://p.example/bad", text.to_uppercase());
        let ran = site.crawl("run own --set retry.max_attempts=2").exits(3);
        ran.says(&format!("but the source states {}", sha256(&text))).says("1 of 3 entries have no checksum");
        assert_eq!(site.plain_names(), ["good", "unsummed"]);

        site.serve("https://p.example/bad", &text);
        site.crawl("run own --resume").exits(0);
        assert!(["good", "bad"].iter().all(|name| site.plain_files()[*name] == text));
        site.run("status own --verify").exits(0);
    }
}

#[test]
fn a_web_page_in_place_of_a_document_is_a_failure_and_an_expected_absence_is_not() {
    let site = listing(json!([["a.pdf"], ["b.pdf"], ["c.html"]]), "expected = [404]");
    site.fail("https://p.example/b.pdf", 404);
    site.serve("https://p.example/c.html", "<html>A page");
    site.crawl("run own").exits(0);
    site.serve("https://p.example/a.pdf", "\n<!DOCTYPE html><p>Please log in");
    site.crawl("run own").exits(3).says("expected a .pdf file, but it is a web page");
}

#[test]
fn an_update_replaces_only_the_files_that_changed() {
    let site = listing(json!([["a.txt"], ["b.txt"]]), "folder = 'in'");
    site.crawl("run own").exits(0);
    site.serve("https://p.example/b.txt", "new");
    site.visits();
    site.crawl("run own --update").exits(0);
    assert_eq!(site.visits().iter().filter(|visit| visit.status == 200).count(), 1);
    assert_eq!(site.plain_files().into_values().collect::<Vec<_>>(), ["a.txt", "new"]);
}

#[test]
fn an_entry_makes_files_of_its_own_text_beside_its_download_and_its_listing() {
    let site = listing(json!([["a", "say \"hi\""]]), "");
    let more = "[step.list]\nstore = true\nwrite.'notes/{id}.json' = '{\"note\": \"{extra}\"}'";
    site.write("spiders/own.toml", &site.read("spiders/own.toml").replace("[step.list]", more));
    site.crawl("run own").exits(0);
    assert_eq!(site.plain_names(), ["a", "list", "notes/a.json"]);
    assert_eq!(site.plain_files()["notes/a.json"], r#"{"note": "say \"hi\""}"#);

    site.serve("https://p.example/list", json!([["new", ""], ["a", "moved down"]]));
    site.serve("https://p.example/new", "");
    site.crawl("run own --update").exits(0);
    assert_eq!(site.plain_names(), ["a", "list", "new", "notes/a.json", "notes/new.json"]);
}

#[test]
fn the_example_of_an_index_of_pdfs_runs() {
    let (site, examples) = (Site::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/examples"));
    for name in ["council_minutes.toml", "council_minutes.har"] {
        site.write(&format!("examples/{name}"), &fs::read_to_string(format!("{examples}/{name}")).unwrap());
    }
    let spider = site.read("examples/council_minutes.toml");
    site.run(spider.lines().find_map(|line| line.strip_prefix("#   crawl ")).unwrap()).exits(0);
    let names =
        ["2025/2025-12-09 Finance_Audit.pdf", "2026/2026-01-13 Planning.pdf", "2026/2026-02-10 Full council.pdf"];
    assert_eq!(site.plain_names(), names);
}

#[test]
fn wikimedia_states_the_size_first_and_a_sample_takes_the_smallest_file() {
    let site = Site::new();
    site.write("w.har", include_str!("../fixtures/transcripts/wikimedia.har"));
    let command = "run wikimedia -a language=roa-tara -a site=wiki --replay w.har";
    site.run(&format!("{command} --sample 1")).exits(0);
    assert_eq!(site.plain_names(), ["roa_tarawiki/roa_tarawiki-20260801-stub-articles.xml.gz"]);
    site.run(command).exits(0).says("roa_tarawiki of 20260801: 3 files, 192 B");
    site.run(&format!("{command} -a job=articledump")).exits(1).says("Did you mean articlesdump?");
}

#[test]
fn wikimedia_asks_for_the_operators_contact_before_any_request() {
    let site = Site::new();
    site.run(&format!("run wikimedia -a mirror={}", site.mirror())).exits(2).says("http.contact");
    assert_eq!(site.visit_count(), 0);
}
