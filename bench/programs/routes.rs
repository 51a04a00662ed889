//! Plans journeys on a road map with a small generic graph library: searches, components and a spanning tree.

mod workload;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, VecDeque};
use std::hash::Hasher;
use std::ops::{Add, Index};
use workload::{Dice, Digest};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Node(u32);

impl Node {
    fn index(self) -> usize {
        self.0 as usize
    }
}

struct Graph<N, E> {
    nodes: Vec<(N, Vec<(Node, E)>)>,
}

impl<N, E> FromIterator<N> for Graph<N, E> {
    fn from_iter<I: IntoIterator<Item = N>>(nodes: I) -> Self {
        Self { nodes: nodes.into_iter().map(|node| (node, Vec::new())).collect() }
    }
}

impl<N, E> Index<Node> for Graph<N, E> {
    type Output = N;

    fn index(&self, node: Node) -> &N {
        &self.nodes[node.index()].0
    }
}

impl<N, E> Graph<N, E> {
    fn connect(&mut self, one: Node, other: Node, edge: E)
    where
        E: Clone,
    {
        self.nodes[one.index()].1.push((other, edge.clone()));
        self.nodes[other.index()].1.push((one, edge));
    }

    fn nodes(&self) -> impl Iterator<Item = Node> {
        (0..self.nodes.len() as u32).map(Node)
    }

    fn neighbours(&self, node: Node) -> impl Iterator<Item = (Node, &E)> {
        self.nodes[node.index()].1.iter().map(|(target, edge)| (*target, edge))
    }

    fn edges(&self) -> impl Iterator<Item = (Node, Node, &E)> {
        let from = |source| self.neighbours(source).map(move |(target, edge)| (source, target, edge));
        self.nodes().flat_map(from).filter(|(source, target, _)| source < target)
    }

    /// Dijkstra's search. An edge without a cost is closed.
    fn cheapest<C>(&self, start: Node, goal: Node, cost: impl Fn(&E) -> Option<C>) -> Option<(C, Vec<Node>)>
    where
        C: Copy + Ord + Default + Add<Output = C>,
    {
        let mut best: Vec<Option<(C, Node)>> = vec![None; self.nodes.len()];
        let mut frontier = BinaryHeap::from([Reverse((C::default(), start))]);
        best[start.index()] = Some((C::default(), start));
        while let Some(Reverse((spent, node))) = frontier.pop() {
            if node == goal {
                let before = |&node: &Node| best[node.index()].map(|(_, from)| from).filter(|_| node != start);
                let mut path: Vec<Node> = std::iter::successors(Some(goal), before).collect();
                path.reverse();
                return Some((spent, path));
            }
            if best[node.index()].is_some_and(|(known, _)| known < spent) {
                continue;
            }
            for (next, total) in self.neighbours(node).filter_map(|(next, edge)| Some((next, spent + cost(edge)?))) {
                if best[next.index()].is_none_or(|(known, _)| total < known) {
                    best[next.index()] = Some((total, node));
                    frontier.push(Reverse((total, next)));
                }
            }
        }
        None
    }

    /// Nodes in order of their distance in hops, with that distance.
    fn breadth_first(&self, start: Node) -> impl Iterator<Item = (Node, u32)> {
        let (mut queue, mut seen) = (VecDeque::from([(start, 0)]), BTreeSet::from([start]));
        std::iter::from_fn(move || {
            let (node, hops) = queue.pop_front()?;
            queue
                .extend(self.neighbours(node).filter(|&(next, _)| seen.insert(next)).map(|(next, _)| (next, hops + 1)));
            Some((node, hops))
        })
    }

    /// Kruskal's forest.
    fn spanning_forest<K: Ord>(&self, weight: impl Fn(&E) -> Option<K>) -> Vec<(K, Node, Node)> {
        let mut edges: Vec<_> = self.edges().filter_map(|(a, b, edge)| Some((weight(edge)?, a, b))).collect();
        let mut sets = DisjointSets(self.nodes().collect());
        edges.sort();
        edges.retain(|&(_, a, b)| sets.join(a, b));
        edges
    }
}

struct DisjointSets(Vec<Node>);

impl DisjointSets {
    fn root(&mut self, mut node: Node) -> Node {
        while self.0[node.index()] != node {
            self.0[node.index()] = self.0[self.0[node.index()].index()];
            node = self.0[node.index()];
        }
        node
    }

