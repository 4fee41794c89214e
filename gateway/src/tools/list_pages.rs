//! Lists notes.

use mdhive_markdown::slug;
use mdhive_proto::{Error, Result, Scope, VaultPath, pb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::registry::{About, Effect, Tool, Toolset};
use crate::reply;

/// List notes, newest first or by path.
#[derive(Deserialize, JsonSchema)]
pub struct ListPages {
    /// Only this folder and those under it.
    folder: Option<String>,
    sort: Option<Sort>,
    /// 100 unless given.
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<u32>,
    /// The `next_cursor` of the last page.
    cursor: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Sort {
    Modified,
    Path,
}

#[derive(Serialize, JsonSchema)]
pub struct Listing {
    pages: Vec<Listed>,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Listed {
    path: String,
    slug: String,
    title: String,
    block_count: u32,
    modified_at: String,
    #[serde(skip)]
    modified: i64,
}

impl Tool for ListPages {
    const ABOUT: About = About {
        name: "kb_list_pages",
        title: "List notes",
        toolset: Toolset::Core,
        needs: Scope::Read,
        effect: Effect::Reads,
    };
    type Output = Listing;

    async fn run(self, cx: &Context<'_>) -> Result<Listing> {
        let after: Option<(Sort, i64, String)> = reply::read_cursor(self.cursor.as_deref())?;
        let sort = self.sort.or(after.as_ref().map(|after| after.0)).unwrap_or(Sort::Modified);
        if after.as_ref().is_some_and(|after| after.0 != sort) {
            return Err(Error::invalid("`cursor` comes from a list with another `sort`")
                .hint("Keep `sort` the same, or start over."));
        }
        let limit = self.limit.unwrap_or(100);
        let request = pb::ListPagesRequest {
            vault: cx.vault.id,
            folder: VaultPath::folder(self.folder.as_deref().unwrap_or(""))?,
            by_path: sort == Sort::Path,
            after: after.map(|(_, modified, path)| pb::Page { path, modified, ..pb::Page::default() }),
            limit: limit + 1,
        };
        let found = cx.services.graph().list_pages(cx.request(request)).await?.into_inner().pages;
        let list = |pb::Page { path, title, blocks, modified }| Listed {
            slug: slug(&path).to_owned(),
            path,
            title,
            block_count: blocks,
            modified_at: reply::time(modified),
            modified,
        };
        let mut pages: Vec<Listed> = found.into_iter().map(list).collect();
        let truncated = reply::fit(&mut pages, limit as usize, reply::budget(self.limit));
        let next_cursor = pages
            .last()
            .filter(|_| truncated)
            .map(|last| reply::write_cursor(&(sort, last.modified, &last.path)));
        Ok(Listing { pages, truncated, next_cursor })
    }
}
