//! Timestamps and durations.

use std::fmt::{self, Write};
use std::time::SystemTime;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use tempeh_value::{Number, Type, Value};

use crate::call::{Call, Result, refuse};
use crate::function::string;
use crate::{Function, FunctionError};

pub(crate) fn functions() -> Vec<Function> {
    vec![
        Function::new("formatdate", [string("format"), string("time")], Type::String, formatdate),
        Function::new("plantimestamp", [], Type::String, plantimestamp).nullable(),
        Function::new("timeadd", [string("timestamp"), string("duration")], Type::String, timeadd).nullable(),
        Function::new("timecmp", [string("timestamp_a"), string("timestamp_b")], Type::Number, |call| {
            let [left, right] = [0, 1].map(|index| argument(call, index, Syntax::Lenient).map(Moment::since_epoch));
            Ok(Number::from_machine_integer(left?.cmp(&right?) as i64).into())
        }),
        Function::new("timestamp", [], Type::String, |_| in_utc(SystemTime::now())).impure(),
    ]
}

/// A local time and its offset from UTC. Displays in RFC 3339 form, to the second.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    local: DateTime,
    offset_minutes: i16,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    Strict,
    /// Also takes an hour of one digit and a decimal comma.
    Lenient,
    /// Also takes any field of one digit, a date alone, and a space in place of `T` when there is no offset.
    Yaml,
}

/// Takes at least `fewest` and at most `most` digits.
fn digits<T: std::str::FromStr>(rest: &mut &str, fewest: usize, most: usize) -> Option<T> {
    let count = rest.bytes().take(most).take_while(u8::is_ascii_digit).count();
    let taken;
    (taken, *rest) = rest.split_at(count);
    taken.parse().ok().filter(|_| count >= fewest)
}

fn one_of(rest: &mut &str, characters: &str) -> Option<char> {
    let first = rest.chars().next().filter(|first| characters.contains(*first))?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}

impl Moment {
    pub(crate) fn parse(mut text: &str, syntax: Syntax) -> Option<Self> {
        let (rest, is_yaml, is_strict) = (&mut text, syntax == Syntax::Yaml, syntax == Syntax::Strict);
        let field = |rest: &mut &str, before| {
            one_of(rest, before).and_then(|_| digits::<i8>(rest, 2 - usize::from(is_yaml), 2))
        };
        let date = jiff::civil::Date::new(digits(rest, 4, 4)?, field(rest, "-")?, field(rest, "-")?).ok()?;
        if is_yaml && rest.is_empty() {
            return Some(Self { local: date.into(), offset_minutes: 0 });
        }
        let has_offset = one_of(rest, if is_yaml { "Tt " } else { "T" })? != ' ';
        if !has_offset {
            *rest = rest.trim_start_matches(' ');
        }
        let (hour, minute, second) =
            (digits(rest, 1 + usize::from(is_strict), 2)?, field(rest, ":")?, field(rest, ":")?);
        let mut nanoseconds = 0;
        if one_of(rest, if is_strict { "." } else { ".," }).is_some() {
            nanoseconds = format!("{:0<9.9}", digits::<String>(rest, 1, usize::MAX)?).parse().ok()?;
        }
        let local = date.to_datetime(jiff::civil::Time::new(hour, minute, second, nanoseconds).ok()?);
        let offset_minutes = if has_offset { parse_offset(rest, is_strict)? } else { 0 };
        rest.is_empty().then_some(Self { local, offset_minutes })
    }

    fn since_epoch(self) -> SignedDuration {
        self.local.duration_since(EPOCH) - SignedDuration::from_mins(self.offset_minutes.into())
    }

    fn offset(self, separator: &str) -> String {
        let (sign, minutes) = (if self.offset_minutes < 0 { '-' } else { '+' }, self.offset_minutes.abs());
        format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60)
    }

    /// The part that a run of one letter stands for in `formatdate`.
    fn field(self, letter: char, count: usize) -> Option<String> {
        const MONTHS: &str = "January February March April May June July August September October November December";
        const DAYS: &str = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday";
        let time = self.local;
        let padded = |number: i16| format!("{number:0count$}");
        let name = |names: &str, ordinal: i8| {
            let name = names.split(' ').zip(1..).find(|(_, position)| *position == ordinal)?.0;
            Some(if count == 3 { &name[..3] } else { name }.to_owned())
        };
        Some(match (letter, count) {
            ('Y', 2) => padded(time.year() % 100),
            ('Y', 4) => padded(time.year()),
            ('M', 1 | 2) => padded(time.month().into()),
            ('M', 3 | 4) => name(MONTHS, time.month())?,
            ('D', 1 | 2) => padded(time.day().into()),
            ('E', 3 | 4) => name(DAYS, time.weekday().to_monday_one_offset())?,
            ('h', 1 | 2) => padded(time.hour().into()),
            ('H', 1 | 2) => padded(((time.hour() + 11) % 12 + 1).into()),
            ('A', 2) => if time.hour() < 12 { "AM" } else { "PM" }.to_owned(),
            ('a', 2) => self.field('A', 2)?.to_lowercase(),
            ('m', 1 | 2) => padded(time.minute().into()),
            ('s', 1 | 2) => padded(time.second().into()),
            ('Z', 1) if self.offset_minutes == 0 => "Z".to_owned(),
            ('Z', 3) if self.offset_minutes == 0 => "UTC".to_owned(),
            ('Z', 3 | 4) => self.offset(""),
            ('Z', 1 | 5) => self.offset(":"),
            _ => return None,
        })
    }
}

