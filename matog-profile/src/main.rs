//! The `matog` command.

fn main() -> std::process::ExitCode {
    matog_profile::main()
}
