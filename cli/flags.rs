//! The flags of every command but the admin ones, which the gateway declares.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::builder::FalseyValueParser;
use clap::{Args, Parser, Subcommand, ValueEnum};
use mdhive_gateway::admin::{DEFAULT_TENANT, parse_size};
use mdhive_gateway::http::HttpOptions;
use mdhive_gateway::{LimitOptions, Toolsets};
use mdhive_runtime::{Secret, SuppliedTokens, parse_bind};

/// An MCP server that gives AI assistants safe, fast access to Markdown vaults.
/// With no command, every role runs in this one process.
#[derive(Parser)]
#[command(name = "mdhive", version, args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    pub role: Option<Role>,
    #[command(flatten)]
    pub server: Server,
}

#[derive(Subcommand)]
pub enum Role {
    /// Call one tool, and print its result as JSON
    Call(Call),
    /// Print the tool reference
    Tools,
    /// Run only the gateway, which clients connect to
    Gateway(Box<Gateway>),
    /// Run only the store, which keeps notes and their history
    Store(Store),
    /// Run only the search service
    Search(Index),
    /// Run only the link and tag service
    Graph(Index),
    /// Run only the service that keeps tenants, users and tokens
    Auth(Auth),
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Transport {
    Stdio,
    Http,
    Both,
}

#[derive(Args)]
pub struct Server {
    #[command(flatten)]
    pub folders: Folders,
    /// How clients connect
    #[arg(long, env = "MDHIVE_TRANSPORT", default_value = "stdio", ignore_case = true)]
    pub transport: Transport,
    #[command(flatten)]
    pub storage: Storage,
    #[command(flatten)]
    pub memory: Memory,
    #[command(flatten)]
    pub front: Front,
}

#[derive(Args)]
pub struct Folders {
    /// A folder of notes to serve; may be repeated. With none, hosted vaults are served
    #[arg(long, env = "MDHIVE_VAULT", value_name = "[NAME=]DIR")]
    pub vault: Vec<PathBuf>,
    /// The tenant that owns the folders and the supplied tokens
    #[arg(long, env = "MDHIVE_TENANT", value_name = "T", default_value = DEFAULT_TENANT)]
    pub tenant: String,
}

#[derive(Args)]
pub struct Storage {
    /// Where history, tokens and caches are kept [default: your data directory]
    #[arg(long, env = "MDHIVE_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
}

impl Storage {
    pub fn dir(&self) -> Result<PathBuf> {
        let usual = || directories::BaseDirs::new().map(|dirs| dirs.data_local_dir().join("mdhive"));
        self.data_dir
            .clone()
            .or_else(usual)
            .context("there is no home directory to keep data in; give --data-dir")
    }
}

#[derive(Args)]
pub struct Memory {
    /// Idle vaults' indexes are closed beyond this, in search and in graph each
    #[arg(long, env = "MDHIVE_CACHE_MEMORY", value_name = "SIZE", default_value = "128MiB", value_parser = parse_size)]
    pub cache_memory: u64,
}

/// What the gateway role takes, alone or not.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct Front {
    /// Offer no tool that changes a note
    #[arg(long, env = "MDHIVE_READ_ONLY", value_parser = FalseyValueParser::new())]
    pub read_only: bool,
    /// Which tools to offer
    #[arg(long, env = "MDHIVE_TOOLSETS", value_name = "LIST|all", default_value = "default")]
    pub toolsets: Toolsets,
    #[command(flatten)]
    pub tokens: Tokens,
    #[command(flatten)]
    pub http: HttpOptions,
    #[command(flatten)]
    pub limits: LimitOptions,
}

#[derive(Args)]
pub struct Tokens {
    /// Accept the tokens in this file, one to a line, as `token` or `token:scope,scope`. MDHIVE_TOKEN supplies one more
    #[arg(long, env = "MDHIVE_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Accept the token in this file as the operator's, for the admin API
    #[arg(long, env = "MDHIVE_OPERATOR_TOKEN_FILE", value_name = "FILE")]
    operator_token_file: Option<PathBuf>,
}

