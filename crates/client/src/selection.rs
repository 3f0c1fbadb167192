//! What a person means by the start of an id, a project's name, or words of a title.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::inbox::RECENT;
use crate::{Error, Session};

const CANDIDATES_SHOWN: usize = 5;

/// The id of the session that `given` names, if any. It never guesses: several are an error.
///
/// A whole id wins. Among those that names fit, sessions of the last day that have not ended
/// come before the rest.
pub(crate) fn select<'a>(
    given: &str,
    ids: impl IntoIterator<Item = &'a str>,
    sessions: &[Session],
) -> Result<Option<String>, Error> {
    let by_id = by_prefix(given, "session", ids)?;
    let mut named = Vec::from_iter(sessions.iter().filter(|session| session.is_named(given)));
    let is_current = |session: &&Session| {
        !session.ended && Timestamp::now().duration_since(session.last_activity) < RECENT
    };
    if named.iter().any(is_current) {
        named.retain(is_current);
    }
    let mut candidates = Vec::from_iter(by_id.map(|id| (id, None)));
    for session in named.into_iter().filter(|_| by_id != Some(given)) {
        if candidates.iter().all(|(id, _)| *id != session.id) {
            candidates.push((&session.id, session.names.heading()));
        }
    }
    if candidates.len() <= 1 {
        return Ok(candidates.pop().map(|(id, _)| id.to_owned()));
    }
    let shown = candidates.iter().take(CANDIDATES_SHOWN).map(|(id, name)| match name {
        Some(name) => format!("{id} ({name})"),
        None => (*id).to_owned(),
    });
    let (count, shown) = (candidates.len(), Vec::from_iter(shown).join(", "));
    Err(Error::Usage(format!("{given} fits {count} sessions: {shown}; add a word, or give an id")))
}

/// The id that equals `given`, or else the only one that starts with it. `None` if none does.
pub(crate) fn by_prefix<'a>(
    given: &str,
    noun: &str,
    ids: impl IntoIterator<Item = &'a str>,
) -> Result<Option<&'a str>, Error> {
    let matches: BTreeSet<_> = ids.into_iter().filter(|id| id.starts_with(given)).collect();
    if matches.len() <= 1 || matches.contains(given) {
        return Ok(matches.first().copied());
    }
    let (count, shown) = (matches.len(), some_of(&Vec::from_iter(matches)));
    Err(Error::Usage(format!("{count} {noun}s start with {given} ({shown}); give more of the id")))
}

pub(crate) fn some_of(ids: &[&str]) -> String {
    match ids.split_at_checked(CANDIDATES_SHOWN) {
        Some((shown, [_, ..])) => shown.join(", ") + ", ...",
        _ => ids.join(", "),
    }
}

impl Session {
    /// Whether each of `words` is its project's name or a word of its title, in any case. A
    /// subagent's session goes only by its id.
    pub(crate) fn is_named(&self, words: &str) -> bool {
        let split = |text: &str| {
            let words =
                text.split(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter));
            Vec::from_iter(words.filter(|word| !word.is_empty()).map(str::to_lowercase))
        };
        let (own, words) = (split(&self.names.heading().unwrap_or_default()), split(words));
        self.names.parent.is_none() && !words.is_empty() && words.iter().all(|it| own.contains(it))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const IDS: [&str; 4] = ["ses_10", "ses_1", "ses_2a", "ses_2a"];

    #[test]
    fn a_whole_id_wins_and_a_unique_start_is_enough() {
        assert_eq!(by_prefix("ses_1", "session", IDS).unwrap(), Some("ses_1"));
        assert_eq!(by_prefix("ses_2", "session", IDS).unwrap(), Some("ses_2a"));
        assert_eq!(by_prefix("ses_3", "session", IDS).unwrap(), None);
    }

    #[test]
    fn a_shared_start_is_never_guessed() {
        assert_eq!(
            by_prefix("ses", "session", IDS).unwrap_err().to_string(),
            "3 sessions start with ses (ses_1, ses_10, ses_2a); give more of the id"
        );
    }
}
