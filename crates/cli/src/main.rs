//! The `sinopia` binary.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // The process is short, and memory that went back to the system would have to be cleared again.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, -1);
    sinopia_cli::main()
}
