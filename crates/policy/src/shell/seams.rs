//! A check on the grammar, which was made for editors and forgives more than a shell does: its
//! pieces must cover the line, and part it exactly where a shell would.

use std::ops::Range;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Piece {
    /// An operator after which a command begins.
    #[default]
    Opener,
    Closer,
    /// A reserved word after which a command begins, such as `then`.
    Keyword,
    /// `fi` or `done`.
    End,
    Program,
    Argument,
    Redirection,
    Comment,
}

#[derive(Default)]
pub(super) struct Seams<'a> {
    line: &'a str,
    last: (Piece, Range<usize>),
    are_sound: bool,
}

impl<'a> Seams<'a> {
    pub(super) fn new(line: &'a str) -> Self {
        Self { line, last: (Piece::Opener, 0..0), are_sound: true }
    }

    /// Whether `span` is part of a piece that has been added.
    pub(super) fn has_passed(&self, span: &Range<usize>) -> bool {
        span.end <= self.last.1.end && span.start < self.last.1.end
    }

    pub(super) fn add(&mut self, piece: Piece, span: Range<usize>) {
        self.are_sound &= self.fits(piece, &span) == Some(true);
        if span.end >= self.last.1.end {
            self.last = (piece, span);
        }
    }

    /// Whether all did, up to the line's end.
    pub(super) fn hold(mut self) -> bool {
        self.add(Piece::Closer, self.line.len()..self.line.len());
        self.are_sound
    }

    fn fits(&self, piece: Piece, span: &Range<usize>) -> Option<bool> {
        let (previous, before) = (self.last.0, self.line.get(self.last.1.clone())?);
        let text = self.line.get(span.clone())?;
        let written_gap = self.line.get(self.last.1.end..span.start)?;
        let gap = written_gap.replace("\\\n", "");
        let (is_joined, is_new_line) = (gap.is_empty(), gap.contains('\n'));
        let follows_word =
            matches!(previous, Piece::Program | Piece::Argument | Piece::Redirection);
        // Two operators that touch can be a third, as `((`, `;&` and `!(` are.
        let starts_afresh = is_new_line
            || (previous == Piece::Opener && !(is_joined && before == "!"))
            || (previous == Piece::Keyword && !is_joined);
        let awaits_command = matches!(previous, Piece::Opener | Piece::Keyword);
        let stands_apart = !is_joined || before.is_empty();
        let fits = match piece {
            Piece::Program | Piece::Keyword | Piece::End => starts_afresh,
            Piece::Argument => follows_word && !is_joined && !is_new_line,
            Piece::Opener if text == "(" || text == "!" => starts_afresh && stands_apart,
            Piece::Opener => !awaits_command && !is_new_line,
            Piece::Closer => true,
            Piece::Comment => stands_apart && !text.contains('\n'),
            Piece::Redirection => {
                // Digits or `{name}` that touch it are its descriptor.
                let is_descriptor = |letter: char| letter.is_ascii_digit() || letter == '}';
                let could_merge =
                    before.ends_with(is_descriptor) || text.starts_with(is_descriptor);
                !(awaits_command || is_new_line || (is_joined && could_merge))
            }
        };
        let ends_comment = previous != Piece::Comment
            || written_gap.starts_with('\n')
            || self.last.1.end == self.line.len();
        let is_blank = gap.bytes().all(|byte| b" \t\n".contains(&byte));
        Some(fits && ends_comment && is_blank)
    }
}
