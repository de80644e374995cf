//! An encoded method body reads back the same.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    ilweave_rewriter::fuzz::body_round_trip(bytes);
});
