//! JSON's grammar. Numbers stay text, since no machine type holds them, and errors quote none of the input.

use std::borrow::Cow;

use crate::ValueError;
use crate::codec::deeper;

pub(super) type Result<T> = std::result::Result<T, ValueError>;

/// The start of a value: all of it, unless it is an array or object.
pub(super) enum Token<'a> {
    Null,
    Bool(bool),
    Number(&'a str),
    String(Cow<'a, str>),
    Array,
    Object,
}

#[derive(Clone)]
pub(super) struct Reader<'a> {
    text: &'a str,
    position: usize,
    depth: usize,
}

impl<'a> Reader<'a> {
    /// Reads a whole document with `read`.
    pub(super) fn document<T>(bytes: &'a [u8], read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let text = str::from_utf8(bytes).map_err(|_| ValueError::new("the JSON is not valid UTF-8"))?;
        let mut reader = Self { text, position: 0, depth: 0 };
        let result = read(&mut reader)?;
        if reader.peek().is_some() { Err(reader.expected("the end")) } else { Ok(result) }
    }

    #[cold]
    pub(super) fn expected(&self, what: &str) -> ValueError {
        ValueError::new(format!("expected {what} at byte {} of the JSON", self.position))
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.position..]
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        self.skip_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
        self.rest().first().copied()
    }

    fn skip_while(&mut self, matches: impl Fn(u8) -> bool) -> usize {
        let count = self.rest().iter().position(|byte| !matches(*byte)).unwrap_or(self.rest().len());
        self.position += count;
        count
    }

    fn take(&mut self, literal: &[u8]) -> bool {
        let found = self.rest().starts_with(literal);
        self.position += if found { literal.len() } else { 0 };
        found
    }

    pub(super) fn punctuation(&mut self, wanted: u8) -> bool {
        let found = self.peek() == Some(wanted);
        self.position += usize::from(found);
        found
    }

    pub(super) fn token(&mut self) -> Result<Token<'a>> {
        Ok(match self.peek() {
            Some(b'"') => Token::String(self.string()?),
            Some(b'-' | b'0'..=b'9') => Token::Number(self.number()?),
            _ if self.take(b"{") => Token::Object,
            _ if self.take(b"[") => Token::Array,
            _ if self.take(b"null") => Token::Null,
            _ if self.take(b"true") => Token::Bool(true),
            _ if self.take(b"false") => Token::Bool(false),
            _ => return Err(self.expected("a value")),
        })
    }

    fn number(&mut self) -> Result<&'a str> {
        let start = self.position;
        let digits = |reader: &mut Self| reader.skip_while(|byte| byte.is_ascii_digit()) > 0;
        self.take(b"-");
        let mut is_valid = self.take(b"0") || digits(self);
        if self.take(b".") {
            is_valid &= digits(self);
        }
        if self.take(b"e") || self.take(b"E") {
            let _ = self.take(b"+") || self.take(b"-");
            is_valid &= digits(self);
        }
        if is_valid { Ok(&self.text[start..self.position]) } else { Err(self.expected("a digit")) }
    }

    pub(super) fn string(&mut self) -> Result<Cow<'a, str>> {
        if !self.punctuation(b'"') {
            return Err(self.expected("a string"));
        }
        let mut text = Cow::Borrowed(self.plain_run());
        while !self.take(b"\"") {
            if !self.take(b"\\") {
                return Err(self.expected("a closing quote"));
            }
            let character = self.escape()?;
            text.to_mut().push(character);
            text.to_mut().push_str(self.plain_run());
        }
        Ok(text)
    }

    fn plain_run(&mut self) -> &'a str {
        let start = self.position;
        self.skip_while(|byte| byte >= b' ' && byte != b'"' && byte != b'\\');
        &self.text[start..self.position]
    }

    fn escape(&mut self) -> Result<char> {
        let simple = self.rest().first().and_then(|letter| b"\"\\/bfnrt".iter().position(|known| known == letter));
        if let Some(index) = simple {
            self.position += 1;
            return Ok(b"\"\\/\x08\x0c\n\r\t"[index].into());
        }
        let first = self.code_unit().ok_or_else(|| self.expected("an escape sequence"))?;
        if let Some(character) = char::from_u32(first.into()) {
            return Ok(character);
        }
        let mut ahead = self.clone();
        let second = ahead.take(b"\\").then(|| ahead.code_unit()).flatten();
        let pair = second.and_then(|second| char::decode_utf16([first, second]).next()?.ok());
        if pair.is_some() {
            *self = ahead;
        }
        Ok(pair.unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    fn code_unit(&mut self) -> Option<u16> {
        let digits = self
            .text
            .get(self.position..self.position + 5)?
            .strip_prefix('u')
            .filter(|digits| !digits.starts_with('+'))?;
        let unit = u16::from_str_radix(digits, 16).ok()?;
        self.position += 5;
        Some(unit)
    }

    /// After [`Token::Array`], lets `read` take each element.
    pub(super) fn elements(&mut self, read: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.separated(b']', read)
    }

    /// After [`Token::Object`], lets `read` take the value of each key.
    pub(super) fn members(&mut self, mut read: impl FnMut(&mut Self, &str) -> Result<()>) -> Result<()> {
        self.separated(b'}', |reader| {
            let key = reader.string()?;
            if reader.punctuation(b':') { read(reader, &key) } else { Err(reader.expected("a colon")) }
        })
    }

    fn separated(&mut self, close: u8, mut read: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.depth = deeper(self.depth)?;
        let mut is_first = true;
        while !self.punctuation(close) {
            if !std::mem::take(&mut is_first) && !self.punctuation(b',') {
                return Err(self.expected("a comma or a closing bracket"));
            }
            read(self)?;
        }
        self.depth -= 1;
        Ok(())
    }

    /// OpenTofu's `jsondecode` ignores everything from a closing bracket too many, so working documents may have one.
    pub(super) fn skip_surplus_closing(&mut self) {
        if matches!(self.peek(), Some(b']' | b'}')) {
            self.position = self.text.len();
        }
    }

    pub(super) fn skip_value(&mut self) -> Result<()> {
        match self.token()? {
            Token::Array => self.elements(Self::skip_value),
            Token::Object => self.members(|reader, _| reader.skip_value()),
            _ => Ok(()),
        }
    }
}
