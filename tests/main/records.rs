//! Keyed records: storing them, their history, and exporting it. All the data is made up.

use std::fs;

use serde_json::{Value, json};

use crate::site::Site;

const ALL: &str = "https://p.example/all";
const REGISTER: &str = "[step.all]
    request.url = 'https://p.example/all'
    [format.kind.keyed]
    key = 'number'
    schema = { required = ['holder'] }
    fields = { number = 'id', holder = 'name', start_date = 'since' }\n";

fn register(records: &Value) -> Site {
    let site = Site::new();
    site.write("spiders/register.toml", REGISTER);
    site.serve(ALL, records);
    site
}

fn edit(site: &Site, old: &str, new: &str) {
    site.write("spiders/register.toml", &site.read("spiders/register.toml").replace(old, new));
}

/// Crawls, and then makes it a crawl of that day of January 2020.
#[track_caller]
fn crawl_on(site: &Site, day: u8, options: &str, status: i32) {
    let ran = site.crawl(&format!("run register {options}")).exits(status);
    let started = format!("UPDATE runs SET started = '2020-01-{day:02}T12:00:00Z' WHERE started > '2021'");
    site.sql(&format!("{}/.crawl-journal", ran.stdout.trim()), &started);
    fs::remove_file(site.folder.path().join("data/.crawl-state")).unwrap();
}

#[track_caller]
fn export(site: &Site, words: &str) -> Vec<Value> {
    let ran = site.run(&format!("export {words} --to -"));
    assert!(matches!(ran.status, 0 | 3), "{}", ran.stderr);
    ran.stdout.lines().map(|line| line.parse().unwrap()).collect()
}

/// Each interval as its key, holder, start and end.
#[track_caller]
fn intervals(site: &Site, options: &str) -> Vec<String> {
    let describe = |line: Value| {
        let [key, start_type, start, end_type, end] =
            ["key", "start_date_type", "start_date", "end_date_type", "end_date"].map(|name| &line[name]);
        let text = format!("{key} {} {start_type}{start} {end_type}{end}", line["record"]["holder"]);
        text.replace('"', "").replace("2020-01-0", "")
    };
    export(site, &format!("register {options}")).into_iter().map(describe).collect()
}

#[test]
fn a_history_follows_changes_absences_and_returns() {
    let [a, b, c] = [json!({"id": 1, "name": "A"}), json!({"id": 2, "name": "B"}), json!({"id": 3, "name": "C"})];
    let stated = json!({"id": 4, "name": "D", "since": "1999-05-05"});
    let site = register(&json!([a, b, c, stated]));
    crawl_on(&site, 1, "", 0);
    site.serve(ALL, json!([{"name": "A", "id": 1, "views": 7}, {"id": 2, "name": "B2"}, stated]));
    crawl_on(&site, 2, "", 0);
    site.serve(ALL, json!([a, c]));
    crawl_on(&site, 4, "", 0);
    assert_eq!(
        intervals(&site, ""),
        ["1 A <1 >4", "2 B <1 <2", "2 B2 <2 <4", "3 C <1 <2", "3 C <4 >4", "4 D =1999-05-05 <4"]
    );
    assert_eq!(export(&site, "register")[0]["sample_dates"], json!(["2020-01-01", "2020-01-02", "2020-01-04"]));
    assert_eq!(intervals(&site, "--identifier 3 --from-date 2020-01-03"), ["3 C <4 >4"]);

    let mut crawls: Vec<_> = fs::read_dir(site.folder.path().join("data/register")).unwrap().flatten().collect();
    crawls.sort_by_key(fs::DirEntry::file_name);
    assert_eq!(
        export(&site, crawls[0].path().to_str().unwrap()).len(),
        4,
        "an older crawl gives the history until then"
    );
    crawls[..2].iter().for_each(|crawl| fs::remove_dir_all(crawl.path()).unwrap());
    assert_eq!(intervals(&site, "").len(), 6, "the history outlives the crawls");
}

#[test]
fn only_a_complete_crawl_ends_an_interval() {
    let site = register(&json!([{"id": 1, "name": "A"}, {"id": 2, "name": "B"}]));
    crawl_on(&site, 1, "", 0);
    site.serve(ALL, json!([{"id": 1, "name": "A"}, {"id": 3}]));
    crawl_on(&site, 2, "", 3);
    site.serve(&format!("{ALL}?only=1"), json!([{"id": 1, "name": "A"}]));
    crawl_on(&site, 3, "-a qs:only=1", 0);
    site.crawl("run register --sample 1").exits(0);
    site.fail(ALL, 500);
    crawl_on(&site, 4, "", 1);
    assert_eq!(intervals(&site, ""), ["1 A <1 >3", "2 B <1 >1"]);
    assert_eq!(export(&site, "register_sample").len(), 1);
}

