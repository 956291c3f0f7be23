//! Keeps measurements in SQLite. Each is committed as it is made, so a run that is killed loses none.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use matog_runtime::__profiler::{Settings, Version1Settings};
use rusqlite::{Connection, OpenFlags, OptionalExtension};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::measurement::Measurement;
use crate::worker::Machine;

/// "MTOG".
const APPLICATION: i32 = 0x4d54_4f47;
const VERSION: i32 = 2;

const COPY_ATTEMPTS: usize = 100;

const TABLES: &str = "
    CREATE TABLE sites (id INTEGER PRIMARY KEY, device TEXT NOT NULL, key TEXT NOT NULL, kernel TEXT NOT NULL,
                        UNIQUE (device, key));
    CREATE TABLE measurements (site INTEGER NOT NULL, variant TEXT NOT NULL, value TEXT NOT NULL,
                               PRIMARY KEY (site, variant));
    CREATE TABLE facts (device TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (device, key));";

/// One kind of launch on one device.
pub(crate) struct StoredSite {
    pub id: i64,
    pub device: String,
    pub key: String,
    pub kernel: String,
}

pub(crate) struct Store {
    connection: Connection,
    /// Where a private copy lives. It is removed after the connection has closed.
    _copy: Option<tempfile::TempDir>,
}

/// The journal of a write to a database that is not finished.
fn journal(database: &Path) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push("-journal");
    name.into()
}

/// A file's bytes, or none if it does not exist.
fn read_or_empty(path: &Path) -> std::io::Result<Vec<u8>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Vec::new()),
        outcome => outcome,
    }
}

/// Copies a database and its journal as they were at one moment, though a shard may be writing to them.
fn copy_database(from: &Path, to: &Path) -> Result<()> {
    let mut database = read_or_empty(from)?;
    for _ in 0..COPY_ATTEMPTS {
        let unfinished = read_or_empty(&journal(from))?;
        let again = read_or_empty(from)?;
        if again == database {
            std::fs::write(to, database)?;
            return Ok(std::fs::write(journal(to), unfinished)?);
        }
        database = again;
    }
    bail!("it keeps changing; wait for the matog that is writing it")
}

/// Version 1 had a field for each knob, and kept a measurement under its variant's JSON.
fn migrate_version_1(connection: &Connection) -> Result<()> {
    let mut query = connection.prepare("SELECT rowid, value FROM measurements")?;
    let rows: Vec<(i64, String)> = query.query_map((), |row| row.try_into())?.collect::<Result<_, _>>()?;
    for (row, text) in rows {
        let mut value: serde_json::Value = serde_json::from_str(&text)?;
        let settings = value.pointer_mut("/variant/settings").context("a measurement has no variant")?;
        let old: Version1Settings = serde_json::from_value(settings.take())?;
        *settings = serde_json::to_value(Settings::from(old))?;
        let measurement: Measurement = serde_json::from_value(value)?;
        connection.execute(
            "UPDATE measurements SET variant = ?1, value = ?2 WHERE rowid = ?3",
            (measurement.variant.id().to_string(), serde_json::to_string(&measurement)?, row),
        )?;
    }
    Ok(connection.pragma_update(None, "user_version", VERSION)?)
}

impl Store {
    pub const FILE: &str = "profile.sqlite";

    /// The keys of the facts that each device has one of.
    pub const MACHINE: &str = "machine";
    pub const CAPTURES: &str = "captures";
    pub const GOAL: &str = "goal";
    pub const REGIONS: &str = "regions";

    pub fn open(directory: &Path) -> Result<Self> {
        Self::open_file(&directory.join(Self::FILE))
    }

    pub fn open_file(path: &Path) -> Result<Self> {
        let connection = Self::connect(path).with_context(|| path.display().to_string())?;
        Ok(Self { connection, _copy: None })
    }

    /// Opens a private copy of a store, or an empty one if there is none. SQLite never sees the original, which
    /// it would lock, and would have to change if a killed tuner has left a write unfinished.
    pub fn copy_of(path: &Path) -> Result<Self> {
        let open = || {
            let directory = tempfile::tempdir().context("cannot make a copy to read; set TMPDIR")?;
            let copy = directory.path().join(Self::FILE);
            copy_database(path, &copy)?;
            let connection = Self::connect(&copy)?;
            connection.pragma_update(None, "synchronous", "off")?;
            anyhow::Ok(Self { connection, _copy: Some(directory) })
        };
        open().with_context(|| path.display().to_string())
    }

    fn connect(path: &Path) -> Result<Connection> {
        // Each store has one writer, so it can do without the locks where the file system has none.
        let [locking, lockless] = if cfg!(windows) { ["win32", "win32-none"] } else { ["unix", "unix-none"] };
        let vfs = if crate::lock::has_range_locks(path)? { locking } else { lockless };
        let mut connection = Connection::open_with_flags_and_vfs(path, OpenFlags::default(), vfs)?;
        let transaction = connection.transaction()?;
        let pragma = |name| transaction.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
        if pragma("schema_version")? == 0 {
            transaction.execute_batch(TABLES)?;
            transaction.pragma_update(None, "application_id", APPLICATION)?;
            transaction.pragma_update(None, "user_version", VERSION)?;
        }
        ensure!(pragma("application_id")? == APPLICATION, "not a matog profile store");
        match pragma("user_version")? {
            VERSION => {}
            1 => migrate_version_1(&transaction).context("cannot upgrade the store, which is unchanged")?,
            version => bail!(
                "the store has format version {version}, and this matog reads up to version {VERSION}; upgrade matog"
            ),
        }
        transaction.commit()?;
        Ok(connection)
    }

