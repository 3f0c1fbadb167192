//! Environment variables. An empty one counts as unset.

use std::env::VarError;
use std::str::FromStr;
use std::time::Duration;

use crate::Error;

pub(crate) fn text(name: &str) -> Result<Option<String>, Error> {
    match std::env::var(name) {
        Ok(value) => Ok(Some(value).filter(|value| !value.is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(Error::setting(name, "the value is not UTF-8")),
    }
}

/// `expected` completes the sentence "the value is not ...".
pub(crate) fn parsed<T: FromStr>(name: &str, expected: &str) -> Result<Option<T>, Error> {
    let parse = |value: String| {
        value
            .trim()
            .parse()
            .map_err(|_| Error::setting(name, format!("{value:?} is not {expected}")))
    };
    text(name)?.map(parse).transpose()
}

pub(crate) fn millis(name: &str) -> Result<Option<Duration>, Error> {
    Ok(parsed(name, "a number of milliseconds")?.map(Duration::from_millis))
}

pub(crate) fn switch(name: &str) -> Result<Option<bool>, Error> {
    let parse = |value: String| match value.trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "on" | "yes" => Ok(true),
        "0" | "false" | "off" | "no" => Ok(false),
        _ => Err(Error::setting(name, format!("{value:?} is not 1 or 0"))),
    };
    text(name)?.map(parse).transpose()
}
