//! `format` and `formatlist`.

use tempeh_value::text::graphemes;
use tempeh_value::{Kind, Number, Refinements, Type, Value, convert, json};

use crate::call::{Call, Result, check_size, refuse};
use crate::function::{anything, string};
use crate::{Function, FunctionError};

pub(crate) fn functions() -> Vec<Function> {
    vec![
        Function::new("format", [string("format")], Type::String, format).and_more(anything("args")),
        Function::new("formatlist", [string("format")], Type::list(Type::String), formatlist)
            .and_more(anything("args")),
    ]
}

fn format(call: &Call<'_>) -> Result<Value> {
    if call.iter().all(Value::is_wholly_known) {
        return render(call.str(0), &call[1..]);
    }
    let start = call.str(0).split_once('%').map_or("", |(start, _)| start);
    Ok(Value::refined(Type::String, Refinements::string_starting_with(start)))
}

fn formatlist(call: &Call<'_>) -> Result<Value> {
    let (mut rows, mut is_known) = (None, true);
    for (index, arg) in call.iter().enumerate() {
        if arg.is_null() || !(arg.ty().is_sequence() || arg.has_dynamic_type()) {
            continue;
        }
        let length = arg.length().as_number().and_then(Number::as_usize);
        is_known &= arg.is_known() && length.is_some();
        if length.is_some_and(|length| *rows.get_or_insert(length) != length) {
            return refuse(index, "all of the lists must have the same length");
        }
    }
    if !is_known {
        return Ok(Value::unknown(Type::list(Type::String)));
    }
    let mut total = 0;
    let render_row = |row: usize| {
        let args: Vec<Value> =
            call[1..].iter().map(|arg| arg.elements().map_or(arg, |items| &items[row]).clone()).collect();
        if args.iter().all(Value::is_wholly_known) {
            let text = render(call.str(0), &args)?;
            total += text.as_str().map_or(0, str::len);
            check_size(total)?;
            Ok(text)
        } else {
            Ok(Value::unknown_not_null(Type::String))
        }
    };
    Ok(Value::list(Type::String, (0..rows.unwrap_or(1)).map(render_row).collect::<Result<Vec<_>>>()?))
}

fn render(template: &str, args: &[Value]) -> Result<Value> {
    let mut out = String::with_capacity(template.len() + 16);
    let (mut rest, mut last_used, mut highest_used) = (template, 0, 0);
    while let Some((literal, after)) = rest.split_once('%') {
        out.push_str(literal);
        rest = after;
        if let Some(after) = rest.strip_prefix('%') {
            out.push('%');
            rest = after;
            continue;
        }
        let offset = template.len() - rest.len() - 1;
        let Some(verb) = Verb::parse(&mut rest) else {
            return refuse(0, format!("the verb at byte {offset} is not valid"));
        };
        last_used = verb.argument.unwrap_or(last_used + 1);
        highest_used = highest_used.max(last_used);
        let Some(arg) = args.get(last_used - 1) else {
            return refuse(0, format!("no argument is left for the verb at byte {offset}"));
        };
        check_size(out.len().saturating_add(verb.width).saturating_add(verb.precision.unwrap_or(0)))?;
        verb.write(arg, &mut out).map_err(|message| FunctionError::at(last_used, message))?;
    }
    if highest_used < args.len() {
        return refuse(highest_used + 1, "no verb of the format uses this argument");
    }
    out.push_str(rest);
    Ok(out.into())
}

/// `%`, flags, a width, a precision, `[argument]`, and a letter.
struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    /// Counted from one.
    argument: Option<usize>,
    letter: char,
}

fn take_prefix<'a>(rest: &mut &'a str, characters: &str) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(|character| !characters.contains(character)).unwrap_or(rest.len()));
    taken
}

fn take_number(rest: &mut &str) -> usize {
    let digits = take_prefix(rest, "0123456789");
    if digits.is_empty() { 0 } else { digits.parse().unwrap_or(usize::MAX) }
}

