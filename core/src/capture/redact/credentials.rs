//! Secrets that are known by what stands before them: a name, a flag, a header or a URL's user.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Span, is_in_authority, matches, occurrences, pattern, word};

/// How the name of a credential ends.
const NAME: &str = r"(?i:
    (?:password|passwd|passphrase|secret|token)(?:[_-]?(?:access[_-]?)?key(?:_base)?)?
    | (?:api|access|private|signing|encryption|master|account)[_-]?key
    | (?:[_-]|\b(?:db|pg|ssh))pass | [_-]pwd | _auth )";

static KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"(?:{NAME} | (?i:\Apass|authorization|cookie))\z")));

/// Each match ends where a value starts.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r#"(?:{NAME} (?:\\?["'])? [\x20\t]* (?:=>|[=:]=*) | \b(?i:pass)= | \x20pass:\b)
        [\x20\t]* (?:\r?\n[+-]?[\x20\t]*)?"#
    ))
});
static SCHEME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:Bearer | (?i:authorization)\W{1,4}(?i:bearer|basic|token|apikey))[\x20\t]+
        | (?i:bearer)[\x20\t]+ | (?i:authorization):[\x20\t]* | (?i:identified\x20by)\x20+",
    )
});
static COOKIES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i:\bcookie):\x20*(?:[\w.-]+=[^\s;"']*(?:;\x20?)?)+"#));
static PIPED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\becho\x20[^\n;|&]*\|(?:\x20*sudo\x20+-S\b | [^\n;|&]*--password-stdin)")
});
static URL_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"://[^\s:/@"']*:[^\s/@"']+(?:@[\w!*+=%-]*)*@"#));

/// Where a program's flag has its secret.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// In the flag's own word: `-psecret`. The next word is something else.
    Attached,
    /// There, or in the next word.
    Value,
    /// In that value, after a user's name and this character.
    After(char),
}

/// Flags that mean a password only to some programs. A later program in a command takes over.
const PROGRAMS: [(&[&str], &[&str], Place); 10] = [
    (&["curl"], &["-u", "-U", "--user", "--proxy-user"], Place::After(':')),
    (&["http", "https", "xh"], &["-a", "--auth"], Place::After(':')),
    (&["smbclient", "rpcclient"], &["-U", "--user"], Place::After('%')),
    (
        &["mysql", "mysqldump", "mysqladmin", "mariadb", "mariadb-dump", "7z"],
        &["-p"],
        Place::Attached,
    ),
    (&["sshpass", "login", "mongo", "mongosh", "mongodump", "mongorestore"], &["-p"], Place::Value),
    (&["redis-cli", "valkey-cli"], &["-a"], Place::Value),
    (&["zip", "unzip", "sqlcmd", "mosquitto_pub", "mosquitto_sub"], &["-P"], Place::Value),
    (&["ldapsearch", "ldapadd", "ldapmodify"], &["-w"], Place::Value),
    (&["keytool", "jarsigner"], &["-storepass", "-keypass"], Place::Value),
    (&["ssh", "scp", "sftp", "rsync"], &[], Place::Value),
];

pub(super) fn is_secret_key(key: &str) -> bool {
    KEY.is_match(key.as_bytes())
}

/// Such as `--password`. Those like `--no-password` take no value.
pub(super) fn is_secret_flag(word: &str) -> bool {
    let is_switch =
        || ["--no-", "--ask-", "--with-", "--show-"].iter().any(|start| word.starts_with(start));
    word.starts_with('-') && !word.contains('=') && is_secret_key(word) && !is_switch()
}

pub(super) fn find(text: &str) -> Vec<Span> {
    let assigned = values(text, matches(&ASSIGNMENT, text), is_assigned);
    let presented = values(text, matches(&SCHEME, text), |text, lead, value| {
        // In prose, these are followed by a short word.
        let lead = text[lead].trim_end();
        !(lead == "bearer" || lead.ends_with(':')) || value.len() >= 12
    });
    let cookies = matches(&COOKIES, text).flat_map(|header| {
        let signs = occurrences("=", &text[header.clone()]);
        let leads = signs.map(move |sign| header.start..header.start + sign.end);
        values(text, leads, |_, _, _| true)
    });
    let piped = matches(&PIPED, text).map(|line| {
        let echoed = text[line.start + "echo".len()..].trim_start_matches(' ');
        word::extent(text, text.len() - echoed.strip_prefix("-n ").unwrap_or(echoed).len())
    });
    let all = assigned.chain(presented).chain(cookies).chain(piped);
    let all = all.chain(flag_values(text)).chain(url_passwords(text));
    all.flat_map(|value| word::hidden(text, value)).collect()
}

