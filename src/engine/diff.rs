//! Finds what differs between two versions of a tree, leaf by leaf. Lists are compared by their natural key.

use std::hash::BuildHasher;

use compact_str::ToCompactString;

use super::{
    noise,
    privacy::HashKey,
    tree::{Node, shown_path},
};
use crate::model::{Change, Map, Path, PathPattern, Set, Step, Text};

/// Fields that tell the items of a list apart, best first.
const NATURAL_KEYS: [&str; 14] = [
    "name",
    "type",
    "id",
    "key",
    "nodeName",
    "mountPath",
    "containerPort",
    "port",
    "ip",
    "address",
    "hostname",
    "uid",
    "path",
    "kind",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// Order, timestamps and empty values mean nothing here.
    Status,
    Desired,
}

#[derive(Debug)]
pub struct Difference<'a> {
    pub path: Path,
    pub from: Node<'a>,
    pub to: Node<'a>,
    /// Why it is no change in substance.
    pub noise: Option<&'static str>,
    /// If it went with a whole subtree: the length of that subtree's path, and the subtree.
    pub vanished: Option<(usize, Node<'a>)>,
}

impl Difference<'_> {
    pub fn change(&self) -> Change {
        let noise = self.noise.unwrap_or_default().into();
        Change { path: shown_path(&self.path), from: self.from.shown(), to: self.to.shown(), noise, ..Change::default() }
    }
}

pub struct Differ<'a, 'r> {
    part: Part,
    key: &'r HashKey,
    ignore: &'r [PathPattern],
    keep_noise: bool,
    path: Path,
    vanished: Option<(usize, Node<'a>)>,
    found: Vec<Difference<'a>>,
}

impl<'a, 'r> Differ<'a, 'r> {
    pub fn new(part: Part, key: &'r HashKey, ignore: &'r [PathPattern], keep_noise: bool) -> Self {
        let path = Path(if part == Part::Status { vec![Step::Field("status".into())] } else { Vec::new() });
        Self { part, key, ignore, keep_noise, path, vanished: None, found: Vec::new() }
    }

    pub fn between(mut self, from: Node<'a>, to: Node<'a>) -> Vec<Difference<'a>> {
        self.values(from, to);
        self.found
    }

    fn step(&mut self, step: Step, from: Node<'a>, to: Node<'a>) {
        if from == to {
            return;
        }
        self.path.0.push(step);
        let outer = self.vanished;
        if !to.exists() {
            self.vanished = outer.or(Some((self.path.0.len(), from)));
        }
        self.values(from, to);
        self.vanished = outer;
        self.path.0.pop();
    }

    fn values(&mut self, from: Node<'a>, to: Node<'a>) {
        let both = |is: fn(Node<'a>) -> bool| (is(from) || is(to)) && [from, to].iter().all(|node| is(*node) || !node.exists());
        let found_before = self.found.len();
        if from == to || (self.part == Part::Status && from.is_empty() && to.is_empty()) {
            return;
        }
        if both(Node::is_map) {
            self.maps(from, to);
            // As in `state: {running: {startedAt: …}}`, a map can say something just by being there.
            let is_told = self.found[found_before..].iter().any(|found| found.noise != Some("timestamp"));
            let is_plain_holder = self.path.0.len() < 2 || self.path.starts_with(&["metadata"]);
            if from.exists() != to.exists() && !is_told && !is_plain_holder {
                self.report(from, to, None);
            }
        } else if both(Node::is_list) {
            self.lists(from, to);
            if self.part == Part::Status && self.found.len() == found_before {
                self.report(from, to, Some("order or timestamps"));
            }
        } else if !self.is_same_but_hidden(from, to) {
            self.report(from, to, self.scalar_noise(from, to));
        }
    }

    /// A value that the config now hides, or now shows, has not changed.
    fn is_same_but_hidden(&self, from: Node, to: Node) -> bool {
        [(from, to), (to, from)].iter().any(|(hidden, shown)| {
            hidden.digest().zip(shown.scalar()).is_some_and(|(digest, text)| digest == self.key.digest(text))
        })
    }

    fn scalar_noise(&self, from: Node, to: Node) -> Option<&'static str> {
        let name = self.path.last_field();
        if self.part == Part::Desired {
            return (self.path.starts_with(&["metadata", "annotations"]) && noise::is_bookkeeping(name)).then_some("bookkeeping");
        }
        let only_times = [from, to].iter().all(|node| node.is_empty() || noise::is_timestamp(name, *node));
        let same_but_for_times = || {
            let texts = from.str().zip(to.str()).filter(|(from, to)| from.len().min(to.len()) > 18);
            texts.is_some_and(|(from, to)| noise::without_timestamps(from) == noise::without_timestamps(to))
        };
        (only_times || same_but_for_times()).then_some("timestamp")
    }

