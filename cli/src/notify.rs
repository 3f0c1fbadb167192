//! The name that `up` knows alerts by.

pub(crate) use tapline_client::Notifier;
