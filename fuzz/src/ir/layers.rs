//! What layers of abstraction leave behind: aggregates that are copied from slot to slot, chosen by address, and handed
//! to small functions with callbacks and promises.

use super::Generator;
use luffer::{Builder, Flags, I32, I64, Inlining, Linkage, PTR, Signature, Symbol, Value};

/// A function `(to, from, unused, callback)` on aggregates of one size.
#[derive(Clone, Copy)]
struct Helper {
    symbol: Symbol,
    /// It promises that nothing else touches `to`, and that it does not write through `from`.
    has_promises: bool,
}

fn callback_signature() -> Signature {
    Signature::new([I64], [I64])
}

impl Generator<'_, '_> {
    pub fn layers(&mut self) {
        let (b, words) = (self.b, self.choices.pick(&[1, 2, 3, 5, 40]));
        let size = b.int(I64, 8 * words);
        let slots = [(); 3].map(|()| b.slot_bytes(8 * words as u64, 8));
        for slot in slots {
            let constant = b.address(self.plan.constant);
            let source = if self.choices.one_in(2) { constant } else { self.plain_address(8 * words, 8) };
            b.copy_bytes(slot, source, size, Flags::NO_ALIAS);
        }
        let helper = self.helper(words);
        for _ in 0..self.choices.between(2, 8) {
            let [to, from] = [(); 2].map(|()| self.choices.pick(&slots));
            let word = 8 * self.choices.between(0, words.min(3) - 1);
            let chosen = if self.choices.one_in(3) { b.select(self.condition(), to, from) } else { to };
            match self.choices.below(6) {
                0 => b.store(b.offset(chosen, word), self.operand(I64)),
                1 => self.observe(b.offset(chosen, word)),
                2 => b.copy_bytes(chosen, self.choices.pick(&slots), size, Flags::NO_ALIAS),
                3 => b.if_then(self.condition(), || b.copy_bytes(to, from, size, Flags::NONE)),
                _ if helper.has_promises && to == from => b.fill(to, b.int(I32, 1), size),
                _ => {
                    let third = slots.into_iter().find(|slot| ![to, from].contains(slot)).expect("there are three");
                    let to = match helper.has_promises {
                        true if self.choices.one_in(2) => b.select(self.condition(), to, third),
                        true => to,
                        false => chosen,
                    };
                    let arguments = [to, from, self.operand(I64), b.address(self.callback())];
                    self.values.push(b.call(helper.symbol, arguments));
                }
            }
        }
        for slot in slots.into_iter().skip(self.choices.below(3)) {
            [0, 8 * (words - 1)].into_iter().for_each(|word| self.observe(b.offset(slot, word)));
        }
    }

    fn small_function(&mut self, signature: Signature, build: impl FnOnce(&Builder)) -> Symbol {
        let linkage = self.choices.pick(&[Linkage::Internal, Linkage::Internal, Linkage::OneDefinition]);
        let inlining = self.choices.pick(&[Inlining::Auto, Inlining::Never]);
        self.b.with_module(|module| {
            let symbol = module.define(&module.unique_name("small"), signature, build).expect("the body is valid");
            let data = module.symbol_mut(symbol);
            data.linkage = linkage;
            data.attributes_mut().expect("it is a function").inlining = inlining;
            symbol
        })
    }

    /// It may write the global that the caller's aggregates came from.
    fn callback(&mut self) -> Symbol {
        let (factor, global) = (self.choices.between(2, 9), self.choices.one_in(2).then_some(self.plan.globals[0]));
        self.small_function(callback_signature(), |b| {
            global.into_iter().for_each(|global| b.store(b.offset(b.address(global), 8), b.param(0)));
            b.ret([b.mul(b.param(0), b.int(I64, factor))]);
        })
    }

    fn helper(&mut self, words: i64) -> Helper {
        let steps: Vec<_> = (0..self.choices.between(1, 5))
            .map(|_| (self.choices.below(6), self.choices.between(0, words.min(3) - 1)))
            .collect();
        let has_loop = self.choices.one_in(2);
        let symbol = self.small_function(Signature::new([PTR, PTR, I64, PTR], [I64]), |b| {
            let step = |sum, &(kind, word)| helper_step(b, sum, kind, 8 * word, b.int(I64, 8 * words));
            let sum = b.variable(b.int(I64, 1));
            let round = || b.set(sum, steps.iter().fold(b.get(sum), step));
            if has_loop {
                b.for_range(b.int(I64, -1), b.and(b.param(2), b.int(I64, 3)), |_| round());
            } else {
                round();
            }
            b.ret([b.get(sum)]);
        });
        let has_promises = self.choices.one_in(2);
        self.b.with_module(|module| {
            let attributes = module.symbol_mut(symbol).attributes_mut().expect("it is a function");
            if has_promises {
                (attributes.no_alias_parameters, attributes.read_only_parameters) = (0b11, 0b10);
            }
        });
        Helper { symbol, has_promises }
    }
}

fn helper_step(b: &Builder, sum: Value, kind: usize, offset: i64, size: Value) -> Value {
    let [to, from] = [0, 1].map(|index| b.offset(b.param(index), offset));
    match kind {
        0 | 1 => return b.add(b.mul(sum, b.int(I64, 5)), b.load(I64, from)),
        2 => return b.xor(sum, b.load(I64, to)),
        3 => return b.call_indirect(b.param(3), callback_signature(), [sum]),
        4 => b.store(to, sum),
        _ => b.copy_bytes(b.param(0), b.param(1), size, Flags::NO_ALIAS),
    }
    sum
}
