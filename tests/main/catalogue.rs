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
