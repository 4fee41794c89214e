//! Sets one field of a task, which is named by its line.
//!
//! Invariant: the task is read back, and the edit refused unless it then says what was meant.

use std::ops::Range;

use jiff::civil::Date;

use super::key::{read_list, write_list};
use super::line::Line;
use super::marks::{Mark, Style};
use super::recurrence::Rule;
use super::{Item, Key, Task, Tasks};
use crate::edit::EditError;
use crate::text::{line_end, next_line};

/// The new text, and the line that the task is now on.
pub(super) type Edited = Result<(String, u32), EditError>;

pub(super) fn refused(cause: impl Into<String>, hint: &'static str) -> EditError {
    EditError::Refused(cause.into(), hint)
}

pub(super) fn item_at(text: &str, line: u32) -> Result<(Task, Item), EditError> {
    let tasks = Tasks::parse(text);
    let found =
        tasks.items().find(|(_, item)| item.line == line).map(|(task, item)| (task.clone(), item.clone()));
    found.ok_or_else(|| {
        refused(
            format!("line {line} would not read as a task"),
            "Look for an open code fence or comment before it.",
        )
    })
}

pub(super) fn task_at(text: &str, line: u32) -> Result<Task, EditError> {
    let (task, item) = item_at(text, line)?;
    Some(task)
        .filter(|task| task.item.line == item.line)
        .ok_or_else(|| refused("that line is a step", "A step can only be toggled or deleted."))
}

pub(super) fn one_line<'a>(what: &str, text: &'a str) -> Result<&'a str, EditError> {
    let text = text.trim();
    if text.contains(['\n', '\r']) {
        Err(refused(format!("{what} cannot hold a line end"), "Put longer text in `notes`."))
    } else {
        Ok(text)
    }
}

pub(super) fn splice(text: &str, range: Range<usize>, with: &str) -> String {
    [&text[..range.start], with, &text[range.end..]].concat()
}

/// Puts whole lines at `range`. A note that does not end with a line end still does not.
pub(super) fn put_lines(text: &str, range: Range<usize>, lines: &str) -> String {
    let (end, is_open) =
        (line_end(text), range.end == text.len() && !text.is_empty() && !text.ends_with('\n'));
    let lines = lines.replace("\r\n", "\n").replace('\n', end);
    if !is_open {
        return splice(text, range, &lines);
    }
    let whole = [&text[..range.start], if range.is_empty() { end } else { "" }, &lines].concat();
    whole.strip_suffix(end).unwrap_or(&whole).to_owned()
}

pub(super) fn with_symbol(text: &str, item: &Item, symbol: char) -> String {
    splice(
        text,
        item.place.symbol..item.place.symbol + item.symbol.len_utf8(),
        symbol.encode_utf8(&mut [0; 4]),
    )
}

/// Lines under a detail that are not its own value stay.
fn own_lines(text: &str, mark: &Mark) -> Range<usize> {
    let is_literal =
        mark.key == Key::Notes && text[mark.value.clone()].starts_with(['|', '>']) && mark.value.len() <= 2;
    mark.whole.start..if is_literal { mark.whole.end } else { next_line(text, mark.whole.start) }
}

fn without(text: &str, mark: &Mark) -> String {
    match mark.style {
        Style::Detail => put_lines(text, own_lines(text, mark), ""),
        _ => {
            let before = text[..mark.whole.start].trim_end_matches(' ');
            // The space after the box has to stay.
            let start =
                if text[mark.whole.end..].starts_with([' ', '\r', '\n']) || mark.whole.end == text.len() {
                    before.len()
                } else {
                    mark.whole.start
                };
            splice(text, start..mark.whole.end, "")
        }
    }
}

/// A new detail goes where its key belongs among those that are there.
pub(super) fn with_detail(text: &str, task: &Task, key: Key, lines: &str) -> String {
    let earlier = task.marks.iter().rfind(|mark| mark.style == Style::Detail && (mark.key as u8) < key as u8);
    let block = &task.item.place.block;
    let goes_on = |(index, own): &(usize, &str)| {
        let mut line = Line::default();
        line.read(own.trim_end());
        *index == 0 || !(line.prefix.is_some() || line.is_blank() || line.fence().is_some())
    };
    let title: usize = text[block.clone()]
        .split_inclusive('\n')
        .enumerate()
        .take_while(goes_on)
        .map(|(_, own)| own.len())
        .sum();
    let at = earlier.map_or(block.start + title, |mark| mark.whole.end);
    let indented: String = lines
        .lines()
        .map(|line| format!("{}{line}", task.item.place.indent).trim_end().to_owned() + "\n")
        .collect();
    put_lines(text, at..at, &indented)
}

