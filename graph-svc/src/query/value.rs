//! How the values of properties compare.

use std::cmp::Ordering;

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use mdhive_markdown::{Link, fold};
use serde_json::Value;

/// One item of a property, in each of the ways that it can be read.
#[derive(Default)]
pub struct Scalar {
    /// Folded. That of a link is its target.
    pub text: String,
    number: Option<f64>,
    is_typed: bool,
    time: Option<Time>,
    /// The target as written, if the whole of it is a link.
    pub link: Option<String>,
}

#[derive(Clone, Copy)]
struct Time {
    instant: Timestamp,
    day: civil::Date,
    is_whole_day: bool,
}

/// A single value counts as a list of one, and a blank as none.
pub fn scalars(value: &Value, zone: &TimeZone) -> Vec<Scalar> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(|item| scalars(item, zone)).collect(),
        Value::String(text) if text.trim().is_empty() => Vec::new(),
        Value::String(text) => vec![Scalar::of(text.trim(), zone)],
        other => vec![Scalar {
            text: fold(&other.to_string()),
            number: other.as_f64(),
            is_typed: true,
            ..Scalar::default()
        }],
    }
}

impl Time {
    fn parse(text: &str, zone: &TimeZone) -> Option<Self> {
        let local =
            Some(text).filter(|text| text.as_bytes().get(4) == Some(&b'-'))?.parse::<civil::DateTime>();
        let instant = text.parse().ok().or_else(|| zone.to_timestamp(local.ok()?).ok())?;
        Some(Self { instant, day: zone.to_datetime(instant).date(), is_whole_day: text.len() == 10 })
    }
}

impl Scalar {
    fn of(text: &str, zone: &TimeZone) -> Self {
        let link =
            (text.starts_with(['[', '!']) && text.ends_with([']', ')'])).then(|| Link::whole(text)).flatten();
        let link = link.map(|link| link.target);
        let text = link.as_deref().unwrap_or(text);
        let number = text.parse().ok().filter(|number: &f64| number.is_finite());
        // A link to a daily note is its date.
        let time = Time::parse(mdhive_markdown::stem(text), zone);
        Self { text: fold(text), number, is_typed: false, time, link }
    }

    /// `None` for values of different kinds. A day and a time within it are equal.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match ((self.number, other.number), (self.time, other.time)) {
            ((Some(own), Some(theirs)), _) => own.partial_cmp(&theirs),
            (_, (Some(own), Some(theirs))) if own.is_whole_day || theirs.is_whole_day => {
                Some(own.day.cmp(&theirs.day))
            }
            (_, (Some(own), Some(theirs))) => Some(own.instant.cmp(&theirs.instant)),
            ((None, None), (None, None)) => Some(self.text.cmp(&other.text)),
            _ => None,
        }
    }

    /// Two texts of digits, such as `3.10` and `3.1`, are equal only as text.
    pub fn equals(&self, other: &Self) -> bool {
        let is_rounded = self.text.len().min(other.text.len()) > 15;
        let by_value = self.time.is_some() || ((self.is_typed || other.is_typed) && !is_rounded);
        self.text == other.text || (by_value && self.compare(other) == Some(Ordering::Equal))
    }

    /// One order over all kinds: numbers, times, then text.
    pub fn order(&self, other: &Self) -> Ordering {
        let key = |scalar: &Self| match (scalar.number, scalar.time) {
            (Some(number), _) => (0, number),
            (_, Some(time)) => (1, time.instant.as_millisecond() as f64),
            _ => (2, 0.0),
        };
        let (own, theirs) = (key(self), key(other));
        own.0.cmp(&theirs.0).then(own.1.total_cmp(&theirs.1)).then_with(|| self.text.cmp(&other.text))
    }
}
