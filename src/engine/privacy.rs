//! Decides which values may be kept and shown. The rules are described in docs/privacy.md.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;
use siphasher::sip::SipHasher13;

use super::tree::words;
use crate::{config::Rules, model::Builtin};

pub const REDACTED: &str = "<redacted>";
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Enough to notice that a hidden value changed.
pub type Digest = [u8; 5];

/// The key under which hidden values are hashed. It is private to a state directory.
#[derive(Clone, Copy, Debug, Default)]
pub struct HashKey(pub [u8; 16]);

impl HashKey {
    pub fn hasher(&self) -> SipHasher13 {
        SipHasher13::new_with_key(&self.0)
    }

    pub fn digest(&self, text: &str) -> Digest {
        let [a, b, c, d, e, ..] = self.hasher().hash(text.as_bytes()).to_le_bytes();
        [a, b, c, d, e]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exposure {
    Shown,
    /// Shown, but fields below it are guarded again.
    ShownHere,
    /// Numbers and booleans are shown.
    Guarded,
    /// Booleans are shown.
    Hidden,
    /// Nothing is shown, whatever the user lists.
    Sealed,
}

#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub key: &'a HashKey,
    pub rules: &'a Rules,
    pub builtin: Option<Builtin>,
}

impl Policy<'_> {
    /// The exposure of the last of `fields`, given that of the map that holds it. None if it is not kept at all.
    pub fn field(&self, fields: &[Cow<str>], in_list_item: bool, parent: Exposure) -> Option<Exposure> {
        let (name, above) = fields.split_last()?;
        let holder = above.last().map_or("", |holder| holder);
        // A Node's cache of images is large, and changes with every pull.
        if self.builtin == Some(Builtin::Node) && above.len() == 1 && holder == "status" && name == "images" {
            return None;
        }
        let is_payload = matches!(self.builtin, Some(Builtin::Secret | Builtin::ConfigMap))
            && above.is_empty()
            && !matches!(&**name, "type" | "immutable");
        Some(
            if parent == Exposure::Sealed
                || is_payload
                || name == LAST_APPLIED
                || self.rules.hide.iter().any(|path| path.names(fields))
            {
                Exposure::Sealed
            } else if self.rules.show.iter().any(|path| path.names(fields)) {
                Exposure::Shown
            } else if parent == Exposure::Hidden || is_credential_key(name) {
                Exposure::Hidden
            } else if parent == Exposure::Shown {
                Exposure::Shown
            } else {
                harmless(holder, name, in_list_item)
            },
        )
    }
}

/// The strings of a desired state that are shown by default.
fn harmless(holder: &str, name: &str, in_list_item: bool) -> Exposure {
    match (holder, name) {
        (_, "nodeSelector" | "affinity" | "tolerations" | "taints" | "topologySpreadConstraints")
        | ("resources", "requests" | "limits") => Exposure::Shown,
        // These tell the items of a list apart, and so are part of a path.
        (_, "name" | "type") if in_list_item => Exposure::ShownHere,
        (_, "image" | "imagePullPolicy" | "kind" | "storageClassName")
        | (_, "nodeName" | "priorityClassName" | "schedulerName" | "preemptionPolicy" | "schedule")
        | (
            _,
            "replicas" | "restartPolicy" | "podManagementPolicy" | "maxSurge" | "maxUnavailable" | "minAvailable" | "strategy",
        )
        | ("image", "repository" | "tag")
        | ("spec" | "strategy" | "updateStrategy", "type")
        | ("labels", "controller-revision-hash" | "pod-template-hash")
        | ("annotations", "kubectl.kubernetes.io/restartedAt") => Exposure::ShownHere,
        _ => Exposure::Guarded,
    }
}

pub fn pattern(source: &str) -> Regex {
    Regex::new(source).unwrap_or_else(|error| unreachable!("a built-in pattern is invalid: {error}"))
}

pub fn is_credential_key(name: &str) -> bool {
    static COMMON: LazyLock<[bool; 256]> =
        LazyLock::new(|| std::array::from_fn(|code| words::word(code as u8).is_some_and(looks_like_credential_key)));
    words::code(name).map_or_else(|| looks_like_credential_key(name), |code| COMMON[usize::from(code)])
}

fn looks_like_credential_key(name: &str) -> bool {
    static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i-u)passw|passphrase|secret|token|credential|kubeconfig|authorization|cookie|connection[-_]?(str|details|info)",
            r"|(api|private|access|client|master|primary|secondary|shared|signing|encryption|license|account|admin|auth|ssh|tls)[-_.]?key",
            r"|^(dsn|auth|creds|stringData)$|(outputs?|output_?values|pwd|jwt|[a-z_.-]pass)$",
        ))
    });
    // These name or describe a credential without holding it.
    static ABOUT_ONE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)(name|ref|status|state|phase|version|time|count)$"));
    CREDENTIAL.is_match(name) && !ABOUT_ONE.is_match(name)
}

