fn main() -> std::process::ExitCode {
    afctl::main()
}
