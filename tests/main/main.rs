//! Tests of the whole product, in one binary so that it is linked once.
mod architecture;
mod cache;
mod catalogue;
mod conversions;
mod crawls;
mod daily;
mod dates_and_names;
mod direct;
mod inputs;
mod network;
mod pace;
mod pluck;
mod resuming;
mod site;
mod toml_spiders;
mod unflatten;
mod updating;
