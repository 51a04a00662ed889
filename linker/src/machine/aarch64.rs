//! AArch64, by Arm's ELF ABI.

use super::Operand::Slot as OwnSlot;
use super::{Base, Field, LoaderKinds, Machine, Range, Relaxation, Routine, Rule, Slot, Stubs, Target, Template};
use crate::program::{NO_SYMBOL, Relocation, Section};
use crate::startup::Forwarding;
use object::elf::*;

pub(super) static MACHINE: Machine = Machine {
    number: EM_AARCH64,
    triple: "aarch64-linux-gnu",
    interpreter: "/lib/ld-linux-aarch64.so.1",
    page: 64 << 10,
    separates_code: false,
    padding: 0,
    code_marker: Some("$x"),
    table_base: ".got",
    protections_property: GNU_PROPERTY_AARCH64_FEATURE_1_AND,
    distance: R_AARCH64_PREL32,
    loader: LoaderKinds {
        pointer: R_AARCH64_ABS64,
        relative: R_AARCH64_RELATIVE,
        indirect: R_AARCH64_IRELATIVE,
        slot: R_AARCH64_GLOB_DAT,
        call: R_AARCH64_JUMP_SLOT,
        copy: R_AARCH64_COPY,
        module: R_AARCH64_TLS_DTPMOD,
        module_offset: R_AARCH64_TLS_DTPREL,
        thread_offset: R_AARCH64_TLS_TPREL,
        descriptor: R_AARCH64_TLSDESC,
    },
    rule,
    relax,
    // The thread pointer leads to two words of the C library's.
    thread_block: |_, alignment| 16_u64.next_multiple_of(alignment) as i64,
    start,
    forward,
    // The factors 4 and -8, the return address's column, 32-bit distances, and an empty frame.
    common_frame: &[4, 0x78, 30, 1, 0x1b, 0x0c, 31, 0],
    stubs: |is_marked| if is_marked { &MARKED_STUBS } else { &STUBS },
};

const BTI_C: u32 = 0xd503_245f;
const NOP: u32 = 0xd503_201f;
/// These four have `x0` for every register.
const ADRP: u32 = 0x9000_0000;
const LDR: u32 = 0xf940_0000;
const ADD: u32 = 0x9100_0000;
const MOV_ZERO: u32 = 0xd280_0000;

