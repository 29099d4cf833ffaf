//! The `sinopia` command, as the tests run it.

fn main() -> std::process::ExitCode {
    sinopia_cli::main()
}
