//! Why a runtime cannot start.

/// Why a runtime cannot start. Each message is one line with the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A flag or a variable has a value that cannot be used.
    #[error("{name}: {fault}")]
    #[non_exhaustive]
    Setting {
        /// The flag or variable.
        name: String,
        /// What is wrong with its value.
        fault: String,
    },
    /// The state folder cannot be used.
    #[error(transparent)]
    Journal(#[from] tapline_journal::Error),
}

impl Error {
    pub(crate) fn setting(name: &str, fault: impl ToString) -> Self {
        Self::Setting { name: name.to_owned(), fault: fault.to_string() }
    }
}
