//! `mdhive vault import` and `export`: a folder in and out of a hosted vault, a page at a time.

mod export;
mod import;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Command};
use indicatif::{ProgressBar, ProgressStyle};
use mdhive_gateway::admin::Command as AdminCommand;
use mdhive_gateway::admin::transfer::{Files, ListFiles};
use mdhive_proto::Error;

pub use self::export::{Export, export};
pub use self::import::{Import, import};
use crate::admin::Client;

#[derive(Args)]
struct Ends {
    /// The hosted vault
    name: String,
    /// The folder
    dir: PathBuf,
    /// The tenant; `local`, or your own, unless given
    #[arg(long, env = "MDHIVE_TENANT", value_name = "T")]
    tenant: Option<String>,
}

pub fn commands() -> [Command; 2] {
    [Import::augment_args(Command::new("import")), Export::augment_args(Command::new("export"))]
}

impl Ends {
    async fn page(&self, client: &Client, after: i64, with_bodies: bool) -> Result<Files, Error> {
        let request = ListFiles { tenant: self.tenant.clone(), name: self.name.clone(), after, with_bodies };
        let page = client.run(ListFiles::NAME, serde_json::json!(request)).await?;
        serde_json::from_value(page).map_err(Error::internal)
    }

    /// The vault's files, without their bodies.
    async fn manifest(&self, client: &Client) -> Result<Files, Error> {
        let mut all = self.page(client, 0, false).await?;
        while all.next != 0 {
            let page = self.page(client, all.next, false).await?;
            all.files.extend(page.files);
            all.next = page.next;
        }
        Ok(all)
    }
}

/// Drawn only on a terminal.
fn progress(bytes: u64) -> Result<ProgressBar> {
    Ok(ProgressBar::new(bytes)
        .with_style(ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?))
}
