//! `crawl completions` and `crawl man`, both made from the definition that `--help` shows.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use clap::builder::PossibleValuesParser;
use clap::{Arg, Args, Command};
use clap_complete::Shell;

use super::global::App;
use super::{Exit, command};

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  echo 'source <(crawl completions bash)' >> ~/.bashrc
  crawl completions zsh > ~/.zfunc/_crawl
  crawl completions fish > ~/.config/fish/completions/crawl.fish

The script names the spiders that there are when it is made, your own among them.";

const MAN_EXAMPLES: &str = "\
Examples:
  crawl man | man -l -
  crawl man ~/.local/share/man/man1";

#[derive(Args)]
#[command(after_help = COMPLETIONS_EXAMPLES)]
pub(super) struct Completions {
    /// The shell
    shell: Shell,
}

#[derive(Args)]
#[command(after_help = MAN_EXAMPLES)]
pub(super) struct Man {
    /// Write crawl.1, and a page for each command, in this folder [default: print crawl.1]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

impl Completions {
    pub(super) fn run(self, app: &App) -> Exit {
        // A spider is named after its file, and the script isn't quoted for any name at all.
        let is_plain = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
        let names: Vec<_> = app.registry()?.names().filter(is_plain).map(str::to_owned).collect();
        let offer_names = |argument: Arg| {
            if takes_spider(&argument) { argument.value_parser(PossibleValuesParser::new(&names)) } else { argument }
        };
        let mut offering = command().mut_subcommands(|command| command.mut_args(offer_names));
        // The generator panics if it can't write.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut offering, "crawl", &mut script);
        // For fish, it leaves out the values of arguments that aren't options.
        if self.shell == Shell::Fish {
            let commands = offering.get_subcommands().filter(|command| command.get_positionals().any(takes_spider));
            let (commands, names) = (commands.map(Command::get_name).collect::<Vec<_>>().join(" "), names.join(" "));
            writeln!(script, "complete -c crawl -n '__fish_seen_subcommand_from {commands}' -a '{names}'")?;
        }
        io::stdout().write_all(&script)?;
        Ok(0)
    }
}

fn takes_spider(argument: &Arg) -> bool {
    argument.get_value_names().unwrap_or_default().iter().any(|name| matches!(name.as_str(), "SPIDER" | "CRAWL"))
}

impl Man {
    pub(super) fn run(self) -> Exit {
        match self.folder {
            None => clap_mangen::Man::new(command()).render(&mut io::stdout())?,
            Some(folder) => fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(command(), &folder))
                .with_context(|| format!("can't write the pages in {}", folder.display()))?,
        }
        Ok(0)
    }
}
