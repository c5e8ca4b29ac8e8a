//! An empty database for one test.

use std::sync::{Arc, Mutex};

use tempfile::TempDir;

use super::instance::unique_name;
use super::{Connection, Engine, Instance, eventually};

pub struct Db {
    pub engine: Engine,
    /// The database's name on its server.
    pub name: String,
    /// Its URL, as a superuser.
    pub url: String,
    connection: Mutex<Option<Connection>>,
    home: Home,
}

enum Home {
    Folder(#[expect(dead_code, reason = "held to be dropped")] TempDir),
    Server(Arc<Instance>),
}

impl Db {
    /// On a server that other tests share.
    pub fn new(engine: Engine) -> Self {
        match engine {
            Engine::Sqlite => Self::file(),
            _ => Self::on(engine, Instance::shared(engine)),
        }
    }

    /// On a shared server, with these names in `users (username)`.
    pub fn with_users(engine: Engine, names: &[impl AsRef<str>]) -> Self {
        let db = Self::new(engine);
        db.create("users");
        db.insert(names);
        db
    }

    /// On a server of its own, with options for its command line, which the test may kill or change.
    pub fn private(engine: Engine, options: &[&str]) -> Self {
        match engine {
            Engine::Sqlite => Self::file(),
            _ => Self::on(engine, Instance::start(engine, options)),
        }
    }

    pub fn on(engine: Engine, instance: Arc<Instance>) -> Self {
        let name = unique_name("shop");
        Connection::open(&instance.backend().url).unwrap().run(&format!("CREATE DATABASE {name}"));
        let url = format!("{}/{name}", instance.url.rsplit_once('/').unwrap().0);
        Self { engine, name, url, connection: Mutex::default(), home: Home::Server(instance) }
    }

    fn file() -> Self {
        let folder = TempDir::new().unwrap();
        let url = format!("sqlite:{}/shop.sqlite", folder.path().display());
        let (engine, name, home) = (Engine::Sqlite, "main".into(), Home::Folder(folder));
        Self { engine, name, url, connection: Mutex::default(), home }
    }

    pub fn instance(&self) -> &Arc<Instance> {
        match &self.home {
            Home::Server(instance) => instance,
            Home::Folder(_) => panic!("SQLite has no server"),
        }
    }

    pub fn url_as(&self, user: &str, password: &str) -> String {
        let scheme = self.url.split_once("://").unwrap().0;
        format!("{scheme}://{user}:{password}@{}", self.url.split_once('@').unwrap().1)
    }

    /// Makes a user who has only `privileges` on `table`, and gives the name and the URL.
    pub fn user(&self, privileges: &str, table: &str) -> (String, String) {
        let (user, keyword) =
            (unique_name("user"), self.engine.pick("", "PASSWORD", "IDENTIFIED BY"));
        self.run(&format!("CREATE USER {user} {keyword} 'user-secret'"));
        self.run(&format!("GRANT {privileges} ON {table} TO {user}"));
        (user.clone(), self.url_as(&user, "user-secret"))
    }

    /// A new connection, as soon as the server takes one.
    pub fn connect(&self) -> Connection {
        eventually(|| {
            let mut connection = Connection::open(&self.url)?;
            connection.try_column("SELECT 1").map(|_| connection)
        })
    }

    /// Works on a connection that is kept, and made again after a restart.
    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> T) -> T {
        let mut kept = self.connection.lock().unwrap();
        kept.take_if(|connection| connection.try_column("SELECT 1").is_err());
        work(kept.get_or_insert_with(|| self.connect()))
    }

    pub fn try_run(&self, sql: &str) -> Result<(), String> {
        self.with(|connection| connection.try_run(sql))
    }

    pub fn run(&self, sql: &str) {
        self.with(|connection| connection.run(sql));
    }

    pub fn column(&self, sql: &str) -> Vec<String> {
        self.with(|connection| connection.column(sql))
    }

