fn main() -> std::process::ExitCode {
    rowferry::cli::main()
}
