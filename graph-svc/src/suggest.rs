//! Finds notes and tags by a name, or by part of one.

use std::cmp::Reverse;

use mdhive_markdown::{file_name, slug};
use mdhive_proto::{Access, Result, pb};
use mdhive_runtime::in_parallel;
use memchr::memmem::Finder;
use parking_lot::Mutex;

use crate::file::{File, loose, loosen};
use crate::graph::Graph;

const MAX_NAMESAKES: usize = 8;
/// Files that a thread takes at a time.
const SHARE: usize = 1024;

/// The notes that have `name` as an alias, a title, or their path but for spaces and hyphens.
pub fn named(graph: &Graph, access: &Access, name: &str) -> pb::Namesakes {
    let wanted = loose(slug(name));
    let is_it = |own: &str| loose(own) == wanted;
    let how = |file: &File| {
        let path = loose(slug(&file.path));
        let ways = [
            ("alias", file.aliases.iter().any(|alias| is_it(alias))),
            ("title", file.title.as_deref().is_some_and(is_it)),
            (
                "slug",
                path.strip_suffix(&wanted).is_some_and(|before| before.is_empty() || before.ends_with('/')),
            ),
        ];
        ways.into_iter().enumerate().find(|(_, (_, matches))| *matches).map(|(rank, (by, _))| (rank, by))
    };
    let mut candidates: Vec<_> =
        [&wanted, file_name(&wanted)].into_iter().flat_map(|name| graph.otherwise_named(name)).collect();
    candidates.sort_unstable();
    candidates.dedup();
    let readable =
        candidates.into_iter().map(|&id| graph.file(id)).filter(|file| access.can_read(&file.path));
    let mut found: Vec<_> =
        readable.filter_map(|file| Some((how(file)?, file.path.len(), &file.path))).collect();
    found.sort();
    let notes = found
        .into_iter()
        .take(MAX_NAMESAKES)
        .map(|((_, by), _, path)| pb::Namesake { path: path.to_string(), by: by.to_owned() });
    pb::Namesakes { notes: notes.collect() }
}

/// How well a name matches, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Whole,
    Start,
    WordStart,
    Inside,
    AllWords,
    InFolder,
    Typos(usize),
}

fn word_starts(name: &str) -> impl Iterator<Item = &str> {
    let after_breaks =
        name.match_indices(|c: char| !c.is_alphanumeric()).map(|(at, gap)| &name[at + gap.len()..]);
    std::iter::once(name).chain(after_breaks)
}

/// A [`loose`] query.
struct Typed<'a> {
    query: &'a str,
    finder: Finder<'a>,
    with_typos: bool,
    /// Pieces of the query with a character between them, of which the slips allowed leave at least one whole.
    parts: Vec<Finder<'a>>,
}

fn slips_allowed(length: usize) -> Option<usize> {
    match length {
        ..=3 => None,
        4..=8 => Some(1),
        9..=48 => Some(2),
        // Nobody types this much from memory, and comparing it costs its length squared.
        _ => None,
    }
}

fn parts(query: &str) -> Vec<Finder<'_>> {
    let starts: Vec<usize> = query.char_indices().map(|(at, _)| at).chain([query.len()]).collect();
    let count = slips_allowed(starts.len() - 1).map_or(0, |slips| slips + 1);
    let edge = |part: usize| part * starts.len() / count;
    (0..count).map(|part| Finder::new(&query[starts[edge(part)]..starts[edge(part + 1) - 1]])).collect()
}

impl Typed<'_> {
    fn is_in(&self, name: &str) -> bool {
        self.finder.find(name.as_bytes()).is_some()
    }

    fn has_a_part_in(&self, name: &str) -> bool {
        self.parts.iter().any(|part| part.find(name.as_bytes()).is_some())
    }

    /// `name` is [`loose`].
    fn fit(&self, name: &str) -> Option<Fit> {
        let query = self.query;
        match self.finder.find(name.as_bytes()) {
            Some(0) if name.len() == query.len() => Some(Fit::Whole),
            Some(0) => Some(Fit::Start),
            Some(_) if word_starts(name).any(|rest| rest.starts_with(query)) => Some(Fit::WordStart),
            Some(_) => Some(Fit::Inside),
            None if query.contains(' ') && query.split(' ').all(|word| name.contains(word)) => {
                Some(Fit::AllWords)
            }
            None if self.with_typos && self.has_a_part_in(name) => typos(name, query).map(Fit::Typos),
            None => None,
        }
    }
}

