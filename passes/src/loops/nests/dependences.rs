//! Which rounds of a nest touch the same bytes, and whether a new tree keeps them in order.

use super::checks::Assumptions;
use super::inequalities::{COLUMNS, Row, may_be_solvable};
use super::polynomial::{Polynomial, Product, Variable};
use super::subscripts;
use super::tree::{Access, Kind, Model, Node, Path, for_each_node, members};

/// The most systems of inequalities that are solved for one nest.
const MOST_QUESTIONS: u32 = 1500;

/// `sink` may touch bytes that `source` did before, and one of them writes. Of the loops around both, those in
/// `forward` are then in a later round, those in `backward` in an earlier one, and the rest in the same.
#[derive(Clone, Copy)]
pub(super) struct Dependence {
    pub(super) source: usize,
    pub(super) sink: usize,
    pub(super) forward: u32,
    pub(super) backward: u32,
    /// Whether the sink is in one more loop than the source, at a round which that loop did not reach in the source's
    /// time: as where each row of a triangle needs the results of all the rows before.
    is_beyond: bool,
}

impl Dependence {
    /// The loops whose rounds differ.
    pub(super) fn moving(&self) -> u32 {
        self.forward | self.backward
    }
}

/// Gives their subscripts to the accesses of the arrays that are written. Different bases are assumed to be apart.
pub(super) fn find_subscripts(model: &mut Model, assumptions: &mut Assumptions) {
    for store in 0..model.accesses.len() {
        let Access { base, is_store: true, loops: 1.., ref subscripts, .. } = model.accesses[store] else { continue };
        if subscripts.is_empty() {
            let array =
                model.accesses.iter().enumerate().filter(|(_, access)| access.loops != 0 && access.base == base);
            let (numbers, accesses): (Vec<usize>, Vec<&Access>) = array.unzip();
            let found = subscripts::split(model, &accesses, assumptions);
            numbers.into_iter().zip(found).for_each(|(number, found)| model.accesses[number].subscripts = found);
        }
    }
}

/// `None` if that takes too long.
pub(super) fn find(model: &Model) -> Option<Vec<Dependence>> {
    let mut search = Search { model, found: Vec::new(), questions: 0 };
    let accesses = || model.accesses.iter().enumerate().filter(|(_, access)| !access.subscripts.is_empty());
    for (sink, later) in accesses() {
        for (source, earlier) in accesses().take_while(|&(source, _)| source <= sink) {
            if earlier.base == later.base && (earlier.is_store || later.is_store) {
                let pair = Dependence { source, sink, forward: 0, backward: 0, is_beyond: false };
                search.refine(&mut System::of_meeting(model, [earlier, later]), earlier.loops & later.loops, pair)?;
            }
        }
    }
    Some(search.found)
}

struct Search<'a> {
    model: &'a Model,
    found: Vec<Dependence>,
    questions: u32,
}

impl Search<'_> {
    /// Tries each direction in each of the loops that are `left`, from the outermost.
    fn refine(&mut self, system: &mut System, left: u32, pair: Dependence) -> Option<()> {
        self.questions += 1;
        (self.questions <= MOST_QUESTIONS).then_some(())?;
        let Dependence { source, sink, forward, backward, .. } = pair;
        let is_reversed = backward.trailing_zeros() < forward.trailing_zeros();
        if (source == sink && (is_reversed || (left | forward) == 0)) || !may_be_solvable(&system.rows) {
            return Some(());
        }
        let Some(variable) = members(left).next() else {
            let reversed = Dependence { source: sink, sink: source, forward: backward, backward: forward, ..pair };
            let found = if is_reversed { reversed } else { pair };
            self.found.push(Dependence { is_beyond: self.is_beyond(system, &found, is_reversed), ..found });
            return Some(());
        };
        let (own, bit, count) = (Polynomial::variable(variable), 1 << variable, system.rows.len());
        let (negated, beyond) = (own.scaled(-1), own.offset(-1));
        let directions: [(&[[&Polynomial; 2]], _); 3] = [
            (&[[&negated, &beyond]], Dependence { forward: forward | bit, ..pair }),
            (&[[&beyond, &negated]], Dependence { backward: backward | bit, ..pair }),
            (&[[&own, &negated], [&negated, &own]], pair),
        ];
        for (rows, narrowed) in directions {
            rows.iter().for_each(|&sides| system.require(sides));
            self.refine(system, left & !bit, narrowed)?;
            system.rows.truncate(count);
        }
        Some(())
    }

    fn is_beyond(&self, system: &mut System, dependence: &Dependence, is_reversed: bool) -> bool {
        let [outer, inner] = [dependence.source, dependence.sink].map(|access| self.model.accesses[access].loops);
        let (variable, count) = (inner.ilog2() as usize, system.rows.len());
        if inner ^ outer != 1 << variable || dependence.moving() != 1 << outer.ilog2() {
            return false;
        }
        let (last, round) = (self.model.ranges[variable][1].offset(-1), Polynomial::variable(variable).scaled(-1));
        system.require(if is_reversed { [&round, &last] } else { [&last, &round] });
        let is_beyond = !may_be_solvable(&system.rows);
        system.rows.truncate(count);
        is_beyond
    }
}

