//! Turns the grammar's tree into steps.

use std::ops::Range;

use tree_sitter::{Node, Tree};

use super::heredoc::Literal;
use super::seams::{Piece, Seams};
use super::word::{STRANGE, SUBSTITUTES};
use super::{ASSIGNS, Command, Joint, Script, Step, TOO_LONG, Variables, Word, assignment};

const MAX_COMMANDS: usize = 256;
const REDIRECTS: &str = "it has a redirection that could lead anywhere";
const WRITES: [&str; 8] = [">", "1>", "2>", ">>", "1>>", "2>>", "&>", "&>>"];
/// Of the tests in `[[ ]]`, those that evaluate nothing.
const PLAIN_TESTS: [&str; 10] = ["-d", "-e", "-f", "-L", "-n", "-r", "-s", "-w", "-x", "-z"];

#[derive(Default)]
pub(super) struct Reader<'a> {
    line: &'a str,
    literals: &'a [Literal],
    /// How many of them have been met where they can be, and whether one has where it cannot.
    placed: usize,
    is_misplaced: bool,
    script: Script,
    seams: Seams<'a>,
    commands: usize,
    /// The command that has ended last: its place among the steps, and its end in the line.
    last: Option<(usize, usize)>,
    /// The places of the loops that are open.
    loops: Vec<usize>,
}

