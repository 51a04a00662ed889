//! Lists compiled code as assembly, by decoding it. So the text cannot disagree with the bytes, and making bytes pays
//! nothing for the existence of text.

use crate::encode::opcode::{ADR, B, BL};
use crate::encode::{Branch, Reg};
use crate::relocation::Field;
use luffer_codegen::{CompiledFunction, Names, Relocation, Statement};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::InstDecoder;

/// How the mnemonics start that an assembler takes only once it is told of an extension.
const EXTENSIONS: [(&str, &[&str]); 4] = [
    ("lse", &["cas", "swp", "ldadd", "ldclr", "ldeor", "ldset", "stadd", "stclr", "steor", "stset"]),
    ("crc", &["crc32"]),
    ("aes", &["aes", "pmull"]),
    ("sha2", &["sha1", "sha256"]),
];

/// The statements of a function's code. This is the target's [`Disassembler`](luffer_codegen::Disassembler).
pub(crate) fn disassemble(function: &CompiledFunction, names: &mut dyn Names) -> Vec<Statement> {
    let (words, _) = function.bytes[..function.code_length as usize].as_chunks::<4>();
    let words: Vec<u32> = words.iter().copied().map(u32::from_le_bytes).collect();
    let (mut statements, mut relocations, mut index) = (Vec::new(), function.relocations.iter().peekable(), 0);
    while let Some(&word) = words.get(index) {
        let offset = 4 * index as u32;
        let mut label = |distance: i32| match offset.checked_add_signed(distance) {
            Some(place) if place as usize <= function.bytes.len() => names.label(place),
            _ => format!(".{distance:+}"),
        };
        let (text, length) = if let Some((distance, last)) = Branch::read_far_reference(&words[index..]) {
            // An assembler gives distances only to linkers, so the same four words count from a page.
            let (data, base, rest) = (label(distance), Reg::SCRATCH.number(), Reg::SECOND_SCRATCH.number());
            (format!("adrp x{base}, {data}; mov x{rest}, #0; add x{rest}, x{rest}, :lo12:{data}; {}", plain(last)), 4)
        } else if let Some(relocation) = relocations.next_if(|relocation| relocation.offset == offset) {
            (relocated(word, relocation, names), 1)
        } else {
            (distance_of(word).map_or_else(|| plain(word), |it| with_last_operand(&plain(word), &label(it))), 1)
        };
        statements.push(Statement { offset, text });
        index += length;
    }
    statements
}

/// One word as text, with its numbers as they stand.
pub(crate) fn plain(word: u32) -> String {
    let Ok(instruction) = InstDecoder::default().decode(&mut U8Reader::new(&word.to_le_bytes())) else {
        return format!(".inst {word:#010x}");
    };
    let mut text = instruction.to_string();
    // To an assembler, a shift of zero asks for the other encoding of a byte's index.
    if word & 0x3b20_1c00 == 0x3820_0800 {
        text = text.replace(", lsl #0]", "]").replace(" #0]", "]");
    }
    // The decoder takes `uxtw` for no extension in a sum of 64 bits too.
    if word & 0x9fe0_e000 == 0x8b20_4000 && !text.contains("uxtw") {
        text = if text.contains("lsl") { text.replace("lsl", "uxtw") } else { text + ", uxtw" };
    }
    // Only the `dup` that gives a scalar is also called `mov`.
    if word & 0xbfe0_fc00 == 0x0e00_0400 {
        text = text.replace("mov", "dup");
    }
    match EXTENSIONS.iter().find(|(_, starts)| starts.iter().any(|start| text.starts_with(start))) {
        Some((extension, _)) => format!(".arch_extension {extension}; {text}"),
        None => text,
    }
}

/// How far a branch, an `adr` or a load of a constant reaches.
fn distance_of(word: u32) -> Option<i32> {
    let signed = |start: u32, bits: u32| (word << (32 - start - bits)) as i32 >> (32 - bits);
    match word >> 24 {
        _ if word & 0xfc00_0000 == B || word & 0xfc00_0000 == BL => Some(4 * signed(0, 26)),
        _ if word & 0x9f00_0000 == ADR => Some(4 * signed(5, 19) + (word >> 29) as i32),
        0x36 | 0x37 | 0xb6 | 0xb7 => Some(4 * signed(5, 14)),
        0x54 | 0x34 | 0x35 | 0xb4 | 0xb5 => Some(4 * signed(5, 19)),
        top => (top & 0x3b == 0x18).then(|| 4 * signed(5, 19)),
    }
}

fn with_last_operand(text: &str, operand: &str) -> String {
    format!("{} {operand}", text.rsplit_once(' ').map_or(text, |(before, _)| before))
}

/// Whether an assembler might take a symbol for a register, unless it is in brackets.
fn may_name_register(symbol: &str) -> bool {
    let is_numbered = symbol.len() <= 4 && symbol.ends_with(|last: char| last.is_ascii_digit());
    is_numbered || ["sp", "wsp", "xzr", "wzr", "fp", "lr", "za", "ffr"].iter().any(|it| it.eq_ignore_ascii_case(symbol))
}

fn relocated(word: u32, relocation: &Relocation, names: &mut dyn Names) -> String {
    use Field::*;
    let field = Field::of(relocation.kind);
    let prefix = match field {
        Page | Jump | Call | DescriptorCall | Literal | Near | BitBranch | Field::Branch => "",
        Low | Low8 | Low16 | Low32 | Low64 | Low128 => ":lo12:",
        GotPage => ":got:",
        GotLow => ":got_lo12:",
        ThreadOffsetPage => ":gottprel:",
        ThreadOffsetLow => ":gottprel_lo12:",
        ThreadHigh => ":tprel_hi12:",
        ThreadLow => ":tprel_lo12_nc:",
        DescriptorPage => ":tlsdesc:",
        DescriptorLoad | DescriptorLow => ":tlsdesc_lo12:",
    };
    let addend = if relocation.addend == 0 { String::new() } else { format!("{:+}", relocation.addend) };
    let referent = names.referent(relocation.referent);
    let (name, text) = (format!("{prefix}{referent}{addend}"), plain(word));
    match (field, text.strip_suffix(']')) {
        (DescriptorCall, _) => format!(".tlsdesccall {name}; {text}"),
        (Low | ThreadHigh | ThreadLow | DescriptorLow, _) => format!("add x{}, x{}, {name}", word & 31, word >> 5 & 31),
        (_, Some(access)) => format!("{access}, {name}]"),
        (_, None) if prefix.is_empty() && may_name_register(&referent) => {
            with_last_operand(&text, &format!("({name})"))
        }
        (_, None) => with_last_operand(&text, &name),
    }
}
