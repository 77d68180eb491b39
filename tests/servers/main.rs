//! Tests that need real servers, which the scripts in `.ci/services` install and start.
mod clients;
#[path = "../support/jobs.rs"]
mod support;
mod upload;
mod workers;
