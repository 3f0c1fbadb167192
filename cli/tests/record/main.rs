//! `audit`, `usage` and `export`, on journals that the tests write and on the first release's.
#![cfg(unix)]

mod audit;
mod formats;
mod journal;
mod usage;
