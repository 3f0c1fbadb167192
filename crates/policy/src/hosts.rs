//! The host of a URL, and the patterns of `hosts`.

/// In lower case, with whether every parser of URLs would read the same one.
pub(crate) fn host_of(url: &str) -> (String, bool) {
    let url = url.to_ascii_lowercase();
    let (scheme, rest) = url.split_once("://").unwrap_or(("", &url));
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let address = authority.split('\\').next().and_then(|it| it.rsplit('@').next());
    let (host, port) = address.map_or(("", ""), |it| it.split_once(':').unwrap_or((it, "")));
    let is_plain = ["http", "https"].contains(&scheme)
        && !authority.contains(['@', '\\'])
        && is_name(host)
        && port.bytes().all(|byte| byte.is_ascii_digit());
    (host.trim_end_matches('.').to_owned(), is_plain)
}

pub(crate) fn parse(pattern: &str) -> Result<String, String> {
    if pattern == "*" || is_name(pattern.strip_prefix("*.").unwrap_or(pattern)) {
        return Ok(pattern.trim_end_matches('.').to_ascii_lowercase());
    }
    Err("a host is a name such as example.com or *.example.com, with no scheme or port".into())
}

pub(crate) fn matches(pattern: &str, host: &str) -> bool {
    pattern.strip_prefix('*').map_or(host == pattern, |domain| host.ends_with(domain))
}

fn is_name(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}
