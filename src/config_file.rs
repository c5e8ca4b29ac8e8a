//! Adds and removes entries of `bloomgate.toml`, keeping the rest as it was written.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bloomgate_registry::Name;
use toml_edit::{DocumentMut, Item, Table};

pub struct ConfigFile {
    path: PathBuf,
    document: DocumentMut,
    is_new: bool,
}

impl ConfigFile {
    /// A file that is there must have passed `ConfigArgs::load`, whose errors show no password.
    pub fn open(path: &Path) -> Result<Self> {
        let text = match fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            text => Some(text?),
        };
        let document = text.as_deref().unwrap_or_default().parse().ok();
        let document = document.with_context(|| format!("{} has just changed", path.display()))?;
        Ok(Self { path: path.into(), document, is_new: text.is_none() })
    }

    pub fn insert(&mut self, name: &str, entry: Table) {
        let mut heading = Table::new();
        heading.set_implicit(true);
        if let Some(registries) =
            self.document.entry("registries").or_insert(Item::Table(heading)).as_table_like_mut()
        {
            registries.insert(name, Item::Table(entry));
        }
    }

    /// Comments above the entry may be about the whole file, so they stay.
    pub fn remove(&mut self, name: &Name) {
        let registries = self.document.get_mut("registries").and_then(Item::as_table_like_mut);
        let Some(Item::Table(entry)) =
            registries.and_then(|registries| registries.remove(name.as_str()))
        else {
            return;
        };
        let comments = entry
            .decor()
            .prefix()
            .and_then(|above| above.as_str())
            .filter(|above| above.contains('#'));
        let Some(comments) = comments else { return };
        let registries =
            self.document["registries"].as_table_mut().into_iter().flat_map(Table::iter_mut);
        let later = registries
            .filter_map(|(_, item)| item.as_table_mut())
            .find(|other| other.position() > entry.position());
        if let Some(next) = later {
            let own = next
                .decor()
                .prefix()
                .and_then(|above| above.as_str())
                .unwrap_or_default()
                .to_owned();
            next.decor_mut().set_prefix(format!("{comments}{own}"));
        } else {
            let end = self.document.trailing().as_str().unwrap_or_default();
            self.document.set_trailing(format!("{comments}{end}"));
        }
    }

    /// A new file may hold passwords, so it is private to its user. One with nothing left in it is removed.
    pub fn save(&self) -> Result<()> {
        let text = self.document.to_string();
        let saved = if text.trim().is_empty() {
            fs::remove_file(&self.path).map_err(Into::into)
        } else {
            bloomgate_filter::replace_file(&self.path, |file| {
                #[cfg(unix)]
                if self.is_new {
                    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
                }
                Ok(file.write_all(text.as_bytes())?)
            })
        };
        saved.with_context(|| format!("cannot write {}", self.path.display()))
    }
}
