//! What the benchmarks share: the traffic, a host that keeps the machine in memory, and the table.
//!
//! `docs/performance.md` has the method and the figures.

pub mod host;
pub mod table;
pub mod traffic;
pub mod workload;
