//! The admin commands, on a data directory or against a running server.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{ArgMatches, Args, Command, FromArgMatches};
use mdhive_gateway::admin::{self, DEFAULT_TENANT};
use mdhive_gateway::{Gateway, error_from_json, error_json};
use mdhive_proto::{Error, Kind};
use mdhive_runtime::blocking;
use serde_json::{Value, json};

use crate::flags::{Folders, Storage};
use crate::roles::{Local, gateway_for_owner};
use crate::{print, remote, transfer};

const NOUNS: [(&str, &str); 7] = [
    ("tenant", "Manage tenants"),
    ("vault", "Manage hosted vaults"),
    ("user", "Manage a tenant's users and their grants"),
    ("group", "Grant vaults to the groups of a tenant's sign-in provider"),
    ("client", "Manage a tenant's OAuth clients"),
    ("sso", "Let a tenant's people sign in through its OpenID Connect provider"),
    ("token", "Make, list and revoke tokens"),
];
const MAX_RATE_LIMIT_WAITS: usize = 100;

#[derive(Args)]
#[command(next_help_heading = "Where")]
struct Place {
    /// Work on this data directory, also beside a running server [default: your data directory]
    #[arg(long, env = "MDHIVE_DATA_DIR", value_name = "DIR", global = true)]
    data_dir: Option<PathBuf>,
    /// Work on this PostgreSQL database
    #[arg(long, env = "MDHIVE_DATABASE", value_name = "URL", global = true, hide_env_values = true)]
    database: Option<String>,
    /// Work through this server instead, with the token in MDHIVE_TOKEN or --token-file
    #[arg(long, env = "MDHIVE_URL", value_name = "URL", global = true)]
    url: Option<String>,
    /// A file that holds the token for --url
    #[arg(long, env = "MDHIVE_TOKEN_FILE", value_name = "FILE", global = true)]
    token_file: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true, help_heading = "Options")]
    json: bool,
    /// On a terminal, `delete` asks first unless this is given
    #[arg(long, short, global = true, help_heading = "Options")]
    yes: bool,
}

pub fn is_noun(name: &str) -> bool {
    name == "audit" || NOUNS.iter().any(|(noun, _)| *noun == name)
}

/// Each command's flags are built only if it is the one that runs.
pub fn add_commands(root: Command) -> Command {
    fn verbs(noun: Command) -> Command {
        let prefix = format!("{} ", noun.get_name());
        let declared = admin::ALL.iter().filter_map(|command| {
            Some((command.command_line.as_ref()?.add_flags)(Command::new(
                command.name.strip_prefix(&prefix)?,
            )))
        });
        let transfers = if noun.get_name() == "vault" { transfer::commands().to_vec() } else { Vec::new() };
        Place::augment_args(noun)
            .subcommand_required(true)
            .arg_required_else_help(true)
            .subcommands(declared)
            .subcommands(transfers)
    }
    fn audit(audit: Command) -> Command {
        let declared = admin::find("audit list").ok().and_then(|command| command.command_line.as_ref());
        Place::augment_args(declared.map_or(audit.clone(), |line| (line.add_flags)(audit)))
    }
    let nouns = NOUNS.map(|(noun, about)| Command::new(noun).about(about).defer(verbs));
    root.subcommands(nouns)
        .subcommand(Command::new("audit").about("Show writes, refusals and admin actions").defer(audit))
}

