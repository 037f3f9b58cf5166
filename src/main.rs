fn main() -> std::process::ExitCode {
    kubewhy::cli::main()
}
