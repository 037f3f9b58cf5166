//! The spellings of a kind: as kubectl takes it, as a group, version and kind, or as a pattern.

use std::{fmt, str::FromStr};

use crate::model::{Builtin, Resource, Text, nearest};

const DEFAULTS: [Builtin; 9] = [
    Builtin::Pod,
    Builtin::StatefulSet,
    Builtin::Deployment,
    Builtin::ReplicaSet,
    Builtin::DaemonSet,
    Builtin::Job,
    Builtin::CronJob,
    Builtin::PersistentVolumeClaim,
    Builtin::Node,
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KindSpec {
    text: Text,
    form: Form,
    /// Where the user wrote it, for error messages.
    pub place: Text,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Form {
    Defaults,
    /// Matched against `plural.group`.
    Pattern(Text),
    Named {
        name: Text,
        group: Option<Text>,
        version: Option<Text>,
    },
}

impl KindSpec {
    pub fn defaults() -> Self {
        Self { text: "defaults".into(), form: Form::Defaults, place: Text::default() }
    }

    /// Whether it asks for one kind, rather than for whichever kinds fit.
    pub fn is_named(&self) -> bool {
        matches!(self.form, Form::Named { .. })
    }

    pub fn is_pattern(&self) -> bool {
        matches!(self.form, Form::Pattern(_))
    }

    /// A short name that is one letter off a built-in kind's is as likely some other kind's.
    pub fn is_long(&self) -> bool {
        self.text.len() > 7
    }

    pub fn version(&self) -> Option<&str> {
        if let Form::Named { version, .. } = &self.form { version.as_deref() } else { None }
    }

    /// Whether a kind that it stands for could be in `group`, whose kinds are not known.
    pub fn may_be_in(&self, group: &str) -> bool {
        match &self.form {
            Form::Defaults => false,
            // The metrics APIs, which are the ones that most often fail, cannot be watched anyway.
            Form::Pattern(pattern) => !group.ends_with("metrics.k8s.io") && glob(pattern, &format!("any.{group}")),
            Form::Named { group: named, .. } => named.as_deref() == Some(group),
        }
    }

    /// Whether it covers this kind, in whichever version.
    pub fn matches(&self, resource: &Resource) -> bool {
        match &self.form {
            Form::Defaults => resource.kind.builtin().is_some_and(|builtin| DEFAULTS.contains(&builtin)),
            Form::Pattern(pattern) => {
                let is_sensitive_or_noisy =
                    matches!(resource.kind.builtin(), Some(Builtin::Secret | Builtin::Event | Builtin::Lease))
                        || resource.kind.group == "events.k8s.io";
                !is_sensitive_or_noisy && glob(pattern, &resource.full_name())
            }
            Form::Named { name, group, .. } => {
                group.as_ref().is_none_or(|group| *group == resource.kind.group) && resource.names().any(|known| known == name)
            }
        }
    }

    /// What it stands for among `served`, which lists each kind's preferred version first. Like kubectl, a name takes
    /// the first kind that has it, may shorten the group, and may be a category.
    pub fn resolve<'a>(&self, served: &'a [Resource]) -> Vec<&'a Resource> {
        let Form::Named { name, group, version } = &self.form else {
            return served.iter().filter(|resource| self.matches(resource)).collect();
        };
        let in_version =
            || served.iter().filter(|resource| version.as_ref().is_none_or(|version| *version == resource.kind.version));
        let by_group_prefix = |resource: &&Resource| {
            let rest = group.as_ref().and_then(|group| resource.kind.group.strip_prefix(group.as_str()));
            rest.is_some_and(|rest| rest.starts_with('.')) && resource.names().any(|known| known == name)
        };
        match in_version().find(|resource| self.matches(resource)).or_else(|| in_version().find(by_group_prefix)) {
            Some(resource) => vec![resource],
            None => in_version().filter(|resource| group.is_none() && resource.categories.contains(name)).collect(),
        }
    }

    /// For a name that resolves to nothing: the error to give, if it is a slip of the keyboard rather than a kind to wait for.
    pub fn misspelling(&self, served: &[Resource]) -> Option<String> {
        let Form::Named { name, group, version } = &self.form else { return None };
        let error = |right: &str| format!("{}: there is no kind {:?}. Did you mean {right:?}?", self.place, self.text);
        if let Some(resource) = served.iter().find(|resource| self.matches(resource)) {
            // A custom resource may gain the version later.
            let right = format!("{}/{}", resource.kind.api_version(), resource.kind.name);
            return (version.is_some() && resource.kind.builtin().is_some()).then(|| error(&right));
        }
        let qualified = |name: &str, group: &str| if group.is_empty() { name.to_owned() } else { format!("{name}.{group}") };
        let typed = qualified(name, group.as_deref().unwrap_or_default());
        let spellings = served.iter().flat_map(|resource| {
            let suffix = if group.is_some() { resource.kind.group.as_str() } else { "" };
            resource.names().map(move |known| qualified(&known, suffix))
        });
        let (right, edits) = nearest(&typed, spellings)?;
        let allowed = match name.len() {
            0..3 => 0,
            3..9 => 1,
            _ => 2,
        };
        (edits <= allowed).then(|| error(&right))
    }
}

