//! A sans-IO machine that turns OpenCode's and Kilo's events into the Agent Event Protocol.

pub mod aep;
