//! Secrets that are given to a name. A value is hidden, and the code that handles one is not.

use super::names::{self, Kind};
use super::{Pattern, Span, before, is_in_authority, looks, word};

/// What joins a name to a literal, in a declaration with a type, a default, a call, XML or SQL.
static TO_QUOTE: Pattern = Pattern::new(
    r#"\A(?: (?: \??:\x20*[\w&'\[\]<>|.\x20]{1,40} | \x20string\x20 ) =\x20*
    | (?:["'][\])])?\x20(?:\|\||\?\?|or)\x20 | ["']\x20+value= | ["'],\x20* ) ["']"#,
);
/// Each ends where a value starts, quoted or not.
static OPERATOR: Pattern = Pattern::new(
    r#"\A(?: ["']?\r?\n[+-]?\x20+value:\x20+
    | (?:\\?["'`]\]?)? [\x20\t]* (?:=>|[?!]?=+|:=|:-|:) [\x20\t]* (?:\r?\n[+-]?[\x20\t]*)? )"#,
);
static ELEMENT: Pattern = Pattern::new(r"\A>[^<>\s]+</");

/// A name, or a path of names, with the signs that languages put around one.
static IDENTIFIER: Pattern =
    Pattern::new(r"\A[!*@:$]*[A-Za-z_]\w*(?:(?:[?!]?\.|::|->)[A-Za-z_]\w*)*(?:\[.*|[?!:.,}\]]*)\z");
static DECLARATION: Pattern = Pattern::new(
    r"(?:\b(?:let|const|var|val|mut|pub|final|private|public|readonly|String|if)\x20|[@$])\z",
);
/// Where programs keep what they were given.
const HOLDERS: &str = "self this env config settings options opts args params props data form req";

/// One name and what follows it.
struct Assignment<'a> {
    /// The line, up to the name.
    lead: &'a str,
    name: &'a str,
    operator: &'a str,
    value: &'a str,
    is_quoted: bool,
    /// The rest of the line.
    rest: &'a str,
}

pub(super) fn find(text: &str) -> Vec<Span> {
    let (mut found, mut read_to) = (Vec::new(), 0);
    for name in names::CANDIDATE.spans(text) {
        if name.end < read_to {
            continue;
        }
        let Some((start, value)) = value_after(text, &name) else { continue };
        let rest = &text[value.end..text.floor_char_boundary(value.end + 80)];
        let assignment = Assignment {
            lead: before(text, name.start).rsplit('\n').next().unwrap_or_default(),
            name: &text[name.clone()],
            operator: &text[name.end..start],
            value: word::literal(text, value.clone()),
            is_quoted: value.start != start || text[name.end..].starts_with('>'),
            rest: rest.lines().next().unwrap_or_default(),
        };
        if assignment.is_secret() && !is_in_authority(text, name.start) {
            read_to = value.start + assignment.value.len();
            found.push(value);
        } else {
            // A value can hold other assignments. Only its end is searched, to keep the work linear.
            read_to = value.end.saturating_sub(word::LONGEST_SEARCHED).max(read_to);
        }
    }
    found
}

/// Where the operator after a name ends, and the value there.
fn value_after(text: &str, name: &Span) -> Option<(usize, Span)> {
    let after = &text[name.end..text.floor_char_boundary(name.end + 256)];
    let end_of = |pattern: &Pattern| Some(name.end + pattern.spans(after).next()?.end);
    if let Some(end) = end_of(&ELEMENT).filter(|_| text[..name.start].ends_with('<')) {
        return Some((name.end + 1, name.end + 1..end - 2));
    }
    let start = end_of(&TO_QUOTE).map(|end| end - 1).or_else(|| end_of(&OPERATOR))?;
    Some((start, word::extent(text, start)))
}

impl Assignment<'_> {
    fn is_secret(&self) -> bool {
        let Self { name, operator, value, .. } = *self;
        let has_digit = looks::has_digit(value);
        let is_switch = value.len() == 1 && has_digit;
        let is_message =
            operator == ":" && value.starts_with(['?', '+']) && self.lead.ends_with("${");
        if !value.contains(char::is_alphanumeric)
            || looks::is_stand_in(value)
            || is_switch
            || is_message
        {
            return false;
        }
        let is_variable = names::is_upper_case(name) && operator == "=" && !self.is_argument();
        let is_random = looks::is_random(value) && (self.is_quoted || !self.is_expression());
        match names::kind(name) {
            None => {
                let is_mixed =
                    value.contains(char::is_lowercase) && value.contains(char::is_uppercase);
                is_variable
                    && is_random
                    && is_mixed
                    && value.len() >= 20
                    && !names::is_harmless(name)
            }
            Some(_) if self.may_be_command() => {
                let is_alone = self.is_quoted || self.rest.is_empty();
                is_alone && has_digit && !value.contains(['.', ':', ' ']) && value.len() >= 8
            }
            // In a list, a name is mostly followed by another name.
            Some(_) if operator.contains(',') => {
                is_random || (self.is_default() && !names::is_upper_case(value))
            }
            Some(_) if is_random => true,
            Some(Kind::Possible) => {
                let is_key = is_variable && name.ends_with("_KEY") && value.len() >= 8;
                is_key && !value.contains(['/', '.', ' ']) && !self.is_expression()
            }
            Some(_) if is_variable && self.is_quoted => true,
            Some(_) if is_variable => !self.is_expression() && !looks::is_keyword(value),
            Some(_) if self.is_name_of_secret() => false,
            Some(_) if self.is_quoted => !looks::is_keyword(value) && !looks::is_label(value),
            Some(kind) => !self.is_code(kind),
        }
    }

    /// After `token= ` or a line's end, a shell takes the next word for a command.
    fn may_be_command(&self) -> bool {
        let is_empty = self.operator.starts_with("= ") || self.operator.starts_with("=\t");
        let is_on_next_line = self.operator.contains('\n') && !self.operator.contains("value:");
        is_on_next_line || (is_empty && !self.is_quoted)
    }

    /// As in `get(url, HTTP_API_KEY=api_key)`.
    fn is_argument(&self) -> bool {
        self.lead.ends_with(", ") && self.lead.contains('(') && self.rest.starts_with([',', ')'])
    }

    /// As in `getenv("DB_PASSWORD", "…")`, and PHP's `define`.
    fn is_default(&self) -> bool {
        let call = self.lead.trim_end_matches(['"', '\'']);
        names::is_upper_case(self.name) && names::is_secret(self.name) && call.ends_with('(')
    }

    /// As in `RESET_TOKEN = "reset-token"`, `api_key=TOKEN` and `password: "form.password"`.
    fn is_name_of_secret(&self) -> bool {
        let is_key = names::is_upper_case(self.value) || self.value.contains(['.', '/']);
        (self.is_quoted && self.repeats_name())
            || (is_key && !looks::has_digit(self.value) && names::speaks_of_credential(self.value))
    }

    fn repeats_name(&self) -> bool {
        let is_named = |word| names::words(self.name).any(|own| own.eq_ignore_ascii_case(word));
        self.value.is_ascii() && names::words(self.value).all(is_named)
    }

    /// A call, an index, or a member of something that holds settings or credentials.
    fn is_expression(&self) -> bool {
        let Self { value, rest, .. } = *self;
        let is_member = value.contains(['.', '>']) || value.contains("::");
        let is_held = names::words(value).any(|word| names::is_among(word, HOLDERS))
            || value.contains("::")
            || (!names::is_upper_case(self.name) && names::speaks_of_credential(value));
        let is_index = value.contains('[') && (value.contains(']') || value.ends_with('['));
        IDENTIFIER.is_match(value) && (rest.starts_with('(') || is_index || (is_member && is_held))
    }

    /// Whether a value without quotes is a program's or a sentence's, and not a setting's.
    fn is_code(&self, kind: Kind) -> bool {
        let Self { lead, name, operator, value, rest, .. } = *self;
        let word = value.trim_end_matches(['?', '!', ':', '.', ',', '}', ']', '[']);
        if value.starts_with([':', '{', '[', '\\'])
            || looks::is_keyword(word)
            || self.is_expression()
        {
            return true;
        }
        let is_tight = !operator.contains([' ', '\t']);
        if !IDENTIFIER.is_match(value) {
            let is_count = (kind == Kind::Secret || rest.starts_with(','))
                && word.len() < 6
                && word.parse::<i32>().is_ok();
            return is_count || rest.starts_with('(') || (!is_tight && looks::is_label(value));
        }
        let is_compound = names::words(word).count() > 1;
        let is_compared = operator.contains("==") || operator.contains("!=");
        let is_declared = DECLARATION.is_match(lead)
            || ["self.", "this."].iter().any(|owner| name.starts_with(owner));
        if is_compared || is_declared || operator.contains(":=") {
            return true;
        }
        let is_in_list = rest.trim_start().starts_with([')', '}'])
            || value.ends_with(['}', ','])
            || rest == ","
            || (!is_tight && lead.matches('(').count() > lead.matches(')').count() && is_compound)
            || (rest.starts_with(',') && lead.contains(['(', '{']));
        let is_statement =
            !is_tight && rest.trim_start().starts_with([';', '<', '|', '&', '=', '?', '{', '+']);
        if looks::has_digit(value) {
            return (is_in_list || is_statement) && (is_compound || self.repeats_name());
        }
        let is_setting = names::is_upper_case(name) && !names::is_upper_case(word);
        let is_passed_on = self.repeats_name()
            || (is_compound && names::words(word).last() == names::words(name).last())
            || (is_compound && names::is_upper_case(word))
            || (is_compound
                && word.contains(char::is_uppercase)
                && names::speaks_of_credential(word));
        let is_prose = !is_tight && rest.starts_with(' ') && !rest.trim_start().starts_with('#');
        is_in_list
            || is_statement
            || (is_passed_on && !is_setting)
            || (is_prose
                && (kind == Kind::Secret || word.len() < 6 || word.starts_with(char::is_uppercase)))
            || (kind == Kind::Secret && operator.contains(" = ") && lead.len() > 1)
    }
}
