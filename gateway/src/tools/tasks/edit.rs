//! Creates and changes tasks.

use mdhive_markdown::edit::EditError;
use mdhive_markdown::task::{self, Board, Item, Key, Spec, Surroundings, Task, Tasks};
use mdhive_proto::{BOARD, Error, Result, Scope};
use mdhive_runtime::blocking;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Shown;
use crate::context::Context;
use crate::daily;
use crate::edit::{Draft, Drafted, Edit, Returns};
use crate::registry::{About, Effect, Toolset};

type Edited = Result<(String, u32), EditError>;

#[derive(Deserialize, JsonSchema)]
struct Pin {
    path: String,
    /// With `raw`, both from a listing. If that line differs now, the call is a Conflict.
    #[schemars(range(min = 1, max = 100_000_000))]
    line: Option<u32>,
    raw: Option<String>,
    /// In place of `line` and `raw`: the task's ref, or its whole text if no other has it.
    text: Option<String>,
}

/// The initials of the vault's name, then five random characters.
fn new_ref(vault: &str, text: &str) -> String {
    let runs: Vec<&str> =
        vault.split(|c: char| !c.is_ascii_alphanumeric()).filter(|run| !run.is_empty()).collect();
    let prefix: String = match runs[..] {
        [] => "TSK".to_owned(),
        [only] => only.chars().take(3).collect(),
        _ => runs.iter().take(4).map(|run| &run[..1]).collect(),
    };
    let random =
        || format!("{}-{}", prefix.to_uppercase(), (0..5).map(|_| fastrand::digit(36)).collect::<String>());
    std::iter::repeat_with(random).find(|new| !text.contains(new)).unwrap_or_default()
}

fn shown_at(path: &str, text: &str, line: u32, board: &Board) -> Shown {
    match Tasks::parse(text).items().find(|(_, item)| item.line == line) {
        Some((task, _)) if task.item.line == line => Shown::of(path, task, board),
        Some((_, step)) => Shown { step: true, ..Shown::of_item(path, step, &step.text) },
        None => Shown::default(),
    }
}

/// Applies an edit, and shows the task that it names.
fn apply(
    cx: &Context,
    note: &mut Drafted,
    board: &Board,
    edit: impl FnOnce(&str, &Surroundings) -> Edited,
) -> Result<Shown> {
    let around =
        Surroundings { board, today: daily::now(cx).date(), new_ref: &|text| new_ref(&cx.vault.name, text) };
    blocking(|| {
        let line = note.markdown()?.edit(|text| edit(text, &around))?;
        Ok(shown_at(note.path(), note.text()?, line, board))
    })
}

