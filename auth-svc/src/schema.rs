//! The auth service's tables. A released migration never changes: add another.

use mdhive_sql::Schema;

pub const SCHEMA: Schema = Schema { name: "auth", migrations: &[FIRST, OAUTH] };

/// Each `record` is the protobuf message of the same name in `auth.proto`.
const FIRST: &str = "
    CREATE TABLE tenants (name TEXT PRIMARY KEY, record BYTEA NOT NULL);
    CREATE TABLE users (tenant TEXT NOT NULL, name TEXT NOT NULL, record BYTEA NOT NULL, PRIMARY KEY (tenant, name));
    CREATE TABLE tokens (
        id TEXT PRIMARY KEY, hash BYTEA NOT NULL, tenant TEXT NOT NULL, record BYTEA NOT NULL,
        last_used BIGINT NOT NULL DEFAULT 0, revoked BIGINT NOT NULL DEFAULT 0);
    CREATE INDEX tokens_by_tenant ON tokens (tenant);
";

/// A login's `subject` is the provider's issuer and its name for the user. Only hashes of `secrets` are
/// kept: `kind` is a `secrets::Kind`, `owner` a user or token, and `record` an `Authorization`.
const OAUTH: &str = "
CREATE TABLE logins (tenant TEXT NOT NULL, name TEXT NOT NULL, password TEXT, subject TEXT, PRIMARY KEY (tenant, name));
CREATE UNIQUE INDEX logins_by_subject ON logins (tenant, subject);
CREATE TABLE sign_in (tenant TEXT PRIMARY KEY, record BYTEA NOT NULL);
CREATE TABLE clients (
    tenant TEXT NOT NULL, id TEXT NOT NULL, secret BYTEA, record BYTEA NOT NULL, expires BIGINT NOT NULL,
    PRIMARY KEY (tenant, id));
CREATE TABLE secrets (
    hash BYTEA PRIMARY KEY, kind BIGINT NOT NULL, tenant TEXT NOT NULL, owner TEXT NOT NULL,
    record BYTEA NOT NULL, expires BIGINT NOT NULL, used BIGINT NOT NULL DEFAULT 0);
CREATE INDEX secrets_by_owner ON secrets (tenant, owner);
CREATE INDEX secrets_by_expiry ON secrets (expires);
CREATE TABLE attempts (hash BYTEA PRIMARY KEY, count BIGINT NOT NULL, last BIGINT NOT NULL);
";

pub fn record<T: prost::Message + Default>(row: &mdhive_sql::Row) -> mdhive_proto::Result<T> {
    T::decode(row.get::<&[u8]>(0)?).map_err(mdhive_proto::Error::internal)
}
