//! mdhive as one process or five, with a data directory of its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use crate::{Client, Http, Process, Stdio};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wiring {
    Stdio,
    Http,
    Cluster,
}

pub struct Deployment {
    /// By role. One process is the `gateway`.
    pub processes: BTreeMap<String, Process>,
    pub wiring: Wiring,
    binary: PathBuf,
    vault_flags: Vec<String>,
    gateway_flags: Vec<String>,
    addresses: BTreeMap<String, String>,
    stdio: Option<Stdio>,
    http: Option<Http>,
    home: TempDir,
}

impl Deployment {
    /// Accepted with every scope but `kb:admin`, in the tenant `local`.
    pub const TOKEN: &str = "a-token-from-the-environment";
    pub const OPERATOR: &str = "the-operator-s-token";

    /// Nothing runs yet. With no `vaults`, hosted ones are served.
    pub fn new(binary: &str, wiring: Wiring, vaults: &[&str], gateway_flags: &[&str]) -> Self {
        let home = TempDir::new().unwrap();
        std::fs::write(home.path().join("operator"), Self::OPERATOR).unwrap();
        Self {
            processes: BTreeMap::new(),
            wiring,
            binary: binary.into(),
            vault_flags: vaults.iter().flat_map(|vault| ["--vault", vault]).map(str::to_owned).collect(),
            gateway_flags: gateway_flags.iter().map(|&flag| flag.to_owned()).collect(),
            addresses: BTreeMap::new(),
            stdio: None,
            http: None,
            home,
        }
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.home().join("data")
    }

    /// The binary, with this deployment's data directory and secrets and nothing else from the environment.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.binary);
        command
            .env_clear()
            .env("HOME", self.home())
            .env("MDHIVE_DATA_DIR", self.data_dir())
            .current_dir(self.home());
        command
            .env("MDHIVE_TOKEN", Self::TOKEN)
            .env("MDHIVE_OPERATOR_TOKEN_FILE", self.home().join("operator"));
        command.env("MDHIVE_CLUSTER_SECRET", "the cluster's secret").env("MDHIVE_RATE_LIMIT_RPS", "0");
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

    pub fn start(&mut self) {
        if self.wiring == Wiring::Stdio {
            let mut process =
                Process::start(self.command().args(&self.vault_flags).args(&self.gateway_flags));
            self.stdio = Some(Stdio::of(&mut process));
            self.processes.insert("gateway".to_owned(), process);
            return;
        }
        if self.wiring == Wiring::Cluster {
            ["store", "auth", "search", "graph"].into_iter().for_each(|role| drop(self.start_role(role)));
        }
        self.http = Some(self.start_role("gateway"));
    }

    /// Starts a role, on its earlier address if it had one. `gateway-2` is one more gateway.
    pub fn start_role(&mut self, name: &str) -> Http {
        let role = name.split('-').next().unwrap();
        let mut command = self.command();
        let peers = |roles: &[&str]| {
            roles
                .iter()
                .flat_map(|role| [format!("--{role}"), self.addresses[*role].clone()])
                .collect::<Vec<_>>()
        };
        match (self.wiring, role) {
            (Wiring::Cluster, "gateway") => {
                command.arg(role).args(peers(&["store", "search", "graph", "auth"])).args(&self.gateway_flags)
            }
            (_, "gateway") => {
                command.args(["--transport", "http"]).args(&self.vault_flags).args(&self.gateway_flags)
            }
            (_, "store") => command.arg(role).args(&self.vault_flags),
            (_, "auth") => command.arg(role),
            _ => command.arg(role).args(peers(&["store"])),
        };
        let mut process = Process::start(
            command.args(["--bind", self.addresses.get(name).map_or("127.0.0.1:0", String::as_str)]),
        );
        let address = process.address();
        self.processes.insert(name.to_owned(), process);
        self.addresses.insert(name.to_owned(), address.clone());
        Http::new(&address, Some(Self::TOKEN))
    }

    pub fn address(&self, role: &str) -> &str {
        &self.addresses[role]
    }

    /// Kills every process, as a crash would.
    pub fn stop(&mut self) {
        self.processes.clear();
        self.addresses.clear();
    }

    pub fn restart(&mut self) {
        self.stop();
        self.start();
    }

    pub fn http(&self) -> &Http {
        self.http.as_ref().expect("this wiring has no HTTP")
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
