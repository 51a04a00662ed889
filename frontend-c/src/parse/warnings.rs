//! The names of the checker's warnings, and the checks that exist only to warn: unused names, a missing `return`, and
//! what a misspelt name may have been meant to be.

use super::scope::{Binding, Meaning};
use super::{Failed, Parser};
use crate::ast::{
    Builtin, Definition, Expr, ExprKind, Flags, Global, GlobalId, LabelId, Linkage, LocalId, Stmt, StmtKind, Unit,
};
use crate::diagnostic::Warning;
use crate::source::Position;
use crate::symbol::Symbol;
use crate::types::Type;

pub(super) const COMPARE_DISTINCT_POINTER_TYPES: Warning = Warning::on("compare-distinct-pointer-types");
pub(super) const DEPRECATED: Warning = Warning::on("deprecated-declarations");
pub(super) const DISCARDED_QUALIFIERS: Warning = Warning::on("discarded-qualifiers");
pub(super) const EXCESS_INITIALIZERS: Warning = Warning::on("excess-initializers");
pub(super) const FORMAT: Warning = Warning::on("format");
pub(super) const FORMAT_EXTRA_ARGUMENTS: Warning = Warning::on("format-extra-args");
pub(super) const IMPLICIT_FUNCTION_DECLARATION: Warning = Warning::on("implicit-function-declaration");
pub(super) const IMPLICIT_INT: Warning = Warning::on("implicit-int");
pub(super) const INCOMPATIBLE_POINTER_TYPES: Warning = Warning::on("incompatible-pointer-types");
pub(super) const INT_CONVERSION: Warning = Warning::on("int-conversion");
pub(super) const MULTICHAR: Warning = Warning::on("multichar");
pub(super) const POINTER_INTEGER_COMPARE: Warning = Warning::on("pointer-integer-compare");
pub(super) const POINTER_SIGN: Warning = Warning::all("pointer-sign");
pub(super) const RETURN_MISMATCH: Warning = Warning::on("return-mismatch");
pub(super) const RETURN_TYPE: Warning = Warning::on("return-type");
pub(super) const SOMETIMES_UNINITIALIZED: Warning = Warning::all("sometimes-uninitialized");
pub(super) const UNINITIALIZED: Warning = Warning::all("uninitialized");
pub(super) const UNKNOWN_ATTRIBUTES: Warning = Warning::on("attributes");
pub(super) const UNUSED_FUNCTION: Warning = Warning::all("unused-function");
pub(super) const UNUSED_LABEL: Warning = Warning::all("unused-label");
pub(super) const UNUSED_RESULT: Warning = Warning::on("unused-result");
pub(super) const UNUSED_VARIABLE: Warning = Warning::all("unused-variable");

/// After this many searches no more names are suggested, since each one reads every name in scope.
const MOST_SUGGESTIONS: usize = 50;

/// The fewest insertions, deletions, substitutions and swaps of neighbours that turn one name into another.
fn edit_distance(a: &[u8], b: &[u8]) -> usize {
    let mut rows = [vec![0; b.len() + 1], (0..=b.len()).collect(), vec![0; b.len() + 1]];
    for i in 0..a.len() {
        rows[2][0] = i + 1;
        for j in 0..b.len() {
            let substituted = rows[1][j] + usize::from(!a[i].eq_ignore_ascii_case(&b[j]));
            let is_swap = i > 0 && j > 0 && a[i] == b[j - 1] && a[i - 1] == b[j];
            let swapped = if is_swap { rows[0][j - 1] + 1 } else { usize::MAX };
            rows[2][j + 1] = substituted.min(swapped).min(rows[1][j + 1] + 1).min(rows[2][j] + 1);
        }
        rows.rotate_left(1);
    }
    rows[1][b.len()]
}

impl Parser<'_> {
    /// Whether the search for a suggestion is still worth its time.
    pub(super) fn may_suggest(&mut self) -> bool {
        self.suggestions += 1;
        self.suggestions <= MOST_SUGGESTIONS
    }

    /// A suggestion of the candidate that is closest to a name, if any is close.
    pub(super) fn nearest(&self, name: Symbol, candidates: impl Iterator<Item = Symbol>) -> Option<String> {
        let name = self.spelling(name);
        if name.len() > 64 {
            return None;
        }
        let most = (name.len() / 3).min(3);
        let similar = candidates.filter(|&other| self.spelling(other).len().abs_diff(name.len()) <= most);
        let (distance, best) = similar.map(|other| (edit_distance(name, self.spelling(other)), other)).min()?;
        (distance <= most).then(|| format!("did you mean '{}'?", self.text(best)))
    }

    /// Reports an error about an unknown name, with a suggestion.
    pub(super) fn misspelt(
        &mut self,
        position: Position,
        message: String,
        name: Symbol,
        candidates: Vec<Symbol>,
    ) -> Failed {
        let help = self.may_suggest().then(|| self.nearest(name, candidates.into_iter())).flatten();
        self.source.with_session(|session| {
            let diagnostic = session.error(position, message);
            help.map(|help| _ = diagnostic.help(help))
        });
        Failed
    }

    /// Ends a scope, and reports its unused variables. Those up to `last_parameter` are exempt.
    #[inline]
    pub(super) fn leave_scope(&mut self, last_parameter: Option<LocalId>) {
        // A statement that was skipped after an error may have been the use.
        if self.warns_unused && !self.source.has_errors() {
            for (name, binding) in self.scopes.innermost().collect::<Vec<_>>() {
                if let Binding::Ordinary(Meaning::Local(local)) = binding
                    && Some(local) > last_parameter
                    && !self.unit[local].used
                {
                    self.warn(
                        UNUSED_VARIABLE,
                        self.unit[local].position,
                        format!("unused variable '{}'", self.text(name)),
                    );
                }
            }
        }
        if self.options.locations {
            self.note_statics();
        }
        self.scopes.pop();
    }

    pub(super) fn warn_of_unused_globals(&mut self) {
        let is_wanted =
            self.warns_unused || self.source.with_session(|session| session.diagnostics.is_enabled(UNUSED_FUNCTION));
        if self.source.has_errors() || !is_wanted {
            return;
        }
        for global in (0..self.unit.globals.len()).map(GlobalId::new) {
            let Global { name: Some(name), ty, position, linkage, flags, ref extras, .. } = self.unit[global] else {
                continue;
            };
            let is_exempt = flags.has(Flags::REFERENCED | Flags::KEEP | Flags::MAYBE_UNUSED | Flags::INLINE)
                || self.types().contains_const(ty)
                || extras.as_ref().is_some_and(|extras| extras.constructor.or(extras.destructor).is_some());
            if linkage != Linkage::External && !is_exempt {
                let (warning, what) = if self.types().is_function(ty) {
                    (UNUSED_FUNCTION, "function")
                } else {
                    (UNUSED_VARIABLE, "variable")
                };
                self.warn(warning, position, format!("unused {what} '{}'", self.text(name)));
            }
        }
    }

    pub(super) fn warn_of_missing_return(&mut self, global: GlobalId, result: Type) {
        let Global { name, definition: Definition::Function(ref function), .. } = self.unit[global] else { return };
        if self.types().is_void(result) || name == Some(Symbol::MAIN) || self.source.has_errors() {
            return;
        }
        let mut flow = Flow { unit: &self.unit, jumped_to: Vec::new() };
        if flow.completes(function.body, true) {
            self.warn(
                RETURN_TYPE,
                function.end,
                format!("control can reach the end of a function that returns {}", self.show(result)),
            );
        }
    }
}

