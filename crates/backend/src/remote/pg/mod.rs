//! The `pg` backend: a row a workspace, locked by an advisory lock on the row's ID, which ends with its connection.

mod connect;
mod settings;
mod tls;

use std::sync::{Arc, Mutex};

use tokio::runtime::Handle;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSqlOwned, ToSql, Type};
use tokio_postgres::{Client, Row};

use self::settings::Settings;
use super::arguments::{Arguments, Names};
use super::{Annex, Fault, RemoteKind, Service, ServiceResult, expect_holder, guard};
use crate::{Error, LockInfo};

pub(super) const KIND: RemoteKind = RemoteKind {
    name: "pg",
    arguments: Names {
        strings: "conn_str schema_name table_name index_name",
        bools: "skip_schema_creation skip_table_creation skip_index_creation",
        ..Names::NONE
    },
    open,
};

/// Shared by all schemas, since advisory locks are.
const SEQUENCE: &str = "public.global_states_id_seq";

type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

struct Postgres {
    settings: Settings,
    /// Quoted, with their schema.
    table: String,
    journals: String,
    /// What may be created: a query for whether it exists, and the statement that makes it.
    set_up: Vec<(String, String)>,
    may_create_tables: bool,
    /// Stands for the rows that do not exist yet.
    creation_lock: i64,
    client: Mutex<Option<Arc<Connection>>>,
    /// The ID of our lock, and the number that it is on.
    held: Mutex<Option<(String, i64)>>,
}

fn open(arguments: &Arguments) -> Result<Arc<dyn Service>, Error> {
    let variable = |name: &str| format!("PG_{}", name.to_ascii_uppercase());
    let text = |name, usual: &str| arguments.text(name, &[&variable(name)]).unwrap_or_else(|| usual.into());
    let creates = |name| arguments.is_on(name, &[&variable(name)]).map(|is_skipped| !is_skipped);
    let settings = Settings::parse(&text("conn_str", ""), arguments);
    let settings = settings.map_err(|problem| arguments.invalid("conn_str", problem))?;
    let (schema, name) = (text("schema_name", "terraform_remote_state"), text("table_name", "states"));
    let hash = format!("{schema}\0{name}")
        .bytes()
        .fold(0x811c_9dc5_u32, |hash, byte| hash.wrapping_mul(0x0100_0193) ^ u32::from(byte));
    let (schema, index) = (quote(&schema), quote(&text("index_name", "states_by_name")));
    let table = format!("{schema}.{}", quote(&name));

    let exists = |function, name: &str| {
        format!("SELECT {function}(E'{}') IS NOT NULL", name.replace('\\', "\\\\").replace('\'', "''"))
    };
    let mut set_up = Vec::new();
    if creates("skip_schema_creation")? {
        set_up.push((exists("to_regnamespace", &schema), format!("CREATE SCHEMA {schema}")));
    }
    let may_create_tables = creates("skip_table_creation")?;
    if may_create_tables {
        let columns =
            format!("id bigint NOT NULL DEFAULT nextval('{SEQUENCE}') PRIMARY KEY, name text UNIQUE, data text");
        set_up.push((exists("to_regclass", SEQUENCE), format!("CREATE SEQUENCE {SEQUENCE} AS bigint")));
        set_up.push((exists("to_regclass", &table), format!("CREATE TABLE {table} ({columns})")));
    }
    if creates("skip_index_creation")? {
        let statement = format!("CREATE UNIQUE INDEX {index} ON {table} (name)");
        set_up.push((exists("to_regclass", &format!("{schema}.{index}")), statement));
    }
    Ok(Arc::new(Postgres {
        settings,
        journals: format!("{schema}.{}", quote(&format!("journal_of_{name}"))),
        table,
        set_up,
        may_create_tables,
        creation_lock: -i64::from(hash),
        client: Mutex::default(),
        held: Mutex::default(),
    }))
}

fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        // The server's detail is left out, since it may quote the row.
        match (error.as_db_error(), std::error::Error::source(&error)) {
            (Some(error), _) if *error.code() == SqlState::INSUFFICIENT_PRIVILEGE => {
                Self::Denied(error.message().into())
            }
            (Some(error), _) if may_pass(error.code()) => Self::unavailable(error.message()),
            (Some(error), _) => Self::other(error.message()),
            (None, Some(cause)) => Self::Unavailable(format!("{error}: {cause}")),
            (None, None) => Self::unavailable(error),
        }
    }
}

