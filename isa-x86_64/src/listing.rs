//! Lists compiled code in AT&T syntax, by decoding it. So the text cannot disagree with the bytes, and making
//! bytes pays nothing for the existence of text.

use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter, Instruction, Mnemonic, OpKind};
use luffer_codegen::{Access, CompiledFunction, Names, Relocation, Statement};

use crate::vex_twins::had_evex_first;

/// The statements of a function's code. This is the target's [`Disassembler`](luffer_codegen::Disassembler).
pub fn disassemble(function: &CompiledFunction, names: &mut dyn Names) -> Vec<Statement> {
    let code = &function.bytes[..function.code_length as usize];
    let mut lister = Lister { formatter: formatter(), names, length: function.bytes.len() as u64 };
    let mut decoder = Decoder::with_ip(64, code, 0, DecoderOptions::NONE);
    let (mut statements, mut relocations) = (Vec::new(), function.relocations.as_slice());
    // Where the current run of padding starts among the statements.
    let mut padding = None;
    while decoder.can_decode() {
        let instruction = decoder.decode();
        let (start, end) = (instruction.ip() as u32, instruction.next_ip() as u32);
        let bytes = &code[start as usize..end as usize];
        let fields;
        (fields, relocations) = relocations.split_at(relocations.partition_point(|field| field.offset < end));
        let is_padding = instruction.mnemonic() == Mnemonic::Nop && (bytes.len() > 1 || padding.is_some());
        padding = is_padding.then(|| padding.unwrap_or(statements.len()));
        let text = if instruction.is_invalid() || is_padding {
            raw(bytes)
        } else {
            let immediate = start + decoder.get_constant_offsets(&instruction).immediate_offset() as u32;
            lister.instruction(&instruction, bytes, fields, immediate)
        };
        statements.push(Statement { offset: start, text });
        let alignment = end.trailing_zeros().min(function.alignment.ilog2());
        if let Some(first) = padding.take_if(|&mut first| end - statements[first].offset < 1 << alignment) {
            statements.truncate(first + 1);
            statements[first].text = format!(".p2align {alignment}");
        }
    }
    statements
}

fn formatter() -> GasFormatter {
    let mut formatter = GasFormatter::new();
    let options = formatter.options_mut();
    options.set_gas_show_mnemonic_size_suffix(true);
    options.set_rip_relative_addresses(true);
    options.set_uppercase_hex(false);
    options.set_signed_immediate_operands(true);
    formatter
}

fn raw(bytes: &[u8]) -> String {
    format!(".byte {}", bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(", "))
}

struct Lister<'a> {
    formatter: GasFormatter,
    names: &'a mut dyn Names,
    /// The length of the function with its data.
    length: u64,
}

impl Lister<'_> {
    /// `fields` are the instruction's relocations, and `immediate` is where its immediate operand lies.
    fn instruction(
        &mut self,
        instruction: &Instruction,
        bytes: &[u8],
        fields: &[Relocation],
        immediate: u32,
    ) -> String {
        let mut text = String::new();
        // Linkers recognise the sequence that finds a thread-local by its idle prefixes.
        if let [field] = fields
            && matches!(field.access, Access::ThreadDescriptor | Access::Call)
        {
            let is_call = field.access == Access::Call;
            let prefixes = bytes.iter().take_while(|&&byte| byte == 0x66 || (is_call && byte == 0x48)).count();
            if prefixes > 0 {
                text = raw(&bytes[..prefixes]) + "; ";
            }
        }
        // Only prefixes can come before the byte that starts VEX or EVEX.
        if had_evex_first(instruction.mnemonic())
            && bytes.iter().find(|byte| matches!(byte, 0xc4 | 0x62)) == Some(&0xc4)
        {
            text += "{vex} ";
        }
        self.formatter.format_mnemonic(instruction, &mut text);
        for index in 0..self.formatter.operand_count(instruction) {
            let mut operand = String::new();
            _ = self.formatter.format_operand(instruction, &mut operand, index);
            let number = self.formatter.get_instruction_operand(instruction, index).ok().flatten();
            let named = number.and_then(|number| self.named(instruction, number, &operand, fields, immediate));
            text += if index == 0 { " " } else { ", " };
            text += named.as_ref().unwrap_or(&operand);
        }
        text
    }

    /// The operand with a name in place of its number, if the number is an address.
    fn named(
        &mut self,
        instruction: &Instruction,
        number: u32,
        plain: &str,
        fields: &[Relocation],
        immediate: u32,
    ) -> Option<String> {
        let in_immediate = |wanted: bool| fields.iter().find(|field| (field.offset == immediate) == wanted);
        match instruction.op_kind(number) {
            OpKind::NearBranch64 => Some(match fields.first() {
                Some(field) => self.relocated(instruction, field),
                None => self.place(instruction.near_branch64()),
            }),
            OpKind::Memory => {
                let displacement = match in_immediate(false) {
                    Some(field) => self.relocated(instruction, field),
                    None if instruction.is_ip_rel_memory_operand() => self.place(instruction.ip_rel_memory_address()),
                    None => return None,
                };
                let after_prefixes = plain.rfind(['*', ':']).map_or(0, |at| at + 1);
                Some(format!(
                    "{}{displacement}{}",
                    &plain[..after_prefixes],
                    plain.find('(').map_or("", |at| &plain[at..])
                ))
            }
            OpKind::Immediate32 | OpKind::Immediate32to64 => {
                in_immediate(true).map(|field| format!("${}", self.relocated(instruction, field)))
            }
            _ => None,
        }
    }

    /// An address that counts from the function's start, and may lie outside it.
    fn place(&mut self, address: u64) -> String {
        if address <= self.length {
            self.names.label(address as u32)
        } else {
            plus(self.names.label(0), address as i64)
        }
    }

    fn relocated(&mut self, instruction: &Instruction, field: &Relocation) -> String {
        // An assembler allows for the distance to the instruction's end by itself.
        let to_end = instruction.next_ip() as i64 - i64::from(field.offset);
        let (suffix, bias) = match field.access {
            Access::Direct => ("", to_end),
            Access::Call => ("@PLT", to_end),
            Access::Got => ("@GOTPCREL", to_end),
            Access::ThreadOffsetInGot => ("@GOTTPOFF", to_end),
            Access::ThreadDescriptor => ("@TLSGD", to_end),
            Access::ThreadOffset => ("@TPOFF", 0),
        };
        plus(self.names.referent(field.referent) + suffix, field.addend + bias)
    }
}

fn plus(name: String, addend: i64) -> String {
    if addend == 0 { name } else { format!("{name}{addend:+}") }
}
