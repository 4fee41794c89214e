//! The auth service's tables. A released migration never changes: add another.

use mdhive_sql::Schema;

pub const SCHEMA: Schema = Schema { name: "auth", migrations: &[FIRST] };

/// Each `record` is the protobuf message of the same name in `auth.proto`.
const FIRST: &str = "
    CREATE TABLE tenants (name TEXT PRIMARY KEY, record BYTEA NOT NULL);
    CREATE TABLE users (tenant TEXT NOT NULL, name TEXT NOT NULL, record BYTEA NOT NULL, PRIMARY KEY (tenant, name));
    CREATE TABLE tokens (
        id TEXT PRIMARY KEY, hash BYTEA NOT NULL, tenant TEXT NOT NULL, record BYTEA NOT NULL,
        last_used BIGINT NOT NULL DEFAULT 0, revoked BIGINT NOT NULL DEFAULT 0);
    CREATE INDEX tokens_by_tenant ON tokens (tenant);
";

pub fn record<T: prost::Message + Default>(row: &mdhive_sql::Row) -> mdhive_proto::Result<T> {
    T::decode(row.get::<&[u8]>(0)?).map_err(mdhive_proto::Error::internal)
}
