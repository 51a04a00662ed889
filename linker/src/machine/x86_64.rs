//! x86-64, by the System V psABI.

use super::Operand::{Header, Number, Slot as OwnSlot};
use super::{Base, Field, LoaderKinds, Machine, Range, Relaxation, Routine, Rule, Slot, Stubs, Target, Template};
use crate::program::{NO_SYMBOL, Relocation, Section};
use crate::startup::Forwarding;
use object::elf::*;

pub(super) static MACHINE: Machine = Machine {
    number: EM_X86_64,
    triple: "x86_64-linux-gnu",
    interpreter: "/lib64/ld-linux-x86-64.so.2",
    page: 4 << 10,
    separates_code: true,
    padding: 0x90,
    code_marker: None,
    table_base: ".got.plt",
    protections_property: GNU_PROPERTY_X86_FEATURE_1_AND,
    distance: R_X86_64_PC32,
    loader: LoaderKinds {
        pointer: R_X86_64_64,
        relative: R_X86_64_RELATIVE,
        indirect: R_X86_64_IRELATIVE,
        slot: R_X86_64_GLOB_DAT,
        call: R_X86_64_JUMP_SLOT,
        copy: R_X86_64_COPY,
        module: R_X86_64_DTPMOD64,
        module_offset: R_X86_64_DTPOFF64,
        thread_offset: R_X86_64_TPOFF64,
        descriptor: R_X86_64_TLSDESC,
    },
    rule,
    relax,
    thread_block: |size, alignment| -(size.next_multiple_of(alignment) as i64),
    start,
    forward,
    // The factors 1 and -8, the return address's column, 32-bit distances, and a frame of only that address.
    common_frame: &[1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1],
    stubs: |is_marked| if is_marked { &MARKED_STUBS } else { &STUBS },
};

const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];

fn rule(kind: RelocationType) -> Option<Rule> {
    let (long, signed) = (Field::Bytes(8, Range::Any), Field::Bytes(4, Range::Signed));
    let slot = |slot| Rule(Target::Slot(slot), Base::Place, signed);
    Some(match kind {
        R_X86_64_NONE | R_X86_64_TLSDESC_CALL => Rule::NOTHING,
        R_X86_64_64 => Rule(Target::Symbol, Base::Zero, long),
        R_X86_64_32 => Rule(Target::Symbol, Base::Zero, Field::Bytes(4, Range::Unsigned)),
        R_X86_64_32S => Rule(Target::Symbol, Base::Zero, signed),
        R_X86_64_16 => Rule(Target::Symbol, Base::Zero, Field::Bytes(2, Range::Either)),
        R_X86_64_8 => Rule(Target::Symbol, Base::Zero, Field::Bytes(1, Range::Either)),
        R_X86_64_PC64 => Rule(Target::Symbol, Base::Place, long),
        R_X86_64_PC32 => Rule(Target::Symbol, Base::Place, signed),
        R_X86_64_PC16 => Rule(Target::Symbol, Base::Place, Field::Bytes(2, Range::Signed)),
        R_X86_64_PC8 => Rule(Target::Symbol, Base::Place, Field::Bytes(1, Range::Signed)),
        R_X86_64_PLT32 => Rule(Target::Call, Base::Place, signed),
        R_X86_64_PLTOFF64 => Rule(Target::Call, Base::Table, long),
        R_X86_64_GOTPCREL | R_X86_64_GOTPCRELX | R_X86_64_REX_GOTPCRELX => slot(Slot::Address),
        R_X86_64_GOTPCREL64 => Rule(Target::Slot(Slot::Address), Base::Place, long),
        R_X86_64_GOT32 => Rule(Target::Slot(Slot::Address), Base::Table, signed),
        R_X86_64_GOT64 => Rule(Target::Slot(Slot::Address), Base::Table, long),
        R_X86_64_GOTOFF64 => Rule(Target::Symbol, Base::Table, long),
        R_X86_64_GOTPC32 => Rule(Target::Table, Base::Place, signed),
        R_X86_64_GOTPC64 => Rule(Target::Table, Base::Place, long),
        R_X86_64_SIZE32 => Rule(Target::Size, Base::Zero, Field::Bytes(4, Range::Unsigned)),
        R_X86_64_SIZE64 => Rule(Target::Size, Base::Zero, long),
        R_X86_64_TLSGD => slot(Slot::ModuleAndOffset),
        R_X86_64_TLSLD => slot(Slot::Module),
        R_X86_64_GOTTPOFF => slot(Slot::ThreadOffset),
        R_X86_64_GOTPC32_TLSDESC => slot(Slot::Descriptor),
        R_X86_64_DTPOFF32 => Rule(Target::ModuleOffset, Base::Zero, signed),
        R_X86_64_DTPOFF64 => Rule(Target::ModuleOffset, Base::Zero, long),
        R_X86_64_TPOFF32 => Rule(Target::ThreadOffset, Base::Zero, signed),
        R_X86_64_TPOFF64 => Rule(Target::ThreadOffset, Base::Zero, long),
        _ => return None,
    })
}

fn relax(section: &mut Section<'_>, known: &Relaxation<'_>) {
    for index in 0..section.relocations.len() {
        let Relocation { offset, kind, symbol, addend } = section.relocations[index];
        match kind {
            R_X86_64_GOTPCRELX | R_X86_64_REX_GOTPCRELX if addend == -4 && (known.is_near)(symbol) => {
                let direct = match section.bytes[..offset as usize] {
                    // `mov` becomes `lea`, and an indirect call or jump a direct one of the same length.
                    [.., 0x8b, operands] => [0x8d, operands],
                    [.., 0xff, 0x15] => [0x67, 0xe8],
                    [.., 0xff, 0x25] => [0x90, 0xe9],
                    _ => continue,
                };
                section.bytes.to_mut()[offset as usize - 2..][..2].copy_from_slice(&direct);
                section.relocations[index].kind = R_X86_64_PC32;
            }
            R_X86_64_TLSGD if known.is_executable => _ = avoid_thread_call(section, index),
            _ => {}
        }
    }
}

