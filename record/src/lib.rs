//! Reads tapline's journal for a reviewer: audit, usage and export.
//!
//! Everything here reads the state folder's files, at any time, and needs no relay. Memory does not
//! grow with the journal.

mod audit;
mod error;
mod lines;
mod reader;
mod usage;

pub use audit::{Row, Rows};
pub use error::Error;
pub use reader::Reader;
pub use usage::{Grouping, Usage};
