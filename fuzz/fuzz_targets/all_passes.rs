//! Weaving never panics. Seed it with small assemblies.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    ilweave_rewriter::fuzz::all_passes(bytes);
});
