//! The web console: in Chromium, and by hand for what a browser would not send.

use mdhive_harness::oauth::{self, Flow};

use crate::clients::{node, succeed};
use crate::world::*;

const SCRIPT: &str = "<img src=x onerror=alert(1)><script>alert(2)";

/// Keeps its cookies, and follows redirects.
pub struct Person<'a>(Flow<'a>, String);

impl<'a> Person<'a> {
    pub fn with_token(served: &'a Deployment, token: &str) -> Self {
        let person = Self(Flow::unregistered(served, ""), served.http().base.clone());
        person.post("/", "/console/sign-in", &[("token", token)]);
        person
    }

    pub fn get(&self, path: &str) -> HttpReply {
        let reply = self.0.send("GET", path, &[], "");
        match reply.header("location") {
            Some(next) => self.get(next.trim_start_matches(&self.1)),
            None => reply,
        }
    }

    /// With the proof that is on the page `from`.
    pub fn post(&self, from: &str, to: &str, fields: oauth::Pairs) -> HttpReply {
        self.0.submit(&self.get(from), to, fields)
    }
}

/// As a member, an administrator and the operator, with `note` and `query` from the vault.
fn walk_through(vault: &std::path::Path, note: &str, query: &str) {
    let served = Deployment::new(BINARY, Wiring::Cluster, &[], &[]).started();
    put(
        vault,
        "p.svg",
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"><script>alert(3)</script></svg>"#,
    );
    put(
        vault,
        &format!("{SCRIPT}.md"),
        format!(
            "---\ntitle: '{SCRIPT}'\ntags: ['{SCRIPT}', ok]\n'{SCRIPT}': x\n---\n# {SCRIPT}</script>\nzqhostile [a](javascript:alert(4)) <a href=\"javascript:alert(5)\">b</a> [[{note}|{SCRIPT}]] ![[p.svg]] ![c](http://localhost:9/c.png) \
        <iframe src=/></iframe><style>*{{color:red}}</style><form action=/x><p style=color:red onclick=alert(6)>\n\n| a |\n|--:|\n| the last words |\n"
        ),
    );
    served.admin("tenant create acme --max-bytes 1GB --max-notes 10000");
    served.admin("tenant create other");
    served.admin(&format!("vault import --tenant acme notes {}", vault.display()));
    served.admin("vault create --tenant acme drafts-too");
    let mut flow = Flow::unregistered(&served, "/t/acme");
    flow.enrol("acme", "writer", "--vault notes --write /");
    let client = json!({"client_name": SCRIPT, "redirect_uris": [oauth::CALLBACK], "token_endpoint_auth_method": "none"});
    flow.client = flow.register(client).json()["client_id"].as_str().unwrap().to_owned();
    let assistant = flow.bearing(&flow.tokens("writer", &[]));
    for (client, line) in [(SCRIPT, "an earlier line"), ("a-desktop-client", "an assistant's line")] {
        let reply = assistant.send(
            "POST",
            "/t/acme/mcp",
            &[("user-agent", client)],
            &tool_call("kb_append", json!({"path": note, "content": line})),
        );
        assert_mentions(&reply.body, &[r#""changed":true"#]);
    }

    let admin = served.client("--tenant acme --label admin --scopes read,search,admin");
    let people = json!({"password": oauth::PASSWORD, "admin": admin.token, "operator": Deployment::OPERATOR, "note": note, "query": query});
    succeed(node("console.mjs").arg(&served.http().base).env("PEOPLE", people.to_string()));
    let text = admin.whole_text(json!({"path": note, "vault": "notes"}));
    assert!(text.contains("an earlier line") && !text.contains("an assistant's line"));
}

#[test]
#[cfg_attr(not(test_tools), ignore = "needs Chromium: use tests/run")]
fn people_sign_in_search_read_undo_and_make_tokens_and_no_script_runs() {
    let vault = tempfile::TempDir::new().unwrap();
    put(vault.path(), "trips/Oslo.md", "# Oslo\nTake the [ferry](../Ferry.md#times), or [[Nothing]].\n");
    put(vault.path(), "Ferry.md", "# Times\nIt goes to [[Oslo]].\n");
    walk_through(vault.path(), "trips/Oslo.md", "ferry");
}

#[test]
#[cfg_attr(not(all(test_tools, test_data)), ignore = "needs Chromium and MDHIVE_TEST_DATA: use tests/run")]
fn so_they_do_in_a_real_vault() {
    let (_parent, root) = unpack("foam-docs");
    walk_through(&root, "user/features/wikilinks.md", "daily note template");
}

#[test]
fn a_session_ends_with_its_token_or_a_sign_out_and_forms_work_only_from_our_pages() {
    hosted(&[], |served| {
        host(served, "local", "notes", &[("a.md", "lantern")]);
        let token = served.client("").token.unwrap();
        let [person, other] = [(); 2].map(|()| Person::with_token(served, &token));
        let is_in = |person: &Person| person.get("/console/note/notes/a.md").body.contains("lantern");
        assert!(is_in(&person) && !is_in(&Person::with_token(served, "not-a-token")));
        let cookies = person.0.cookie.borrow().clone();

        let change = format!("/console/change/notes/{}", served.write("a.md", "lantern 2")["change"]);
        assert_eq!(person.0.submit(&other.get("/"), &change, &[]).status, 403);
        assert_eq!(served.read("a.md")["content"], "lantern 2");
        assert_eq!(person.0.send("POST", "/mcp", &[], &tool_call("kb_list_pages", json!({}))).status, 401);

        person.post("/", "/console/sign-out", &[]);
        *person.0.cookie.borrow_mut() = cookies;
        assert!(!is_in(&person) && is_in(&other));
        served.admin(&format!("token revoke {token}"));
        eventually("the session to end", || (!is_in(&other)).then_some(()));
    });
}

#[test]
fn a_token_made_in_the_console_reaches_no_further_than_its_maker_and_ends_with_it() {
    let served = Deployment::new(BINARY, Wiring::Http, &[], &[]).started();
    host(&served, "local", "notes", &[("pub/a.md", "lantern"), ("own/b.md", "lantern")]);
    served.admin("user add writer --write /");
    let whole = served.admin("token create --user writer");
    let narrow = served.client("--user writer --read pub --scopes read,write").token.unwrap();
    let make = |person: &Person| {
        let page = person
            .post("/console/connect", "/console/tokens", &[("label", "x"), ("kind", "Read and write")])
            .body;
        page.split_once(r#"class="copy">"#).map(|(_, rest)| rest.split('<').next().unwrap().to_owned())
    };
    let person = Person::with_token(&served, &narrow);
    let child = served.http().with_token(&make(&person).unwrap());
    assert_eq!(child.listed(), ["pub/a.md"]);
    child.refused("ScopesDenied", "kb_search", json!({"query": "lantern"}));
    child.refused("ScopesDenied", "kb_write_page", json!({"path": "pub/a.md", "content": ""}));
    assert_eq!(make(&Person::with_token(&served, child.token.as_ref().unwrap())), None);
    assert_eq!(
        person
            .post("/console/connect", "/console/tokens", &[("revoke", whole["id"].as_str().unwrap())])
            .status,
        404
    );
    assert_eq!(
        person
            .post("/console/connect", "/console/admin/users", &[("command", "user add"), ("name", "x")])
            .status,
        403
    );

    served.admin(&format!("token revoke {narrow}"));
    assert_eq!(make(&person), None);
    eventually("its token to end too", || child.try_call("kb_list_pages", json!({})).err());
}
