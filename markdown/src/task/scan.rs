//! Finds a note's tasks, a line at a time.
//!
//! Lines, not CommonMark's blocks, because people indent tasks as they please and Obsidian still shows them.

use super::line::Line;
use super::marks::{self, Mark, Style, code_spans};
use super::{Item, Key, Place, Task};
use crate::frontmatter::Frontmatter;
use crate::inline::{self, covering};
use crate::text::{BOM, fold, range_of};

#[derive(Default)]
pub struct Tasks {
    pub tasks: Vec<Task>,
    /// Only on a Kanban board.
    pub lanes: Vec<Lane>,
}

pub struct Lane {
    pub title: String,
    /// Its cards are checked.
    pub is_complete: bool,
    /// Where its last card ends, or else its heading.
    pub(super) end: usize,
}

/// What an open list item is, by the indexes of its task and of its step or mark.
#[derive(Clone, Copy)]
enum Role {
    Task(usize),
    Step(usize, usize),
    Detail(usize, usize),
    Other,
}

struct Open {
    indents: Vec<usize>,
    role: Role,
    /// The nearest task at or above it, and whether that is by way of `steps:`.
    within: Option<(usize, bool)>,
}

struct Fence {
    sign: char,
    length: usize,
    indents: Vec<usize>,
    /// How many items were open around it.
    items: usize,
    /// The task that it describes.
    describes: Option<usize>,
}

#[derive(Default)]
struct Scan<'a> {
    text: &'a str,
    found: Tasks,
    is_board: bool,
    open: Vec<Open>,
    fence: Option<Fence>,
    /// Where a comment that is open ends.
    hidden_until: usize,
    unclosed: [bool; 2],
    /// Where the last line that is not blank ends.
    end: usize,
    /// The lines of each task's `notes: |`, and of the fence that stands in for them.
    notes: Vec<(usize, bool, &'a str)>,
}

fn item(text: &str, raw: &str, line: &Line, number: u32, symbol: char, title: &str) -> Item {
    let id = title.trim_end().rsplit_once('^').filter(|(before, id)| {
        (before.is_empty() || before.ends_with(' '))
            && !id.is_empty()
            && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    });
    let title = id.map_or(title, |(before, _)| before).trim_end();
    let blanked: String =
        line.prefix.unwrap_or_default().chars().map(|c| if "\t>".contains(c) { c } else { ' ' }).collect();
    let place = Place {
        block: range_of(text, raw),
        symbol: range_of(text, line.content).start + 1,
        title: range_of(text, title),
        indent: blanked + &" ".repeat(line.marker + 1),
    };
    Item { line: number, raw: raw.to_owned(), symbol, text: title.to_owned(), place }
}

impl<'a> Scan<'a> {
    fn close_to(&mut self, kept: usize) {
        for Open { role, .. } in self.open.drain(kept..) {
            match role {
                Role::Task(task) => self.found.tasks[task].item.place.block.end = self.end,
                Role::Step(task, step) => self.found.tasks[task].steps[step].place.block.end = self.end,
                Role::Detail(task, mark) => self.found.tasks[task].marks[mark].whole.end = self.end,
                Role::Other => {}
            }
        }
    }

    /// Whether the line is code, or the text of a `notes: |`.
    fn is_literal(&mut self, raw: &'a str, line: &Line) -> bool {
        let unquoted = |depth: usize| raw.splitn(depth, '>').last().unwrap_or(raw);
        if let Some(&Open { role: Role::Detail(task, mark), ref indents, .. }) = self.open.last()
            && let Mark { key: Key::Notes, value, .. } = &self.found.tasks[task].marks[mark]
            && ["|", "|-", ">"].contains(&&self.text[value.clone()])
        {
            self.notes.push((task, true, unquoted(indents.len())));
            return true;
        }
        let Some(fence) = self
            .fence
            .take_if(|fence| fence.items <= self.open.len() && fence.indents.len() <= line.indents.len())
        else {
            let describes = if let Some(Open { role: Role::Task(task), .. }) = self.open.last() {
                Some(*task)
            } else {
                None
            };
            self.fence = line.fence().map(|(sign, length)| Fence {
                sign,
                length,
                indents: line.indents.clone(),
                items: self.open.len(),
                describes,
            });
            return self.fence.is_some();
        };
        let is_level = line.indents.len() == fence.indents.len()
            && line.indents.last() < fence.indents.last().map(|columns| columns + 4).as_ref();
        let closes = line.fence().is_some_and(|(sign, length)| {
            sign == fence.sign && length >= fence.length && line.content.trim_end().len() == length
        });
        if !(closes && is_level && line.prefix.is_none()) {
            self.notes.extend(fence.describes.map(|task| (task, false, unquoted(fence.indents.len()))));
            self.fence = Some(fence);
        }
        true
    }

