//! Building one list from all its sources, or failing.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bloomgate_files::Plan;
use bloomgate_keys::Rule;

use super::{Report, Settings, WebSource, read};
use crate::{Blocklist, Builder, Role};

/// How many times its largest download a packed list may unpack to.
const UNPACKING: u64 = 4;

/// Where a list, or a built list file, comes from.
#[derive(Clone)]
pub enum Source {
    /// This machine.
    File(PathBuf),
    /// A web server.
    Web(WebSource),
}

/// What one download may take.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Its size.
    pub bytes: u64,
    /// Its time, from looking up the host to the last byte.
    pub time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { bytes: 256 << 20, time: Duration::from_secs(120) }
    }
}

/// The list, and how many lines it had to leave out.
pub(super) fn gather(settings: &Settings) -> Result<(Blocklist, u64), String> {
    let (mut builder, mut unsupported) = (Builder::default(), 0);
    for (setting, role, sources) in
        [("sources", Role::Block, &settings.sources), ("allow", Role::Allow, &settings.allow)]
    {
        for (index, source) in sources.iter().enumerate() {
            let report = match source {
                Source::File(path) => add_file(&mut builder, role, path),
                Source::Web(web) => add_download(&mut builder, role, web, settings)
                    .map_err(|problem| format!("{setting}[{index}], {web}: {problem}")),
            };
            unsupported += report?.unsupported();
        }
    }
    Ok((builder.build().map_err(|error| error.to_string())?, unsupported))
}

fn add(builder: &mut Builder, role: Role, path: &Path, limit: u64) -> Result<Report, String> {
    let mut plan = Plan::new([path], Rule::Text);
    plan.skip_invalid = true;
    // The other cores are answering requests.
    plan.threads = Some(std::num::NonZeroUsize::MIN);
    read(builder, role, &plan, limit, &|_| {}).map_err(|error| error.to_string())
}

fn add_file(builder: &mut Builder, role: Role, path: &Path) -> Result<Report, String> {
    let report = add(builder, role, path, u64::MAX)?;
    // A failed `curl -o` or `>` leaves an empty file. One with only comments is empty on purpose.
    let is_meant = role == Role::Allow || report.remarks > 0 && report.unsupported() == 0;
    if report.entries == 0 && !is_meant {
        return Err(format!(
            "{}: it has no entries; if that is meant, leave only a comment in it",
            path.display()
        ));
    }
    Ok(report)
}

fn add_download(
    builder: &mut Builder,
    role: Role,
    web: &WebSource,
    settings: &Settings,
) -> Result<Report, String> {
    // The system's own temporary directory is often held in memory.
    let directory = settings.copy.parent().unwrap_or(Path::new("."));
    let (mut file, path) =
        scratch_file(directory).map_err(|error| format!("cannot store the download: {error}"))?;
    let path: &Path = path.as_ref();
    web.download(&mut file, settings.limits)?;

    let report = add(builder, role, path, settings.limits.bytes.saturating_mul(UNPACKING));
    let name = path.display().to_string();
    let report = report.map_err(|problem| problem.replace(&name, "the download"))?;
    if report.entries == 0 {
        return Err("the download has no entries".into());
    }
    Ok(report)
}

/// No directory lists it, so nothing is left of it however the process ends.
#[cfg(target_os = "linux")]
fn scratch_file(directory: &Path) -> io::Result<(File, PathBuf)> {
    let file = tempfile::tempfile_in(directory)?;
    let path = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file));
    Ok((file, path.into()))
}

#[cfg(not(target_os = "linux"))]
fn scratch_file(directory: &Path) -> io::Result<(File, tempfile::TempPath)> {
    Ok(tempfile::NamedTempFile::new_in(directory)?.into_parts())
}
