//! The manual is true: its commands work, and its links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::Value;

use crate::site::{Ran, Site, files_under, linked, package};

fn root() -> &'static Path {
    env!("CARGO_MANIFEST_DIR").as_ref()
}

fn pages() -> Vec<PathBuf> {
    let mut pages = files_under(&root().join("docs"));
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    pages.extend(["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(|name| root().join(name)));
    pages
}

/// The arguments of each `crawl` command in a page's shell and cron examples, or in a command's help.
fn commands(text: &str) -> Vec<Vec<String>> {
    let command = Regex::new(r"(?m)(?:^ *|&& |\| |^cargo run --release)(?:crawl|(?: )--) ([a-z][^|<>#\n]*)").unwrap();
    let words = |line: &str| shlex::split(line.split(" && ").next().unwrap()).expect(line);
    command.captures_iter(&text.replace("\\\n", " ")).map(|found| words(&found[1])).collect()
}

fn commands_in(page: &Path) -> Vec<Vec<String>> {
    let text = fs::read_to_string(page).unwrap();
    let block = Regex::new(r"(?s)```(?:sh|cron)\n(.*?)```").unwrap();
    block.captures_iter(&text).flat_map(|block| commands(&block[1])).collect()
}

fn assert_parses(words: &[String]) {
    let typed = ["crawl".to_owned()].into_iter().chain(words.iter().cloned());
    let is_expanded = words.iter().any(|word| word.starts_with("$("));
    // An argument that an example takes from a variable.
    let variable = |argument: clap::Arg| if argument.get_env().is_some() { argument.required(false) } else { argument };
    let command = crawl::cli::command().mut_subcommands(|command| command.mut_args(variable));
    if let (Err(error), false) = (command.try_get_matches_from(typed), is_expanded) {
        assert!(!error.use_stderr(), "crawl {}: {error}", words.join(" "));
    }
}

/// Mexico City and one more publisher, both made up, and the files that the examples name.
fn publishers() -> Site {
    let (site, har) = (Site::new(), fs::read_to_string(root().join("examples/mexico_cdmx.har")).unwrap());
    for entry in serde_json::from_str::<Value>(&har).unwrap()["log"]["entries"].as_array().unwrap() {
        site.serve(entry["request"]["url"].as_str().unwrap(), entry["response"]["content"]["text"].as_str().unwrap());
    }
    site.serve("https://datosabiertostianguisdigital.cdmx.gob.mx/api/*", "[]");
    site.serve("https://publisher.example/releases.json", linked(&["a"], "?page=2"));
    site.serve("https://publisher.example/releases.json?page=2", package(&["b"]));
    site.serve("https://publisher.example/api", r#"{"results": [{"ocid": "a", "releases": []}]}"#);
    site.write("releases.jsonl.gz", r#"{"ocid": "a", "id": "1"}"#);
    site.write("examples/mexico_cdmx.har", &har);
    site
}

#[test]
fn the_commands_of_the_readme_and_of_using_work_in_their_order() {
    for page in ["README.md", "docs/using.md"] {
        let (site, commands) = (publishers(), commands_in(&root().join(page)));
        assert!(commands.len() > 4, "{page}");
        for words in commands {
            let fetches = ["run", "get", "pluck"].contains(&words[0].as_str()) && !words.contains(&"--replay".into());
            let line = words.join(" ");
            let ran = Ran::of(&mut if fetches { site.fetching(&line) } else { site.command(&line) });
            assert_eq!(ran.status, 0, "{page}: crawl {line}\n{}", ran.stderr);
        }
    }
}

#[test]
fn every_other_command_in_the_manual_is_understood() {
    let commands: Vec<_> = pages().iter().flat_map(|page| commands_in(page)).collect();
    assert!(commands.len() > 30);
    commands.iter().for_each(|words| assert_parses(words));
}

#[test]
fn each_command_has_an_example_in_its_help() {
    for command in crawl::cli::command().get_subcommands() {
        let examples = commands(&command.get_after_help().map(ToString::to_string).unwrap_or_default());
        assert!(examples.iter().any(|words| words[0] == command.get_name()), "{}", command.get_name());
        examples.iter().for_each(|words| assert_parses(words));
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r#"(?:\]\(|src=")([^):"\#]*)(?:\#([^)]*))?[)"]"#).unwrap();
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for page in pages() {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            assert!(target.exists(), "{}: {}", page.display(), &found[0]);
            if let Some(wanted) = found.get(2) {
                let text = fs::read_to_string(target).unwrap();
                let mut headings = text.lines().filter(|line| line.starts_with('#'));
                assert!(headings.any(|line| anchor(line) == wanted.as_str()), "{}: {}", page.display(), &found[0]);
            }
        }
    }
}

#[test]
fn completions_offer_the_users_own_spiders() {
    let site = Site::new();
    site.one_page_spider("made_up_town", "");
    site.write("spiders/$(odd).toml", "step.data.request.url = 'https://p.example/'");
    for shell in ["bash", "zsh", "fish"] {
        let ran = site.run(&format!("completions {shell}")).exits(0).says("made_up_town").says("mexico_cdmx");
        assert!(!ran.stdout.contains("$(odd)"));
    }
}

#[test]
fn there_is_a_manual_page_for_each_command() {
    let site = Site::new();
    site.run("man").exits(0).says(".TH crawl 1");
    site.run("man pages").exits(0);
    assert!(site.read("pages/crawl-run.1").contains(r"\-\-from\-date"));
}
