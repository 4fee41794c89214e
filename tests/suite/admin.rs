//! Tenants, users, tokens, quotas and the audit log.

use crate::world::*;

fn status(client: &Http) -> u16 {
    client.post(&tool_call("kb_vault_info", json!({}))).status
}

#[test]
fn revoking_disabling_and_suspending_reach_every_gateway() {
    hosted(&[], |deployment| {
        host(deployment, "acme", "notes", &[("a.md", "a")]);
        let second = deployment.start_role("gateway-2");
        deployment.admin("user add --tenant acme editor --write /");
        let steps = ["token revoke TOKEN", "user disable --tenant acme editor", "tenant suspend acme"];
        for (step, undo) in steps.into_iter().zip([
            None,
            Some("user enable --tenant acme editor"),
            Some("tenant resume acme"),
        ]) {
            let first = deployment.client("--tenant acme --user editor");
            let token = first.token.clone().unwrap();
            let clients = [first, second.with_token(&token)];
            assert_eq!(clients.each_ref().map(status), [200; 2]);
            deployment.admin(&step.replace("TOKEN", &token));
            // The promise is two seconds, and a gateway's cache ages by the clock whatever the load.
            std::thread::sleep(std::time::Duration::from_millis(1100));
            assert_eq!(clients.each_ref().map(status), [401; 2], "{step}");
            undo.inspect(|undo| drop(deployment.admin(undo)));
            assert_eq!(status(&clients[0]) == 200, undo.is_some());
        }
        assert_eq!(status(&deployment.client("--tenant acme --expires 2001-01-01")), 401);
        let refused =
            || deployment.admin("audit --tenant acme").to_string().contains("Unauthorized").then_some(());
        eventually("the refusals in the tenant's own audit log", refused);
        let tokens = &deployment.admin("token list --tenant acme")["tokens"];
        assert_eq!(texts(tokens, "state"), ["revoked", "active", "active", "expired"]);
        assert!(tokens[0]["last_used"].is_string() && tokens[3]["last_used"].is_null());
    });
}

#[test]
fn a_gateway_cut_off_from_auth_goes_on_briefly_and_then_refuses() {
    let mut deployment = Deployment::new(BINARY, Wiring::Cluster, &[], &[]).started();
    assert_eq!(status(deployment.http()), 200);
    deployment.processes.remove("auth");
    assert_eq!(status(deployment.http()), 200);
    eventually("a refusal", || (status(deployment.http()) == 503).then_some(()));
    deployment.start_role("auth");
    eventually("service again", || (status(deployment.http()) == 200).then_some(()));
}

#[test]
fn a_token_never_exceeds_its_user_s_present_grant() {
    hosted(&[], |deployment| {
        ["work", "home"].into_iter().for_each(|vault| {
            host(deployment, "acme", vault, &[("x/a.md", ""), ("x/y/b.md", ""), ("z/c.md", "")])
        });
        let everything = deployment.client("--tenant acme");
        assert_mentions(&everything.refused("InvalidArgs", "kb_list_pages", json!({})), &["home", "work"]);
        assert_eq!(everything.call("kb_vault_info", json!({}))["vaults"], json!(["home", "work"]));

        deployment.admin("user add --tenant acme editor");
        deployment.client("--tenant acme --user editor").refused("NotFound", "kb_list_pages", json!({}));
        deployment.admin("user grant --tenant acme editor --vault work --read z --write x/y");
        let client = deployment.client("--tenant acme --user editor --write x");
        assert_eq!(client.listed(), ["x/y/b.md"]);
        client.write("x/y/new.md", "");
        client.refused("ScopesDenied", "kb_write_page", json!({"path": "x/a.md", "content": ""}));
        client.refused("NotFound", "kb_list_pages", json!({"vault": "home"}));
        deployment.admin("user grant --tenant acme editor --vault work --read x");
        eventually("the new grant", || (client.listed().len() == 3).then_some(()));
        client.refused("ScopesDenied", "kb_delete_page", json!({"path": "x/y/new.md"}));

        deployment.admin("user grant --tenant acme editor");
        let narrowed =
            deployment.run(&["user", "grant", "--tenant", "acme", "editor", "--vault", "home", "--none"]);
        assert_mentions(&String::from_utf8_lossy(&narrowed.stderr), &["all vaults"]);

        let bound = deployment.client("--tenant acme --vault home");
        deployment.admin("vault delete --tenant acme home");
        host(deployment, "acme", "home", &[("new.md", "")]);
        bound.refused("NotFound", "kb_list_pages", json!({"vault": "home"}));
    });
}

