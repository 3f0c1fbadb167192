//! The relay over loopback, as its clients meet it.

mod access;
mod corpora;
mod devices;
mod history;
mod http;
mod lowering;
mod roles;
mod socket;
mod support;
