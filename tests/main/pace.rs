//! Each rule of pace, on a paused clock, against a made-up host.

use std::sync::Arc;
use std::time::Duration;

use crawl::Config;
use crawl::middlewares::{Hosts, LivenessLayer, RedirectsLayer, RetryLayer, RobotsLayer, ThrottleLayer};
use crawl::model::{Cause, Fetcher, FileError, Meter, Request, Response, Settings};
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tower::{Layer, ServiceExt, service_fn};

const NO_LOAD_LIMIT: (&str, &str) = ("politeness.max_load", "0");

/// A host that acts out each request's query: `think`, `transfer` (in ms), `status`, `retry-after` and `dead`.
#[derive(Clone)]
struct Host {
    epoch: Instant,
    starts: Arc<Mutex<Vec<u128>>>,
    robots: &'static str,
    hosts: Arc<Hosts>,
}

impl Host {
    fn new() -> Self {
        Self { epoch: Instant::now(), starts: Arc::default(), robots: "", hosts: Arc::default() }
    }

    fn service(&self) -> Fetcher {
        let host = self.clone();
        Fetcher::new(service_fn(move |request| host.clone().answer(request)))
    }

    async fn answer(self, request: Request) -> Result<Response, FileError> {
        if request.url.path() == "/robots.txt" {
            return Ok(Response::new(request, 200, self.robots));
        }
        self.starts.lock().push(self.epoch.elapsed().as_millis());
        let number = |name| request.url.query_pairs().find(|(key, _)| key == name).map(|(_, n)| n.parse().unwrap());
        sleep(Duration::from_millis(number("think").unwrap_or(0))).await;
        if number("dead").is_some() {
            return Err(FileError::new(Cause::Network, "silence"));
        }
        request.handling.answered.iter().for_each(|answered| answered.notify_one());
        sleep(Duration::from_millis(number("transfer").unwrap_or(0))).await;
        let mut response = Response::new(request.clone(), number("status").unwrap_or(200) as u16, "");
        response.headers.extend(number("retry-after").map(|seconds| (http::header::RETRY_AFTER, seconds.into())));
        Ok(response)
    }

    fn throttled(&self, changes: &[(&str, &str)]) -> Fetcher {
        let (settings, hosts) = (settings(changes), self.hosts.clone());
        let robots =
            RobotsLayer::new(settings.politeness.robots, hosts.clone(), RedirectsLayer::new(5, Arc::default()));
        Fetcher::new(robots.layer(ThrottleLayer::new(&settings, hosts, true).layer(self.service())))
    }

    /// When each request started, in ms.
    fn starts(&self) -> Vec<u128> {
        self.starts.lock().clone()
    }

    fn gaps(&self) -> Vec<u128> {
        self.starts().windows(2).map(|pair| pair[1] - pair[0]).collect()
    }
}

fn settings(changes: &[(&str, &str)]) -> Settings {
    let mut config = Config::default();
    changes.iter().for_each(|(key, value)| config.set(key, value).unwrap());
    config.general().unwrap()
}

fn request(query: &str) -> Request {
    Request::get(format!("http://host.example/?{query}").parse().unwrap())
}

async fn together(fetcher: &Fetcher, queries: &[&str]) {
    join_all(queries.iter().map(|query| fetcher.clone().oneshot(request(query)))).await;
}

async fn in_turn(fetcher: &Fetcher, queries: &[&str]) -> Vec<Result<u16, Cause>> {
    let mut outcomes = Vec::new();
    for query in queries {
        outcomes.push(fetcher.clone().oneshot(request(query)).await.map(|it| it.status).map_err(|error| error.cause));
    }
    outcomes
}

/// When requests that are all waiting start.
async fn starts(changes: &[(&str, &str)], queries: &[&str]) -> Vec<u128> {
    let host = Host::new();
    together(&host.throttled(changes), queries).await;
    host.starts()
}

#[tokio::test(start_paused = true)]
async fn no_more_are_in_flight_than_the_concurrency() {
    assert_eq!(starts(&[NO_LOAD_LIMIT], &["think=100"; 5]).await, [0, 0, 100, 100, 200]);
}

#[tokio::test(start_paused = true)]
async fn a_random_extra_is_added_to_the_delay() {
    let host = Host::new();
    together(&host.throttled(&[("politeness.delay", "1s"), ("politeness.random_delay", "2s")]), &[""; 60]).await;
    let gaps = host.gaps();
    assert!(gaps.iter().all(|gap| (1000..=3001).contains(gap)), "{gaps:?}");
    assert!(gaps.iter().any(|gap| *gap < 2000) && gaps.iter().any(|gap| *gap > 2000), "{gaps:?}");
}

#[tokio::test(start_paused = true)]
async fn the_load_limit_counts_thinking_but_not_transfer() {
    assert_eq!(starts(&[], &["think=100"; 3]).await, [0, 200, 400]);
    assert_eq!(starts(&[("politeness.max_load", "20")], &["think=100"; 3]).await, [0, 500, 1000]);
    assert_eq!(starts(&[], &["think=100&transfer=9000"; 2]).await, [0, 200]);
}

