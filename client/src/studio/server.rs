//! The HTTP server: who may ask, the page's files, and the news.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use arbora_formats::read_file;
use arbora_proto::FailureKind;
use arbora_store::Digest;
use arbora_tasks::{Error, Result};
use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use axum::{Json, Router};
use rand::TryRng;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::aside;
use super::workspace::Workspace;
use crate::output::{Format, Output, say};

/// An edit of every pixel of a four-megapixel image.
const MOST_REQUEST_BYTES: usize = 64 << 20;
const POLICY: &str =
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

macro_rules! files {
    ($($name:literal),*) => {
        &[
            ("leaflet.js", include_str!(concat!(env!("LEAFLET"), "/leaflet.js"))),
            ("leaflet.css", include_str!(concat!(env!("LEAFLET"), "/leaflet.css"))),
            $(($name, include_str!(concat!("../../studio/page/", $name)))),*
        ]
    };
}

const FILES: &[(&str, &str)] = files![
    "atlas.js",
    "dom.js",
    "easel.js",
    "errand.js",
    "history.js",
    "icons.svg",
    "insight.js",
    "library.js",
    "link.js",
    "logo.svg",
    "network.js",
    "overlay.js",
    "raster.js",
    "studio.css",
    "tiles.js"
];

/// `content` in the frame that all pages share. `name` is that of its script, and its class.
pub fn page(name: &str, libraries: &str, content: &str) -> String {
    format!(
        include_str!("../../studio/page/frame.html"),
        name = name,
        libraries = libraries,
        content = content
    )
}

pub struct Server {
    listener: TcpListener,
    pass: Arc<Pass>,
}

/// What a request must show.
struct Pass {
    token: String,
    port: u16,
}

impl Server {
    pub async fn bind(port: u16) -> Result<Self> {
        let refused = |error| Error::input(format!("cannot listen on port {port}: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(refused)?;
        let mut secret = [0; 16];
        rand::rngs::SysRng.try_fill_bytes(&mut secret).map_err(Error::failed)?;
        let (token, port) =
            (format!("{:032x}", u128::from_le_bytes(secret)), listener.local_addr().map_err(refused)?.port());
        Ok(Self { listener, pass: Arc::new(Pass { token, port }) })
    }

    pub async fn serve(self, page: String, api: Router, workspace: &Workspace) -> Result<()> {
        let board = workspace.board.clone();
        let news = async move |Path(version): Path<u64>| {
            ([(header::CONTENT_TYPE, "application/json")], board.after(version).await)
        };
        let root = format!("/{}", self.pass.token);
        let app = Router::new()
            .route(&format!("{root}/"), get(Html(page)))
            .route(&format!("{root}/{{file}}"), get(file))
            .nest(&format!("{root}/api"), api.route("/news/{version}", get(news)))
            .layer(DefaultBodyLimit::max(MOST_REQUEST_BYTES))
            .layer(middleware::from_fn_with_state(self.pass.clone(), guard));

        let address = format!("http://127.0.0.1:{}{root}/", self.pass.port);
        say(format!("Your work is saved in {}. Ctrl-C stops the studio. Open:", workspace.folder.display()));
        let format =
            if std::env::args_os().any(|word| word == "--json") { Format::Json } else { Format::Text };
        let json = json!({"address": address, "out": workspace.folder.to_string_lossy()});
        Output { text: address, json }.print(format)?;
        let server = tokio::spawn(axum::serve(self.listener, app).into_future());
        server.await.map_err(Error::failed)?.map_err(Error::failed)
    }
}

impl Pass {
    fn admits(&self, request: &Request) -> bool {
        let text =
            |name: HeaderName| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let is_own = |host: &str| {
            ["127.0.0.1", "localhost"].iter().any(|name| host == format!("{name}:{}", self.port))
        };
        let host = text(header::HOST).filter(|host| is_own(host));
        let token = request.uri().path().split('/').nth(1).unwrap_or_default();
        host.is_some()
            && text(header::ORIGIN).is_none_or(|origin| origin.strip_prefix("http://") == host)
            // Comparing digests takes a time that says nothing of the token.
            && Digest::of(token.as_bytes()) == Digest::of(self.token.as_bytes())
    }
}

async fn guard(State(pass): State<Arc<Pass>>, request: Request, next: Next) -> Response {
    if !pass.admits(&request) {
        return (StatusCode::FORBIDDEN, "Open the whole address that `arbora studio` printed.")
            .into_response();
    }
    let mut response = next.run(request).await;
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn file(Path(name): Path<String>) -> Response {
    let kind = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    match FILES.iter().find(|(own, _)| *own == name) {
        Some(&(_, content)) => ([(header::CONTENT_TYPE, kind)], content).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

pub type Reply<T = ()> = Result<T, Refusal>;

pub struct Refusal(Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.0.0.kind {
            FailureKind::Input => StatusCode::BAD_REQUEST,
            FailureKind::Transient => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, Json(trouble(&self.0))).into_response()
    }
}

/// An error, as the page shows it.
pub fn trouble(Error(failure): &Error) -> Value {
    json!({"message": failure.message, "hint": failure.hint})
}

/// The browser may keep it, since the next studio has another address.
pub fn picture(png: impl IntoResponse) -> Response {
    ([(header::CONTENT_TYPE, "image/png"), (header::CACHE_CONTROL, "private, max-age=3600")], png)
        .into_response()
}

pub fn download<S: Clone + Send + Sync + 'static>(path: PathBuf) -> MethodRouter<S> {
    get(async move || -> Reply<Vec<u8>> { Ok(aside(move || Ok(read_file(&path)?)).await?) })
}
