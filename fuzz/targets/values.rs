#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| tempeh_fuzz::values(bytes));
