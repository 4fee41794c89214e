//! The three kinds of client, and where codes may go.

use std::process::Command;

use mdhive_gateway::admin::transfer::encode;

use super::*;
use crate::clients::{node, succeed};
use crate::world::oauth::CALLBACK;

#[test]
fn a_code_goes_only_to_a_registered_uri_at_an_allowed_origin() {
    with_issuer(&[], |deployment, mut flow| {
        let to = |flow: &Flow, uri: &str| flow.open(&[("redirect_uri", uri)]);
        let local = [("redirect_uri", "http://localhost:49321/back")];
        assert_eq!(flow.redeem(&flow.code("writer", &local), &local).status, 200);
        for uri in [
            "http://localhost:49321/else",
            "http://localhost:49321/else/../back",
            "http://localhost.example/back",
            "http://localhost@a.test/back",
            "https://localhost/back",
            "http://localhost/back?x",
            "",
        ] {
            assert_error_page(to(&flow, uri), "redirect_uri");
        }
        for uri in [
            "http://editor.example/back",
            "javascript:alert(1)",
            "microsoft-edge:http://a.test/back",
            "https://a.test/#x",
            "/back",
            "https://a.test/back?iss=https://other.test",
            "https://u:p@a.test/",
        ] {
            assert_error(
                flow.register(json!({"redirect_uris": [CALLBACK, uri]})),
                400,
                "invalid_redirect_uri",
            );
        }
        let foreign = flow.register(json!({"redirect_uris": ["http://bücher.test/"]}));
        assert_mentions(&foreign.json()["error_description"], &["'http://b?cher.test/'"]);
        assert_error(flow.register(json!([])), 400, "invalid_client_metadata");

        let uris = ["myeditor://auth/back", "https://editor.example/back", "http://127.0.0.1/back"];
        let registered = flow.register(json!({"redirect_uris": uris, "unknown": {"a": 1}}));
        assert_eq!((registered.status, &registered.json()["redirect_uris"]), (201, &json!(uris)));
        flow.client = registered.json()["client_id"].as_str().unwrap().to_owned();
        assert_error_page(to(&flow, "https://editor.example:8443/back"), "redirect_uri");
        assert_error_page(flow.open(&[("redirect_uri", uris[1]), ("code_challenge", "")]), "code_challenge");
        for (allowed, expected) in [
            ("https://Editor.example/", [403, 200, 200]),
            ("myeditor://auth", [200, 403, 200]),
            ("--any", [200; 3]),
        ] {
            deployment.admin(&format!("client allow --tenant t {allowed}"));
            assert_eq!(uris.map(|uri| to(&flow, uri).status), expected, "{allowed}");
        }
    });
}

#[test]
fn a_secret_goes_in_the_form_or_the_header_and_a_machine_acts_for_itself() {
    with_issuer(&[], |deployment, mut flow| {
        let add = |flags: &str| {
            let added = deployment.admin(&format!("client add --tenant t Tool {flags}"));
            ["client_id", "client_secret"].map(|field| added[field].as_str().unwrap().to_owned())
        };
        let secret;
        [flow.client, secret] = add("--confidential --redirect-uri http://127.0.0.1/back");
        let code = flow.code("writer", &[]);
        ["", "wrong"].iter().for_each(|wrong| {
            assert_error(flow.redeem(&code, &[("client_secret", wrong)]), 401, "invalid_client")
        });
        let tokens = flow.redeem(&code, &[("client_secret", &secret)]).json();
        assert_error(flow.refresh(&tokens, &[("client_id", "")]), 401, "invalid_client");
        let (basic, code) = (
            format!("Basic {}", encode(format!("{}:{secret}", flow.client).as_bytes())),
            flow.code("writer", &[]),
        );
        let form =
            [("grant_type", "authorization_code"), ("code", &code), ("code_verifier", oauth::VERIFIER)];
        assert_error(
            flow.post("token", &[("authorization", &basic)], &form, &[("client_secret", &secret)]),
            400,
            "invalid_request",
        );
        assert_eq!(flow.post("token", &[("authorization", &basic)], &form, &[("client_id", "")]).status, 200);
        let for_itself = |flow: &Flow, secret: &str, scope: &str| {
            flow.post(
                "token",
                &[],
                &[("grant_type", "client_credentials"), ("client_secret", secret), ("scope", scope)],
                &[],
            )
        };
        assert_error(for_itself(&flow, &secret, ""), 400, "unauthorized_client");

        let secret;
        [flow.client, secret] = add("--machine --scopes kb:read,kb:search --vault notes --read pub");
        assert_error(for_itself(&flow, &secret, "kb:write"), 400, "invalid_scope");
        assert_error_page(flow.open(&[]), "redirect_uri");
        let tokens = for_itself(&flow, &secret, "kb:read kb:write").json();
        assert!(tokens["scope"] == "kb:read" && tokens["refresh_token"].is_null(), "{tokens}");
        assert_eq!(flow.bearing(&tokens).listed(), ["pub/a.md"]);
        deployment.admin(&format!("client remove --tenant t {}", flow.client));
        assert_shut_out(&flow.bearing(&tokens));
    });
}

