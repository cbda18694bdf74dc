fn main() -> std::process::ExitCode {
    loti_tool::main()
}
