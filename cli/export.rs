//! `mdhive export`: one note as a file.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use mdhive_gateway::Format;

use crate::flags::{Folders, Storage};
use crate::roles::{Local, gateway_for_owner};

#[derive(Args)]
pub struct Export {
    /// Its path in the vault
    note: String,
    /// The file to write, or - for standard output [default: the note's name, in this folder]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// [default: by the ending of --output, or else html]
    #[arg(long, short, ignore_case = true)]
    format: Option<Format>,
    /// Put 1, 1.1 and so on before the headings
    #[arg(long)]
    number_headings: bool,
    /// Replace the file if it exists
    #[arg(long, alias = "force")]
    overwrite: bool,
    #[command(flatten)]
    folders: Folders,
    #[command(flatten)]
    storage: Storage,
}

pub async fn run(flags: Export) -> Result<()> {
    let by_ending = || Format::from_str(flags.output.as_ref()?.extension()?.to_str()?, true).ok();
    let gateway = gateway_for_owner(
        &Local::open(&flags.storage, &flags.folders)?.services,
        &flags.folders.tenant,
        true,
        None,
    )?;
    let rendered = gateway
        .export_locally(
            &flags.note,
            flags.format.or_else(by_ending).unwrap_or(Format::Html),
            flags.number_headings,
        )
        .await?;
    rendered
        .not_embedded
        .iter()
        .for_each(|name| eprintln!("mdhive: {name:?} is not embedded, and is shown by its name"));
    let file = flags.output.unwrap_or_else(|| rendered.path.rsplit('/').next().unwrap_or_default().into());
    if file.as_os_str() == "-" {
        return Ok(std::io::stdout().write_all(&rendered.bytes)?);
    }
    rendered.save(&file, flags.overwrite)?;
    crate::print::out(&file.to_string_lossy());
    Ok(())
}