/// Finds whether control can run off the end of a statement.
struct Flow<'a> {
    unit: &'a Unit,
    /// The targets of the reachable `break`s and `continue`s in the statements that are still open.
    jumped_to: Vec<LabelId>,
}

impl Flow<'_> {
    fn completes(&mut self, statement: Stmt, is_reached: bool) -> bool {
        let unit = self.unit;
        let is_reached = is_reached || matches!(unit[statement].kind, StmtKind::Label(_));
        let truth = |value: Expr| unit.constant(value).map(|bits| bits != 0);
        match unit[statement].kind {
            StmtKind::Block { statements, .. } => {
                // Nothing before a final `return` matters, unless a jump has to be seen.
                let children = unit.children(statements);
                let returns = children
                    .last()
                    .is_some_and(|&last| matches!(unit[last].kind, StmtKind::Return(..) | StmtKind::TailCall(_)));
                let is_outermost = statement.index() + 1 == unit.statements.len();
                !(returns && is_outermost)
                    && children.iter().fold(is_reached, |is_reached, &child| self.completes(child, is_reached))
            }
            StmtKind::Expression(value) | StmtKind::Yield(value) => is_reached && !self.never_returns(value),
            StmtKind::If { arms, otherwise } => {
                let (mut completes, mut is_reached) = (false, is_reached);
                for &arm in unit.children(arms) {
                    let StmtKind::Arm(condition, then) = unit[arm].kind else { continue };
                    completes |= self.completes(then, is_reached && truth(condition) != Some(false));
                    is_reached &= truth(condition) != Some(true);
                }
                completes | otherwise.map_or(is_reached, |otherwise| self.completes(otherwise, is_reached))
            }
            StmtKind::Loop { condition, body, exit, tests_first, .. } => {
                let start = self.jumped_to.len();
                let is_tested =
                    self.completes(body, is_reached) | self.take(start, exit.next()) || is_reached && tests_first;
                self.take(start, exit) || is_tested && condition.is_some_and(|condition| truth(condition) != Some(true))
            }
            StmtKind::Switch(operand, body, switch) => {
                let start = self.jumped_to.len();
                // A switch over an enumeration is taken to name every value.
                let ty = if let ExprKind::Convert { operand, .. } = unit[operand].kind {
                    unit[operand].ty
                } else {
                    unit[operand].ty
                };
                let is_covered = unit[switch].default.is_some()
                    || unit.types.standard(ty) != unit.types.base(ty)
                    || ty == Type::BOOL;
                self.completes(body, false) | self.take(start, unit[switch].exit) || is_reached && !is_covered
            }
            StmtKind::Goto(label, _) => {
                self.jumped_to.extend(Some(label).filter(|_| is_reached && unit[label].name.is_none()));
                false
            }
            StmtKind::Return(..) | StmtKind::TailCall(_) | StmtKind::GotoAddress(_) => false,
            _ => is_reached,
        }
    }

    /// Removes the jumps to a label that were noted since `start`, and tells whether there were any.
    fn take(&mut self, start: usize, label: LabelId) -> bool {
        self.jumped_to.extract_if(start.., |target| *target == label).count() > 0
    }

    fn never_returns(&mut self, expr: Expr) -> bool {
        let unit = self.unit;
        match unit[expr].kind {
            ExprKind::Call(callee, _) => {
                matches!(unit[callee].kind, ExprKind::Global(global) if unit[global].flags.has(Flags::NO_RETURN))
            }
            ExprKind::Builtin(builtin, _) => matches!(builtin, Builtin::Unreachable | Builtin::Trap),
            ExprKind::Convert { operand, .. } | ExprKind::Comma(_, operand) => self.never_returns(operand),
            ExprKind::Conditional(_, then, otherwise) => self.never_returns(then) && self.never_returns(otherwise),
            ExprKind::Statements(block) => !self.completes(block, true),
            _ => false,
        }
    }
}