impl fmt::Display for KindSpec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl FromStr for KindSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid =
            || format!("{text:?} is not a kind. Write it as in sts, stacks.pulumi.com, pulumi.com/v1/Stack or *.pulumi.com");
        let lower = text.trim().to_lowercase();
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-*".contains(&byte);
        if !lower.trim_start_matches('/').split(['.', '/']).all(|part| !part.is_empty() && part.bytes().all(is_allowed)) {
            return Err(invalid());
        }
        let named = |name: &str, group: Option<&str>, version: Option<&str>| Form::Named {
            name: name.into(),
            group: group.map(|group| if group == "core" { "" } else { group }.into()),
            version: version.map(Text::from),
        };
        let form = match lower.split('/').collect::<Vec<_>>()[..] {
            ["defaults"] => Form::Defaults,
            [pattern] if pattern.contains('*') => Form::Pattern(pattern.into()),
            _ if lower.contains('*') => return Err(invalid()),
            [group, version, name] if is_version(version) => named(name, Some(group), Some(version)),
            [version, name] if is_version(version) => named(name, Some(""), Some(version)),
            [dotted] => match dotted.splitn(3, '.').collect::<Vec<_>>()[..] {
                [name, version, group] if is_version(version) => named(name, Some(group), Some(version)),
                _ => dotted.split_once('.').map_or(named(dotted, None, None), |(name, group)| named(name, Some(group), None)),
            },
            _ => return Err(invalid()),
        };
        Ok(Self { text: text.trim().into(), form, place: "--watch".into() })
    }
}

fn is_version(text: &str) -> bool {
    matches!(text.as_bytes(), [b'v', b'0'..=b'9', ..])
}

fn glob(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(head).and_then(|text| text.strip_suffix(tail));
    middle.split('*').fold(inner, |text, part| Some(text?.split_once(part)?.1)).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Kind;

    fn served() -> Vec<Resource> {
        let custom = [("pulumi.com/v1", "Stack"), ("pulumi.com/v1alpha1", "Stack"), ("auto.pulumi.com/v1alpha1", "Update")];
        Resource::builtins().chain(custom.map(|(version, kind)| Resource::guess(Kind::new(version, kind)))).collect()
    }

    fn resolve(text: &str) -> Vec<String> {
        let name = |resource: &&Resource| format!("{}/{}", resource.kind.api_version(), resource.kind.name);
        text.parse::<KindSpec>().unwrap().resolve(&served()).iter().map(name).collect()
    }

    #[test]
    fn every_spelling_finds_its_kind() {
        for text in ["sts", "StatefulSets", "statefulset.apps", "statefulsets.v1.apps", "apps/v1/StatefulSet"] {
            assert_eq!(resolve(text), ["apps/v1/StatefulSet"], "{text}");
        }
        for text in ["Pods", "v1/Pod", "/v1/Pod", "core/v1/Pod"] {
            assert_eq!(resolve(text), ["v1/Pod"], "{text}");
        }
        assert_eq!(resolve("stacks.pulumi"), ["pulumi.com/v1/Stack"]);
        assert_eq!(resolve("pulumi.com/v1alpha1/Stack"), ["pulumi.com/v1alpha1/Stack"]);
        assert_eq!(resolve("*.pulumi.com").len(), 3);
        assert_eq!(resolve("defaults").len(), 9);
    }

    #[test]
    fn patterns_never_match_secrets_events_or_leases() {
        let all = resolve("*").join(" ");
        assert!(all.contains("ConfigMap") && !all.contains("Secret") && !all.contains("Event") && !all.contains("Lease"));
        assert_eq!(resolve("secrets"), ["v1/Secret"]);
    }

    #[test]
    fn a_slip_is_told_from_a_kind_that_is_not_installed_yet() {
        let misspelling = |text: &str| text.parse::<KindSpec>().unwrap().misspelling(&served());
        assert!(misspelling("statefullsets").unwrap().contains("\"statefulsets\""));
        assert!(misspelling("deployments.app").unwrap().contains("\"deployments.apps\""));
        assert!(misspelling("apps/v2/Deployment").unwrap().contains("apps/v1/Deployment"));
        assert_eq!(misspelling("widgets.example.com"), None);
        assert_eq!(misspelling("workspaces.auto.pulumi.com"), None);
    }
}