#[test]
fn an_administrator_never_crosses_a_tenant() {
    hosted(&[], |deployment| {
        ["one", "two"].into_iter().for_each(|tenant| host(deployment, tenant, "notes", &[("a.md", "a")]));
        let victim = deployment.admin("token create --tenant two");
        let (administrator, narrow) = (
            deployment.client("--tenant one --scopes kb:admin"),
            deployment.client("--tenant one --scopes kb:admin --read x"),
        );
        let plain = deployment.client("--tenant one --scopes kb:search");
        let api =
            Http::new(deployment.address("gateway"), None).send("GET", "/admin/openapi.json", &[], "").json();
        for (path, operation) in api["paths"].as_object().unwrap() {
            let (command, schema) = (
                path.trim_start_matches("/admin/"),
                &operation["post"]["requestBody"]["content"]["application/json"]["schema"],
            );
            let arguments = |tenant: &str| {
                let all = json!({"tenant": tenant, "name": if command.starts_with("tenant") { tenant } else { "notes" }, "id": victim["id"], "files": [], "path": "a.md", "to": "1", "issuer": "https://id.test", "client_id": "x"});
                Value::Object(
                    all.as_object()
                        .unwrap()
                        .clone()
                        .into_iter()
                        .filter(|(name, _)| schema["properties"].get(name).is_some())
                        .collect(),
                )
            };
            let crossing = administrator.admin(command, arguments("two"));
            assert!(
                crossing.status == 403 || (command == "tenant/list" && !crossing.body.contains("two")),
                "{command}: {}",
                crossing.body
            );
            for client in [&narrow, &plain] {
                assert_eq!(client.admin(command, arguments("one")).status, 403, "{command}");
            }
        }
        assert_eq!(administrator.admin("tenant/set", json!({"name": "one", "max_bytes": 0})).status, 403);
        assert_eq!(administrator.admin("token/revoke", json!({"id": victim["id"]})).status, 404);
        assert_eq!(administrator.admin("token/create", json!({"vault": ["notes"]})).json()["tenant"], "one");
        assert!(!administrator.admin("audit/list", json!({})).body.contains("\"tenant\":\"two\""));
        assert_eq!(deployment.http().with_token(victim["token"].as_str().unwrap()).listed(), ["a.md"]);
        assert_eq!(
            deployment
                .http()
                .with_token(Deployment::OPERATOR)
                .admin("tenant/show", json!({"name": "two"}))
                .json()["usage"]["notes"],
            1
        );
    });
}

#[test]
fn quotas_refuse_growth_and_allow_shrinking() {
    hosted(&[], |deployment| {
        host(deployment, "acme", "notes", &[("a.md", "12345")]);
        deployment.admin("tenant set acme --max-bytes 20 --max-notes 2");
        deployment.admin("tenant set acme --max-vaults 1");
        let client = deployment.client("--tenant acme");
        client.write("b.md", "12345");
        assert_mentions(
            &client.refused("QuotaExceeded", "kb_write_page", json!({"path": "c.md", "content": ""})),
            &["2 notes"],
        );
        assert_mentions(
            &client.refused(
                "QuotaExceeded",
                "kb_write_page",
                json!({"path": "a.md", "content": "x".repeat(16)}),
            ),
            &["20 bytes"],
        );
        assert_mentions(
            &String::from_utf8_lossy(
                &deployment.run(&["vault", "create", "--tenant", "acme", "more"]).stderr,
            ),
            &["quota"],
        );
        put(deployment.home(), "in/big.png", [0; 11]);
        assert!(!deployment.run(&["vault", "import", "--tenant", "acme", "notes", "in"]).status.success());
        assert_eq!(
            deployment.admin("tenant show acme")["usage"],
            json!({"bytes": 10, "vaults": 1, "notes": 2})
        );
        deployment.admin("tenant set acme --max-bytes 1");
        deployment.client("--tenant acme").write("a.md", "1");
    });
}

