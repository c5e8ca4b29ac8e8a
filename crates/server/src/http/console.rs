//! The console's files, which are built into the binary.

use axum::http::header;
use axum::routing::{MethodRouter, get};

/// The page runs only these files and talks only to this server, and no other page may frame it.
const POLICY: &str =
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

macro_rules! files {
    ($($name:literal),*) => {
        [$((concat!("/console/", $name), include_str!(concat!("../../console/", $name)))),*]
    };
}

const PAGE: (&str, &str) = ("/", include_str!("../../console/index.html"));
const PARTS: &[(&str, &str)] = &files![
    "api.js",
    "calculator.js",
    "charts.js",
    "dom.js",
    "format.js",
    "health.js",
    "icon.svg",
    "main.js",
    "maybe.js",
    "page.css",
    "parts.css",
    "signup.js",
    "units.js"
];

/// Each file's path and handler.
pub(super) fn files<S: Clone + Send + Sync + 'static>()
-> impl Iterator<Item = (&'static str, MethodRouter<S>)> {
    PARTS.iter().chain([&PAGE]).map(|&(path, text)| {
        let content_type = match path.rsplit('.').next() {
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/html; charset=utf-8",
        };
        let headers = [
            (header::CONTENT_TYPE, content_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            // After an upgrade, a browser must not mix old files with new ones.
            (header::CACHE_CONTROL, "no-cache"),
        ];
        (path, get(move || std::future::ready((headers.clone(), text))))
    })
}
