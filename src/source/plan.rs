//! Which watches the config calls for, given what the cluster serves.

use crate::{
    config::{Config, KindSpec},
    model::{Builtin, Resource, Stream, Text},
};

pub struct Plan {
    pub streams: Vec<Stream>,
    /// Kinds that the user named and that the cluster does not serve.
    pub missing: Vec<KindSpec>,
}

pub fn plan(config: &Config, served: &[Resource]) -> Plan {
    let defaults = [KindSpec::defaults()];
    let mut specs: Vec<&KindSpec> = if config.watch.is_empty() { &defaults[..] } else { &config.watch }.iter().collect();
    // A kind is watched once, so a version that the user asked for goes first.
    specs.sort_by_key(|spec| spec.version().is_none());
    let is_namespaced = !config.include_namespaces.is_empty();
    let mut wanted: Vec<(&Resource, bool)> = Vec::new();
    let mut missing = Vec::new();
    for spec in specs {
        let resources = spec.resolve(served);
        missing.extend((resources.is_empty() && spec.is_named()).then(|| spec.clone()));
        wanted.extend(
            resources
                .into_iter()
                .filter(|found| found.namespaced || !is_namespaced || spec.is_named())
                .map(|found| (found, true)),
        );
    }
    let explains_deletions =
        wanted.iter().any(|(found, _)| matches!(found.kind.builtin(), Some(Builtin::Pod | Builtin::StatefulSet)));
    let is_evidence = |builtin: Builtin| match builtin {
        _ if config.without_evidence.contains(&builtin) => false,
        Builtin::Pod | Builtin::StatefulSet | Builtin::ControllerRevision | Builtin::Node | Builtin::Event => explains_deletions,
        // It also holds the opt-out from alerts.
        builtin => builtin == Builtin::Namespace,
    };
    wanted.extend(served.iter().filter(|found| found.kind.builtin().is_some_and(is_evidence)).map(|found| (found, false)));

    let mut seen = crate::model::Set::default();
    wanted.retain(|(resource, _)| seen.insert((&resource.kind.group, &resource.kind.name)));
    let mut namespaces: Vec<Text> = config.include_namespaces.iter().filter(|name| config.covers(name)).cloned().collect();
    namespaces.sort();
    namespaces.dedup();
    let everywhere = [Text::default()];
    let streams = wanted.into_iter().flat_map(|(resource, reported)| {
        let scopes = if resource.namespaced && is_namespaced { &namespaces[..] } else { &everywhere };
        scopes.iter().map(move |namespace| Stream { resource: resource.clone(), namespace: namespace.clone(), reported })
    });
    Plan { streams: streams.collect(), missing }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Kind;

    fn planned(config: &str) -> Vec<String> {
        let custom = ["a.io/v2", "a.io/v1"].map(|version| Resource::guess(Kind::new(version, "Widget")));
        let served: Vec<Resource> = Resource::builtins().chain(custom).collect();
        let describe = |stream: &Stream| {
            format!(
                "{}{} {} {}",
                if stream.reported { "" } else { "~" },
                stream.resource.plural,
                stream.resource.kind.version,
                stream.namespace
            )
        };
        plan(&crate::config::parse("", config).unwrap(), &served)
            .streams
            .iter()
            .map(|stream| describe(stream).trim().into())
            .collect()
    }

    #[test]
    fn a_kind_is_watched_once_in_the_version_asked_for() {
        assert_eq!(planned("watch: ['*.a.io', widgets]"), ["widgets v2", "~namespaces v1"]);
        assert_eq!(planned("watch: ['*.a.io', a.io/v1/Widget]"), ["widgets v1", "~namespaces v1"]);
    }

    #[test]
    fn evidence_is_watched_unasked() {
        let streams = planned("{watch: [sts], namespaces: {include: [a]}, withoutEvidence: [nodes]}");
        assert_eq!(streams, ["statefulsets v1 a", "~pods v1 a", "~controllerrevisions v1 a", "~namespaces v1", "~events v1 a"]);
    }
}
