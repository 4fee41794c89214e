//! Between roles: credentials, discovery, health and overload.

use std::path::Path;
use std::process::Command;

use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::world::*;

/// Writes `ca.pem`, and `cert.pem` and `key.pem` for 127.0.0.1.
pub fn make_certificates(dir: &Path) {
    assert!(
        Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/certificates"))
            .arg(dir)
            .status()
            .unwrap()
            .success()
    );
}

fn cluster() -> World {
    World::start(Wiring::Cluster, &[("a.md", "lantern")], &[])
}

#[test]
fn the_secret_is_rotated_one_process_at_a_time() {
    let mut world = cluster();
    let roll = |world: &mut World| {
        for role in Deployment::ROLES {
            world.start_role(role);
            assert_eq!(
                Http::new(world.address("gateway"), Some(Deployment::TOKEN)).search("lantern"),
                ["a.md"],
                "{role}"
            );
        }
    };
    world.set_env("MDHIVE_CLUSTER_SECRET", "new");
    world.set_env("MDHIVE_CLUSTER_SECRET_PREVIOUS", "the cluster's secret");
    roll(&mut world);
    world.env.remove("MDHIVE_CLUSTER_SECRET_PREVIOUS");
    roll(&mut world);
    world.env.clear();
    assert_mentions(
        &world.start_role("gateway-2").try_call("kb_list_pages", json!({})).unwrap_err(),
        &["MDHIVE_CLUSTER_SECRET"],
    );
}

#[test]
#[cfg_attr(not(test_tools), ignore = "needs openssl: use tests/run")]
fn with_mutual_tls_a_peer_needs_a_certificate_from_the_cluster_s_authority() {
    let mut world = World::prepare(Wiring::Cluster, &[("a.md", "lantern")], &[]);
    ["own", "other"].into_iter().for_each(|dir| make_certificates(&world.home().join(dir)));
    let identity = |world: &mut World, dir: &str| {
        [("CERT", "cert"), ("KEY", "key")].into_iter().for_each(|(name, file)| {
            world.set_env(&format!("MDHIVE_TLS_{name}"), &format!("{dir}/{file}.pem"))
        });
    };
    world.set_env("MDHIVE_TLS_CA", "own/ca.pem");
    identity(&mut world, "own");
    world.start();
    assert_eq!(world.search("lantern"), ["a.md"]);
    identity(&mut world, "other");
    world.start_role("gateway-2").refused("External", "kb_list_pages", json!({}));
    world.env.clear();
    world.start_role("gateway-2").refused("External", "kb_list_pages", json!({}));
}

#[test]
fn a_replica_is_found_by_name_and_a_dead_address_is_passed_over() {
    let world = cluster();
    let mut command = world.command();
    command.args(["gateway", "--bind", "127.0.0.1:0"]);
    for role in ["store", "search", "graph", "auth"] {
        command.args([
            format!("--{role}"),
            format!(
                "{},{}",
                world.address(&format!("{role}-2")),
                world.address(role).replace("127.0.0.1", "localhost")
            ),
        ]);
    }
    let mut gateway = Process::start(&mut command);
    let client = Http::new(&gateway.address(), Some(Deployment::TOKEN));
    for number in 0..6 {
        client.write("b.md", &format!("n{number}"));
        assert_eq!(client.search(&format!("n{number}")), ["b.md"]);
    }
}

#[test]
fn reads_and_writes_need_neither_index_and_an_overloaded_service_says_to_retry() {
    let mut world = cluster();
    world.processes.remove("graph");
    world.set_env("MDHIVE_MAX_CALLS", "0");
    world.start_role("search");
    assert_eq!(world.write("b.md", "[[a]] [[gone]]")["links"][0]["path"], "a.md");
    world.call("kb_add_tag", json!({"path": "b.md", "tag": "x"}));
    assert_mentions(&world.refused("External", "kb_list_pages", json!({})), &["graph"]);
    assert_eq!(
        world.refused("External", "kb_search", json!({"query": "x"}))["data"]["retry_after_seconds"],
        1
    );
    assert_eq!(world.http().send("GET", "/ready", &[], "").status, 200);
    world.processes.remove("store");
    assert_eq!(world.http().send("GET", "/ready", &[], "").status, 503);
}

#[tokio::test]
async fn each_service_has_grpc_health_and_reflection() {
    use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
    use tonic_reflection::pb::v1::{ServerReflectionRequest, server_reflection_request::MessageRequest};
    let world = cluster();
    for name in ["Store", "Auth", "Search", "Graph"] {
        let channel = tonic::transport::Endpoint::from_shared(format!(
            "http://{}",
            world.address(&name.to_lowercase())
        ))
        .unwrap()
        .connect_lazy();
        let health = HealthClient::new(channel.clone()).check(HealthCheckRequest::default()).await.unwrap();
        assert_eq!(health.get_ref().status().as_str_name(), "SERVING");
        let question = ServerReflectionRequest {
            message_request: Some(MessageRequest::ListServices(String::new())),
            ..Default::default()
        };
        let mut answers = ServerReflectionClient::new(channel)
            .server_reflection_info(tonic::codegen::tokio_stream::iter([question]))
            .await
            .unwrap()
            .into_inner();
        assert_mentions(&format!("{:?}", answers.message().await.unwrap()), &[&format!("mdhive.v1.{name}")]);
    }
}
