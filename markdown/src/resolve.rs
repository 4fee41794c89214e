//! Which file a link means, by Obsidian's rule.
//!
//! Case is ignored and `.md` may be left out. In order: the path relative to the linking note (when
//! it starts with `./` or `../`), the path from the vault's root, then files whose path ends with
//! the link, those under the linking note's folder first and shorter paths before longer ones.
//!
//! Every candidate shares the link's [`name_key`], so an index by that key finds them all.

use crate::kind::{file_name, folder};
use crate::text::fold;

/// The last segment of a path or link target, folded and without `.md`.
pub fn name_key(path: &str) -> String {
    let mut key = fold(file_name(path));
    key.truncate(key.trim_end_matches(".md").len());
    key
}

/// A link's target, ready to be compared with files.
pub struct Target<'a> {
    written: &'a str,
    /// Folded, without leading `/`, and with `.` and `..` applied.
    path: String,
    /// Whether only the whole path can match.
    anchored: bool,
    /// The linking note's folder, folded.
    home: String,
}

impl<'a> Target<'a> {
    pub fn new(written: &'a str, from: &str) -> Self {
        let home = fold(folder(from));
        let folded = fold(written);
        let relative = folded.starts_with("./") || folded.starts_with("../");
        let anchored = relative || folded.starts_with('/');
        if !anchored && !folded.contains("./") {
            return Self { written, path: folded, anchored, home };
        }
        let start = if relative { home.as_str() } else { "" };
        let mut segments = Vec::new();
        for segment in start.split('/').chain(folded.split('/')) {
            match segment {
                "" | "." => {}
                ".." => drop(segments.pop()),
                _ => segments.push(segment),
            }
        }
        Self { written, path: segments.join("/"), anchored, home }
    }

    /// The files that the link could mean, best first. `path_of` gives each candidate's path.
    pub fn choose<'p, T>(
        &self,
        files: impl IntoIterator<Item = T>,
        path_of: impl Fn(&T) -> &'p str,
    ) -> Vec<T> {
        let mut ranked: Vec<_> =
            files.into_iter().filter_map(|file| Some((self.rank(path_of(&file))?, file))).collect();
        ranked.sort_by(|a, b| a.0.cmp(&b.0));
        ranked.into_iter().map(|(_, file)| file).collect()
    }

    fn rank<'p>(&self, path: &'p str) -> Option<impl Ord + use<'p>> {
        let folded = fold(path);
        let as_named = file_name(&self.path).contains('.').then(|| self.before(&folded)).flatten();
        let before = as_named.or_else(|| self.before(folded.strip_suffix(".md")?))?;
        let under_home = folded.strip_prefix(&self.home).is_some_and(|rest| rest.starts_with('/'));
        let place = match (before.is_empty(), under_home) {
            (true, _) => 0,
            (false, true) => 1,
            (false, false) => 2,
        };
        let other_case = !file_name(path).starts_with(file_name(self.written));
        Some((as_named.is_none(), place, path.chars().count(), other_case, path))
    }

    /// The folders that stand before the link's path in `path`, if it ends with that.
    fn before<'p>(&self, path: &'p str) -> Option<&'p str> {
        let before = path.strip_suffix(&self.path)?;
        (before.is_empty() || (!self.anchored && before.ends_with('/'))).then_some(before)
    }
}
