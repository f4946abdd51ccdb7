//! The `bursar` executable.

fn main() -> std::process::ExitCode {
    bursar::cli::run()
}
