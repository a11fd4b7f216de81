//! Recognises everyday files several times faster than the parser, by building no tree.
//!
//! It may turn down any file, and does so for rare forms: the parser then decides. What it accepts must have neither
//! an error nor a legacy form, which builds with debug assertions check.

use crate::MAX_DEPTH;
use crate::lexer::{Kind, Token};

/// No fewer levels than the parser can count between one bracket and the next, apart from those counted singly here.
const LEVELS_A_BRACKET: usize = 8;
/// Each argument's name is compared with those before it.
const MOST_ARGUMENTS: usize = 100;

pub(super) fn is_plain(text: &str, tokens: &[Token]) -> bool {
    Skimmer { text, tokens, next: 0, skip_newlines: false, depth: 0, names: Vec::new() }.items(Kind::End).is_some()
}

/// Each method takes a form, or gives `None`.
struct Skimmer<'a> {
    text: &'a str,
    tokens: &'a [Token],
    next: usize,
    skip_newlines: bool,
    depth: usize,
    /// Of the arguments in the bodies that are open.
    names: Vec<&'a str>,
}

impl<'a> Skimmer<'a> {
    fn items(&mut self, end: Kind) -> Option<()> {
        let first = self.names.len();
        loop {
            while self.eat(Kind::Newline) {}
            if self.eat(end) {
                self.names.truncate(first);
                return Some(());
            }
            let name = self.take(Kind::Word)?;
            if self.peek() == Kind::Assign {
                let earlier = &self.names[first..];
                require(earlier.len() < MOST_ARGUMENTS && !earlier.contains(&name))?;
                self.names.push(name);
                self.argument(name)?;
            } else {
                self.nested(false, Self::block)?;
            }
            require(matches!(self.peek(), Kind::Newline | Kind::End))?;
        }
    }

    fn argument(&mut self, name: &str) -> Option<()> {
        self.expect(Kind::Assign)?;
        self.peek();
        let start = self.tokens[self.next].start();
        self.expression()?;
        let mut taken = self.tokens[..self.next].iter().filter(|token| token.kind != Kind::Comment);
        require(name != "type" || super::legacy::modern_type(&self.text[start..taken.next_back()?.end()]).is_none())
    }

    fn block(&mut self) -> Option<()> {
        while self.eat(Kind::OpenQuote) {
            require(!self.take(Kind::Text)?.contains('\\'))?;
            self.expect(Kind::CloseQuote)?;
        }
        self.expect(Kind::OpenBrace)?;
        match self.take(Kind::Word) {
            Some(name) => self.argument(name).and_then(|()| self.expect(Kind::CloseBrace)),
            None => self.items(Kind::CloseBrace),
        }
    }

    fn expression(&mut self) -> Option<()> {
        let outer = self.depth;
        loop {
            while self.eat(Kind::Minus) || self.eat(Kind::Bang) {
                self.descend(1)?;
            }
            self.term()?;
            self.steps()?;
            match self.peek() {
                Kind::Question => {
                    self.next += 1;
                    self.descend(1)?;
                    self.expression()?;
                    self.expect(Kind::Colon)?;
                }
                kind if kind.is_operator() => self.next += 1,
                _ => break,
            }
        }
        self.depth = outer;
        Some(())
    }

    fn term(&mut self) -> Option<()> {
        let kind = self.peek();
        if kind == Kind::Number {
            let number = self.take(kind)?;
            return require(number.parse::<u32>().is_ok() || number.parse::<f64>().is_ok());
        }
        require(kind != Kind::End && self.eat(kind))?;
        match kind {
            Kind::Word if self.eat(Kind::OpenParen) => self.nested(true, |it| it.list(Kind::CloseParen)),
            Kind::Word => Some(()),
            Kind::OpenQuote => self.nested(true, |it| it.template(Kind::CloseQuote)),
            Kind::OpenHeredoc => self.nested(true, |it| it.template(Kind::CloseHeredoc)),
            Kind::OpenParen => self.nested(true, |it| it.expression().and_then(|()| it.expect(Kind::CloseParen))),
            Kind::OpenBracket => self.nested(true, |it| it.collection(Kind::CloseBracket)),
            Kind::OpenBrace => self.nested(true, |it| it.collection(Kind::CloseBrace)),
            _ => None,
        }
    }

