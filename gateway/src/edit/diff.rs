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
