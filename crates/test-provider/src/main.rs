fn main() -> std::process::ExitCode {
    tempeh_test_provider::main()
}