impl Pin {
    fn line_in(&self, note: &Drafted, board: &Board, is_guarded: bool) -> Result<u32> {
        let (tasks, path) = (Tasks::parse(note.text()?), note.path());
        let raw =
            self.raw.as_deref().map(|raw| raw.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']));
        if raw.is_none() && self.text.is_none() && !(self.line.is_some() && is_guarded) {
            return Err(Error::invalid(
                "the task is named by `line` and `raw`, by `line` and `expected_revision`, or by `text`",
            )
            .hint("kb_list_tasks gives them."));
        }
        let is_it = |(task, item): &(&Task, &Item)| {
            let is_named = |text: &str| {
                [&item.text, board.untagged(&item.text).trim()].contains(&text.trim())
                    || (task.item.line == item.line && task.get(Key::Ref) == Some(text))
            };
            self.line.is_none_or(|line| line == item.line)
                && raw.is_none_or(|raw| raw == item.raw)
                && self.text.as_deref().is_none_or(is_named)
        };
        let lines: Vec<u32> = tasks.items().filter(is_it).map(|(_, item)| item.line).collect();
        match (&lines[..], self.line) {
            ([line], _) => Ok(*line),
            ([], Some(line)) => Err(note
                .conflict(format!("line {line} of {path} is not that task any more"))
                .hint("List the tasks again.")),
            ([], None) => Err(Error::not_found(format!("{path} has no such task"))
                .at(path)
                .hint("kb_list_tasks lists them.")),
            _ => Err(Error::invalid(format!("that is ambiguous: {} tasks match", lines.len()))
                .at(path)
                .candidates("Give `line`, one of", lines.iter().map(u32::to_string))),
        }
    }

    /// Naming a task by its text shows whether that is there, so this needs `kb:read` too.
    async fn edit(
        &self,
        draft: &mut Draft<'_>,
        edit: impl FnOnce(&str, u32, &Surroundings) -> Edited,
    ) -> Result<Shown> {
        let (cx, is_guarded) = (draft.cx, draft.is_guarded());
        cx.call.caller.require(Scope::Read)?;
        let (board, note) = (Board::parse(&cx.setting(BOARD).await?), draft.existing(&self.path).await?);
        let line = blocking(|| self.line_in(note, &board, is_guarded))?;
        let before = blocking(|| note.text().map(|text| shown_at(note.path(), text, line, &board)))?;
        let after = apply(cx, note, &board, |text, around| edit(text, line, around))?;
        // A task that has been deleted is shown as it was.
        Ok(if after.line == 0 { before } else { after })
    }
}

/// Add a task, with a new ref, to the end of a note or to a lane of a Kanban board.
#[derive(Deserialize, JsonSchema)]
pub struct CreateTask {
    /// The board's `defaultNote` unless given. It is created if need be.
    note: Option<String>,
    #[serde(flatten)]
    spec: Spec,
}

impl Edit for CreateTask {
    const ABOUT: About = About {
        name: "kb_create_task",
        title: "Create a task",
        toolset: Toolset::Tasks,
        needs: Scope::Write,
        effect: Effect::Adds,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = Shown;

    fn path(&self) -> &str {
        self.note.as_deref().unwrap_or("")
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<Shown> {
        let (cx, board) = (draft.cx, Board::parse(&draft.cx.setting(BOARD).await?));
        cx.call.caller.require(Scope::Read)?;
        let access = cx.call.caller.access(&cx.call.caller.tenant, cx.vault.id)?;
        let usual = board.default_note.as_deref().filter(|note| access.can_read(note));
        let path = self.note.as_deref().or(usual).filter(|path| !path.is_empty());
        let path = path.ok_or_else(|| {
            Error::invalid("`note` is needed, because the board has no `defaultNote`")
                .hint("Name a note, or @today.")
        })?;
        apply(cx, draft.existing_or_begun(path).await?, &board, |text, around| {
            task::create(text, &self.spec, around)
        })
    }
}

/// Give a task a new title and fields. Fields that are left out are removed; to change one, use kb_set_task_field.
#[derive(Deserialize, JsonSchema)]
pub struct EditTask {
    #[serde(flatten)]
    pin: Pin,
    #[serde(flatten)]
    spec: Spec,
    /// The old one unless given.
    #[serde(rename = "ref")]
    new_ref: Option<String>,
}

impl Edit for EditTask {
    const ABOUT: About = About {
        name: "kb_edit_task",
        title: "Rewrite a task",
        toolset: Toolset::Tasks,
        needs: Scope::Write,
        effect: Effect::Replaces,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = Shown;

    fn path(&self) -> &str {
        &self.pin.path
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<Shown> {
        self.pin
            .edit(draft, |text, line, around| {
                task::rewrite(text, line, &self.spec, self.new_ref.as_deref(), around)
            })
            .await
    }
}

/// Move a task to a column of the board, or a card to another Kanban lane.
#[derive(Deserialize, JsonSchema)]
pub struct MoveTask {
    #[serde(flatten)]
    pin: Pin,
    column: String,
}

impl Edit for MoveTask {
    const ABOUT: About = About {
        name: "kb_move_task",
        title: "Move a task",
        toolset: Toolset::Tasks,
        needs: Scope::Write,
        effect: Effect::Replaces,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = Shown;

    fn path(&self) -> &str {
        &self.pin.path
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<Shown> {
        self.pin.edit(draft, |text, line, around| task::move_to(text, line, &self.column, around)).await
    }
}

/// Set one field of a task, in the style that its line has.
#[derive(Deserialize, JsonSchema)]
pub struct SetTaskField {
    #[serde(flatten)]
    pin: Pin,
    /// `symbol` is the character in its box.
    #[schemars(extend("enum" = ["due", "scheduled", "start", "completed", "repeat", "priority", "workload", "assignee", "status", "tags", "depends-on", "blocked-by", "related-to", "ref", "notes", "symbol"]))]
    key: String,
    /// A list has commas between its items. Empty removes the field.
    value: String,
}

impl Edit for SetTaskField {
    const ABOUT: About = About {
        name: "kb_set_task_field",
        title: "Set a task's field",
        toolset: Toolset::Tasks,
        needs: Scope::Write,
        effect: Effect::Replaces,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = Shown;

    fn path(&self) -> &str {
        &self.pin.path
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<Shown> {
        self.pin.edit(draft, |text, line, _| task::set_field(text, line, &self.key, &self.value)).await
    }
}

/// Check or uncheck a task or a step. Completing a recurring task adds the next one.
#[derive(Deserialize, JsonSchema)]
pub struct ToggleTask {
    #[serde(flatten)]
    pin: Pin,
    checked: bool,
}

impl Edit for ToggleTask {
    const ABOUT: About = About {
        name: "kb_toggle_task",
        title: "Check or uncheck a task",
        toolset: Toolset::Tasks,
        needs: Scope::Write,
        effect: Effect::Replaces,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = Shown;

    fn path(&self) -> &str {
        &self.pin.path
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<Shown> {
        self.pin.edit(draft, |text, line, around| task::toggle(text, line, self.checked, around)).await
    }
}

/// Delete a task or a step, with all that is indented under it.
#[derive(Deserialize, JsonSchema)]
pub struct DeleteTask {
    #[serde(flatten)]
    pin: Pin,
}

impl Edit for DeleteTask {
    const ABOUT: About = About {
        name: "kb_delete_task",
        title: "Delete a task",
        toolset: Toolset::Tasks,
        needs: Scope::Write,
        effect: Effect::Replaces,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = Shown;

    fn path(&self) -> &str {
        &self.pin.path
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<Shown> {
        self.pin.edit(draft, |text, line, _| Ok((task::delete(text, line)?, 0))).await
    }
}
