//! Rewriting a PDB never panics. Seed it with portable PDBs.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    ilweave_rewriter::fuzz::pdb_rewrite(bytes);
});