/// The value after each lead, if it passes the test. No byte is read as part of two values.
fn values(
    text: &str,
    leads: impl Iterator<Item = Span>,
    test: impl Fn(&str, Span, Span) -> bool,
) -> impl Iterator<Item = Span> {
    let mut read_to = 0;
    leads.filter_map(move |lead| {
        if lead.end < read_to || is_in_authority(text, lead.start) {
            return None;
        }
        let value = word::extent(text, lead.end);
        // What follows a substitution shows, so it is searched again.
        read_to = value.start + word::literal(text, value.clone()).len();
        test(text, lead, value.clone()).then_some(value)
    })
}

fn is_assigned(text: &str, lead: Span, value: Span) -> bool {
    let is_bare = value.start == lead.end;
    let (lead, rest, value) = (&text[lead], &text[value.end..], &text[value]);
    let has_gap = lead.ends_with(char::is_whitespace);
    // After `token= ` or a line's end, a shell takes the next word for a command.
    if lead.contains('\n')
        || (is_bare && has_gap && lead.trim_end().strip_suffix('=').is_some_and(is_secret_key))
    {
        let is_alone = !is_bare || rest.is_empty() || rest.starts_with(['\r', '\n']);
        let is_random = value.contains(|character: char| character.is_ascii_digit())
            && !value.contains(['.', ':', ' ']);
        return is_alone && is_random && value.len() >= 8;
    }
    let is_code = value.starts_with(':') || (has_gap && rest.starts_with('('));
    !(is_bare && is_code)
}

fn flag_values(text: &str) -> Vec<Span> {
    let (mut found, mut program, mut at) = (Vec::<Span>::new(), None, 0);
    let mut previous = "";
    for piece in text.split_inclusive([' ', '\t', '\n']) {
        let (start, word) = (at, piece.trim_end());
        at += piece.len();
        let is_new = found.last().is_none_or(|last| last.end <= start);
        let next = || {
            let gap = text[start + word.len()..].trim_start_matches([' ', '\t']);
            let gap =
                gap.strip_prefix("\\\n").map_or(gap, |line| line.trim_start_matches([' ', '\t']));
            text.len() - gap.len()
        };
        // `set` is for the likes of `aws configure set aws_secret_access_key VALUE`.
        if is_new && (is_secret_flag(word) || (previous == "set" && is_secret_key(word))) {
            found.extend(
                Some(word::extent(text, next()))
                    .filter(|value| word::may_be_secret(&text[value.clone()])),
            );
        } else if let Some(&(_, flags, place)) = program.filter(|_| is_new)
            && let Some(attached) = attachment(word, flags)
            && !(attached.is_empty() && place == Place::Attached)
        {
            let from =
                if attached.is_empty() { next() } else { start + word.len() - attached.len() };
            let value = word::extent(text, from);
            found.extend(match place {
                Place::After(mark) => {
                    text[value.clone()].find(mark).map(|user| match value.start == from {
                        true => word::extent(text, from + user + 1),
                        false => value.start + user + 1..value.end,
                    })
                }
                _ => Some(value).filter(|value| word::may_be_secret(&text[value.clone()])),
            });
        }

        let name = word.rsplit([';', '&', '|', '(', '`', '"', '\'']).next().unwrap_or_default();
        let name = name.rsplit_once("bin/").map_or(name.trim_start_matches('+'), |(_, name)| name);
        let ends_command =
            word.ends_with([';', '&', '|']) || (piece.ends_with('\n') && !word.ends_with('\\'));
        let named = PROGRAMS
            .iter()
            .find(|(names, ..)| names.contains(&name.strip_prefix('-').unwrap_or(name)));
        program = named.or(program).filter(|_| !ends_command);
        previous = word;
    }
    found
}

/// What follows one of `flags` in its own word.
fn attachment<'a>(word: &'a str, flags: &[&str]) -> Option<&'a str> {
    // curl's switches are often written together, as in `-fsSLu`.
    let switches = word.strip_prefix('-').and_then(|rest| rest.strip_suffix('u'));
    if flags.contains(&"-u")
        && switches.is_some_and(|all| all.chars().all(|one| "fsSLkviIG".contains(one)))
    {
        return Some("");
    }
    flags.iter().find_map(|flag| match word.strip_prefix(flag)? {
        rest if flag.len() == 2 || rest.is_empty() => Some(rest),
        rest => rest.strip_prefix('='),
    })
}

/// `#`, `?` and `\` stay, since a client ends the host there: `https://a.org:80#@b.org` is a.org.
fn url_passwords(text: &str) -> impl Iterator<Item = Span> {
    matches(&URL_PASSWORD, text).flat_map(move |found| {
        let mut start = found.start
            + occurrences(":", &text[found.clone()]).nth(1).map_or(1, |colon| colon.end);
        text[start..found.end - 1].split(['#', '?', '\\']).map(move |part| {
            start += part.len() + 1;
            start - part.len() - 1..start - 1
        })
    })
}