const EPOCH: DateTime = jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0);

fn parse_offset(rest: &mut &str, is_strict: bool) -> Option<i16> {
    let sign = match one_of(rest, "Z+-")? {
        'Z' => return Some(0),
        '+' => 1,
        _ => -1,
    };
    let (hours, _, minutes): (i16, _, i16) = (digits(rest, 2, 2)?, one_of(rest, ":")?, digits(rest, 2, 2)?);
    let slack = i16::from(!is_strict);
    (hours < 24 + slack && minutes < 60 + slack).then_some(sign * (hours * 60 + minutes))
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let year = self.local.year();
        write!(f, "{}{:04}{}", if year < 0 { "-" } else { "" }, year.abs(), self.local.strftime("-%m-%dT%H:%M:%S"))?;
        if self.offset_minutes == 0 { f.write_char('Z') } else { f.write_str(&self.offset(":")) }
    }
}

fn argument(call: &Call<'_>, index: usize, syntax: Syntax) -> Result<Moment> {
    let text = call.str(index);
    Moment::parse(text, syntax).ok_or_else(|| {
        FunctionError::at(
            index,
            format!("{} is not an RFC 3339 timestamp, like 2030-01-31T23:59:00Z", call.quote(text)),
        )
    })
}

fn shifted(moment: Moment, by: SignedDuration) -> Result<Value> {
    let local = moment.local.checked_add(by).map_err(|_| FunctionError::new("the time is past the year 9999"))?;
    Ok(Moment { local, ..moment }.to_string().into())
}

fn in_utc(time: SystemTime) -> Result<Value> {
    let elapsed = SignedDuration::system_until(SystemTime::UNIX_EPOCH, time).unwrap_or(SignedDuration::MAX);
    shifted(Moment { local: EPOCH, offset_minutes: 0 }, elapsed)
}

fn plantimestamp(call: &Call<'_>) -> Result<Value> {
    match call.context.plan_timestamp {
        Some(time) => in_utc(time),
        None if call.context.pure_only => {
            call.context.missed_plan_timestamp.store(true, std::sync::atomic::Ordering::Relaxed);
            Ok(Value::unknown(Type::String))
        }
        None => Err(FunctionError::new("there is no plan here, and so no time at which it was made")),
    }
}

fn timeadd(call: &Call<'_>) -> Result<Value> {
    let Some(nanoseconds) = parse_duration(call.str(1)) else {
        return refuse(
            1,
            format!("{} is not a duration, like 1h30m; the units are h, m, s, ms, us and ns", call.quote(call.str(1))),
        );
    };
    shifted(argument(call, 0, Syntax::Strict)?, SignedDuration::from_nanos(nanoseconds))
}

/// A sign, then decimal numbers that each have a unit. The result is in nanoseconds.
pub fn parse_duration(text: &str) -> Option<i64> {
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    let mut total = 0_i128;
    if rest == "0" {
        return Some(0);
    }
    loop {
        let (number, after) = rest.split_at(rest.find(|character| !is_numeric(character))?);
        let unit;
        (unit, rest) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit: i128 = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.is_empty() && fraction.is_empty() || fraction.contains('.') {
            return None;
        }
        let scaled: i128 = format!("{whole}{fraction:0<18.18}").parse().ok()?;
        let scale = 10_i128.pow(18);
        total = total.checked_add((scaled / scale).checked_mul(unit)?)?.checked_add(scaled % scale * unit / scale)?;
        if rest.is_empty() {
            return i64::try_from(if text.starts_with('-') { -total } else { total }).ok();
        }
    }
}

fn formatdate(call: &Call<'_>) -> Result<Value> {
    let moment = argument(call, 1, Syntax::Strict)?;
    let (mut out, mut is_quoted) = (String::new(), false);
    let mut characters = call.str(0).chars().peekable();
    while let Some(character) = characters.next() {
        if character == '\'' && characters.next_if_eq(&'\'').is_none() {
            is_quoted = !is_quoted;
        } else if is_quoted || !character.is_ascii_alphabetic() {
            out.push(character);
        } else {
            let count = 1 + std::iter::from_fn(|| characters.next_if_eq(&character)).count();
            out += &moment.field(character, count).ok_or_else(|| {
                let run = call.quote(&character.to_string().repeat(count));
                FunctionError::at(0, format!("{run} is not a part of a date; put literal letters in single quotes"))
            })?;
        }
    }
    if is_quoted { refuse(0, "a single quote is not closed") } else { Ok(out.into()) }
}
