//! The vocabulary that spiders, middlewares, pipelines and the engine share. It uses nothing else of ours.
//!
//! A [`Spider`] gives [`Request`]s. Each comes back as a [`Response`], which the spider turns into more requests and
//! into [`File`]s. A [`Pipeline`] decodes those, as the spider's [`Format`] says, into a [`Store`]. Whatever goes wrong
//! on the way is a [`FileError`].

mod body;
mod checksum;
mod date_input;
mod dates;
mod description;
mod folders;
mod format;
pub mod formatters;
mod handling;
mod incrementer;
mod item;
mod keyed;
pub mod layout;
mod max_age;
mod one_or_many;
mod password;
mod plan;
mod ranges;
mod request;
mod response;
pub mod settings;
mod spider;
mod spool;
mod stage;
mod store;
mod suggest;
pub mod text;
mod unflatten;
mod wording;

pub use body::{Body, Seekable};
pub use checksum::{Checksum, Verifier};
pub use date_input::{DateError, Period};
pub use dates::{DateRange, Dates, Granularity, RangeQuery, RangeUse};
pub use description::{Argument, Auth, Credential, Description, Frequency, State, TokenAuth};
pub use folders::FanOut;
pub use format::{Decode, Format, Invalid, Kind, OcdsVersion, Repair};
pub use formatters::Formatter;
pub use handling::{Conditions, Fetcher, Handling, Intake, Judge, Judgement, Meter};
pub(crate) use incrementer::{Answers, Lane, Numbered, Position, Sequence};
pub use incrementer::{Ask, Incrementer, Keys, Row, Stretch};
pub use item::{Cause, File, FileError, FileItem};
pub use keyed::{Keyed, Record, Sighting};
pub use max_age::MaxAge;
pub use one_or_many::OneOrMany;
pub(crate) use password::without_password;
pub use plan::{Plan, PlanError};
pub(crate) use ranges::Ranges;
pub use request::{Request, Retry, Task};
pub use response::Response;
pub use settings::Settings;
pub use spider::{AnySpider, Emit, Note, Output, ParseError, Spider, Tasks, Verdict};
pub use spool::{Spool, SpoolWriter};
pub use stage::{Content, Fault, Reader, Stage, Workspace};
pub(crate) use store::scratch_in;
pub use store::{Draft, Halt, Pipeline, Scratch, Store};
pub use suggest::{did_you_mean, nearest};
pub use unflatten::{UnflattenOptions, UnflattenSchema};
pub use wording::count;
pub(crate) use wording::shortened;
