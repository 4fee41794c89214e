//! Tasks: a checkbox in a list, with its fields and steps.
//!
//! A field is written in one of three styles: as a line under the task (`- due: 2031-05-01`), as the
//! Tasks plugin's emoji, or as a Dataview field. Every edit keeps to the style that it finds.

mod board;
mod fields;
mod key;
mod line;
mod marks;
mod recurrence;
mod scan;
mod spec;
mod state;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::board::{Board, Column};
pub use self::fields::set_field;
pub use self::key::Key;
pub use self::scan::{Lane, Tasks};
pub use self::spec::{Spec, create, rewrite};
pub use self::state::{Surroundings, delete, move_to, toggle};

/// One checkbox.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Item {
    pub line: u32,
    /// Its line, without the line end.
    pub raw: String,
    /// What stands between the brackets.
    pub symbol: char,
    /// Without its fields and block id.
    pub text: String,
    #[serde(skip)]
    place: Place,
}

#[derive(Clone, Debug, Default)]
struct Place {
    /// Its line and those under it, with the last line end.
    block: Range<usize>,
    symbol: usize,
    /// After the box, to the line's end or its block id.
    title: Range<usize>,
    /// What a line directly under it starts with.
    indent: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Task {
    pub item: Item,
    /// Each key once. A list has commas between its items.
    pub fields: Vec<(Key, String)>,
    /// Those of its line, and of its `tags` field.
    pub tags: Vec<String>,
    pub steps: Vec<Item>,
    /// The heading that it is under, on a Kanban board.
    pub lane: Option<String>,
    /// The line of the task that it is nested in.
    pub parent: Option<u32>,
    #[serde(skip)]
    marks: Vec<marks::Mark>,
}

impl Item {
    /// As in Obsidian, any character but a space counts.
    pub fn is_checked(&self) -> bool {
        self.symbol != ' '
    }

    /// Checked or cancelled. Another symbol, such as `/`, stands in an open column.
    fn is_done(&self) -> bool {
        "xX-".contains(self.symbol)
    }
}

impl Task {
    pub fn get(&self, key: Key) -> Option<&str> {
        self.fields
            .iter()
            .find(|(own, _)| *own == key)
            .map(|(_, value)| value.as_str())
            .filter(|value| !value.is_empty())
    }

    pub fn list(&self, key: Key) -> Vec<String> {
        key::read_list(self.get(key).unwrap_or_default())
    }

    /// Its `status` field, or else a symbol of its own such as `/`.
    pub fn status(&self) -> Option<String> {
        self.get(Key::Status)
            .map(str::to_owned)
            .or((!" xX".contains(self.item.symbol)).then(|| self.item.symbol.to_string()))
    }
}
