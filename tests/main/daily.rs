//! Daily runs: recent days, cycles, what is due, and quality limits.

use jiff::ToSpan;
use jiff::tz::TimeZone;

use crate::site::{Site, package, package_of};

const STATE: &str = "data/.crawl-state";

/// A site with the spider `days`, and a page for each day around now.
fn site_by_day() -> Site {
    let site = Site::new();
    let text = "dates.by = 'day'\n[step.data]\neach.period = 'day'\nrequest.url = 'https://p.example/{period}'";
    site.write("spiders/days.toml", text);
    for day in today().tomorrow().unwrap().series((-1).day()).take(40) {
        site.serve(&format!("https://p.example/{day}"), package(&[&day.to_string()]));
    }
    site
}

/// A test that ran over midnight would see the window move, so it waits for that to pass.
fn today() -> jiff::civil::Date {
    loop {
        let now = TimeZone::UTC.to_datetime(jiff::Timestamp::now());
        if (now + 30.seconds()).date() == now.date() {
            return now.date();
        }
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
}

fn forget(site: &Site, day: jiff::civil::Date) {
    site.sql(STATE, &format!("DELETE FROM days WHERE day = '{day}'"));
}

#[test]
fn a_recent_crawl_asks_for_the_newest_days_and_those_that_were_missed() {
    let (site, day) = (site_by_day(), today() - 9.days());
    for options in ["--recent 33 --dry-run", "--recent 33 --sample 1", &format!("--from-date {day}")] {
        site.crawl(&format!("run days {options}")).exits(0);
    }
    assert!(!site.folder.path().join(STATE).exists());
    site.visits();
    site.crawl("run days --recent 33").exits(0);
    assert_eq!(site.asked().len(), 33);

    let missed = format!("https://p.example/{day}");
    forget(&site, day);
    site.fail(&missed, 404);
    site.crawl("run days --recent 33 --update").exits(3).says("--recent 33");
    let asked = site.asked();
    assert_eq!((asked.len(), &asked[0]), (5, &missed));
    site.serve(&missed, package(&["mended"]));
    site.crawl("run days --resume").exits(0);
    assert_eq!(site.asked(), [missed]);

    std::fs::remove_file(site.folder.path().join(STATE)).unwrap();
    site.crawl("run days --recent 10").exits(0);
    assert_eq!(site.asked().len(), 4 + 5, "the state is made again from what the journal last asked for");
}

#[test]
fn an_update_of_recent_days_reaches_back_to_where_the_crawl_ends() {
    let (site, last) = (site_by_day(), today() - 20.days());
    site.crawl(&format!("run days --from-date {last} --until-date {last}")).exits(0);
    site.crawl("run days --recent 5 --update").exits(0);
    assert_eq!(site.stored().len(), 21);
}

#[test]
fn each_part_has_its_own_query_unless_the_source_takes_no_end() {
    let [first, missed, newest, today] = [32, 9, 3, 0].map(|age| today() - age.days());
    let with_ends = [(first, today), (missed, missed), (newest, today)].map(|(a, b)| format!("from={a}&until={b}"));
    let without = [first, missed].map(|day| format!("from={day}"));
    for (until, queries) in [(", until = 'until'", &with_ends[..]), ("", &without)] {
        let (site, urls) = (Site::new(), queries.iter().map(|query| format!("https://p.example/ranges?{query}")));
        urls.clone().for_each(|url| site.serve(&url, package(&["1"])));
        site.one_page_spider("ranges", &format!("dates = {{ by = 'day', query = {{ from = 'from'{until} }} }}"));
        site.crawl("run ranges --recent 33").exits(0);
        forget(&site, missed);
        site.crawl("run ranges --recent 33").exits(0);
        assert_eq!(site.asked(), urls.collect::<Vec<_>>());
    }
}

#[test]
fn a_cycle_takes_the_next_value_at_each_run_though_one_fails() {
    let site = Site::new();
    site.write(
        "spiders/turns.toml",
        "[step.data]\neach.cycle.word = ['a', 'b']\nrequest.url = 'https://{word}.example/'",
    );
    site.serve("https://a.example/", package(&["1"]));
    for (options, host, status) in [("", "a", 0), ("--dry-run", "a", 0), ("", "b", 1), ("", "a", 0)] {
        site.crawl(&format!("run turns {options}")).exits(status);
        assert_eq!(site.asked(), [format!("https://{host}.example/")]);
    }
}

/// A site with the spiders `good`, which works, and `bad`, which doesn't.
fn good_and_bad() -> Site {
    let site = Site::new();
    ["good", "bad"].into_iter().for_each(|name| site.one_page_spider(name, ""));
    site.serve("https://p.example/good", package(&["1"]));
    site
}

#[test]
fn only_spiders_without_a_recent_complete_crawl_are_due() {
    let site = good_and_bad();
    site.crawl("run good bad --due --update").exits(3);
    site.serve("https://p.example/bad", package(&["2"]));
    site.visits();
    site.crawl("run good bad --due --update").exits(0).says("Due: 1 of 2");
    site.crawl("run good bad --due --update").exits(0).says("Nothing is due");
    assert_eq!(site.asked(), ["https://p.example/bad"]);
    site.crawl("run good --due -a qs:other=1");
    assert_eq!(site.asked(), ["https://p.example/good?other=1"]);
}

#[test]
fn far_fewer_entries_than_last_time_is_a_warning() {
    let site = good_and_bad();
    let warned = [10, 6, 2].map(|releases| {
        site.serve("https://p.example/good", package_of(releases));
        site.crawl("run good").exits(0).stderr.contains("far fewer releases")
    });
    assert_eq!(warned, [false, false, true]);
    site.run("status good").says("far fewer releases");
}

#[test]
fn an_expected_failure_is_excused_and_its_recovery_reported() {
    let site = good_and_bad();
    site.crawl("run good bad --set quality.expected_to_fail=bad").exits(0).says("failed, as expected");
    site.crawl("run good bad --set quality.expected_to_fail=good").exits(3).says("but it works");
    site.crawl("run good --set quality.expected_to_fail=god").exits(2);
}

#[test]
fn a_source_is_stopped_after_the_payload_that_passes_the_limit_of_bad_units() {
    for (bad, stopped) in [(6, false), (7, true)] {
        let site = Site::new();
        site.serve("https://p.example/lines", format!("{}{}", "broken\n".repeat(bad), package_of(10)));
        let ran = site.crawl("get https://p.example/lines --line-delimited").exits(3).says("10 releases");
        assert_eq!(ran.stderr.contains("quality.max_bad"), stopped, "{ran:?}");
    }
}

#[test]
fn a_seed_repeats_an_order() {
    let site = site_by_day();
    let first = |seed: u8| {
        site.crawl(&format!("run days --recent 20 --dry-run --shuffle={seed}")).exits(0);
        site.asked()
    };
    assert_eq!(first(1), first(1));
    assert_ne!(first(1), first(2));
}

#[test]
fn a_crawl_that_ran_out_of_time_resumes() {
    let site = site_by_day();
    let slowly = format!("--mirror {} --set politeness.delay=10m", site.mirror());
    site.run(&format!("run days --recent 20 --max-time 500ms {slowly}")).exits(3);
    site.crawl("run days --recent 20 --resume").exits(0);
    assert_eq!(site.stored().len(), 20);
}
