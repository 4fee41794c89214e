//! Finds notes and tags by a name, or by part of one.

use std::cmp::Reverse;

use mdhive_markdown::{file_name, slug, stem};
use mdhive_proto::{Access, pb};

use crate::file::{File, loose};
use crate::graph::Graph;

const MAX_NAMESAKES: usize = 8;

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

/// Both are [`loose`].
fn fit(name: &str, query: &str, forgive: bool) -> Option<Fit> {
    match name.find(query) {
        Some(0) if name.len() == query.len() => Some(Fit::Whole),
        Some(0) => Some(Fit::Start),
        Some(_) if word_starts(name).any(|rest| rest.starts_with(query)) => Some(Fit::WordStart),
        Some(_) => Some(Fit::Inside),
        None if query.contains(' ') && query.split(' ').all(|word| name.contains(word)) => {
            Some(Fit::AllWords)
        }
        None if forgive => typos(name, query).map(Fit::Typos),
        None => None,
    }
}

/// The fewest slips with which `query` starts a word of `name`, if they are few enough.
fn typos(name: &str, query: &str) -> Option<usize> {
    let length = query.chars().count();
    let allowed = match length {
        ..=3 => return None,
        4..=8 => 1,
        9..=48 => 2,
        // Nobody types this much from memory, and comparing it costs its length squared.
        _ => return None,
    };
    // Each slip can lose at most one of the query's characters.
    if query.chars().filter(|&c| !name.contains(c)).count() > allowed {
        return None;
    }
    let starts = word_starts(name).filter(|rest| rest.len() + allowed >= length).flat_map(|rest| {
        (length - 1..=length + 1)
            .map(move |taken| rest.char_indices().nth(taken).map_or(rest, |(end, _)| &rest[..end]))
    });
    starts.map(|start| strsim::osa_distance(start, query)).min().filter(|&slips| slips <= allowed)
}

/// The best `limit` of what `find` gives, forgiving typos only if exact matches are too few.
fn best<T: Ord>(limit: usize, find: impl Fn(bool) -> Vec<T>) -> Vec<T> {
    let mut found = Some(find(false)).filter(|exact| exact.len() >= limit).unwrap_or_else(|| find(true));
    found.sort_unstable();
    found.truncate(limit);
    found
}

pub fn notes(graph: &Graph, access: &Access, query: &str, limit: usize) -> Vec<pb::Suggestion> {
    let query = loose(slug(query));
    let rank = |file: &'_ File, forgive| {
        let names = [stem(&file.path)].into_iter().chain(file.title.as_deref()).map(|name| (name, None));
        let aliases = file.aliases.iter().enumerate().map(|(index, alias)| (&**alias, Some(index)));
        let fits = names
            .chain(aliases)
            .filter_map(|(name, alias)| Some((fit(&loose(name), &query, forgive)?, name.len(), alias)));
        fits.chain(loose(slug(&file.path)).contains(&query).then_some((Fit::InFolder, file.path.len(), None)))
            .min()
    };
    let found = best(limit, |forgive| {
        graph.notes(access).filter_map(|file| Some((rank(file, forgive)?, &*file.path))).collect()
    });
    let suggest = |((_, _, alias), path): ((Fit, usize, Option<usize>), &str)| {
        let file = graph.file(graph.find(path, access)?);
        let alias = alias.map(|index| file.aliases[index].to_string()).unwrap_or_default();
        Some(pb::Suggestion { key: path.to_owned(), title: file.shown_title(), alias })
    };
    found.into_iter().filter_map(suggest).collect()
}

pub fn tags(graph: &Graph, access: &Access, query: &str, limit: usize) -> Vec<pb::Suggestion> {
    let query = loose(query.trim_start_matches('#'));
    let tags = crate::listing::tag_counts(graph, access, "");
    let ranked = |forgive| {
        tags.iter()
            .filter_map(|&(tag, count)| Some((fit(&loose(tag), &query, forgive)?, Reverse(count), tag)))
            .collect()
    };
    best(limit, ranked)
        .into_iter()
        .map(|(_, _, tag)| pb::Suggestion { key: tag.to_owned(), ..pb::Suggestion::default() })
        .collect()
}
