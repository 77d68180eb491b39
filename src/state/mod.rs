//! What outlives a crawl: one SQLite file, `<output>/.crawl-state`, that several processes can share.
//!
//! It is folded in from journals, which stay the truth. Each [`Topic`] is a file here, with its tables and its fold,
//! and a line in [`TOPICS`]. Spiders do no I/O, so what they need from it is read into their plan.

mod days;
mod history;
mod positions;
mod turns;

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};

pub use history::{Choice, History};
pub(crate) use history::{changed_key, note_cached};

use crate::engine::journal::{Header, Journal};
use crate::engine::{Error, Summary, directory};

const NAME: &str = ".crawl-state";
const FORMAT: u32 = 1;
/// Another process may be folding a large crawl.
const PATIENCE: Duration = Duration::from_secs(600);
const FOLDED: &str = "CREATE TABLE IF NOT EXISTS folded (
    spider TEXT NOT NULL, crawl TEXT NOT NULL, run TEXT NOT NULL, PRIMARY KEY (spider, crawl)) WITHOUT ROWID;";

const TOPICS: &[Topic] = &[days::TOPIC, turns::TOPIC, positions::TOPIC, history::TOPIC];

type Result<T> = std::result::Result<T, Error>;

/// One kind of thing that is remembered.
struct Topic {
    /// Its `CREATE … IF NOT EXISTS` statements.
    tables: &'static str,
    /// Whether a crawl has anything for it. With no such crawl, there is no state file.
    concerns: fn(&Header) -> bool,
    /// Takes in a crawl as it now stands, in one transaction. It is called again after each later run of that crawl,
    /// and doing it twice must change nothing.
    fold: fn(&Connection, &Journal, &Summary) -> Result<()>,
}

/// The state of one output folder.
pub struct State {
    connection: Connection,
}

impl State {
    /// The state as it stands, for reading. Where there is none it is empty, and no file is made.
    pub fn read(output: &Path) -> Result<Self> {
        if output.join(NAME).is_file() { Self::create(output) } else { Self::temporary() }
    }

    /// An empty state, which goes when it is dropped.
    pub(crate) fn temporary() -> Result<Self> {
        Self::start(Connection::open("")?)
    }

    /// A temporary state, with just this crawl folded in.
    fn of_one(crawl: &Path) -> Result<Self> {
        let (state, journal) = (Self::temporary()?, Journal::open(crawl)?);
        state.take_in(&journal, &journal.header()?).map(|()| state)
    }

    pub(crate) fn create(output: &Path) -> Result<Self> {
        let path = output.join(NAME);
        let open = || {
            let connection = Connection::open(&path)?;
            connection.busy_timeout(PATIENCE)?;
            match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
                format if format > FORMAT => Err(Error::Newer(path.clone(), format)),
                _ => Self::start(connection),
            }
        };
        open().map_err(|error| match error {
            Error::Journal(cause) => {
                let remedy = "If it is damaged, move it away: it is made again from the crawls that are there.";
                std::io::Error::other(format!("can't use {}: {cause}. {remedy}", path.display())).into()
            }
            other => other,
        })
    }

    fn start(connection: Connection) -> Result<Self> {
        let tables: String = TOPICS.iter().map(|topic| topic.tables).collect();
        connection.execute_batch(&format!("{FOLDED} {tables}"))?;
        if connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? < FORMAT {
            connection.pragma_update(None, "user_version", FORMAT)?;
        }
        Ok(Self { connection })
    }

    /// The state, with every crawl of `spider` folded in, oldest first: a killed process may have left one out.
    pub fn caught_up(output: &Path, spider: &str) -> Result<Self> {
        let crawls: Vec<_> = directory::journalled(&output.join(spider)).collect();
        for crawl in crawls.iter().rev().filter(|crawl| !directory::is_locked(crawl)) {
            match Self::fold(output, crawl) {
                // It was killed before it had a plan.
                Ok(()) | Err(Error::Usage(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Self::read(output)
    }

    /// Folds in a crawl that isn't running, unless that is done or no topic concerns it. Samples and replays, which
    /// aren't in their spider's own folder, and dry runs, which aren't in `output`, are never folded in.
    pub fn fold(output: &Path, crawl: &Path) -> Result<()> {
        let journal = Journal::open(crawl)?;
        let header = journal.header()?;
        if topics(&header).next().is_none() || crawl.parent() != Some(&output.join(&header.spider)) {
            return Ok(());
        }
        Self::create(output)?.take_in(&journal, &header)
    }

    fn take_in(&self, journal: &Journal, header: &Header) -> Result<()> {
        let last_run = "SELECT started || '/' || coalesce(ended, '') FROM runs ORDER BY id DESC LIMIT 1";
        let run: String = journal.read(|tables| Ok(tables.query_row(last_run, [], |row| row.get(0))?))?;
        let name = journal.directory().file_name().unwrap_or_default().to_string_lossy();
        let tables = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let select = "SELECT run FROM folded WHERE spider = ? AND crawl = ?";
        let folded: Option<String> = tables.query_row(select, (&header.spider, &name), |row| row.get(0)).optional()?;
        if folded.as_ref() != Some(&run) {
            let summary = Summary::read(journal.directory())?;
            topics(header).try_for_each(|topic| (topic.fold)(&tables, journal, &summary))?;
            tables.execute("INSERT OR REPLACE INTO folded VALUES (?, ?, ?)", (&header.spider, &name, &run))?;
        }
        Ok(tables.commit()?)
    }
}

fn topics(header: &Header) -> impl Iterator<Item = &Topic> {
    TOPICS.iter().filter(|topic| (topic.concerns)(header))
}

/// Tells apart the crawls of one spider that ask for different things.
fn scope(header: &Header) -> String {
    serde_json::json!([header.plan.arguments, header.targets]).to_string()
}
