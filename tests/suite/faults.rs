//! Disks, caches, editors, replicas and clients that misbehave.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::clients::succeed;
use crate::world::*;

/// Starts the server in a user and mount namespace of its own, after this shell code.
fn start_after(world: &mut World, code: &str) {
    let script = format!(r#"{code} && exec "$0" "$@""#);
    world.wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", &script].map(str::to_owned).into();
    world.start();
}

fn total(world: &World, query: &str) -> Value {
    world.call("kb_search", json!({"query": query}))["total"].take()
}

fn put_many(root: &Path, count: usize, word: &str) {
    (0..count).for_each(|number| {
        put(root, &format!("f{}/{number}.md", number % 30), format!("{word} n{number} [[{}]]", number / 2))
    });
}

#[test]
#[cfg_attr(not(test_namespaces), ignore = "needs user namespaces: use tests/run")]
fn a_full_disk_under_the_vault_or_the_database_refuses_a_write_and_damages_nothing() {
    for is_vault in [true, false] {
        let mut world = World::prepare(Wiring::Stdio, &[("keep.md", "")], &[]);
        let small = if is_vault { world.root() } else { world.data_dir() };
        fs::create_dir_all(&small).unwrap();
        start_after(&mut world, &format!("mount -t tmpfs -o size=8m,mode=700 none {}", small.display()));
        let seen = |path: &Path| {
            PathBuf::from(format!("/proc/{}/root{}", world.processes["gateway"].child.id(), path.display()))
        };
        let kept = world.write("a.md", "heron [[b]]");
        world.write("b.md", "b");
        let (before, filler) = (read_tree(&seen(&world.root())), seen(&small).join(".filler"));
        fs::write(&filler, vec![1; 9 << 20]).unwrap_err();

        let large: String = std::iter::repeat_with(fastrand::alphanumeric).take(500_000).collect();
        for (tool, arguments) in [
            ("kb_write_page", json!({"path": "a.md", "content": large})),
            ("kb_write_page", json!({"path": "new/c.md", "content": large})),
            ("kb_move", json!({"from": "b", "to": "c"})),
        ] {
            assert_mentions(&world.refused("External", tool, arguments), &["Free some space"]);
        }
        assert_eq!(
            (world.read("a")["revision"].take(), world.search("heron")),
            (kept["revision"].clone(), vec!["a.md".to_owned()])
        );
        fs::remove_file(filler).unwrap();
        assert_eq!(read_tree(&seen(&world.root())), before);
        assert_eq!(world.write("a.md", &large)["change"], kept["change"].as_i64().unwrap() + 2);
    }
}

#[test]
#[cfg_attr(not(test_namespaces), ignore = "needs user namespaces: use tests/run")]
fn a_full_disk_under_the_cache_is_named_and_outlasted() {
    let mut world = World::prepare(Wiring::Stdio, &[], &[]);
    put_many(&world.root(), 600, "heron");
    let cache = world.data_dir().join("cache");
    fs::create_dir_all(&cache).unwrap();
    start_after(
        &mut world,
        &format!(
            "mount -t tmpfs -o size=4m none {0} && head -c 4180000 /dev/zero > {0}/filler",
            cache.display()
        ),
    );
    assert_mentions(&world.refused("External", "kb_search", json!({"query": "heron"})), &["Free some space"]);
    world.write("new.md", "heron");
    fs::remove_file(format!(
        "/proc/{}/root{}/filler",
        world.processes["gateway"].child.id(),
        cache.display()
    ))
    .unwrap();
    assert_eq!(
        eventually("the index", || world.try_call("kb_search", json!({"query": "heron"})).ok())["total"],
        601
    );
}

#[test]
#[cfg_attr(not(test_namespaces), ignore = "needs user namespaces: use tests/run")]
fn past_the_watcher_s_limit_at_the_start_or_later_edits_are_still_noticed() {
    for limit in [0, 5] {
        let mut world = World::prepare(Wiring::Stdio, &[("a.md", "")], &[]);
        start_after(&mut world, &format!("echo {limit} > /proc/sys/user/max_inotify_watches"));
        world.listed();
        for word in ["heron", "crane"] {
            put_many(&world.root(), 30, word);
            eventually(word, || (total(&world, word) == 30).then_some(()));
        }
        assert_mentions(&world.log(), &["scanned every 2 seconds"]);
    }
}

fn flip_a_bit(file: &Path, random: &mut fastrand::Rng) {
    let mut bytes = fs::read(file).unwrap();
    let at = random.usize(..bytes.len());
    bytes[at] ^= 1 << random.u8(..8);
    fs::write(file, bytes).unwrap();
}

#[test]
fn one_flipped_bit_in_any_cache_file_is_found_and_a_cache_may_be_deleted_while_in_use() {
    let (mut random, mut world) = (seeded(), World::prepare(Wiring::Stdio, &[], &[]));
    put_many(&world.root(), 600, "heron");
    let (cache, whole) = (world.data_dir().join("cache"), world.home().join("whole"));
    let answers = |world: &World| (world.call("kb_search", json!({"query": "heron n7"})), world.listed());
    world.start();
    let expected = answers(&world);
    world.stop();
    copy_tree(&cache, &whole);
    for path in read_tree(&whole).into_keys().filter(|path| !path.contains("/.") && !path.ends_with(".lock"))
    {
        fs::remove_dir_all(&cache).unwrap();
        copy_tree(&whole, &cache);
        flip_a_bit(&cache.join(&path), &mut random);
        world.start();
        assert_eq!(answers(&world), expected, "{path}");
        eventually(&format!("the damage in {path} to be logged"), || {
            world.log().contains("cannot be read; rebuilding").then_some(())
        });
        world.stop();
    }

    world.start();
    answers(&world);
    fs::remove_dir_all(&cache).unwrap();
    put_many(&world.root(), 900, "crane");
    world.call("kb_reindex", json!({}));
    assert_eq!((total(&world, "crane"), world.listed().len()), (json!(900), 900));
}

#[test]
fn a_damaged_database_is_named_and_never_changes_a_file_or_what_a_read_gives() {
    let (mut random, mut world) = (seeded(), World::prepare(Wiring::Stdio, &[], &[]));
    put_many(&world.root(), 200, "heron");
    let root = world.root();
    let call = |world: &World, tool, arguments: Value| {
        world.run(&["call", tool, &arguments.to_string(), "--vault", root.to_str().unwrap()])
    };
    assert!(call(&world, "kb_search", json!({"query": "heron"})).status.success());
    let (files, database, mut refused) = (world.tree(), world.data_dir().join("store.db"), 0);
    let whole = fs::read(&database).unwrap();
    for _ in 0..20 * scale() {
        let mut damaged = whole.clone();
        random.fill(&mut damaged[random.clone().usize(..whole.len() / 8192) * 8192..][..4096]);
        fs::write(&database, damaged).unwrap();
        drop(fs::remove_file(database.with_extension("db-wal")));
        for (tool, arguments, expected) in [
            ("kb_get_page", json!({"path": "f7/7"}), "heron n7 [[3]]"),
            ("kb_search", json!({"query": "heron"}), r#""total":200"#),
        ] {
            let output = call(&world, tool, arguments);
            let said =
                String::from_utf8([output.stdout, output.stderr].concat()).unwrap().replace("\": ", "\":");
            assert_mentions(
                &said,
                &[if output.status.success() { expected } else { "the database is damaged" }],
            );
            refused += usize::from(!output.status.success());
        }
        assert!(world.tree() == files);
    }
    assert!(refused > 0);
    world.set_env("MDHIVE_DATA_DIR", root.with_file_name("afresh").to_str().unwrap());
    assert!(call(&world, "kb_get_page", json!({"path": "f7/7"})).status.success());
}

#[test]
fn a_changed_byte_in_a_stored_version_is_never_served_or_restored() {
    let world = World::start(Wiring::Stdio, &[], &[]);
    let old = world.write("a.md", "heron")["revision"].clone();
    world.write("a.md", "crane");
    let database = rusqlite::Connection::open(world.data_dir().join("store.db")).unwrap();
    let sql = "SELECT body FROM versions ORDER BY revision LIMIT 1";
    let mut body: Vec<u8> = database.query_row(sql, (), |row| row.get(0)).unwrap();
    *body.last_mut().unwrap() ^= 1;
    database.execute("UPDATE versions SET body = ?1", (body,)).unwrap();
    for (tool, arguments) in [
        ("kb_get_page", json!({"path": "a", "revision": old})),
        ("kb_restore", json!({"path": "a", "revision": old})),
        ("kb_search", json!({"query": "crane"})),
    ] {
        assert_mentions(&world.refused("External", tool, arguments), &["the database is damaged"]);
    }
    assert_eq!(world.on_disk("a.md"), "crane");
}

#[test]
fn a_stopped_server_leaves_each_database_whole_in_one_file() {
    let mut served = Deployment::new(BINARY, Wiring::Http, &[], &[]).started();
    host(&served, "local", "notes", &[("a.md", "old")]);
    served.write("a.md", "new");
    served.processes["gateway"].signal("TERM");
    served.processes.get_mut("gateway").unwrap().wait();
    ["store.db-wal", "auth.db-wal"]
        .into_iter()
        .for_each(|log| drop(fs::remove_file(served.data_dir().join(log))));
    served.start();
    assert_eq!(served.read("a.md")["content"], "new");
}

#[test]
fn a_purge_says_so_if_a_reader_keeps_it_from_erasing_the_last_copy() {
    let served = Deployment::new(BINARY, Wiring::Http, &[], &[]).started();
    host(&served, "local", "notes", &[("a.md", "")]);
    served.write("zqsecret.md", "x");
    let reader = rusqlite::Connection::open(served.data_dir().join("store.db")).unwrap();
    reader.execute_batch("BEGIN; CREATE TEMP TABLE copy AS SELECT id FROM vaults").unwrap();
    let output = served.run(&["vault", "purge", "notes", "zqsecret.md"]);
    assert!(!output.status.success());
    assert_mentions(&String::from_utf8_lossy(&output.stderr), &["keep a copy"]);
    drop(reader);
    served.admin("vault list");
    assert_eq!(served.data_dir().join("store.db-wal").metadata().unwrap().len(), 0);
}

/// An editor empties `a.md`, and writes "theirs" to it once `call` has begun.
fn during_a_slow_save<T: Send>(world: &World, call: impl FnOnce() -> T + Send) {
    world.listed();
    let mut saving = fs::File::create(world.root().join("a.md")).unwrap();
    std::thread::scope(|threads| {
        threads.spawn(call);
        std::thread::sleep(Duration::from_millis(100));
        saving.write_all(b"theirs\n").unwrap();
    });
}

#[test]
fn a_write_waits_for_an_editor_that_has_emptied_the_file_to_save_it() {
    in_a_folder(&[("a.md", "old\n")], |world| {
        during_a_slow_save(world, || world.call("kb_append", json!({"path": "a.md", "content": "ours\n"})));
        assert_eq!(world.on_disk("a.md"), "theirs\nours\n");
    });
}

#[test]
fn a_save_in_place_is_never_read_or_logged_half_done() {
    in_a_folder(&[("a.md", "old\n")], |world| {
        during_a_slow_save(world, || assert_eq!(world.read("a.md")["content"], "theirs\n"));
        let saved = world.call("kb_history", json!({"path": "a.md"}))["changes"][0]["change"].clone();
        world.call("kb_restore", json!({"changes": [saved]}));
        assert_eq!(world.on_disk("a.md"), "old\n");

        world.put("a.md", "");
        assert_eq!(world.read("a.md")["content"], "");
    });
}

#[test]
#[cfg_attr(not(test_tools), ignore = "needs strace: use tests/run")]
fn a_retry_repeats_no_part_of_a_change_that_an_editor_overtook() {
    let mut world = World::prepare(Wiring::Stdio, &[("a.md", "a\n"), ("b.md", "b\n")], &[]);
    let slow_renames =
        "strace -f -qq -o /dev/null -e trace=renameat2 -e inject=renameat2:delay_enter=1000000";
    world.wrapper = slow_renames.split(' ').map(str::to_owned).collect();
    world.start();
    let step = |path| json!({"tool": "kb_append", "arguments": {"path": path, "content": "ours\n"}});
    let both = json!({"steps": [step("a.md"), step("b.md")], "idempotency_key": "once"});
    std::thread::scope(|threads| {
        threads.spawn(|| assert_mentions(&world.refused("Conflict", "kb_batch", both.clone()), &["b.md"]));
        eventually("the first file", || (world.on_disk("a.md") != "a\n").then_some(()));
        world.put("b.md", "theirs\n");
    });
    assert_mentions(&world.refused("Conflict", "kb_batch", both), &["b.md", "other files were written"]);
    assert_eq!(["a.md", "b.md"].map(|path| world.on_disk(path)), ["a\nours\n", "theirs\n"]);
}

#[test]
fn checkouts_of_thousands_of_files_are_followed_and_left_clean() {
    let mut world = World::prepare(Wiring::Stdio, &[("keep.md", "")], &[]);
    let root = world.root();
    let git = |line: &str| {
        succeed(
            Command::new("git")
                .current_dir(&root)
                .args(["-c", "user.name=a", "-c", "user.email=a@localhost"])
                .args(line.split(' ')),
        )
    };
    git("init -q");
    for (word, count) in [("heron", 3000), ("crane", 2000)] {
        (0..30).for_each(|folder| drop(fs::remove_dir_all(root.join(format!("f{folder}")))));
        put_many(&root, count, word);
        [&format!("checkout -qb {word}"), "add -A", "commit -qm notes"]
            .into_iter()
            .for_each(|line| drop(git(line)));
    }
    world.start();
    for (branches, expected) in
        [(&["heron"][..], [3000, 0, 3001]), (&["crane", "heron", "crane"], [0, 2000, 2001])]
    {
        branches.iter().for_each(|branch| drop(git(&format!("checkout -q {branch}"))));
        eventually("the checkout", || {
            (json!([total(&world, "heron"), total(&world, "crane"), world.listed().len()]) == json!(expected))
                .then_some(())
        });
        git("diff --quiet");
    }
}

#[test]
#[cfg_attr(not(test_tools), ignore = "needs PostgreSQL: use tests/run")]
fn calls_go_round_replicas_that_stay_frozen_and_are_made_once() {
    let world = World::start(Wiring::Replicated, &[("a.md", "")], &[]);
    let round = |number| {
        world.call("kb_append", json!({"path": "a.md", "content": format!("line{number}\n")}));
        assert_eq!(
            (world.search(&format!("line{number}")), world.listed().len()),
            (vec!["a.md".to_owned()], 1)
        );
    };
    (0..4).for_each(round);
    let signal =
        |name| ["store", "search", "graph"].into_iter().for_each(|role| world.processes[role].signal(name));
    signal("STOP");
    (4..8).for_each(round);
    signal("CONT");
    (8..12).for_each(round);
    assert_eq!(world.on_disk("a.md"), (0..12).map(|number| format!("line{number}\n")).collect::<String>());
}

/// A connection on which all but the last `held_back` bytes of some requests have been sent.
fn sent(world: &World, message: &str, times: usize, held_back: usize) -> TcpStream {
    let (address, token, length) = (world.address("gateway"), Deployment::TOKEN, message.len());
    let request = format!(
        "POST /mcp HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\ncontent-type: application/json\r\naccept: application/json, text/event-stream\r\ncontent-length: {length}\r\n\r\n{message}"
    );
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(&request.repeat(times).as_bytes()[..request.len() * times - held_back]).unwrap();
    stream
}

#[test]
fn a_client_that_leaves_writes_all_or_nothing_and_one_that_stops_reading_holds_up_nobody() {
    let large = "word ".repeat(40_000);
    for wiring in [Wiring::Http, Wiring::Cluster] {
        let (mut random, world) =
            (seeded(), World::start(wiring, &[("a.md", ""), ("b.md", ""), ("large.md", &large)], &[]));
        let _deaf =
            [(); 40].map(|()| sent(&world, &tool_call("kb_get_page", json!({"path": "large"})), 30, 0));
        for number in 0..60 * scale() {
            let steps = ["a", "b"].map(|path| json!({"tool": "kb_append", "arguments": {"path": path, "content": format!("{number}\n")}}));
            let mut leaving = sent(
                &world,
                &tool_call("kb_batch", json!({"steps": steps})),
                1,
                usize::from(number % 3 == 0),
            );
            if number % 12 == 1 {
                leaving.read_exact(&mut [0]).unwrap();
            }
            std::thread::sleep(Duration::from_micros(random.u64(..4000)));
        }
        world.write("last.md", "");
        let text = eventually("the notes to agree", || {
            Some(world.on_disk("a.md"))
                .filter(|text| *text == world.on_disk("b.md") && world.files().len() == 4)
        });
        assert!(!text.is_empty() && text.lines().all(|line| line.parse::<u32>().unwrap() % 3 != 0), "{text}");
    }
}

#[test]
#[ignore = "waits 75 seconds: use tests/long"]
fn a_connection_that_sends_or_reads_nothing_is_closed() {
    let world = World::start(Wiring::Http, &[("large.md", &"word ".repeat(40_000))], &[]);
    world.search("word");
    let (server, read) = (&world.processes["gateway"], tool_call("kb_get_page", json!({"path": "large"})));
    let sockets = || {
        fs::read_dir(format!("/proc/{}/fd", server.child.id()))
            .unwrap()
            .flatten()
            .filter(|entry| {
                entry.path().read_link().is_ok_and(|to| to.to_string_lossy().starts_with("socket"))
            })
            .count()
    };
    let before = sockets();
    let _deaf = [(); 5].map(|()| sent(&world, &read, 100, 0));
    let mut silent = sent(&world, &read, 1, read.len() + 10);
    eventually("the connections", || (sockets() == before + 6).then_some(()));
    silent.set_read_timeout(Some(Duration::from_secs(100))).unwrap();
    silent.read_to_end(&mut Vec::new()).unwrap();
    eventually("them to close", || (sockets() <= before).then_some(()));
}
