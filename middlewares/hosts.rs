//! What is known about each host, shared by every crawl in the process.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::robots::RobotsCache;
use super::throttle::Pace;

/// The state of every host that has been asked for anything.
#[derive(Default)]
pub struct Hosts(Mutex<HashMap<String, Arc<Host>>>);

#[derive(Default)]
pub(super) struct Host {
    pub(super) pace: Pace,
    pub(super) robots: RobotsCache,
}

impl Hosts {
    pub(super) fn get(&self, name: &str) -> Arc<Host> {
        self.0.lock().entry(name.to_owned()).or_default().clone()
    }
}
