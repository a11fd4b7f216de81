//! From RE2's syntax to the `regex` crate's. The two match alike, but read the same text differently.

use std::fmt::Write;

type Result<T> = std::result::Result<T, &'static str>;

/// The translated pattern, in which no group has a name, and each group's name.
pub(super) fn translate(source: &str) -> Result<(String, Vec<String>)> {
    let mut translator = Translator { rest: source, out: String::new(), names: Vec::new() };
    let mut follows_repetition = false;
    while !translator.rest.is_empty() {
        let is_repetition = translator.repetition()?;
        if is_repetition && follows_repetition {
            return Err("a repetition is itself repeated");
        } else if !is_repetition {
            translator.atom()?;
        }
        follows_repetition = is_repetition;
    }
    Ok((translator.out, translator.names))
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    names: Vec<String>,
}

impl<'a> Translator<'a> {
    fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Result<char> {
        let character = self.rest.chars().next().ok_or("it ends too soon")?;
        self.rest = &self.rest[character.len_utf8()..];
        Ok(character)
    }

    fn until(&mut self, end: &str) -> Result<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_once(end).ok_or("it ends too soon")?;
        Ok(taken)
    }

    fn literal(&mut self, character: char) {
        let _ = write!(self.out, "\\x{{{:x}}}", u32::from(character));
    }

    /// Takes a repetition, if one is next. A brace that starts none is an ordinary character.
    fn repetition(&mut self) -> Result<bool> {
        let length = match self.rest.as_bytes()[0] {
            b'*' | b'+' | b'?' => 1,
            b'{' => {
                let end = self.rest[1..].find(|c: char| !c.is_ascii_digit() && c != ',').map_or(0, |end| end + 1);
                let Some(counts) =
                    self.rest.get(..=end).and_then(|text| text.strip_suffix('}')).and_then(|text| counts(&text[1..]))
                else {
                    return Ok(false);
                };
                if counts.1 > 1000 || counts.0 > counts.1 {
                    return Err("a repetition's counts are over 1000 or out of order");
                }
                end + 1
            }
            _ => return Ok(false),
        };
        self.out.push_str(&self.rest[..length]);
        self.rest = &self.rest[length..];
        if self.take("?") {
            self.out.push('?');
        }
        Ok(true)
    }

    fn atom(&mut self) -> Result<()> {
        if self.named_class()? {
            return Ok(());
        }
        match self.next()? {
            '(' => self.group()?,
            '[' => self.class()?,
            special @ (')' | '|' | '^' | '$' | '.') => self.out.push(special),
            '\\' if self.take("A") => self.out.push_str("\\A"),
            '\\' if self.take("z") => self.out.push_str("\\z"),
            '\\' if self.take("b") => self.out.push_str("(?-u:\\b)"),
            '\\' if self.take("B") => self.out.push_str("(?-u:\\B)"),
            '\\' if self.take("Q") => {
                let quoted = self.until("\\E").unwrap_or_else(|_| std::mem::take(&mut self.rest));
                quoted.chars().for_each(|character| self.literal(character));
            }
            '\\' => self.escape().map(|character| self.literal(character))?,
            other => self.literal(other),
        }
        Ok(())
    }

    fn group(&mut self) -> Result<()> {
        let mut name = "";
        if self.take("?P<") || self.take("?<") {
            name = self.until(">")?;
            if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                return Err(
                    "a group's name may only have letters, digits and underscores, and there is no look-behind",
                );
            }
        } else if self.take("?") {
            return self.flags();
        }
        self.names.push(name.to_owned());
        self.out.push('(');
        Ok(())
    }

    /// After `(?`. Unlike RE2, the target refuses a flag that is given twice.
    fn flags(&mut self) -> Result<()> {
        const FLAGS: &str = "imsU";
        let flags;
        (flags, self.rest) = self.rest.split_at(self.rest.find([':', ')']).ok_or("it ends too soon")?);
        let (on, off) = flags.split_once('-').unwrap_or((flags, ""));
        if flags.ends_with('-') || !on.chars().chain(off.chars()).all(|flag| FLAGS.contains(flag)) {
            return Err("only the flags i, m, s and U may follow \"(?\", and there is no look-ahead");
        }
        // Unicode mode is on already; naming it keeps the list from being empty.
        self.out.push_str("(?u");
        self.out.extend(FLAGS.chars().filter(|&flag| on.contains(flag) && !off.contains(flag)));
        self.out.push_str("-x");
        self.out.extend(FLAGS.chars().filter(|&flag| off.contains(flag)));
        let end = self.next()?;
        self.out.push(end);
        Ok(())
    }

    /// Takes a class like `\d` or `\p{Greek}`, if one is next.
    fn named_class(&mut self) -> Result<bool> {
        let &[b'\\', letter, ..] = self.rest.as_bytes() else { return Ok(false) };
        let members = match letter.to_ascii_lowercase() {
            b'd' => "0-9",
            b's' => "\\t\\n\\f\\r ",
            b'w' => "0-9A-Za-z_",
            b'p' => "",
            _ => return Ok(false),
        };
        self.rest = &self.rest[2..];
        let negation = |is_negated| if is_negated { "^" } else { "" };
        if !members.is_empty() {
            let _ = write!(self.out, "[{}{members}]", negation(letter.is_ascii_uppercase()));
            return Ok(true);
        }
        let written = if self.take("{") { self.until("}")?.to_owned() } else { self.next()?.to_string() };
        let name = written.strip_prefix('^').unwrap_or(&written);
        if !name.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_- ".contains(&byte)) {
            return Err("it names an unknown Unicode class");
        }
        let _ =
            write!(self.out, "[{}\\p{{{name}}}]", negation(letter.is_ascii_uppercase() != written.starts_with('^')));
        Ok(true)
    }

    /// After `[`.
    fn class(&mut self) -> Result<()> {
        let opening = if self.take("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        let mut is_first = true;
        while std::mem::take(&mut is_first) || !self.take("]") {
            if !self.posix_class()? && !self.named_class()? {
                self.range()?;
            }
        }
        self.out.push(']');
        Ok(())
    }

    fn posix_class(&mut self) -> Result<bool> {
        const NAMES: &str = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
        let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) else {
            return Ok(false);
        };
        if !NAMES.split(' ').any(|known| known == name.strip_prefix('^').unwrap_or(name)) {
            return Err("it names an unknown character class");
        }
        self.rest = rest;
        let _ = write!(self.out, "[:{name}:]");
        Ok(true)
    }

    fn range(&mut self) -> Result<()> {
        let first = self.class_character()?;
        let last = if !self.rest.starts_with("-]") && self.take("-") { self.class_character()? } else { first };
        self.literal(first);
        self.out.push('-');
        self.literal(last);
        if first <= last { Ok(()) } else { Err("a range of characters is out of order") }
    }

    fn class_character(&mut self) -> Result<char> {
        if self.take("\\") { self.escape() } else { self.next() }
    }

    /// After `\`, an escape that stands for one character.
    fn escape(&mut self) -> Result<char> {
        const INVALID: &str = "it has an unknown escape sequence or a back-reference";
        let code = |digits: &str, radix| {
            u32::from_str_radix(digits, radix)
                .ok()
                .filter(|_| !digits.starts_with('+'))
                .and_then(char::from_u32)
                .ok_or(INVALID)
        };
        let octal_digits = self.rest.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
        if octal_digits > 1 || self.rest.starts_with('0') {
            let digits;
            (digits, self.rest) = self.rest.split_at(octal_digits);
            return code(digits, 8);
        }
        match self.next()? {
            'x' if self.take("{") => code(self.until("}")?, 16),
            'x' => code(&String::from_iter([self.next()?, self.next()?]), 16),
            other if other.is_ascii() && !other.is_ascii_alphanumeric() => Ok(other),
            letter => "afnrtv".find(letter).map(|index| b"\x07\x0c\n\r\t\x0b"[index].into()).ok_or(INVALID),
        }
    }
}

/// The least and the greatest count in `n`, `n,` or `n,m`; an open end counts as the least.
fn counts(text: &str) -> Option<(u32, u32)> {
    let count = |digits: &str| {
        let is_valid = digits == "0" || digits.starts_with(|c| matches!(c, '1'..='9')) && !digits.contains(',');
        is_valid.then(|| digits.parse().unwrap_or(u32::MAX))
    };
    let (least, most) = text.split_once(',').unwrap_or((text, ""));
    Some((count(least)?, count(if most.is_empty() { least } else { most })?))
}