fn rule(kind: RelocationType) -> Option<Rule> {
    use Range::{Any, Either, Signed, Unsigned};
    let page = |target| Rule(target, Base::Page, Field::Split { shift: 12, range: Signed });
    let low = |target, shift| Rule(target, Base::Zero, Field::Low { shift });
    let words = |target, at, width| Rule(target, Base::Place, Field::Scaled { at, width, shift: 2, range: Signed });
    let part = |target, shift, range| Rule(target, Base::Zero, Field::Bits { at: 5, width: 16, shift, range });
    let add = |target, shift| Rule(target, Base::Zero, Field::Bits { at: 10, width: 12, shift, range: Unsigned });
    let [address, thread_offset, pair, module, descriptor] =
        [Slot::Address, Slot::ThreadOffset, Slot::ModuleAndOffset, Slot::Module, Slot::Descriptor].map(Target::Slot);
    Some(match kind {
        R_AARCH64_NONE | R_AARCH64_TLSDESC_CALL => Rule::NOTHING,
        R_AARCH64_ABS64 => Rule(Target::Symbol, Base::Zero, Field::Bytes(8, Any)),
        R_AARCH64_ABS32 => Rule(Target::Symbol, Base::Zero, Field::Bytes(4, Either)),
        R_AARCH64_ABS16 => Rule(Target::Symbol, Base::Zero, Field::Bytes(2, Either)),
        R_AARCH64_PREL64 => Rule(Target::Symbol, Base::Place, Field::Bytes(8, Any)),
        R_AARCH64_PREL32 => Rule(Target::Symbol, Base::Place, Field::Bytes(4, Signed)),
        R_AARCH64_PREL16 => Rule(Target::Symbol, Base::Place, Field::Bytes(2, Signed)),
        R_AARCH64_PLT32 => Rule(Target::Call, Base::Place, Field::Bytes(4, Signed)),
        R_AARCH64_MOVW_UABS_G0 => part(Target::Symbol, 0, Unsigned),
        R_AARCH64_MOVW_UABS_G0_NC => part(Target::Symbol, 0, Any),
        R_AARCH64_MOVW_UABS_G1 => part(Target::Symbol, 16, Unsigned),
        R_AARCH64_MOVW_UABS_G1_NC => part(Target::Symbol, 16, Any),
        R_AARCH64_MOVW_UABS_G2 => part(Target::Symbol, 32, Unsigned),
        R_AARCH64_MOVW_UABS_G2_NC => part(Target::Symbol, 32, Any),
        R_AARCH64_MOVW_UABS_G3 => part(Target::Symbol, 48, Any),
        R_AARCH64_LD_PREL_LO19 => words(Target::Symbol, 5, 19),
        R_AARCH64_ADR_PREL_LO21 => Rule(Target::Symbol, Base::Place, Field::Split { shift: 0, range: Signed }),
        R_AARCH64_ADR_PREL_PG_HI21 => page(Target::Symbol),
        R_AARCH64_ADR_PREL_PG_HI21_NC => Rule(Target::Symbol, Base::Page, Field::Split { shift: 12, range: Any }),
        R_AARCH64_ADD_ABS_LO12_NC | R_AARCH64_LDST8_ABS_LO12_NC => low(Target::Symbol, 0),
        R_AARCH64_LDST16_ABS_LO12_NC => low(Target::Symbol, 1),
        R_AARCH64_LDST32_ABS_LO12_NC => low(Target::Symbol, 2),
        R_AARCH64_LDST64_ABS_LO12_NC => low(Target::Symbol, 3),
        R_AARCH64_LDST128_ABS_LO12_NC => low(Target::Symbol, 4),
        R_AARCH64_TSTBR14 => words(Target::Call, 5, 14),
        R_AARCH64_CONDBR19 => words(Target::Call, 5, 19),
        R_AARCH64_JUMP26 | R_AARCH64_CALL26 => words(Target::Call, 0, 26),
        R_AARCH64_GOT_LD_PREL19 => words(address, 5, 19),
        R_AARCH64_ADR_GOT_PAGE => page(address),
        R_AARCH64_LD64_GOT_LO12_NC => low(address, 3),
        R_AARCH64_LD64_GOTPAGE_LO15 => {
            Rule(address, Base::TablePage, Field::Scaled { at: 10, width: 12, shift: 3, range: Unsigned })
        }
        R_AARCH64_TLSGD_ADR_PAGE21 => page(pair),
        R_AARCH64_TLSGD_ADD_LO12_NC => low(pair, 0),
        R_AARCH64_TLSLD_ADR_PAGE21 => page(module),
        R_AARCH64_TLSLD_ADD_LO12_NC => low(module, 0),
        R_AARCH64_TLSLD_ADD_DTPREL_HI12 => add(Target::ModuleOffset, 12),
        R_AARCH64_TLSLD_ADD_DTPREL_LO12 => add(Target::ModuleOffset, 0),
        R_AARCH64_TLSLD_ADD_DTPREL_LO12_NC => low(Target::ModuleOffset, 0),
        R_AARCH64_TLS_DTPREL => Rule(Target::ModuleOffset, Base::Zero, Field::Bytes(8, Any)),
        R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21 => page(thread_offset),
        R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC => low(thread_offset, 3),
        R_AARCH64_TLSIE_LD_GOTTPREL_PREL19 => words(thread_offset, 5, 19),
        R_AARCH64_TLSLE_MOVW_TPREL_G2 => part(Target::ThreadOffset, 32, Unsigned),
        R_AARCH64_TLSLE_MOVW_TPREL_G1 => part(Target::ThreadOffset, 16, Unsigned),
        R_AARCH64_TLSLE_MOVW_TPREL_G1_NC => part(Target::ThreadOffset, 16, Any),
        R_AARCH64_TLSLE_MOVW_TPREL_G0 => part(Target::ThreadOffset, 0, Unsigned),
        R_AARCH64_TLSLE_MOVW_TPREL_G0_NC => part(Target::ThreadOffset, 0, Any),
        R_AARCH64_TLSLE_ADD_TPREL_HI12 => add(Target::ThreadOffset, 12),
        R_AARCH64_TLSLE_ADD_TPREL_LO12 => add(Target::ThreadOffset, 0),
        R_AARCH64_TLSLE_ADD_TPREL_LO12_NC | R_AARCH64_TLSLE_LDST8_TPREL_LO12_NC => low(Target::ThreadOffset, 0),
        R_AARCH64_TLSLE_LDST16_TPREL_LO12_NC => low(Target::ThreadOffset, 1),
        R_AARCH64_TLSLE_LDST32_TPREL_LO12_NC => low(Target::ThreadOffset, 2),
        R_AARCH64_TLSLE_LDST64_TPREL_LO12_NC => low(Target::ThreadOffset, 3),
        R_AARCH64_TLSLE_LDST128_TPREL_LO12_NC => low(Target::ThreadOffset, 4),
        R_AARCH64_TLSDESC_ADR_PAGE21 => page(descriptor),
        R_AARCH64_TLSDESC_LD64_LO12 => low(descriptor, 3),
        R_AARCH64_TLSDESC_ADD_LO12 => low(descriptor, 0),
        _ => return None,
    })
}

