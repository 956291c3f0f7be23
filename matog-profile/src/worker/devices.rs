//! The devices that workers can be started on.

use matog_runtime::__profiler::Language;
use matog_runtime::{Backend, Device};

/// The devices of one model.
pub(crate) struct Model {
    pub name: String,
    pub ordinals: Vec<usize>,
}

/// Whether a worker for kernels in this language uses OpenCL. No backend that is found by itself runs OpenCL C.
pub(super) fn uses_opencl(language: Option<Language>) -> bool {
    match std::env::var_os("MATOG_BACKEND").filter(|name| !name.is_empty()) {
        Some(name) => name == *Backend::OpenCl.to_string(),
        None => language == Some(Language::OpenCl),
    }
}

/// The visible devices by model, starting with that of device 0. None is opened.
///
/// The list is empty for OpenCL, where two platforms may show the same device. It is also empty if the backend is unusable,
/// which a worker then explains.
pub(crate) fn visible_models(language: Option<Language>) -> Vec<Model> {
    let mut models = Vec::<Model>::new();
    if uses_opencl(language) {
        return models;
    }
    for (ordinal, device) in Device::builder().list().unwrap_or_default().iter().enumerate() {
        match models.iter_mut().find(|model| model.name == device.name()) {
            Some(model) => model.ordinals.push(ordinal),
            None => models.push(Model { name: device.name().to_owned(), ordinals: vec![ordinal] }),
        }
    }
    models
}