    fn steps(&mut self) -> Option<()> {
        loop {
            if self.eat(Kind::Dot) {
                self.expect(Kind::Word)?;
            } else if self.eat(Kind::OpenBracket) {
                self.descend(1)?;
                self.nested(true, |it| {
                    require(it.eat(Kind::Star) || it.expression().is_some())?;
                    it.expect(Kind::CloseBracket)
                })?;
            } else {
                return Some(());
            }
        }
    }

    fn list(&mut self, end: Kind) -> Option<()> {
        while !self.eat(end) {
            self.expression()?;
            if !self.eat(Kind::Comma) {
                if end == Kind::CloseParen {
                    self.eat(Kind::Ellipsis);
                }
                return self.expect(end);
            }
        }
        Some(())
    }

    fn collection(&mut self, end: Kind) -> Option<()> {
        if self.eat_keyword("for") {
            return self.for_expression(end);
        } else if end == Kind::CloseBracket {
            return self.list(end);
        }
        self.skip_newlines = false;
        while !self.eat(end) {
            self.expression()?;
            require(self.eat(Kind::Assign) || self.eat(Kind::Colon))?;
            self.expression()?;
            require(self.eat(Kind::Comma) || self.peek() == Kind::Newline || self.peek() == end)?;
            while self.eat(Kind::Newline) {}
        }
        Some(())
    }

    fn for_expression(&mut self, end: Kind) -> Option<()> {
        self.expect(Kind::Word)?;
        require((!self.eat(Kind::Comma) || self.eat(Kind::Word)) && self.eat_keyword("in"))?;
        self.expression()?;
        self.expect(Kind::Colon)?;
        self.expression()?;
        if end == Kind::CloseBrace {
            self.expect(Kind::Arrow)?;
            self.expression()?;
            self.eat(Kind::Ellipsis);
        }
        require(!self.eat_keyword("if") || self.expression().is_some())?;
        self.expect(end)
    }

    /// One that is only an interpolation may be a legacy form.
    fn template(&mut self, end: Kind) -> Option<()> {
        let start = self.next;
        while !self.eat(end) {
            if let Some(text) = self.take(Kind::Text) {
                require(end == Kind::CloseHeredoc || has_simple_escapes(text))?;
                continue;
            }
            let is_first = self.next == start;
            self.expect(Kind::OpenInterpolation)?;
            self.expression()?;
            self.expect(Kind::CloseSequence)?;
            require(!is_first || self.peek() != Kind::CloseQuote)?;
        }
        Some(())
    }

    fn nested(&mut self, skip_newlines: bool, skim: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let outer = (self.depth, std::mem::replace(&mut self.skip_newlines, skip_newlines));
        self.descend(LEVELS_A_BRACKET)?;
        skim(self)?;
        (self.depth, self.skip_newlines) = outer;
        Some(())
    }

    fn descend(&mut self, levels: usize) -> Option<()> {
        self.depth += levels;
        require(self.depth + LEVELS_A_BRACKET < MAX_DEPTH)
    }

    #[inline]
    fn peek(&mut self) -> Kind {
        loop {
            match self.tokens.get(self.next).map_or(Kind::End, |token| token.kind) {
                Kind::Comment => self.next += 1,
                Kind::Newline if self.skip_newlines => self.next += 1,
                kind => return kind,
            }
        }
    }

    #[inline]
    fn eat(&mut self, kind: Kind) -> bool {
        let found = self.peek() == kind;
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, kind: Kind) -> Option<()> {
        require(self.eat(kind))
    }

    #[inline]
    fn take(&mut self, kind: Kind) -> Option<&'a str> {
        self.eat(kind).then(|| self.tokens[self.next - 1].text(self.text))
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.peek() == Kind::Word && self.tokens[self.next].text(self.text) == keyword && self.eat(Kind::Word)
    }
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

fn has_simple_escapes(text: &str) -> bool {
    let mut bytes = text.bytes();
    while bytes.any(|byte| byte == b'\\') {
        if !matches!(bytes.next(), Some(b'n' | b'r' | b't' | b'"' | b'\\')) {
            return false;
        }
    }
    true
}
