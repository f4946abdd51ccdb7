#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| bursar_fuzz::checks::replies(input));
libfuzzer_sys::fuzz_mutator!(|input: &mut [u8], size: usize, max_size: usize, seed: u32| {
    bursar_fuzz::mutation::mutate(input, size, max_size, seed)
});
