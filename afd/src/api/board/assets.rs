//! The built page, which `build.rs` embeds with a gzipped copy of each file.

use axum::{
    http::{HeaderMap, HeaderValue, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};

include!(concat!(env!("OUT_DIR"), "/board.rs"));

pub(super) async fn serve(uri: Uri, request: HeaderMap) -> Response {
    // Every name under assets/ holds a hash of the file's content.
    let (name, caching) = match uri.path().trim_start_matches('/') {
        "" => ("index.html", "no-store"),
        name => (name, "private, max-age=31536000, immutable"),
    };
    let Some(plain) = Built::get(name) else { return StatusCode::NOT_FOUND.into_response() };
    let headers = [
        (header::CONTENT_TYPE, format!("{}; charset=utf-8", plain.metadata.mimetype())),
        (header::CACHE_CONTROL, caching.to_owned()),
        (header::VARY, "accept-encoding".to_owned()),
    ];
    match Built::get(&format!("{name}.gz")).filter(|_| accepts_gzip(&request)) {
        Some(packed) => {
            (headers, [(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"))], packed.data).into_response()
        }
        None => (headers, plain.data).into_response(),
    }
}

fn accepts_gzip(request: &HeaderMap) -> bool {
    let accepted = request.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok());
    accepted.is_some_and(|codings| codings.split(',').any(|coding| coding.trim() == "gzip"))
}
