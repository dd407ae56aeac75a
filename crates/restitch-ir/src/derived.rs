use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

/// What has been worked out about something that does not change: at most one value of each type.
#[derive(Debug, Default)]
pub struct Derived(Mutex<Vec<Arc<dyn Any + Send + Sync>>>);

impl Derived {
    /// `derive` runs under no lock, so it may ask for other values.
    pub fn get_or<T: Any + Send + Sync>(&self, derive: impl FnOnce() -> T) -> Arc<T> {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let find = |all: &[Arc<dyn Any + Send + Sync>]| {
            all.iter().find_map(|it| Arc::clone(it).downcast().ok())
        };
        if let Some(found) = find(&known()) {
            return found;
        }
        let (made, mut known) = (Arc::new(derive()), known());
        find(&known).unwrap_or_else(|| {
            known.push(made.clone());
            made
        })
    }
}
