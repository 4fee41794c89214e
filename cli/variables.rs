//! The environment variables of the servers that mdhive replaces.

use clap::{ArgMatches, Command};
use mdhive_gateway::Profile;

fn value(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Lets the variable that `other` names stand for a flag's own, if that is not set.
fn with_other_names(command: Command, other: &impl Fn(&str) -> Option<String>) -> Command {
    let is_set = |name: &str| std::env::var_os(name).is_some();
    let command = command.mut_args(|flag| {
        let own = flag.get_env().and_then(|name| name.to_str()).filter(|own| !is_set(own));
        match own.and_then(other).filter(|other| is_set(other)) {
            Some(other) => flag.env(other),
            None => flag,
        }
    });
    command.mut_subcommands(|command| with_other_names(command, other))
}

/// Changes the flags of the commands that serve clients.
fn in_front(command: Command, change: impl Fn(Command) -> Command) -> Command {
    change(command).mut_subcommand("gateway", change)
}

/// `--toolsets` and `--profile` have variables only here: `token create` must not take a server's for its own.
pub fn usual(command: Command) -> Command {
    let command = in_front(command, |front| {
        front
            .mut_arg("toolsets", |flag| flag.env("MDHIVE_TOOLSETS"))
            .mut_arg("profile", |flag| flag.env("MDHIVE_PROFILE"))
    });
    with_other_names(command, &|own| Some(own.replacen("MDHIVE_", "PKM_MCP_", 1)))
}

pub fn profile(matches: &ArgMatches) -> Option<Profile> {
    matches.subcommand_matches("gateway").unwrap_or(matches).get_one("profile").copied()
}

pub fn of_profile(command: Command, profile: Profile) -> Command {
    let (names, bind): (&[(&str, &str)], _) = match profile {
        Profile::Native => return command,
        Profile::Pf => (&[], "127.0.0.1:8765".to_owned()),
        Profile::Solomd => (&[("MDHIVE_AUTH_TOKEN", "SOLOMD_MCP_TOKEN")], "127.0.0.1:8765".to_owned()),
        Profile::Mdnest => (
            &[
                ("MDHIVE_AUTH_TOKEN", "MDNEST_TOKEN"),
                ("MDHIVE_TRANSPORT", "MCP_TRANSPORT"),
                ("MDHIVE_MCP_PATH", "MCP_HTTP_PATH"),
                ("MDHIVE_PUBLIC_URL", "MCP_PUBLIC_URL"),
            ],
            format!(
                "{}:{}",
                value("MCP_HTTP_HOST").as_deref().unwrap_or("127.0.0.1"),
                value("MCP_HTTP_PORT").as_deref().unwrap_or("3000")
            ),
        ),
    };
    let switches =
        [("ENABLE_TASK_BOARD", ",tasks"), ("ENABLE_MARP", ",slides"), ("ENABLE_EXCALIDRAW", ",drawings")];
    let is_on = |name: &str| {
        value(name).is_none_or(|value| !["false", "0", "no", "off"].contains(&&*value.to_lowercase()))
    };
    let on: Vec<&str> = switches
        .into_iter()
        .filter(|(name, _)| profile != Profile::Mdnest || is_on(name))
        .map(|(_, toolset)| toolset)
        .collect();
    let toolsets = (on.len() < switches.len()).then(|| format!("default{}", on.concat()));
    let command = in_front(command, |front| {
        front
            .mut_arg("bind", |flag| flag.default_value(&bind))
            .mut_arg("toolsets", |flag| flag.default_values(toolsets.clone()))
    });
    with_other_names(command, &|own| {
        names.iter().find(|(name, _)| *name == own).map(|(_, other)| other.to_string())
    })
}

/// mdnest's list, for `mdhive client allow`.
pub fn redirect_origins() -> Option<Vec<String>> {
    Some(
        value("MCP_ALLOWED_REDIRECT_ORIGINS")?
            .split(',')
            .map(str::trim)
            .filter(|origin| !origin.is_empty())
            .map(str::to_owned)
            .collect(),
    )
}
