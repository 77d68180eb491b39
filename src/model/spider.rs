//! The contract between a spider and the engine.

use std::io;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Ask, Cause, Description, File, FileError, FileItem, Plan, PlanError, Request, Response, Row, Task};

/// A spider's first tasks, made as they are needed.
pub type Tasks<'a, S> = Box<dyn Iterator<Item = Task<S>> + Send + 'a>;

/// Knows how to walk one source. It does no I/O, and has no clock or mutable state: whatever it must remember goes in
/// a request's step, which the journal keeps. So any crawl can resume, and a spider can be tested without a server.
pub trait Spider: Send + Sync + 'static {
    /// Where a request sits in the crawl: usually an enum.
    type Step: Serialize + DeserializeOwned + 'static;

    /// What the spider says about itself.
    fn description(&self) -> &Description;

    /// The first tasks, newest data first. The same plan must always give the same ones.
    fn start<'a>(&'a self, plan: &'a Plan) -> Result<Tasks<'a, Self::Step>, PlanError>;

    /// The first tasks, less the `taken` that are queued already. A spider with very many can do better than this.
    fn start_after<'a>(&'a self, plan: &'a Plan, taken: usize) -> Result<Tasks<'a, Self::Step>, PlanError> {
        Ok(Box::new(self.start(plan)?.skip(taken)))
    }

    /// The task for one value of an [incrementer](Description::incrementers), or for one keyed record. A 404 or 410,
    /// or an answer that gives no data and no request, is a miss for a value, rather than a failure.
    fn ask(&self, _plan: &Plan, _ask: Ask<'_>) -> Result<Task<Self::Step>, PlanError> {
        Err(cannot_be_asked(self.description()))
    }

    /// Turns a successful response into more requests and items. On an error, its files aren't stored.
    fn parse(&self, step: Self::Step, response: &Response, out: &mut Output<'_, Self::Step>) -> Result<(), ParseError>;

    /// Sees a response whose status is an error, once it will be retried no more, and says what it amounts to.
    fn failed(
        &self,
        _step: Self::Step,
        _response: &Response,
        _out: &mut Output<'_, Self::Step>,
    ) -> Result<Verdict, ParseError> {
        Ok(Verdict::Failure)
    }
}

fn cannot_be_asked(spider: &Description) -> PlanError {
    PlanError(format!("{} can't be asked for one record or value: it lacks the method `ask`.", spider.name))
}

/// What an error status amounts to.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Verdict {
    /// Something due is missing.
    Failure,
    /// A known habit of the publisher: counted, without changing the exit status.
    Expected,
    /// An ordinary answer, such as "no results" or a probe's "no".
    Answer,
}

/// Why a spider couldn't use a response.
#[derive(Debug, thiserror::Error)]
pub enum ParseError {
    /// The server may do better next time: ask again.
    #[error("{0}")]
    Retry(FileError),
    /// Asking again wouldn't help.
    #[error("{0}")]
    Fail(FileError),
    /// The body couldn't be read from this machine's disk.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl ParseError {
    /// Asks for the response again, within the usual number of attempts.
    pub fn retry(message: impl Into<String>) -> Self {
        Self::Retry(FileError::new(Cause::Invalid, message))
    }

    /// The response isn't what the spider expects. Say what that is.
    pub fn unexpected(message: impl Into<String>) -> Self {
        Self::Fail(FileError::new(Cause::Listing, message))
    }

    /// A value is larger than `limits.max_value`.
    pub fn too_large(limit: u64) -> Self {
        Self::Fail(super::settings::past_limit("one value in memory", limit, "limits.max_value"))
    }
}

impl From<url::ParseError> for ParseError {
    fn from(error: url::ParseError) -> Self {
        Self::unexpected(format!("a link isn't a URL: {error}"))
    }
}

impl From<url::ParseError> for PlanError {
    fn from(error: url::ParseError) -> Self {
        Self(format!("The spider's first request isn't a URL: {error}."))
    }
}

/// Something for the summary and the journal that is no failure.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    /// Something that the user should know.
    Warning(String),
    /// A number to add to the crawl's count under this label.
    Count(String, u64),
    /// An incrementer's value has been answered. Spiders needn't give these.
    Mark {
        /// What its position is kept under.
        lane: String,
        /// Which value it is.
        ordinal: u64,
        /// Whether the answer had anything.
        is_hit: bool,
    },
}

