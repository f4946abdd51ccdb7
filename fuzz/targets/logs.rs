#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| bursar_fuzz::checks::logs(input));
