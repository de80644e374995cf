//! Written metadata reads back the same. Seed it with portable PDBs.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    ilweave_rewriter::fuzz::metadata_round_trip(bytes);
});
