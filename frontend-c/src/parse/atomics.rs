//! The `__atomic_`, `__c11_atomic_` and `__sync_` functions, which all reduce to six [`Builtin`]s.

use super::{Parsed, Parser};
use crate::ast::{AtomicOp, BinaryOp, Builtin, Expr, ExprKind};
use crate::source::Position;
use crate::types::{Kind, Qualifiers, Type};

/// The values of `memory_order`.
const RELAXED: i32 = 0;
const ACQUIRE: i32 = 2;
const RELEASE: i32 = 3;
const SEQUENTIAL: i32 = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Atomic {
    /// `by_address` means that values are passed and returned through pointers.
    Load {
        by_address: bool,
    },
    Store {
        by_address: bool,
    },
    Exchange {
        by_address: bool,
    },
    CompareExchange {
        by_address: bool,
    },
    Update {
        op: AtomicOp,
        yields_old: bool,
        family: Family,
    },
    Initialize,
    TestAndSet,
    Clear,
    Fence {
        between_threads: bool,
    },
    IsLockFree,
    SyncCompareAndSwap {
        yields_old: bool,
    },
    /// An exchange with this memory order.
    SyncExchange(i32),
    SyncRelease,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    Gnu,
    /// Scales what is added to a pointer.
    C11,
    /// Takes no memory order.
    Sync,
}

pub(super) fn named(name: &[u8]) -> Option<Atomic> {
    let families = [("__atomic_", Family::Gnu), ("__c11_atomic_", Family::C11), ("__sync_", Family::Sync)];
    let name = str::from_utf8(name).ok()?;
    let (name, family) =
        families.into_iter().find_map(|(prefix, family)| Some((name.strip_prefix(prefix)?, family)))?;
    let sized = name.rsplit_once('_').filter(|(_, suffix)| matches!(*suffix, "n" | "1" | "2" | "4" | "8" | "16"));
    let by_address = sized.is_none() && family == Family::Gnu;
    Some(match (sized.map_or(name, |(stem, _)| stem), family == Family::Sync) {
        ("load", false) => Atomic::Load { by_address },
        ("store", false) => Atomic::Store { by_address },
        ("exchange", false) => Atomic::Exchange { by_address },
        ("compare_exchange" | "compare_exchange_strong" | "compare_exchange_weak", false) => {
            Atomic::CompareExchange { by_address }
        }
        ("init", false) => Atomic::Initialize,
        ("test_and_set", false) => Atomic::TestAndSet,
        ("clear", false) => Atomic::Clear,
        ("thread_fence", false) | ("synchronize", true) => Atomic::Fence { between_threads: true },
        ("signal_fence", false) => Atomic::Fence { between_threads: false },
        ("is_lock_free" | "always_lock_free", false) => Atomic::IsLockFree,
        ("bool_compare_and_swap", true) => Atomic::SyncCompareAndSwap { yields_old: false },
        ("val_compare_and_swap", true) => Atomic::SyncCompareAndSwap { yields_old: true },
        ("lock_test_and_set", true) => Atomic::SyncExchange(ACQUIRE),
        ("swap", true) => Atomic::SyncExchange(SEQUENTIAL),
        ("lock_release", true) => Atomic::SyncRelease,
        (name, is_sync) => {
            let (before, after) = if is_sync { ("fetch_and_", "_and_fetch") } else { ("fetch_", "_fetch") };
            let op = match name.strip_prefix(before).or(name.strip_suffix(after))? {
                "add" => AtomicOp::Add,
                "sub" => AtomicOp::Subtract,
                "and" => AtomicOp::And,
                "or" => AtomicOp::Or,
                "xor" => AtomicOp::Xor,
                "nand" => AtomicOp::Nand,
                "min" => AtomicOp::Least,
                "max" => AtomicOp::Greatest,
                "umin" if is_sync => AtomicOp::Least,
                "umax" if is_sync => AtomicOp::Greatest,
                _ => return None,
            };
            Atomic::Update { op, yields_old: name.starts_with(before), family }
        }
    })
}

