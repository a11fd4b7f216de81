use std::time::Duration;

/// Reads Go's form: numbers with units, as in `1h30m` or `1.5s`.
pub(super) fn parse(text: &str) -> Option<Duration> {
    if text == "0" {
        return Some(Duration::ZERO);
    }
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let (mut rest, mut seconds) = (text, 0.0);
    loop {
        let (number, tail) = rest.split_at(rest.find(|character| !is_numeric(character))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let scale = match unit {
            "ns" => 1e-9,
            "us" | "µs" => 1e-6,
            "ms" => 1e-3,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            _ => return None,
        };
        seconds += number.parse::<f64>().ok()? * scale;
        if tail.is_empty() {
            return Duration::try_from_secs_f64(seconds).ok();
        }
        rest = tail;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn durations() {
        let valid = [("0", 0), ("0s", 0), ("1h30m", 5_400_000), ("1.5s", 1500), ("250ms", 250)];
        for (text, milliseconds) in valid {
            assert_eq!(super::parse(text).map(|it| it.as_millis()), Some(milliseconds), "{text}");
        }
        for text in ["", "5", "s", "1d", "-1s", "1s5", "1..2s"] {
            assert_eq!(super::parse(text), None, "{text}");
        }
    }
}