/// An empty value removes the field.
pub(super) fn set(text: &str, line: u32, key: Key, value: &str) -> Result<String, EditError> {
    let value = if key == Key::Notes {
        value.trim().replace("\r\n", "\n")
    } else {
        one_line(key.name(), value)?.to_owned()
    };
    let normal = |value: &str| if key.is_list() { write_list(&read_list(value)) } else { value.to_owned() };
    let (value, task) = (normal(&value), task_at(text, line)?);
    let says_it = |task: &Task| {
        let own = normal(task.get(key).unwrap_or_default());
        own == value
            || (key == Key::Priority && own.eq_ignore_ascii_case(&value))
            || (value.is_empty() && task.marks.iter().all(|mark| mark.key != key))
    };
    if says_it(&task) {
        return Ok(text.to_owned());
    }
    if key.is_date() && !value.is_empty() && (value.len() != 10 || value.parse::<Date>().is_err()) {
        return Err(refused(format!("{value:?} is not a date"), "Write it as 2031-05-01."));
    }
    if key == Key::Repeat && !value.is_empty() && Rule::parse(&value).is_none() {
        return Err(unknown_rule(&value));
    }
    let own: Vec<&Mark> = task.marks.iter().filter(|mark| mark.key == key).collect();
    if key.is_list()
        && own.iter().any(|mark| mark.value.is_empty() && text[mark.whole.clone()].trim_end().contains('\n'))
    {
        return Err(refused(format!("`{}` is written as a list of lines", key.name()), "Use kb_edit_page."));
    }
    let in_place = own
        .first()
        .filter(|_| !value.is_empty() && key != Key::Notes)
        .and_then(|mark| Some((mark, mark.style.write(key, &value)?.0)));
    let mut edited = own[usize::from(in_place.is_some())..]
        .iter()
        .rev()
        .fold(text.to_owned(), |text, mark| without(&text, mark));
    if let Some((mark, written)) = in_place {
        let gap =
            if mark.style == Style::Detail && text[..mark.value.start].ends_with(':') { " " } else { "" };
        edited = splice(&edited, mark.value.clone(), &format!("{gap}{written}"));
    } else if !value.is_empty() {
        let (task, styles) = (
            task_at(&edited, line)?,
            task.marks.iter().map(|mark| mark.style).filter(|style| *style != Style::Detail),
        );
        let (end, styles) =
            (task.item.place.title.end, styles.chain(task.lane.as_ref().map(|_| Style::Kanban)));
        edited = match styles.clone().find_map(|style| style.write(key, &value)) {
            Some((_, whole)) => splice(&edited, end..end, &format!(" {whole}")),
            None if key == Key::Notes => {
                with_detail(&edited, &task, key, &format!("- notes: |\n  {}", value.replace('\n', "\n  ")))
            }
            None => with_detail(&edited, &task, key, &Style::Detail.write(key, &value).unwrap_or_default().1),
        };
    }
    let after = task_at(&edited, line)?;
    let is_as_meant = says_it(&after)
        || (key == Key::Notes
            && after.get(key).is_some_and(|own| own.lines().map(str::trim).eq(value.lines().map(str::trim))));
    let unreadable = || {
        refused(
            format!("`{}` would not read back as it was given", key.name()),
            "Leave out its brackets or comment marks, or use kb_edit_page.",
        )
    };
    if is_as_meant && Tasks::parse(&edited).tasks.len() == Tasks::parse(text).tasks.len() {
        Ok(edited)
    } else {
        Err(unreadable())
    }
}

pub(super) fn unknown_rule(rule: &str) -> EditError {
    let hint = "Write it as in `every 2 weeks on Monday` or `every month on the last when done`, or clear `repeat` with kb_set_task_field.";
    refused(format!("the rule {rule:?} is not one that a next date can be found by"), hint)
}

/// `symbol` stands for the character in the box.
pub fn set_field(text: &str, line: u32, name: &str, value: &str) -> Edited {
    let edited = match (Key::named(name), &value.chars().collect::<Vec<_>>()[..]) {
        (Some(key), _) => set(text, line, key, value)?,
        (None, symbol @ ([] | [_])) if !value.contains(char::is_control) => {
            with_symbol(text, &item_at(text, line)?.1, *symbol.first().unwrap_or(&' '))
        }
        _ => return Err(refused("a symbol is one character", "Give one such as / or -.")),
    };
    item_at(&edited, line).map(|_| (edited, line))
}
