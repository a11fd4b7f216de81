//! Indents lines, spaces tokens, and aligns the equals signs and comments of neighbouring lines.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use crate::lexer::{Kind, Token};

/// A line's tokens, cut where padding may go. A heredoc belongs to the line that opens it.
struct Line {
    start: usize,
    /// Where `= value` starts, if the value ends on this line. Otherwise the same as `comment`.
    assignment: usize,
    /// Where a comment after code starts. Otherwise the same as `ending`.
    comment: usize,
    /// The line ending, or the end of the text.
    ending: usize,
    /// How many brackets it leaves open, before any heredoc.
    nesting: isize,
}

struct Layout<'a> {
    text: &'a str,
    tokens: &'a [Token],
    is_ascii: bool,
    /// How many spaces go before each token.
    spaces: Vec<usize>,
}

pub(super) fn of_tokens(text: &str, tokens: &[Token]) -> String {
    let mut layout = Layout { text, is_ascii: text.is_ascii(), spaces: vec![0; tokens.len()], tokens };
    let lines = layout.lines();
    let mut indentation = Indentation::default();
    for line in &lines {
        layout.space(line, &mut indentation);
    }
    layout.align(&lines, |line| line.assignment..line.comment);
    layout.align(&lines, |line| line.comment..line.ending);
    layout.render()
}

pub(super) fn is_line_comment(token: Token, text: &str) -> bool {
    token.kind == Kind::Comment && !token.text(text).starts_with("/*")
}

impl Layout<'_> {
    fn lines(&self) -> Vec<Line> {
        let mut lines = Vec::with_capacity(self.tokens.len() / 4);
        let mut start = 0;
        while start < self.tokens.len() {
            let line = self.line_from(start);
            start = line.ending + 1;
            lines.push(line);
        }
        lines
    }

    fn line_from(&self, start: usize) -> Line {
        let (mut ending, mut open, mut equals, mut before_heredoc) = (start, 0, None, None);
        for token in &self.tokens[start..] {
            match token.kind {
                Kind::Newline | Kind::End => break,
                Kind::Assign if ending > start => equals = equals.or(Some((ending, open))),
                Kind::OpenHeredoc => before_heredoc = before_heredoc.or(Some(open)),
                kind => open += kind.nesting(),
            }
            ending += 1;
        }
        let has_comment = matches!(self.tokens[start..=ending], [_, .., last, end]
            if is_line_comment(last, self.text) || last.kind == Kind::Comment && end.kind == Kind::End);
        let comment = ending - usize::from(has_comment);
        let assignment = equals.filter(|&(_, open_there)| open_there == open).map_or(comment, |(at, _)| at);
        Line { start, assignment, comment, ending, nesting: before_heredoc.unwrap_or(open) }
    }

    fn space(&mut self, line: &Line, indentation: &mut Indentation) {
        let code = &self.tokens[line.start..line.comment];
        if code.is_empty() {
            return;
        }
        self.spaces[line.start] = 2 * indentation.level_of_line(line.nesting);
        let (mut earlier, mut left) = (Kind::Newline, code[0]);
        for (&right, spaces) in code[1..].iter().zip(&mut self.spaces[line.start + 1..]) {
            let is_for_in = || earlier == Kind::Word && left.text(self.text) == "in";
            *spaces = usize::from(is_spaced(earlier, left.kind, right.kind, is_for_in));
            (earlier, left) = (left.kind, right);
        }
    }

    /// Starts a cell at one column in each run of lines that have it.
    fn align(&mut self, lines: &[Line], cell: impl Fn(&Line) -> Range<usize>) {
        let mut widths = Vec::new();
        for run in lines.split(|line| cell(line).is_empty()).filter(|run| !run.is_empty()) {
            widths.clear();
            widths.extend(run.iter().map(|line| self.width(line.start..cell(line).start)));
            let widest = widths.iter().copied().max().unwrap_or(0);
            for (line, width) in run.iter().zip(&widths) {
                self.spaces[cell(line).start] = widest - width + 1;
            }
        }
    }

    fn width(&self, tokens: Range<usize>) -> usize {
        let columns = |token: Token| {
            let is_ascii = self.is_ascii || token.text(self.text).is_ascii();
            if is_ascii { token.end() - token.start() } else { token.text(self.text).graphemes(true).count() }
        };
        tokens.map(|at| self.spaces[at] + columns(self.tokens[at])).sum()
    }

    fn render(mut self) -> String {
        if let ([.., last, end], Some(spaces)) = (self.tokens, self.spaces.last_mut()) {
            *spaces = end.start() - last.end();
        }
        let mut output = String::with_capacity(self.text.len() + self.text.len() / 8);
        // Most gaps are right as they are, so the text is copied in long runs.
        let (mut run, has_tabs) = (0..0, self.text.contains('\t'));
        for (token, &spaces) in self.tokens.iter().zip(&self.spaces) {
            let gap = run.end..token.start();
            if gap.end - gap.start != spaces || has_tabs && self.text[gap].contains('\t') {
                output.push_str(&self.text[run.clone()]);
                output.extend(std::iter::repeat_n(' ', spaces));
                run.start = token.start();
            }
            run.end = token.end();
        }
        output + &self.text[run]
    }
}

/// A line indents what follows by one level, however many brackets it leaves open.
#[derive(Default)]
struct Indentation {
    /// For each level, the count of open brackets outside it.
    levels: Vec<isize>,
    open: isize,
}

impl Indentation {
    fn level_of_line(&mut self, nesting: isize) -> usize {
        let before = self.open;
        self.open = (before + nesting).max(0);
        while self.levels.pop_if(|outside| *outside >= self.open).is_some() {}
        let level = self.levels.len();
        if nesting > 0 {
            self.levels.push(before);
        }
        level
    }
}

/// Whether a space goes between `left` and `right`, which follow `earlier`.
#[expect(clippy::match_same_arms, reason = "the order of the rules matters")]
fn is_spaced(earlier: Kind, left: Kind, right: Kind, left_is_for_in: impl Fn() -> bool) -> bool {
    use Kind as K;
    match (left, right) {
        (K::Word, K::OpenParen | K::DoubleColon) | (K::DoubleColon, K::Word) => false,
        (K::Dot, _) | (_, K::Dot | K::Comma | K::Ellipsis) => false,
        (K::Comma, _) => true,
        (K::Text | K::OpenQuote | K::OpenHeredoc, _) | (_, K::Text | K::CloseQuote | K::CloseHeredoc) => false,
        (K::Word, _) if left_is_for_in() => true,
        (K::Word | K::Number | K::CloseBrace | K::CloseBracket | K::CloseParen, K::OpenBracket) | (K::Bang, _) => false,
        (K::Minus, _) => !starts_operand(earlier),
        (K::OpenBrace, K::CloseBrace) | (K::CloseSequence, K::OpenInterpolation | K::OpenDirective) => false,
        (K::OpenBrace, _) | (_, K::CloseBrace) => true,
        (K::OpenInterpolation | K::OpenDirective, K::OpenBrace) | (K::CloseBrace, K::CloseSequence) => true,
        _ => left.nesting() <= 0 && right.nesting() >= 0,
    }
}

/// Whether a minus after this token is set tight, as a sign.
fn starts_operand(kind: Kind) -> bool {
    use Kind as K;
    matches!(kind, K::Newline | K::OpenParen | K::OpenBrace | K::OpenBracket)
        || matches!(kind, K::Assign | K::Colon | K::Comma | K::Question | K::Bang)
        || kind.is_operator()
}
