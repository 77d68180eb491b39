//! Each host's pace: how many requests are in flight, and when the next may start.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use tower::ServiceExt;

use super::{Hosts, Middleware};
use crate::model::settings::{Politeness, RetrySettings};
use crate::model::{Cause, Fetcher, FileError, Request, Response, Settings};

const FIRST_SLOWING: Duration = Duration::from_secs(1);
const MOST_SLOWING: Duration = Duration::from_secs(60);
/// Keeps a server's figure from overflowing the clock.
const LONGEST_PAUSE: Duration = Duration::from_hours(24 * 365);

/// Holds a request until its host is ready. The longest wait wins, of: the delay with its random extra, `Crawl-delay`,
/// the load limit, slowing down for a host in trouble, and `Retry-After`.
#[derive(Clone)]
pub struct ThrottleLayer {
    politeness: Politeness,
    retry: RetrySettings,
    hosts: Arc<Hosts>,
    live: bool,
}

/// One host's pace, across all spiders.
#[derive(Default)]
pub(super) struct Pace {
    /// Only its holder watches the state, and it is fair, so requests start in the order that they came.
    turnstile: tokio::sync::Mutex<()>,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    in_flight: usize,
    thinking: usize,
    last_start: Option<Instant>,
    /// When the delay of the spider that asked last runs out.
    delayed_until: Option<Instant>,
    /// When the think time so far is within the load limit.
    loaded_until: Option<Instant>,
    paused_until: Option<Instant>,
    crawl_delay: Duration,
    slowing: Duration,
    usual_think: Option<Duration>,
}

/// A request's share of its host, given back even if the request is dropped.
struct Turn<'a> {
    pace: &'a Pace,
    started: Instant,
    thinking: bool,
    held_back: Duration,
}

impl Pace {
    pub(super) fn set_crawl_delay(&self, delay: Duration) {
        self.state.lock().crawl_delay = delay;
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_one();
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.pace.change(|state| {
            state.in_flight -= 1;
            state.thinking -= usize::from(self.thinking);
        });
    }
}

impl ThrottleLayer {
    /// Unless requests are `live`, there is no host to wait for.
    pub fn new(settings: &Settings, hosts: Arc<Hosts>, live: bool) -> Self {
        Self { politeness: settings.politeness.clone(), retry: settings.retry.clone(), hosts, live }
    }

    /// The load limit, as a share of the wall time.
    fn max_load(&self) -> Option<f64> {
        (self.politeness.throttle && self.politeness.max_load > 0.0).then_some(self.politeness.max_load / 100.0)
    }

    fn has_room(&self, state: &State) -> bool {
        // A think time is known only afterwards, so the limit is kept by not overlapping them.
        let may_think = self.max_load().is_none_or(|load| (state.thinking as f64) < load);
        state.in_flight < self.politeness.concurrency.get() && may_think
    }

    fn ready_at(&self, state: &State) -> Option<Instant> {
        if !self.politeness.throttle {
            return state.paused_until;
        }
        let gap = self.politeness.delay.max(state.crawl_delay).max(state.slowing);
        let spaced = state.last_start.map(|start| start + gap);
        spaced.max(state.delayed_until).max(state.loaded_until).max(state.paused_until)
    }

