//! Clients of S3 and of web servers.

use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::client::{HttpClient, HttpConnector};
use object_store::http::{HttpBuilder, HttpStore};
use object_store::{ClientOptions, RetryConfig};
use reqwest::Url;
use reqwest::redirect::Policy;

const SILENCE: Duration = Duration::from_secs(30);
const RETRIES: usize = 8;

/// A client that gives up on a server that falls silent.
#[allow(deprecated, reason = "ring is the provider that the cluster's own TLS uses")]
pub fn web_client(redirects: Policy) -> reqwest::Result<reqwest::Client> {
    // This fails only if it was done before.
    rustls::crypto::ring::default_provider().install_default().ok();
    let builder = reqwest::Client::builder().user_agent("arbora").redirect(redirects).referer(false);
    builder.connect_timeout(SILENCE).read_timeout(SILENCE).http1_only().build()
}

/// A pool of connections, whose owner decides which redirects it follows.
#[derive(Clone, Debug)]
pub struct Network(reqwest::Client);

impl Network {
    pub fn new(redirects: Policy) -> reqwest::Result<Self> {
        web_client(redirects).map(Self)
    }

    /// Takes the endpoint and the credentials from the usual `AWS_` variables.
    pub fn bucket(&self, name: &str) -> object_store::Result<AmazonS3> {
        let builder = AmazonS3Builder::from_env().with_bucket_name(name);
        // Otherwise the library would ask the cloud's metadata address for credentials.
        let builder = if names_credentials(&builder) { builder } else { builder.with_skip_signature(true) };
        builder.with_http_connector(self.clone()).with_retry(retries()).build()
    }

    /// A store whose empty path is the file at `url`.
    pub fn file(&self, url: &Url) -> object_store::Result<HttpStore> {
        HttpBuilder::new()
            .with_url(url.as_str())
            .with_http_connector(self.clone())
            .with_retry(retries())
            .build()
    }
}

impl HttpConnector for Network {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}

fn names_credentials(builder: &AmazonS3Builder) -> bool {
    let sources: [&[Key]; 5] = [
        &[Key::AccessKeyId],
        &[Key::WebIdentityTokenFile, Key::RoleArn],
        &[Key::ContainerCredentialsRelativeUri],
        &[Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile],
        &[Key::MetadataEndpoint],
    ];
    sources.iter().any(|keys| keys.iter().all(|key| builder.get_config_value(key).is_some()))
}

fn retries() -> RetryConfig {
    RetryConfig { max_retries: RETRIES, retry_timeout: SILENCE, ..RetryConfig::default() }
}
