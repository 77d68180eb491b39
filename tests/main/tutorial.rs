//! Follows `docs/writing-spiders.md` from top to bottom.

use crate::site::{Ran, Site};

const TUTORIAL: &str = include_str!("../../docs/writing-spiders.md");
/// Its Rust is quoted from these, which have tests of their own.
const PROGRAMS: [&str; 2] =
    [include_str!("../../src/authoring/templates/spider.rs"), include_str!("../../examples/own_program.rs")];

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn each_command_works_and_prints_what_the_tutorial_shows() {
    let (site, mut printed, mut commands) = (Site::new(), String::new(), 0);
    site.write("tutorial.har", include_str!("../../examples/tutorial.har"));
    for (language, block) in TUTORIAL.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
        match language {
            "sh" => {
                for command in block.lines().filter_map(|line| line.strip_prefix("crawl ")) {
                    let fetches = command.starts_with("run") || command.contains("--from ");
                    let command = command.replace('\'', "") + if fetches { " --replay tutorial.har" } else { "" };
                    printed = words(&Ran::of(&mut site.command(&command)).exits(0).stdout);
                    commands += 1;
                }
            }
            "text" => block.lines().for_each(|line| assert!(printed.contains(&words(line)), "no {line} in {printed}")),
            "toml" => site.write(block.lines().next().unwrap().strip_prefix("# ").unwrap(), block),
            _ => assert!(PROGRAMS.iter().any(|program| words(program).contains(&words(block))), "{block}"),
        }
    }
    assert!(commands > 5);
    site.run("test").exits(0).says("freedonia: passed").says("suppliers: passed");
}