    async fn take_turn<'a>(&self, pace: &'a Pace, host: &str) -> Result<Turn<'a>, FileError> {
        let _first_in_line = pace.turnstile.lock().await;
        let mut held_back = Duration::ZERO;
        loop {
            let now = Instant::now();
            let wait = {
                let mut state = pace.state.lock();
                let wait = self.ready_at(&state).map_or(Duration::ZERO, |ready| ready.saturating_duration_since(now));
                if wait.is_zero() && self.has_room(&state) {
                    let Politeness { delay, random_delay, .. } = self.politeness;
                    state.delayed_until = Some(now + delay + random_delay.mul_f64(fastrand::f64()));
                    state.last_start = Some(now);
                    state.in_flight += 1;
                    state.thinking += 1;
                    return Ok(Turn { pace, started: now, thinking: true, held_back });
                }
                wait
            };
            if wait > self.retry.max_wait {
                return Err(postponed(host, wait));
            } else if wait.is_zero() {
                pace.changed.notified().await;
            } else {
                tracing::trace!("holding back from {host} for {:.2} s", wait.as_secs_f64());
                tokio::time::timeout(wait, pace.changed.notified()).await.ok();
                held_back += now.elapsed();
            }
        }
    }

    fn finish_thinking(&self, turn: &mut Turn<'_>) {
        if !std::mem::take(&mut turn.thinking) {
            return;
        }
        let think = turn.started.elapsed();
        turn.pace.change(|state| {
            state.thinking -= 1;
            if let Some(load) = self.max_load() {
                let rest = Duration::try_from_secs_f64(think.as_secs_f64() / load).unwrap_or(LONGEST_PAUSE);
                let from = state.loaded_until.map_or(turn.started, |until| until.max(turn.started));
                state.loaded_until = Some(from + rest.min(LONGEST_PAUSE));
            }
            let usual = state.usual_think.unwrap_or(think);
            if think > FIRST_SLOWING && think > usual * 4 {
                state.slowing = state.slowing.max(think).min(MOST_SLOWING);
            }
            state.usual_think = Some((usual * 3 + think) / 4);
        });
    }

    fn heed(&self, response: &Response, pace: &Pace) -> Result<(), FileError> {
        let told_off = response.status == 429 || self.retry.statuses.contains(&response.status);
        let own = if told_off && self.politeness.throttle { self.retry.pause } else { Duration::ZERO };
        let asked = retry_after(response).filter(|_| response.status >= 400).unwrap_or_default();
        let pause = own.max(asked).min(LONGEST_PAUSE);
        pace.change(|state| {
            state.slowing = if told_off || response.status == 503 {
                (state.slowing * 2).clamp(FIRST_SLOWING, MOST_SLOWING)
            } else {
                (state.slowing * 3 / 4).saturating_sub(Duration::from_millis(20))
            };
            state.paused_until = state.paused_until.max(Some(Instant::now() + pause));
        });
        let host = response.request.host();
        if pause > self.retry.max_wait {
            return Err(postponed(host, pause));
        } else if pause >= Duration::from_secs(10) {
            tracing::info!("{host} answered HTTP {}: leaving it alone for {} s", response.status, pause.as_secs());
        }
        Ok(())
    }
}

impl Middleware for ThrottleLayer {
    async fn handle(&self, mut request: Request, next: Fetcher) -> Result<Response, FileError> {
        if !self.live || request.url.scheme() == "file" {
            return next.oneshot(request).await;
        }
        let host = self.hosts.get(request.host());
        let mut turn = self.take_turn(&host.pace, request.host()).await?;
        let (answered, meter) =
            (request.handling.answered.insert(Arc::default()).clone(), request.handling.meter.clone());
        let mut exchange = pin!(next.oneshot(request));
        let outcome = tokio::select! {
            biased;
            outcome = &mut exchange => outcome,
            () = answered.notified() => {
                self.finish_thinking(&mut turn);
                exchange.await
            }
        };
        if let Some(meter) = meter {
            meter.waited(turn.held_back, turn.started.elapsed());
        }
        let response = outcome?;
        self.finish_thinking(&mut turn);
        self.heed(&response, &host.pace)?;
        Ok(response)
    }
}

fn retry_after(response: &Response) -> Option<Duration> {
    let value = response.header("retry-after")?.trim();
    if let Ok(seconds) = value.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    // The server's own clock, if it says, as ours may differ.
    let now = response.header("date").and_then(|date| httpdate::parse_http_date(date).ok());
    httpdate::parse_http_date(value).ok()?.duration_since(now.unwrap_or_else(SystemTime::now)).ok()
}

fn postponed(host: &str, wait: Duration) -> FileError {
    let when = jiff::Timestamp::now().checked_add(wait).unwrap_or(jiff::Timestamp::MAX).strftime("%Y-%m-%d %H:%M:%S");
    let message = format!("{host} asks for a wait longer than retry.max_wait: resume after {when} UTC");
    FileError::new(Cause::Postponed, message)
}

tower_layer!(ThrottleLayer: Middleware);
