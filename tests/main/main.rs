//! Tests of the whole product, in one binary so that it is linked once.
mod architecture;
mod catalogue;
mod conversions;
mod crawls;
mod dates_and_names;
mod inputs;
mod network;
mod resuming;
mod site;
mod toml_spiders;
mod unflatten;
mod updating;
