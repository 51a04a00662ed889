//! Gives a program that is run in memory the `__start_NAME` and `__stop_NAME` that a linker would define.
//!
//! The variables of each such section become one global, in the order that an object would have them. So a walk from
//! one bound to the other stays inside a single object, for the optimiser and the interpreter alike.

use std::collections::BTreeMap;

use luffer::Module;
use luffer::ir::{Data, DataAddress, Definition, Global, HandleMap, I8, Symbol, SymbolKind};

use crate::failure::Result;

/// For each symbol that has moved, the global that it is now part of, and its offset there.
type Moves = HandleMap<Symbol, Option<(Symbol, i64)>>;

/// Defines the bounds that `module`, a whole program, asks for.
pub fn define_bounds(module: &mut Module) -> Result<()> {
    let mut sections: BTreeMap<Box<str>, Vec<Symbol>> = BTreeMap::new();
    for (symbol, data) in module.symbols() {
        if let (Some(section), Some(Global { data: Some(_), thread_local: false, .. })) = (&data.section, data.global())
        {
            sections.entry(section.clone()).or_default().push(symbol);
        }
    }
    let mut moves = Moves::default();
    for (name, members) in sections {
        let wanted = |bound| module.lookup(&format!("__{bound}_{name}")).filter(|&it| !module.symbol(it).is_defined());
        let bounds = [wanted("start"), wanted("stop")];
        if bounds != [None; 2] {
            join(module, &members, bounds, &mut moves)?;
        }
    }
    if !moves.is_empty() {
        redirect(module, moves);
    }
    Ok(())
}

fn join(module: &mut Module, members: &[Symbol], [start, stop]: [Option<Symbol>; 2], moves: &mut Moves) -> Result<()> {
    let whole = module.add_unique(".Lsection", SymbolKind::Removed);
    moves.grow(module.symbol_count(), None);
    let (mut data, mut size, mut read_only) = (Data::default(), 0u64, true);
    for &member in members {
        let Some(Global { ty, read_only: is_constant, data: Some(part), .. }) = module.symbol(member).global() else {
            continue;
        };
        let offset = size.next_multiple_of(module.alignment(member).into());
        size = offset + module.types.size(*ty);
        if !part.bytes.is_empty() {
            data.bytes.resize(offset as usize, 0);
            data.bytes.extend_from_slice(&part.bytes);
        }
        data.addresses
            .extend(part.addresses.iter().map(|address| DataAddress { offset: offset + address.offset, ..*address }));
        read_only &= is_constant;
        moves[member] = Some((whole, offset as i64));
    }
    start.inspect(|&start| moves[start] = Some((whole, 0)));
    stop.inspect(|&stop| moves[stop] = Some((whole, size as i64)));
    let (ty, alignment) = (module.types.array_of(I8, size)?, members.iter().map(|&it| module.alignment(it)).max());
    let described = module.symbol_mut(whole);
    described.kind = SymbolKind::Global(Global { ty, read_only, thread_local: false, data: Some(data) });
    described.alignment = alignment;
    Ok(())
}

/// Rewrites every use of the symbols that have moved, and of their aliases, and removes them.
fn redirect(module: &mut Module, mut moves: Moves) {
    for symbol in moves.keys() {
        moves[symbol] = moves[module.resolve_alias(symbol)];
    }
    for symbol in moves.keys() {
        let contents = module.symbol_mut(symbol).global_mut().and_then(|global| global.data.as_mut());
        for address in contents.into_iter().flat_map(|data| &mut data.addresses) {
            if let Some((whole, offset)) = moves[address.symbol] {
                (address.symbol, address.addend) = (whole, address.addend.wrapping_add(offset));
            }
            if let Some((whole, offset)) = address.minus.and_then(|minus| moves[minus]) {
                (address.minus, address.addend) = (Some(whole), address.addend.wrapping_sub(offset));
            }
        }
        let Some(function) = module.body_mut(symbol) else { continue };
        for inst in (0..function.inst_count() as u32)
            .map(luffer::ir::Inst)
            .filter(|&inst| function.is_placed(inst))
            .collect::<Vec<_>>()
        {
            function.map_uses(inst, |function, value| match function.definition(value) {
                Definition::Symbol(used, addend) if let Some((whole, offset)) = moves[used] => {
                    function.symbol_address(whole, addend.wrapping_add(offset))
                }
                _ => value,
            });
        }
    }
    moves.iter().filter(|(_, moved)| moved.is_some()).for_each(|(symbol, _)| module.remove(symbol));
}