    fn report(&mut self, from: Node<'a>, to: Node<'a>, noise: Option<&'static str>) {
        let is_ignored = || self.ignore.iter().any(|pattern| pattern.covers(&self.path));
        let noise = noise.or_else(|| is_ignored().then_some("ignored by the config"));
        if noise.is_none() || self.keep_noise {
            self.found.push(Difference { path: self.path.clone(), from, to, noise, vanished: self.vanished });
        }
    }

    fn maps(&mut self, from: Node<'a>, to: Node<'a>) {
        self.pairs(from.entries(), to.entries(), Step::Field);
    }

    /// Compares values of equal keys. Two versions nearly always list their keys alike, which needs no table.
    fn pairs<I: Iterator<Item = (Node<'a>, Node<'a>)> + Clone>(&mut self, from: I, to: I, step: fn(Text) -> Step) {
        let step = |key: Node| step(key.scalar().unwrap_or_default().into());
        let (mut from, mut to) = (from.peekable(), to.peekable());
        while let Some((key, old)) = from.next_if(|old| to.peek().is_some_and(|new| new.0 == old.0)) {
            let new = to.next().unwrap_or_default().1;
            if old != new {
                self.step(step(key), old, new);
            }
        }
        let mut unmatched: Map<Node, Node> = from.clone().collect();
        for (key, new) in to {
            self.step(step(key), unmatched.remove(&key).unwrap_or_default(), new);
        }
        for (key, old) in from.filter(|(key, _)| unmatched.contains_key(key)) {
            self.step(step(key), old, Node::default());
        }
    }

    fn lists(&mut self, from: Node<'a>, to: Node<'a>) {
        let found_before = self.found.len();
        if !from.items().chain(to.items()).all(Node::is_map) {
            let name = self.path.last_field();
            if self.part == Part::Desired || noise::substance(name, from) != noise::substance(name, to) {
                self.report(from, to, None);
            }
        } else if let Some((from, to)) = keyed(from, to) {
            self.pairs(from.into_iter(), to.into_iter(), Step::Item);
        } else {
            self.unkeyed(from, to);
        }
        // In a desired state, order counts: of init containers, of environment variables.
        let is_reordered = || from.items().zip(to.items()).any(|(from, to)| from != to && from.get("name") != to.get("name"));
        if self.part == Part::Desired && self.found.len() == found_before && is_reordered() {
            self.report(from, to, None);
        }
    }

    /// Sets aside the items that are in both versions, wherever they stand, and compares the rest in turn.
    fn unkeyed(&mut self, from: Node<'a>, to: Node<'a>) {
        let hash = |item: Node| match self.part {
            Part::Status => noise::substance("", item),
            Part::Desired => foldhash::quality::FixedState::default().hash_one(item.bytes()),
        };
        let only_in = |list: Node<'a>, other: Node<'a>| {
            let mut others = Map::<u64, usize>::default();
            other.items().for_each(|item| *others.entry(hash(item)).or_default() += 1);
            let mut take = |item| others.get_mut(&hash(item)).filter(|count| **count > 0).map(|count| *count -= 1);
            list.items().enumerate().filter(|(_, item)| take(*item).is_none()).collect::<Vec<_>>()
        };
        let (gone, come) = (only_in(from, to), only_in(to, from));
        for position in 0..gone.len().max(come.len()) {
            let (old, new) = (gone.get(position).copied(), come.get(position).copied());
            let index = new.or(old).unwrap_or_default().0;
            self.step(Step::Item(index.to_compact_string()), old.unwrap_or_default().1, new.unwrap_or_default().1);
        }
    }
}

type Keyed<'a> = Vec<(Node<'a>, Node<'a>)>;

/// Both lists by the first natural key that each item has and no two items share.
fn keyed<'a>(from: Node<'a>, to: Node<'a>) -> Option<(Keyed<'a>, Keyed<'a>)> {
    let both_by = |key_of: &dyn Fn(Node<'a>) -> Node<'a>| {
        let by_key = |list: Node<'a>| {
            let keyed = list.items().map(|item| (key_of(item), item));
            let items: Keyed = keyed.map(|item| item.0.scalar().map(|_| item)).collect::<Option<_>>()?;
            (items.iter().map(|item| item.0).collect::<Set<_>>().len() == items.len()).then_some(items)
        };
        Some((by_key(from)?, by_key(to)?))
    };
    let referenced_name = |item: Node<'a>| item.fields().find(|field| field.0.ends_with("Ref")).unwrap_or_default().1.get("name");
    NATURAL_KEYS.iter().find_map(|key| both_by(&|item| item.get(key))).or_else(|| both_by(&referenced_name))
}
