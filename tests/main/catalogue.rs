//! The built-in spiders, as a whole.

use crawl::model::{Description, Plan, Settings, State};
use crawl::spiders::Registry;

fn descriptions() -> Vec<Description> {
    let registry = Registry::builtin();
    registry.names().map(|name| registry.get(name).unwrap().describe().clone()).collect()
}

fn politeness<'a>(spider: &'a Description, key: &str) -> Option<&'a toml::Value> {
    spider.settings.get("politeness")?.get(key)
}

#[test]
fn every_spider_has_complete_metadata() {
    let all = descriptions();
    assert!(all.len() >= 134, "only {} spiders", all.len());
    for spider in &all {
        let name = &spider.name;
        assert!(!spider.country.is_empty() && !spider.publisher.is_empty(), "{name} lacks its country or publisher");
        assert!(!spider.documentation.is_empty(), "{name} has no documentation");
        for link in &spider.documentation {
            assert!(link.parse::<url::Url>().is_ok() && !link.contains('{'), "{name}: {link}");
        }
        assert!(spider.arguments.values().all(|argument| !argument.help.is_empty()), "{name} has no help");
        assert!(spider.credentials.is_empty() || spider.auth.is_some(), "{name} never sends its credentials");
        let says_when = !spider.caveats.is_empty() || spider.dates.as_ref().is_some_and(|dates| dates.last.is_some());
        assert!(spider.state == State::Active || says_when, "{name} doesn't say when it stopped");
        if let Some(preferred) = &spider.prefer {
            let other = all.iter().find(|other| other.name == *preferred).expect(preferred);
            assert!(other.country == spider.country && other.prefer.is_none(), "{name} prefers {preferred}");
        }
    }
}

#[test]
fn every_spider_starts_with_its_default_dates() {
    let registry = Registry::builtin();
    for name in registry.names() {
        let spider = registry.get(name).unwrap();
        let plan = Plan::new(spider.describe(), (None, None), &[], "2026-09-01T10:00:00Z".parse().unwrap()).unwrap();
        assert!(plan.range.is_none_or(|range| range.from.year() >= 1999), "{name} has no first date");
        assert!(spider.first_tasks(&plan, 0).unwrap().next().is_some(), "{name} asks for nothing");
    }
}

#[test]
fn no_spider_is_faster_than_the_default() {
    let default = Settings::default().politeness.concurrency.get() as i64;
    for spider in descriptions() {
        let concurrency = politeness(&spider, "concurrency").and_then(toml::Value::as_integer);
        assert!(concurrency.is_none_or(|in_flight| in_flight <= default), "{}", spider.name);
        assert_eq!(politeness(&spider, "throttle"), None, "{}", spider.name);
        assert_eq!(politeness(&spider, "robots"), Some(&"named".into()), "{}", spider.name);
        assert_eq!(politeness(&spider, "max_load").is_none(), spider.name == "mexico_cdmx", "{}", spider.name);
    }
}

#[test]
fn the_source_folder_loads_as_a_users_folder_without_a_notice() {
    let mut registry = Registry::builtin();
    registry.load_folder(concat!(env!("CARGO_MANIFEST_DIR"), "/spiders").as_ref());
    assert_eq!(registry.notices(), [""; 0]);
    assert!(registry.names().eq(Registry::builtin().names()));
}

/// What a command prints in an empty folder.
fn output(arguments: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let ran = assert_cmd::cargo_bin_cmd!("crawl").current_dir(&folder).args(arguments).assert().success();
    String::from_utf8(ran.get_output().stdout.clone()).unwrap()
}

#[test]
fn the_page_of_spiders_is_current() {
    let is_current = output(&["list", "--markdown"]).lines().eq(include_str!("../../docs/spiders.md").lines());
    assert!(is_current, "run: cargo run -- list --markdown > docs/spiders.md");
}

#[test]
fn list_filters_by_every_word_whatever_its_case_and_accents() {
    assert_eq!(output(&["list", "--names", "MÉXICO", "yucatan's"]), "mexico_yucatan_inaip\n");
    assert_eq!(output(&["list", "--names", "token", "hacienda"]), "paraguay_hacienda\n");
    assert_eq!(output(&["list", "--json", "atlantis"]), "[]\n");
    assert!(output(&["list", "austria"]).contains("gone, challenge"));
}

#[test]
fn show_gives_repairs_credentials_pace_and_the_spider_to_prefer() {
    let chile = output(&["show", "chile_compra_api_records"]);
    assert!(chile.contains("NUL bytes") && chile.contains("chile_compra_api_releases, for most uses"), "{chile}");
    let paraguay = output(&["show", "paraguay_dncp_releases"]);
    for fact in ["KINGFISHER_PARAGUAY_DNCP_REQUEST_TOKEN", "1 request at a time", "than paraguay_dncp_records"] {
        assert!(paraguay.contains(fact), "{paraguay}");
    }
}
