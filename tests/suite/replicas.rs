//! Two replicas of every role on PostgreSQL: losing any one loses nothing.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use crate::world::*;

fn replicated() -> Deployment {
    let deployment = Deployment::new(BINARY, Wiring::Replicated, &[], &[]).started();
    host(&deployment, "local", "notes", &[("first.md", "badger")]);
    deployment
}

/// Like a load balancer: a gateway that gives no HTTP reply at all is passed over. Any other failure shows.
struct Balanced(Vec<Http>, AtomicU64);

impl Client for Balanced {
    fn exchange(&self, message: &str) -> String {
        eventually("a gateway", || {
            self.0[self.1.fetch_add(1, SeqCst) as usize % 2].try_send("POST", "/mcp", &[], message).ok()
        })
        .body
    }
}

/// Writers count up in their own notes and readers check on them, while `disturb` restarts each replica in turn.
fn under_load(keyed: bool, disturb: impl Fn(&mut Deployment, &str) + Sync) {
    let mut deployment = replicated();
    let client = Balanced(vec![deployment.http().clone(), deployment.http().clone()], AtomicU64::new(0));
    let (acknowledged, done) = ([const { AtomicU64::new(0) }; 3], AtomicBool::new(false));
    let write = |writer: usize| {
        let mut revision = Value::Null;
        while !done.load(SeqCst) {
            let count = acknowledged[writer].load(SeqCst) + 1;
            let (content, key) =
                (format!("w{writer} {count} [[first]]"), keyed.then(|| format!("{writer}-{count}")));
            let arguments = json!({"path": format!("{writer}.md"), "content": content, "expected_revision": revision, "idempotency_key": key});
            revision = client.call("kb_write_page", arguments)["revision"].take();
            acknowledged[writer].store(count, SeqCst);
        }
    };
    let read = || {
        for writer in (0..3).cycle().take_while(|_| !done.load(SeqCst)) {
            let Some(least) = Some(acknowledged[writer].load(SeqCst)).filter(|&count| count > 0) else {
                continue;
            };
            let seen = [
                client.read(&format!("{writer}.md"))["content"].take(),
                client.call("kb_search", json!({"query": format!("w{writer}")}))["results"][0]["snippet"]
                    .take(),
                client.call("kb_backlinks", json!({"path": "first"}))["backlinks"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .find(|link| link["source_page"] == format!("{writer}.md"))
                    .unwrap()["context"]
                    .clone(),
            ];
            seen.iter().for_each(|text| {
                assert!(
                    text.as_str().unwrap().split(' ').nth(1).unwrap().parse::<u64>().unwrap() >= least,
                    "{seen:?} < {least}"
                )
            });
        }
    };
    std::thread::scope(|threads| {
        let workers: Vec<_> = (0..3)
            .map(|writer| threads.spawn(move || write(writer)))
            .chain([threads.spawn(read), threads.spawn(read)])
            .collect();
        let disturber = threads.spawn(|| {
            for name in deployment.processes.keys().cloned().collect::<Vec<_>>() {
                let before = acknowledged[0].load(SeqCst);
                eventually("more writes", || {
                    (acknowledged[0].load(SeqCst) > before + 5
                        || workers.iter().any(|worker| worker.is_finished()))
                    .then_some(())
                });
                disturb(&mut deployment, &name);
            }
            drop(workers);
        });
        let outcome = disturber.join();
        done.store(true, SeqCst);
        outcome.unwrap();
    });
    // The import was the first change, so each write was made exactly once.
    let writes: u64 = acknowledged.iter().map(|count| count.load(SeqCst)).sum();
    assert_eq!(client.write("last.md", "")["change"], writes + 2);
}

#[test]
#[cfg_attr(not(test_tools), ignore = "needs PostgreSQL: use tests/run")]
fn killing_each_replica_in_turn_fails_no_read_or_keyed_write() {
    under_load(true, |deployment, name| {
        deployment.processes.remove(name);
        std::thread::sleep(Duration::from_millis(150));
        deployment.start_role(name);
    });
}

#[test]
#[cfg_attr(not(test_tools), ignore = "needs PostgreSQL: use tests/run")]
fn a_rolling_restart_fails_no_call() {
    under_load(false, |deployment, name| {
        let process = deployment.processes.get_mut(name).unwrap();
        process.signal("TERM");
        assert!(process.wait().success(), "{name}");
        deployment.start_role(name);
    });
}

#[test]
#[cfg_attr(not(test_tools), ignore = "needs PostgreSQL: use tests/run")]
fn a_vault_keeps_to_one_replica_and_goes_back_to_it_after_a_restart() {
    let mut deployment = replicated();
    let ports = [free_port(), free_port()];
    let start = |deployment: &mut Deployment, replica: usize| {
        deployment.set_env("MDHIVE_METRICS_BIND", &format!("127.0.0.1:{}", ports[replica]));
        deployment.start_role(["search", "search-2"][replica]);
    };
    let is_used = |replica: usize| {
        Http::new(&format!("127.0.0.1:{}", ports[replica]), None)
            .send("GET", "/metrics", &[], "")
            .body
            .contains("Search/Find")
    };
    (0..2).for_each(|replica| start(&mut deployment, replica));
    (0..10).for_each(|_| drop(deployment.search("badger")));
    let favourite = usize::from(is_used(1));
    assert!(is_used(favourite) && !is_used(1 - favourite));

    deployment.processes.remove(["search", "search-2"][favourite]);
    assert_eq!([deployment.search("badger"), deployment.search("badger")], [["first.md"]; 2]);
    start(&mut deployment, favourite);
    std::thread::sleep(Duration::from_millis(900));
    deployment.search("badger");
    assert!(is_used(favourite));
}

#[test]
#[cfg_attr(not(test_tools), ignore = "needs PostgreSQL: use tests/run")]
fn a_restored_database_gives_the_restored_answers_whatever_the_caches_hold() {
    let mut deployment = replicated();
    let names = ["store", "store-2", "auth", "auth-2"];
    names.iter().for_each(|name| drop(deployment.processes.remove(*name)));
    let backup = deployment.database.as_ref().unwrap().copy();
    names.iter().for_each(|name| drop(deployment.start_role(name)));
    deployment.write("lost.md", "crane [[first]]");
    assert_eq!((deployment.search("crane").len(), deployment.listed().len()), (1, 2));

    deployment.database = Some(backup);
    names.iter().for_each(|name| drop(deployment.start_role(name)));
    // This change has the number that the lost one had.
    deployment.write("kept.md", "heron");
    assert_eq!(
        (deployment.search("crane heron"), deployment.listed()),
        (vec!["kept.md".to_owned()], vec!["first.md".to_owned(), "kept.md".to_owned()])
    );
}

#[test]
#[cfg_attr(not(test_tools), ignore = "needs PostgreSQL: use tests/run")]
fn connections_that_the_database_closed_are_replaced() {
    let deployment = replicated();
    deployment.read("first.md");
    let ended = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'mdhive' AND state = 'idle'";
    assert!(deployment.database.as_ref().unwrap().query(ended).contains('t'));
    (0..4).for_each(|number| drop(deployment.write("first.md", &number.to_string())));
}

#[test]
#[cfg_attr(not(test_tools), ignore = "needs PostgreSQL: use tests/run")]
fn migrate_copies_history_and_credentials_into_postgresql() {
    let mut world = World::start(Wiring::Http, &[("folder.md", "heron"), ("p.png", "x")], &[]);
    host(&world, "acme", "notes", &[("a.md", "old")]);
    let (token, revision) =
        (world.client("--tenant acme").token.unwrap(), world.read("folder.md")["revision"].clone());
    world.write("folder.md", "crane");
    let early = world.run(&["migrate", "--database", "postgres://127.0.0.1:1/unused"]);
    assert_mentions(&String::from_utf8_lossy(&early.stderr), &["in use", "stop"]);
    world.stop();

    let mut target = Deployment::new(BINARY, Wiring::Replicated, &[], &[]);
    let migrate = |target: &Deployment| {
        target.command().args(["migrate", "--data-dir"]).arg(world.data_dir()).output().unwrap()
    };
    assert_mentions(&String::from_utf8_lossy(&migrate(&target).stdout), &["Copied", "庭"]);
    assert_mentions(&String::from_utf8_lossy(&migrate(&target).stderr), &["already holds"]);
    target.start();
    assert_eq!(target.http().with_token(&token).search("old"), ["a.md"]);
    assert_eq!(
        target.call("kb_get_page", json!({"path": "folder.md", "revision": revision}))["content"],
        "heron"
    );
    assert_mentions(&target.admin("audit"), &["folder.md", "token create"]);
    assert_eq!(target.admin(&format!("vault import 庭 {}", world.root().display()))["sent"], 1);
    let folder = target.run(&["--vault", world.root().to_str().unwrap()]);
    assert_mentions(&String::from_utf8_lossy(&folder.stderr), &["needs SQLite"]);
}

#[test]
#[cfg_attr(not(test_tools), ignore = "needs PostgreSQL: use tests/run")]
fn the_database_s_certificate_is_verified_when_that_is_asked_for() {
    let (mut deployment, other) =
        (Deployment::new(BINARY, Wiring::Replicated, &[], &[]), tempfile::TempDir::new().unwrap());
    crate::cluster::make_certificates(other.path());
    let (url, own) =
        (deployment.database.as_ref().unwrap().url(), std::env::var("MDHIVE_TEST_POSTGRES_CA").unwrap());
    let cases = [
        (format!("sslmode=verify-full&sslrootcert={own}"), true),
        ("sslmode=require".to_owned(), true),
        ("sslmode=verify-full".to_owned(), false),
        (format!("sslrootcert={}/ca.pem", other.path().display()), false),
    ];
    for (settings, connects) in cases {
        deployment.set_env("MDHIVE_DATABASE", &format!("{}?{settings}", url.replace('@', ":a-password@")));
        let output = deployment.run(&["tenant", "list"]);
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() == connects
                && complaint.contains("certificate") != connects
                && !complaint.contains("a-password"),
            "{settings}: {complaint}"
        );
    }
}
