//! An Agent Event Protocol relay.
