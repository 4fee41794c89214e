//! `mdhive setup`: a client's configuration, printed or merged into its own file.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, Item, Table, value};

use crate::{folders, print};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Client {
    ClaudeDesktop,
    ClaudeCode,
    Codex,
    Cursor,
    #[value(alias = "vs-code")]
    Vscode,
}

#[derive(Args)]
pub struct Setup {
    /// [default: print for each]
    #[arg(ignore_case = true)]
    client: Option<Client>,
    /// A folder of notes; may be repeated
    #[arg(long, env = "MDHIVE_VAULT", value_name = "[NAME=]DIR", required_unless_present = "url")]
    vault: Vec<PathBuf>,
    /// A remote mdhive, in place of folders
    #[arg(long, value_name = "URL")]
    url: Option<String>,
    /// What the client calls the server
    #[arg(long, default_value = "mdhive")]
    name: String,
    /// Merge it into the client's file, and keep a backup of that
    #[arg(long, requires = "client")]
    write: bool,
    /// More flags for the server
    #[arg(last = true, value_name = "FLAG")]
    flags: Vec<String>,
}

impl Client {
    fn file(self) -> Result<PathBuf> {
        let dirs = directories::BaseDirs::new().context("there is no home directory")?;
        let chosen = |name, usual: PathBuf| std::env::var_os(name).map_or(usual, PathBuf::from);
        Ok(match self {
            Self::ClaudeDesktop => dirs.config_dir().join("Claude/claude_desktop_config.json"),
            Self::ClaudeCode => chosen("CLAUDE_CONFIG_DIR", dirs.home_dir().to_owned()).join(".claude.json"),
            Self::Codex => chosen("CODEX_HOME", dirs.home_dir().join(".codex")).join("config.toml"),
            Self::Cursor => dirs.home_dir().join(".cursor/mcp.json"),
            Self::Vscode => dirs.config_dir().join("Code/User/mcp.json"),
        })
    }

    /// `old` with the server's command set. Its other settings, such as `env`, stay.
    fn merged(self, old: &str, name: &str, command: &str, arguments: &[String]) -> Result<String> {
        let misshapen = "its list of servers is not laid out as expected";
        if self == Self::Codex {
            let mut file: DocumentMut = old.parse()?;
            let mut implicit = Table::new();
            implicit.set_implicit(true);
            let servers = file
                .entry("mcp_servers")
                .or_insert(Item::Table(implicit))
                .as_table_like_mut()
                .context(misshapen)?;
            let server =
                servers.entry(name).or_insert(toml_edit::table()).as_table_like_mut().context(misshapen)?;
            let for_http = [
                "url",
                "auth",
                "oauth",
                "oauth_resource",
                "bearer_token",
                "bearer_token_env_var",
                "http_headers",
                "http_headers_helper",
                "env_http_headers",
            ];
            for_http.into_iter().for_each(|key| drop(server.remove(key)));
            server.insert("command", value(command));
            server.insert("args", value(Array::from_iter(arguments)));
            return Ok(file.to_string());
        }
        let mut file: Value = serde_json::from_str(if old.trim().is_empty() { "{}" } else { old })?;
        let mut server = file.as_object_mut().context(misshapen)?;
        for key in [if self == Self::Vscode { "servers" } else { "mcpServers" }, name] {
            server = server.entry(key).or_insert(json!({})).as_object_mut().context(misshapen)?;
        }
        server.retain(|key, value| {
            !(["url", "headers"].contains(&key.as_str()) || (key == "type" && value != "stdio"))
        });
        server.extend(
            matches!(self, Self::Vscode | Self::ClaudeCode).then(|| ("type".to_owned(), "stdio".into())),
        );
        server.extend([("command".to_owned(), command.into()), ("args".to_owned(), arguments.into())]);
        Ok(format!("{file:#}\n"))
    }
}

pub fn run(flags: &Setup) -> Result<()> {
    // A client may start with another PATH and in another folder.
    let command = std::env::current_exe()?.to_string_lossy().into_owned();
    let mut arguments: Vec<String> = match &flags.url {
        Some(url) => crate::remote::agent(url).map(|_| vec!["connect".to_owned(), url.clone()])?,
        None => {
            let vault = |(name, root): (String, PathBuf)| {
                if root.ends_with(&name) {
                    root.display().to_string()
                } else {
                    format!("{name}={}", root.display())
                }
            };
            folders::resolve(&flags.vault)?
                .into_iter()
                .flat_map(|folder| ["--vault".to_owned(), vault(folder)])
                .collect()
        }
    };
    arguments.extend(flags.flags.iter().cloned());
    for client in
        Client::value_variants().iter().filter(|&&client| flags.client.is_none_or(|chosen| chosen == client))
    {
        let (file, merged) =
            (client.file()?, |old: &str| client.merged(old, &flags.name, &command, &arguments));
        if !flags.write {
            eprintln!("For {}:", file.display());
            print::out(&merged("")?);
            continue;
        }
        let old = match std::fs::read_to_string(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            old => old.with_context(|| format!("cannot read {}", file.display()))?,
        };
        let new = match merged(old.trim_start_matches('\u{feff}')) {
            Ok(new) => new,
            Err(cause) => bail!(
                "{} was left unchanged: {cause}. If it has comments, leave out --write and paste the entry.",
                file.display()
            ),
        };
        if new != old && !old.is_empty() {
            let backup = (1..)
                .map(|number| file.with_added_extension(format!("{number}.bak")))
                .find(|backup| !backup.exists())
                .unwrap_or_default();
            folders::write_privately(&backup, old.as_bytes())?;
            print::out(&format!("The old file is kept as {}.", backup.display()));
        }
        // A symlink, as into a repository of dotfiles, stays one.
        folders::write_privately(&file.canonicalize().unwrap_or(file.clone()), new.as_bytes())?;
        print::out(&format!(
            "Wrote {}, with the arguments {arguments:?}. Restart the client.",
            file.display()
        ));
    }
    Ok(())
}
