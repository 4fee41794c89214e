//! `mdhive doctor`: looks at what a server with the same flags would use.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use mdhive_gateway::Services;

use crate::flags::{Cluster, Folders, Storage};
use crate::roles::{Local, gateway_for_owner};
use crate::{folders, print, serve};

#[derive(Args)]
pub struct Doctor {
    #[command(flatten)]
    folders: Folders,
    #[command(flatten)]
    storage: Storage,
    /// Check a cluster, whose store is here
    #[arg(long, env = "MDHIVE_STORE", value_name = "ADDRS", requires_all = ["auth", "search", "graph"])]
    store: Option<String>,
    /// Its auth service
    #[arg(long, env = "MDHIVE_AUTH", value_name = "ADDRS")]
    auth: Option<String>,
    /// Its search service
    #[arg(long, env = "MDHIVE_SEARCH", value_name = "ADDRS")]
    search: Option<String>,
    /// Its graph service
    #[arg(long, env = "MDHIVE_GRAPH", value_name = "ADDRS")]
    graph: Option<String>,
    /// Check this Redis
    #[arg(long, env = "MDHIVE_REDIS", value_name = "URL", hide_env_values = true)]
    redis: Option<String>,
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(Default)]
struct Report {
    faults: usize,
}

impl Report {
    fn note<T>(&mut self, what: &str, finding: Result<(T, String)>) -> Option<T> {
        print::out(&match &finding {
            Ok((_, found)) => format!("ok     {what}: {found}"),
            Err(error) => format!("FAULT  {what}: {error:#}"),
        });
        self.faults += usize::from(finding.is_err());
        finding.ok().map(|(value, _)| value)
    }

    fn services(&mut self, flags: &Doctor) -> Option<Services> {
        if flags.store.is_some() {
            let addresses = [&flags.store, &flags.auth, &flags.search, &flags.graph]
                .map(|list| list.as_deref().unwrap_or(""));
            return self.note(
                "cluster flags",
                serve::remote(addresses, &flags.cluster).map(|services| (services, "usable".to_owned())),
            );
        }
        let found = folders::resolve(&flags.folders.vault)
            .map(|found| (found.clone(), format!("{} given", found.len())));
        let vaults = self.note("folders", found)?;
        let dir = flags.storage.dir().and_then(|dir| folders::prepare_data_dir(&dir, &vaults));
        self.note("data directory", dir.map(|dir| ((), dir.display().to_string())))?;
        self.note(
            "databases",
            Local::open(&flags.storage, &flags.folders).map(|local| (local.services, "open".to_owned())),
        )
    }
}

pub async fn run(flags: Doctor) -> ExitCode {
    let mut report = Report::default();
    if let Some(services) = report.services(&flags) {
        match gateway_for_owner(&services, &flags.folders.tenant, true, None) {
            Ok(gateway) => {
                for (what, finding) in gateway.diagnose(flags.redis.as_deref()).await {
                    report.note(&what, finding.map(|found| ((), found)).map_err(Into::into));
                }
            }
            Err(error) => drop(report.note::<()>("gateway", Err(error))),
        }
    }
    if report.faults == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