/// `text` with whatever looks like a credential taken out.
pub fn scrub(text: &str) -> Cow<'_, str> {
    // The groups are the text around a credential, which is kept.
    static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            // A registry's port, and a digest after the image, look like a password with slashes in it.
            r"(://[^/:@ \n]*:)(?:[^/ \n]+|[0-9]*[^/ \n0-9][^ \n]*)(@)|(://)[-_A-Za-z0-9]{16}[-_A-Za-z0-9]*(@)",
            r"|([-_A-Za-z0-9]:)[^ :\n]+(@tcp\()",
            r"|((?i-u:bearer|authorization: [a-z]+|token:|secret:|api[-_]?key:) )[-_.~+/=A-Za-z]*[0-9][-_.~+/=A-Za-z0-9]{7}[-_.~+/=A-Za-z0-9]*|((?i-u:bearer|authorization: basic) )[-_.~+/=A-Za-z0-9]{12,}",
            r#"|((?i-u:passw(?:or)?d|pwd|secret|token|(?:api|access|account|secret|private)[-_]?key|[?&]sig(?:nature)?)(?: ?= ?|\\?["']: ?))(?:"[^"]*"|'[^']*'|[^ \n&;,]+)"#,
            r"|((?i-u:password: ?|--password ))[^ \n,\]]+",
            r"|(?s:-----BEGIN [A-Z0-9 ]+-----.*?(?:-----END [A-Z0-9 ]+-----|$))|LS0tLS1CRUdJT[+/=A-Za-z0-9]+",
            r"|eyJ[-_A-Za-z0-9]{8}[-_A-Za-z0-9]*\.[-_A-Za-z0-9]+\.[-_A-Za-z0-9]*",
            r"|(?-u:\b)(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk_live_|hvs\.|AIza)[-_A-Za-z0-9]{10}[-_A-Za-z0-9]*",
            r"|(?-u:\b)(?:A[KS]IA[A-Z0-9]{16}|pul-[0-9a-f]{40}|sk-(?:[a-z]+-)?[A-Za-z0-9]{20}[-_A-Za-z0-9]*)",
        ))
    });
    // Timestamps are the commonest text by far.
    let is_time = text.len() == 20 && text.bytes().all(|byte| byte.is_ascii_digit() || b"-T:Z".contains(&byte));
    // Most of a pod's text is the digests that end its image and container ids. They cannot be where a match begins.
    let is_digest = |(head, tail): &(&str, &str)| {
        (head.ends_with("@sha256:") || head.ends_with("://")) && tail.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let head = text.split_at_checked(text.len().saturating_sub(64)).filter(is_digest).map_or(text, |parts| parts.0);
    if !is_time && CREDENTIAL.is_match(head) {
        CREDENTIAL.replace_all(text, "$1$3$5$7$8$9$10<redacted>$2$4$6")
    } else {
        text.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_cut_out_of_text() {
        for (text, scrubbed) in [
            ("dial postgres://app:p@ss@db:5432/x failed", "dial postgres://app:<redacted>@db:5432/x failed"),
            ("root:hunter2@tcp(db:3306)/x", "root:<redacted>@tcp(db:3306)/x"),
            ("host=db password=hunter2 user=a", "host=db password=<redacted> user=a"),
            (r#"{"token": "a b", "ok": 1}"#, r#"{"token": <redacted>, "ok": 1}"#),
            ("postgres://u:ab/c@db https://0123456789abcdef01@host", "postgres://u:<redacted>@db https://<redacted>@host"),
            ("token: a1b2c3d4e5f6, Authorization: token a1b2c3d4e5f6", "token: <redacted>, Authorization: token <redacted>"),
            (r#"{\"password\":\"x\"} {'password': 'x y'}"#, r#"{\"password\":<redacted> {'password': <redacted>}"#),
            ("map[password:x] --password x", "map[password:<redacted>] --password <redacted>"),
            ("sent Bearer abcdef0123456789", "sent Bearer <redacted>"),
            ("a -----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY----- b", "a <redacted> b"),
            ("got eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln", "got <redacted>"),
            ("ghp_0123456789abcdefghij is revoked", "<redacted> is revoked"),
        ] {
            assert_eq!(scrub(text), scrubbed);
        }
    }

    #[test]
    fn a_digest_at_the_end_shields_no_credential() {
        let digest = "0a".repeat(32);
        assert_eq!(scrub(&format!("containerd://{digest}")), format!("containerd://{digest}"));
        assert_eq!(scrub(&format!("token={digest}")), "token=<redacted>");
        assert_eq!(scrub(&format!("password=x://{digest}")), "password=<redacted>");
        assert_eq!(scrub(&format!("oci://u:p@host/a@sha256:{digest}")), format!("oci://u:<redacted>@host/a@sha256:{digest}"));
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for text in [
            "docker-pullable://registry:5000/a@sha256:ab",
            "failed to get token: connection refused",
            "disk-pressure-task-0123456789",
        ] {
            assert_eq!(scrub(text), text);
        }
    }

    #[test]
    fn keys_that_hold_credentials_are_told_from_keys_that_name_them() {
        assert!(
            ["adminPassword", "API_KEY", "outputs", "stackOutputs", "dbPass", "jwt", "accessToken", "connectionString"]
                .into_iter()
                .all(is_credential_key)
        );
        assert!(!["secretName", "tokenExpiryTime", "key", "passed", "outputFormat"].into_iter().any(is_credential_key));
    }
}
