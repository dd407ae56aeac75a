//! Files of a model on the Hugging Face hub, downloaded once.

use std::path::{Path, PathBuf};

use crate::client::Environment;

#[derive(Debug, thiserror::Error)]
#[error(
    "cannot download {file} of {name} ({cause}); check the name, or give a folder that holds \
     the model"
)]
pub struct Error {
    name: String,
    file: String,
    cause: String,
}

/// Whether `text` has the form `owner/name`.
pub fn is_name(text: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    text.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}

/// A folder under `cache` with the `required` files of the model, and those of `optional` it has.
pub fn download(
    name: &str,
    required: &[&str],
    optional: &[&str],
    cache: &Path,
    env: Environment,
) -> Result<PathBuf, Error> {
    let folder = cache.join(name);
    if required.iter().all(|file| folder.join(file).is_file()) {
        return Ok(folder);
    }
    let hub = env("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
    let token = env("HF_TOKEN");
    let token = token.as_deref().map(str::trim);
    // The required files come last, since they are what marks the folder as whole.
    for file in optional.iter().chain(required).filter(|file| !folder.join(file).is_file()) {
        let url = format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/'));
        let cause = match restitch_http::download(&url, token, &folder.join(file)) {
            Ok(200) => continue,
            Ok(403 | 404) if optional.contains(file) => continue,
            Ok(status) => format!("status {status}"),
            Err(error) => error.to_string(),
        };
        return Err(Error { name: name.to_owned(), file: (*file).to_owned(), cause });
    }
    Ok(folder)
}
