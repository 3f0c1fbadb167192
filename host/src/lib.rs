//! What every tapline runtime does the same way.

mod endpoint;
mod error;
mod relay_options;
mod variables;

pub use endpoint::Endpoint;
pub use error::Error;
pub use relay_options::RelayOptions;
