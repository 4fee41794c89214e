//! The fields that a task can have, under each of their names.

use serde::{Deserialize, Serialize};

/// In the order that they are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Key {
    Ref,
    Status,
    Due,
    Scheduled,
    Start,
    Created,
    Completed,
    Cancelled,
    Repeat,
    OnCompletion,
    Priority,
    Workload,
    Assignee,
    Tags,
    DependsOn,
    BlockedBy,
    RelatedTo,
    DefaultExpanded,
    Steps,
    Notes,
}

/// Each with its name under a task, its name in Dataview, and its emoji, the usual one first.
const NAMES: [(Key, &str, &str, &str); 20] = [
    (Key::Ref, "ref", "id", "🆔"),
    (Key::Status, "status", "status", ""),
    (Key::Due, "due", "due", "📅📆🗓"),
    (Key::Scheduled, "scheduled", "scheduled", "⏳⌛"),
    (Key::Start, "start", "start", "🛫"),
    (Key::Created, "created", "created", "➕"),
    (Key::Completed, "completed", "completion", "✅"),
    (Key::Cancelled, "cancelled", "cancelled", "❌"),
    (Key::Repeat, "repeat", "repeat", "🔁"),
    (Key::OnCompletion, "on-completion", "onCompletion", "🏁"),
    (Key::Priority, "priority", "priority", "🔺⏫🔼🔽⏬"),
    (Key::Workload, "workload", "workload", ""),
    (Key::Assignee, "assignee", "assignee", ""),
    (Key::Tags, "tags", "tags", ""),
    (Key::DependsOn, "depends-on", "dependsOn", "⛔"),
    (Key::BlockedBy, "blocked-by", "blockedBy", ""),
    (Key::RelatedTo, "related-to", "relatedTo", ""),
    (Key::DefaultExpanded, "defaultExpanded", "defaultExpanded", ""),
    (Key::Steps, "steps", "steps", ""),
    (Key::Notes, "notes", "notes", ""),
];

/// One for each of its emoji.
pub(super) const PRIORITIES: [&str; 5] = ["highest", "high", "medium", "low", "lowest"];

impl Key {
    /// By either name, in any case.
    pub fn named(name: &str) -> Option<Self> {
        let is_it = |(_, own, dataview, _): &(_, &str, &str, _)| {
            own.eq_ignore_ascii_case(name) || dataview.eq_ignore_ascii_case(name)
        };
        NAMES.into_iter().find(is_it).map(|names| names.0)
    }

    pub(super) fn of_emoji(emoji: char) -> Option<Self> {
        NAMES.into_iter().find(|names| names.3.contains(emoji)).map(|names| names.0)
    }

    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    pub(super) fn dataview_name(self) -> &'static str {
        NAMES[self as usize].2
    }

    pub(super) fn emoji(self) -> &'static str {
        NAMES[self as usize].3
    }

    pub(super) fn is_date(self) -> bool {
        matches!(
            self,
            Self::Due | Self::Scheduled | Self::Start | Self::Created | Self::Completed | Self::Cancelled
        )
    }

    pub(super) fn is_list(self) -> bool {
        matches!(self, Self::Tags | Self::DependsOn | Self::BlockedBy | Self::RelatedTo)
    }
}

/// The brackets are optional, and an item with a comma is in double quotes.
pub(super) fn read_list(written: &str) -> Vec<String> {
    let inner = written
        .strip_prefix("\\[")
        .or(written.strip_prefix('[').filter(|rest| !rest.starts_with('[') || rest.starts_with("[[")));
    let inner =
        inner.and_then(|rest| rest.strip_suffix(']')).map_or(written, |rest| rest.trim_end_matches('\\'));
    let (mut items, mut item, mut is_quoted, mut chars) = (Vec::new(), String::new(), false, inner.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' if is_quoted => item.extend(chars.next()),
            '"' => is_quoted = !is_quoted,
            ',' if !is_quoted => items.push(std::mem::take(&mut item)),
            _ => item.push(c),
        }
    }
    items.iter().chain([&item]).map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect()
}

pub(super) fn write_list(items: &[String]) -> String {
    let quoted = |item: &String| match item.contains([',', '"', '[', ']', '\\']) {
        true => format!("\"{}\"", item.replace('\\', "\\\\").replace('"', "\\\"")),
        false => item.clone(),
    };
    items.iter().map(quoted).collect::<Vec<_>>().join(", ")
}