#[tokio::test(start_paused = true)]
async fn the_longest_of_delay_crawl_delay_and_load_wins() {
    for (delay, think, gap) in [("3s", "think=100", 3000), ("1s", "think=100", 1500), ("1s", "think=900", 1800)] {
        let host = Host { robots: "User-agent: *\nCrawl-delay: 1.5", ..Host::new() };
        together(&host.throttled(&[("politeness.delay", delay)]), &[think; 3]).await;
        assert_eq!(host.gaps(), [gap; 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn spiders_share_a_hosts_pace_and_other_hosts_are_not_held() {
    let host = Host::new();
    let [one, other] = [(); 2].map(|()| host.throttled(&[("politeness.delay", "1s")]));
    let elsewhere = one.clone().oneshot(Request::get("http://other.example/".parse().unwrap()));
    tokio::join!(together(&one, &[""; 2]), together(&other, &[""; 2]), elsewhere).2.unwrap();
    // Each host is asked for robots.txt first.
    assert_eq!(host.starts(), [1000, 1000, 2000, 3000, 4000]);
}

#[tokio::test(start_paused = true)]
async fn a_host_in_trouble_is_given_longer_and_then_less_again() {
    let host = Host::new();
    in_turn(&host.throttled(&[]), &["status=503", "status=429", "status=503", "", ""]).await;
    assert_eq!(host.gaps(), [1000, 2000, 4000, 2980]);

    let host = Host::new();
    in_turn(&host.throttled(&[NO_LOAD_LIMIT]), &["think=100", "think=4000", "", ""]).await;
    assert!(host.gaps()[2] > 2000, "a host that turns slow is given time: {:?}", host.gaps());
}

#[tokio::test(start_paused = true)]
async fn without_the_throttle_only_retry_after_holds() {
    let host = Host { robots: "User-agent: *\nCrawl-delay: 5", ..Host::new() };
    let fetcher = host.throttled(&[("politeness.throttle", "false"), ("politeness.delay", "9s")]);
    in_turn(&fetcher, &["think=100", "status=503", "status=429&retry-after=30", ""]).await;
    assert_eq!(host.gaps(), [100, 0, 30_000]);
}

#[tokio::test(start_paused = true)]
async fn a_wait_past_the_longest_stops_at_once() {
    let host = Host::new();
    let outcomes = in_turn(&host.throttled(&[]), &["status=429&retry-after=3601", ""]).await;
    assert_eq!((outcomes, host.epoch.elapsed()), (vec![Err(Cause::Postponed); 2], Duration::ZERO));
}

#[tokio::test(start_paused = true)]
async fn waiting_is_split_into_politeness_and_network() {
    let (fetcher, meter) = (Host::new().throttled(&[("politeness.delay", "1s")]), Arc::<Meter>::default());
    for _ in 0..3 {
        let mut request = request("think=100&transfer=200");
        request.handling.meter = Some(meter.clone());
        fetcher.clone().oneshot(request).await.unwrap();
    }
    // The first waits a whole delay after robots.txt.
    assert_eq!(meter.waits(), (Duration::from_millis(1000 + 700 + 700), Duration::from_millis(900)));
}

#[tokio::test(start_paused = true)]
async fn retries_wait_twice_as_long_each_time_and_only_for_passing_trouble() {
    let host = Host::new();
    let fetcher = Fetcher::new(RetryLayer::new(settings(&[]).retry).layer(host.service()));
    assert_eq!(in_turn(&fetcher, &["status=502", "status=404"]).await, [Ok(502), Ok(404)]);
    let gaps = host.gaps();
    assert_eq!(gaps.len(), 5);
    for (gap, usual) in gaps.into_iter().zip([2000, 4000, 8000, 16_000]) {
        assert!((usual * 3 / 4..=usual * 5 / 4 + 1).contains(&gap), "{gap} for {usual}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_queued_request_waits_in_its_queue() {
    let (host, mut request) = (Host::new(), request("status=500"));
    request.handling.queued = true;
    let error = RetryLayer::new(settings(&[]).retry).layer(host.service()).oneshot(request).await.unwrap_err();
    assert!(error.retry_in.is_some());
    assert_eq!(host.epoch.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn a_silent_host_is_given_up_once_within_a_minute() {
    let host = Host::new();
    let fetcher = Fetcher::new(LivenessLayer::new(5).layer(host.service()));
    let outcomes = in_turn(&fetcher, &["dead=1&think=20000", "dead=2&think=20000", ""]).await;
    assert_eq!(outcomes, [Err(Cause::Network), Err(Cause::HostDown), Err(Cause::HostDown)]);
    assert_eq!(host.starts().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn one_broken_page_does_not_condemn_its_host() {
    let fetcher = Fetcher::new(LivenessLayer::new(5).layer(Host::new().service()));
    let broken = "dead=1&think=30000";
    assert_eq!(in_turn(&fetcher, &["", broken, broken, broken, ""]).await.last(), Some(&Ok(200)));
}