/// Where a spider's output goes, with each step as JSON. The engine's queues requests as they come, so that a listing
/// of any length takes no memory.
pub trait Emit {
    /// Takes a request.
    fn task(&mut self, task: Task<String>);
    /// Takes a payload.
    fn file(&mut self, file: File);
    /// Takes a failure that doesn't spoil the rest of the response.
    fn error(&mut self, error: FileError);
    /// Takes a note.
    fn note(&mut self, note: Note);
    /// Takes a row for a list. Only the driver of a spider that declares one has anywhere to put it.
    fn row(&mut self, list: &str, _row: Row) {
        self.error(FileError::new(Cause::Request, format!("the spider declares no list called {list:?}")));
    }
}

/// Takes what a spider makes of one response.
pub struct Output<'a, S> {
    plan: &'a Plan,
    emit: &'a mut dyn Emit,
    step: PhantomData<fn(S)>,
}

impl<'a, S: Serialize> Output<'a, S> {
    /// An output for a crawl with this plan.
    pub fn new(plan: &'a Plan, emit: &'a mut dyn Emit) -> Self {
        Self { plan, emit, step: PhantomData }
    }

    /// The crawl's dates and arguments.
    pub fn plan(&self) -> &'a Plan {
        self.plan
    }

    /// Queues a request whose answer comes back to the spider, at `step`.
    pub fn follow(&mut self, request: Request, step: S) {
        self.task(request.then(step));
    }

    /// Queues a request whose answer is data.
    pub fn download(&mut self, request: Request) {
        self.task(request.stored());
    }

    /// Queues a task.
    pub fn task(&mut self, task: Task<S>) {
        self.emit.task(erase(task));
    }

    /// Adds a row to a [list](super::Incrementer::List), unless it is there. [`Spider::ask`] gets it in its turn.
    pub fn enlist(&mut self, list: &str, row: Row) {
        self.emit.row(list, row);
    }

    /// Sends a payload to the pipeline: usually [`Response::file`].
    pub fn file(&mut self, file: File) {
        self.emit.file(file);
    }

    /// Sends a numbered piece to the pipeline.
    pub fn item(&mut self, item: FileItem) {
        self.emit.file(item.into());
    }

    /// Reports that something due is missing, and carries on.
    pub fn error(&mut self, error: FileError) {
        self.emit.error(error);
    }

    /// Tells the user something that is no failure.
    pub fn warn(&mut self, message: impl Into<String>) {
        self.emit.note(Note::Warning(message.into()));
    }

    /// Adds to a count that the summary shows, such as one for each of a publisher's feeds.
    pub fn count(&mut self, label: impl Into<String>, number: u64) {
        self.emit.note(Note::Count(label.into(), number));
    }
}

/// A [`Spider`] as the engine sees it, with its steps as JSON. Every spider is one.
pub trait AnySpider: Send + Sync {
    /// See [`Spider::description`].
    fn describe(&self) -> &Description;

    /// See [`Spider::start_after`].
    fn first_tasks<'a>(&'a self, plan: &'a Plan, taken: usize) -> Result<Tasks<'a, String>, PlanError>;

    /// See [`Spider::ask`].
    fn task_for(&self, _plan: &Plan, _ask: Ask<'_>) -> Result<Task<String>, PlanError> {
        Err(cannot_be_asked(self.describe()))
    }

    /// [`Spider::parse`] for a success, and [`Spider::failed`] for any other status.
    fn handle(&self, plan: &Plan, step: &str, response: &Response, emit: &mut dyn Emit) -> Result<Verdict, ParseError>;
}

impl<T: Spider> AnySpider for T {
    fn describe(&self) -> &Description {
        self.description()
    }

    fn first_tasks<'a>(&'a self, plan: &'a Plan, taken: usize) -> Result<Tasks<'a, String>, PlanError> {
        Ok(Box::new(self.start_after(plan, taken)?.map(erase)))
    }

    fn task_for(&self, plan: &Plan, ask: Ask<'_>) -> Result<Task<String>, PlanError> {
        self.ask(plan, ask).map(erase)
    }

    fn handle(&self, plan: &Plan, step: &str, response: &Response, emit: &mut dyn Emit) -> Result<Verdict, ParseError> {
        let step = serde_json::from_str(step).map_err(|error| {
            let message = format!("the spider has changed since this was queued ({error}): start a new crawl");
            ParseError::Fail(FileError::new(Cause::Request, message))
        })?;
        let mut out = Output::new(plan, emit);
        if response.is_success() {
            self.parse(step, response, &mut out).map(|()| Verdict::Answer)
        } else {
            self.failed(step, response, &mut out)
        }
    }
}

/// A step that can't be written is kept as the reason, and so fails its own request when it is read.
fn erase<S: Serialize>(task: Task<S>) -> Task<String> {
    let step = task.step.map(|step| serde_json::to_string(&step).unwrap_or_else(|error| error.to_string()));
    Task { request: task.request, step }
}
