//! Works out what `wait` is to wait for, and what it must watch to tell why that is slow or fails.

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use anyhow::{anyhow, bail, ensure};

use crate::{
    cli::{check::command_record, flags::kind_and_name},
    config::{self, Config, KindRules, KindSpec, Rules, Selector},
    model::{Action, Builtin, Map, Record, RecordType, Resource, Status, Text, stream_key},
    source::documents,
};

/// A target as the user wrote it. An empty namespace is the default one.
pub struct Wish {
    kind: KindSpec,
    namespace: Text,
    name: Option<Text>,
}

pub struct Target {
    pub resource: Resource,
    namespace: Text,
    /// None for all that the selector picks.
    pub name: Option<Text>,
}

#[derive(Default)]
pub struct Targets {
    pub all: Vec<Target>,
    /// Places in `all`, by stream and name.
    places: Map<(Text, Option<Text>), usize>,
}

impl Targets {
    /// The place of the first target that covers this object.
    pub fn covering(&self, group: &str, kind: &str, namespace: &str, name: &str) -> Option<usize> {
        let place = |name| self.places.get(&(stream_key(group, kind, namespace), name)).copied();
        [Some(name.into()), None].into_iter().filter_map(place).min()
    }

    pub fn has_kind(&self, group: &str, kind: &str) -> bool {
        self.all.iter().any(|target| target.resource.kind.group == group && target.resource.kind.name == kind)
    }
}

impl Target {
    /// The record for a target of which no object exists.
    pub fn absence(&self, is_wanted_gone: bool) -> Record {
        let (kind, name) = (self.resource.kind.clone(), self.name.clone().unwrap_or_default());
        let base = command_record(&format!("{kind} {} {name}", self.namespace));
        let base = Record {
            api_group: kind.group,
            version: kind.version,
            kind: kind.name,
            namespace: self.namespace.clone(),
            name,
            reason: "NotFound".into(),
            ..base
        };
        if is_wanted_gone {
            Record {
                r#type: RecordType::Delete,
                message: "Deleted".into(),
                action: Some(Action::Delete),
                status: Some(Status::Successful),
                ..base
            }
        } else {
            Record {
                message: "Status checked".into(),
                status: Some(Status::Pending),
                detail: "it does not exist yet".into(),
                ..base
            }
        }
    }
}

/// Takes `sts/db sts/cache`, `sts db cache` and `sts`, as kubectl does.
pub fn wishes(arguments: &[String], files: &[PathBuf], has_selector: bool) -> anyhow::Result<Vec<Wish>> {
    let wish = |kind, name| Wish { kind, namespace: Text::default(), name };
    let is_kind_alone = |text: &str| !text.contains('/') || (has_selector && text.parse::<KindSpec>().is_ok());
    let wishes: Result<Vec<Wish>, String> = match arguments {
        [kinds] if is_kind_alone(kinds) => kinds.split(',').map(|kind| Ok(wish(kind.parse()?, None))).collect(),
        [kind, names @ ..] if !kind.contains('/') && !names.iter().any(|name| name.contains('/')) => {
            names.iter().map(|name| Ok(wish(kind.parse()?, Some(name.into())))).collect()
        }
        _ => arguments.iter().map(|text| kind_and_name(text).map(|(kind, name)| wish(kind, Some(name)))).collect(),
    };
    let mut wishes = wishes.map_err(anyhow::Error::msg)?;
    for file in files {
        let errors = documents::each_object(&documents::read_text(file)?, |object| {
            let metadata = &object.metadata;
            let name = Some(metadata.name.clone()).filter(|name| !name.is_empty()).ok_or("the object has no metadata.name")?;
            let namespace =
                if metadata.namespace.is_empty() { Text::default() } else { config::parse_namespace(&metadata.namespace)? };
            // Any version will do, and the preferred one is sure to be served.
            let kind = if object.kind().group.is_empty() { format!("v1/{}", object.kind) } else { object.kind().to_string() };
            wishes.push(Wish { kind: kind.parse()?, namespace, name: Some(name) });
            Ok(())
        });
        ensure!(errors.is_empty(), "{} {}", file.display(), errors.join("; "));
    }
    ensure!(!wishes.is_empty(), "there is nothing to wait for: the files hold no objects");
    ensure!(!has_selector || wishes.iter().all(|wish| wish.name.is_none()), "-l goes with a KIND, not with names or -f");
    Ok(wishes)
}

