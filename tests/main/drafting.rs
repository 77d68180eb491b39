//! `crawl new --from`, on made-up sites and on every publisher's transcript.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde_json::{Value, json};

use crate::site::{Ran, Site, package};
use crate::transcripts::{Transcript, entry_ids, text, transcripts};

/// Drafts from `url`, and gives the ids that a whole crawl then stores.
fn drafted(site: &Site, url: &str) -> Vec<String> {
    site.crawl(&format!("new draft --from {url}")).exits(0);
    site.run("test draft").exits(0);
    site.crawl("run draft").exits(0);
    site.stored()
}

fn anchors(links: &[(&str, &str)]) -> String {
    let anchors = links.iter().map(|(href, text)| format!("<a href='{href}'>{text}</a>"));
    format!("<html><body>{}</body></html>", anchors.collect::<String>())
}

#[test]
fn offsets_step_by_what_the_server_gives_rather_than_what_it_is_asked_for() {
    let site = Site::new();
    let page = |ids: &[&str]| {
        let releases = ids.iter().map(|id| json!({"ocid": id, "id": id, "tag": ["tender"]}));
        json!({"meta": {"total": 5}, "result": {"items": Vec::from_iter(releases)}})
    };
    site.serve("https://p.example/api?limit=100", page(&["a", "b"]));
    site.serve("https://p.example/api?limit=100&offset=2", page(&["c", "d"]));
    site.serve("https://p.example/api?limit=100&offset=4", page(&["e"]));
    // A server that ignores a parameter gives the first page again.
    site.serve("https://p.example/api?limit=100&page=2", page(&["a", "b"]));
    assert_eq!(drafted(&site, "https://p.example/api?limit=100"), ["a", "b", "c", "d", "e"]);
    assert!(site.read("spiders/draft.toml").contains("# The data is at result.items.item."));
}

#[test]
fn pages_with_no_count_go_on_until_one_is_empty() {
    let site = Site::new();
    for (page, ids) in [&["a"][..], &["b"], &["c"], &[]].into_iter().enumerate() {
        site.serve(&format!("https://p.example/api?page={page}"), package(ids));
    }
    assert_eq!(drafted(&site, "https://p.example/api?page=0"), ["a", "b", "c"]);
}

#[test]
fn a_paged_web_page_leads_through_each_notice_to_its_data() {
    let site = Site::new();
    let first = [("/about", "About"), ("/notice/1", "Roads"), ("/notice/2", "Schools"), ("?page=2", "Next »")];
    site.serve("https://p.example/notices", anchors(&first));
    site.serve("https://p.example/notices?page=2", anchors(&[("/about", "About"), ("/notice/3", "Dams")]));
    for id in ["1", "2", "3"] {
        let links = [("/manifest.json", "App"), (&*format!("/files/{id}.json"), "Data"), ("/files/1.pdf", "Notice")];
        site.serve(&format!("https://p.example/notice/{id}"), anchors(&links));
        site.serve(&format!("https://p.example/files/{id}.json"), package(&[id]));
    }
    site.serve("https://p.example/manifest.json", json!({"name": "App"}));
    assert_eq!(drafted(&site, "https://p.example/notices"), ["1", "2", "3"]);
}

#[test]
fn the_page_of_a_ckan_dataset_is_read_through_the_api() {
    let site = Site::new();
    let resources = [("CSV", "a"), ("JSON", "b"), ("json", "c")]
        .map(|(format, id)| json!({"format": format, "url": format!("https://p.example/get/{id}")}));
    site.serve("https://p.example/dataset/tenders", anchors(&[]));
    let dataset = json!({"success": true, "result": {"resources": resources}});
    site.serve("https://p.example/api/3/action/package_show?id=tenders", dataset);
    ["b", "c"].into_iter().for_each(|id| site.serve(&format!("https://p.example/get/{id}"), package(&[id])));
    assert_eq!(drafted(&site, "https://p.example/dataset/tenders"), ["b", "c"]);
}

#[test]
fn what_is_not_ocds_becomes_keyed_records_or_plain_files() {
    let site = Site::new();
    let licence = |number| json!({"holder": "Made Up Ltd", "licence_no": number, "site": "https://other.example/"});
    site.serve("https://p.example/licences", json!({"rows": [licence(1), licence(2)]}));
    site.crawl("new licences --from https://p.example/licences").exits(0).says("\"licence_no\" tells apart");
    assert_eq!(site.asked(), ["https://p.example/licences"]);

    site.serve("https://p.example/", anchors(&[("a.pdf", "One"), ("b.PDF", "Two"), ("mailto:x@p.example", "Mail")]));
    ["a.pdf", "b.PDF"].into_iter().for_each(|name| site.serve(&format!("https://p.example/{name}"), "%PDF-1.4"));
    site.crawl("new minutes --from https://p.example/").exits(0);
    site.crawl("run minutes").exits(0).says("2 files");
}

