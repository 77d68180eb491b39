//! What `run` and `get` share: their options, and running crawls with progress and Ctrl-C.

use std::num::{NonZeroU16, NonZeroU64};
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Args;
use futures_util::{StreamExt, stream};
use jiff::civil::DateTime;
use tokio::sync::watch;

use super::export::Exporting;
use super::fetching::option_words;
use super::global::pair;
use super::{Exit, Usage, logging, positive, progress, summary};
use crate::crawler::{Finished, Options, Prepared};
use crate::engine::{self, Control, Ending, Mode, Outcome};
use crate::model::Period;
use crate::model::settings::parse_duration;

#[derive(Args)]
#[command(next_help_heading = "What to collect")]
pub(super) struct Crawling {
    /// The first year, month, day or time: 2020, 2020-01, 2020-01-31 or 2020-01-31T12:00:00
    #[arg(long, value_name = "DATE")]
    from_date: Option<Period>,
    /// The last one, which counts whole
    #[arg(long, value_name = "DATE")]
    until_date: Option<Period>,
    /// The last DAYS days, for a daily run: the newest every time, and older ones in rotation
    #[arg(long, value_name = "DAYS", value_parser = positive::<NonZeroU16>)]
    #[arg(conflicts_with_all = ["from_date", "until_date"])]
    recent: Option<NonZeroU16>,
    /// An argument of the spider, qs:NAME for a query parameter, or path
    #[arg(short = 'a', long = "argument", value_name = "NAME=VALUE", value_parser = pair)]
    arguments: Vec<(String, String)>,
    /// Stop after N files, newest first
    #[arg(long, value_name = "N", value_parser = positive::<NonZeroU64>)]
    sample: Option<NonZeroU64>,
    /// Take a sample of one file, and keep nothing
    #[arg(long, conflicts_with_all = ["resume", "update", "crawl_time"])]
    dry_run: bool,
    /// Carry on the latest unfinished crawl, retrying what failed
    #[arg(long, help_heading = "Carrying on")]
    resume: bool,
    /// Top up the latest crawl with what is new
    #[arg(long, conflicts_with = "resume", help_heading = "Carrying on")]
    update: bool,
    /// Use the crawl directory of this time or name
    #[arg(long, value_name = "TIME", value_parser = Options::parse_crawl_time, help_heading = "Carrying on")]
    crawl_time: Option<DateTime>,
    /// Stop, ready to resume, after this long: 90s, 2h
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, help_heading = "Carrying on")]
    pub max_time: Option<Duration>,
    /// When the crawl ends: compile, check, or both, with a comma
    #[arg(long, value_name = "STEPS", help_heading = "Afterwards")]
    steps: Option<String>,
    /// Copy the data files to S3, with a manifest last
    #[arg(long, value_name = "s3://BUCKET/PREFIX", help_heading = "Afterwards")]
    upload: Option<String>,
    /// Vary the order of spiders and of their first requests; a seed repeats an order
    #[arg(long, value_name = "SEED", num_args = 0..=1, require_equals = true)]
    shuffle: Option<Option<u64>>,
    #[command(flatten)]
    exporting: Exporting,
}

impl Crawling {
    /// The options, whose command holds only the words of these.
    pub(super) fn options(&self) -> Result<Options, Usage> {
        let mut options = Options {
            from: self.from_date,
            until: self.until_date,
            recent: self.recent,
            sample: self.sample.map(NonZeroU64::get),
            dry_run: self.dry_run,
            crawl_time: self.crawl_time,
            mode: if self.resume {
                Mode::Resume
            } else if self.update {
                Mode::Update
            } else {
                Mode::Start
            },
            shuffle: self.shuffle.map(|seed| seed.unwrap_or_else(new_seed)),
            ..Options::default()
        };
        self.arguments.iter().try_for_each(|(name, value)| options.argument(name, value)).map_err(Usage)?;
        options.hand_off.extend(self.steps.clone().map(|steps| ("steps".to_owned(), steps)));
        if options.recent.is_some() && options.from.or(options.until).is_some() {
            return Err(Usage("--recent chooses the dates itself. Leave out from_date and until_date.".to_owned()));
        }
        let arguments = options.arguments.iter().map(|(name, value)| (name, value)).chain(&options.hand_off);
        options.command = option_words(
            [
                ("--from-date", options.from.map(|period| period.to_string())),
                ("--until-date", options.until.map(|period| period.to_string())),
                ("--recent", options.recent.map(|days| days.to_string())),
                ("--sample", options.sample.map(|size| size.to_string())),
            ]
            .into_iter()
            .chain(arguments.map(|(name, value)| ("-a", Some(format!("{name}={value}"))))),
        );
        self.exporting.add_to(&mut options);
        super::fetching::add_upload(&mut options, self.upload.as_ref());
        Ok(options)
    }
}

