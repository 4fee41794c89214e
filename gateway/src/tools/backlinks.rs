//! What links to a note, and what mentions it without a link.

use mdhive_markdown::{FileKind, stem};
use mdhive_proto::{Result, Scope, VaultPath, pb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::handle::block_id;
use crate::registry::{About, Effect, Tool, Toolset};
use crate::{paths, reply};

/// Find the lines that link to a note, then those that name it or an alias without a link.
#[derive(Deserialize, JsonSchema)]
pub struct Backlinks {
    /// A note or attachment. It need not exist.
    path: String,
    /// True unless given.
    include_unlinked: Option<bool>,
    /// 50 unless given.
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<u32>,
    /// The `next_cursor` of the last page.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Found {
    path: String,
    exists: bool,
    /// One for each line: linked ones first, each kind by path and line.
    backlinks: Vec<Backlink>,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Backlink {
    source_id: String,
    /// A path.
    source_page: String,
    line: u32,
    context: String,
    is_linked: bool,
}

impl Backlink {
    fn new(path: String, line: u32, context: String, is_linked: bool) -> Self {
        Self { source_id: block_id(&path, line), source_page: path, line, context, is_linked }
    }
}

impl Tool for Backlinks {
    const ABOUT: About = About {
        name: "kb_backlinks",
        title: "Backlinks",
        toolset: Toolset::Core,
        needs: Scope::Read,
        effect: Effect::Reads,
    };
    type Output = Found;

    async fn run(mut self, cx: &Context<'_>) -> Result<Found> {
        self.path = crate::daily::find(cx, &self.path).await?.map_or(self.path, |day| day.path);
        let (among_linked, after_path, after_line) =
            reply::read_cursor(self.cursor.as_deref())?.unwrap_or((true, String::new(), 0));
        let (vault, limit) = (cx.vault.id, self.limit.unwrap_or(50));
        let attachment = Some(VaultPath::new(&self.path)?).filter(|path| !FileKind::of(path).is_text());
        let request = pb::BacklinksRequest {
            vault,
            paths: attachment.into_iter().chain([paths::note_path(&self.path)?]).map(String::from).collect(),
            after_path: after_path.clone(),
            after_line,
            limit: if among_linked { limit + 1 } else { 0 },
        };
        let pb::BacklinksReply { path, exists, aliases, backlinks: linked } =
            cx.services.graph().backlinks(cx.request(request)).await?.into_inner();

        let mut backlinks = Vec::new();
        if !linked.is_empty() {
            let spots =
                linked.iter().map(|link| pb::Spot { revision: link.revision, offset: link.offset }).collect();
            let contexts = cx
                .services
                .store()
                .excerpts(cx.request(pb::ExcerptsRequest { vault, spots }))
                .await?
                .into_inner()
                .excerpts;
            backlinks.extend(
                linked
                    .into_iter()
                    .zip(contexts)
                    .map(|(link, context)| Backlink::new(link.path, link.line, context, true)),
            );
        }
        let room = limit + 1 - backlinks.len() as u32;
        if room > 0 && self.include_unlinked != Some(false) {
            let (after_path, after_line) =
                if among_linked { Default::default() } else { (after_path, after_line) };
            let names = [stem(&path).to_owned()].into_iter().chain(aliases).collect();
            let request = pb::MentionsRequest {
                vault,
                names,
                except: path.clone(),
                after_path,
                after_line,
                limit: room,
            };
            let mentions = cx.services.search().mentions(cx.request(request)).await?.into_inner().mentions;
            backlinks.extend(
                mentions
                    .into_iter()
                    .map(|mention| Backlink::new(mention.path, mention.line, mention.context, false)),
            );
        }
        let truncated = reply::fit(&mut backlinks, limit as usize, reply::budget(self.limit));
        let last = backlinks.last().filter(|_| truncated);
        let next_cursor =
            last.map(|last| reply::write_cursor(&(last.is_linked, &last.source_page, last.line)));
        Ok(Found { path, exists, backlinks, truncated, next_cursor })
    }
}