#[test]
fn the_rows_of_a_table_or_a_csv_file_become_keyed_records() {
    let site = Site::new();
    let table = |rows: &str, next: &str| {
        let head = "<tr><th>Holder<th>Licence No.";
        format!("<html><a href=form.pdf>Apply</a><table class=list>{head}{rows}</table>{next}")
    };
    let rows = "<tr><td>A<td>1<tr><td>B<td>2<tr><td>C<td>3";
    site.serve("https://p.example/list", table(rows, "<a rel=next href=?p=2>2</a>"));
    site.serve("https://p.example/list?p=2", table("<tr><td>A<td>4", ""));
    site.serve("https://p.example/all.csv", "Holder;Ref\nA;1\nA;2\n");
    for (name, path, field) in [("rows", "list", "licence_no 4 100%"), ("cells", "all.csv", "Ref 2 100%")] {
        site.crawl(&format!("new {name} --from https://p.example/{path}")).exits(0);
        site.crawl(&format!("run {name}")).exits(0);
        let printed = site.run(&format!("spotcheck {name}")).stdout;
        assert!(printed.split_whitespace().collect::<Vec<_>>().join(" ").contains(field), "{printed}");
    }
}

#[test]
fn a_token_leads_to_the_next_page_and_a_count_of_one_page_is_not_taken_for_the_total() {
    let page = |id: &str, name: &str, value: Value| json!({"releases": package(&[id])["releases"], name: value});
    let site = Site::new();
    site.serve("https://p.example/api", page("a", "nextPageToken", "x=".into()));
    site.serve("https://p.example/api?pageToken=x%3D", page("b", "nextPageToken", Value::Null));
    assert_eq!(drafted(&site, "https://p.example/api"), ["a", "b"]);

    let site = Site::new();
    site.serve("https://p.example/api?page=1", page("a", "count", 1.into()));
    site.serve("https://p.example/api?page=2", page("b", "count", 1.into()));
    site.serve("https://p.example/api?page=3", package(&[]));
    assert_eq!(drafted(&site, "https://p.example/api?page=1"), ["a", "b"]);
}

#[test]
fn a_graphql_query_is_sent_again_with_each_cursor() {
    let site = Site::new();
    let body = |after: Value| json!({"query": "{firms{edges{node{id}}}}", "variables": {"after": after}}).to_string();
    let exchange = |after: Value, id: u8, cursor: Value| {
        let answer = json!({"data": {"firms": {"edges": [{"node": {"id": id}}], "pageInfo": {"endCursor": cursor}}}});
        let request = json!({"method": "POST", "url": "https://p.example/graphql", "postData": {"text": body(after)}});
        json!({"request": request, "response": {"status": 200, "content": {"text": answer.to_string()}}})
    };
    let exchanges = [exchange(Value::Null, 1, "a".into()), exchange("a".into(), 2, Value::Null)];
    site.write("x.har", &json!({"log": {"entries": exchanges}}).to_string());
    site.run(&format!("new firms --from https://p.example/graphql --post {} --replay x.har", body(Value::Null)))
        .exits(0);
    site.run("run firms --replay x.har").exits(0).says("2 entries");
}

#[test]
fn a_year_is_a_date_only_if_another_year_is_there_too() {
    let site = Site::new();
    ["2019", "2020"]
        .into_iter()
        .for_each(|year| site.serve(&format!("https://p.example/{year}.json"), package(&[year])));
    site.serve("https://p.example/plan-2020.json", package(&["plan"]));
    site.crawl("new yearly --from https://p.example/2020.json").exits(0);
    site.crawl("new single --from https://p.example/plan-2020.json").exits(0);
    site.crawl("run yearly --from-date 2019 --until-date 2020").exits(0);
    site.crawl("run single").exits(0);
    assert_eq!(site.stored(), ["2019", "2020", "plan"]);
}

#[test]
fn more_pages_that_cannot_be_reached_are_left_to_do_in_the_spider() {
    let site = Site::new();
    let mut first = package(&["a"]);
    first["total"] = 7.into();
    site.serve("https://p.example/api", first);
    site.crawl("new draft --from https://p.example/api").exits(3).says("To do    /total suggests more pages");
    site.run("show draft").says("/total suggests more pages");
}

