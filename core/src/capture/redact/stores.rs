//! Secrets that are known by where they go: into a secret store, or to a program that reads a password.

use super::{Pattern, Span, before, looks, occurrences, word};

/// Commands that take a secret on standard input, after one of [`VALUE_FLAGS`], or as `NAME=VALUE`.
static STORE: Pattern = Pattern::new(
    r"\b(?: secrets?[\x20:](?:set|put|create|add|update|import|bulk|versions\x20add)
    | create\x20secret | (?:create|update|put)-secret(?:-value)? | put-parameter
    | env[\x20:](?:add|set|update|create) | variable\x20(?:set|update) | config\x20set\x20--secret
    | vault\x20(?:kv\x20(?:put|patch)|write) | secret-tool\x20store | pass\x20insert
    | add-(?:generic|internet)-password | chpasswd | sudo\x20+-S )\b
    | --(?:password-stdin|with-token|with-api-key|passphrase-fd)\b",
);
const VALUE_FLAGS: [&str; 7] =
    ["-b", "-w", "--body", "--value", "--secret-string", "--string-value", "<<<"];
/// These also take `NAME VALUE`. The others' second word says where the secret goes.
const BY_POSITION: [&str; 6] =
    ["secrets set", "env set", "env:set", "variable set", "variable update", "config set --secret"];

static SOURCE: Pattern = Pattern::new(r"\b(?:echo|printf)\x20");
static HERE_DOCUMENT: Pattern = Pattern::new(r#"(?:\A|[^<])<<-?\x20*['"]?[A-Za-z_]+"#);
/// The entries of a Kubernetes secret, which have any names.
static MANIFEST_DATA: Pattern = Pattern::new(
    r"(?m)^[+\x20-]?(?:data|stringData):(?:\r?\n[+\x20-]?\x20{2,}[\w.-]+:\x20[^\n]*)+",
);

pub(super) fn find(text: &str) -> Vec<Span> {
    let (mut found, mut read_to) = (Vec::new(), 0);
    for store in STORE.spans(text) {
        if store.start < read_to {
            continue;
        }
        let arguments: Vec<_> = word::arguments(text, store.end).collect();
        read_to = arguments.last().map_or(store.end, |last| last.end);
        found.extend(passed(text, &text[store.clone()], &arguments));
        found.extend(piped(text, store.start));
        found.extend(here_document(text, store.start, read_to));
    }
    if text.contains("kind: Secret") {
        let entries = MANIFEST_DATA.spans(text).flat_map(|data| {
            let colons = occurrences(": ", &text[data.clone()]);
            colons.map(move |colon| data.start + colon.end)
        });
        found.extend(word::values(text, entries));
    }
    found
}

fn passed(text: &str, store: &str, arguments: &[Span]) -> Vec<Span> {
    let (mut found, mut previous, mut positions) = (Vec::new(), "", 0);
    // These flags say only that a secret comes on standard input.
    let takes_arguments = !store.starts_with("--") && !store.starts_with("sudo");
    for argument in arguments {
        let word = &text[argument.clone()];
        let flag = VALUE_FLAGS.iter().find(|flag| word.starts_with(**flag));
        let attached = flag.map(|flag| &word[flag.len()..]).filter(|rest| !rest.is_empty());
        let pair = word.strip_prefix("--from-literal=").unwrap_or(word);
        let is_positional = !word.starts_with(['-', '<']) && !previous.starts_with('-');
        positions += usize::from(is_positional);
        let value = if previous == "<<<" || (takes_arguments && VALUE_FLAGS.contains(&previous)) {
            Some(word)
        } else if !takes_arguments && !word.starts_with("<<<") {
            None
        } else if let Some(rest) = attached {
            rest.strip_prefix('=').or((!word.starts_with("--")).then_some(rest))
        } else if is_positional
            && positions == 2
            && BY_POSITION.contains(&store)
            && !word.contains('=')
        {
            Some(word)
        } else {
            let is_pair = !pair.starts_with('-')
                && (is_positional || previous.starts_with("--from-l") || pair != word);
            let value = pair.split_once('=').filter(|_| is_pair).map(|(_, value)| value);
            value.filter(|value| !value.starts_with('@') && *value != "-")
        };
        found.extend(
            value.map(|value| word::unquoted(text, argument.end - value.len()..argument.end)),
        );
        previous = word;
    }
    found.retain(|value| !text[value.clone()].starts_with("--"));
    found
}

/// What an `echo` or a `printf` sends down the pipeline that reaches `store`.
fn piped(text: &str, store: usize) -> Vec<Span> {
    let earlier = before(text, store);
    let Some(pipe) = earlier.rfind('|') else { return Vec::new() };
    let line = earlier[..pipe].trim_end_matches([' ', '\\', '\n']).len();
    // A key can be far longer than a command.
    let from =
        text.ceil_char_boundary((store - earlier.len()).saturating_sub(word::LONGEST_SEARCHED));
    let Some(source) = SOURCE.spans(&text[from..store - earlier.len() + line]).last() else {
        return Vec::new();
    };
    let arguments: Vec<_> = word::arguments(text, from + source.end).collect();
    let between =
        text.get(arguments.last().map_or(store, |last| last.end)..store).unwrap_or_default();
    let between = between.replace("\\\n", "").replace("|\n", "|");
    if !between.trim_start().starts_with('|')
        || between.contains([';', '&', '\n'])
        || between.contains("||")
    {
        return Vec::new();
    }
    let values = arguments.into_iter().map(|argument| word::unquoted(text, argument));
    values
        .filter(|value| !["-n", "-e", "--", "%s", r"%s\n"].contains(&&text[value.clone()]))
        .collect()
}

/// Only lines of one word that no command would be: the start of a here-document can be faked.
fn here_document(text: &str, store: usize, end: usize) -> Vec<Span> {
    let start = store - before(text, store).rsplit('\n').next().unwrap_or_default().len();
    let near = &text[end..text.floor_char_boundary(end + word::LONGEST_SEARCHED)];
    let Some(body) = near.find('\n').map(|at| end + at + 1) else { return Vec::new() };
    let Some(opening) = HERE_DOCUMENT.spans(&text[start..body]).next() else {
        return Vec::new();
    };
    let last = text[start..][opening].rsplit(['<', '-', ' ', '\'', '"']).next().unwrap_or_default();
    let mut at = body;
    let lines = near[body - end..].split_inclusive('\n').take_while(|line| line.trim() != last);
    let values = lines.filter_map(|line| {
        let (start, word) = (at, line.trim_end());
        at += line.len();
        let is_plain = word.len() >= 8 && !word.bytes().all(|byte| byte.is_ascii_lowercase());
        let is_value = looks::is_random(word) || (is_plain && !word.contains([' ', '\t', '/']));
        is_value.then_some(start..start + word.len())
    });
    values.collect()
}
