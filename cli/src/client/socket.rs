//! The names that `doctor` knows these by.

pub(crate) use tapline_client::{Incoming, Socket};
