//! Environment variables. An empty one counts as unset.

use std::env::VarError;

use crate::Error;

pub(crate) fn text(name: &str) -> Result<Option<String>, Error> {
    match std::env::var(name) {
        Ok(value) => Ok(Some(value).filter(|value| !value.is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(Error::setting(name, "the value is not UTF-8")),
    }
}
