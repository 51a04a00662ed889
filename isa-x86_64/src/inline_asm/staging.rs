//! Operands in the x87's stack and in MMX's registers.
//!
//! Neither holds a value between instructions, so the allocators do not know them. Such an operand gets a vector
//! register, and lines around the template move it to where the text expects it, and back.

use super::syntax::{Argument, Bank, register_named};
use luffer_codegen::assembly::{Assembled, Binding, SCRATCH, Template};
use luffer_ir::{AssemblyRole, F32, F64, F80};

/// The number of the register in this bank that a clobber, or a constraint in braces, names.
fn number_in(bank: Bank, name: &str) -> Option<u8> {
    match register_named(name.trim_matches(['{', '}'])) {
        Some(Argument::Banked(own, number)) if own == bank => Some(number),
        _ => None,
    }
}

/// Whether a constraint has one of these letters, and none that asks for a register which the allocators know.
fn asks_for(letters: &[char], constraint: &str, binding: &Binding) -> bool {
    let has_better =
        constraint.contains(['x', 'v', '{', '@', 'Y']) || !binding.ty.is_float() && constraint.contains('r');
    binding.role != AssemblyRole::Memory && constraint.contains(letters) && !has_better
}

/// Gives each tied input its output's place.
fn follow_ties(places: &mut [Option<u8>], constraints: &[&str]) {
    for (number, constraint) in constraints.iter().enumerate() {
        if let Some(&place) = constraint.parse().ok().and_then(|output: usize| places.get(output)) {
            places[number] = place;
        }
    }
}

/// Names the operands by their places in the template, and asks for vector registers for them.
fn rename(
    template: &mut Template,
    constraints: &mut [&str],
    places: &[Option<u8>],
    name: fn(u8) -> String,
) -> Assembled {
    for (constraint, _) in constraints.iter_mut().zip(places).filter(|(_, place)| place.is_some()) {
        *constraint = if constraint.parse::<usize>().is_ok() { constraint } else { "x" };
    }
    template.replace(|number, modifier| places.get(number)?.filter(|_| modifier != Some(SCRATCH)).map(name))
}

/// Serves `t`, `u` and `f`. By GCC's rules, the text pops each input whose register is an output or is clobbered.
pub(super) fn on_x87(
    template: &mut Template,
    constraints: &mut [&str],
    bindings: &[Binding],
    clobbers: &[String],
) -> Assembled {
    let is_asked = |number: usize, letter| asks_for(&[letter], constraints[number], &bindings[number]);
    let fixed = |number: usize| {
        let named =
            constraints[number].starts_with("{st").then(|| number_in(Bank::Stack, constraints[number])).flatten();
        named.or(is_asked(number, 't').then_some(0)).or(is_asked(number, 'u').then_some(1))
    };
    if (0..bindings.len()).all(|number| fixed(number).is_none() && !is_asked(number, 'f')) {
        return Ok(());
    }
    let mut depths: Vec<Option<u8>> = (0..bindings.len()).map(fixed).collect();
    for number in (0..bindings.len()).filter(|&number| fixed(number).is_none() && is_asked(number, 'f')) {
        follow_ties(&mut depths, constraints);
        let is_rival = |other: &Binding| other.input.is_some() == bindings[number].input.is_some();
        let is_free =
            |depth: &u8| !depths.iter().zip(bindings).any(|(it, other)| *it == Some(*depth) && is_rival(other));
        depths[number] = Some((0..8).find(is_free).ok_or("the x87 has only eight registers")?);
    }
    follow_ties(&mut depths, constraints);
    let (inputs, outputs) =
        (stacked(&depths, bindings, |it| it.input.is_some())?, stacked(&depths, bindings, |it| it.output.is_some())?);
    let (mut before, mut after) = (String::new(), String::new());
    for &(number, suffix) in inputs.iter().rev() {
        before += &format!("movups %x{number}, %{SCRATCH}0; fld{suffix} %{SCRATCH}0\n");
    }
    for &(number, suffix) in &outputs {
        let load = if suffix == 's' { "movd" } else { "movq" };
        after += &format!("fstp{suffix} %{SCRATCH}0; {load} %{SCRATCH}0, %x{number}\n");
        after.extend((suffix == 't').then(|| format!("pinsrw $4, %{SCRATCH}8, %x{number}\n")));
    }
    let is_clobbered = |depth: usize| clobbers.iter().any(|name| number_in(Bank::Stack, name) == Some(depth as u8));
    after += &"fstp %%st\n".repeat((outputs.len()..inputs.len()).filter(|&depth| !is_clobbered(depth)).count());
    // An input that only shares its depth with an output, and has asked for no particular one, lies under it afterwards.
    let is_kept = |&&(number, _): &&(usize, char)| {
        fixed(number).is_none() && is_asked(number, 'f') && bindings[number].output.is_none()
    };
    after += &"fstp %%st\n".repeat(inputs.iter().take(outputs.len()).filter(is_kept).count());
    rename(template, constraints, &depths, |depth| format!("%%st({depth})"))?;
    template.surround(&before, &after)
}