impl Parser<'_> {
    /// `None` if the arguments do not suit the function.
    pub(super) fn atomic(&mut self, which: Atomic, arguments: &[Expr], at: Position) -> Parsed<Option<Expr>> {
        match (which, arguments) {
            (Atomic::Fence { between_threads }, [] | [_]) => {
                let order = arguments.first().copied().unwrap_or_else(|| self.int(SEQUENTIAL, at));
                Ok(Some(self.builtin(Builtin::Fence { between_threads }, &[order], Type::VOID, at)))
            }
            (Atomic::IsLockFree, &[size, ..]) => {
                let is_free = matches!(self.constant_argument(size)?, 1 | 2 | 4 | 8);
                Ok(Some(self.constant(is_free.into(), Type::BOOL, at)))
            }
            (_, &[mut pointer, ref rest @ ..]) if self.types().is_pointer(self.ty(pointer)) => {
                if matches!(which, Atomic::TestAndSet | Atomic::Clear) {
                    pointer = self.convert(pointer, Type::CHAR_POINTER);
                }
                let types = self.types();
                match types.pointee(self.ty(pointer)).filter(|&ty| types.bytes(ty) > 0 && !types.is_array(ty)) {
                    Some(ty) => self.atomic_access(which, pointer, ty.unqualified(), rest, at),
                    None => Ok(None),
                }
            }
            _ => Ok(None),
        }
    }

    /// An operation on the object of type `ty` that `pointer` points to.
    fn atomic_access(
        &mut self,
        which: Atomic,
        pointer: Expr,
        ty: Type,
        rest: &[Expr],
        at: Position,
    ) -> Parsed<Option<Expr>> {
        let node = |parser: &mut Self, builtin, operands: &[Expr], ty| {
            parser.builtin(builtin, &[&[pointer], operands].concat(), ty, at)
        };
        Ok(Some(match (which, rest) {
            (Atomic::Load { by_address: false }, &[order]) => node(self, Builtin::AtomicLoad, &[order], ty),
            (Atomic::Load { by_address: true }, &[result, order]) => {
                let value = node(self, Builtin::AtomicLoad, &[order], ty);
                self.deliver(result, value, at)?
            }
            (Atomic::Store { by_address }, &[value, order]) => {
                let value = self.atomic_operand(value, ty, by_address)?;
                node(self, Builtin::AtomicStore, &[value, order], Type::VOID)
            }
            (Atomic::Exchange { by_address: false }, &[value, order]) => {
                let value = self.argument(value, ty)?;
                node(self, Builtin::AtomicExchange, &[value, order], ty)
            }
            (Atomic::Exchange { by_address: true }, &[value, result, order]) => {
                let value = self.atomic_operand(value, ty, true)?;
                let old = node(self, Builtin::AtomicExchange, &[value, order], ty);
                self.deliver(result, old, at)?
            }
            (Atomic::CompareExchange { by_address }, &[expected, desired, ref is_weak @ .., success, failure])
                if is_weak.len() <= 1 =>
            {
                let (expected, desired) =
                    (self.argument(expected, Type::VOID_POINTER)?, self.atomic_operand(desired, ty, by_address)?);
                let operands =
                    [expected, desired, self.argument(success, Type::INT)?, self.argument(failure, Type::INT)?];
                let result = node(self, Builtin::AtomicCompareExchange, &operands, Type::BOOL);
                self.after_effects(is_weak, result)
            }
            (Atomic::Update { op, yields_old, family }, &[operand, ref order @ ..])
                if family == Family::Sync || order.len() == 1 =>
            {
                let Some(operand) = self.update_operand(op, operand, ty, family, at)? else { return Ok(None) };
                let order = if family == Family::Sync { self.int(SEQUENTIAL, at) } else { order[0] };
                node(self, Builtin::AtomicUpdate { op, yields_old }, &[operand, order], ty)
            }
            (Atomic::Initialize, &[value]) => {
                let operands = [self.argument(value, ty)?, self.int(RELAXED, at)];
                node(self, Builtin::AtomicStore, &operands, Type::VOID)
            }
            (Atomic::TestAndSet, &[order]) => {
                let one = self.constant(1, ty, at);
                let old = node(self, Builtin::AtomicExchange, &[one, order], ty);
                self.convert(old, Type::BOOL)
            }
            (Atomic::Clear, &[_]) | (Atomic::SyncRelease, _)
                if self.types().is_integer(ty) || self.types().is_pointer(ty) =>
            {
                let order = if which == Atomic::Clear { rest[0] } else { self.int(RELEASE, at) };
                let zero = self.zero(ty, at);
                node(self, Builtin::AtomicStore, &[zero, order], Type::VOID)
            }
            (Atomic::SyncExchange(order), &[value, ..]) => {
                let operands = [self.cast(value, ty, at)?, self.int(order, at)];
                node(self, Builtin::AtomicExchange, &operands, ty)
            }
            (Atomic::SyncCompareAndSwap { yields_old }, &[expected, desired, ..]) => {
                let expected = self.cast(expected, ty, at)?;
                let (local, assignment) = self.temporary(expected);
                let object = self.node(ExprKind::Local(local), ty, at);
                let [success, failure] = [(); 2].map(|()| self.int(SEQUENTIAL, at));
                let operands = [self.address_of(object, at)?, self.cast(desired, ty, at)?, success, failure];
                let (swapped, old) =
                    (node(self, Builtin::AtomicCompareExchange, &operands, Type::BOOL), self.read_local(local));
                if yields_old { self.sequence(&[assignment, swapped], old) } else { self.comma(assignment, swapped) }
            }
            _ => return Ok(None),
        }))
    }

    fn object_behind(&mut self, pointer: Expr, ty: Type) -> Parsed<Expr> {
        let any = self.unit.types.pointer(Type::VOID.with(Qualifiers::CONST | Qualifiers::VOLATILE));
        let (pointer, typed) = (self.argument(pointer, any)?, self.unit.types.pointer(ty));
        let pointer = self.convert(pointer, typed);
        self.dereference(pointer, self.unit[pointer].position)
    }

    fn atomic_operand(&mut self, argument: Expr, ty: Type, by_address: bool) -> Parsed<Expr> {
        if by_address {
            self.object_behind(argument, ty).and_then(|object| self.rvalue(object))
        } else {
            self.argument(argument, ty)
        }
    }

    /// Stores a value through a pointer, and yields nothing.
    fn deliver(&mut self, pointer: Expr, value: Expr, at: Position) -> Parsed<Expr> {
        let object = self.object_behind(pointer, self.ty(value))?;
        let stored = self.assign(object, value, at)?;
        Ok(self.convert(stored, Type::VOID))
    }

    /// The operand of a read-modify-write, which for a pointer is a number of bytes.
    fn update_operand(
        &mut self,
        op: AtomicOp,
        operand: Expr,
        ty: Type,
        family: Family,
        at: Position,
    ) -> Parsed<Option<Expr>> {
        match self.types().kind(ty) {
            Kind::Pointer(pointee) if !matches!(op, AtomicOp::Least | AtomicOp::Greatest) => {
                let Some(stride) = (if family == Family::C11 { self.types().stride(pointee) } else { Some(1) }) else {
                    return Ok(None);
                };
                let (count, stride) =
                    (self.cast(operand, Type::LONG, at)?, self.constant(stride.into(), Type::LONG, at));
                self.binary(BinaryOp::Multiply, count, stride, at).map(Some)
            }
            Kind::Integer(_) | Kind::Bool => self.argument(operand, ty).map(Some),
            Kind::Float(_) if !matches!(op, AtomicOp::And | AtomicOp::Or | AtomicOp::Xor | AtomicOp::Nand) => {
                self.argument(operand, ty).map(Some)
            }
            _ => Ok(None),
        }
    }
}
