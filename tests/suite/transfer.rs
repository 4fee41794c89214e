//! Hosted vaults: import, export, and the tools on them.

use std::fs;
use std::path::Path;

use crate::world::*;

fn run_as(deployment: &Deployment, client: &Http, line: &str) -> Value {
    let mut command = deployment.command();
    command.env("MDHIVE_TOKEN", client.token.as_ref().unwrap()).args(line.split(' ')).args([
        "--json",
        "--url",
        &client.base,
    ]);
    serde_json::from_slice(&command.output().unwrap().stdout).unwrap()
}

fn modified(path: &Path) -> std::time::SystemTime {
    path.metadata().unwrap().modified().unwrap()
}

#[test]
fn a_folder_goes_in_and_out_byte_for_byte_and_only_changes_are_sent_again() {
    hosted(&[], |deployment| {
        let (source, out) = (deployment.home().join("in"), deployment.home().join("out"));
        let picture: Vec<u8> = (0..=255).cycle().take(3 << 20).collect();
        let files: [(&str, &[u8]); 7] = [
            ("a.md", b"\xef\xbb\xbfheron\r\n![[p.png]]"),
            ("A.md", b"n\xe9"),
            ("Mo\u{308}we.md", b""),
            ("img/p.png", &picture),
            (".obsidian/app.json", b"{}"),
            (".obsidian/plugins/x/.keys.md", b"heron"),
            ("gone.md", b"x"),
        ];
        files.iter().for_each(|(path, body)| put(&source, path, body));
        fs::create_dir_all(source.join("empty/inner")).unwrap();
        put(&source, ".git/config", "x");
        assert_eq!(texts(&deployment.admin("vault import notes in")["skipped"], "path"), [".git"]);
        fs::remove_dir_all(source.join(".git")).unwrap();
        deployment.admin("vault export notes out");
        assert!(read_tree(&out) == read_tree(&source) && out.join("empty/inner").is_dir());
        files
            .iter()
            .for_each(|(path, _)| assert_eq!(modified(&out.join(path)), modified(&source.join(path))));
        assert_eq!(
            (deployment.search("heron"), &deployment.read("a.md")["links"][0]["path"]),
            (vec!["a.md".to_owned()], &json!("img/p.png"))
        );

        put(&source, "a.md", "crane");
        put(&source, "A.md", b"n\xe9");
        fs::remove_file(source.join("gone.md")).unwrap();
        let again = deployment.admin("vault import notes in");
        assert_eq!(
            (&again["sent"], &again["sent_bytes"], &again["deleted"]),
            (&json!(1), &json!(5), &json!(0))
        );
        assert_eq!(deployment.admin("vault import notes in --delete")["deleted"], 1);
        assert_eq!((deployment.search("crane").len(), deployment.listed().len()), (1, 3));

        assert_mentions(
            &String::from_utf8_lossy(&deployment.run(&["vault", "export", "notes", "out"]).stderr),
            &["--overwrite"],
        );
        assert_eq!(fs::read(out.join("a.md")).unwrap(), files[0].1);
        deployment.admin("vault export notes out --overwrite");
        assert_eq!(
            (fs::read(out.join("a.md")).unwrap(), modified(&out.join("A.md"))),
            (b"crane".to_vec(), modified(&source.join("A.md")))
        );
    });
}

#[test]
fn a_transfer_keeps_to_the_token_s_folders_and_carries_settings_only_for_an_administrator() {
    hosted(&[], |deployment| {
        host(
            deployment,
            "acme",
            "notes",
            &[("pub/a.md", "a"), ("own/b.md", "b"), (".obsidian/data.json", "key")],
        );
        let cases = [("--read pub", 1), ("--scopes kb:read", 2), ("--scopes kb:admin", 3)];
        for (flags, count) in cases {
            assert_eq!(
                run_as(
                    deployment,
                    &deployment.client(&format!("--tenant acme {flags}")),
                    &format!("vault export notes {count}")
                )["files"],
                count
            );
        }
        put(deployment.home(), "3/.obsidian/data.json", "changed");
        let writer = deployment.client("--tenant acme");
        assert_eq!(
            texts(&run_as(deployment, &writer, "vault import notes 3")["skipped"], "path"),
            [".obsidian/data.json"]
        );
        let upload = |client: &Http, path| {
            client
                .admin("vault/upload", json!({"name": "notes", "files": [{"path": path, "body": "eA=="}]}))
                .status
        };
        assert_eq!(
            [".obsidian/data.json", "../x.md", ".obsidian/../../x", ".git/config", "pub/a.md/x.md", "own"]
                .map(|path| upload(&writer, path)),
            [403, 400, 400, 400, 409, 409]
        );
        ["twins/ö.md", "twins/o\u{308}.md"].into_iter().for_each(|path| put(deployment.home(), path, path));
        assert_eq!(
            run_as(deployment, &writer, "vault import notes twins")["failed"].as_array().unwrap().len(),
            1
        );
        let narrow = deployment.client("--tenant acme --write pub");
        assert_eq!([upload(&narrow, "own/b.md"), upload(&narrow, "pub/new.md")], [403, 200]);
    });
}

#[test]
fn a_hosted_vault_takes_guarded_and_parallel_writes_and_keeps_them() {
    hosted(&[], |deployment| {
        host(deployment, "local", "notes", &[("Dir/a.md", "body")]);
        let (client, revision) = (deployment.http().clone(), deployment.read("Dir/a.md")["revision"].clone());
        std::thread::scope(|threads| {
            for number in 0..30 {
                let client = &client;
                threads.spawn(move || {
                    client.call("kb_add_tag", json!({"path": "Dir/a", "tag": format!("t{number}")}));
                    client.call(
                        "kb_write_page",
                        json!({"path": "once", "content": "x", "create_only": true, "idempotency_key": "k"}),
                    );
                });
            }
        });
        deployment.refused(
            "Conflict",
            "kb_delete_page",
            json!({"path": "Dir/a.md", "expected_revision": revision}),
        );
        deployment.refused("Conflict", "kb_write_page", json!({"path": "dir/b.md", "content": ""}));
        deployment.restart();
        assert_eq!(deployment.read("Dir/a.md")["tags"].as_array().unwrap().len(), 30);
        assert_eq!(deployment.call("kb_delete_page", json!({"path": "once"}))["change"], 33);
        assert_eq!(
            (deployment.listed(), deployment.search("tag:t7")),
            (vec!["Dir/a.md".to_owned()], vec!["Dir/a.md".to_owned()])
        );
    });
}

#[test]
fn during_a_large_import_every_acknowledged_note_is_found_and_other_tenants_are_served() {
    hosted(&["--toolsets", "core"], |deployment| {
        ["one", "two"]
            .into_iter()
            .for_each(|tenant| host(deployment, tenant, "notes", &[("first.md", "badger")]));
        let (importer, neighbour) = (deployment.client("--tenant one"), deployment.client("--tenant two"));
        for page in 1..=20 {
            // The body is "otter".
            let files: Vec<Value> = (0..1000)
                .map(|number| json!({"path": format!("{page}/{number}.md"), "body": "b3R0ZXI="}))
                .collect();
            std::thread::scope(|threads| {
                threads.spawn(|| {
                    assert_eq!(
                        importer.admin("vault/upload", json!({"name": "notes", "files": files})).status,
                        200
                    )
                });
                assert_eq!(neighbour.search("badger otter"), ["first.md"]);
            });
            assert_eq!(importer.call("kb_search", json!({"query": "otter"}))["total"], page * 1000);
        }
    });
}
