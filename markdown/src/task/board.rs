//! The columns that tasks stand in.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Key, Lane, Task};
use crate::inline::covering;
use crate::text::{BOM, fold, range_of};

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Board {
    #[serde(default)]
    version: u32,
    /// Where a new task goes when no note is named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_note: Option<String>,
    pub columns: Vec<Column>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Column {
    pub id: String,
    #[serde(default)]
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tag: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub done: bool,
}

impl Column {
    /// What a task's `status` is in it.
    pub(super) fn status(&self) -> &str {
        [&self.status, &self.tag].into_iter().flatten().find(|value| !value.is_empty()).unwrap_or(&self.id)
    }

    fn is_tagged(&self, word: &str) -> bool {
        word.strip_prefix('#').zip(self.tag.as_deref()).is_some_and(|(tag, own)| fold(tag) == fold(own))
    }
}

impl Board {
    /// From `.mdnest/board.json`. One that is missing or invalid has three columns.
    pub fn parse(json: &str) -> Self {
        let column = |(id, title): (&str, &str)| Column {
            id: id.to_owned(),
            title: title.to_owned(),
            status: None,
            tag: Some(id.to_owned()),
            done: id == "done",
        };
        let own = serde_json::from_str::<Self>(json.trim_start_matches(BOM))
            .ok()
            .filter(|board| (1..=100).contains(&board.columns.len()));
        own.unwrap_or_else(|| Self {
            version: 1,
            default_note: None,
            columns: [("todo", "To Do"), ("doing", "Doing"), ("done", "Done")].map(column).into(),
        })
    }

    pub fn of_lanes(lanes: &[Lane]) -> Self {
        let column = |lane: &Lane| Column {
            id: lane.title.clone(),
            title: lane.title.clone(),
            done: lane.is_complete,
            ..Column::default()
        };
        Self { version: 1, default_note: None, columns: lanes.iter().map(column).collect() }
    }

    /// By its id, or else its title, in any case.
    pub fn find(&self, name: &str) -> Option<usize> {
        let by = |own: fn(&Column) -> &str| {
            self.columns.iter().position(|column| fold(own(column)) == fold(name.trim()))
        };
        by(|column| &column.id).or_else(|| by(|column| &column.title))
    }

    pub fn column_of<'a>(&'a self, task: &'a Task) -> &'a str {
        let open = || self.columns.iter().filter(|column| !column.done);
        let column = match task.item.is_done() {
            true => self.columns.iter().find(|column| column.done).or(self.columns.last()),
            false => open()
                .find(|column| {
                    task.get(Key::Status).is_some_and(|status| fold(status) == fold(column.status()))
                })
                .or_else(|| {
                    open().find(|column| task.item.text.split_whitespace().any(|word| column.is_tagged(word)))
                })
                .or_else(|| open().next()),
        };
        task.lane.as_deref().or(column.or(self.columns.first()).map(|column| &*column.id)).unwrap_or_default()
    }

    /// `title` without the tags that only name a column.
    pub fn untagged(&self, title: &str) -> String {
        let code = super::marks::code_spans(title);
        let words = title.split(' ').filter(|word| {
            !self.columns.iter().any(|column| column.is_tagged(word))
                || covering(&code, range_of(title, word).start).is_some()
        });
        words.collect::<Vec<_>>().join(" ")
    }
}
