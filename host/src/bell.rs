//! How other threads wake the one that drives a machine.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

type Wake = Box<dyn Fn() + Send>;

/// Silent until the runtime says how it is woken.
#[derive(Clone, Default)]
pub(crate) struct Bell(Arc<Mutex<Option<Wake>>>);

impl Bell {
    pub(crate) fn connect(&self, wake: Wake) {
        *lock(&self.0) = Some(wake);
    }

    pub(crate) fn is_connected(&self) -> bool {
        lock(&self.0).is_some()
    }

    pub(crate) fn ring(&self) {
        lock(&self.0).iter().for_each(|wake| wake());
    }
}

impl std::fmt::Debug for Bell {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Bell")
    }
}

/// A panic on one thread is not passed on to the others.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