    /// A comment that is never closed is only text.
    fn find_comments(&mut self, raw: &str) {
        let (start, code) = (range_of(self.text, raw).start, code_spans(raw));
        for (at, _) in raw.match_indices(['%', '<']).filter(|(at, _)| covering(&code, *at).is_none()) {
            for (which, (open, close)) in [("%%", "%%"), ("<!--", "-->")].into_iter().enumerate() {
                if start + at >= self.hidden_until && raw[at..].starts_with(open) && !self.unclosed[which] {
                    let from = start + at + open.len();
                    let length = self.text[from..].find(close);
                    (self.hidden_until, self.unclosed[which]) =
                        (length.map_or(0, |length| from + length + close.len()), length.is_none());
                }
            }
        }
    }

    fn see_item(&mut self, raw: &'a str, line: &Line<'a>, number: u32) {
        let (above, mut within) =
            self.open.last().map_or((Role::Other, None), |open| (open.role, open.within));
        let tasks = &mut self.found.tasks;
        if let Role::Task(task) = above
            && line.indents.len() == self.open[self.open.len() - 1].indents.len()
        {
            // New lines follow the indent of those that are there.
            tasks[task].item.place.indent =
                raw[..raw.len() - raw.trim_start_matches([' ', '\t', '>']).len()].to_owned();
        }
        let detail = line
            .content
            .split_once(':')
            .filter(|(_, value)| value.is_empty() || value.starts_with([' ', '\t']));
        let role = match (line.checkbox(), within, above) {
            (Some((symbol, title)), Some((task, true)), _) => {
                tasks[task].steps.push(item(self.text, raw, line, number, symbol, title));
                Role::Step(task, tasks[task].steps.len() - 1)
            }
            (Some((symbol, title)), ..) => {
                let item = item(self.text, raw, line, number, symbol, title);
                let (parent, lane) = (
                    within.map(|(task, _)| tasks[task].item.line),
                    self.found.lanes.last().map(|lane| lane.title.clone()),
                );
                tasks.push(Task {
                    marks: marks::in_title(self.text, item.place.title.clone()),
                    item,
                    parent,
                    lane,
                    ..Task::default()
                });
                within = Some((tasks.len() - 1, false));
                Role::Task(tasks.len() - 1)
            }
            (None, _, Role::Task(task))
                if let Some((key, value)) =
                    detail.and_then(|(name, value)| Some((Key::named(name)?, value))) =>
            {
                let [whole, value] = [raw, value.trim()].map(|part| range_of(self.text, part));
                tasks[task].marks.push(Mark { key, style: Style::Detail, whole, value });
                within = Some((task, key == Key::Steps));
                Role::Detail(task, tasks[task].marks.len() - 1)
            }
            _ => Role::Other,
        };
        self.open.push(Open { indents: line.indents.clone(), role, within });
    }

