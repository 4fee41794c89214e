//! Completes, moves and deletes a task.

use jiff::civil::Date;

use super::fields::{Edited, item_at, put_lines, refused, set, splice, task_at, unknown_rule, with_symbol};
use super::marks::Style;
use super::recurrence::Rule;
use super::{Board, Item, Key, Task, Tasks};
use crate::edit::EditError;
use crate::text::{line_end, next_line};

/// What an edit needs from outside the note.
pub struct Surroundings<'a> {
    pub board: &'a Board,
    pub today: Date,
    /// Gives a ref that the text does not have.
    pub new_ref: &'a (dyn Fn(&str) -> String + Sync),
}

/// The next one goes above it, as the Tasks plugin has it.
fn with_next(text: &str, task: &Task, rule: &str, around: &Surroundings) -> Edited {
    let (line, start) = (task.item.line, task.item.place.block.start);
    let date = |key| {
        task.get(key)
            .map(|date| {
                date.parse::<Date>().map_err(|_| {
                    refused(format!("{date:?} is not a date"), "Mend it with kb_set_task_field.")
                })
            })
            .transpose()
    };
    let dates = [
        (Key::Due, date(Key::Due)?),
        (Key::Scheduled, date(Key::Scheduled)?),
        (Key::Start, date(Key::Start)?),
    ];
    let own = dates.iter().find_map(|(_, date)| *date).unwrap_or(around.today);
    let next = Rule::parse(rule)
        .and_then(|rule| rule.after(if rule.when_done { around.today } else { own }))
        .ok_or_else(|| unknown_rule(rule))?;

    let head = format!("{}\n", &text[start..task.item.place.title.end]);
    let details = task
        .marks
        .iter()
        .filter(|mark| mark.style == Style::Detail)
        .map(|mark| text[mark.whole.clone()].trim_end().to_owned() + "\n");
    let mut copy: String = [head].into_iter().chain(details).collect();
    for (_, item) in Tasks::parse(&copy.clone()).items().collect::<Vec<_>>().into_iter().rev() {
        copy = with_symbol(&copy, item, ' ');
    }
    let has_own_ref = task.marks.iter().any(|mark| (mark.key, mark.style) == (Key::Ref, Style::Detail));
    let renewed = [
        (Key::Ref, has_own_ref.then(|| (around.new_ref)(text))),
        (Key::Created, task.get(Key::Created).map(|_| around.today.to_string())),
    ];
    let shifted =
        dates.map(|(key, date)| (key, date.map(|date| next.saturating_add(date - own).to_string())));
    for (key, value) in shifted
        .into_iter()
        .chain(renewed)
        .chain([Key::DependsOn, Key::Completed, Key::Cancelled].map(|key| (key, None)))
    {
        copy = set(&copy, 1, key, &value.unwrap_or_default())?;
    }
    let done = set(text, line, Key::Completed, &around.today.to_string())?;
    Ok((
        splice(&done, start..start, &copy.replace("\r\n", "\n").replace('\n', line_end(text))),
        line + copy.matches('\n').count() as u32,
    ))
}

/// Only the box changes, unless the task recurs.
pub fn toggle(text: &str, line: u32, checked: bool, around: &Surroundings) -> Edited {
    let (task, item) = item_at(text, line)?;
    if if checked { "xX".contains(item.symbol) } else { !item.is_checked() } {
        return Ok((text.to_owned(), line));
    }
    let (edited, closes_task) =
        (with_symbol(text, &item, if checked { 'x' } else { ' ' }), checked && task.item.line == line);
    let open = task.steps.iter().filter(|step| !step.is_checked()).count();
    if closes_task && open > 0 {
        return Err(refused(format!("the task has {open} open steps"), "Check or delete them first."));
    }
    match task.get(Key::Repeat).filter(|_| closes_task) {
        Some(rule) => with_next(&edited, &task_at(&edited, line)?, rule, around),
        None => Ok((edited, line)),
    }
}

/// With all that is under it.
pub fn delete(text: &str, line: u32) -> Result<String, EditError> {
    let Item { place, raw, .. } = item_at(text, line)?.1;
    let (lines, lead) = (&text[place.block.clone()], &text[place.block.start..place.symbol]);
    let [percents, opens, closes] = ["%%", "<!--", "-->"].map(|sign| lines.matches(sign).count());
    let shares_its_line = lead.split_whitespace().filter(|sign| !sign.starts_with(['>', '['])).count() > 1;
    if percents % 2 == 1 || opens > closes || (shares_its_line && lines.trim_end() != raw.trim_end()) {
        return Err(refused(
            "a comment or another item runs on past the task's own lines",
            "Use kb_edit_page.",
        ));
    }
    Ok(put_lines(text, place.block, ""))
}

fn column(board: &Board, name: &str) -> Result<usize, EditError> {
    let ids: Vec<&str> = board.columns.iter().map(|column| &*column.id).collect();
    board.find(name).ok_or_else(|| {
        refused(format!("there is no column {name:?}, only {}", ids.join(", ")), "Name one of them.")
    })
}

/// Puts lines at the end of a Kanban lane.
pub(super) fn into_lane(text: &str, lane: usize, lines: &str) -> (String, u32) {
    let end = Tasks::parse(text).lanes[lane].end;
    let is_empty = text[..end].trim_end().rsplit('\n').next().is_some_and(|last| last.starts_with("## "));
    let at = if is_empty && text[end..].starts_with(['\r', '\n']) { next_line(text, end) } else { end };
    (
        put_lines(text, at..at, &format!("{}\n", lines.trim_end_matches(['\r', '\n']))),
        text[..at].lines().count() as u32 + 1,
    )
}

pub fn move_to(text: &str, line: u32, name: &str, around: &Surroundings) -> Edited {
    let (task, lanes) = (task_at(text, line)?, Tasks::parse(text).lanes);
    if task.lane.is_some() {
        let lane = column(&Board::of_lanes(&lanes), name)?;
        if task.parent.is_some() {
            return Err(refused("that task is part of a card", "Move the card."));
        }
        let was_complete = lanes.iter().any(|own| own.is_complete && Some(&own.title) == task.lane.as_ref());
        let completes = lanes[lane].is_complete;
        let (text, line) = if completes || was_complete {
            toggle(text, line, completes, around)?
        } else {
            (text.to_owned(), line)
        };
        let block = task_at(&text, line)?.item.place.block;
        let stays = task.lane.as_ref() == Some(&lanes[lane].title);
        return Ok(if stays {
            (text, line)
        } else {
            let card = &text[block.clone()];
            let indent = &card[..card.len() - card.trim_start_matches([' ', '\t']).len()];
            let card: String =
                card.split_inclusive('\n').map(|line| line.strip_prefix(indent).unwrap_or(line)).collect();
            into_lane(&put_lines(&text, block, ""), lane, &card)
        });
    }
    let is_done = task.item.is_done();
    let (column, title) = (&around.board.columns[column(around.board, name)?], task.item.place.title);
    let untagged = splice(text, title.clone(), &around.board.untagged(&text[title]));
    let edited = set(&untagged, line, Key::Status, if column.done { "" } else { column.status() })?;
    if column.done || is_done { toggle(&edited, line, column.done, around) } else { Ok((edited, line)) }
}
