//! Unified diffs.

use std::time::Duration;

use bytes::Bytes;
use mdhive_markdown::decode;

/// Past this the diff is still right, only not the shortest.
const PATIENCE: Duration = Duration::from_millis(500);

/// `None` is no file. The result is empty when nothing differs.
pub fn unified(path: &str, before: Option<&Bytes>, after: Option<&Bytes>) -> String {
    if before == after {
        return String::new();
    }
    let name =
        |side: &str, body: Option<&Bytes>| body.map_or("/dev/null".to_owned(), |_| format!("{side}/{path}"));
    let [old, new] = [before, after].map(|body| decode(body.map_or(&[], |body| &body[..])).text);
    let diff = similar::TextDiff::configure().timeout(PATIENCE).diff_lines(&*old, &*new);
    format!("--- {}\n+++ {}\n{}", name("a", before), name("b", after), diff.unified_diff())
}

/// `current` with the change from `after` back to `before`. `None` if later edits touched the same lines.
pub fn undo(before: &str, after: &str, current: &str) -> Option<String> {
    let base: Vec<&str> = after.split_inclusive('\n').collect();
    let mut hunks = Vec::new();
    for side in [before, current] {
        let lines: Vec<&str> = side.split_inclusive('\n').collect();
        let diff = similar::TextDiff::configure().timeout(PATIENCE).diff_slices(&base, &lines);
        let changed = diff.ops().iter().filter(|op| op.tag() != similar::DiffTag::Equal);
        hunks.extend(
            changed.map(|op| (op.old_range().start, op.old_range().end, lines[op.new_range()].concat())),
        );
    }
    hunks.sort_by_key(|&(start, end, _)| (start, end));
    hunks.dedup();
    let (mut merged, mut done) = (String::new(), 0);
    for (start, end, text) in hunks {
        merged += &base.get(done..start)?.concat();
        // A last line without its end must not be joined to the next.
        if !text.is_empty() && !merged.is_empty() && !merged.ends_with('\n') {
            return None;
        }
        merged += &text;
        done = end;
    }
    Some(merged + &base[done..].concat())
}
