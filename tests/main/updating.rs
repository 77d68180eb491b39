//! `--update`: what is new is added, and nothing that was stored is lost.

use serde_json::json;

use crate::site::{Site, linked, package};

const CHAIN: &str = "get https://example.com/1 --follow /links/next --update";

fn pages(site: &Site, pages: &[&[&str]]) {
    for (number, ids) in (1..).zip(pages) {
        let page = if number < pages.len() { linked(ids, &format!("/{}", number + 1)) } else { package(ids) };
        site.serve(&format!("https://example.com/{number}"), page);
    }
}

fn monthly(site: &Site) {
    let spider = "dates = { by = 'month', first = '2020-01' }\n\
                  [step.a]\neach.period = 'month'\nrequest.url = 'https://example.com/{year}-{month}'";
    site.write("spiders/own.toml", spider);
    (1..=6).for_each(|month| site.serve(&format!("https://example.com/2020-0{month}"), package(&[&month.to_string()])));
}

#[test]
fn an_unchanged_source_is_walked_and_nothing_is_downloaded() {
    let site = Site::new();
    pages(&site, &[&["a"], &["b"], &["c"]]);
    site.crawl(CHAIN).exits(0);
    site.visits();
    site.crawl(CHAIN).exits(0).says("0 new, 0 changed, 3 unchanged");
    assert_eq!(site.visits().iter().map(|visit| visit.status).collect::<Vec<_>>(), [304; 3]);
    pages(&site, &[&["a"], &["b"], &["c", "d"]]);
    site.crawl(CHAIN).exits(0).says("0 new, 1 changed, 2 unchanged");
    assert_eq!(site.stored(), ["a", "b", "c", "d"]);
}

#[test]
fn shifted_pages_lose_nothing_and_repeat_nothing() {
    let site = Site::new();
    pages(&site, &[&["d", "c"], &["b", "a"]]);
    site.crawl(CHAIN).exits(0);
    pages(&site, &[&["f", "e"], &["d", "b"]]);
    site.crawl(CHAIN).exits(0).says("2 releases that the source no longer gives");
    assert_eq!(site.stored(), ["a", "b", "c", "d", "e", "f"]);
    pages(&site, &[&["f", "e"], &["d", "b"], &["c"]]);
    site.crawl(CHAIN).exits(0).says("1 new");
    assert_eq!(site.stored(), ["a", "b", "c", "d", "e", "f"]);
    site.run("status get --verify").exits(0);
}

#[test]
fn an_update_that_breaks_off_loses_nothing_and_can_be_resumed() {
    let site = Site::new();
    pages(&site, &[&["c", "b"], &["a"]]);
    site.crawl(CHAIN).exits(0);
    pages(&site, &[&["e", "d"], &["c", "b"], &["a"]]);
    site.fail("https://example.com/2", 500);
    site.crawl(CHAIN).exits(3);
    assert_eq!(site.stored(), ["a", "b", "c", "d", "e"]);
    pages(&site, &[&["e", "d"], &["c", "b"], &["a"]]);
    site.crawl(&CHAIN.replace("update", "resume")).exits(0);
    assert_eq!(site.stored(), ["a", "b", "c", "d", "e"]);
    assert_eq!(site.status("get")["update"]["kept_entries"], 0);
}

#[test]
fn a_file_that_shrinks_keeps_the_releases_of_its_lost_pieces() {
    let site = Site::new();
    let lines = |ids: &[&str]| ids.iter().map(|id| format!("{}\n", package(&[id]))).collect::<String>();
    site.serve("https://example.com/all", lines(&["a", "b", "c"]));
    site.crawl("get https://example.com/all --line-delimited --update").exits(0);
    site.serve("https://example.com/all", lines(&["b"]));
    site.crawl("get https://example.com/all --line-delimited --update").exits(0);
    assert_eq!(site.stored(), ["a", "b", "c"]);
}

#[test]
fn a_dated_source_is_asked_from_its_last_period_and_for_what_failed() {
    let site = Site::new();
    monthly(&site);
    site.fail("https://example.com/2020-02", 404);
    site.crawl("run own --until-date 2020-04").exits(3);
    monthly(&site);
    site.visits();
    site.crawl("run own --from-date 2020-01 --until-date 2020-06 --update").exits(0);
    assert_eq!(site.asked(), ["02", "04", "05", "06"].map(|month| format!("https://example.com/2020-{month}")));
    assert_eq!(site.stored(), ["1", "2", "3", "4", "5", "6"]);
}

#[test]
fn a_listing_that_failed_is_read_with_the_dates_that_it_was_due_for() {
    let site = Site::new();
    monthly(&site);
    let spider = "dates = { by = 'month', first = '2020-01' }\n[step.list]\nrequest.url = 'https://example.com/list'\n\
                  select = { json = '/*', fields.when = '', dated = '{when}' }\n\
                  [step.file]\nrequest.url = 'https://example.com/{when}'";
    site.write("spiders/own.toml", spider);
    site.crawl("run own --until-date 2020-03").exits(1);
    site.serve("https://example.com/list", json!(["2020-01", "2020-03", "2020-05", "2020-06"]));
    site.crawl("run own --until-date 2020-05 --update").exits(0);
    assert_eq!(site.stored(), ["1", "3", "5"]);
}

#[test]
fn a_file_that_comes_again_is_left_alone_unless_it_is_damaged() {
    let (site, command) = (Site::new(), "get https://example.com/all --line-delimited --update");
    site.serve("https://example.com/all", format!("{}\n{}", package(&["a"]), package(&["b"])));
    site.crawl(command).exits(0);
    let [whole, damaged] = site.data_files().try_into().unwrap();
    std::fs::File::options().append(true).open(&whole).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    std::fs::write(damaged, "").unwrap();
    site.serve("https://example.com/all", format!("{}\n{}\n{}", package(&["a"]), package(&["b"]), package(&["c"])));
    site.crawl(command).exits(0);
    assert_eq!(site.stored(), ["a", "b", "c"]);
    assert_eq!(whole.metadata().unwrap().modified().unwrap(), std::time::UNIX_EPOCH);
}
