//! The clients of the four services. Only start-up knows whether they are local or remote.

use mdhive_proto::pb::auth_client::AuthClient;
use mdhive_proto::pb::graph_client::GraphClient;
use mdhive_proto::pb::search_client::SearchClient;
use mdhive_proto::pb::store_client::StoreClient;
use mdhive_runtime::{Channel, sized};

#[derive(Clone)]
pub struct Services {
    pub store: Channel,
    pub search: Channel,
    pub graph: Channel,
    pub auth: Channel,
}

impl Services {
    pub(crate) fn store(&self) -> StoreClient<Channel> {
        sized!(StoreClient::new(self.store.clone()))
    }

    pub(crate) fn search(&self) -> SearchClient<Channel> {
        sized!(SearchClient::new(self.search.clone()))
    }

    pub(crate) fn graph(&self) -> GraphClient<Channel> {
        sized!(GraphClient::new(self.graph.clone()))
    }

    pub(crate) fn auth(&self) -> AuthClient<Channel> {
        sized!(AuthClient::new(self.auth.clone()))
    }
}