/// Inequalities on the parameters, and on the variables of two moments.
#[derive(Default)]
struct System {
    /// What each column after the first stands for: a product of parameters, or a variable at one of the moments.
    unknowns: Vec<(Option<(Variable, usize)>, Product)>,
    rows: Vec<Row>,
}

impl System {
    /// That two accesses run, and share a byte.
    fn of_meeting(model: &Model, accesses: [&Access; 2]) -> Self {
        let mut system = Self::default();
        (0..2).for_each(|moment| system.require_ranges(model, accesses[moment].loops, moment));
        for (dimension, (a, b)) in accesses[0].subscripts.iter().zip(&accesses[1].subscripts).enumerate() {
            let reach = accesses.map(|access| if dimension == 0 { i128::from(access.ty.bytes()) - 1 } else { 0 });
            system.require([&a.offset(reach[0]), &b.scaled(-1)]);
            system.require([&a.scaled(-1), &b.offset(reach[1])]);
        }
        system
    }

    fn require_ranges(&mut self, model: &Model, loops: u32, moment: usize) {
        let nothing = Polynomial::default();
        for variable in members(loops) {
            let ([lower, upper], own) = (&model.ranges[variable], Polynomial::variable(variable));
            for sum in [own.minus(lower), upper.minus(&own).offset(-1)] {
                self.require(if moment == 0 { [&sum, &nothing] } else { [&nothing, &sum] });
            }
        }
    }

    /// Adds that the sum of one polynomial at each moment is not negative, unless that does not fit a row.
    fn require(&mut self, sides: [&Polynomial; 2]) {
        let mut row = [0; COLUMNS];
        for (moment, term) in (0..2).flat_map(|moment| sides[moment].terms().iter().map(move |term| (moment, term))) {
            let unknown = (term.variable.map(|variable| (variable, moment)), term.product);
            if !term.is_constant() && !self.unknowns.contains(&unknown) {
                self.unknowns.push(unknown);
            }
            let column = self.unknowns.iter().position(|&known| known == unknown).map_or(0, |index| index + 1);
            let (Some(cell), Ok(coefficient)) = (row.get_mut(column), i32::try_from(term.coefficient)) else { return };
            *cell += i64::from(coefficient);
        }
        self.rows.push(row);
    }
}

/// Whether the ranges of some loops alone keep a sum from being negative inside them.
pub(super) fn is_never_negative(model: &Model, sum: &Polynomial, loops: u32) -> bool {
    let mut system = System::default();
    system.require_ranges(model, loops, 0);
    system.require([&sum.scaled(-1).offset(-1), &Polynomial::default()]);
    !may_be_solvable(&system.rows)
}

/// Whether each source still comes before its sink.
pub(super) fn are_kept(dependences: &[Dependence], model: &Model, tree: &[Node]) -> bool {
    let mut paths = vec![Path::new(); model.accesses.len()];
    for_each_node(tree, &mut Path::new(), &mut |node, path| {
        if let Node::Steps(steps) = node {
            steps.iter().filter_map(|step| step.access()).for_each(|access| paths[access] = path.clone());
        }
    });
    dependences
        .iter()
        .all(|dependence| is_kept(dependence, model, tree, &paths[dependence.source], &paths[dependence.sink]))
}

fn is_kept(dependence: &Dependence, model: &Model, mut nodes: &[Node], source: &[usize], sink: &[usize]) -> bool {
    let mut jammed = 0;
    for (&first, &second) in source.iter().zip(sink) {
        let (Node::Loop(shared), true) = (&nodes[first], first == second) else {
            let is_staggered = dependence.is_beyond && dependence.forward == jammed && first == second + 1;
            return first <= second || (is_staggered && ends_ragged(model, dependence, &nodes[second]));
        };
        let variable = if let Kind::Tiles(of) = shared.kind { of } else { shared.variable };
        // A later round may lie in the same tile or jammed group, and so settles nothing there.
        if dependence.backward >> variable & 1 != 0 {
            return false;
        } else if dependence.forward >> variable & 1 != 0 && shared.kind == Kind::Plain {
            return true;
        }
        (nodes, jammed) = (&shared.body, u32::from(shared.copies() > 1) << variable);
    }
    unreachable!("a path ends at steps")
}

/// Whether a node is the sink's loop as it was, with the same start in each copy. The rounds that an earlier copy does
/// not make then come after that copy's next steps.
fn ends_ragged(model: &Model, dependence: &Dependence, node: &Node) -> bool {
    let variable = model.accesses[dependence.sink].loops.ilog2() as usize;
    matches!(node, Node::Loop(leaf) if leaf.variable == variable
        && leaf.as_leaf().is_some()
        && leaf.upper == model.ranges[variable][1..]
        && leaf.lower.iter().all(|bound| bound.variables() & dependence.forward == 0))
}
