//! Counts over a whole vault: its tags, and the health of its links.

use mdhive_proto::{Result, Scope, VaultPath, pb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::registry::{About, Effect, Tool, Toolset};
use crate::reply;

/// Every linked note is a hub of some size, so only the first are worth a page.
const MAX_HUBS: usize = 20;

pub fn listing(
    cx: &Context,
    folder: Option<String>,
    limit: u32,
    cursor: Option<String>,
) -> Result<pb::Listing> {
    let folder = VaultPath::folder(folder.as_deref().unwrap_or(""))?;
    Ok(pb::Listing {
        vault: cx.vault.id,
        folder,
        limit,
        offset: reply::read_cursor(cursor.as_deref())?.unwrap_or(0),
    })
}

pub fn next_cursor(listing: &pb::Listing, shown: usize, total: u64) -> Option<String> {
    let next = u64::from(listing.offset) + shown as u64;
    (next < total).then(|| reply::write_cursor(&next))
}

/// List tags, commonest first.
#[derive(Deserialize, JsonSchema)]
pub struct ListTags {
    folder: Option<String>,
    /// 200 unless given.
    #[schemars(range(min = 1, max = 10000))]
    limit: Option<u32>,
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Tags {
    tags: Vec<Tag>,
    total: u64,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Tag {
    /// In its commonest spelling, without `#`.
    tag: String,
    /// The notes that have it. One nested under it is a tag of its own.
    count: u32,
}

impl Tool for ListTags {
    const ABOUT: About = About {
        name: "kb_list_tags",
        title: "List tags",
        toolset: Toolset::Context,
        needs: Scope::Read,
        effect: Effect::Reads,
    };
    type Output = Tags;

    async fn run(self, cx: &Context<'_>) -> Result<Tags> {
        let listing = listing(cx, self.folder, self.limit.unwrap_or(200), self.cursor)?;
        let pb::TagsReply { tags, total } =
            cx.services.graph().tags(cx.request(listing.clone())).await?.into_inner();
        let mut tags: Vec<Tag> =
            tags.into_iter().map(|pb::Count { name, count }| Tag { tag: name, count }).collect();
        reply::fit(&mut tags, usize::MAX, reply::budget(self.limit));
        let next_cursor = next_cursor(&listing, tags.len(), total);
        Ok(Tags { tags, total, truncated: next_cursor.is_some(), next_cursor })
    }
}

/// Report broken and ambiguous links, notes without links, and the most linked notes.
#[derive(Deserialize, JsonSchema)]
pub struct LinkReport {
    /// Only the notes in this folder.
    folder: Option<String>,
    /// Of each list; 50 unless given.
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<u32>,
    /// The `next_cursor` of the last page.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Report {
    /// Links to no file, by path and line. Headings and blocks are not checked.
    broken: Vec<Doubtful>,
    /// Links by a name that several files have.
    ambiguous: Vec<Doubtful>,
    /// The paths of notes that no link leads to, and that link to no other file.
    orphans: Vec<String>,
    /// On the first page, the 20 notes that most files link to.
    hubs: Vec<Hub>,
    broken_count: u64,
    ambiguous_count: u64,
    orphan_count: u64,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Doubtful {
    /// The file that holds the link.
    path: String,
    line: u32,
    target: String,
    /// The one that it leads to first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    candidates: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Hub {
    path: String,
    backlinks: u32,
}

impl Tool for LinkReport {
    const ABOUT: About = About {
        name: "kb_link_report",
        title: "Link health",
        toolset: Toolset::Upkeep,
        needs: Scope::Link,
        effect: Effect::Reads,
    };
    type Output = Report;

    async fn run(self, cx: &Context<'_>) -> Result<Report> {
        let listing = listing(cx, self.folder, self.limit.unwrap_or(50), self.cursor)?;
        let found = cx.services.graph().link_report(cx.request(listing.clone())).await?.into_inner();
        let show =
            |pb::DoubtfulLink { path, line, target, candidates }| Doubtful { path, line, target, candidates };
        let [mut broken, mut ambiguous] =
            [found.broken, found.ambiguous].map(|links| links.into_iter().map(show).collect::<Vec<_>>());
        let hubs = found.hubs.into_iter().take(if listing.offset == 0 { MAX_HUBS } else { 0 });
        let mut hubs: Vec<Hub> =
            hubs.map(|pb::Count { name, count }| Hub { path: name, backlinks: count }).collect();
        let (mut orphans, share) = (found.orphans, reply::budget(self.limit) / 4);
        reply::fit(&mut hubs, usize::MAX, share);
        // The lists share a cursor, so they are cut alike.
        let mut shown = listing.limit as usize;
        for links in [&mut broken, &mut ambiguous] {
            shown = if reply::fit(links, shown, share) { links.len() } else { shown };
        }
        shown = if reply::fit(&mut orphans, shown, share) { orphans.len() } else { shown };
        broken.truncate(shown);
        ambiguous.truncate(shown);
        let pb::LinkReportReply { broken_count, ambiguous_count, orphan_count, .. } = found;
        let next_cursor = next_cursor(&listing, shown, broken_count.max(ambiguous_count).max(orphan_count));
        Ok(Report {
            broken,
            ambiguous,
            orphans,
            hubs,
            broken_count,
            ambiguous_count,
            orphan_count,
            truncated: next_cursor.is_some(),
            next_cursor,
        })
    }
}