/// From the top of the stack down, the operands that `counts` picks, with the suffixes of their types.
fn stacked(depths: &[Option<u8>], bindings: &[Binding], counts: fn(&Binding) -> bool) -> Assembled<Vec<(usize, char)>> {
    let mut numbers: Vec<usize> =
        (0..depths.len()).filter(|&it| depths[it].is_some() && counts(&bindings[it])).collect();
    numbers.sort_by_key(|&number| depths[number]);
    let entry = |(depth, number): (u8, usize)| match bindings[number].ty {
        _ if depths[number] != Some(depth) => Err("x87 operands must fill the top of its stack, one each".into()),
        F32 => Ok((number, 's')),
        F64 => Ok((number, 'l')),
        F80 => Ok((number, 't')),
        other => Err(format!("an operand of type {other} does not fit the x87's registers")),
    };
    (0..).zip(numbers).map(entry).collect()
}

/// Serves `y`.
pub(super) fn in_mmx(
    template: &mut Template,
    constraints: &mut [&str],
    bindings: &[Binding],
    clobbers: &[String],
) -> Assembled {
    if !constraints.iter().any(|constraint| constraint.contains('y') || constraint.starts_with("{mm")) {
        return Ok(());
    }
    let named = |constraint: &&str| number_in(Bank::Mmx, constraint).filter(|_| constraint.starts_with('{'));
    let mut places: Vec<Option<u8>> = constraints.iter().map(named).collect();
    for number in (0..bindings.len()).filter(|&it| asks_for(&['y'], constraints[it], &bindings[it])) {
        let is_taken = |register: u8| {
            places.contains(&Some(register)) || clobbers.iter().any(|name| number_in(Bank::Mmx, name) == Some(register))
        };
        let free = (0..8).find(|&register| !is_taken(register));
        places[number] = Some(free.ok_or_else(|| format!("no register is left for the operand %{number}"))?);
    }
    follow_ties(&mut places, constraints);
    let (mut before, mut after) = (String::new(), String::new());
    for (number, (binding, place)) in bindings.iter().zip(&places).enumerate() {
        let Some(register) = place else { continue };
        // A vector of 8 bytes is the low half of one of 16.
        if binding.ty.bytes() > if binding.ty.is_vector() { 16 } else { 8 } {
            return Err(format!("an operand of type {} does not fit MMX's registers", binding.ty));
        }
        before.extend(binding.input.map(|_| format!("movdq2q %x{number}, %%mm{register}\n")));
        after.extend(binding.output.map(|_| format!("movq2dq %%mm{register}, %x{number}\n")));
    }
    rename(template, constraints, &places, |register| format!("%%mm{register}"))?;
    template.surround(&before, &after)
}
