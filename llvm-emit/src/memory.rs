//! Accesses of memory, and the frame. An access whose fault is a trap is volatile, so that it stays where it is.

use crate::Written;
use crate::code::Code;
use crate::types::{Operand, Ty};
use luffer_ir::family::{Atomic, FrameOperation, MaskedAccess, MemoryOperation};
use luffer_ir::{AtomicOperation, Flags, InstData, Ordering};

fn is_volatile(data: &InstData) -> bool {
    data.flags().has(Flags::VOLATILE) || data.flags().has(Flags::MAY_TRAP)
}

fn volatile(data: &InstData) -> &'static str {
    if is_volatile(data) { " volatile" } else { "" }
}

/// What an ordering asks of an access that reads, writes or does both.
fn ordering(ordering: Ordering, reads: bool, writes: bool) -> &'static str {
    match ordering {
        Ordering::SequentiallyConsistent => "seq_cst",
        Ordering::AcquireRelease if reads && writes => "acq_rel",
        Ordering::Acquire | Ordering::AcquireRelease if reads => "acquire",
        Ordering::Release | Ordering::AcquireRelease if writes => "release",
        _ => "monotonic",
    }
}

impl Code<'_> {
    pub fn memory_operation(
        &mut self,
        operation: MemoryOperation,
        data: &InstData,
        operands: &[Operand],
        to: Ty,
    ) -> Vec<Operand> {
        let bulk = |this: &mut Self, name| {
            this.intrinsic_effect(
                name,
                &[&operands[0], &operands[1], &operands[2], &Ty::BOOL.constant(is_volatile(data).into())],
            )
        };
        match operation {
            MemoryOperation::Load => {
                let address = self.offset(&operands[0], data.offset().into());
                return vec![self.load(volatile(data), to, &address)];
            }
            MemoryOperation::Store => {
                let address = self.offset(&operands[0], data.offset().into());
                self.store(volatile(data), &address, &operands[1]);
            }
            MemoryOperation::Copy if data.flags().has(Flags::NO_ALIAS) => bulk(self, "memcpy.p0.p0.i64"),
            MemoryOperation::Copy => bulk(self, "memmove.p0.p0.i64"),
            MemoryOperation::Fill => bulk(self, "memset.p0.i64"),
            MemoryOperation::Prefetch => {
                let [reads, keeps, is_data] = [0, 3, 1].map(|number| Ty::I32.constant(number));
                self.intrinsic_effect("prefetch.p0", &[&operands[0], &reads, &keeps, &is_data]);
            }
        }
        Vec::new()
    }

    pub fn masked_access(
        &mut self,
        operation: MaskedAccess,
        data: &InstData,
        operands: &[Operand],
        to: Ty,
    ) -> Vec<Operand> {
        let (address, alignment) = (&operands[0], Ty::I32.constant(1));
        let (name, address) = match operation {
            // Only a volatile load may reach outside its object.
            MaskedAccess::LoadAhead => return vec![self.load(" volatile", to, address)],
            MaskedAccess::MaskedStore => {
                let (on, name) = (self.is_on(&operands[2]), format!("masked.store.{}.p0", operands[1].ty.suffix()));
                self.intrinsic_effect(&name, &[&operands[1], address, &alignment, &on]);
                return Vec::new();
            }
            MaskedAccess::MaskedLoad => ("load", address.clone()),
            MaskedAccess::Gather => {
                let indices = self.low_lanes(&operands[1], to.lanes());
                let wide = self.resize(&indices, 64, true);
                let bytes = self.binary_with("mul", &wide, data.scale().into());
                ("gather", self.moved(address, &bytes))
            }
        };
        let (on, name) = (
            self.is_on(&operands[operands.len() - 1]),
            format!("masked.{name}.{}.{}", to.suffix(), address.ty.suffix()),
        );
        let loaded = self.intrinsic_value(to, &name, &[&address, &alignment, &on, &to.constant(0)]);
        if is_volatile(data) {
            let keeper = self.temporary((to.lanes() * to.lane_bits() / 8).into(), 1);
            self.store(" volatile", &keeper, &loaded);
        }
        vec![self.frozen(&loaded)]
    }

    pub fn atomic(&mut self, operation: Atomic, data: &InstData, operands: &[Operand], to: Ty) -> Vec<Operand> {
        let ty = operands.get(1).map_or(to, |value| value.ty);
        let (volatile, bytes) = (volatile(data), ty.lane_bits() / 8);
        let [reading, writing, both] = [(true, false), (false, true), (true, true)]
            .map(|(reads, writes)| ordering(data.ordering(), reads, writes));
        let old = match (operation, operands) {
            (Atomic::AtomicLoad, [address]) => {
                self.value(ty, format_args!("load atomic{volatile} {ty}, {address} {reading}, align {bytes}"))
            }
            (Atomic::AtomicUpdate, [address, value]) => {
                let name = if data.atomic_operation() == AtomicOperation::Exchange {
                    "xchg"
                } else {
                    data.atomic_operation().name()
                };
                self.value(ty, format_args!("atomicrmw{volatile} {name} {address}, {value} {both}, align {bytes}"))
            }
            (Atomic::CompareExchange, [address, expected, new]) => {
                let pair = self.named(format_args!(
                    "cmpxchg{volatile} {address}, {expected}, {new} {both} {reading}, align {bytes}"
                ));
                let part =
                    |(index, part)| self.value(part, format_args!("extractvalue {{ {ty}, i1 }} {pair}, {index}"));
                return (0..).zip([ty, Ty::BOOL]).map(part).collect();
            }
            (Atomic::AtomicStore, [address, value]) => {
                self.effect(format_args!("store atomic{volatile} {value}, {address} {writing}, align {bytes}"));
                return Vec::new();
            }
            _ => {
                self.effect(format_args!(
                    "fence {}",
                    if both == "monotonic" { "syncscope(\"singlethread\") seq_cst" } else { both }
                ));
                return Vec::new();
            }
        };
        vec![self.frozen(&old)]
    }

    pub fn frame_operation(
        &mut self,
        operation: FrameOperation,
        data: &InstData,
        operands: &[Operand],
    ) -> Written<Vec<Operand>> {
        use FrameOperation::*;
        let mut address = |name, operands: &[&Operand]| vec![self.intrinsic_value(Ty::POINTER, name, operands)];
        Ok(match operation {
            StackSave => address("stacksave.p0", &[]),
            FrameAddress => address("frameaddress.p0", &[&Ty::I32.constant(0)]),
            ReturnAddress => address("returnaddress", &[&Ty::I32.constant(0)]),
            Alloca => {
                vec![self.value(Ty::POINTER, format_args!("alloca i8, {}, align {}", operands[0], data.immediate()))]
            }
            StackRestore => {
                self.intrinsic_effect("stackrestore.p0", &[&operands[0]]);
                Vec::new()
            }
            LifetimeStart | LifetimeEnd => {
                let name = if operation == LifetimeStart { "lifetime.start.p0" } else { "lifetime.end.p0" };
                self.intrinsic_effect(name, &[&Ty::I64.constant(-1), &operands[0]]);
                Vec::new()
            }
            Roots | Pinned | SetPinned => return Err(format!("LLVM has nothing for `{}`", data.opcode.name())),
        })
    }
}