pub async fn run(noun: &str, matches: &ArgMatches) -> Result<ExitCode> {
    let (verb, matches) = matches.subcommand().unwrap_or(("list", matches));
    let place = Place::from_arg_matches(matches)?;
    let name = format!("{noun} {verb}");
    let client = Client::open(&place)?;
    let result = match verb {
        "import" => transfer::import(&client, &transfer::Import::from_arg_matches(matches)?).await,
        "export" => transfer::export(&client, &transfer::Export::from_arg_matches(matches)?).await,
        _ => run_declared(&client, &place, &name, matches).await,
    };
    if let Client::Local(_, gateway) = &client {
        gateway.finish().await;
    }
    if let (true, Some(error)) =
        (place.json, result.as_ref().err().and_then(|error| error.downcast_ref::<Error>()))
    {
        print::json(&json!({"error": error_json(error)}));
    }
    let result = result?;
    match result["token"].as_str().or(result["link"].as_str()) {
        _ if place.json => print::json(&result),
        Some(token) => print::out(token),
        None => print::plain(&result),
    }
    Ok(if result["failed"].as_array().is_some_and(|failed| !failed.is_empty()) {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

async fn run_declared(client: &Client, place: &Place, name: &str, matches: &ArgMatches) -> Result<Value> {
    let arguments =
        (admin::find(name)?.command_line.as_ref().context("this command has no flags")?.read_flags)(matches)?;
    let deletes = name.ends_with(" delete") || name == "vault purge";
    if deletes && !place.yes && std::io::stdin().is_terminal() && std::io::stderr().is_terminal() {
        let object = arguments["path"].as_str().or(arguments["name"].as_str()).unwrap_or_default();
        eprint!("This erases {object} and its history for good. Type its name to go on: ");
        if std::io::stdin().lines().next().transpose()?.as_deref().map(str::trim) != Some(object) {
            bail!("nothing was deleted");
        }
    }
    let result = client.run(name, arguments).await?;
    if let (true, Client::Local(local, _)) = (deletes, client) {
        local.erase_caches().await?;
    }
    Ok(result)
}

pub enum Client {
    Local(Local, Arc<Gateway>),
    Remote { agent: ureq::Agent, url: String, token: String },
}

impl Client {
    fn open(place: &Place) -> Result<Self> {
        let Some(url) = &place.url else {
            let folders =
                Folders { vault: Vec::new(), tenant: DEFAULT_TENANT.to_owned(), history_days: None };
            let local = Local::open(
                &Storage { data_dir: place.data_dir.clone(), database: place.database.clone() },
                &folders,
            )?;
            let gateway = gateway_for_owner(&local.services, DEFAULT_TENANT, false, None)?;
            return Ok(Self::Local(local, gateway));
        };
        let agent = remote::agent(url)?;
        let token = remote::token(place.token_file.as_deref())?
            .context("--url needs a token, in MDHIVE_TOKEN or --token-file")?;
        Ok(Self::Remote { agent, url: url.trim_end_matches('/').trim_end_matches("/mcp").to_owned(), token })
    }

    pub async fn run(&self, name: &str, arguments: Value) -> Result<Value, Error> {
        let (agent, url, token) = match self {
            Self::Remote { agent, url, token } => {
                (agent, format!("{url}/admin/{}", name.replace(' ', "/")), token)
            }
            Self::Local(_, gateway) => {
                let Value::Object(arguments) = arguments else {
                    return Err(Error::internal("arguments are not an object"));
                };
                return gateway.administer(name, arguments).await;
            }
        };
        let body = arguments.to_string();
        let mut waits = 0;
        loop {
            match blocking(|| post(agent, &url, token, &body)) {
                Err(error) if error.kind() == Kind::RateLimited && waits < MAX_RATE_LIMIT_WAITS => {
                    waits += 1;
                    tokio::time::sleep(Duration::from_secs(error.retry_after_seconds.into())).await;
                }
                result => return result,
            }
        }
    }
}

fn post(agent: &ureq::Agent, url: &str, token: &str, body: &str) -> Result<Value, Error> {
    let failed = |cause: String| {
        Error::new(Kind::External, format!("{url}: {cause}"))
            .hint("Check --url, and that the server is running.")
    };
    let request =
        agent.post(url).header("authorization", format!("Bearer {token}")).content_type("application/json");
    let mut response = request.send(body).map_err(|error| failed(error.to_string()))?;
    let bytes = response.body_mut().with_config().read_to_vec().map_err(|error| failed(error.to_string()))?;
    match serde_json::from_slice::<Value>(&bytes) {
        Ok(result) if response.status().is_success() => Ok(result),
        reply => Err(reply
            .ok()
            .and_then(|reply| error_from_json(&reply["error"]))
            .unwrap_or_else(|| failed(response.status().to_string()))),
    }
}