/// The fewest slips with which `query` starts a word of `name`, if they are few enough.
fn typos(name: &str, query: &str) -> Option<usize> {
    let length = query.chars().count();
    let allowed = slips_allowed(length)?;
    // Each slip can lose at most one of the query's characters. A set of them is kept as 64 bits, which errs towards yes.
    let may_fit = |text: &str, reach: usize| {
        let bit = |c: char| 1u64 << (u32::from(c) % 64);
        let present = text.chars().take(reach).fold(0, |set, c| set | bit(c));
        query.chars().filter(|&c| present & bit(c) == 0).count() <= allowed
    };
    let starts = word_starts(name)
        .filter(|rest| rest.len() + allowed >= length && may_fit(rest, length + 1))
        .flat_map(|rest| {
            (length - 1..=length + 1)
                .map(move |taken| rest.char_indices().nth(taken).map_or(rest, |(end, _)| &rest[..end]))
        });
    starts.map(|start| strsim::osa_distance(start, query)).min().filter(|&slips| slips <= allowed)
}

/// The best `limit` of what `rank` gives. Typos are looked for only until there are enough exact matches.
fn best<Item, Rank: Ord>(
    query: &str,
    limit: usize,
    items: impl Iterator<Item = Item>,
    mut rank: impl FnMut(&Typed, Item) -> Option<(Fit, Rank)>,
) -> Vec<(Fit, Rank)> {
    let mut typed = Typed { query, finder: Finder::new(query), with_typos: true, parts: parts(query) };
    let (mut found, mut exact) = (Vec::new(), 0);
    for item in items {
        let Some(ranked) = rank(&typed, item) else { continue };
        exact += usize::from(!matches!(ranked.0, Fit::Typos(_)));
        typed.with_typos = exact < limit;
        found.push(ranked);
    }
    first(limit, found)
}

fn first<T: Ord>(limit: usize, mut found: Vec<T>) -> Vec<T> {
    if found.len() > limit {
        found.select_nth_unstable(limit);
        found.truncate(limit);
    }
    found.sort_unstable();
    found
}

/// The length of the name that fits, its place among the aliases, and the note's path.
type NoteRank<'a> = (usize, Option<usize>, &'a str);

fn best_notes<'a>(
    query: &str,
    limit: usize,
    notes: impl Iterator<Item = &'a File>,
) -> Vec<(Fit, NoteRank<'a>)> {
    let [mut path, mut other] = [String::new(), String::new()];
    best(query, limit, notes, |typed, file| {
        let path = loosen(slug(&file.path), &mut path);
        let name = file_name(path);
        let own = typed.fit(name).map(|fit| (fit, name.len(), None));
        let aliases = file.aliases.iter().enumerate().map(|(index, alias)| (&**alias, Some(index)));
        let others = file.title.as_deref().map(|title| (title, None)).into_iter().chain(aliases);
        let fits = others
            .filter_map(|(name, alias)| Some((typed.fit(loosen(name, &mut other))?, name.len(), alias)));
        let in_folder = typed.is_in(path).then_some((Fit::InFolder, file.path.len(), None));
        fits.chain(own).chain(in_folder).min().map(|(fit, length, alias)| (fit, (length, alias, &*file.path)))
    })
}

pub fn notes(graph: &Graph, access: &Access, query: &str, limit: usize) -> Result<Vec<pb::Suggestion>> {
    let query = loose(slug(query));
    let starts = Mutex::new((0..graph.ids()).step_by(SHARE));
    let search = || {
        let shares = std::iter::from_fn(|| starts.lock().next());
        let notes = shares.flat_map(|start| graph.notes_among(start..graph.ids().min(start + SHARE), access));
        Ok(best_notes(&query, limit, notes))
    };
    let found = if graph.ids() > 2 * SHARE { first(limit, in_parallel(search)?.concat()) } else { search()? };
    let suggest = |(_, (_, alias, path)): (Fit, NoteRank)| {
        let file = graph.file(graph.find(path, access)?);
        let alias = alias.map(|index| file.aliases[index].to_string()).unwrap_or_default();
        Some(pb::Suggestion { key: path.to_owned(), title: file.shown_title(), alias })
    };
    Ok(found.into_iter().filter_map(suggest).collect())
}

pub fn tags(graph: &Graph, access: &Access, query: &str, limit: usize) -> Vec<pb::Suggestion> {
    let query = loose(query.trim_start_matches('#'));
    let tags = crate::listing::tag_counts(graph, access, "");
    best(&query, limit, tags.into_iter(), |typed, (tag, count)| {
        Some((typed.fit(&loose(tag))?, (Reverse(count), tag)))
    })
    .into_iter()
    .map(|(_, (_, tag))| pb::Suggestion { key: tag.to_owned(), ..pb::Suggestion::default() })
    .collect()
}
