//! A database of its own on the PostgreSQL server that `MDHIVE_TEST_POSTGRES` names.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

pub struct Database {
    pub name: String,
}

fn url_of(name: &str) -> String {
    format!("{}/{name}", std::env::var("MDHIVE_TEST_POSTGRES").expect("tests/run starts PostgreSQL"))
}

fn psql(database: &str, sql: &str) -> String {
    let output = Command::new("psql").args(["-XAtc", sql, &url_of(database)]).output().unwrap();
    assert!(
        output.status.success() || std::thread::panicking(),
        "{sql}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

impl Database {
    pub fn empty() -> Self {
        Self::from_template("template0")
    }

    /// A backup. Nothing may be connected.
    pub fn copy(&self) -> Self {
        Self::from_template(&self.name)
    }

    fn from_template(template: &str) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("t{}_{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        psql("postgres", &format!("CREATE DATABASE {name} TEMPLATE {template}"));
        Self { name }
    }

    pub fn url(&self) -> String {
        url_of(&self.name)
    }

    pub fn query(&self, sql: &str) -> String {
        psql(&self.name, sql).trim().to_owned()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        psql("postgres", &format!("DROP DATABASE {} WITH (FORCE)", self.name));
    }
}
