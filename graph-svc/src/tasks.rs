//! Lists and filters tasks.

use std::ops::Bound;

use mdhive_markdown::task::{Board, Key, Task};
use mdhive_markdown::{fold, tag_and_parents};
use mdhive_proto::{Access, is_within, pb};

use crate::graph::Graph;

fn matches(task: &Task, query: &pb::TaskQuery, board: &Board) -> bool {
    let holds = |own: Option<&str>, part: &str| own.is_some_and(|own| fold(own).contains(&fold(part)));
    let is = |own: Option<&str>, wanted: &str| own.is_some_and(|own| fold(own) == fold(wanted));
    let day = |key| {
        task.get(key)
            .and_then(|date| date.get(..10))
            .filter(|day| day.starts_with(|c: char| c.is_ascii_digit()))
    };
    let has_tag = |tag: &String| {
        task.tags.iter().any(|own| tag_and_parents(own).any(|own| is(Some(own), tag.trim_start_matches('#'))))
    };
    let relations =
        || [Key::DependsOn, Key::BlockedBy, Key::RelatedTo].into_iter().flat_map(|key| task.list(key));
    let column = |name: &str| {
        is(Some(board.column_of(task)), name)
            || board.find(name).is_some_and(|index| board.columns[index].id == board.column_of(task))
    };
    query.checked.is_none_or(|checked| checked == task.item.is_checked())
        && query.due_before.as_deref().is_none_or(|last| day(Key::Due).is_some_and(|due| due <= last))
        && query.done_since.as_deref().is_none_or(|first| {
            task.item.is_checked() && day(Key::Completed).is_some_and(|done| done >= first)
        })
        && query.text.as_deref().is_none_or(|part| {
            holds(Some(&task.item.text), part)
                || holds(task.get(Key::Notes), part)
                || is(task.get(Key::Ref), part)
        })
        && query.column.as_deref().is_none_or(column)
        && query.status.as_deref().is_none_or(|status| is(task.status().as_deref(), status))
        && query.priority.as_deref().is_none_or(|priority| is(task.get(Key::Priority), priority))
        && query.assignee.as_deref().is_none_or(|part| holds(task.get(Key::Assignee), part))
        && query.tags.iter().all(has_tag)
        && query.relates_to.as_deref().is_none_or(|wanted| relations().any(|own| is(Some(&own), wanted)))
}

pub fn find(graph: &Graph, access: &Access, query: &pb::TaskQuery) -> pb::TaskList {
    let board = Board::parse(&query.board);
    let from = graph
        .with_tasks
        .range::<str, _>((Bound::Included(&**(&query.after_path).max(&query.within)), Bound::Unbounded));
    let notes = from
        .take_while(|(path, _)| path.starts_with(&query.within))
        .filter(|(path, _)| is_within(path, &query.within) && access.can_read(path));
    let tasks = notes.flat_map(|(path, &id)| graph.file(id).tasks.iter().map(move |task| (path, task)));
    let found = tasks.filter(|(path, task)| {
        (***path != *query.after_path || task.item.line > query.after_line) && matches(task, query, &board)
    });
    let show = |(path, task): (&std::sync::Arc<str>, &Task)| pb::FoundTask {
        path: path.to_string(),
        json: serde_json::to_string(task).unwrap_or_default(),
    };
    pb::TaskList { tasks: found.take(query.limit as usize).map(show).collect() }
}