/// In an executable, the call through a descriptor becomes a load of the offset that it would give in `x0`.
fn relax(section: &mut Section<'_>, known: &Relaxation<'_>) {
    for relocation in section.relocations.iter_mut().filter(|_| known.is_executable) {
        let (word, kind, symbol) = match relocation.kind {
            R_AARCH64_TLSDESC_ADR_PAGE21 => (ADRP, R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21, relocation.symbol),
            R_AARCH64_TLSDESC_LD64_LO12 => (LDR, R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC, relocation.symbol),
            R_AARCH64_TLSDESC_ADD_LO12 | R_AARCH64_TLSDESC_CALL => (NOP, R_AARCH64_NONE, NO_SYMBOL),
            _ => continue,
        };
        if let Some(instruction) = section.bytes.to_mut()[relocation.offset as usize..].first_chunk_mut() {
            *instruction = word.to_le_bytes();
            (relocation.kind, relocation.symbol) = (kind, symbol);
        }
    }
}

/// Each field has the number of its instruction, its kind and its symbol.
fn routine(words: &[u32], fields: [(u64, RelocationType, usize); 3], frame: &'static [u8]) -> Routine {
    let relocations = fields.map(|(word, kind, symbol)| Relocation { offset: 4 * word, kind, symbol, addend: 0 });
    Routine { code: words.iter().flat_map(|word| word.to_le_bytes()).collect(), relocations: relocations.into(), frame }
}

fn start() -> Routine {
    let words = [
        BTI_C,
        MOV_ZERO | 29,
        MOV_ZERO | 30,
        0xaa00_03e5, // mov x5, x0: the loader's destructor
        0xf940_03e1, // ldr x1, [sp]: argc
        0x9100_23e2, // add x2, sp, #8: argv
        0x9100_03e6, // mov x6, sp: the end of the stack
        ADRP,
        LDR,
        MOV_ZERO | 3,
        MOV_ZERO | 4,
        0x9400_0000, // bl
        0xd420_0000, // brk #0
    ];
    let fields = [(7, R_AARCH64_ADR_GOT_PAGE, 0), (8, R_AARCH64_LD64_GOT_LO12_NC, 0), (11, R_AARCH64_CALL26, 1)];
    // The return address is undefined, which ends a walk of the stack.
    routine(&words, fields, &[0x07, 30])
}

fn forward(Forwarding { zero, handle }: Forwarding) -> Routine {
    const B: u32 = 0x1400_0000;
    let (clear, handle) = (zero.map_or(NOP, |zero| MOV_ZERO | u32::from(zero)), u32::from(handle));
    let fields = [(2, R_AARCH64_ADR_PREL_PG_HI21, 0), (3, R_AARCH64_ADD_ABS_LO12_NC, 0), (4, R_AARCH64_JUMP26, 1)];
    routine(&[BTI_C, clear, ADRP | handle, ADD | handle << 5 | handle, B], fields, &[])
}

/// Instructions, then `adrp x16, slot; ldr x17, [x16, slot]; add x16, x16, slot; br x17`, and then padding.
macro_rules! stub {
    ([$($before:expr),*], $addend:literal, [$($after:expr),*]) => {{
        const WORDS: &[[u8; 4]] = &[
            $(u32::to_le_bytes($before),)*
            (ADRP | 16).to_le_bytes(),
            (LDR | 16 << 5 | 17).to_le_bytes(),
            (ADD | 16 << 5 | 16).to_le_bytes(),
            0xd61f_0220_u32.to_le_bytes(),
            $(u32::to_le_bytes($after),)*
        ];
        const START: usize = 4 * <[u32]>::len(&[$($before),*]);
        Template(WORDS.as_flattened(), &[
            (START, R_AARCH64_ADR_PREL_PG_HI21, OwnSlot, $addend),
            (START + 4, R_AARCH64_LDST64_ABS_LO12_NC, OwnSlot, $addend),
            (START + 8, R_AARCH64_ADD_ABS_LO12_NC, OwnSlot, $addend),
        ])
    }};
}

/// `stp x16, x30, [sp, #-16]!`
const SAVE: u32 = 0xa9bf_7bf0;

static STUBS: Stubs = Stubs {
    header: stub!([SAVE], 16, [NOP, NOP, NOP]),
    entry: stub!([], 0, []),
    second: None,
    unbound: None,
    // The frame has 16 bytes from the `stp` to the header's end.
    frame: &[0x41, 0x0e, 16, 0x47, 0x0e, 0],
    tag: None,
};

static MARKED_STUBS: Stubs = Stubs {
    header: stub!([BTI_C, SAVE], 16, [NOP, NOP]),
    entry: stub!([BTI_C], 0, [NOP]),
    second: None,
    unbound: None,
    frame: &[0x42, 0x0e, 16, 0x46, 0x0e, 0],
    tag: Some(DT_AARCH64_BTI_PLT),
};
