//! The manifests, against a real kube-apiserver. No pods run, so their processes are started by hand.

use std::process::Command;

use tempfile::TempDir;

use crate::world::*;

struct ApiServer {
    port: u16,
    _processes: [Process; 2],
    dir: TempDir,
}

impl ApiServer {
    fn start() -> Self {
        let (dir, [client, peer, port]) = (TempDir::new().unwrap(), [(); 3].map(|()| free_port()));
        crate::cluster::make_certificates(dir.path());
        put(dir.path(), "tokens", "a-test-token,tester,1,system:masters\n");
        let run = |program: &str, flags: String| {
            Process::start(Command::new(program).args(flags.split_whitespace()).current_dir(dir.path()))
        };
        let etcd = format!(
            "--listen-client-urls http://127.0.0.1:{client} --advertise-client-urls http://127.0.0.1:{client} --listen-peer-urls http://127.0.0.1:{peer}"
        );
        let apiserver = format!(
            "--etcd-servers http://127.0.0.1:{client} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {port}
             --endpoint-reconciler-type none --tls-cert-file cert.pem --tls-private-key-file key.pem --token-auth-file tokens
             --service-account-key-file cert.pem --service-account-signing-key-file key.pem --service-account-issuer https://127.0.0.1
             --service-cluster-ip-range 10.0.0.0/24"
        );
        let server = Self { port, _processes: [run("kube-apiserver", apiserver), run("etcd", etcd)], dir };
        eventually("kube-apiserver", || {
            std::thread::sleep(std::time::Duration::from_millis(300));
            server.kubectl("get --raw /readyz").ok()
        });
        server
    }

    fn kubectl(&self, line: &str) -> Result<String, String> {
        let mut command = Command::new("kubectl");
        command
            .env("HOME", self.dir.path())
            .env_remove("KUBECONFIG")
            .env("NO_PROXY", "127.0.0.1")
            .current_dir(env!("CARGO_MANIFEST_DIR"));
        command.args([
            "--server",
            &format!("https://127.0.0.1:{}", self.port),
            "--token",
            "a-test-token",
            "--warnings-as-errors",
        ]);
        let output = command
            .arg("--certificate-authority")
            .arg(self.dir.path().join("ca.pem"))
            .args(line.split(' '))
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Starts each role as its manifest says. Only what a cluster would supply is replaced: the
/// addresses of services, the places of volumes, and the values of secrets.
fn run_roles(objects: &Value, database: Option<&Database>) {
    let root = TempDir::new().unwrap();
    let of_kind = |kind| list(&objects["items"]).iter().filter(move |object| object["kind"] == kind);
    let mut addresses = Vec::new();
    for service in of_kind("Service") {
        let (name, port) =
            (service["metadata"]["name"].as_str().unwrap(), &service["spec"]["ports"][0]["port"]);
        addresses.push((name, format!("{name}:{port}"), port, free_port()));
    }
    let own_port = |role: &str| {
        addresses.iter().find(|service| service.0 == role).map(|service| (service.2, service.3)).unwrap()
    };
    let secret = |key: &Value| match key.as_str().unwrap() {
        "database-url" => Some(database.unwrap().url()),
        "cluster-secret-previous" => None,
        key @ ("cluster-secret" | "operator-token") => Some(format!("the-{key}")),
        key => panic!("the documented secret has no key {key}"),
    };
    let mut processes = vec![redis(own_port("redis").1)];
    for role in Deployment::ROLES {
        let pod = &of_kind("Deployment").find(|object| object["metadata"]["name"] == role).unwrap()["spec"]["template"]
            ["spec"];
        let (container, home) = (&pod["containers"][0], root.path().join(role));
        let mut replaced: Vec<(String, String)> =
            addresses.iter().map(|service| (service.1.clone(), format!("127.0.0.1:{}", service.3))).collect();
        replaced.push((format!("0.0.0.0:{}", own_port(role).0), format!("127.0.0.1:{}", own_port(role).1)));
        replaced.push(("0.0.0.0:9090".to_owned(), "127.0.0.1:0".to_owned()));
        for mount in list(&container["volumeMounts"]) {
            let volume = list(&pod["volumes"]).iter().find(|volume| volume["name"] == mount["name"]).unwrap();
            let place = home.join(mount["name"].as_str().unwrap());
            list(&volume["secret"]["items"])
                .iter()
                .for_each(|item| put(&place, item["path"].as_str().unwrap(), secret(&item["key"]).unwrap()));
            replaced.push((mount["mountPath"].as_str().unwrap().to_owned(), place.display().to_string()));
        }
        let local = |text: &Value| {
            replaced.iter().fold(text.as_str().unwrap().to_owned(), |text, (from, to)| text.replace(from, to))
        };
        let value = |variable: &Value| {
            variable.get("value").map(local).or_else(|| secret(&variable["valueFrom"]["secretKeyRef"]["key"]))
        };
        let variables = list(&container["env"])
            .iter()
            .filter_map(|variable| Some((variable["name"].as_str()?, value(variable)?)));
        let arguments: Vec<String> = list(&container["args"]).iter().map(local).collect();
        assert!(!arguments.concat().contains("0.0.0.0") && container.get("envFrom").is_none(), "{role}");
        let mut process = Process::start(Command::new(BINARY).env_clear().envs(variables).args(arguments));
        process.address();
        processes.push(process);
    }
    let operator = Http::new(&format!("127.0.0.1:{}", own_port("gateway").1), Some("the-operator-token"));
    assert_eq!(
        [
            operator.send("GET", "/ready", &[], "").status,
            operator.admin("vault/create", json!({"name": "notes"})).status
        ],
        [200; 2]
    );
    let client =
        operator.with_token(operator.admin("token/create", json!({})).json()["token"].as_str().unwrap());
    client.write("a.md", "lantern");
    assert_eq!([client.search("lantern"), client.listed()], [["a.md"]; 2]);
    let host = &of_kind("Ingress").next().unwrap()["spec"]["rules"][0]["host"];
    assert_eq!(
        client.send("POST", "/mcp", &[("host", host.as_str().unwrap())], &request("ping", json!({}))).status,
        200
    );
    assert!(!processes.iter().any(|process| process.log().contains("Redis does not answer")));
}

#[test]
#[cfg_attr(not(test_tools), ignore = "needs kube-apiserver, etcd and PostgreSQL: use tests/run")]
fn both_overlays_are_accepted_without_a_warning_and_their_roles_start_and_serve() {
    let server = ApiServer::start();
    for (overlay, database) in [("base", None), ("production", Some(Database::empty()))] {
        let objects = server
            .kubectl(&format!("apply --validate=strict --output json --kustomize k8s/{overlay}"))
            .unwrap();
        let objects: Value = serde_json::from_str(&objects).unwrap();
        assert!(!texts(&objects["items"], "kind").contains(&"Secret".to_owned()));
        run_roles(&objects, database.as_ref());
    }
    // The namespace does warn of a pod that is not restricted.
    assert_mentions(
        &server.kubectl("create deployment loose --image x --namespace mdhive").unwrap_err(),
        &["PodSecurity"],
    );
}
