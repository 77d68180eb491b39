//! `crawl export`, and `--export`, from the command line.

use std::fs;
use std::io::Read;

use serde_json::{Value, json};

use crate::site::{Site, linked, package};

const FIRST: &str = "https://p.example/1";
const SECOND: &str = "https://p.example/2";
const GET: &str = "get https://p.example/1 --follow /links/next";

fn crawled(releases: &Value) -> Site {
    let site = Site::new();
    site.serve(FIRST, json!({"version": "1.1", "releases": releases}));
    site.crawl(GET).exits(0);
    site
}

fn values(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| line.parse().unwrap()).collect()
}

/// What is in the test's folder, hidden things too.
fn listing(site: &Site) -> Vec<String> {
    let entries = fs::read_dir(site.folder.path()).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn exact_repeats_are_dropped_whatever_their_layout_and_other_releases_of_one_id_stay() {
    let site = Site::new();
    site.serve(FIRST, format!(r#"{{"releases":[{{"id":"a","n":1.50}}],"links":{{"next":"{SECOND}"}}}}"#));
    site.serve(SECOND, "{\"releases\": [{\n  \"id\": \"a\",\n  \"n\": 1.50\n}, {\"id\": \"a\", \"n\": 2}]}");
    site.crawl(GET).exits(0).says("crawl export data/get/");
    let lines = "{\"id\":\"a\",\"n\":1.50}\n{\"id\":\"a\",\"n\":2}\n";
    let ran = site.run("export get --to -").exits(0).says("2 releases to standard output; left out 1 exact repeat");
    assert_eq!(ran.stdout, lines);

    site.run("export get --to out.jsonl.gz").exits(0);
    let (file, mut unzipped) = (fs::File::open(site.folder.path().join("out.jsonl.gz")).unwrap(), String::new());
    flate2::read::MultiGzDecoder::new(file).read_to_string(&mut unzipped).unwrap();
    assert_eq!(unzipped, lines);
}

#[test]
fn files_of_any_size_come_out_whole_and_nulls_are_no_loss() {
    let (site, filler) = (Site::new(), "x".repeat(300_000));
    for page in 1..=6 {
        let title = if page == 3 { "" } else { &filler };
        let releases = (0..8).map(|index| json!({"id": page * 8 + index, "title": title}));
        let releases: Vec<_> = releases.chain([Value::Null]).collect();
        let next = format!("https://p.example/{}", page + 1);
        site.serve(&format!("https://p.example/{page}"), json!({"releases": releases, "links": {"next": next}}));
    }
    site.serve("https://p.example/7", package(&[]));
    site.crawl(GET).exits(0);
    let ran = site.run("export get --to -").exits(0);
    let mut ids: Vec<_> = values(&ran.stdout).iter().map(|release| release["id"].as_u64().unwrap()).collect();
    assert!(ids.chunks(8).all(|page| page.is_sorted()));
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(8..56));
}

#[test]
fn dates_trim_the_releases_that_are_compiled() {
    let release = |ocid, year| json!({"ocid": ocid, "id": year, "date": format!("{year}-06-01T00:00:00Z"), "tender": {"title": year}});
    let site =
        crawled(&json!([release("x", "2021"), release("x", "2020"), release("x", "2022"), release("y", "2022")]));
    let ran = site.run("export get --to - --compile --until-date 2021").exits(0).says("2 entries outside the dates");
    let [process] = &values(&ran.stdout)[..] else { panic!("{ran:?}") };
    assert_eq!((&process["tag"], &process["tender"]["title"]), (&json!(["compiled"]), &json!("2021")));
    site.run("export get --to - --from-date 2022 --until-date 2021").exits(2).says("is after");
}

#[test]
fn spreadsheets_come_back_through_unflatten_even_if_ids_are_shared_or_missing() {
    let releases = r#"[
        {"ocid": "x", "id": "007", "tag": ["tender", "award"], "language": "Año, \"b\"\nc", "extra": {"a": ["b", "c"]},
         "tender": {"hasEnquiries": false, "value": {"amount": 12345678901234567890.25}},
         "awards": [{"id": "1", "items": [{"id": "i", "quantity": 0.5}]}, {"id": "1", "items": [{"id": "i"}]}]},
        {"ocid": "x", "id": "007", "awards": [{"title": "No id", "suppliers": [{"name": "A"}, {"name": "B"}]}, {"id": "1"}]},
        {"ocid": "y", "parties": [{"id": "p", "roles": ["a;b", "c"]}]}
    ]"#;
    let site = Site::new();
    site.serve(FIRST, format!(r#"{{"releases": {releases}}}"#));
    site.crawl(GET).exits(0);
    for target in ["out.csv", "out.xlsx"] {
        site.run(&format!("export get --to {target}")).exits(0).says("3 releases").says("in 5 tables");
        let back = site.run(&format!("unflatten {target}")).exits(0).says("12345678901234567890.25");
        assert_eq!(back.stdout.parse::<Value>().unwrap()["releases"], releases.parse::<Value>().unwrap(), "{target}");
    }
}

#[test]
fn tables_join_by_ids_alone_where_those_are_enough() {
    let site =
        crawled(&json!([{"id": "1", "ocid": "x", "awards": [{"title": "A", "id": "a"}]}, {"id": "1", "ocid": "y"}]));
    site.run("export get --to out.csv").exits(0);
    assert_eq!(site.read("out.csv/releases.csv"), "ocid,id\nx,1\ny,1\n");
    assert_eq!(site.read("out.csv/awards.csv"), "ocid,id,awards/0/id,awards/0/title\nx,1,a,A\n");
}

#[test]
fn an_incomplete_crawl_is_exported_and_says_so() {
    let site = Site::new();
    site.serve(FIRST, linked(&["a"], SECOND));
    site.crawl(&format!("{GET} --export early.jsonl")).exits(3).says("1 release to early.jsonl");
    let ran = site.run("export get --to -").exits(3).says("the crawl is incomplete");
    assert_eq!(ran.stdout, site.read("early.jsonl"));

    site.serve(SECOND, package(&["b"]));
    site.crawl(&format!("{GET} --resume")).exits(0);
    assert_eq!(values(&site.read("early.jsonl")).len(), 2);
}

#[test]
fn a_file_that_has_changed_since_it_was_stored_is_named_and_left_out() {
    let site = crawled(&json!([{"id": "a"}]));
    fs::write(&site.data_files()[0], package(&["b"]).to_string()).unwrap();
    assert_eq!(site.run("export get --to -").exits(3).says("1.json: left out, because it has changed").stdout, "");
}

#[test]
fn only_an_unchanged_export_is_replaced_without_force() {
    let site = crawled(&json!([{"id": "a"}]));
    for (target, file) in [("a.jsonl", "a.jsonl"), ("a.sqlite", "a.sqlite"), ("a.csv", "a.csv/releases.csv")] {
        let export = format!("export get --to {target}");
        site.run(&export).exits(0);
        site.run(&export).exits(0);
        site.write(file, "mine");
        site.run(&export).exits(1).says("add --force");
        site.crawl(&format!("{GET} --export {target}")).exits(1).says("add --force");
        assert_eq!(site.read(file), "mine");
        site.run(&format!("{export} --force")).exits(0);
        assert_ne!(fs::read(site.folder.path().join(file)).unwrap(), b"mine");
    }
    site.write("a.csv/notes.txt", "mine");
    site.run("export get --to a.csv --force").exits(1).says("notes.txt");
    assert_eq!(listing(&site), ["a.csv", "a.jsonl", "a.sqlite", "data"]);
}

#[test]
fn a_bad_target_is_refused_before_any_work_and_its_password_is_not_shown() {
    let site = Site::new();
    for target in ["out.json", "mysql://me:secret@127.0.0.1/a.db", "postgresql://me:secret@127.0.0.1:port/a"] {
        for ran in [site.run(&format!("export get --to {target}")), site.crawl(&format!("{GET} --export {target}"))] {
            assert!(!ran.exits(2).stderr.contains("secret"));
        }
    }
    assert_eq!((site.visit_count(), listing(&site)), (0, vec![]));
}

#[test]
fn several_spiders_need_a_target_each() {
    let site = Site::new();
    for name in ["one", "two"] {
        site.one_page_spider(name, "country = 'Freedonia'\npublisher = 'Made up'");
        site.serve(&format!("https://p.example/{name}"), package(&[name]));
    }
    site.crawl("run one two --export all.jsonl").exits(2).says("{spider}");
    site.crawl("run one two --export out/{spider}.jsonl").exits(0);
    assert_eq!(
        ["one", "two"].map(|name| values(&site.read(&format!("out/{name}.jsonl")))[0]["id"].clone()),
        ["one", "two"]
    );
}
