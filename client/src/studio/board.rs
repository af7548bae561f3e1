//! What every tab should know: the latest post on each topic.

use std::collections::BTreeMap;

use serde_json::Value;
use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Board(watch::Sender<Posts>);

#[derive(Default)]
struct Posts {
    version: u64,
    /// Each topic's JSON, and the version that brought it.
    latest: BTreeMap<&'static str, (u64, String)>,
}

impl Board {
    pub fn post(&self, topic: &'static str, content: Value) {
        let content = content.to_string();
        self.0.send_modify(|posts| {
            posts.version += 1;
            posts.latest.insert(topic, (posts.version, content));
        });
    }

    /// Waits for posts later than `version`, and gives them as `{version, posts: {TOPIC: …}}`.
    pub async fn after(&self, version: u64) -> String {
        self.0.subscribe().wait_for(|posts| posts.version > version).await.ok();
        let posts = self.0.borrow();
        let news = posts.latest.iter().filter(|(_, (own, _))| *own > version);
        let news: Vec<_> = news.map(|(topic, (_, content))| format!(r#""{topic}":{content}"#)).collect();
        format!(r#"{{"version":{},"posts":{{{}}}}}"#, posts.version, news.join(","))
    }
}
