//! Daily runs: recent days, cycles, what is due, and quality limits.

use crate::direct::{Site, package};

const STATE: &str = "data/.crawl-state";
const BY_DAY: &str = "dates.by = 'day'\n[step.data]\neach.period = 'day'\nrequest.url = 'ROOT/pages/{period}'";
const BY_QUERY: &str = "dates = { by = 'day', query = { from = 'from', until = 'until' } }
                        step.data.request.url = 'ROOT/pages/all'";

/// Makes the state forget the tenth-newest day, and gives it.
fn forget_one_day(site: &Site) -> String {
    let state = site.sql(STATE, "");
    let forget = "DELETE FROM days WHERE day = (SELECT date(max(day), '-9 days') FROM days) RETURNING day";
    state.query_row(forget, [], |row| row.get(0)).unwrap()
}

#[test]
fn a_recent_crawl_asks_for_the_newest_days_and_those_that_were_missed() {
    let site = Site::new();
    site.spider("days", BY_DAY);
    site.run("run days --recent 33 --dry-run", 0);
    site.run("run days --recent 33 --sample 1", 0);
    site.run("run days --from-date 2020-01-01 --until-date 2020-01-01", 0);
    assert!(!site.path(STATE).exists());
    site.asked();
    site.run("run days --recent 33", 0);
    assert_eq!(site.asked().len(), 33);
    let missed = format!("/pages/{}", forget_one_day(&site));
    site.publish(&missed, "busy");
    site.run("run days --recent 33 --update --set retry.max_attempts=1", 3);
    let asked = site.asked();
    assert_eq!((asked.len(), &asked[0]), (5, &missed));
    site.publish(&missed, &package(1));
    site.run("run days --resume", 0);
    assert_eq!(site.asked(), [missed]);
    std::fs::remove_file(site.path(STATE)).unwrap();
    site.run("run days --recent 10 --set recent.max_gap=30", 0);
    assert_eq!(site.asked().len(), 4 + 5, "the state is made again from what the journal last asked for");
}

#[test]
fn each_part_has_its_own_query_unless_the_source_takes_no_end() {
    for (text, requests) in [(BY_QUERY.to_owned(), 2), (BY_QUERY.replace(", until = 'until'", ""), 1)] {
        let site = Site::new();
        site.spider("ranges", &text);
        site.run("run ranges --recent 33", 0);
        assert_eq!(site.asked().len(), 1);
        let missed = forget_one_day(&site);
        site.run("run ranges --recent 33", 0);
        let asked = site.asked();
        let end = if requests == 2 { format!("&until={missed}") } else { String::new() };
        assert_eq!((asked.len(), &asked[0]), (requests, &format!("/pages/all?from={missed}{end}")));
    }
}

#[test]
fn a_cycle_takes_the_next_value_at_each_run() {
    let site = Site::new();
    site.spider("turns", "[step.data]\neach.cycle.word = ['a', 'b']\nrequest.url = 'ROOT/pages/{word}'");
    let asked = ["run turns", "run turns --dry-run", "run turns", "run turns"].map(|words| {
        site.run(words, 0);
        site.asked().concat()
    });
    assert_eq!(asked, ["/pages/a", "/pages/a", "/pages/b", "/pages/a"]);
}

#[test]
fn only_spiders_without_a_recent_complete_crawl_are_due() {
    let site = Site::new();
    site.one_page_spider("good", "/pages/good");
    site.one_page_spider("bad", "/pages/bad");
    site.publish("/pages/bad", "busy");
    site.run("run good bad --due --update", 3);
    site.publish("/pages/bad", &package(1));
    site.asked();
    site.run("run good bad --due --update", 0);
    assert!(site.run("run good bad --due --update", 0).err.contains("Nothing is due"));
    assert_eq!(site.asked(), ["/pages/bad"]);
    site.run("run good --due -a qs:other=1", 0);
    assert_eq!(site.asked(), ["/pages/good?other=1"]);
}

#[test]
fn far_fewer_entries_than_last_time_is_a_warning() {
    let site = Site::new();
    site.one_page_spider("shrinks", "/pages/a");
    let warned = [10, 6, 2].map(|releases| {
        site.publish("/pages/a", &package(releases));
        site.run("run shrinks", 0).err.contains("far fewer releases")
    });
    assert_eq!(warned, [false, false, true]);
    assert!(site.run("status shrinks", 0).out.contains("far fewer releases"));
}

#[test]
fn an_expected_failure_is_excused_and_its_recovery_reported() {
    let site = Site::new();
    site.one_page_spider("good", "/pages/good");
    site.one_page_spider("bad", "/absent");
    assert!(site.run("run good bad --set quality.expected_to_fail=bad", 0).out.contains("failed, as expected"));
    assert!(site.run("run good bad --set quality.expected_to_fail=good", 3).out.contains("but it works"));
    site.run("run good --set quality.expected_to_fail=god", 2);
}

#[test]
fn a_source_is_stopped_after_the_payload_that_passes_the_limit_of_bad_units() {
    for (bad, stopped) in [(6, false), (7, true)] {
        let site = Site::new();
        site.publish("/pages/lines", &format!("{}{}", "broken\n".repeat(bad), package(10)));
        let said = site.run("get ROOT/pages/lines --line-delimited", 3).err;
        assert!(said.contains("10 releases"), "{said}");
        assert_eq!(said.contains("quality.max_bad"), stopped, "{said}");
    }
}

#[test]
fn a_seed_repeats_an_order_and_a_time_limit_can_be_resumed() {
    let site = Site::new();
    site.spider("days", BY_DAY);
    let dates = "run days --from-date 2020-01-01 --until-date 2020-01-20";
    let first = |seed: u8| {
        site.run(&format!("{dates} --dry-run --shuffle={seed}"), 0);
        site.asked()
    };
    assert_eq!(first(1), first(1));
    assert_ne!(first(1), first(2));
    site.run(&format!("{dates} --max-time 200ms --set politeness.throttle=true --set politeness.delay=10m"), 3);
    assert!(site.run("run days --resume", 0).err.contains("20 releases"));
}