#[test]
fn deleting_a_tenant_or_vault_leaves_no_note_behind() {
    hosted(&[], |deployment| {
        let paths: Vec<String> = (0..600).map(|number| format!("{number}.md")).collect();
        for (tenant, marker, delete) in
            [("one", "qzkvwxjm", "vault delete --tenant one notes"), ("two", "mjxwvkzq", "tenant delete two")]
        {
            let text = format!("[[{marker}]]");
            host(
                deployment,
                tenant,
                "notes",
                &paths.iter().map(|path| (path.as_str(), text.as_str())).collect::<Vec<_>>(),
            );
            let client = deployment.client(&format!("--tenant {tenant}"));
            assert_eq!((client.search(marker).len(), client.listed().len()), (20, 600));
            assert_mentions(
                &files_holding(&deployment.data_dir(), marker).join(" "),
                &["cache/search", "cache/graph"],
            );
            let mut command = deployment.command();
            let remote = command
                .env("MDHIVE_TOKEN", Deployment::OPERATOR)
                .args(delete.split(' '))
                .args(["--url", &deployment.http().base]);
            assert!(remote.output().unwrap().status.success());
            assert!(client.try_call("kb_search", json!({"query": marker})).is_err());
            eventually("every copy to go", || {
                files_holding(&deployment.data_dir(), marker).is_empty().then_some(())
            });
        }
        let rows = deployment.database.as_ref().map(|database| {
            database.query("SELECT (SELECT COUNT(*) FROM versions) + (SELECT COUNT(*) FROM files)")
        });
        assert!(rows.is_none_or(|rows| rows == "0"));
        deployment.admin("tenant create two");
        assert_eq!(deployment.admin("token list --tenant two")["tokens"], json!([]));
        assert_eq!(texts(&deployment.admin("audit --tenant two")["events"], "tool"), ["tenant create"]);
    });
}

#[test]
fn the_audit_log_has_writes_refusals_and_admin_actions_but_no_text_or_secret() {
    hosted(&[], |deployment| {
        host(deployment, "acme", "notes", &[]);
        deployment.admin("user add --tenant acme editor --write x");
        let (client, reader) = (
            deployment.client("--tenant acme --user editor"),
            deployment.client("--tenant acme --scopes kb:read"),
        );
        let trace = "4bf92f3577b34da6a3ce929d0e0e4736";
        let headers =
            [("traceparent", &*format!("00-{trace}-00f067aa0ba902b7-01")), ("user-agent", "an editor")];
        let write = |path| tool_call("kb_write_page", json!({"path": path, "content": "confidential"}));
        client.send("POST", "/mcp", &headers, &write("x/a.md"));
        client.post(&write("y/b.md"));
        reader.post(&write("z/c.md"));
        reader.with_token("a-wrong-secret").post(&write("z/c.md"));

        let events = eventually("the refusals", || {
            Some(deployment.admin("audit")["events"].clone())
                .filter(|events| events.to_string().contains("Unauthorized"))
        });
        let about = |path: &str| {
            events
                .as_array()
                .unwrap()
                .iter()
                .find(|event| event["path"] == path)
                .unwrap_or_else(|| panic!("{path}: {events}"))
        };
        let fields =
            ["who", "client", "tool", "vault", "outcome", "trace_id"].map(|field| &about("x/a.md")[field]);
        assert_eq!(fields, ["editor", "an editor", "kb_write_page", "notes", "ok", trace]);
        assert_eq!(
            [&about("y/b.md")["outcome"], &about("z/c.md")["outcome"], &about("editor")["tool"]],
            ["ScopesDenied", "ScopesDenied", "user add"]
        );
        for secret in ["confidential", "a-wrong-secret", client.token.as_ref().unwrap()] {
            assert!(!events.to_string().contains(secret) && !deployment.log().contains(secret));
        }
        let first = deployment.admin("audit --limit 2");
        let rest = deployment.admin(&format!("audit --cursor {}", first["next_cursor"].as_str().unwrap()));
        assert_eq!(rest["events"].as_array().unwrap()[..], events.as_array().unwrap()[2..]);
    });
}

#[test]
fn a_token_revoked_while_its_request_arrives_is_refused() {
    use std::io::{Read, Write};
    let deployment = Deployment::new(BINARY, Wiring::Http, &[], &[]).started();
    let token = deployment.client("--scopes kb:admin").token.unwrap();
    let mut stream = std::net::TcpStream::connect(deployment.address("gateway")).unwrap();
    let head =
        "POST /admin/token/create HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: 2";
    write!(stream, "{head}\r\nauthorization: Bearer {token}\r\n\r\n{{").unwrap();
    eventually("its first use", || {
        deployment.admin("token list")["tokens"][0]["last_used"].is_string().then_some(())
    });
    deployment.admin(&format!("token revoke {token}"));
    eventually("the revocation", || (status(&deployment.http().with_token(&token)) == 401).then_some(()));
    stream.write_all(b"}").unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 401"), "{reply}");
}
