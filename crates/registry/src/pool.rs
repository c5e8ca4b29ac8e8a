//! Connections to a database across a network, made when they are needed.

use parking_lot::Mutex;

use crate::{Error, Result};

/// It never holds more connections than the registry has threads.
pub(crate) struct Pool<C> {
    idle: Mutex<Vec<C>>,
    connect: Box<dyn Fn() -> Result<C> + Send + Sync>,
}

impl<C> Pool<C> {
    pub fn new(connect: impl Fn() -> Result<C> + Send + Sync + 'static) -> Self {
        Self { idle: Mutex::default(), connect: Box::new(connect) }
    }

    /// Does `work`, once. After an error the connection's state is unknown, so it is closed.
    pub fn run<T>(&self, work: impl FnOnce(&mut C) -> Result<T>) -> Result<T> {
        let idle = self.idle.lock().pop();
        let mut connection = idle.map_or_else(|| (self.connect)(), Ok)?;
        let result = work(&mut connection);
        match &result {
            Ok(_) => self.idle.lock().push(connection),
            // What cut this connection has most likely cut the others.
            Err(Error::Unavailable(_)) => drop(std::mem::take(&mut *self.idle.lock())),
            Err(_) => {}
        }
        result
    }

    /// Does work that can be repeated. A connection that died while idle then costs no error.
    pub fn read<T>(&self, work: impl Fn(&mut C) -> Result<T>) -> Result<T> {
        let had_idle = !self.idle.lock().is_empty();
        match self.run(&work) {
            Err(Error::Unavailable(_)) if had_idle => self.run(work),
            result => result,
        }
    }
}