    /// Runs a script as an administrator would, in the engine's own client.
    pub fn run_script(&self, script: &str) {
        match &self.home {
            Home::Folder(_) => self.run(script),
            Home::Server(instance) => instance.run_script(&self.name, script),
        }
    }

    /// Makes `table (username)`, UNIQUE under the engine's default collation.
    pub fn create(&self, table: &str) {
        self.run(&format!("CREATE TABLE {table} (username varchar(64) UNIQUE)"));
    }

    /// Inserts rows into `users (username)`.
    pub fn insert(&self, names: &[impl AsRef<str>]) {
        for names in names.chunks(20_000) {
            self.run(&self.insertion("users", names));
        }
    }

    pub fn insertion(&self, table: &str, names: &[impl AsRef<str>]) -> String {
        let rows: Vec<_> = names.iter().map(|name| self.literal(name.as_ref())).collect();
        format!("INSERT INTO {table} (username) VALUES ({})", rows.join("),("))
    }

    pub fn literal(&self, text: &str) -> String {
        let text = text.replace('\'', "''");
        let escaped = text.replace('\\', r"\\").replace('\0', r"\0");
        format!("'{}'", self.engine.pick(&text.replace('\0', "' || char(0) || '"), &text, &escaped))
    }

    pub fn quoted(&self, name: &str) -> String {
        let quote = self.engine.pick("\"", "\"", "`");
        format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2)))
    }

    /// Every table, index, sequence, schema, routine, trigger and event in the database, in order.
    pub fn objects(&self) -> Vec<String> {
        // SQLite makes sqlite_sequence by itself, and lets nobody drop it.
        let sqlite =
            "SELECT type || ' ' || name FROM sqlite_schema WHERE name <> 'sqlite_sequence'";
        let postgres = "SELECT 'relation ' || relname FROM pg_class WHERE oid >= 16384 AND relname !~ '^pg_toast'
            UNION ALL SELECT 'schema ' || nspname FROM pg_namespace WHERE oid >= 16384 AND nspname !~ '^pg_'
            UNION ALL SELECT 'routine ' || proname FROM pg_proc WHERE oid >= 16384
            UNION ALL SELECT 'trigger ' || tgname FROM pg_trigger
            UNION ALL SELECT 'event ' || evtname FROM pg_event_trigger";
        let mysql = ["table", "routine", "trigger", "event"].map(|kind| {
            format!("SELECT concat('{kind} ', CAST({kind}_name AS CHAR)) FROM information_schema.{kind}s WHERE {kind}_schema = database()")
        });
        let mut objects =
            self.column(self.engine.pick(sqlite, postgres, &mysql.join(" UNION ALL ")));
        objects.sort();
        objects
    }

    /// Drops every trigger on `table`, as a careless migration would.
    pub fn drop_triggers(&self, table: &str) {
        let statements = self.column(&self.engine.pick(
            format!("SELECT 'DROP TRIGGER \"' || name || '\"' FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = '{table}'"),
            format!("SELECT format('DROP TRIGGER %I ON {table}', tgname) FROM pg_trigger WHERE tgrelid = '{table}'::regclass"),
            format!("SELECT concat('DROP TRIGGER `', trigger_name, '`') FROM information_schema.triggers WHERE trigger_schema = database() AND event_object_table = '{table}'"),
        ));
        assert!(!statements.is_empty(), "{table} has no trigger");
        self.run(&statements.join(";"));
    }
}

impl Drop for Db {
    /// Each of PostgreSQL's databases takes megabytes, and PgBouncer's connections to it would pile up.
    fn drop(&mut self) {
        if let (Engine::Postgres | Engine::PgBouncer, Home::Server(instance)) =
            (self.engine, &self.home)
            && Arc::strong_count(instance) > 1
            && let Ok(mut connection) = Connection::open(&instance.backend().url)
        {
            let _ = connection.try_run(&format!("DROP DATABASE {} WITH (FORCE)", self.name));
        }
    }
}