#[test]
fn an_old_answer_from_the_cache_ends_nothing() {
    let site = register(&json!([{"id": 1, "name": "A"}]));
    crawl_on(&site, 1, "--cache", 0);
    site.serve(ALL, json!([{"id": 1, "name": "A"}, {"id": 2, "name": "B"}]));
    crawl_on(&site, 2, "", 0);
    crawl_on(&site, 3, "--offline", 0);
    assert_eq!(intervals(&site, "--identifier 2"), ["2 B <2 >2"]);
}

#[test]
fn an_update_sees_what_is_unchanged_and_not_what_it_kept() {
    let site = register(&json!([{"id": 1, "name": "A"}, {"id": 2, "name": "B"}]));
    crawl_on(&site, 1, "", 0);
    crawl_on(&site, 2, "--update", 0);
    assert_eq!(site.visits().last().unwrap().status, 304);
    assert_eq!(intervals(&site, ""), ["1 A <1 >2", "2 B <1 >2"]);
    site.serve(ALL, json!([{"id": 1, "name": "A"}]));
    site.crawl("run register --update").exits(0);
    let current: Vec<_> = export(&site, "register").into_iter().map(|line| line["current"].clone()).collect();
    assert_eq!(current, [true, false]);
}

#[test]
fn a_changed_mapping_applies_with_no_network_even_to_what_was_set_aside() {
    let site = register(&json!([{"id": 1, "name": "A", "trading_as": "a"}, {"id": 2, "trading_as": "b"}]));
    crawl_on(&site, 1, "", 3);
    site.run("status register").says("the record \"2\" is invalid");
    assert_eq!(intervals(&site, ""), ["1 A <1 >1"]);
    site.visits();
    edit(&site, "'name'", "'trading_as'");
    assert_eq!(intervals(&site, ""), ["1 a <1 >1", "2 b <1 >1"]);
    edit(&site, "'trading_as'", "'absent'");
    site.run("export register --to -").exits(3).says("left out: the record \"1\" is invalid");
    edit(&site, "'id'", "'name'");
    site.run("export register --to -").exits(2).says("another key");
    site.crawl("run register").exits(2).says("another key");
    assert_eq!(site.visit_count(), 0);
}

#[test]
fn too_many_bad_records_stop_the_crawl() {
    let bad: Vec<_> = (0..9).map(|id| json!({ "id": id })).collect();
    register(&json!(bad)).crawl("run register").exits(1).says("quality.max_bad");
}

#[test]
fn changed_gives_what_is_new_since_the_last_export_that_arrived() {
    let site = register(&json!([{"id": 1, "name": "A"}, {"id": 2, "name": "B"}, {"id": 3, "name": "C"}]));
    let changed =
        || export(&site, "register --changed").iter().map(|line| line["record"]["holder"].clone()).collect::<Vec<_>>();
    site.crawl("run register").exits(0);
    site.write("theirs.jsonl", "not ours");
    site.run("export register --changed --to theirs.jsonl").exits(1);
    assert_eq!(export(&site, "register").len(), 3);
    assert_eq!(changed(), ["A", "B", "C"]);
    site.serve(ALL, json!([{"id": 1, "name": "A", "views": 2}, {"id": 2, "name": "B2"}]));
    site.crawl("run register").exits(0);
    assert_eq!(changed(), ["B", "B2", "C"]);
    assert!(changed().is_empty());
    assert_eq!(export(&site, "register --identifier 1").len(), 1);
    site.run("export register --identifier 9 --to -").exits(3).says("no record with the key \"9\"");
}

#[test]
fn records_export_to_every_kind_of_file() {
    let site = register(&json!([{"id": 1, "name": "=A"}]));
    site.crawl("run register --export all.csv").exits(0);
    let table = site.read("all.csv/records.csv");
    assert!(table.starts_with("key,interval,record/"), "{table}");
    assert!(table.contains("'=A"), "{table}");
    for target in ["all.sqlite", "all.xlsx", "all.parquet", "all.jsonl.gz"] {
        site.run(&format!("export register --to {target}")).exits(0).says("Exported 1 record");
    }
    let holder = site.sql("all.sqlite", "").query_row("SELECT record_holder FROM records", [], |row| row.get(0));
    assert_eq!(holder, Ok("=A".to_owned()));
    site.run("export register --compile --to -").exits(2).says("OCDS");
    site.run("check register").exits(2).says("keyed records");
    site.run("report register").exits(0);
}

