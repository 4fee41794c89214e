//! Tasks, as the task tools show them.

pub mod edit;
pub mod list;

use mdhive_markdown::task::{Board, Item, Key, Task};
use schemars::JsonSchema;
use serde::Serialize;
use sha1::{Digest, Sha1};

const MAX_TEXT: usize = 4096;
const MAX_ITEMS: usize = 100;

/// A field that a task does not have is left out.
#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Shown {
    /// Of its path and text.
    id: String,
    /// Only in a search of all vaults.
    #[serde(skip_serializing_if = "Option::is_none")]
    vault: Option<String>,
    path: String,
    line: u32,
    /// Its line, for the tools that change it.
    raw: String,
    text: String,
    /// Whether its box holds anything but a space.
    checked: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    column: Option<String>,
    /// Any of `ref`, `status` (or a custom symbol), `due`, `scheduled`, `start`, `created`, `completed`, `cancelled`, `repeat`, `priority`,
    /// `workload`, `assignee`, `notes`, `defaultExpanded`, and the lists `tags`, `dependsOn`, `blockedBy` and `relatedTo`.
    #[serde(flatten)]
    fields: serde_json::Map<String, serde_json::Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    steps: Vec<Step>,
    /// The line of the task that it is nested in.
    #[serde(skip_serializing_if = "Option::is_none")]
    parent_line: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    step: bool,
    /// Set when a text is cut at 4 KiB, or a list at 100.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
}

#[derive(Serialize, JsonSchema)]
struct Step {
    text: String,
    checked: bool,
    line: u32,
    raw: String,
}

fn clipped(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TEXT)].to_owned()
}

impl Shown {
    fn of_item(path: &str, item: &Item, text: &str) -> Self {
        let id = Sha1::new().chain_update(path).chain_update([0]).chain_update(text).finalize();
        Self {
            id: format!("{:012x}", id[..6].iter().fold(0, |number, &byte| number << 8 | u64::from(byte))),
            path: path.to_owned(),
            line: item.line,
            raw: clipped(&item.raw),
            text: clipped(text),
            checked: item.is_checked(),
            truncated: item.raw.len() > MAX_TEXT,
            ..Self::default()
        }
    }

    fn of(path: &str, task: &Task, board: &Board) -> Self {
        let mut shown = Self::of_item(path, &task.item, board.untagged(&task.item.text).trim());
        let list = |items: Vec<String>| items.iter().take(MAX_ITEMS).map(|item| clipped(item)).collect();
        for (key, value) in &task.fields {
            let (name, shown_value) = match key {
                Key::Tags | Key::Status | Key::OnCompletion => continue,
                Key::DependsOn => ("dependsOn", list(task.list(*key))),
                Key::BlockedBy => ("blockedBy", list(task.list(*key))),
                Key::RelatedTo => ("relatedTo", list(task.list(*key))),
                Key::DefaultExpanded => {
                    (key.name(), ["true", "yes"].iter().any(|word| word.eq_ignore_ascii_case(value)).into())
                }
                _ => (key.name(), clipped(value).into()),
            };
            shown.truncated |= value.len() > MAX_TEXT;
            shown.fields.insert(name.to_owned(), shown_value);
        }
        shown.fields.extend(task.status().map(|status| ("status".to_owned(), clipped(&status).into())));
        shown.fields.extend((!task.tags.is_empty()).then(|| ("tags".to_owned(), list(task.tags.clone()))));
        let step = |step: &Item| Step {
            text: clipped(&step.text),
            checked: step.is_checked(),
            line: step.line,
            raw: clipped(&step.raw),
        };
        shown.steps = task.steps.iter().take(MAX_ITEMS + 1).map(step).collect();
        shown.truncated |= crate::reply::fit(&mut shown.steps, MAX_ITEMS, crate::reply::budget(None));
        Self { column: Some(clipped(board.column_of(task))), parent_line: task.parent, ..shown }
    }
}
