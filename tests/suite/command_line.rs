//! `mdhive call`, flags, and the generated reference.

use std::os::unix::fs::PermissionsExt;

use crate::world::*;

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs");

#[test]
fn the_tool_reference_is_current_and_the_docs_have_no_broken_link() {
    let deployment = Deployment::new(BINARY, Wiring::Stdio, &[DOCS], &[]).started();
    let printed = String::from_utf8(deployment.run(&["tools"]).stdout).unwrap();
    assert!(deployment.read("tools.md")["content"] == printed, "run `mdhive tools > docs/tools.md`");
    for path in deployment.listed() {
        assert!(
            !column(&deployment.read(&path)["links"], "path").as_array().unwrap().contains(&Value::Null),
            "{path}"
        );
    }
}

#[test]
fn call_prints_one_result_and_fails_with_the_tool() {
    let world = World::prepare(Wiring::Stdio, &[("a.md", "lantern")], &[]);
    let call = |tool, arguments| {
        let mut command = world.command();
        let output = command
            .env_remove("MDHIVE_DATA_DIR")
            .env("PKM_MCP_VAULT", world.root())
            .args(["call", tool, arguments])
            .output()
            .unwrap();
        (output.status.success(), serde_json::from_slice(&output.stdout).unwrap_or(Value::Null))
    };
    assert_eq!(call("kb_search", r#"{"query": "lantern"}"#).1["results"][0]["page_path"], "a.md");
    let (succeeded, missing) = call("kb_get_page", r#"{"path": "b"}"#);
    assert_eq!((succeeded, &missing["error"]["code"]), (false, &json!(-32001)));
    assert_eq!(call("kb_search", "query=x"), (false, Value::Null));
    assert_eq!(world.files(), ["a.md"]);
    let data_dir = read_tree(world.home())
        .into_keys()
        .find_map(|path| Some(world.home().join(path.strip_suffix("store.db")?)))
        .unwrap();
    assert_eq!(data_dir.metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn several_vaults_are_served_and_the_first_is_the_default() {
    let parent = tempfile::TempDir::new().unwrap();
    ["one", "two"].into_iter().for_each(|name| put(parent.path(), &format!("{name}/{name}.md"), "heron"));
    let vaults =
        [format!("work={}/one", parent.path().display()), format!("{}/two", parent.path().display())];
    for wiring in [Wiring::Stdio, Wiring::Cluster] {
        let deployment = Deployment::new(BINARY, wiring, &[&vaults[0], &vaults[1]], &[]).started();
        assert_eq!(deployment.call("kb_vault_info", json!({}))["vaults"], json!(["work", "two"]));
        assert_eq!(deployment.search("heron"), ["one.md"]);
        assert_eq!(
            deployment.call("kb_search", json!({"query": "heron", "vault": "two"}))["results"][0]["page_path"],
            "two.md"
        );
        deployment.run(&["call", "kb_vault_info", "--vault", vaults[0].trim_start_matches("work=")]);
        assert_eq!(texts(&deployment.admin("vault list")["vaults"], "name"), ["two", "work"]);
        assert_mentions(
            &String::from_utf8_lossy(&deployment.run(&["vault", "export", "work", "out"]).stderr),
            &["folder vault"],
        );
        let other = deployment.run(&["call", "kb_vault_info", "--vault", &vaults[1]]);
        assert_eq!(serde_json::from_slice::<Value>(&other.stdout).unwrap()["vaults"], json!(["two"]));
    }
}

#[test]
fn a_wrong_start_names_its_cause() {
    let world = World::prepare(Wiring::Stdio, &[("a.md", "")], &[]);
    let root = world.root().to_str().unwrap().to_owned();
    let cases: [(&[&str], &str); 5] = [
        (&["--vault", "nowhere"], "nowhere"),
        (&["--vault", &format!("{root}/a.md")], "not a folder"),
        (&["--vault", &root, "--data-dir", &format!("{root}/data")], "inside the vault"),
        (&["--vault", &root, "--token-file", "missing"], "cannot be read"),
        (&["--vault", &root, "--toolsets", "cor"], "core"),
    ];
    for (arguments, cause) in cases {
        let output = world.run(arguments);
        assert!(!output.status.success());
        assert_mentions(&String::from_utf8_lossy(&output.stderr), &[cause]);
    }
    assert_eq!(std::fs::read_dir(root).unwrap().count(), 1);
}