impl<'a> Reader<'a> {
    /// The script, and whether it has all the line's commands. The tree is that of `shown`, in
    /// which `literals` are hidden. `None` if one of those was not what it seemed.
    pub(super) fn read(
        tree: &Tree,
        line: &'a str,
        shown: &'a str,
        literals: &'a [Literal],
    ) -> Option<(Script, bool)> {
        let mut reader = Self { line, literals, seams: Seams::new(shown), ..Self::default() };
        let (mut cursor, mut parents) = (tree.walk(), vec![""]);
        'nodes: while reader.commands <= MAX_COMMANDS {
            reader.enter(cursor.node(), parents.last().unwrap_or(&""));
            parents.push(cursor.node().kind());
            if !cursor.goto_first_child() {
                loop {
                    reader.leave(parents.pop().unwrap_or_default());
                    if cursor.goto_next_sibling() {
                        break;
                    } else if !cursor.goto_parent() {
                        break 'nodes;
                    }
                }
            }
        }
        let Self { mut script, seams, commands, placed, is_misplaced, .. } = reader;
        let (is_whole, has_error) = (commands <= MAX_COMMANDS, tree.root_node().has_error());
        if !is_whole {
            script.doubt = Some(TOO_LONG);
        } else if has_error || !seams.hold() {
            script.suspect(STRANGE);
        }
        (placed == literals.len() && !is_misplaced).then_some((script, is_whole && !has_error))
    }

    fn enter(&mut self, node: Node<'_>, parent: &str) {
        let (kind, span) = (node.kind(), node.byte_range());
        match kind {
            "command" | "declaration_command" | "unset_command" => self.command(node),
            "test_command" => self.test(node),
            "file_redirect" => self.redirect(node),
            "command_substitution" | "process_substitution" => {
                self.script.suspect(SUBSTITUTES);
                self.script.steps.push(Step::Open);
            }
            "subshell" => self.script.steps.push(Step::Open),
            "for_statement" => self.for_loop(node),
            "while_statement" => self.open_loop(None),
            "variable_assignment" if parent != "command" => {
                self.script.suspect(ASSIGNS);
                self.script.steps.push(Step::Assign(self.text(span).to_owned()));
            }
            "heredoc_redirect" | "herestring_redirect" => {
                self.script.suspect("it has a here-document or here-string that is not plain text");
                let mut cursor = node.walk();
                let body = node.children(&mut cursor).find(|it| it.kind() == "heredoc_body");
                let string = node.named_child(0).map(|it| self.read_word(it.byte_range()).text);
                self.give_input(body.map(|it| self.text(it.byte_range()).to_owned()).or(string));
            }
            _ if self.seams.has_passed(&span) => {}
            "program" | "list" | "pipeline" | "redirected_statement" | "negated_command" | "\n" => {
            }
            "if_statement" | "elif_clause" | "else_clause" | "do_group" => {}
            "&&" => self.join(Joint::And, Piece::Opener, span),
            "|" | "|&" => self.join(Joint::Pipe, Piece::Opener, span),
            "||" | "!" => self.join(Joint::Else, Piece::Opener, span),
            ";" | "&" => self.join(Joint::Then, Piece::Opener, span),
            "if" | "then" | "elif" | "else" | "while" | "until" | "do" => {
                self.join(Joint::Then, Piece::Keyword, span)
            }
            "fi" | "done" => self.join(Joint::Then, Piece::End, span),
            "(" => self.seams.add(Piece::Opener, span),
            ")" => self.seams.add(Piece::Closer, span),
            "comment" => self.seams.add(Piece::Comment, span),
            "variable_assignments" => self.script.suspect(ASSIGNS),
            _ => self.script.suspect(STRANGE),
        }
    }

    fn leave(&mut self, kind: &str) {
        let steps = &mut self.script.steps;
        match kind {
            "command_substitution" | "process_substitution" | "subshell" => steps.push(Step::Close),
            "for_statement" | "while_statement" => {
                let (start, end) = (self.loops.pop().unwrap_or_default(), steps.len());
                if let Some(Step::Loop { length, .. }) = steps.get_mut(start) {
                    *length = end - start - 1;
                }
            }
            _ => {}
        }
    }

    fn join(&mut self, joint: Joint, piece: Piece, span: Range<usize>) {
        self.script.steps.push(Step::Join(joint));
        self.seams.add(piece, span);
    }

    fn command(&mut self, node: Node<'_>) {
        let mut spans = Vec::new();
        if node.kind() != "command" {
            self.script.suspect(ASSIGNS);
        }
        for child in node.children(&mut node.walk()) {
            match child.kind() {
                "file_redirect" | "herestring_redirect" => self.script.suspect(REDIRECTS),
                _ => spans.push(child.byte_range()),
            }
        }
        let mut words = self.words(spans);
        // `a[0]=` and `a+=` assign as well.
        let assigns = |word: &&String| {
            word.split_once('=')
                .is_some_and(|(name, _)| assignment(word).is_some() || name.ends_with([']', '+']))
        };
        let assignments = Vec::from_iter(words.drain(..words.iter().take_while(assigns).count()));
        if words.is_empty() || assignments.iter().any(|it| assignment(it).is_none()) {
            self.script.suspect(ASSIGNS);
        }
        self.add(Command { assignments, words, ..Command::default() }, node);
    }

    /// `[ … ]` is the command `test`. The grammar reads it as an expression, and a shell as words.
    fn test(&mut self, node: Node<'_>) {
        let (span, mut spans) = (node.byte_range(), Vec::<Range<usize>>::new());
        let (mut quote, mut is_between) = (None, true);
        for (at, byte) in span.clone().zip(self.text(span).bytes()) {
            quote = match quote {
                None => Some(byte).filter(|byte| b"\"'".contains(byte)),
                open => open.filter(|open| *open != byte),
            };
            let was_between = std::mem::replace(&mut is_between, byte == b' ' && quote.is_none());
            match spans.last_mut() {
                _ if is_between => {}
                Some(word) if !was_between => word.end = at + 1,
                _ => spans.push(at..at + 1),
            }
        }
        let words = self.words(spans);
        let inside = match &Vec::from_iter(words.iter().map(String::as_str))[..] {
            ["[", inside @ .., "]"] => inside.len(),
            ["[[", inside @ .., "]]"] if matches!(inside, [test, _] | ["!", test, _] if PLAIN_TESTS.contains(test)) => {
                inside.len()
            }
            _ => return self.script.suspect(STRANGE),
        };
        let words = ["test".to_owned()].into_iter().chain(words.into_iter().skip(1).take(inside));
        self.add(Command { words: words.collect(), ..Command::default() }, node);
    }

    fn add(&mut self, command: Command, node: Node<'_>) {
        self.commands += 1;
        if !command.words.is_empty() {
            if self.last.is_none_or(|(_, end)| end <= node.end_byte()) {
                self.last = Some((self.script.steps.len(), node.end_byte()));
            }
            self.script.steps.push(Step::Run(command));
        }
    }

    fn for_loop(&mut self, node: Node<'_>) {
        let mut cursor = node.walk();
        let head = node.children(&mut cursor);
        let head = head.take_while(|it| !matches!(it.kind(), ";" | "&" | "do_group" | "comment"));
        let words = self.words(head.map(|it| it.byte_range()).collect());
        match &words[..] {
            [keyword, name, of, values @ ..] if keyword == "for" && of == "in" => {
                self.open_loop(Some((name.clone(), values.to_vec())))
            }
            _ => {
                self.script.suspect(STRANGE);
                self.open_loop(None);
            }
        }
    }

    fn open_loop(&mut self, variable: Option<(String, Vec<String>)>) {
        self.loops.push(self.script.steps.len());
        self.script.steps.push(Step::Loop { variable, length: 0 });
    }

    /// The grammar takes the words after a redirection for more of its files. They are arguments.
    fn redirect(&mut self, node: Node<'_>) {
        let (span, mut cursor) = (node.byte_range(), node.walk());
        self.seams.add(Piece::Redirection, span.clone());
        let document = self.literals.iter().find_map(|literal| match literal {
            Literal::Input { operator, lines } if *operator == span => Some(lines.clone()),
            _ => None,
        });
        if let Some(lines) = document {
            self.placed += 1;
            let body = self.text(lines).rsplit_once('\n').unwrap_or_default().0;
            return self.give_input(Some(body.to_owned()));
        }
        if matches!(self.text(span.clone()), "2>&1" | "1>&2" | ">&2") {
            return;
        }
        let spans = node.children_by_field_name("destination", &mut cursor);
        let spans = self.joined(spans.map(|it| it.byte_range()).collect());
        let Some((first, more)) = spans.split_first() else {
            return self.script.suspect(REDIRECTS);
        };
        let operator = self.text(span.start..first.start).trim_end_matches(' ');
        let file = self.word(first.clone());
        // To zsh, `>!` is an operator and `<1-9>` a glob.
        let is_plain = (WRITES.contains(&operator) || operator == "<")
            && !file.starts_with('!')
            && !file.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        if !is_plain || !more.is_empty() || first.end != span.end {
            self.script.suspect(REDIRECTS);
        }
        let more = Vec::from_iter(more.iter().map(|span| self.word(span.clone())));
        self.last_command().into_iter().for_each(|it| it.words.extend_from_slice(&more));
        if file != "/dev/null" {
            self.script.steps.push(Step::Redirect { writes: operator.contains('>'), file });
        }
    }

    fn give_input(&mut self, input: Option<String>) {
        if let Some(command) = self.last_command() {
            command.input = input;
        }
    }

    fn last_command(&mut self) -> Option<&mut Command> {
        let step = self.script.steps.get_mut(self.last?.0)?;
        if let Step::Run(command) = step { Some(command) } else { None }
    }

    /// Those of one command.
    fn words(&mut self, spans: Vec<Range<usize>>) -> Vec<String> {
        let mut words = Vec::new();
        for span in self.joined(spans) {
            let piece = if words.is_empty() { Piece::Program } else { Piece::Argument };
            words.push(self.word(span.clone()));
            self.seams.add(piece, span);
        }
        words
    }

    /// Makes one of the parts that the grammar splits a word into.
    fn joined(&self, mut spans: Vec<Range<usize>>) -> Vec<Range<usize>> {
        spans.dedup_by(|next, word| {
            let is_one = matches!(self.text(word.end..next.start), "" | "\\\n");
            word.end = if is_one { next.end } else { word.end };
            is_one
        });
        spans
    }

    fn word(&mut self, span: Range<usize>) -> String {
        for literal in self.literals {
            match literal {
                Literal::Printed(it) if span.start <= it.start && it.end <= span.end => {
                    let doubt = self.read_word(span.clone()).doubt;
                    self.is_misplaced |= matches!(doubt, Some(STRANGE | SUBSTITUTES));
                    self.placed += 1;
                }
                Literal::Printed(it) | Literal::Input { lines: it, .. } => {
                    self.is_misplaced |= span.start < it.end && it.start <= span.end;
                }
            }
        }
        self.text(span).to_owned()
    }

    fn read_word(&self, span: Range<usize>) -> Word {
        Word::read(self.text(span), &Variables::new())
    }

    /// A span that splits a character reads as something that no check lets through.
    fn text(&self, span: Range<usize>) -> &'a str {
        self.line.get(span).unwrap_or("`")
    }
}
