//! The tower plumbing, written once, so that a layer's file holds only its own rule.

use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use tower::Service;

use crate::model::{Fetcher, FileError, Request, Response};

/// A rule that stands around the rest of a stack. [`Around`] makes it a tower service.
pub trait Middleware: Send + Sync + 'static {
    /// Answers `request`, calling `next` any number of times.
    fn handle(&self, request: Request, next: Fetcher) -> impl Future<Output = Result<Response, FileError>> + Send;
}

/// The tower service of a [`Middleware`].
pub struct Around<M> {
    middleware: Arc<M>,
    /// Shared, or each layer's clone would copy all those beneath it.
    next: Arc<Fetcher>,
}

impl<M> Around<M> {
    /// `middleware`, standing around `next`.
    pub fn new(middleware: M, next: Fetcher) -> Self {
        Self { middleware: Arc::new(middleware), next: Arc::new(next) }
    }
}

impl<M> Clone for Around<M> {
    fn clone(&self) -> Self {
        Self { middleware: self.middleware.clone(), next: self.next.clone() }
    }
}

impl<M: Middleware> Service<Request> for Around<M> {
    type Response = Response;
    type Error = FileError;
    type Future = BoxFuture<'static, Result<Response, FileError>>;

    /// Readiness depends on the host, which only the request knows. So the waiting is done in `call`.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), FileError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let (middleware, next) = (self.middleware.clone(), Fetcher::clone(&self.next));
        Box::pin(async move { middleware.handle(request, next).await })
    }
}

/// The middlewares that a program adds to the stack, outermost first.
#[derive(Clone, Default)]
pub struct OwnLayers(Vec<Arc<dyn Fn(Fetcher) -> Fetcher + Send + Sync>>);

impl OwnLayers {
    /// Adds one, which every crawl shares.
    pub fn push(&mut self, middleware: impl Middleware) {
        let middleware = Arc::new(middleware);
        self.0.push(Arc::new(move |next| Fetcher::new(Around { middleware: middleware.clone(), next: next.into() })));
    }

    pub(super) fn around(&self, next: Fetcher) -> Fetcher {
        self.0.iter().rev().fold(next, |next, layer| layer(next))
    }
}

/// A rule that only changes a request. [`Rewriting`] makes it a tower service.
pub trait Rewrite {
    /// The request to pass on.
    fn rewrite(&self, request: Request) -> Request;
}

/// The tower service of a [`Rewrite`].
pub struct Rewriting<R, S> {
    rule: Arc<R>,
    next: S,
}

impl<R, S> Rewriting<R, S> {
    /// `rule`, applied before `next`.
    pub fn new(rule: R, next: S) -> Self {
        Self { rule: Arc::new(rule), next }
    }
}

impl<R, S: Clone> Clone for Rewriting<R, S> {
    fn clone(&self) -> Self {
        Self { rule: self.rule.clone(), next: self.next.clone() }
    }
}

impl<R: Rewrite, S: Service<Request>> Service<Request> for Rewriting<R, S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = S::Future;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.next.poll_ready(context)
    }

    fn call(&mut self, request: Request) -> S::Future {
        self.next.call(self.rule.rewrite(request))
    }
}

/// Implements `tower::Layer` for a [`Middleware`] or a [`Rewrite`].
macro_rules! tower_layer {
    ($layer:ty: Middleware) => {
        impl<S> tower::Layer<S> for $layer
        where
            S: tower::Service<$crate::model::Request, Response = $crate::model::Response>,
            S: tower::Service<$crate::model::Request, Error = $crate::model::FileError>,
            S: Clone + Send + Sync + 'static,
            S::Future: Send,
        {
            type Service = $crate::middlewares::Around<Self>;

            fn layer(&self, next: S) -> Self::Service {
                $crate::middlewares::Around::new(self.clone(), $crate::model::Fetcher::new(next))
            }
        }
    };
    ($layer:ty: Rewrite) => {
        impl<S> tower::Layer<S> for $layer {
            type Service = $crate::middlewares::Rewriting<Self, S>;

            fn layer(&self, next: S) -> Self::Service {
                $crate::middlewares::Rewriting::new(self.clone(), next)
            }
        }
    };
}
