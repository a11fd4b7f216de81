//! Threads, and all that differs between operating systems.
//!
//! Nothing here changes what the rest of a process relies on, since that process may be another's program.

pub mod workers;
