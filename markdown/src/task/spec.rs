//! Writes a whole task from a description of it.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Deserialize;

use super::fields::{Edited, one_line, put_lines, refused, set, splice, task_at, with_detail};
use super::key::write_list;
use super::marks::Style;
use super::state::{Surroundings, into_lane, move_to};
use super::{Item, Key, Tasks};
use crate::edit::{EditError, Splices, with_line_ends_of};
use crate::text::next_line;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    #[schemars(length(min = 1))]
    title: String,
    /// The id of a column of the board, or a Kanban lane.
    column: Option<String>,
    status: Option<String>,
    /// Such as 2031-05-01.
    due: Option<String>,
    /// `high`, `medium` or `low`.
    priority: Option<String>,
    workload: Option<String>,
    assignee: Option<String>,
    notes: Option<String>,
    #[serde(default)]
    tags: Vec<String>,
    /// Refs of other tasks, as are the next two.
    #[serde(default)]
    depends_on: Vec<String>,
    #[serde(default)]
    blocked_by: Vec<String>,
    #[serde(default)]
    related_to: Vec<String>,
    #[serde(default)]
    steps: Vec<StepSpec>,
    #[serde(default)]
    default_expanded: bool,
}

#[derive(Deserialize, JsonSchema)]
struct StepSpec {
    text: String,
    #[serde(default)]
    checked: bool,
}

/// Steps that stay keep their lines, with all that is under them.
fn with_steps(text: &str, line: u32, steps: &[StepSpec]) -> Result<String, EditError> {
    let task = task_at(text, line)?;
    let same = |(own, wanted): (&Item, &StepSpec)| {
        own.text == wanted.text.trim() && own.is_checked() == wanted.checked
    };
    if task.steps.len() == steps.len() && task.steps.iter().zip(steps).all(same) {
        return Ok(text.to_owned());
    }
    let Some(mark) = task.marks.iter().find(|mark| mark.key == Key::Steps) else {
        return with_steps(&with_detail(text, &task, Key::Steps, "- steps:"), line, steps);
    };
    // A step's own lines end where the next step, nested or not, starts.
    let ends = task.steps.iter().skip(1).map(|next| next.place.block.start).chain([usize::MAX]);
    let mut old: Vec<(&Item, Range<usize>)> = task
        .steps
        .iter()
        .zip(ends)
        .map(|(step, end)| (step, step.place.block.start..step.place.block.end.min(end)))
        .collect();
    let mut rest = Splices::default();
    let first = next_line(text, mark.whole.start);
    old.iter()
        .filter(|(_, lines)| lines.end <= mark.whole.end)
        .for_each(|(_, lines)| rest.remove(lines.start - first..lines.end - first));
    let mut lines = String::new();
    for step in steps {
        let (title, symbol) = (one_line("a step", &step.text)?, if step.checked { 'x' } else { ' ' });
        lines += &match old.iter().position(|(own, _)| own.text == title).map(|index| old.remove(index)) {
            Some((own, range)) if own.is_checked() == step.checked => text[range].to_owned(),
            Some((own, range)) => format!(
                "{}{symbol}{}",
                &text[range.start..own.place.symbol],
                &text[own.place.symbol + own.symbol.len_utf8()..range.end]
            ),
            None => format!("{}  - [{symbol}] {title}", task.item.place.indent),
        };
        lines += if lines.ends_with('\n') { "" } else { "\n" };
    }
    lines += rest.apply(&text[first..mark.whole.end]).trim_end();
    let head = if lines.is_empty() {
        String::new()
    } else {
        format!("{}\n", text[mark.whole.start..first].trim_end())
    };
    let tail = if lines.is_empty() || lines.ends_with('\n') { "" } else { "\n" };
    Ok(put_lines(text, mark.whole.clone(), &format!("{head}{lines}{tail}")))
}

