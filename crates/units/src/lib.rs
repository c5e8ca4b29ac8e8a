//! Counts, rates and sizes as people write and read them.

/// Parses `1e9`, `1_000_000`, `1,000,000`, `10M`, `1.5B` or `5000만`.
pub fn parse_count(text: &str) -> Result<u64, &'static str> {
    const HINT: &str = "write a whole number, such as 1000000, 1,000,000, 1e6 or 1M";
    let (number, unit) = split_unit(text);
    let scale = match unit.as_str() {
        // `1.000` is a thousand to some and one to others.
        "" if number.contains('.') && !number.contains(['e', 'E']) => return Err(HINT),
        "" => 1,
        "k" | "천" => 1_000,
        "만" => 10_000,
        "m" | "백만" => 1_000_000,
        "천만" => 10_000_000,
        "억" => 100_000_000,
        "b" | "g" => 1_000_000_000,
        "t" | "조" => 1_000_000_000_000,
        _ => return Err(HINT),
    };
    match scaled(number, scale) {
        Some((count, true)) => Ok(count),
        _ => Err(HINT),
    }
}

/// Parses `256M` or `1.5GiB`, in powers of 1024, or `2GB`, in powers of 1000, as GNU tools do.
pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    const HINT: &str = "write a size such as 256M or 2G";
    let (number, unit) = split_unit(text);
    let power = (1..)
        .zip("kmgt".chars())
        .find_map(|(power, prefix)| Some((power, unit.strip_prefix(prefix)?)));
    let scale = match power.unwrap_or((0, &unit)) {
        (power, "" | "i" | "ib") => 1024u64.pow(power),
        (power, "b") => 1000u64.pow(power),
        _ => return Err(HINT),
    };
    scaled(number, scale).map(|(bytes, _)| bytes).ok_or(HINT)
}

/// Parses `0.01`, `1e-2`, `1%` or `1/100`.
pub fn parse_rate(text: &str) -> Result<f64, &'static str> {
    let number = |text: &str| text.trim().parse::<f64>().ok();
    let rate = if let Some(percent) = text.trim().strip_suffix('%') {
        // Dividing by 100 would round twice, and `0.07%` would not be `0.0007`.
        number(percent).and_then(|percent| number(&format!("{percent}e-2")))
    } else if let Some((part, whole)) = text.split_once('/') {
        number(part).zip(parse_count(whole).ok()).map(|(part, whole)| part / whole as f64)
    } else {
        number(text)
    };
    rate.filter(|&rate| rate > 0.0 && rate < 1.0)
        .ok_or("write a rate above 0 and below 1, such as 0.01, 1e-2 or 1%")
}

/// Writes `1,000,000`.
pub fn count(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// Writes `1.26 GB`.
pub fn size(bytes: u64) -> String {
    indicatif::DecimalBytes(bytes).to_string()
}

/// Writes `0.95%` or `1.2e-7`, to three significant digits.
pub fn rate(rate: f64) -> String {
    let rounded = |value: f64| format!("{value:.2e}").parse().unwrap_or(value);
    if rate == 0.0 || rounded(rate) >= 1e-4 {
        format!("{}%", rounded(rate * 100.0))
    } else {
        format!("{:e}", rounded(rate))
    }
}

fn split_unit(text: &str) -> (&str, String) {
    let text = text.trim();
    let number = text.trim_end_matches(char::is_alphabetic);
    (number.trim_end(), text[number.len()..].to_lowercase())
}

/// A decimal number times `scale`, rounded down, and whether that is exact. Floats would lose digits.
fn scaled(number: &str, scale: u64) -> Option<(u64, bool)> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    // Any other comma may be a decimal one.
    if whole.split(',').skip(1).any(|group| group.len() != 3) || whole.starts_with("0,") {
        return None;
    }
    let digits: u128 = (whole.replace([',', '_'], "") + fraction).parse().ok()?;
    let shift = i64::from(exponent.parse::<i32>().ok()?) - fraction.len() as i64;
    let power = |shift: i64| 10u128.checked_pow(shift.max(0).try_into().ok()?);
    let (dividend, divisor) =
        (digits.checked_mul(scale.into())?.checked_mul(power(shift)?)?, power(-shift)?);
    Some(((dividend / divisor).try_into().ok()?, dividend % divisor == 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts() {
        for text in [
            "10000000",
            "1e7",
            "1E+7",
            "10_000_000",
            "10,000,000",
            "10M",
            "10 m",
            "0.01B",
            "1천만",
            "1,000만",
        ] {
            assert_eq!(parse_count(text), Ok(10_000_000), "{text}");
        }
        assert_eq!(parse_count("1.1k"), Ok(1100));
        assert_eq!(parse_count("18446744073709551615"), Ok(u64::MAX));
        for text in [
            "", "M", "-1", "1.5", "1.000", "1,5M", "0,500k", "1e-1", "1e20", "1e999", "10MB",
            "nan", "1e",
        ] {
            assert!(parse_count(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes() {
        for (text, bytes) in [
            ("256M", 256 << 20),
            ("2g", 2 << 30),
            ("1.5 GiB", 3 << 29),
            ("2GB", 2_000_000_000),
            ("1.3k", 1331),
            ("64B", 64),
            ("1e6", 1_000_000),
        ] {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
        for text in ["", "G", "-1M", "1,5G", "2X", "1e30"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn rates() {
        for text in ["0.0007", ".0007", "7e-4", "0.07%", "0.07 %", "7e-2%", "7/10,000"] {
            assert_eq!(parse_rate(text), Ok(0.0007), "{text}");
        }
        for text in ["", "0", "1", "100%", "NaN", "inf%", "-0.1", "0,01", "1/0"] {
            assert!(parse_rate(text).is_err(), "{text}");
        }
        assert_eq!(
            [0.0, 0.01, 0.009_512_3, 1e-4, 1.234e-7].map(rate),
            ["0%", "1%", "0.951%", "0.01%", "1.23e-7"]
        );
    }
}
