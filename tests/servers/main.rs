//! Tests that need real servers, which the scripts in `.ci/services` install and start.
mod clients;
mod postgres;
mod process;
mod readers;
#[allow(dead_code, reason = "these tests use a part of it")]
#[path = "../main/site.rs"]
mod site;
#[path = "../support/jobs.rs"]
mod support;
mod upload;
mod workers;
