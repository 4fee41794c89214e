//! mdhive as one process, five or ten, with data of its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;
use tempfile::TempDir;

use crate::{Client, Database, Http, Process, Stdio, free_port};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wiring {
    Stdio,
    Http,
    Cluster,
    /// Two replicas of every role on PostgreSQL, so hosted vaults only.
    Replicated,
}

pub struct Deployment {
    /// By name: a role, or a role and a number such as `store-2`. One process is the `gateway`.
    pub processes: BTreeMap<String, Process>,
    pub wiring: Wiring,
    pub database: Option<Database>,
    /// For every process started from now on.
    pub env: BTreeMap<String, String>,
    /// A program and its arguments, which runs the binary.
    pub wrapper: Vec<String>,
    binary: PathBuf,
    vault_flags: Vec<String>,
    gateway_flags: Vec<String>,
    addresses: BTreeMap<String, String>,
    stdio: Option<Stdio>,
    /// Calls go to each in turn.
    gateways: Vec<Http>,
    calls: AtomicUsize,
    home: TempDir,
}

impl Deployment {
    /// Accepted with every scope but `kb:admin`, in the tenant `local`.
    pub const TOKEN: &str = "a-token-from-the-environment";
    pub const OPERATOR: &str = "the-operator-s-token";
    pub const ROLES: [&str; 5] = ["store", "auth", "search", "graph", "gateway"];

