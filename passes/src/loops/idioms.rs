//! Replaces a loop that only fills or copies memory by one `fill` or `copy`, and one that only counts by its result.
//!
//! **Needs** rotated loops, and a clean-up afterwards. **Guarantees** that a copy is made only between objects that
//! cannot overlap, and that the functions that `fill` and `copy` may become calls of keep their loops.
//! **Costs** a look at each loop of one block, and one repair of SSA.

use super::bypass::{Bypass, body, live_out, simple_loop};
use super::counting::Counted;
use super::linear::Linear;
use super::{Nest, copyable_size};
use crate::Copier;
use crate::Cursor;
use crate::analysis::{Aliases, UseCounts};
use crate::{Context, FunctionPass, Preserved};
use luffer_ir::{F80, Flags, Function, I8, Inst, Opcode, Value};

/// The largest loop that is looked at.
const LARGEST_LOOP: u32 = 16;

/// What a loop does to memory. Each round moves on by `size` bytes.
enum Idiom {
    Nothing,
    Fill { to: Linear, byte: Value, size: u32 },
    Copy { to: Linear, from: Linear, size: u32 },
}

/// The `idioms` pass.
#[derive(Default)]
pub(crate) struct Idioms {
    copier: Copier,
}

impl FunctionPass for Idioms {
    fn run(&mut self, function: &mut Function, context: &Context<'_>) -> Preserved {
        let Some(nest) = Nest::prepare(function, context) else { return Preserved::Everything };
        let mut chosen = Vec::new();
        for this in nest.loops.inner_to_outer() {
            let Some(counted) = simple_loop(function, &nest, this) else { continue };
            let Some(idiom) = recognize(function, context, &nest, &counted) else { continue };
            let is_counter = |&value: &Value| counted.is_counting(function, value);
            if live_out(function, &counted, &context.analysis::<UseCounts>(function)).iter().all(is_counter) {
                chosen.push((counted, idiom));
            }
        }
        chosen.iter().for_each(|(counted, idiom)| self.replace(function, counted, idiom));
        let preserved = nest.preserved;
        drop(nest);
        self.copier.repair(function, context).and(preserved)
    }
}

fn recognize(function: &mut Function, context: &Context<'_>, nest: &Nest, counted: &Counted) -> Option<Idiom> {
    copyable_size(function, context, function.insts(counted.header), LARGEST_LOOP)?;
    if counted.counters.len() != function.parameters(counted.header).len() {
        return None;
    }
    let effects: smallvec::SmallVec<[Inst; 8]> =
        body(function, counted).filter(|&inst| !function.data(inst).is_removable()).collect();
    let store = match *effects {
        [] => return Some(Idiom::Nothing),
        [store] if function.opcode(store) == Opcode::Store && function.data(store).flags() == Flags::NONE => store,
        _ => return None,
    };
    let value = function.operands(store)[1];
    let (ty, name) = (function.type_of(value), context.module.symbol(function.symbol).name());
    let keeps_loops = context.options.keep_memory_loops || context.attributes(function.symbol).no_builtins;
    if ty == F80 || keeps_loops || matches!(name, "memset" | "memcpy" | "memmove") {
        return None;
    }
    let size = ty.bytes();
    let contiguous = |function: &Function, access: Inst| {
        Linear::of_access(function, nest, counted, access)
            .filter(|linear| linear.constant_stride(counted) == Some(size.into()))
    };
    let to = contiguous(function, store)?;
    if let Some(bits) = function.constant_bits(value) {
        let repeats = bits.to_le_bytes()[..size as usize].iter().all(|&byte| byte == bits as u8);
        return repeats.then(|| Idiom::Fill { to, byte: function.constant(I8, bits), size });
    }
    if nest.is_invariant(function, counted.this, value) {
        return (ty == I8).then_some(Idiom::Fill { to, byte: value, size });
    }
    let load = function.defining_inst(value).filter(|&inst| function.opcode(inst) == Opcode::Load)?;
    let (from, aliases) = (contiguous(function, load)?, context.analysis::<Aliases>(function));
    let source = aliases.place_in_loop(function, load, |block| block == counted.header);
    let may_overlap = aliases.objects_may_overlap(&source, &aliases.place(function, store));
    (!may_overlap).then_some(Idiom::Copy { to, from, size })
}

impl Idioms {
    fn replace(&mut self, function: &mut Function, counted: &Counted, idiom: &Idiom) {
        self.copier.start_region(function, &[counted.header]);
        let bypass = Bypass::start(function, counted, 1, true);
        let mut cursor = Cursor::at_end(function, bypass.setup);
        if let Idiom::Fill { to, size, .. } | Idiom::Copy { to, size, .. } = idiom {
            cursor.function.homes.clear();
            let (to, bytes) = (to.emit_start(&mut cursor, counted), cursor.scale(bypass.taken, (*size).into()));
            match idiom {
                Idiom::Fill { byte, .. } => cursor.effect(Opcode::Fill, &[to, *byte, bytes]),
                Idiom::Copy { from, .. } => {
                    let from = from.emit_start(&mut cursor, counted);
                    cursor.inst(
                        luffer_ir::InstData::new(Opcode::Copy, &[to, from, bytes]).with_flags(Flags::NO_ALIAS),
                        &[],
                    );
                }
                Idiom::Nothing => {}
            }
        }
        let last = bypass.last_counters(function);
        bypass.finish(function, &mut self.copier, &last);
    }
}
