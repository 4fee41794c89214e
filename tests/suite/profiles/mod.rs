//! Each tool of the four servers that mdhive replaces, by its own name, against its contract.

mod mdnest;
mod pf;
mod solomd;
mod stratum;

use std::cell::RefCell;
use std::collections::BTreeSet;

use crate::world::*;

/// A client that knows which tools it has called with success.
struct Trial<'a> {
    client: &'a dyn Client,
    called: RefCell<BTreeSet<String>>,
}

impl<'a> Trial<'a> {
    fn new(client: &'a dyn Client) -> Self {
        Self { client, called: RefCell::default() }
    }

    fn reply(&self, tool: &str, arguments: Value) -> Value {
        self.client.rpc("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// The one text item, as JSON if it is that.
    #[track_caller]
    fn call(&self, tool: &str, arguments: Value) -> Value {
        let reply = self.reply(tool, arguments);
        assert!(
            reply["result"]["isError"] == false && reply["result"]["content"][1].is_null(),
            "{tool}: {reply}"
        );
        self.called.borrow_mut().insert(tool.to_owned());
        let text = reply["result"]["content"][0]["text"].as_str().unwrap();
        serde_json::from_str(text).unwrap_or(text.into())
    }

    #[track_caller]
    fn check(&self, tool: &str, arguments: Value, expected: Value) -> Value {
        let result = self.call(tool, arguments);
        assert!(has(&result, &expected), "{tool} gave {result}, not {expected}");
        result
    }

    #[track_caller]
    fn assert_called_all(&self, count: usize) {
        let listed = texts(&self.client.rpc("tools/list", json!({}))["result"]["tools"], "name");
        assert_eq!((listed.len(), &BTreeSet::from_iter(listed)), (count, &*self.called.borrow()));
    }
}

/// Objects may have more fields. `<string>`, `<number>` and `<list>` stand for any such value.
fn has(value: &Value, expected: &Value) -> bool {
    match (value, expected) {
        (Value::Object(own), Value::Object(fields)) => {
            fields.iter().all(|(name, field)| own.get(name).is_some_and(|own| has(own, field)))
        }
        (Value::Array(own), Value::Array(items)) => {
            own.len() == items.len() && own.iter().zip(items).all(|(own, item)| has(own, item))
        }
        (Value::String(_), kind) if kind == "<string>" => true,
        (Value::Number(_), kind) if kind == "<number>" => true,
        (Value::Array(_), kind) if kind == "<list>" => true,
        _ => value == expected,
    }
}

#[test]
fn a_token_s_offer_comes_before_its_tenant_s_and_that_before_the_process_s() {
    hosted(&[], |deployment| {
        host(deployment, "t", "notes", &[("a.md", "otter")]);
        let count = |flags: &str| {
            deployment.client(&format!("--tenant t {flags}")).rpc("tools/list", json!({}))["result"]["tools"]
                .as_array()
                .unwrap()
                .len()
        };
        assert_eq!(
            [
                count(""),
                count("--toolsets core"),
                count("--profile mdnest"),
                count("--profile mdnest --toolsets default,slides")
            ],
            [DEFAULT_TOOLS, 15, 33, 19]
        );
        assert_eq!(deployment.admin("tenant set t --profile pf")["profile"], "pf");
        assert_eq!(
            [count(""), count("--profile solomd"), count("--profile native")],
            [13, 16, DEFAULT_TOOLS]
        );

        let post = |client: &Http, path: &str, body: &str| client.send("POST", path, &[], body);
        let (client, reader) =
            (deployment.client("--tenant t"), deployment.client("--tenant t --scopes kb:read"));
        assert_eq!(
            post(&client, "/tools/vault_search", r#"{"query": "otter"}"#).json()["results"][0]["path"],
            "a.md"
        );
        let statuses = [
            (&client, "/t/t/tools/vault_stats", ""),
            (&client, "/t/other/tools/vault_stats", ""),
            (&client, "/tools/kb_get_page", "{}"),
            (&client, "/tools/vault_search", "["),
            (&reader, "/tools/vault_search", "{}"),
            (&client.with_token("wrong"), "/tools/vault_stats", ""),
        ]
        .map(|(client, path, body)| post(client, path, body).status);
        assert_eq!(statuses, [200, 401, 404, 400, 403, 401]);
    });
}