#[test]
fn a_flood_of_registrations_displaces_only_unused_clients() {
    let world = World::start(Wiring::Http, &[], &[]);
    let (used, unused) = (Flow::new(&world, ""), Flow::new(&world, ""));
    used.enrol("local", "writer", "--write /");
    let tokens = used.tokens("writer", &[]);
    (0..1000).for_each(|_| assert_eq!(used.register(json!({"redirect_uris": [CALLBACK]})).status, 201));
    assert_eq!(world.admin("client list")["clients"].as_array().unwrap().len(), 1000);
    assert_error_page(unused.open(&[]), "not registered");
    assert_eq!(used.refresh(&tokens, &[]).status, 200);
}

#[test]
#[cfg_attr(not(test_tools), ignore = "needs Node and openssl: use tests/run")]
fn a_metadata_document_is_fetched_within_limits_and_from_no_private_host_that_is_not_listed() {
    let (dir, port) = (tempfile::TempDir::new().unwrap(), free_port().to_string());
    succeed(Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/certificates")).arg(dir.path()));
    let mut server = Process::start(node("documents.mjs").arg(&port).arg(dir.path()));
    let host = server.address();
    let url = |name: &str| format!("https://{host}/{name}.json");
    let documents = [
        (
            "good",
            json!({"token_endpoint_auth_method": "private_key_jwt", "token_endpoint_auth_methods_supported": ["private_key_jwt", "none"]}),
        ),
        ("keyed", json!({"token_endpoint_auth_method": "private_key_jwt"})),
        ("listed", json!({"token_endpoint_auth_methods_supported": ["private_key_jwt"]})),
        ("borrowed", json!({"client_id": url("good")})),
        ("large", json!({"padding": "x".repeat(20_000)})),
    ];
    for (name, own) in documents {
        let mut document = json!({"client_id": url(name), "client_name": "Documented", "redirect_uris": ["http://127.0.0.1/back"]});
        document.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
        put(dir.path(), &format!("{name}.json"), document.to_string());
    }

    let unlisted = World::start(Wiring::Http, &[], &["--private-hosts", &host]);
    for id in [url("good"), format!("https://localhost:{port}/good.json")] {
        assert_error_page(Flow::new(&unlisted, "").open(&[("client_id", &id)]), "not a public HTTPS address");
    }
    assert!(!server.log().contains("asked for"));

    let authority = dir.path().join("ca.pem");
    with_issuer(
        &[("MDHIVE_PRIVATE_CLIENT_HOSTS", &host), ("MDHIVE_PRIVATE_CA", authority.to_str().unwrap())],
        |deployment, mut flow| {
            for (name, cause) in [
                ("keyed", "`none`"),
                ("listed", "`none`"),
                ("borrowed", "its own URL"),
                ("large", "larger than"),
                ("moved", "302"),
                ("x/../good", "dots"),
            ] {
                assert_error_page(flow.open(&[("client_id", &url(name))]), cause);
            }
            if deployment.wiring == Wiring::Http {
                assert_error_page(flow.open(&[("client_id", &url("silent"))]), "timeout");
            }
            flow.client = url("good");
            assert_error_page(flow.open(&[("redirect_uri", "http://127.0.0.1/else")]), "redirect_uri");
            assert_mentions(&flow.sign_in("writer", oauth::PASSWORD, &[]).body, &["Documented", &host]);
            assert_eq!(
                flow.bearing(&flow.refresh(&flow.tokens("writer", &[]), &[]).json()).read("pub/a.md")["content"],
                "a"
            );
        },
    );
}
