//! A written image reads back the same. Seed it with small assemblies.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    ilweave_rewriter::fuzz::image_round_trip(bytes);
});
