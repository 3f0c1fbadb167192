//! Adding and removing one member of a JSON container by splicing text, so that every other byte
//! stays. Removing undoes adding exactly, which an editor that reformats cannot promise.

use jsonc_parser::ast::Value;
use jsonc_parser::common::{Range, Ranged};
use jsonc_parser::tokens::{Token, TokenAndRange};
use jsonc_parser::{CollectOptions, CommentCollectionStrategy, ParseOptions, parse_to_ast};

use super::splice::{indent_at, line_ending};
use crate::error::Mistake;

const WHITESPACE: [char; 4] = [' ', '\t', '\r', '\n'];

/// JSON with comments. No agent reads anything looser, and one resets a file that is.
pub(super) const STRICT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_loose_object_property_names: false,
    allow_trailing_commas: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// A file whose top is an object. A container in it is any object or array.
pub(super) struct Document<'a> {
    text: &'a str,
    pub(super) root: Value<'a>,
    tokens: Vec<TokenAndRange<'a>>,
}

impl<'a> Document<'a> {
    /// `None` if the text has nothing but space and comments.
    pub(super) fn parse(text: &'a str) -> Result<Option<Self>, Mistake> {
        let collect =
            CollectOptions { comments: CommentCollectionStrategy::AsTokens, tokens: true };
        let parsed = parse_to_ast(text, &collect, &STRICT)
            .map_err(|error| Mistake::at(error.range().start, error.kind()))?;
        match parsed.value {
            None => Ok(None),
            Some(root @ Value::Object(_)) => {
                Ok(Some(Self { text, root, tokens: parsed.tokens.unwrap_or_default() }))
            }
            Some(other) => Err(Mistake::at(other.start(), "expected an object")),
        }
    }

    pub(super) fn has_comments(&self) -> bool {
        self.tokens.iter().any(is_comment)
    }

    pub(super) fn has_comments_in(&self, container: &Value<'_>) -> bool {
        self.tokens_between(container.start(), container.end()).any(is_comment)
    }

    /// The text with `member` last in `container`. In `member`, a tab is one level of indent.
    pub(super) fn add(&self, container: &Value<'_>, member: &str) -> String {
        let text = self.text;
        let Range { start, end } = container.range();
        let ending = line_ending(text);
        let outer = indent_at(text, start);
        let unit = members(&self.root).first().map(|first| indent_at(text, first.start));
        let unit = unit.filter(|unit| !unit.is_empty()).unwrap_or("  ");
        let laid_out = |indent: &str| {
            format!("\n{member}").replace('\t', unit).replace('\n', &format!("{ending}{indent}"))
        };

        // A comment stays with the member that it follows.
        let (head, tail) = text.split_at(text[..end - 1].trim_end_matches(WHITESPACE).len());
        let Some(last) = members(container).pop() else {
            return format!("{head}{}{ending}{outer}{tail}", laid_out(&format!("{outer}{unit}")));
        };
        let added = if text[start..end].contains('\n') {
            laid_out(indent_at(text, last.start))
        } else {
            member.replace(['\n', '\t'], "")
        };
        format!("{},{}{added}{tail}", &head[..last.end], &head[last.end..])
    }

    /// The text without the member of `container` that is `inner`, or has it.
    pub(super) fn remove(&self, container: &Value<'_>, inner: &Value<'_>) -> String {
        let (text, members) = (self.text, members(container));
        let index = members.partition_point(|member| member.end < inner.end());
        let Range { start, end } = members[index];
        let mut head = text[..start].trim_end_matches(WHITESPACE).to_owned();
        let mut tail = text[end..].to_owned();
        let comma_after = |member: &Range| {
            let mut later = self.tokens_between(member.end, container.end());
            later.find(|token| token.token == Token::Comma).map(|comma| comma.range.start)
        };

        if let Some(comma) = comma_after(&members[index]) {
            tail.remove(comma - end);
        } else if let Some(comma) = members[..index].last().and_then(comma_after) {
            head.remove(comma);
        } else {
            let closer = format!("{}{}", line_ending(text), indent_at(text, container.start()));
            tail = tail.strip_prefix(&closer).unwrap_or(&tail).to_owned();
        }

        let previous = self.tokens_between(container.start(), start).last();
        let follows_comment =
            previous.is_some_and(|token| matches!(token.token, Token::CommentLine(_)));
        if follows_comment && !tail.trim_start_matches([' ', '\t']).starts_with(['\r', '\n']) {
            head.push_str(line_ending(text));
        }
        head + &tail
    }

    fn tokens_between(&self, start: usize, end: usize) -> impl Iterator<Item = &TokenAndRange<'a>> {
        self.tokens.iter().filter(move |token| (start..end).contains(&token.range.start))
    }
}

fn is_comment(token: &TokenAndRange<'_>) -> bool {
    matches!(token.token, Token::CommentLine(_) | Token::CommentBlock(_))
}

/// Where the members of a container are.
pub(super) fn members(container: &Value<'_>) -> Vec<Range> {
    match container {
        Value::Object(object) => object.properties.iter().map(Ranged::range).collect(),
        Value::Array(array) => array.elements.iter().map(Ranged::range).collect(),
        _ => Vec::new(),
    }
}

/// Of two with one name the last counts, as it does for agents.
pub(super) fn property<'a>(object: &'a Value<'a>, name: &str) -> Option<&'a Value<'a>> {
    let mut properties = object.as_object()?.properties.iter();
    Some(&properties.rfind(|property| property.name.as_str() == name)?.value)
}

/// Text for [`Document::add`]: `members` between `brackets`, one a line.
pub(super) fn enclose(brackets: [char; 2], members: &[String]) -> String {
    let [open, close] = brackets;
    format!("{open}\n\t{}\n{close}", members.join(",\n").replace('\n', "\n\t"))
}
