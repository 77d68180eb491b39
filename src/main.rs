//! The `crawl` command.

// Compiling and exporting make many small allocations, on every core.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    crawl::cli::main(crawl::spiders::Registry::builtin())
}