/// Replaces the psABI's call of `__tls_get_addr` with `mov %fs:0, %rax; add symbol@gottpoff(%rip), %rax`.
fn avoid_thread_call(section: &mut Section<'_>, index: usize) -> Option<()> {
    let [argument, call] = section.relocations[index..].first_chunk_mut()?;
    let start = (argument.offset as usize).checked_sub(4).filter(|_| call.offset == argument.offset + 8)?;
    let code = section.bytes.get(start..start + 16)?;
    if code[..4] == [0x66, 0x48, 0x8d, 0x3d]
        && matches!(code[8..12], [0x66, 0x66, 0x48, 0xe8] | [0x66, 0x48, 0xff, 0x15])
    {
        section.bytes.to_mut()[start..][..12]
            .copy_from_slice(&[0x64, 0x48, 0x8b, 0x04, 0x25, 0, 0, 0, 0, 0x48, 0x03, 0x05]);
        *call = Relocation { offset: call.offset, kind: R_X86_64_GOTTPOFF, ..*argument };
        (argument.kind, argument.symbol) = (R_X86_64_NONE, NO_SYMBOL);
    }
    Some(())
}

/// Appends an instruction that ends with a distance to one of a routine's symbols.
fn refer(routine: &mut Routine, start: &[u8], kind: RelocationType, symbol: usize) {
    routine.code.extend(start);
    routine.relocations.push(Relocation { offset: routine.code.len() as u64, kind, symbol, addend: -4 });
    routine.code.extend([0; 4]);
}

fn start() -> Routine {
    let code = [
        ENDBR64,
        &[0x31, 0xed],             // xor %ebp, %ebp
        &[0x49, 0x89, 0xd1],       // mov %rdx, %r9: the loader's destructor
        &[0x5e],                   // pop %rsi: argc
        &[0x48, 0x89, 0xe2],       // mov %rsp, %rdx: argv
        &[0x48, 0x83, 0xe4, 0xf0], // and $-16, %rsp
        &[0x50, 0x54],             // push %rax; push %rsp: the end of the stack
        &[0x45, 0x31, 0xc0],       // xor %r8d, %r8d
        &[0x31, 0xc9],             // xor %ecx, %ecx
    ];
    // The return address is undefined, which ends a walk of the stack.
    let mut routine = Routine { code: code.concat(), relocations: Vec::new(), frame: &[0x07, 16] };
    refer(&mut routine, &[0x48, 0x8b, 0x3d], R_X86_64_REX_GOTPCRELX, 0); // mov ..., %rdi
    refer(&mut routine, &[0xff, 0x15], R_X86_64_GOTPCRELX, 1); // call *...
    routine.code.push(0xf4); // hlt
    routine
}

fn forward(Forwarding { zero, handle }: Forwarding) -> Routine {
    let register = |argument: u8| [7, 6, 2, 1][usize::from(argument)];
    let mut routine = Routine { code: ENDBR64.into(), relocations: Vec::new(), frame: &[] };
    routine.code.extend(zero.into_iter().flat_map(|zero| [0x31, 0xc0 | register(zero) << 3 | register(zero)])); // xor
    refer(&mut routine, &[0x48, 0x8d, register(handle) << 3 | 5], R_X86_64_PC32, 0); // lea
    refer(&mut routine, &[0xe9], R_X86_64_PLT32, 1); // jmp
    routine
}

/// `push table+8(%rip); jmp *table+16(%rip)`
const HEADER: Template = Template(
    b"\xff\x35....\xff\x25....\x0f\x1f\x40\x00",
    &[(2, R_X86_64_PC32, OwnSlot, 8 - 4), (8, R_X86_64_PC32, OwnSlot, 16 - 4)],
);

/// The frame has two words at the header, and three after its `push`. In an entry it has one, and two from the offset
/// `pushed` on: its end is `rsp + 8 + ((rip & 15 >= pushed) << 3)`.
const fn stub_frame(pushed: u8) -> [u8; 19] {
    [0x0e, 16, 0x46, 0x0e, 24, 0x4a, 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x30 + pushed, 0x2a, 0x33, 0x24, 0x22]
}

static STUBS: Stubs = Stubs {
    header: HEADER,
    // jmp *slot(%rip); push $number; jmp header
    entry: Template(
        b"\xff\x25....\x68....\xe9....",
        &[(2, R_X86_64_PC32, OwnSlot, -4), (7, R_X86_64_32, Number, 0), (12, R_X86_64_PC32, Header, -4)],
    ),
    second: None,
    unbound: Some(6),
    frame: &stub_frame(11),
    tag: None,
};

static MARKED_STUBS: Stubs = Stubs {
    header: HEADER,
    // endbr64; push $number; jmp header
    entry: Template(
        b"\xf3\x0f\x1e\xfa\x68....\xe9....\x66\x90",
        &[(5, R_X86_64_32, Number, 0), (10, R_X86_64_PC32, Header, -4)],
    ),
    // endbr64; jmp *slot(%rip)
    second: Some(Template(b"\xf3\x0f\x1e\xfa\xff\x25....\x66\x0f\x1f\x44\x00\x00", &[(6, R_X86_64_PC32, OwnSlot, -4)])),
    unbound: Some(0),
    frame: &stub_frame(9),
    tag: None,
};