    fn join(&mut self, one: Node, other: Node) -> bool {
        let (one, other) = (self.root(one), self.root(other));
        self.0[one.index()] = other;
        one != other
    }
}

struct Junction {
    district: String,
    residents: u32,
}

#[derive(Clone, Copy)]
enum Kind {
    Path,
    Street { limit: u32 },
    Motorway { toll: u32 },
}

#[derive(Clone)]
struct Road {
    kind: Kind,
    metres: u32,
}

/// The least toll wins, and then the least time.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    toll: u32,
    seconds: u32,
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { toll: self.toll + other.toll, seconds: self.seconds + other.seconds }
    }
}

trait Traveller {
    fn cost(&self, road: &Road) -> Option<Cost>;
}

struct Cyclist;

impl Traveller for Cyclist {
    fn cost(&self, road: &Road) -> Option<Cost> {
        (!matches!(road.kind, Kind::Motorway { .. })).then(|| Cost { toll: 0, seconds: road.metres / 5 })
    }
}

struct Driver {
    top_speed: u32,
}

impl Traveller for Driver {
    fn cost(&self, road: &Road) -> Option<Cost> {
        let (toll, speed) = match road.kind {
            Kind::Path => return None,
            Kind::Street { limit } => (0, limit.min(self.top_speed)),
            Kind::Motorway { toll } => (toll, self.top_speed),
        };
        Some(Cost { toll, seconds: road.metres * 36 / (speed * 10) })
    }
}

struct OnExpenses<T>(T);

impl<T: Traveller> Traveller for OnExpenses<T> {
    fn cost(&self, road: &Road) -> Option<Cost> {
        self.0.cost(road).map(|cost| Cost { toll: 0, ..cost })
    }
}

fn road_map(side: u32, dice: &mut Dice) -> Graph<Junction, Road> {
    let junction = |number| Junction {
        district: format!("district {}/{}", number / side / 8, number % side / 8),
        residents: dice.roll(400) as u32,
    };
    let mut map: Graph<_, _> = (0..side * side).map(junction).collect();
    for (row, column) in (0..side).flat_map(|row| (0..side).map(move |column| (row, column))) {
        for (down, across) in [(row + 1, column), (row, column + 1)].into_iter().filter(|&(y, x)| y.max(x) < side) {
            let kind = match dice.roll(10) {
                0 | 1 => Kind::Path,
                2 => Kind::Motorway { toll: dice.roll(4) as u32 },
                class => Kind::Street { limit: 10 * class as u32 },
            };
            let road = Road { kind, metres: 80 + dice.roll(900) as u32 };
            map.connect(Node(row * side + column), Node(down * side + across), road);
        }
    }
    map
}

fn main() {
    let (mut dice, mut digest) = (Dice(0x2545_f491_4f6c_dd1d), Digest::default());
    let map = road_map(90, &mut dice);
    let mut anywhere = || Node(dice.roll(map.nodes.len()) as u32);
    let travellers: [Box<dyn Traveller>; 3] =
        [Box::new(Cyclist), Box::new(Driver { top_speed: 80 }), Box::new(OnExpenses(Driver { top_speed: 130 }))];

    let (mut traffic, mut stranded) = (BTreeMap::<&str, u32>::new(), 0);
    for traveller in travellers.iter().cycle().take(450) {
        let Some((cost, path)) = map.cheapest(anywhere(), anywhere(), |road| traveller.cost(road)) else {
            stranded += 1;
            continue;
        };
        digest.write_u32(cost.seconds + cost.toll);
        path.iter().for_each(|&node| *traffic.entry(&map[node].district).or_default() += 1);
    }
    for _ in 0..600 {
        let nearby = map.breadth_first(anywhere()).take_while(|&(_, hops)| hops <= 20);
        digest.write_u32(nearby.map(|(node, hops)| map[node].residents / (1 + hops)).sum());
    }
    for traveller in travellers.iter().cycle().take(45) {
        let longest = 500 + anywhere().0 % 500;
        let forest = map.spanning_forest(|road| traveller.cost(road).filter(|_| road.metres < longest));
        digest.write_u32(forest.iter().map(|&(cost, ..)| cost).fold(Cost::default(), Add::add).seconds);
    }
    let busiest = traffic.iter().max_by_key(|&(_, count)| count);
    println!("{stranded} stranded, busiest {busiest:?}, {:x}", digest.finish());
}
