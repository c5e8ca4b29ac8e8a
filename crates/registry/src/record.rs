//! An owned registry's row in `bloomgate_registries`, which every engine keeps.

use bloomgate_keys::Rule;

use crate::Name;

/// Says why this release, with this configuration, must not touch the registry.
pub(crate) fn verify(
    name: &Name,
    rule: Rule,
    stored_rule: &str,
    stored_format: i64,
    format: i64,
) -> Result<(), String> {
    if stored_format != format {
        return Err(format!(
            "registry {name} has format {stored_format}, and this release reads format {format}; \
             upgrade bloomgate"
        ));
    }
    if stored_rule != rule.name() {
        return Err(format!(
            "registry {name} was created with the rule \"{stored_rule}\", but the configuration names \
             \"{rule}\"; set rule = \"{stored_rule}\", or import the IDs into a new registry"
        ));
    }
    Ok(())
}
