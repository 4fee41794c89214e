//! The `Search` gRPC service.

use std::sync::Arc;
use std::time::Instant;

use mdhive_markdown::FileKind;
use mdhive_proto::pb::find_request::Wanted;
use mdhive_proto::{Error, limits, pb};
use mdhive_runtime::follow::Follower;
use mdhive_runtime::{Reply, answer, blocking, blocking_if};
use tonic::Request;

use crate::index::{TextIndex, View};
use crate::query::parse::{Node, Query, parse};
use crate::{context, grep, mentions, passages, query};

/// Notes times bytes of query, below which a search is over sooner than a thread wakes.
const LIGHT_WORK: usize = 3_000_000;
const LIGHT_HITS: u32 = 50;

pub struct Search(pub Arc<Follower<TextIndex>>);

#[tonic::async_trait]
impl pb::search_server::Search for Search {
    async fn find(&self, request: Request<pb::FindRequest>) -> Reply<pb::FindReply> {
        answer(request, async |call, request| {
            let Some(wanted @ (Wanted::Query(text) | Wanted::Tag(text))) = &request.wanted else {
                return Err(Error::invalid("there is nothing to search for"));
            };
            limits::check_query(text)?;
            let query = match wanted {
                Wanted::Query(_) => parse(text),
                Wanted::Tag(_) => Query { root: Node::tag(text), as_names: Vec::new() },
            };
            let (index, access) = self.0.current(&call, request.vault).await?;
            let snapshot = index.snapshot();
            let cost = text.len() * if text.contains(['*', ':', '"']) { 20 } else { 1 };
            blocking_if(snapshot.len() * cost > LIGHT_WORK || request.limit > LIGHT_HITS, || {
                let view = View::new(&snapshot, &access);
                let ranking = query::rank(&view, &query, request.offset as usize + request.limit as usize)?;
                let page = ranking.best.get(request.offset as usize..).unwrap_or_default();
                Ok(pb::FindReply {
                    hits: passages::hits(&view, page, &ranking.sought, &request)?,
                    total: ranking.total as u64,
                })
            })
        })
        .await
    }

    async fn context(&self, request: Request<pb::ContextRequest>) -> Reply<pb::FindReply> {
        answer(request, async |call, request| {
            limits::check_query(&request.query)?;
            let (index, access) = self.0.current(&call, request.vault).await?;
            let snapshot = index.snapshot();
            let hits =
                blocking(|| context::find(&View::new(&snapshot, &access), parse(&request.query), &request))?;
            Ok(pb::FindReply { hits, total: 0 })
        })
        .await
    }

    async fn grep(&self, request: Request<pb::GrepRequest>) -> Reply<pb::MentionsReply> {
        answer(request, async |call, request| {
            limits::check_query(&request.pattern)?;
            let (index, access) = self.0.current(&call, request.vault).await?;
            let (snapshot, deadline) = (index.snapshot(), Instant::now() + call.patience());
            let mentions = blocking(|| {
                grep::find(&View::new(&snapshot, &access), &grep::Pattern::new(&request)?, &request, deadline)
            })?;
            Ok(pb::MentionsReply { mentions })
        })
        .await
    }

    async fn mentions(&self, request: Request<pb::MentionsRequest>) -> Reply<pb::MentionsReply> {
        answer(request, async |call, request| {
            let (index, access) = self.0.current(&call, request.vault).await?;
            let snapshot = index.snapshot();
            let cost: usize = request.names.iter().map(String::len).sum();
            let heavy = snapshot.len() * cost > LIGHT_WORK || request.limit > 2 * LIGHT_HITS;
            let mentions = blocking_if(heavy, || mentions::find(&View::new(&snapshot, &access), &request))?;
            Ok(pb::MentionsReply { mentions })
        })
        .await
    }

    async fn state(&self, request: Request<pb::VaultRef>) -> Reply<pb::IndexState> {
        answer(request, async |call, request| {
            let (index, access) = self.0.current(&call, request.vault).await?;
            let snapshot = index.snapshot();
            let view = View::new(&snapshot, &access);
            let pages =
                view.rows().filter(|(_, row)| FileKind::of(&row.path) == FileKind::Markdown).count() as u64;
            Ok(pb::IndexState { pages, blocks: 0, indexed_at: snapshot.indexed_at })
        })
        .await
    }

    async fn rebuild(&self, request: Request<pb::VaultRef>) -> Reply<pb::Empty> {
        answer(request, async |call, request| {
            self.0.rebuild(&call, request.vault).await.map(|()| pb::Empty {})
        })
        .await
    }
}
