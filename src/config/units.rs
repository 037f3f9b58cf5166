//! Durations and sizes as people write them.

use std::time::Duration;

/// `90s`, `10m`, `1h30m`, `14d`, or `never`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let lower = text.trim().to_lowercase();
    if lower == "never" {
        return Ok(Duration::MAX);
    }
    let days_of_24_hours = jiff::SpanRelativeTo::days_are_24_hours();
    let duration = lower.parse::<jiff::Span>().and_then(|span| span.to_duration(days_of_24_hours)).and_then(Duration::try_from);
    duration.map_err(|_| format!("{text:?} is not a duration such as 90s, 10m, 14d or never"))
}

/// A Kubernetes quantity of bytes, such as `512Mi`.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let invalid = || format!("{text:?} is not a size of at least 1Mi, such as 512Mi or 2Gi");
    let lower = text.trim().to_lowercase();
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let factor: f64 = match unit.trim_end_matches('b') {
        "" => 1.,
        "k" => 1e3,
        "m" => 1e6,
        "g" => 1e9,
        "t" => 1e12,
        "ki" => 1024.,
        "mi" => 1024_f64.powi(2),
        "gi" => 1024_f64.powi(3),
        "ti" => 1024_f64.powi(4),
        _ => return Err(invalid()),
    };
    let bytes = number.trim().parse::<f64>().map_err(|_| invalid())? * factor;
    if bytes >= 1e6 { Ok(bytes as u64) } else { Err(invalid()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations() {
        assert_eq!(parse_duration("1H30m"), Ok(Duration::from_secs(5400)));
        assert_eq!(parse_duration("14d"), Ok(Duration::from_secs(14 * 86400)));
        assert_eq!(parse_duration("Never"), Ok(Duration::MAX));
        for text in ["10", "-5m", "soon", ""] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes() {
        assert_eq!(parse_size("1.5 GiB"), Ok(3 << 29));
        assert_eq!(parse_size("2000000"), Ok(2_000_000));
        for text in ["12", "1Xi", "Gi", "-1Gi"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
