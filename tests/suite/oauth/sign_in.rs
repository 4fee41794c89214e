//! Passwords, consent, and the pages' own defences.

use super::*;
use crate::world::oauth::{CALLBACK, PASSWORD, sent};

#[test]
fn consent_narrows_and_nothing_passes_the_user_s_grant() {
    with_issuer(&[], |deployment, flow| {
        flow.enrol("t", "reader", "--read pub");
        assert_eq!(sent(&flow.open(&[("scope", "kb:read kb:admin")]), "error"), "invalid_scope");
        let page = flow.sign_in("reader", PASSWORD, &[("scope", "openid kb:read kb:search kb:write")]);
        assert_mentions(
            &page.body,
            &["127.0.0.1:49321", "notes", "other", "only pub/, read-only", "kb:search"],
        );
        let first_vault =
            page.body.split(r#"name="vault" value=""#).nth(1).unwrap().split('"').next().unwrap();
        assert_error_page(flow.decide(&page, &[("vault", "")]), "othing was chosen");
        let answer = flow.decide(
            &page,
            &[
                ("scope", "kb:read"),
                ("scope", "kb:write"),
                ("scope", "kb:link"),
                ("scope", "kb:admin"),
                ("vault", first_vault),
                ("vault", "0"),
            ],
        );
        assert!(answer.header("location").unwrap().starts_with(CALLBACK));
        assert_eq!([sent(&answer, "state"), sent(&answer, "iss")], ["a b&c", "https://notes.test/t/t"]);
        assert_error_page(flow.decide(&page, &[]), "answered already");

        let tokens = flow.redeem(&sent(&answer, "code"), &[]).json();
        let client = flow.bearing(&tokens);
        assert_eq!((&tokens["scope"], client.listed()), (&json!("kb:read"), vec!["pub/a.md".to_owned()]));
        assert_eq!(client.call("kb_vault_info", json!({}))["vaults"], json!(["notes"]));
        let refused = client.post(&tool_call("kb_search", json!({"query": "a"})));
        assert_mentions(
            &refused.header("www-authenticate").unwrap(),
            &["insufficient_scope", r#"scope="kb:read kb:search""#, "resource_metadata"],
        );
        assert_error(flow.refresh(&tokens, &[("scope", "kb:read kb:write")]), 400, "invalid_scope");
        deployment.admin("user grant --tenant t reader --read own");
        eventually("the new grant to hold", || (client.listed() == ["own/b.md"]).then_some(()));

        assert_eq!(
            sent(&flow.decide(&flow.sign_in("writer", PASSWORD, &[]), &[("decision", "deny")]), "error"),
            "access_denied"
        );
    });
}

#[test]
fn a_form_works_only_from_our_page_in_the_same_browser() {
    with_issuer(&[], |deployment, mut flow| {
        let name = "<img src=x>\"\u{202e}";
        flow.client =
            flow.register(json!({"client_name": name, "redirect_uris": [CALLBACK]})).json()["client_id"]
                .as_str()
                .unwrap()
                .to_owned();
        let page = flow.sign_in("writer", PASSWORD, &[("state", "\"><b>")]);
        for shown in [&page, &flow.sign_in("\"><b>", "x", &[("state", "\"><b>")])] {
            assert!(
                shown.body.contains("&lt;img src=x&gt;&quot;</bdi>") && !shown.body.contains("<b>"),
                "{}",
                shown.body
            );
            assert_mentions(
                &shown.header("content-security-policy").unwrap(),
                &["default-src 'none'", "frame-ancestors 'none'"],
            );
        }
        assert_error_page(flow.decide(&page, &[("proof", "")]), "own page");
        let stranger = Flow::new(deployment, "/t/t");
        assert_error_page(stranger.decide(&page, &[]), "own page");
        let ticket = page.body.split(r#"name="ticket" value=""#).nth(1).unwrap().split('"').next().unwrap();
        assert_error_page(
            stranger.decide(&stranger.sign_in("writer", PASSWORD, &[]), &[("ticket", ticket)]),
            "expired",
        );
        assert_eq!(
            flow.send("POST", "/t/t/oauth/consent", &[("origin", "https://other.test")], "").status,
            403
        );
        assert_error_page(
            flow.send("GET", "/t/t/oauth/callback?code=a&state=b", &[], ""),
            "did not start in this browser",
        );

        let cookie = Flow::new(deployment, "/t/t").open(&[]).cookies().collect::<String>();
        assert_mentions(&cookie, &["__Host-", "HttpOnly", "SameSite=Lax", "Secure"]);
        assert_eq!(sent(&flow.decide(&page, &[]), "state"), "\"><b>");
    });
}

#[test]
fn an_invitation_works_once_and_guessing_is_throttled() {
    with_issuer(&[], |deployment, flow| {
        let invite =
            || deployment.admin("user invite --tenant t writer")["link"].as_str().unwrap().to_owned();
        let (replaced, link) = (invite(), invite());
        assert_error_page(flow.set_password(&replaced, "long enough"), "replaced");
        assert_error_page(flow.set_password(&link, "short"), "8 to 256");
        assert_mentions(
            &flow.set_password(&link, "lo\u{308}ng enough").body,
            &["https://notes.test/t/t/mcp"],
        );
        assert_error_page(flow.set_password(&link, "long enough"), "has been used");
        assert_mentions(&flow.sign_in(" Writer ", "löng enough", &[]).body, &["ticket"]);

        for name in ["writer", "nobody"] {
            let statuses: Vec<u16> = (0..7).map(|_| flow.sign_in(name, PASSWORD, &[]).status).collect();
            assert_eq!(statuses, [403, 403, 403, 403, 403, 429, 429], "{name}");
        }
        assert_error_page(flow.sign_in("writer", "löng enough", &[]), "too many attempts");
        flow.set_password(&invite(), PASSWORD);
        assert_eq!(flow.sign_in("writer", PASSWORD, &[]).status, 200);
    });
}