    fn write(&self, statement: &str, parameters: impl rusqlite::Params) -> Result<()> {
        self.connection
            .execute(statement, parameters)
            .context("cannot save a measurement; the earlier ones are kept")?;
        Ok(())
    }

    /// The number of a site, which is added if it is new.
    pub fn site(&self, device: &str, key: &str, kernel: &str) -> Result<i64> {
        self.write(
            "INSERT OR IGNORE INTO sites (device, key, kernel) VALUES (?1, ?2, ?3)",
            (device, key, kernel),
        )?;
        Ok(self.connection.query_row(
            "SELECT id FROM sites WHERE device = ?1 AND key = ?2",
            (device, key),
            |row| row.get(0),
        )?)
    }

    /// The sites that have measurements, by kernel and then oldest first.
    pub fn sites(&self) -> Result<Vec<StoredSite>> {
        let mut query = self.connection.prepare(
            "SELECT id, device, kernel, key FROM sites WHERE id IN (SELECT site FROM measurements)
             ORDER BY kernel, id",
        )?;
        let rows = query.query_map((), |row| {
            Ok(StoredSite { id: row.get(0)?, device: row.get(1)?, kernel: row.get(2)?, key: row.get(3)? })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// In the order in which they were first made.
    pub fn measurements(&self, site: i64) -> Result<Vec<Measurement>> {
        let mut query =
            self.connection.prepare("SELECT value FROM measurements WHERE site = ?1 ORDER BY rowid")?;
        query
            .query_map([site], |row| row.get::<_, String>(0))?
            .map(|value| Ok(serde_json::from_str(&value?)?))
            .collect()
    }

    pub fn record(&self, site: i64, measurement: &Measurement) -> Result<()> {
        let variant = measurement.variant.id().to_string();
        let value = serde_json::to_string(measurement)?;
        self.write(
            "INSERT INTO measurements VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = ?3",
            (site, variant, value),
        )
    }

    /// Each device that has been tuned for, by its key.
    pub fn machines(&self) -> Result<Vec<(String, Machine)>> {
        let mut query =
            self.connection.prepare("SELECT device, value FROM facts WHERE key = ?1 ORDER BY device")?;
        let rows = query.query_map([Self::MACHINE], |row| <(String, String)>::try_from(row))?;
        let mut machines = Vec::new();
        for row in rows {
            let (key, value) = row?;
            machines.push((key, serde_json::from_str(&value)?));
        }
        Ok(machines)
    }

    /// Adds all of another store, or on an error nothing. Of two results for one variant, a failure of the
    /// variant's own wins, and then the timing that says more. So neither the order nor a repeat makes a difference.
    pub fn absorb(&self, other: &Self) -> Result<()> {
        let transaction = self.connection.unchecked_transaction()?;
        let precedence = |measurement: &Measurement| {
            let rounds = measurement
                .outcome
                .as_ref()
                .map_or((usize::MAX, 0), |timing| (timing.whole_rounds.len(), timing.rounds.len()));
            let text = serde_json::to_string(measurement).ok();
            (measurement.is_final(), measurement.outcome.is_err(), measurement.joules.is_some(), rounds, text)
        };
        for site in other.sites()? {
            let id = self.site(&site.device, &site.key, &site.kernel)?;
            let mut known = HashMap::new();
            for own in self.measurements(id)? {
                known.insert(own.variant.clone(), precedence(&own));
            }
            for theirs in other.measurements(site.id)? {
                if known.get(&theirs.variant).is_none_or(|own| precedence(&theirs) > *own) {
                    self.record(id, &theirs)?;
                }
            }
        }
        let mut facts = other.connection.prepare("SELECT * FROM facts")?;
        for fact in facts.query_map((), |row| <(String, String, String)>::try_from(row))? {
            self.write(
                "INSERT INTO facts VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = max(value, ?3)",
                fact?,
            )?;
        }
        Ok(transaction.commit()?)
    }

    /// Anything else that was found out on a device.
    pub fn fact<T: DeserializeOwned>(&self, device: &str, key: &str) -> Result<Option<T>> {
        let query = "SELECT value FROM facts WHERE device = ?1 AND key = ?2";
        let value: Option<String> =
            self.connection.query_row(query, (device, key), |row| row.get(0)).optional()?;
        Ok(value.as_deref().map(serde_json::from_str).transpose()?)
    }

    pub fn set_fact(&self, device: &str, key: &str, value: &impl Serialize) -> Result<()> {
        self.write(
            "INSERT OR REPLACE INTO facts VALUES (?1, ?2, ?3)",
            (device, key, serde_json::to_string(value)?),
        )
    }
}