/// Secrets have no flag, because other users can see a command line.
pub fn token_from_environment() -> Option<String> {
    ["MDHIVE_TOKEN", "PKM_MCP_TOKEN"].into_iter().find_map(|name| std::env::var(name).ok())
}

pub fn cluster_secret() -> Result<Secret> {
    Ok(Secret::new(std::env::var("MDHIVE_CLUSTER_SECRET").ok().as_deref())?)
}

impl Tokens {
    pub fn open(&self, tenant: &str) -> Result<SuppliedTokens> {
        if tenant.is_empty() {
            bail!("--tenant cannot be empty");
        }
        let token = token_from_environment();
        Ok(SuppliedTokens::new(
            tenant,
            token.as_deref(),
            self.token_file.as_deref(),
            self.operator_token_file.as_deref(),
        )?)
    }
}

#[derive(Args)]
pub struct Call {
    /// Such as kb_search; `mdhive tools` describes them
    pub tool: String,
    /// The arguments, or - to read them from standard input
    #[arg(default_value = "{}")]
    pub json: String,
    #[command(flatten)]
    pub folders: Folders,
    #[command(flatten)]
    pub storage: Storage,
    /// Refuse a tool that changes a note
    #[arg(long, env = "MDHIVE_READ_ONLY", value_parser = FalseyValueParser::new())]
    pub read_only: bool,
}

#[derive(Args)]
pub struct Listen {
    /// Where to listen. Beyond loopback, MDHIVE_CLUSTER_SECRET must be set
    #[arg(long, env = "MDHIVE_BIND", value_name = "ADDR", value_parser = parse_bind)]
    pub bind: SocketAddr,
    #[command(flatten)]
    pub storage: Storage,
}

#[derive(Args)]
pub struct Store {
    #[command(flatten)]
    pub listen: Listen,
    #[command(flatten)]
    pub folders: Folders,
}

#[derive(Args)]
pub struct Auth {
    #[command(flatten)]
    pub listen: Listen,
    /// The tenant that owns the supplied tokens
    #[arg(long, env = "MDHIVE_TENANT", value_name = "T", default_value = DEFAULT_TENANT)]
    pub tenant: String,
    #[command(flatten)]
    pub tokens: Tokens,
}

#[derive(Args)]
pub struct Index {
    #[command(flatten)]
    pub listen: Listen,
    /// The store, as a comma list of host:port
    #[arg(long, env = "MDHIVE_STORE", value_name = "ADDRS")]
    pub store: String,
    #[command(flatten)]
    pub memory: Memory,
}

#[derive(Args)]
pub struct Gateway {
    /// The store, as a comma list of host:port
    #[arg(long, env = "MDHIVE_STORE", value_name = "ADDRS")]
    pub store: String,
    /// The search service
    #[arg(long, env = "MDHIVE_SEARCH", value_name = "ADDRS")]
    pub search: String,
    /// The graph service
    #[arg(long, env = "MDHIVE_GRAPH", value_name = "ADDRS")]
    pub graph: String,
    /// The auth service
    #[arg(long, env = "MDHIVE_AUTH", value_name = "ADDRS")]
    pub auth: String,
    /// How clients connect
    #[arg(long, env = "MDHIVE_TRANSPORT", default_value = "http", ignore_case = true)]
    pub transport: Transport,
    /// The tenant that owns the supplied tokens
    #[arg(long, env = "MDHIVE_TENANT", value_name = "T", default_value = DEFAULT_TENANT)]
    pub tenant: String,
    #[command(flatten)]
    pub front: Front,
}

/// Lets `PKM_MCP_X` stand for an `MDHIVE_X` that is not set.
pub fn with_stratum_variables(command: clap::Command) -> clap::Command {
    let is_set = |name: &str| std::env::var_os(name).is_some();
    let command = command.mut_args(|flag| {
        let own = flag.get_env().and_then(|name| name.to_str()).filter(|own| !is_set(own));
        match own.map(|own| own.replacen("MDHIVE_", "PKM_MCP_", 1)).filter(|stratum| is_set(stratum)) {
            Some(stratum) => flag.env(stratum),
            None => flag,
        }
    });
    command.mut_subcommands(with_stratum_variables)
}