#[test]
fn rows_in_any_format_become_records_and_are_kept_whole() {
    for (select, body, raw) in [
        ("json = '/rows/*'", r#"{"rows": [{"id": 1, "fee": 1.10}]}"#, r#"{"id":1,"fee":1.10}"#),
        ("csv = true", "\u{feff}id;fee\r\n1;1,10\r\n", r#"{"id":"1","fee":"1,10"}"#),
        ("xml = 'all/one'", "<all><one id='1'><a>x</a><a>y</a></one></all>", r#"{"@id":"1","a":["x","y"]}"#),
        ("css = 'p', fields = { id = '@id', a = 'i' }", "<p id=1><i>x</i><i>é</i>", r#"{"a":["x","é"],"id":"1"}"#),
    ] {
        let (site, key) = (Site::new(), if raw.contains('@') { "@id" } else { "id" });
        let step = format!("step.all = {{ request.url = '{ALL}', select = {{ {select} }} }}");
        site.write("spiders/rows.toml", &format!("format.kind.keyed.key = '{key}'\n{step}"));
        site.serve(ALL, body);
        site.crawl("run rows").exits(0);
        assert_eq!(fs::read_to_string(&site.data_files()[0]).unwrap(), format!("{{\"entries\":[{raw}]}}"));
    }
}

fn licence(site: &Site, number: u8, state: &str) {
    let page = format!(
        "<main><h1>Made Up {number} Ltd</h1><p class=state>{state}<p class=granted>01/02/2019
         <ul><li class=activity>Lending<li class=activity>Broking</ul></main>"
    );
    site.serve(&format!("https://licences.example/licence/FL{number:04}"), page);
}

fn example() -> Site {
    let site = Site::new();
    site.write("spiders/register.toml", include_str!("../../examples/licence_register.toml"));
    [1, 2, 4].into_iter().for_each(|number| licence(&site, number, "A"));
    site.serve("https://licences.example/licence/FL0003", "<main>No such licence</main>");
    site
}

#[test]
fn the_example_register_gives_simple_licences() {
    let site = example();
    crawl_on(&site, 1, "", 0);
    assert_eq!(site.visit_count(), 9);
    site.run("show register").says("licence_number: from FL0001, until 5 misses");
    let lines = export(&site, "register");
    let expected = json!({
        "company_jurisdiction": "Freedonia", "company_name": "Made Up 4 Ltd", "licence_number": "FL0004",
        "jurisdiction_classification": ["Lending", "Broking"], "regulator": "Made-up Licensing Office",
        "start_date": "2019-02-01", "status": "active",
        "source_url": "https://licences.example/licence/FL0004", "sample_date": "2020-01-01",
    });
    assert_eq!((lines.len(), &lines[2]["record"]), (3, &expected));
}

#[test]
fn chosen_and_stale_records_are_fetched_alone_and_end_nothing() {
    let site = example();
    let asked = || site.asked().join(" ").replace("https://licences.example/licence/FL000", "");
    crawl_on(&site, 1, "", 0);
    asked();
    licence(&site, 1, "S");
    crawl_on(&site, 2, "--identifier FL0001", 0);
    assert_eq!(asked(), "1");
    site.fail("https://licences.example/licence/FL0002", 404);
    for expected in ["2", "4", "1", ""] {
        site.crawl("run register --refresh --max-iterations 1").exits(0);
        assert_eq!(asked(), expected);
    }
    let lines = export(&site, "register");
    assert!(lines.len() == 4 && lines.iter().all(|line| line["end_date_type"] == ">"), "{lines:?}");
    site.crawl("run register --identifier FL0002").exits(1).says("404");
    register(&json!([])).crawl("run register --refresh").exits(2).says("{number}");
}

#[test]
fn the_commands_in_the_manual_run() {
    let site = example();
    site.write("spiders/licence_register.toml", &site.read("spiders/register.toml"));
    let commands = include_str!("../../docs/records.md").lines().filter_map(|line| line.strip_prefix("crawl "));
    let run = |line: &str| {
        let words = line.split('#').next().unwrap();
        if words.starts_with("run") { site.crawl(words) } else { site.run(words) }.exits(0)
    };
    assert!(commands.map(run).count() > 5);
}
