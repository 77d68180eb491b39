//! `crawl new`, `test` and `spotcheck`.

use std::sync::Arc;

use crawl::middlewares::{Recording, Route};
use crawl::spiders::Registry;
use crawl::{Config, Crawler, Options};
use serde_json::json;

use crate::site::{Site, package};

#[path = "../../src/authoring/templates/spider.rs"]
mod template;

fn edit(site: &Site, path: &str, old: &str, new: &str) {
    let text = site.read(path);
    assert!(text.contains(old), "no {old} in {text}");
    site.write(path, &text.replace(old, new));
}

#[test]
fn a_new_spider_passes_its_test_at_once_and_keeps_nothing() {
    let site = Site::new();
    site.run("new own").exits(0);
    site.run("test").exits(0).says("own: passed, with 3 releases");
    assert!(!site.folder.path().join("data").exists());
}

#[test]
fn new_never_overwrites_a_file_or_hides_a_spider() {
    let site = Site::new();
    site.write("spiders/own.har", "mine");
    site.one_page_spider("country/deep", "");
    site.run("new own").exits(2).says("spiders/own.har exists");
    site.run("new deep").exits(2).says("spiders/country/deep.toml exists");
    site.run("new ghana").exits(2).says("extends");
    site.run("new ../own").exits(2).says("small letters");
    assert_eq!(
        (site.read("spiders/own.har"), site.folder.path().join("spiders/own.toml").exists()),
        ("mine".into(), false)
    );
}

#[test]
fn the_rust_template_stores_what_its_recording_expects() {
    let site = Site::new();
    site.run("new own --rust").exits(0).says("cd own && cargo test");
    assert_eq!(site.read("own/src/spider.rs"), include_str!("../../src/authoring/templates/spider.rs"));
    let manifest: toml::Table = site.read("own/Cargo.toml").parse().unwrap();
    assert_eq!(manifest["dependencies"]["crawl"]["path"].as_str(), Some(env!("CARGO_MANIFEST_DIR")));

    let (mut registry, mut config) = (Registry::default(), Config::default());
    registry.define("own", template::ABOUT, template::Source).unwrap();
    config.set("paths.output", site.folder.path().join("data").to_str().unwrap()).unwrap();
    let recording = Recording::parse(site.read("own/spiders/own.har").as_bytes()).unwrap();
    let crawler = Crawler::new(config, Route::Replay(Arc::new(recording)));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    assert!(runtime.block_on(crawler.run(registry.get("own").unwrap(), &Options::default())).unwrap().complete);
    assert_eq!(site.stored(), ["tender-1", "tender-2", "tender-3"]);
}

#[test]
fn in_a_checkout_a_rust_spider_is_a_module_in_its_countrys_folder() {
    let site = Site::new();
    site.write("Cargo.toml", "package.name = 'crawl'");
    site.write("spiders/mod.rs", "mod blocks;\n");
    site.write("spiders/costa_rica/notes.txt", "");
    site.run("new costa_rica_port --rust").exits(0).says("tests/fixtures/transcripts/costa_rica_port.har");
    assert!(
        site.read("spiders/costa_rica/costa_rica_port.rs").contains("builtin!(\"costa_rica_port\", Source, ABOUT);")
    );
    assert!(
        site.read("spiders/mod.rs").ends_with("\n#[path = \"costa_rica/costa_rica_port.rs\"]\nmod costa_rica_port;\n")
    );
}