fn new_seed() -> u64 {
    let seed = fastrand::u64(..1_000_000);
    tracing::info!("--shuffle={seed} repeats this order");
    seed
}

/// What came of one spider's run.
pub(super) struct Ran {
    pub spider: String,
    /// `None` if the command was stopped before its turn.
    pub result: Option<Result<Finished, engine::Error>>,
    pub control: Arc<Control>,
    pub time: Duration,
}

impl Ran {
    pub(super) fn outcome(&self) -> Outcome {
        match &self.result {
            Some(Ok(finished)) => finished.summary.outcome(),
            Some(Err(_)) => Outcome::Failed,
            None => Outcome::Incomplete,
        }
    }
}

/// Runs one crawl, and says how it went.
pub(super) fn run_one(crawl: Prepared, max_time: Option<Duration>) -> Exit {
    let (ran, _) = run_all(vec![crawl], max_time)?;
    let Some(Ran { result: Some(result), control, time, .. }) = ran.into_iter().next() else {
        return Ok(Outcome::Interrupted.exit_status());
    };
    let finished = result?;
    summary::close(&finished, &control.progress, time)?;
    Ok(finished.summary.outcome().exit_status())
}

/// Runs crawls interleaved, starting another as soon as one ends. Gives them in the order that they ended, and whether
/// the user interrupted.
pub(super) fn run_all(crawls: Vec<Prepared>, max_time: Option<Duration>) -> anyhow::Result<(Vec<Ran>, bool)> {
    let at_once = crawls.first().map_or(1, |crawl| crawl.settings.run.max_spiders.get());
    // Only waiting happens on this thread: spiders and pipelines run on the blocking ones.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (stop, stopping) = watch::channel(None);
    let ran = runtime.block_on(async {
        tokio::spawn(stop_when_told(signals()?, stop, max_time));
        let running = stream::iter(crawls).map(|crawl| run(crawl, stopping.clone()));
        anyhow::Ok(running.buffer_unordered(at_once).collect().await)
    })?;
    // A name lookup that hangs can't be cancelled, and mustn't hold the exit.
    runtime.shutdown_background();
    Ok((ran, *stopping.borrow() == Some(Ending::Interrupted)))
}

async fn run(crawl: Prepared, mut stopping: watch::Receiver<Option<Ending>>) -> Ran {
    let (spider, control, started) = (crawl.description().name.clone(), Arc::<Control>::default(), Instant::now());
    let mut result = None;
    if stopping.borrow().is_none() {
        let crawling = async {
            let opened = crawl.open_unless_stopped(&control).await?;
            Some(async { opened?.run(control.clone()).await }.await)
        };
        let watching = async {
            if let Some(ending) = stopping.wait_for(Option::is_some).await.ok().and_then(|ending| ending.clone()) {
                control.stop(ending);
            }
            std::future::pending().await
        };
        result = tokio::select! {
            biased;
            result = crawling => result,
            never = watching => never,
            never = progress::show(&spider, &control.progress) => match never {},
        };
    }
    Ran { spider, result, control, time: started.elapsed() }
}

async fn stop_when_told(mut signals: Signals, stop: watch::Sender<Option<Ending>>, max_time: Option<Duration>) {
    let deadline = tokio::time::sleep(max_time.unwrap_or_default());
    tokio::select! {
        () = signals.next() => {
            stop.send_replace(Some(Ending::Interrupted));
            tracing::info!("stopping; press Ctrl-C again to stop at once, which is safe too");
        }
        () = deadline, if max_time.is_some() => drop(stop.send_replace(Some(Ending::OutOfTime))),
    }
    signals.next().await;
    logging::BARS.clear().ok();
    std::process::exit(Outcome::Interrupted.exit_status().into());
}

/// Ctrl-C, and a service manager's request to stop.
pub(super) struct Signals {
    #[cfg(unix)]
    streams: [tokio::signal::unix::Signal; 2],
}

/// Starts to catch the signals. It needs a running runtime.
pub(super) fn signals() -> std::io::Result<Signals> {
    #[cfg(unix)]
    use tokio::signal::unix::{SignalKind, signal};
    Ok(Signals {
        #[cfg(unix)]
        streams: [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?],
    })
}

/// Catches the signals for a command that has no runtime, and calls `act` on another thread at each.
pub(super) fn on_each_signal(mut act: impl FnMut() + Send + 'static) -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let mut signals = runtime.block_on(async { signals() })?;
    std::thread::spawn(move || {
        loop {
            runtime.block_on(signals.next());
            act();
        }
    });
    Ok(())
}

impl Signals {
    pub(super) async fn next(&mut self) {
        #[cfg(unix)]
        futures_util::future::select_all(self.streams.iter_mut().map(|stream| Box::pin(stream.recv()))).await;
        #[cfg(not(unix))]
        tokio::signal::ctrl_c().await.ok();
    }
}