    /// Nothing runs yet. With no `vaults`, hosted ones are served.
    pub fn new(binary: &str, wiring: Wiring, vaults: &[&str], gateway_flags: &[&str]) -> Self {
        let home = TempDir::new().unwrap();
        std::fs::write(home.path().join("operator"), Self::OPERATOR).unwrap();
        let names = Self::ROLES.into_iter().flat_map(|role| [role.to_owned(), format!("{role}-2")]);
        Self {
            processes: BTreeMap::new(),
            wiring,
            database: (wiring == Wiring::Replicated).then(Database::empty),
            env: BTreeMap::new(),
            wrapper: Vec::new(),
            binary: binary.into(),
            vault_flags: vaults.iter().flat_map(|vault| ["--vault", vault]).map(str::to_owned).collect(),
            gateway_flags: gateway_flags.iter().map(|&flag| flag.to_owned()).collect(),
            addresses: names.map(|name| (name, format!("127.0.0.1:{}", free_port()))).collect(),
            stdio: None,
            gateways: Vec::new(),
            calls: AtomicUsize::new(0),
            home,
        }
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.home().join("data")
    }

    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.insert(name.to_owned(), value.to_owned());
    }

    /// Lets the processes download a model as this one could.
    pub fn allow_downloads(&mut self) {
        let is_needed = |name: &str| {
            name.starts_with("HF_") || name.starts_with("SSL_CERT") || name.to_uppercase().ends_with("_PROXY")
        };
        self.env.extend(std::env::vars().filter(|(name, _)| is_needed(name)));
    }

    /// The binary, with this deployment's data and secrets and nothing else from the environment.
    pub fn command(&self) -> Command {
        let mut words = self.wrapper.iter().map(Path::new).chain([&*self.binary]);
        let mut command = Command::new(words.next().unwrap());
        command
            .args(words)
            .env_clear()
            .env("HOME", self.home())
            .env("MDHIVE_DATA_DIR", self.data_dir())
            .current_dir(self.home());
        command
            .env("MDHIVE_TOKEN", Self::TOKEN)
            .env("MDHIVE_OPERATOR_TOKEN_FILE", self.home().join("operator"));
        command.env("MDHIVE_CLUSTER_SECRET", "the cluster's secret").env("MDHIVE_RATE_LIMIT_RPS", "0");
        command
            .envs(self.database.iter().map(|database| ("MDHIVE_DATABASE", database.url())))
            .envs(&self.env);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.command().args(arguments).output().unwrap()
    }

    /// An admin command that must succeed, given as words with spaces between them.
    #[track_caller]
    pub fn admin(&self, line: &str) -> Value {
        let output = self.command().args(line.split(' ')).arg("--json").output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// A client with a new token, made with these flags.
    #[track_caller]
    pub fn client(&self, flags: &str) -> Http {
        self.http().with_token(self.admin(format!("token create {flags}").trim())["token"].as_str().unwrap())
    }

    pub fn started(mut self) -> Self {
        self.start();
        self
    }

    fn replicas(&self, role: &str) -> Vec<String> {
        [role.to_owned(), format!("{role}-2")][..if self.wiring == Wiring::Replicated { 2 } else { 1 }]
            .to_vec()
    }

    /// Starts every process at the same moment, as a cluster would.
    pub fn start(&mut self) {
        if self.wiring == Wiring::Stdio {
            let mut command = self.command();
            // The token is for HTTP, unless a test sets one.
            command.env_remove("MDHIVE_TOKEN").envs(&self.env);
            let mut process = Process::start(command.args(&self.vault_flags).args(&self.gateway_flags));
            self.stdio = Some(Stdio::of(&mut process));
            self.processes.insert("gateway".to_owned(), process);
            return;
        }
        let roles = if self.wiring == Wiring::Http { &["gateway"][..] } else { &Self::ROLES };
        self.processes = roles
            .iter()
            .flat_map(|role| self.replicas(role))
            .map(|name| (name.clone(), self.launch(&name)))
            .collect();
        self.processes.values_mut().for_each(|process| drop(process.address()));
        self.gateways = self
            .replicas("gateway")
            .iter()
            .map(|name| Http::new(self.address(name), Some(Self::TOKEN)))
            .collect();
    }

    fn launch(&self, name: &str) -> Process {
        let role = name.split('-').next().unwrap();
        let mut command = self.command();
        let addresses =
            |role| self.replicas(role).iter().map(|name| self.address(name)).collect::<Vec<_>>().join(",");
        let peers = |roles: &[&'static str]| {
            roles.iter().flat_map(|role| [format!("--{role}"), addresses(role)]).collect::<Vec<_>>()
        };
        match role {
            "gateway" if self.wiring == Wiring::Http => {
                command.args(["--transport", "http"]).args(&self.vault_flags).args(&self.gateway_flags)
            }
            "gateway" => {
                command.arg(role).args(peers(&["store", "search", "graph", "auth"])).args(&self.gateway_flags)
            }
            "store" => command.arg(role).args(&self.vault_flags),
            "auth" => command.arg(role),
            _ => command.arg(role).args(peers(&["store"])),
        };
        Process::start(command.args(["--bind", self.address(name)]))
    }

    /// Starts one process, in place of any of that name. The client is for a gateway.
    pub fn start_role(&mut self, name: &str) -> Http {
        self.processes.remove(name);
        let mut process = self.launch(name);
        let address = process.address();
        self.processes.insert(name.to_owned(), process);
        Http::new(&address, Some(Self::TOKEN))
    }

    pub fn address(&self, name: &str) -> &str {
        &self.addresses[name]
    }

    /// Kills every process, as a crash would.
    pub fn stop(&mut self) {
        self.processes.clear();
    }

    pub fn restart(&mut self) {
        self.stop();
        self.start();
    }

    pub fn http(&self) -> &Http {
        &self.gateways[self.calls.fetch_add(1, Ordering::Relaxed) % self.gateways.len()]
    }

    pub fn stdio(&self) -> &Stdio {
        self.stdio.as_ref().unwrap()
    }

    pub fn log(&self) -> String {
        self.processes.values().map(Process::log).collect()
    }
}

impl Client for Deployment {
    fn exchange(&self, message: &str) -> String {
        self.stdio.as_ref().map_or_else(|| self.http().exchange(message), |stdio| stdio.exchange(message))
    }
}
