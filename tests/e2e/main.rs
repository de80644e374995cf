//! End-to-end tests, through the binary and real runtimes. They are one test binary, to save link time.

mod harness;

mod application;
mod bench;
mod cli;
mod compile_formats;
mod compiler;
mod damaged;
mod diff;
mod explain;
mod fast_paths;
mod fuse_pipelines;
mod fuse_tail_loops;
mod generated;
mod guard_tail_calls;
mod images;
mod init;
mod install;
mod lift_closures;
mod msbuild;
mod opt_out;
mod other_rewriters;
mod promises;
mod repeatable;
mod roundtrip;
mod run;
mod safety;
mod samples;
mod signing;
mod small_passes;
mod specialize;
mod strip_tail;
mod symbols;
mod unbox_values;
mod verify;
