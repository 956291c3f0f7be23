//! The handles that the driver gives out.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::{Code, Result};

/// No handle is given out twice, so a stale one is always found out.
pub fn new_handle() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
    NEXT.fetch_add(16, Ordering::Relaxed)
}

/// The objects of one kind, by their handles.
pub struct Handles<T> {
    kind: &'static str,
    objects: HashMap<usize, T>,
}

impl<T> Handles<T> {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, objects: HashMap::new() }
    }

    pub fn add(&mut self, object: T) -> usize {
        let handle = new_handle();
        self.objects.insert(handle, object);
        handle
    }

    pub fn get(&mut self, handle: usize) -> Result<&mut T> {
        let stale = || Code::INVALID_HANDLE.because(format_args!("{handle:#x} is no live {}", self.kind));
        self.objects.get_mut(&handle).ok_or_else(stale)
    }

    pub fn remove(&mut self, handle: usize) -> Result<T> {
        self.get(handle)?;
        Ok(self.objects.remove(&handle).expect("it was just found"))
    }

    pub fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.objects.retain(|_, object| keep(object));
    }

    /// The handle of some object that meets a condition.
    pub fn find(&self, is_wanted: impl Fn(&T) -> bool) -> Option<usize> {
        self.objects.iter().find(|(_, object)| is_wanted(object)).map(|(&handle, _)| handle)
    }
}
