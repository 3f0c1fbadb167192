//! What tells who a person is: a home folder, an e-mail address, a phone number.

use std::cell::LazyCell;
use std::net::Ipv4Addr;

use super::{Pattern, Span, before, is_in_authority, occurrences, starts_line, word_before};

/// AEP's corpus wants a tilde for every home. Alone, it would read as the user's own.
const OTHER_HOME: &str = "[REDACTED:pii]~";
/// Accounts on servers and in containers, which are nobody's name.
const LOGINS: &str =
    "root git deploy ubuntu ec2-user runner github node app vscode linuxbrew Shared";

/// A name cannot start with a dot: `/home/../etc` is no home.
static HOMES: Pattern = Pattern::new(r"/(?:home|Users)/[\w\x80-\xff][\w\x80-\xff.@+-]*");

static ADDRESS: Pattern =
    Pattern::new(r"\w[\w.%+-]*@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}");

static PHONE: Pattern = Pattern::new(
    r"\+\d{1,3}[\x20.-]?\(?\d{1,4}\)?(?:[\x20.-]?\d{2,4}){3,4}
    | \(\d{3}\)\x20?\d{3}[\x20.-]\d{4}\b
    | \b\d{3}[.-]\d{3}[.-]\d{4}\b",
);

/// After one of these, `name@host` is where a command connects.
static REMOTE_PROGRAMS: Pattern = Pattern::new(
    r"\b(?:(?:auto)?ssh|sshfs|ssh-copy-id|scp|[sl]?ftp|rsync|mosh|telnet|curl)[\x20\t]",
);

/// Senders that take no mail, such as the one in the trailer of an agent's commit.
static NOBODY: Pattern = Pattern::new(r"\A(?i:no|do[_.-]?not)[_.-]?(?i:reply)@");

/// The domains that RFC 2606 keeps for examples.
static RESERVED: Pattern =
    Pattern::new(r"(?i: [@.]example\.(?:com|org|net) | \.(?:example|test|invalid|localhost) )\z");
/// Such as `user@acme.com`, whose two halves both stand for any.
static SAMPLE: Pattern = Pattern::new(
    r"(?i)\A(?:new[._]?)?(?:user|test|admin|info|example|e?mail|name|you|me|foo|bar|from|to)\d*
    @(?:example|test|acme|domain|e?mail|company|bar)\.(?:com|org|net)\z",
);

/// Each home, with what stands for it.
pub(super) fn homes(text: &str, own: Option<&str>) -> Vec<(Span, &'static str)> {
    let in_name = |character: char| character.is_alphanumeric() || "_.-".contains(character);
    let is_whole = |home: &Span| {
        let lead = &text[..home.start];
        let is_removed_line = lead.ends_with('-') && starts_line(text, home.start - 1);
        (is_removed_line || !lead.ends_with(in_name)) && !text[home.end..].starts_with(in_name)
    };
    let own = own.into_iter().flat_map(|own| occurrences(own, text)).filter(is_whole).map(|home| {
        // Below another folder, on another host, or as the start of a pattern, it is another place.
        let lead = word_before(text, home.start);
        let is_elsewhere = lead.ends_with(['}', ')', '*', '~'])
            || lead.strip_suffix(':').is_some_and(|host| !host.contains(['/', '$', '"']))
            || text[home.end..].starts_with(['*', '?', '[', '{', '$', '@', '+']);
        (home, if is_elsewhere { OTHER_HOME } else { "~" })
    });
    let others = HOMES.spans(text).filter(|home| {
        is_whole(home) && !is_login(text[home.clone()].rsplit('/').next().unwrap_or_default())
    });
    // Of two spans with one start, the first gives the marker.
    own.chain(others.map(|home| (home, OTHER_HOME))).collect()
}

pub(super) fn contacts(text: &str) -> Vec<Span> {
    let phones = PHONE.spans(text).filter_map(|phone| {
        let number = text[phone.clone()].strip_prefix('+');
        let is_mark = number.is_some() && starts_line(text, phone.start);
        let is_host = number.is_some_and(|number| number.parse::<Ipv4Addr>().is_ok());
        (!is_host).then_some(phone.start + usize::from(is_mark)..phone.end)
    });
    let programs = LazyCell::new(|| REMOTE_PROGRAMS.spans(text).collect::<Vec<_>>());
    let is_personal = |address: &Span| {
        let earlier = &programs[..programs.partition_point(|program| program.end <= address.start)];
        is_mailbox(text, address)
            && !earlier.last().is_some_and(|program| is_destination(text, program, address.start))
    };
    ADDRESS.spans(text).filter(is_personal).chain(phones).collect()
}

/// As against a login at a host, or a file such as `logo@2x.png`.
fn is_mailbox(text: &str, address: &Span) -> bool {
    let (name, host) = text[address.clone()].split_once('@').unwrap_or_default();
    let after = &text[address.end..text.floor_char_boundary(address.end + 256)];
    let has_path = after.strip_prefix(':').is_some_and(|path| {
        let path = path.split(char::is_whitespace).next().unwrap_or_default();
        path.contains(['/', '~']) || path.ends_with(".git")
    });
    let label = host.split('.').next().unwrap_or_default();
    let is_file = label.trim_end_matches('x').parse::<u8>().is_ok_and(|number| number < 100)
        || host.ends_with(".service");
    let is_nobodys = is_login(name) || is_made_up(text, address);
    !(has_path || is_file || is_nobodys || is_in_authority(text, address.start))
}

fn is_login(name: &str) -> bool {
    LOGINS.split(' ').any(|login| login == name)
}

/// An address that a program or its tests make up. In a sentence, an example may be about someone.
fn is_made_up(text: &str, address: &Span) -> bool {
    let whole = &text[address.clone()];
    let is_literal = text[..address.start].trim_end_matches("mailto:").ends_with(['"', '\'']);
    NOBODY.is_match(whole) || SAMPLE.is_match(whole) || (is_literal && RESERVED.is_match(whole))
}

/// Whether the address at `at` is where the program before it connects.
fn is_destination(text: &str, program: &Span, at: usize) -> bool {
    let arguments = &text[program.end..at];
    if arguments.len() > before(text, at).len() {
        return false;
    }
    // curl's data and credentials often hold a mailbox. Its URL is a bare word of its own.
    let is_data = text[program.clone()].starts_with("curl")
        && (!text[..at].ends_with(' ')
            || arguments.contains(['"', '\''])
            || ["-u ", "--user "].iter().any(|flag| arguments.ends_with(flag)));
    !is_data && !arguments.replace("\\\n", " ").contains(['\n', ';', '|', '&'])
}
