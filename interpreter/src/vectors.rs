//! Vectors. One that is too wide for a register's 128 bits lives in the machine's store, and the register has its number.

use crate::error::{Outcome, broken_promise};
use crate::machine::{Machine, Values};
use crate::memory::{Pointer, moved};
use luffer_ir::family::MaskedAccess;
use luffer_ir::{Bits, Function, Inst, Type, Value};
use std::cell::RefCell;

/// How many vectors the store takes before it is first swept.
const FIRST_SWEEP: usize = 1 << 14;
/// The unit in which `load_ahead` may reach outside an object.
const PAGE: u64 = 4096;

/// The wide vectors of one machine. Zero is the number of the vector of zeros.
#[derive(Default)]
pub(crate) struct Store {
    held: RefCell<Vec<Bits>>,
    /// How many registers the last sweep read.
    swept: usize,
}

impl Store {
    /// What a register holds for these bits.
    pub fn hold(&self, ty: Type, bits: Bits) -> u128 {
        if ty.cells() == 1 {
            return bits.low();
        }
        let mut vectors = self.held.borrow_mut();
        vectors.push(bits);
        vectors.len() as u128
    }

    /// The bits that a register stands for. One that its frame has not yet written may hold any number.
    pub fn bits(&self, ty: Type, register: u128) -> Bits {
        if ty.cells() == 1 {
            return register.into();
        }
        self.held.borrow().get((register as usize).wrapping_sub(1)).copied().unwrap_or(Bits::ZERO)
    }
}

impl Machine<'_> {
    /// Drops the vectors that no register has. It runs between instructions, when no number is anywhere else.
    pub fn sweep_vectors(&mut self) {
        if self.vectors.held.get_mut().len() < FIRST_SWEEP + 2 * self.vectors.swept {
            return;
        }
        let old = std::mem::take(&mut self.vectors);
        for frame in &self.frames {
            self.vectors.swept += frame.function.value_count();
            for (index, register) in (0..frame.function.value_count() as u32).zip(&mut self.registers[frame.base..]) {
                let ty = frame.function.type_of(Value(index));
                *register = self.vectors.hold(ty, old.bits(ty, *register));
            }
        }
    }

    /// The bits of values that go to the host, in a cell for each 128.
    pub fn export_all(&mut self, values: impl Iterator<Item = (Type, u128)>) -> Values {
        let mut cells = Values::new();
        for (ty, value) in values {
            let value = self.export(ty, value);
            let bits = self.vectors.bits(ty, value);
            cells.extend(bits.bytes().as_chunks().0[..ty.cells()].iter().map(|&cell| u128::from_le_bytes(cell)));
        }
        cells
    }

    /// The values for cells that come from the host. Missing cells are zero.
    pub fn import_all(&self, types: impl Iterator<Item = Type>, cells: &[u128]) -> Values {
        let mut cells = cells.iter().copied();
        let mut next = || cells.next().unwrap_or(0);
        let import = |ty: Type| match ty.cells() {
            1 => self.import(ty, next()),
            count => {
                let bytes: Vec<u8> = (0..count).flat_map(|_| next().to_le_bytes()).collect();
                self.vectors.hold(ty, Bits::from_bytes(&bytes))
            }
        };
        types.map(import).collect()
    }

    pub fn masked_access(&mut self, operation: MaskedAccess, function: &Function, inst: Inst) -> Outcome<u128> {
        let data = function.data(inst);
        let operand =
            |index: usize| self.vectors.bits(function.type_of(data.operand(index)), self.get(data.operand(index)));
        let (address, last) = (self.get(data.operand(0)), function.operands(inst).len() - 1);
        let ty = function.type_of(function.results(inst).next().unwrap_or_else(|| data.operand(1)));
        let (mask, second) = (operand(last), operand(last.min(1)));
        let offset = |lane: u32| match operation {
            MaskedAccess::Gather => {
                let indices = function.type_of(data.operand(1));
                (indices.lane().sign_extend(second.lane(indices, lane)) as u64).wrapping_mul(data.scale().into())
            }
            _ => (lane * ty.lane().bytes()).into(),
        };
        let lanes =
            (0..ty.lanes()).filter(|&lane| mask.is_on(ty, lane)).map(|lane| (lane, moved(address, offset(lane))));
        let mut result = Bits::ZERO;
        match operation {
            MaskedAccess::LoadAhead => result = self.load_ahead(address, ty)?,
            MaskedAccess::MaskedLoad | MaskedAccess::Gather => {
                for (lane, pointer) in lanes {
                    self.check_marked(data, pointer, ty.lane().bytes().into(), false)?;
                    result.set_lane(ty, lane, self.load(pointer, ty.lane())?);
                }
            }
            MaskedAccess::MaskedStore => {
                for (_, pointer) in lanes.clone() {
                    self.check_marked(data, pointer, ty.lane().bytes().into(), true)?;
                }
                for (lane, pointer) in lanes {
                    self.store(pointer, ty.lane(), second.lane(ty, lane))?;
                }
            }
        }
        Ok(self.vectors.hold(ty, result))
    }

    fn load_ahead(&mut self, address: Pointer, ty: Type) -> Outcome<Bits> {
        let mut bytes = vec![self.state.fresh; ty.bytes() as usize];
        let in_first_page = ((PAGE - address as u64 % PAGE) as usize).min(bytes.len());
        for page in [0..in_first_page, in_first_page..bytes.len()].into_iter().filter(|page| !page.is_empty()) {
            let is_inside = |&offset: &usize| self.state.memory.check(moved(address, offset as u64), 1, false).is_ok();
            let inside: Vec<usize> = page.filter(is_inside).collect();
            if inside.is_empty() {
                return Err(broken_promise("`load_ahead` touches a page in which it reads nothing of its object"));
            }
            for offset in inside {
                bytes[offset] = self.bytes(moved(address, offset as u64), 1)?[0];
            }
        }
        Ok(Bits::from_bytes(&bytes))
    }
}
