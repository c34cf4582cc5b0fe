//! Reading and writing files. It is a separate binary, because it replaces the global allocator.

mod conversions;
mod damage;
mod headers;
mod interruption;
mod memory;
mod pretrained;
mod python;
mod reading;
mod samples;
mod settings;
mod writing;
