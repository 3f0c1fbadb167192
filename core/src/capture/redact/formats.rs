//! Secrets that are known by their own form, wherever they stand.

use super::{Pattern, Span, is_in_authority, looks, starts_line};

/// A JWT needs its payload or a real signature, or else a host's name could pass for one.
static KEYS: Pattern = Pattern::new(
    r"(?:AKIA|ASIA|ABIA|ACCA|\bA3T[0-9A-Z])[0-9A-Z]{16}
    | eyJ[\w-]+\.(?:eyJ[\w-]+\.[\w-]* | [\w-]+\.[\w-]{16,})
    | \b(?:gh[pousr]_|github_pat_|glpat-|AIza)[\w-]{16,} | \b[sr]k_(?:live|test|prod)_[A-Za-z0-9]{10,}
    | \b(?:npm|hf|api_org)_[A-Za-z0-9]{16,}
    | \b(?:xox[abeoprs]|xapp)-[\w-]{8,}
    | \b(?:AGE-SECRET-KEY-1|A3-[A-Z0-9]{6}-|FLWSECK(?:_TEST)?-)[\w-]{12,}",
);

/// How services begin their keys. Names begin so too, so what follows must look random.
static PREFIXED: Pattern = Pattern::new(
    r"\b(?: ops_eyJ | sntrys_eyJ | eyJrIjoi | glc_ | fm[12][ar]?_ | ABSK | EAA[ACM] | cmVmd | ZXlK | scauth_ )
      [\w+/=.-]{22,}
    | \b(?: (?: sk | gl[a-z]{2,5} | pplx | xai | pul | ico | p8e | pypi | xkeysib | fio-u | tk-us
            | sq0[a-z]{3} | s-s4t2[a-z]{2} | bedrock-api-key | dnkey | v1\.0 | GOCSPX | HRKU | PMAK
            | NR[A-Z]{2} | API | tskey ) -
        | (?: sk | whsec | gsk | r8 | sbp | sb_secret | re | do[opr]_v1 | shp[a-z]{2} | shippo | duffel
            | lin_api | ntn | pnu | rdme | rubygems | sntry[su] | sm_[aps]at | pscale | glsa | sgp
            | sq[apu] | tfp | fo1 | dckr_pat | nfp | figd | tk | CLOJARS ) _
        | (?: SG | hv[bs] | dp\.[a-z]{2} | dt0c01 | ya29 | [ps]at ) \.
        | sha256~ | dapi | LTAI | AKCp | ATATT3 | EZ[AT]K | GR1348941 | AQVN )
      [\w=.-]{15,}[\w=-]
    | \b(?: SK[0-9a-fA-F]{32} | pat\w{14}\.[0-9a-f]{64} | key-[0-9a-f]{32} | [0-9a-f]{32}-us\d\d?
        | \w{36}_mmk | s\.[A-Za-z0-9]{24} | _gitlab_session=\w{32} | 4b1d[a-z\d]*[A-Z]\w{30,} )\b
    | \w{14}\.atlasv1\.[\w=-]{60,} | [\w~.]{3}\dQ~[\w~.-]{31,} | \d{8,}:AA[\w-]{33}",
);

/// Whoever has such a URL can post. Its last part is the secret, and the rest says where to.
static WEBHOOK: Pattern = Pattern::new(
    r"(?: hooks\.slack\.com/(?:services|workflows|triggers) | discord(?:app)?\.com/api/(?:v\d+/)?webhooks
    | hooks\.zapier\.com/hooks/catch ) (?:/[\w+-]+)+
    | \.webhook\.office\.com/[\w@/-]+/IncomingWebhook/\w+",
);

static PEM_EDGE: Pattern = Pattern::new(r"-----(?:BEGIN|END)[A-Z0-9\x20]+-----");

/// The length of the token that tapline makes. No usual hash has it.
const TOKEN_DIGITS: usize = 48;

pub(super) fn find(text: &str) -> Vec<Span> {
    let mut spans: Vec<_> = KEYS.spans(text).collect();
    spans.extend(PREFIXED.spans(text).filter(|key| is_key(text, key)));
    let last_part = |url: &Span| text[url.clone()].rfind('/').map_or(0, |slash| slash + 1);
    spans.extend(WEBHOOK.spans(text).map(|url| url.start + last_part(&url)..url.end));
    let hex = runs(text, 0..text.len(), |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    spans.extend(hex.filter(|run| run.len() == TOKEN_DIGITS));

    let mut edges = PEM_EDGE.spans(text).peekable();
    while let Some(edge) = edges.next() {
        if text[edge.clone()].starts_with("-----BEGIN") {
            let end = edges.peek().map_or(text.len(), |next| next.start);
            spans.extend(pem_body(text, edge.end..end));
        }
        spans.push(edge);
    }
    spans
}

/// As against a name, a host, or the middle of a hash in base64.
fn is_key(text: &str, key: &Span) -> bool {
    let found = &text[key.clone()];
    let is_secret_key = found.starts_with("sk-") && !found.contains('.') && looks::has_digit(found);
    let is_host = is_in_authority(text, key.start) && !text[key.end..].starts_with(['@', ':']);
    (is_secret_key || found.split(['-', '_', '.']).chain([found]).any(looks::is_random)) && !is_host
}

/// Only the base64, line by line: anything at all can be written between a block's two edges.
fn pem_body(text: &str, body: Span) -> Vec<Span> {
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
    let lines = runs(text, body.clone(), is_base64).map(|run| {
        let is_mark = text[run.clone()].starts_with('+') && starts_line(text, run.start);
        let is_escape = text[..run.start].ends_with('\\');
        run.start + usize::from(is_mark || is_escape)..run.end
    });
    // A listing numbers its lines, and source code joins them with `+`.
    let is_data =
        |run: &Span| !text[run.clone()].bytes().all(|byte| b"+0123456789".contains(&byte));
    let mut lines = lines.filter(is_data).peekable();

    let (mut hidden, mut hidden_to) = (Vec::new(), Some(body.start));
    while let Some(run) = lines.next() {
        let has = |test: fn(&u8) -> bool| text[run.clone()].as_bytes().iter().any(test);
        let is_full = has(u8::is_ascii_uppercase)
            && (run.len() >= 40 || (run.len() >= 16 && has(u8::is_ascii_digit)));
        let is_last = lines.peek().is_none()
            && hidden_to.is_some_and(|end| !text[end..run.start].contains([';', '&']));
        hidden_to = (is_full || is_last).then_some(run.end);
        hidden.extend(hidden_to.map(|_| run));
    }
    hidden
}

/// The longest stretches of `within` whose bytes all pass the test, which only ASCII may pass.
fn runs(text: &str, within: Span, test: impl Fn(u8) -> bool) -> impl Iterator<Item = Span> {
    let mut at = within.start;
    let bytes = &text.as_bytes()[..within.end];
    std::iter::from_fn(move || {
        let start = at + bytes[at..].iter().position(|byte| test(*byte))?;
        at = start + bytes[start..].iter().take_while(|byte| test(**byte)).count();
        Some(start..at)
    })
}
