//! Sets a machine up for tapline, and checks it.
