//! Secrets that are known by what stands before them: a flag, a header, a keyword or a URL's user.

use super::{Pattern, Span, before, looks, names, occurrences, starts_line, word};

/// Each match ends where a value starts.
static SCHEME: Pattern = Pattern::new(
    r"(?i: authorization\W{1,4}(?:bearer|basic|token|apikey) | bearer )[\x20\t]+
    | (?i:authorization):[\x20\t]*",
);
/// SQL, a `.netrc`, a Dockerfile and OpenSSL put no operator between a name and its value.
static KEYWORD: Pattern = Pattern::new(
    r#"(?i: \bidentified\x20(?:with\x20\w+\x20)?by\x20+\\?["']+ | \bpassword(?:\x20+E?|\()\\?'+ )
    | \blogin\x20\S+\s+password\x20 | \x20pass:\b | IDENTIFIED\x20BY\x20+ | \brequirepass\x20
    | \bENV\x20\w*(?:PASSWORD|SECRET|TOKEN|API_KEY)\x20+"#,
);
static COOKIES: Pattern = Pattern::new(r#"(?i:\bcookie):\x20*(?:[\w.-]+=[^\s;"']*(?:;\x20?)?)+"#);
static URL_PASSWORD: Pattern = Pattern::new(r#"://[^\s:/@"']*:[^\s/@"']+(?:@[\w!*+=%-]*)*@"#);

/// A token in the place of a user's name.
static URL_USER: Pattern = Pattern::new(r"://\w{20,}:?@");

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

/// Such as `--password`. Those like `--no-password` take no value.
pub(super) fn is_secret_flag(word: &str) -> bool {
    let is_switch =
        || ["--no-", "--ask-", "--with-", "--show-"].iter().any(|start| word.starts_with(start));
    word.starts_with('-') && !word.contains('=') && names::is_secret(word) && !is_switch()
}

pub(super) fn find(text: &str) -> Vec<Span> {
    let presented = word::values(text, SCHEME.spans(text).map(|scheme| scheme.end));
    let presented = presented.filter(|value| is_presented(text, value));
    let stated =
        KEYWORD.spans(text).map(|lead| lead.end - usize::from(text[lead].ends_with(['"', '\''])));
    let stated =
        word::values(text, stated).filter(|value| word::may_be_secret(&text[value.clone()]));
    let cookies = COOKIES.spans(text).flat_map(|header| {
        let signs = occurrences("=", &text[header.clone()]);
        word::values(text, signs.map(move |sign| header.start + sign.end))
    });
    let users = URL_USER.spans(text).map(|user| {
        let start = user.start + "://".len();
        start..start + text[start..user.end].trim_end_matches([':', '@']).len()
    });
    let users = users.filter(|user| looks::is_random(&text[user.clone()]));
    let all = presented.chain(stated).chain(cookies).chain(users);
    all.chain(flag_values(text)).chain(url_passwords(text)).collect()
}

/// As against the next word of a sentence, or the code that makes a header.
fn is_presented(text: &str, value: &Span) -> bool {
    let (lead, token) = (before(text, value.start), &text[value.clone()]);
    let has_scheme = !lead.trim_end_matches([' ', '\t', '"', '\'']).ends_with(':');
    // A quote after the scheme closes the header's start, and code adds the rest.
    let is_code = (has_scheme && lead.ends_with(['"', '\''])) || text[value.end..].starts_with('(');
    if is_code || !looks::is_token(token) {
        return false;
    }
    let before_scheme = lead.trim_end().trim_end_matches(char::is_alphabetic).trim_end();
    let is_header = has_scheme && before_scheme.ends_with([':', '=', '"', '\'']);
    if looks::has_digit(token) || looks::is_random(token) {
        return is_header || token.len() >= 6;
    }
    let is_name = names::is_upper_case(token) || names::words(token).count() == 1;
    let is_stand_in = looks::is_keyword(token) || (is_name && names::speaks_of_credential(token));
    !is_stand_in && (is_header || (token.len() >= 16 && !token.contains('.')))
}

pub(super) fn flag_values(text: &str) -> Vec<Span> {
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
        let next_if = |test: fn(&str) -> bool| {
            Some(word::extent(text, next())).filter(|value| test(&text[value.clone()]))
        };
        // `set` is for the likes of `aws configure set aws_secret_access_key VALUE`.
        let is_marked = starts_line(text, start) && !word.starts_with("--");
        let is_named = || {
            (is_secret_flag(word) && !is_marked) || (previous == "set" && names::is_secret(word))
        };
        let is_long_flag = word.starts_with("--") && !word.contains('=');
        if is_new && is_named() {
            found.extend(next_if(word::may_be_secret));
        } else if is_new && is_long_flag && names::kind(word).is_some() {
            found.extend(next_if(looks::is_random));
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
    URL_PASSWORD.spans(text).flat_map(move |found| {
        let mut start = found.start
            + occurrences(":", &text[found.clone()]).nth(1).map_or(1, |colon| colon.end);
        let password = &text[start..found.end - 1];
        let is_example = names::is_among(password, "password pass passwd pwd");
        let parts = (!is_example && !looks::is_stand_in(password)).then_some(password).into_iter();
        parts.flat_map(|password| password.split(['#', '?', '\\'])).map(move |part| {
            start += part.len() + 1;
            start - part.len() - 1..start - 1
        })
    })
}
