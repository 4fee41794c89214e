//! OAuth: by hand on the wire, and through the official clients in a real browser.

mod clients;
mod in_a_browser;
mod sign_in;
mod tokens;

use crate::world::oauth::Flow;
use crate::world::*;

const BASE: &str = "https://notes.test";

/// The tenant `t` with two vaults and the user `writer`, behind a public URL, in each wiring.
fn with_issuer(variables: &[(&str, &str)], test: impl Fn(&Deployment, Flow)) {
    for wiring in and_replicated([Wiring::Http, Wiring::Cluster]) {
        let mut deployment = Deployment::new(BINARY, wiring, &[], &["--public-url", BASE]);
        variables.iter().for_each(|(name, value)| deployment.set_env(name, value));
        deployment.start();
        ["notes", "other"]
            .iter()
            .for_each(|vault| host(&deployment, "t", vault, &[("pub/a.md", "a"), ("own/b.md", "b")]));
        let flow = Flow::new(&deployment, "/t/t");
        flow.enrol("t", "writer", "--vault notes");
        test(&deployment, flow);
    }
}

#[track_caller]
fn assert_error(reply: HttpReply, status: u16, code: &str) {
    assert_eq!((reply.status, &reply.json()["error"]), (status, &json!(code)), "{}", reply.body);
}

#[track_caller]
fn assert_error_page(reply: HttpReply, cause: &str) {
    assert!(reply.status >= 400 && reply.header("location").is_none(), "{}", reply.body);
    assert_mentions(&reply.body, &["<h1>", cause]);
}

fn status_at(client: &Http, path: &str) -> u16 {
    client.send("POST", path, &[], &request("tools/list", json!({}))).status
}

#[track_caller]
fn assert_shut_out(client: &Http) {
    eventually("a token to be refused", || (status_at(client, "/mcp") == 401).then_some(()));
}