/// Gives the task the title and fields of `spec`. Those that a spec cannot name stay, as do lines that are no field.
pub fn rewrite(text: &str, line: u32, spec: &Spec, own_ref: Option<&str>, around: &Surroundings) -> Edited {
    let (task, title) = (task_at(text, line)?, one_line("a title", &spec.title)?);
    if title.is_empty() || spec.steps.len() > 500 {
        return Err(refused("a task has a title, and at most 500 steps", "Give it some text, or split it."));
    }
    let alone = |title: &str| Tasks::parse(&format!("- [ ] {title}")).tasks.pop().unwrap_or_default();
    let (mut edited, in_title) = (text.to_owned(), alone(title));
    // What a listing shows as its text leaves the line alone.
    if ![task.item.text.clone(), around.board.untagged(&task.item.text)].contains(&title.to_owned()) {
        let kept =
            task.marks.iter().filter(|mark| mark.style != Style::Detail && in_title.get(mark.key).is_none());
        let gap = if task.item.place.title.is_empty() && !text[..task.item.place.title.start].ends_with(' ') {
            " "
        } else {
            ""
        };
        let whole = kept
            .fold(format!("{gap}{title}"), |whole, mark| format!("{whole} {}", &text[mark.whole.clone()]));
        edited = splice(text, task.item.place.title.clone(), &whole);
    }
    let in_line = alone(&task_at(&edited, line)?.item.text).tags;
    let tags: Vec<String> = spec
        .tags
        .iter()
        .map(|tag| tag.trim_start_matches('#').to_owned())
        .filter(|tag| !in_line.contains(tag))
        .collect();
    let texts = [
        (Key::Status, &spec.status),
        (Key::Due, &spec.due),
        (Key::Priority, &spec.priority),
        (Key::Workload, &spec.workload),
        (Key::Assignee, &spec.assignee),
        (Key::Notes, &spec.notes),
    ];
    let lists = [
        (Key::Tags, &tags),
        (Key::DependsOn, &spec.depends_on),
        (Key::BlockedBy, &spec.blocked_by),
        (Key::RelatedTo, &spec.related_to),
    ];
    let fields = texts
        .map(|(key, value)| (key, value.clone().unwrap_or_default()))
        .into_iter()
        .chain(lists.map(|(key, items)| (key, write_list(items))));
    let others = [(Key::DefaultExpanded, if spec.default_expanded { "true" } else { "" })]
        .into_iter()
        .chain(own_ref.map(|own| (Key::Ref, own)));
    let mut fields: Vec<(Key, String)> =
        fields.chain(others.map(|(key, value)| (key, value.to_owned()))).collect();
    // Removals come last, so that a line still shows its style while others are added.
    fields.sort_by_key(|(_, value)| value.is_empty());
    let is_symbol = |key: Key, value: &str| {
        key == Key::Status && task.get(key).is_none() && task.status().as_deref() == Some(value)
    };
    for (key, value) in fields.iter().filter(|(key, value)| {
        !(is_symbol(*key, value) || (value.is_empty() && in_title.get(*key).is_some()))
    }) {
        edited = set(&edited, line, *key, value)?;
    }
    edited = with_steps(&edited, line, &spec.steps)?;
    let Some(name) = spec.column.as_deref().filter(|name| !name.is_empty()) else {
        return Ok((edited, line));
    };
    let (edited, line) = move_to(&edited, line, name, around)?;
    // A status that was given says more than its column's.
    match spec.status.as_deref().filter(|status| !status.is_empty() && !is_symbol(Key::Status, status)) {
        Some(status) => Ok((set(&edited, line, Key::Status, status)?, line)),
        None => Ok((edited, line)),
    }
}

/// At the note's end, or that of a Kanban board's first lane.
pub fn create(text: &str, spec: &Spec, around: &Surroundings) -> Edited {
    const PLACEHOLDER: &str = "- [ ] \u{1}\n";
    if !Tasks::parse(text).lanes.is_empty() {
        let (edited, line) = into_lane(text, 0, PLACEHOLDER);
        return rewrite(&edited, line, spec, None, around);
    }
    let gap =
        if text.trim_start_matches(crate::text::BOM).is_empty() || text.ends_with('\n') { "" } else { "\n" };
    let edited = format!("{text}{}", with_line_ends_of(text, &format!("{gap}{PLACEHOLDER}")));
    rewrite(&edited, edited.lines().count() as u32, spec, Some(&(around.new_ref)(text)), around)
}
