//! The files under `spiders/` are compiled in, and the compiler alone wouldn't notice a new one.

fn main() {
    println!("cargo::rerun-if-changed=spiders");
}