pub fn resolve(wishes: Vec<Wish>, served: &[Resource], default_namespace: &Text) -> anyhow::Result<Targets> {
    let mut targets = Targets::default();
    for Wish { mut kind, namespace, name } in wishes {
        kind.place = "wait".into();
        let resource = match kind.resolve(served)[..] {
            [resource] => resource.clone(),
            [] => {
                return Err(kind
                    .misspelling(served)
                    .map_or_else(|| anyhow!("the cluster does not serve {kind}"), anyhow::Error::msg));
            }
            _ => bail!("{kind} stands for several kinds; name one"),
        };
        let namespace = [namespace, default_namespace.clone()].into_iter().find(|name| resource.namespaced && !name.is_empty());
        let target = Target { resource, namespace: namespace.unwrap_or_default(), name };
        let stream = stream_key(&target.resource.kind.group, &target.resource.kind.name, &target.namespace);
        targets.places.entry((stream, target.name.clone())).or_insert_with(|| {
            targets.all.push(target);
            targets.all.len() - 1
        });
    }
    Ok(targets)
}

/// The kinds that an object of `resource` may own, since the cause of a failure often shows only there.
fn may_own(resource: &Resource, other: &Resource) -> bool {
    use Builtin::{DaemonSet, Deployment, Job, Pod, ReplicaSet, ReplicationController, StatefulSet};
    match (resource.kind.builtin(), other.kind.builtin()) {
        (Some(Deployment), Some(ReplicaSet))
        | (Some(Deployment | ReplicaSet | ReplicationController | StatefulSet | DaemonSet | Job), Some(Pod)) => true,
        (None, Some(Pod | ReplicaSet | Deployment | StatefulSet | Job)) => resource.has_status && resource.namespaced,
        (None, None) => {
            let is_of_its_operator = other
                .kind
                .group
                .strip_suffix(resource.kind.group.as_str())
                .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
            resource.has_status && resource.namespaced && other.namespaced && other.has_status && is_of_its_operator
        }
        _ => false,
    }
}

pub fn configure(config: &mut Config, targets: &[Target], served: &[Resource], selector: Option<Selector>) {
    let spec = |resource: &Resource| format!("{}/{}", resource.kind.api_version(), resource.kind.name).parse::<KindSpec>().ok();
    let kinds: Map<_, _> = targets.iter().map(|target| (&target.resource.kind, &target.resource)).collect();
    let owned = served.iter().filter(|other| kinds.values().any(|resource| may_own(resource, other)));
    config.watch = kinds.values().copied().chain(owned).filter_map(spec).collect();
    let namespaces: BTreeSet<_> = targets.iter().map(|target| target.namespace.clone()).filter(|name| !name.is_empty()).collect();
    config.include_namespaces = Vec::from_iter(namespaces);
    config.exclude_namespaces.clear();
    // A pipeline's account can seldom read these.
    config.without_evidence =
        vec![Builtin::Node, Builtin::Namespace, Builtin::Event, Builtin::ControllerRevision, Builtin::StatefulSet];
    // The command's own timeout takes the place of ours, and its selector that of the file's.
    config.kinds.iter_mut().for_each(|entry| (entry.rules.labels, entry.rules.fields) = Default::default());
    config.kinds.insert(0, KindRules { kind: None, rules: Rules { timeout: Some(Duration::MAX), ..Rules::default() } });
    for target in targets.iter().filter(|target| target.name.is_none()) {
        config.kinds.push(KindRules {
            kind: spec(&target.resource),
            rules: Rules { labels: selector.clone().unwrap_or_default(), ..Rules::default() },
        });
    }
}
