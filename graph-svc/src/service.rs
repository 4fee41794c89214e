//! The `Graph` gRPC service.

use std::sync::Arc;

use mdhive_proto::{Access, Result, limits, pb};
use mdhive_runtime::follow::Follower;
use mdhive_runtime::{Call, Reply, answer, blocking_if};
use tonic::Request;

use crate::index::{GraphIndex, State};
use crate::{links, listing, query, report, suggest, tasks};

/// Visiting more files than this leaves the async worker.
const FEW_FILES: usize = 2000;

pub struct Service(pub Arc<Follower<GraphIndex>>);

impl Service {
    /// Runs a query that visits up to `visits` files.
    async fn ask<T>(
        &self,
        call: &Call,
        vault: i64,
        visits: usize,
        query: impl FnOnce(&State, &Access) -> Result<T>,
    ) -> Result<T> {
        run(self.0.current(call, vault).await?, visits, query)
    }
}

fn run<T>(
    (index, access): (Arc<GraphIndex>, Access),
    visits: usize,
    query: impl FnOnce(&State, &Access) -> Result<T>,
) -> Result<T> {
    let state = index.read();
    blocking_if(visits.min(state.graph.by_path.len()) > FEW_FILES, || query(&state, &access))
}

#[tonic::async_trait]
impl pb::graph_server::Graph for Service {
    async fn list_pages(&self, request: Request<pb::ListPagesRequest>) -> Reply<pb::PageList> {
        answer(request, async |call, request| {
            let list = |state: &State, access: &Access| {
                Ok(pb::PageList { pages: listing::pages(&state.graph, access, &request) })
            };
            self.ask(&call, request.vault, request.limit as usize, list).await
        })
        .await
    }

    async fn backlinks(&self, request: Request<pb::BacklinksRequest>) -> Reply<pb::BacklinksReply> {
        answer(request, async |call, request| {
            let find = |state: &State, access: &Access| Ok(links::backlinks(&state.graph, access, &request));
            self.ask(&call, request.vault, request.limit as usize, find).await
        })
        .await
    }

    async fn neighbours(&self, request: Request<pb::NeighboursRequest>) -> Reply<pb::NeighboursReply> {
        answer(request, async |call, request| {
            let visits = request.offset as usize + request.limit as usize;
            self.ask(&call, request.vault, visits, |state, access| {
                links::neighbours(&state.graph, access, &request)
            })
            .await
        })
        .await
    }

    async fn named(&self, request: Request<pb::NamedRequest>) -> Reply<pb::NamedReply> {
        answer(request, async |call, request| {
            let find = |state: &State, access: &Access| {
                Ok(pb::NamedReply {
                    names: request
                        .names
                        .iter()
                        .map(|name| suggest::named(&state.graph, access, name))
                        .collect(),
                })
            };
            if !request.unless_busy {
                return self.ask(&call, request.vault, request.names.len(), find).await;
            }
            let current = self.0.current_if_near(&call, request.vault).await?;
            current.map_or(Ok(Default::default()), |current| run(current, request.names.len(), find))
        })
        .await
    }

    async fn suggest(&self, request: Request<pb::SuggestRequest>) -> Reply<pb::SuggestReply> {
        answer(request, async |call, request| {
            limits::check_query(&request.query)?;
            let (query, limit) = (&request.query, request.limit as usize);
            let suggest = |state: &State, access: &Access| {
                Ok(pb::SuggestReply {
                    suggestions: match request.tags {
                        true => suggest::tags(&state.graph, access, query, limit),
                        false => suggest::notes(&state.graph, access, query, limit)?,
                    },
                })
            };
            self.ask(&call, request.vault, usize::MAX, suggest).await
        })
        .await
    }

    async fn affected(&self, request: Request<pb::AffectedRequest>) -> Reply<pb::AffectedReply> {
        answer(request, async |call, request| {
            let find = |state: &State, access: &Access| {
                Ok(pb::AffectedReply {
                    head: state.position.change,
                    ..crate::affected::find(&state.graph, access, &request)
                })
            };
            self.ask(
                &call,
                request.vault,
                if request.tag.is_empty() { request.named.len() } else { usize::MAX },
                find,
            )
            .await
        })
        .await
    }

    async fn query(&self, request: Request<pb::QueryRequest>) -> Reply<pb::QueryReply> {
        answer(request, async |call, request| {
            let vault = request.listing.as_ref().map_or(0, |listing| listing.vault);
            self.ask(&call, vault, usize::MAX, |state, access| query::run(&state.graph, access, &request))
                .await
        })
        .await
    }

    async fn tags(&self, request: Request<pb::Listing>) -> Reply<pb::TagsReply> {
        answer(request, async |call, request| {
            self.ask(&call, request.vault, usize::MAX, |state, access| {
                Ok(listing::tags(&state.graph, access, &request))
            })
            .await
        })
        .await
    }

    async fn link_report(&self, request: Request<pb::Listing>) -> Reply<pb::LinkReportReply> {
        answer(request, async |call, request| {
            self.ask(&call, request.vault, usize::MAX, |state, access| {
                Ok(report::links(&state.graph, access, &request))
            })
            .await
        })
        .await
    }

    async fn tasks(&self, request: Request<pb::TaskQuery>) -> Reply<pb::TaskList> {
        answer(request, async |call, query| {
            let (index, access) = self.0.current(&call, query.vault).await?;
            let graph = &index.read().graph;
            Ok(blocking_if(graph.with_tasks.len() > FEW_FILES, || tasks::find(graph, &access, &query)))
        })
        .await
    }

    async fn state(&self, request: Request<pb::VaultRef>) -> Reply<pb::IndexState> {
        answer(request, async |call, request| {
            let count = |state: &State, access: &Access| {
                let (pages, blocks) = state
                    .graph
                    .notes(access)
                    .fold((0, 0), |sum, note| (sum.0 + 1, sum.1 + u64::from(note.blocks)));
                Ok(pb::IndexState { pages, blocks, indexed_at: state.indexed_at, embedding: None })
            };
            self.ask(&call, request.vault, usize::MAX, count).await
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
