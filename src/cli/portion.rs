//! The options of `crawl run` for incrementers and keyed records.

use std::num::NonZeroU64;

use clap::Args;

use super::fetching::option_words;
use crate::crawler::{Options, Portion};
use crate::model::MaxAge;

#[derive(Args)]
#[command(next_help_heading = "Incrementers and keyed records")]
pub(super) struct PortionArgs {
    /// Take at most N new values of each incrementer, or refresh at most N records [default: all, or 1000 records]
    #[arg(long, value_name = "N")]
    max_iterations: Option<NonZeroU64>,
    /// Start each incrementer again, and fill each list again. Stored records stay
    #[arg(long)]
    reset: bool,
    /// Fetch only the record with this key. It can be repeated
    #[arg(long, value_name = "KEY", conflicts_with_all = ["max_iterations", "reset", "refresh", "from_file"])]
    identifier: Vec<String>,
    /// Fetch only the records not seen for this long (12h, 90d) or since this date, oldest first
    #[arg(long, value_name = "AGE", num_args = 0..=1, default_missing_value = "30d")]
    #[arg(conflicts_with_all = ["reset", "from_file", "sample", "dry_run"])]
    refresh: Option<String>,
}

impl PortionArgs {
    pub(super) fn add_to(&self, options: &mut Options) -> Result<(), String> {
        let refresh = self.refresh.as_deref().map(str::parse::<MaxAge>).transpose();
        options.portion = Portion {
            reset: self.reset,
            max_iterations: self.max_iterations,
            identifiers: self.identifier.clone(),
            refresh: refresh.map_err(|error| format!("--refresh: {error}."))?,
        };
        let most = self.max_iterations.map(|most| most.to_string());
        let keys = self.identifier.iter().map(|key| ("--identifier", Some(key.clone())));
        let given = [("--max-iterations", most), ("--refresh", self.refresh.clone())];
        options.command.extend(option_words(given.into_iter().chain(keys)));
        options.command.extend(self.reset.then(|| "--reset".to_owned()));
        Ok(())
    }
}
