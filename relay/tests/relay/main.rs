//! The relay over loopback, as its clients meet it.

mod access;
mod corpora;
mod history;
mod http;
mod lowering;
mod socket;
mod support;