#[test]
fn a_key_in_the_url_becomes_a_credential_and_a_publishers_text_stays_text() {
    let site = Site::new();
    let publisher = json!({"name": "Office\"\n[step.injected]"});
    let page = json!({"a\nstate = 'gone'": {"publisher": publisher, "releases": package(&["a"])["releases"]}});
    site.serve("https://p.example/api?api_key=s3cr3t", page);
    let ran = site.crawl("new draft --from https://p.example/api?api_key=s3cr3t").exits(0);
    let written = [site.read("spiders/draft.toml"), site.read("spiders/draft.har"), ran.stdout, ran.stderr];
    assert!(written.iter().all(|text| !text.contains("s3cr3t")), "{written:?}");
    site.crawl("run draft").exits(2).says("DRAFT_API_KEY");
    site.crawl("run draft --set DRAFT_API_KEY=s3cr3t").exits(0);
    assert_eq!(site.run("list --names gone draft").stdout, "");
}

#[test]
fn a_url_that_fails_leaves_no_files() {
    let site = Site::new();
    site.crawl("new draft --from https://p.example/gone").exits(1).says("https://p.example/gone: HTTP 404");
    site.crawl("new draft --from p.example").exits(2).says("http://");
    site.crawl("new draft --from https://p.example/ --post q=1&password=x").exits(2).says("password is a secret");
    assert!(!site.folder.path().join("spiders").exists());
}

/// Whether a draft from the transcript's first URL stores just the entries that the built-in spider does. The only
/// failures allowed are requests that the transcript lacks, such as for a listing's files outside its dates.
fn draft_works(transcript: &Transcript, with_body: bool) -> Result<(), String> {
    let site = Site::new();
    site.write("source.har", &transcript.har.to_string());
    let first = &transcript.har["log"]["entries"][0]["request"];
    let mut new = site.command(&format!("new draft -q --replay source.har --from {}", text(&first["url"])));
    if with_body {
        new.args(["--post", first["postData"]["text"].as_str().unwrap_or_default()]);
    }
    let new = Ran::of(&mut new);
    if new.status != 0 || new.stdout.contains("The data is plain files") {
        return Err(format!("{}{}", new.stdout, new.stderr));
    }
    let spider = site.read("spiders/draft.toml");
    let given = transcript.expected("arguments").as_object().unwrap().iter();
    let dates = given.filter(|(name, _)| name.ends_with("_date") && spider.contains("\ndates = "));
    let dates: String = dates.map(|(name, date)| format!(" -a {name}={}", text(date))).collect();
    site.run(&format!("run draft --replay source.har{dates}"));
    let stored: BTreeSet<_> = site.data_files().iter().flat_map(|file| entry_ids(file)).collect();
    let status = site.status("draft_replay");
    let failures = status["errors"].as_array().unwrap().iter();
    let is_excused = |failure: &&Value| text(&failure["message"]).ends_with("the recording has no answer for it");
    let faults = failures.filter(|failure| !is_excused(failure)).count() as u64;
    let is_right = stored == transcript.due() && faults <= transcript.expected("errors").as_u64().unwrap();
    is_right
        .then_some(())
        .ok_or_else(|| format!("{} of {}, {faults} faults\n{spider}", stored.len(), transcript.due().len()))
}

/// `cargo test --test main publishers_can_be_drafted -- --nocapture` prints the count, and why each other one fails.
#[test]
fn at_least_half_of_the_publishers_can_be_drafted_from_their_first_url() {
    let mut publishers = BTreeMap::<_, Vec<_>>::new();
    for transcript in transcripts().into_iter().filter(|one| one.name.matches('.').count() == 1) {
        if !transcript.spider.describe().format.kind.is_ocds() {
            continue;
        }
        let spider = transcript.spider.describe();
        // One site publishes for all of these countries, alike.
        let country = if spider.name.ends_with("_digiwhist") { "" } else { &spider.country };
        publishers.entry(format!("{country} {}", spider.publisher)).or_default().push(transcript);
    }
    let count = |method: &str| {
        let starts_so = |one: &&Transcript| one.har["log"]["entries"][0]["request"]["method"] == method;
        let works = |one: &Transcript| {
            draft_works(one, method == "POST").inspect_err(|why| println!("{}: {why}", one.name)).is_ok()
        };
        publishers.par_iter().filter(|(_, spiders)| spiders.iter().filter(starts_so).any(works)).count()
    };
    let (drafted, posted, all) = (count("GET"), count("POST"), publishers.len());
    println!("{drafted} of {all} publishers from the URL alone, and {posted} that start with a POST, given --post");
    assert!(2 * drafted >= all && posted > 0, "only {drafted} and {posted} of {all} publishers");
}