/// The classes are broken connections, lack of resources, and shutting down or starting. A standby is read-only until
/// it has taken over.
fn may_pass(code: &SqlState) -> bool {
    ["08", "53", "57"].iter().any(|class| code.code().starts_with(class))
        || *code == SqlState::READ_ONLY_SQL_TRANSACTION
}

/// Calls come from threads of any kind, so it names the runtime that drives it.
struct Connection(Client, Handle);

fn run(
    Connection(client, runtime): &Connection,
    statement: &str,
    parameters: &[Parameter],
) -> Result<Vec<Row>, tokio_postgres::Error> {
    runtime.block_on(client.query_typed(statement, parameters))
}

fn first<T: FromSqlOwned>(rows: &[Row]) -> ServiceResult<Option<T>> {
    Ok(rows.first().map(|row| row.try_get(0)).transpose()?.flatten())
}

impl Postgres {
    fn client(&self) -> ServiceResult<Arc<Connection>> {
        let mut slot = guard(&self.client);
        if let Some(client) = slot.as_ref().filter(|client| !client.0.is_closed()) {
            return Ok(Arc::clone(client));
        }
        let runtime = Handle::try_current().map_err(Fault::other)?;
        let client = Connection(runtime.block_on(connect::connect(&self.settings))?, runtime);
        for (check, statement) in &self.set_up {
            let exists = || Ok::<_, Fault>(first(&run(&client, check, &[])?)? == Some(true));
            // Another may be making it at the same time.
            if !exists()?
                && let Err(error) = run(&client, statement, &[])
                && !exists()?
            {
                return Err(error.into());
            }
        }
        let held = guard(&self.held).as_ref().map(|(_, number)| *number);
        let Some(number) = held else { return Ok(Arc::clone(slot.insert(Arc::new(client)))) };

        // Our lock ended with the last connection, so it is taken again.
        if first(&run(&client, "SELECT pg_try_advisory_lock($1)", &[(&number, Type::INT8)])?)? != Some(true) {
            return Err(Fault::unavailable("the connection ended, and another process has the lock now"));
        }
        *slot = Some(Arc::new(client));
        // This call still fails, which makes the session check that nobody has saved the state meanwhile.
        Err(Fault::unavailable("the connection ended, and the lock with it"))
    }

    fn value<T: FromSqlOwned>(&self, statement: &str, parameters: &[Parameter]) -> ServiceResult<Option<T>> {
        first(&run(&*self.client()?, statement, parameters)?)
    }

    fn execute(&self, statement: &str, parameters: &[Parameter]) -> ServiceResult<()> {
        Ok(run(&*self.client()?, statement, parameters).map(drop)?)
    }

    /// `None` when the journals' table does not exist.
    fn on_journals(&self, statement: &str, parameters: &[Parameter]) -> ServiceResult<Option<Vec<Row>>> {
        match run(&*self.client()?, statement, parameters) {
            Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => Ok(None),
            rows => Ok(Some(rows?)),
        }
    }

    fn lock_number(&self, workspace: &str) -> ServiceResult<i64> {
        let id =
            self.value(&format!("SELECT id::bigint FROM {} WHERE name = $1", self.table), &[(&workspace, Type::TEXT)])?;
        Ok(id.unwrap_or(self.creation_lock))
    }

    fn release(&self, number: i64) -> ServiceResult<()> {
        self.execute("SELECT pg_advisory_unlock($1)", &[(&number, Type::INT8)])
    }
}

impl Service for Postgres {
    fn location(&self, workspace: &str) -> String {
        format!("the row {workspace:?} of {} in {}", self.table.replace('"', ""), self.settings.server())
    }

    fn workspaces(&self) -> ServiceResult<Vec<String>> {
        Ok(self.value(&format!("SELECT array_agg(name) FROM {}", self.table), &[])?.unwrap_or_default())
    }

    fn read(&self, workspace: &str) -> ServiceResult<Option<Vec<u8>>> {
        let statement = format!("SELECT data FROM {} WHERE name = $1", self.table);
        Ok(self.value(&statement, &[(&workspace, Type::TEXT)])?.map(String::into_bytes))
    }

