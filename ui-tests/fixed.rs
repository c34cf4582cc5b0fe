//! Each case has a copy with the smallest fix, which must compile and run.

include!(concat!(env!("OUT_DIR"), "/fixed_programs.rs"));
