//! A regular expression over bytes, in which blanks mean nothing. It is compiled when first used.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use super::Span;

pub(super) struct Pattern(&'static str, OnceLock<Regex>);

impl Pattern {
    pub(super) const fn new(source: &'static str) -> Self {
        Self(source, OnceLock::new())
    }

    pub(super) fn is_match(&self, text: &str) -> bool {
        self.regex().is_match(text.as_bytes())
    }

    /// Each match, widened to whole characters.
    pub(super) fn spans(&self, text: &str) -> impl Iterator<Item = Span> {
        let found = self.regex().find_iter(text.as_bytes());
        found.map(|it| text.floor_char_boundary(it.start())..text.ceil_char_boundary(it.end()))
    }

    fn regex(&self) -> &Regex {
        self.1.get_or_init(|| {
            let built = RegexBuilder::new(self.0).unicode(false).ignore_whitespace(true).build();
            built.expect("the patterns are constants")
        })
    }
}