#[test]
fn a_test_names_what_is_missing_changed_extra_or_invalid_until_that_is_accepted() {
    let site = Site::new();
    site.run("new own").exits(0);
    site.run("test own --accept").exits(0);
    edit(&site, "spiders/own.har", r#"\"id\":\"tender-1\""#, r#"\"id\":\"tender-9\""#);
    edit(&site, "spiders/own.har", "ocds-made-up-2", "");
    let ran =
        site.run("test own").exits(1).says("missing  tender-1").says("changed  tender-2").says("extra    tender-9");
    assert!(!ran.says("\"tender-2\" is invalid: it has no ocid").stdout.contains("tender-3"));
    site.run("test own --accept").exits(0).says("3 releases and 1 failure");
    site.run("test own").exits(0);
}

#[test]
fn a_selector_that_matches_nothing_fails_and_cannot_be_accepted() {
    let site = Site::new();
    site.run("new own").exits(0);
    edit(&site, "spiders/own.toml", "\"/data/*\"", "\"/items/*\"");
    site.run("test own").exits(1).says("expected /items/*");
    site.run("test own --accept").exits(1);
    edit(&site, "spiders/own.har", "\"format\": 1", "\"format\": 2");
    site.run("test own").exits(1).says("newer version");
    site.run("test ghana").exits(2).says("--record spiders/ghana.har");
}

#[test]
fn a_recorded_sample_is_replayed_with_its_own_dates_and_arguments() {
    let site = Site::new();
    let spider = "dates = { by = 'year', first = '2000' }\narguments.region.help = 'x'
        step.data = { each.period = 'year', request.url = 'https://p.example/{region}/{year}' }";
    site.write("spiders/own.toml", spider);
    (2000..=2020)
        .for_each(|year| site.serve(&format!("https://p.example/north/{year}"), package(&[&year.to_string()])));
    site.crawl("run own -a region=north --until-date 2020 --sample 2 --record spiders/own.har").exits(0);
    site.run("test own").exits(0).says("its recording is a sample");
    site.write("spiders/own.toml", &spider.replace("{year}'", "{year}.json'"));
    site.run("test own").exits(1).says("missing  2020");
}

#[test]
fn a_built_in_spider_is_tested_by_its_transcript() {
    let site = Site::new();
    site.write("tests/fixtures/transcripts/germany.har", include_str!("../fixtures/transcripts/germany.har"));
    site.run("test germany").exits(0).says("passed, with 6 releases");
}

#[test]
fn spotcheck_prints_five_entries_and_counts_each_field_once_an_entry() {
    let site = Site::new();
    let release = |id: usize| {
        let items = vec![json!({"name": "x".repeat(id), "note": null}); id % 2 * 2];
        json!({"ocid": "o", "id": id, "date": format!("2020-01-{:02}", 20 - id), "items": items, "amount": "AMOUNT"})
    };
    let package = json!({"releases": Vec::from_iter((1..=10).map(release))});
    site.write("in.json", &package.to_string().replace("\"AMOUNT\"", "1.50"));
    site.run("get in.json").exits(0);
    let printed = site.run("spotcheck get --seed 1").exits(0).says("10 releases in data/get/").stdout;
    assert_eq!(printed.matches("\n  \"amount\": 1.50\n").count(), 5);
    let rows: Vec<_> = printed.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for row in
        ["id 10 100% 1 10", "date 10 100% 2020-01-10 2020-01-19", "items/name 5 50% x xxxxxxxxx", "items/note 0 0%"]
    {
        assert!(rows.contains(&row.to_owned()), "no {row} in {printed}");
    }
    assert_ne!(printed, site.run("spotcheck get --seed 2").stdout);
}

#[test]
fn spotcheck_maps_keyed_records_as_their_spider_now_does() {
    let site = Site::new();
    site.serve("https://p.example/own", json!([{"id": 1, "name": "Made Up Ltd"}]));
    site.one_page_spider("own", "format.kind.keyed = { key = 'number', fields.number = '/id' }");
    site.crawl("run own").exits(0);
    site.one_page_spider(
        "own",
        "format.kind.keyed = { key = 'number', fields = { number = '/id', holder = '/name' } }",
    );
    site.run("spotcheck own").exits(0).says("\"holder\": \"Made Up Ltd\"");
}

#[test]
fn a_date_takes_the_sources_form_and_a_field_is_found_by_its_label() {
    let site = Site::new();
    let spider = r#"dates = { by = "day", first = "2024-02", last = "2024-02" }
        format.kind.keyed.key = "name"
        [step.list]
        each.period = "month"
        request.url = "https://p.example/?to={until:%d/%m/%Y}"
        select = { css = "li", fields.id = { at = "@data-id", decode = true } }
        [step.one]
        request.url = "https://p.example/?id={id}"
        select.css = "body"
        select.fields = { name.label = "Name", agent.label = "Agent", town.label = "Town", plan = { label = "Plan", at = "a@href" } }"#;
    site.write("spiders/own.toml", spider);
    site.serve("https://p.example/?to=29%2F02%2F2024", "<li data-id=24%2F1>");
    let page = "<table><tr><th>Agent<td><tr><th><b> NAME: </b><td>Made Up</table>
        <p><b>Town</b>: Freedon<br><dl><dt>Plan<dd><a href=x.pdf>PDF</a></dl>";
    site.serve("https://p.example/?id=24%2F1", page);
    site.crawl("run own").exits(0);
    let printed = site.run("spotcheck own").stdout;
    let record: serde_json::Value = serde_json::from_str(printed.split("\n\n").next().unwrap()).unwrap();
    assert_eq!(record, json!({"name": "Made Up", "plan": "x.pdf", "town": "Freedon"}));
}

#[test]
fn json_in_a_script_is_paged_and_stored_as_if_it_were_the_answer() {
    let site = Site::new();
    let step = "request.url = 'https://p.example/{page}'\nextract.css = 'script#data'\npages.count.at = '/pages'";
    site.write("spiders/own.toml", &format!("[step.data]\n{step}"));
    for id in ["1", "2"] {
        let data = json!({"pages": 3, "releases": package(&[id])["releases"]});
        site.serve(&format!("https://p.example/{id}"), format!("<html><script id=data>{data}</script>"));
    }
    site.serve("https://p.example/3", "<html>Moved");
    site.crawl("run own").exits(3).says("expected script#data");
    assert_eq!(site.stored(), ["1", "2"]);
}
