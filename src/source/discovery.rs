//! Which kinds the cluster serves. Aggregated discovery takes two requests, which cost next to nothing while nothing changes.

use http::{StatusCode, header};
use serde::Deserialize;

use super::api::{Cluster, Failure, document, unreachable_cluster};
use crate::model::{Kind, Resource, Text};

const ACCEPT: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                      application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";
const FIRST_ANSWER: std::time::Duration = std::time::Duration::from_secs(15);

#[derive(Default)]
pub struct Discovery {
    /// What can be listed and watched, in the server's order of preference.
    pub served: Vec<Resource>,
    /// Groups of aggregated APIs that do not answer.
    pub broken_groups: Vec<Text>,
    /// Of `/api` and of `/apis`: the ETag and the content.
    roots: [(String, Vec<Group>); 2],
}

#[derive(Deserialize)]
struct GroupList {
    items: Vec<Group>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    metadata: Named,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    #[serde(alias = "kind", alias = "subresource")]
    name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    version: Text,
    resources: Vec<Entry>,
    freshness: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    resource: Text,
    response_kind: Named,
    scope: Text,
    singular_resource: Text,
    verbs: Option<Vec<Text>>,
    short_names: Vec<Text>,
    categories: Vec<Text>,
    subresources: Vec<Named>,
}

impl Discovery {
    pub async fn run(cluster: &Cluster) -> anyhow::Result<Self> {
        let mut discovery = Self::default();
        let result = tokio::time::timeout(FIRST_ANSWER, discovery.refresh(cluster)).await;
        let result = result.unwrap_or_else(|_| Err(Failure::new(0, "no answer")));
        result.map(|_| discovery).map_err(|failure| unreachable_cluster(&format!("tried {} ({failure})", cluster.url)))
    }

    /// Says whether anything changed.
    pub(super) async fn refresh(&mut self, cluster: &Cluster) -> Result<bool, Failure> {
        let mut fetched = Vec::new();
        for (index, path) in ["/api", "/apis"].into_iter().enumerate() {
            let response = cluster.get(path, &[(header::ACCEPT, ACCEPT), (header::IF_NONE_MATCH, &self.roots[index].0)]).await?;
            if response.status() != StatusCode::NOT_MODIFIED {
                let tag = response.headers().get(header::ETAG).and_then(|tag| tag.to_str().ok()).unwrap_or_default().to_owned();
                fetched.push((index, (tag, document::<GroupList>(response).await?.items)));
            }
        }
        if fetched.is_empty() {
            return Ok(false);
        }
        fetched.into_iter().for_each(|(index, root)| self.roots[index] = root);
        (self.served, self.broken_groups) = Default::default();
        for (group, version) in self
            .roots
            .iter()
            .flat_map(|root| &root.1)
            .flat_map(|group| group.versions.iter().map(move |version| (group, version)))
        {
            if version.freshness == "Stale" {
                self.broken_groups.push(group.metadata.name.clone());
            }
            let can = |entry: &Entry, verb: &str| entry.verbs.iter().flatten().any(|allowed| allowed == verb);
            self.served.extend(version.resources.iter().filter(|entry| can(entry, "list") && can(entry, "watch")).map(|entry| {
                Resource {
                    kind: Kind {
                        group: group.metadata.name.clone(),
                        version: version.version.clone(),
                        name: entry.response_kind.name.clone(),
                    },
                    plural: entry.resource.clone(),
                    aliases: entry.short_names.iter().chain([&entry.singular_resource]).cloned().collect(),
                    categories: entry.categories.clone(),
                    namespaced: entry.scope == "Namespaced",
                    has_status: entry.subresources.iter().any(|subresource| subresource.name == "status"),
                }
            }));
        }
        Ok(true)
    }
}