impl<'a> Verb<'a> {
    fn parse(rest: &mut &'a str) -> Option<Self> {
        let (flags, width) = (take_prefix(rest, "0#-+ "), take_number(rest));
        let (mut precision, mut argument) = (None, None);
        if let Some(after) = rest.strip_prefix('.') {
            *rest = after;
            precision = Some(take_number(rest));
        }
        if let Some(after) = rest.strip_prefix('[') {
            *rest = after;
            argument = Some(take_number(rest));
            *rest = rest.strip_prefix(']').filter(|_| argument != Some(0) && !after.starts_with('0'))?;
        }
        let letter = rest.chars().next().filter(|letter| "vtbdoxXeEfgGsq".contains(*letter))?;
        *rest = &rest[1..];
        Some(Self { flags, width, precision, argument, letter })
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn write(&self, arg: &Value, out: &mut String) -> std::result::Result<(), String> {
        let ty = match self.letter {
            'v' => Type::Dynamic,
            't' => Type::Bool,
            's' | 'q' => Type::String,
            _ => Type::Number,
        };
        let arg = convert(arg, &ty).map_err(|error| error.message)?;
        let as_json = |value: &Value| json::to_plain_string(value).map_err(|error| error.message);
        match (self.letter, arg.kind()) {
            ('v', Kind::String(text)) if !self.has('#') => self.write_padded(text, out),
            ('v', Kind::Number(number)) if !self.has('#') => self.write_padded(&number.to_general(None), out),
            ('v', _) => self.write_padded(&as_json(&arg)?, out),
            ('s', Kind::String(text)) => self.write_padded(self.truncated(text), out),
            ('q', Kind::String(text)) => self.write_padded(&as_json(&self.truncated(text).into())?, out),
            (_, Kind::Bool(value)) => out.push_str(if value { "true" } else { "false" }),
            ('e' | 'E' | 'f' | 'g' | 'G', Kind::Number(number)) => self.write_float(number, out),
            (_, Kind::Number(number)) => self.write_integer(number, out).ok_or("expected a whole number")?,
            _ => return Err("only %v can format null".to_owned()),
        }
        Ok(())
    }

    fn truncated<'t>(&self, text: &'t str) -> &'t str {
        let limit = self.precision.filter(|&limit| limit > 0);
        limit.map_or(text, |limit| &text[..graphemes(text).take(limit).map(str::len).sum()])
    }

    fn write_padded(&self, text: &str, out: &mut String) {
        let missing = self.width - graphemes(text).take(self.width).count();
        let padding = if self.has('0') { "0" } else { " " }.repeat(missing);
        out.extend(if self.has('-') { [text, &padding] } else { [&padding, text] });
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match (is_negative, self.has('+'), self.has(' ')) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    fn write_number(&self, lead: &str, digits: &str, pads_with_zeros: bool, out: &mut String) {
        let missing = self.width.saturating_sub(lead.len() + digits.len());
        let padding = if pads_with_zeros { "0" } else { " " }.repeat(missing);
        out.extend(match (pads_with_zeros, self.has('-')) {
            (true, _) => [lead, &padding, digits],
            (_, true) => [lead, digits, &padding],
            _ => [&padding, lead, digits],
        });
    }

    fn write_float(&self, number: &Number, out: &mut String) {
        let precision = self.precision.and_then(|precision| u32::try_from(precision).ok());
        let mut text = match self.letter {
            'f' => number.to_fixed(precision.or(Some(6))),
            'e' | 'E' => number.to_scientific(precision.or(Some(6))),
            _ => number.to_general(precision),
        };
        if self.letter.is_ascii_uppercase() {
            text = text.replace('e', "E");
        }
        let sign = match self.sign(number.has_minus_sign()) {
            "" if number.is_infinite() => "+",
            sign => sign,
        };
        self.write_number(sign, text.trim_start_matches(['-', '+']), self.has('0') && !number.is_infinite(), out);
    }

    fn write_integer(&self, number: &Number, out: &mut String) -> Option<()> {
        let (_, magnitude) = number.to_integer()?.into_parts();
        if self.precision == Some(0) && number.is_zero() {
            return Some(());
        }
        let (mut digits, prefix) = match self.letter {
            'b' => (format!("{magnitude:b}"), "0b"),
            'o' => (format!("{magnitude:o}"), "0"),
            'x' => (format!("{magnitude:x}"), "0x"),
            'X' => (format!("{magnitude:X}"), "0X"),
            _ => (magnitude.to_string(), ""),
        };
        digits.insert_str(0, &"0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len())));
        let lead = [self.sign(number.is_negative()), if self.has('#') { prefix } else { "" }].concat();
        self.write_number(&lead, &digits, self.has('0') && !self.has('-') && self.precision.is_none(), out);
        Some(())
    }
}