    fn see(&mut self, whole: &'a str, line: &Line<'a>, number: u32) {
        let (raw, range) = (whole.trim_end_matches(['\r', '\n']), range_of(self.text, whole));
        self.close_to(
            self.open.iter().rposition(|open| line.is_under(&open.indents)).map_or(0, |deepest| deepest + 1),
        );
        let is_hidden = range.start < self.hidden_until;
        let lanes = self.found.lanes.len();
        if !is_hidden && !self.is_literal(raw, line) {
            if line.prefix.is_some() {
                self.see_item(raw, line, number);
            } else if let Some(title) = raw.strip_prefix("## ").filter(|_| self.is_board) {
                self.found.lanes.push(Lane {
                    title: title.trim().to_owned(),
                    is_complete: false,
                    end: range.end,
                });
            }
        }
        if self.fence.is_none()
            && self.hidden_until < range.end
            && memchr::memchr2(b'%', b'<', raw.as_bytes()).is_some()
        {
            self.find_comments(raw);
        }
        if !line.is_blank() {
            self.end = range.end;
        }
        let is_complete = raw.trim() == "**Complete**";
        if let Some(lane) = self.found.lanes[..lanes]
            .last_mut()
            .filter(|_| is_complete || (!self.open.is_empty() && !line.is_blank()))
        {
            (lane.end, lane.is_complete) = (range.end, lane.is_complete || is_complete);
        }
    }
}

fn dedented<'a>(lines: impl Iterator<Item = &'a str> + Clone) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let least = lines.clone().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    lines.map(|line| &line[least.min(indent(line))..]).collect::<Vec<_>>().join("\n").trim_end().to_owned()
}

impl Task {
    fn read_marks(&mut self, text: &str, notes: &[(usize, bool, &str)]) {
        let (title, mut plain) = (self.item.place.title.clone(), String::new());
        let mut at = title.start;
        for mark in self.marks.iter().filter(|mark| mark.style != Style::Detail) {
            plain += text[at..mark.whole.start].trim_end();
            at = mark.whole.end;
        }
        self.item.text = (plain + &text[at..title.end]).trim().to_owned();
        let [own, fenced] = [true, false]
            .map(|is_own| dedented(notes.iter().filter(|line| line.1 == is_own).map(|line| line.2)));
        let written =
            self.marks.iter().filter(|mark| mark.key != Key::Steps).map(|mark| (mark.key, mark.read(text)));
        for (key, value) in [(Key::Notes, own)].into_iter().chain(written).chain([(Key::Notes, fenced)]) {
            if !value.is_empty() && self.get(key).is_none() && !(key == Key::Notes && value == "|") {
                self.fields.push((key, value));
            }
        }
        let in_line =
            inline::tags(&self.item.text, 0, &code_spans(&self.item.text)).into_iter().map(|tag| tag.name);
        let mut seen = std::collections::HashSet::new();
        self.tags = in_line.chain(self.list(Key::Tags)).filter(|tag| seen.insert(fold(tag))).collect();
    }
}

impl Tasks {
    /// Cheap for a note that has none, so lanes are found only by [`Tasks::parse`].
    pub fn of_note(text: &str) -> Vec<Task> {
        let may_be_box = |close: usize| text[..close].chars().nth_back(1) == Some('[');
        if memchr::memchr_iter(b']', text.as_bytes()).any(may_be_box) {
            Self::parse(text).tasks
        } else {
            Vec::new()
        }
    }

    pub fn parse(text: &str) -> Self {
        let frontmatter = Frontmatter::parse(text);
        let start = frontmatter
            .as_ref()
            .map_or(if text.starts_with(BOM) { BOM.len() } else { 0 }, |found| found.range.end);
        let is_board = frontmatter.is_some_and(|found| found.entry("kanban-plugin").is_some());
        let (mut scan, mut line) = (Scan { text, is_board, ..Scan::default() }, Line::default());
        let first = text[..start].matches('\n').count() as u32 + 1;
        for (whole, number) in text[start..].split_inclusive('\n').zip(first..) {
            line.read(whole.trim_end_matches(['\r', '\n']));
            scan.see(whole, &line, number);
        }
        scan.close_to(0);
        scan.notes.sort_by_key(|line| line.0);
        let mut notes = &scan.notes[..];
        for (index, task) in scan.found.tasks.iter_mut().enumerate() {
            task.read_marks(
                text,
                notes.split_off(..notes.partition_point(|line| line.0 <= index)).unwrap_or_default(),
            );
        }
        scan.found
    }

    /// Each box, with the task that it is or is a step of.
    pub fn items(&self) -> impl Iterator<Item = (&Task, &Item)> {
        self.tasks
            .iter()
            .flat_map(|task| [&task.item].into_iter().chain(&task.steps).map(move |item| (task, item)))
    }
}
