//! `@today` and `@2031-05-01`: daily notes, by the vault's own folder, date format and template.

use jiff::civil::{Date, DateTime};
use mdhive_proto::{Error, Kind, Result, pb};
use serde_json::Value;

use crate::context::Context;
use crate::paths;

/// Moment.js tokens, longest first, each with its strftime form.
const TOKENS: [(&str, &str); 25] = [
    ("YYYY", "%Y"),
    ("GGGG", "%G"),
    ("MMMM", "%B"),
    ("dddd", "%A"),
    ("DDDD", "%j"),
    ("MMM", "%b"),
    ("ddd", "%a"),
    ("DDD", "%-j"),
    ("YY", "%y"),
    ("MM", "%m"),
    ("DD", "%d"),
    ("WW", "%V"),
    ("HH", "%H"),
    ("hh", "%I"),
    ("mm", "%M"),
    ("ss", "%S"),
    ("M", "%-m"),
    ("D", "%-d"),
    ("W", "%-V"),
    ("H", "%-H"),
    ("h", "%-I"),
    ("d", "%w"),
    ("E", "%u"),
    ("A", "%p"),
    ("a", "%P"),
];

fn format(time: DateTime, pattern: &str) -> String {
    let (mut out, mut rest) = (String::new(), pattern);
    // In Moment's English, a week starts on Sunday and belongs to the year of its Saturday.
    let saturday =
        time.date().saturating_add(jiff::Span::new().days(6 - time.weekday().to_sunday_zero_offset()));
    let week = (saturday.day_of_year() - 1) / 7 + 1;
    let ordinal = ["th", "st", "nd", "rd"]
        .get(time.day() as usize % 10)
        .filter(|_| time.day() / 10 != 1)
        .unwrap_or(&"th");
    let computed = [
        ("gggg", saturday.year().to_string()),
        ("ww", format!("{week:02}")),
        ("w", week.to_string()),
        ("Do", format!("{}{ordinal}", time.day())),
        ("Q", ((time.month() + 2) / 3).to_string()),
    ];
    while let Some(first) = rest.chars().next() {
        let literal = rest
            .strip_prefix('[')
            .and_then(|inner| inner.split_once(']'))
            .map(|(inner, _)| (inner.len() + 2, inner.to_owned()));
        let own = || {
            computed
                .iter()
                .find(|(token, _)| rest.starts_with(token))
                .map(|(token, text)| (token.len(), text.clone()))
        };
        let known = || {
            TOKENS
                .iter()
                .find(|(token, _)| rest.starts_with(token))
                .map(|(token, form)| (token.len(), time.strftime(*form).to_string()))
        };
        let (length, text) =
            literal.or_else(own).or_else(known).unwrap_or((first.len_utf8(), first.to_string()));
        out += &text;
        rest = &rest[length..];
    }
    out
}

pub fn now(cx: &Context) -> DateTime {
    jiff::Timestamp::now().to_zoned_datetime(cx.gateway.time_zone.clone()).datetime()
}

pub struct Daily {
    pub path: String,
    time: DateTime,
    template: String,
}

/// `None` unless `raw` names a day.
pub async fn find(cx: &Context<'_>, raw: &str) -> Result<Option<Daily>> {
    let date = match raw.strip_prefix('@') {
        Some("today") => now(cx).date(),
        Some(day) if day.len() == 10 && day.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') => {
            day.parse::<Date>().map_err(|_| {
                Error::invalid(format!("{raw} is not a date"))
                    .hint("Write @today, or a day such as @2031-05-01.")
            })?
        }
        _ => return Ok(None),
    };
    let saved = cx.setting(mdhive_proto::DAILY_NOTES).await?;
    let settings: Value = serde_json::from_str(
        Some(saved.trim_start_matches('\u{feff}').trim()).filter(|json| !json.is_empty()).unwrap_or("{}"),
    )
    .map_err(|_| {
        Error::invalid("the vault's .obsidian/daily-notes.json is not valid JSON")
            .hint("Save the daily note settings again in Obsidian.")
    })?;
    let setting = |name: &str| settings[name].as_str().unwrap_or("").trim().trim_matches('/');
    let time = date.to_datetime(now(cx).time());
    let name =
        format(time, Some(setting("format")).filter(|pattern| !pattern.is_empty()).unwrap_or("YYYY-MM-DD"));
    Ok(Some(Daily {
        path: format!("{}/{name}.md", setting("folder")).trim_start_matches('/').to_owned(),
        time,
        template: setting("template").to_owned(),
    }))
}

impl Daily {
    /// What the note starts as. A template that is missing, or that the caller may not read, gives nothing.
    pub async fn first_text(&self, cx: &Context<'_>) -> Result<String> {
        let template = match self.template.as_str() {
            "" => pb::File::default(),
            path => paths::read(cx, path, 0, true).await.or_else(|error| {
                if error.kind() == Kind::InvalidArgs { Ok(pb::File::default()) } else { Err(error) }
            })?,
        };
        let template = mdhive_markdown::decode(&template.body).text;
        let mut pieces = template.split("{{");
        let first = pieces.next().unwrap_or_default().to_owned();
        let fill = |piece: &str| {
            let (variable, rest) = piece.split_once("}}")?;
            let value = match variable.trim().split_once(':').unwrap_or((variable.trim(), "")) {
                ("title", "") => mdhive_markdown::stem(&self.path).to_owned(),
                ("date", "") => format(self.time, "YYYY-MM-DD"),
                ("time", "") => format(self.time, "HH:mm"),
                ("date" | "time", pattern) => format(self.time, pattern),
                _ => return None,
            };
            Some(value + rest)
        };
        Ok(pieces.fold(first, |text, piece| text + &fill(piece).unwrap_or_else(|| format!("{{{{{piece}"))))
    }
}
