//! The calculator.

use axum::Json;
use axum::http::Uri;
use bloomgate_filter::Plan;
use bloomgate_units::{parse_count, parse_rate, parse_size};

use super::problem::Problem;
use super::query::Query;
use crate::PlanReport;

/// Size a filter
///
/// Any two of the three give the third, as in `bloomgate plan`.
#[utoipa::path(get, path = "/v1/plan", tag = "server",
    params(
        ("capacity" = Option<String>, Query, example = "10M"),
        ("error_rate" = Option<String>, Query, description = "1% unless the other two are given", example = "0.01"),
        ("memory" = Option<String>, Query, description = "Such as 256M or 2G")),
    responses((status = 200, description = "The plan", body = PlanReport)))]
pub(super) async fn plan(uri: Uri) -> Result<Json<PlanReport>, Problem> {
    let query = Query::of(&uri);
    let (capacity, error_rate, memory) = (
        query.read("capacity", parse_count)?,
        query.read("error_rate", parse_rate)?,
        query.read("memory", parse_size)?,
    );
    // A search over the error model takes too long for a request thread.
    let solve =
        move || Plan::solve(capacity, error_rate, memory).map(|plan| PlanReport::new(&plan));
    let report = tokio::task::spawn_blocking(solve).await;
    let report = report.map_err(|error| Problem::unavailable(error.to_string()))?;
    report.map(Json).map_err(|error| Problem::bad_request(error.to_string()))
}
