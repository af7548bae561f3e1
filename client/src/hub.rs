//! Pretrained weights, from a file or from Hugging Face by way of the cache that its own clients use.

use std::io::Write;
use std::path::{Path, PathBuf};

use arbora_formats::write_whole;
use arbora_store::web_client;
use arbora_tasks::{Error, Result};
use indicatif::HumanBytes;
use reqwest::redirect::Policy;
use reqwest::{Method, Response};

use crate::output::say;

const FILE: &str = "model.safetensors";

/// The file that `weights` stands for. A model is downloaded only if the cache lacks it.
pub async fn weights_file(weights: &str) -> Result<PathBuf> {
    let path = Path::new(weights);
    if path.exists() || arbora_store::is_url(weights) {
        return Ok(if path.is_dir() { path.join(FILE) } else { path.to_owned() });
    }
    let is_word = |word: &str| {
        word.starts_with(|letter: char| letter.is_ascii_alphanumeric())
            && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    let is_name = weights.split_once('/').is_some_and(|(owner, model)| is_word(owner) && is_word(model));
    if !is_name || weights.ends_with(".safetensors") {
        return Err(Error::input(format!(
            "`{weights}` is neither a file nor the name of a model on Hugging Face"
        ))
        .with_hint("pass --weights FILE.safetensors or --weights OWNER/MODEL"));
    }
    let folder = cache()?.join(format!("models--{}", weights.replace('/', "--")));
    let known =
        std::fs::read_to_string(folder.join("refs/main")).map(|commit| snapshot(&folder, commit.trim()));
    match known.ok().filter(|file| file.is_file()) {
        Some(file) => Ok(file),
        None => download(weights, &folder).await.map_err(|cause| {
            Error::input(format!("cannot download `{weights}`: {cause:#}")).with_hint(format!(
                "check the name and HF_TOKEN, or fetch its {FILE} yourself and pass --weights FILE"
            ))
        }),
    }
}

fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn get_home_directory() -> Option<PathBuf> {
    let caches =
        setting("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")));
    setting("HF_HOME").map(PathBuf::from).or_else(|| Some(caches?.join("huggingface")))
}

fn cache() -> Result<PathBuf> {
    let cache =
        setting("HF_HUB_CACHE").map(PathBuf::from).or_else(|| Some(get_home_directory()?.join("hub")));
    cache.ok_or_else(|| Error::input("there is no home folder to keep weights in").with_hint("set HF_HOME"))
}

fn snapshot(folder: &Path, commit: &str) -> PathBuf {
    folder.join("snapshots").join(commit).join(FILE)
}

type Cause = Box<dyn std::error::Error + Send + Sync>;

async fn download(name: &str, folder: &Path) -> Result<PathBuf, Cause> {
    if setting("HF_HUB_OFFLINE")
        .is_some_and(|value| matches!(&*value.to_lowercase(), "1" | "true" | "yes" | "on"))
    {
        return Err("HF_HUB_OFFLINE is set, and it is not in the cache".into());
    }
    // The hub names the commit in its own answer, before it redirects to where the bytes are.
    let answer = request(Method::HEAD, name, "main", Policy::none()).await?;
    let commit = answer.headers().get("x-repo-commit").and_then(|commit| commit.to_str().ok());
    let commit =
        commit.filter(|commit| commit.len() == 40 && commit.chars().all(|digit| digit.is_ascii_hexdigit()));
    let commit = commit.ok_or("the server does not answer as a model hub")?;

    let (mut body, file) =
        (request(Method::GET, name, commit, Policy::default()).await?, snapshot(folder, commit));
    let size = body.content_length().map(|bytes| format!(" ({})", HumanBytes(bytes))).unwrap_or_default();
    say(format!("downloading {name}{size} into {}", folder.display()));
    for part in [folder.join("snapshots").join(commit), folder.join("refs")] {
        std::fs::create_dir_all(part)?;
    }
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    while let Some(chunk) = body.chunk().await? {
        draft.write_all(&chunk)?;
    }
    draft.as_file().sync_all()?;
    draft.persist(&file)?;
    write_whole(&folder.join("refs/main"), commit.as_bytes())?;
    Ok(file)
}

/// The token goes no further than the hub: the client drops it on a redirect to another host.
async fn request(method: Method, name: &str, revision: &str, redirects: Policy) -> reqwest::Result<Response> {
    let endpoint = setting("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
    let url = format!("{}/{name}/resolve/{revision}/{FILE}", endpoint.trim_end_matches('/'));
    let request = web_client(redirects)?.request(method, url);
    let token =
        setting("HF_TOKEN").or_else(|| std::fs::read_to_string(get_home_directory()?.join("token")).ok());
    let request = match token {
        Some(token) => request.bearer_auth(token.trim()),
        None => request,
    };
    request.send().await?.error_for_status().map_err(reqwest::Error::without_url)
}