    fn write(&self, workspace: &str, snapshot: &[u8], _: Option<&str>) -> ServiceResult<()> {
        let data = str::from_utf8(snapshot).map_err(Fault::other)?;
        let row: [Parameter; 2] = [(&workspace, Type::TEXT), (&data, Type::TEXT)];
        let upsert = format!(
            "INSERT INTO {} (name, data) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET data = $2",
            self.table
        );
        if guard(&self.held).as_ref().is_none_or(|(_, number)| *number != self.creation_lock) {
            return self.execute(&upsert, &row);
        }
        // The new row is locked before anybody can see it. Then other workspaces need not wait for us.
        let locked =
            self.value(&format!("{upsert} RETURNING CASE WHEN pg_try_advisory_lock(id) THEN id::bigint END"), &row)?;
        let id = locked.ok_or_else(|| Fault::other("another process made and locked it meanwhile"))?;
        guard(&self.held).iter_mut().for_each(|(_, number)| *number = id);
        self.release(self.creation_lock)
    }

    fn delete(&self, workspace: &str) -> ServiceResult<()> {
        self.execute(&format!("DELETE FROM {} WHERE name = $1", self.table), &[(&workspace, Type::TEXT)])
    }

    fn lock(&self, workspace: &str, info: &LockInfo) -> ServiceResult<String> {
        loop {
            let number = self.lock_number(workspace)?;
            if self.value("SELECT pg_try_advisory_lock($1)", &[(&number, Type::INT8)])? != Some(true) {
                return Err(Fault::Locked(self.holder(workspace).ok().flatten().map(Box::new)));
            }
            // The row may have come or gone just before.
            if self.lock_number(workspace)? == number {
                *guard(&self.held) = Some((info.id.clone(), number));
                let name = format!("tempeh {} {}", info.who, info.operation);
                self.execute("SELECT set_config('application_name', $1, false)", &[(&name, Type::TEXT)])?;
                return Ok(info.id.clone());
            }
            self.release(number)?;
        }
    }

    /// Another's lock has its server process for an ID, and is broken by ending that connection.
    fn unlock(&self, workspace: &str, info: &LockInfo) -> ServiceResult<()> {
        let ours = guard(&self.held).take_if(|(id, _)| *id == info.id);
        if let Some((_, number)) = ours {
            // If the connection has ended, so has the lock.
            return match self.release(number) {
                Err(Fault::Unavailable(_)) => Ok(()),
                released => released,
            };
        }
        expect_holder(&info.id, self.holder(workspace)?.as_ref())?;
        self.execute("SELECT pg_terminate_backend($1::int)", &[(&info.id, Type::TEXT)])
    }

    fn holder(&self, workspace: &str) -> ServiceResult<Option<LockInfo>> {
        const QUERY: &str = "
            SELECT json_build_object('ID', pid::text, 'Who', concat_ws('@', usename, host(client_addr)),
                'Created', coalesce(to_json(backend_start) #>> '{}', ''), 'Info', coalesce(application_name, ''))::text
            FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)
            WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND ((classid::bigint << 32) | objid::bigint) = $1
                AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        let holder: Option<String> = self.value(QUERY, &[(&self.lock_number(workspace)?, Type::INT8)])?;
        Ok(holder.and_then(|json| serde_json::from_str(&json).ok()))
    }

    fn has_live_locks(&self) -> bool {
        true
    }

    fn annex(&self) -> Option<&dyn Annex> {
        Some(self)
    }
}

impl Annex for Postgres {
    fn part_size(&self) -> usize {
        8 << 10
    }

    fn journal_key(&self, workspace: &str) -> String {
        format!("{workspace}.journal")
    }

    fn get(&self, key: &str) -> ServiceResult<Option<Vec<u8>>> {
        let statement = format!("SELECT data FROM {} WHERE name = $1", self.journals);
        first(&self.on_journals(&statement, &[(&key, Type::TEXT)])?.unwrap_or_default())
    }

    fn put(&self, key: &str, bytes: &[u8]) -> ServiceResult<()> {
        let (table, row): (_, [Parameter; 2]) = (&self.journals, [(&key, Type::TEXT), (&bytes, Type::BYTEA)]);
        let upsert =
            format!("INSERT INTO {table} (name, data) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET data = $2");
        if self.on_journals(&upsert, &row)?.is_some() {
            return Ok(());
        }
        if !self.may_create_tables {
            return Err(Fault::Denied(format!("the table {table} does not exist, and skip_table_creation is set")));
        }
        let created = self.execute(&format!("CREATE TABLE {table} (name text PRIMARY KEY, data bytea NOT NULL)"), &[]);
        self.on_journals(&upsert, &row)?.map_or(created, |_| Ok(()))
    }

    fn remove(&self, key: &str) -> ServiceResult<()> {
        self.on_journals(&format!("DELETE FROM {} WHERE name = $1", self.journals), &[(&key, Type::TEXT)]).map(drop)
    }
}
