//! From AT&T's name for an instruction to its forms in `iced-x86`.
//!
//! The library has no index of names. A name is searched for when it is first met, and then remembered.

use super::instructions::condition;
use hashbrown::HashMap;
use iced_x86::{Code, Mnemonic};
use std::cell::RefCell;
use std::fmt::Write;
use std::rc::Rc;

/// What a name stands for.
pub(super) struct Meaning {
    pub mnemonic: Mnemonic,
    pub forms: Vec<Code>,
    /// The last letter, if that gives a size.
    pub suffix: Option<char>,
    /// The immediate that the name spells, as `cmpltps` does.
    pub immediate: Option<u8>,
}

/// What `cmpps` tests, by its immediate. Most have two names.
#[rustfmt::skip]
const FLOAT_TESTS: [&str; 32] = [
    "eq eq_oq", "lt lt_os", "le le_os", "unord unord_q", "neq neq_uq", "nlt nlt_us", "nle nle_us", "ord ord_q",
    "eq_uq", "nge nge_us", "ngt ngt_us", "false false_oq", "neq_oq", "ge ge_os", "gt gt_os", "true true_uq",
    "eq_os", "lt_oq", "le_oq", "unord_s", "neq_us", "nlt_uq", "nle_uq", "ord_s",
    "eq_us", "nge_uq", "ngt_uq", "false_os", "neq_os", "ge_oq", "gt_oq", "true_us",
];

/// What `vpcmpd` tests, by its immediate.
const INTEGER_TESTS: [&str; 7] = ["eq", "lt", "le", "false", "neq", "nlt", "nle"];

pub(super) fn meaning(name: &str) -> Option<Rc<Meaning>> {
    thread_local!(static KNOWN: RefCell<HashMap<Box<str>, Rc<Meaning>>> = RefCell::default());
    KNOWN.with_borrow_mut(|known| {
        if !known.contains_key(name) {
            known.insert(name.into(), Rc::new(search(name)?));
        }
        known.get(name).cloned()
    })
}

fn search(name: &str) -> Option<Meaning> {
    let with_immediate = || {
        let (stem, immediate) = spelled_immediate(name)?;
        Some(Meaning { immediate: Some(immediate), ..exactly(&stem)? })
    };
    // The x87's suffixes give other sizes.
    let with_suffix = || {
        let stem = name.strip_suffix(['b', 'w', 'l', 'q', 'x', 'y', 'z']).filter(|stem| !stem.starts_with('f'))?;
        Some(Meaning { suffix: name.chars().last(), ..exactly(stem)? })
    };
    exactly(name).or_else(with_immediate).or_else(|| exactly(&intel_name(name)?)).or_else(with_suffix)
}

/// The library's name for an instruction that has several.
fn intel_name(name: &str) -> Option<String> {
    const TESTS: [&str; 16] =
        ["o", "no", "b", "nb", "z", "nz", "be", "nbe", "s", "ns", "p", "np", "l", "nl", "le", "nle"];
    if let Some(test) = name.strip_prefix("cmp").and_then(|rest| rest.strip_suffix("xadd")) {
        return Some(format!("cmp{}xadd", TESTS[condition(test)? as usize]));
    }
    let stem = name
        .strip_suffix('q')
        .filter(|stem| stem.contains("pcmpestr") || stem.contains("save") || stem.contains("rstor"));
    stem.map(|stem| format!("{stem}64"))
}

fn exactly(name: &str) -> Option<Meaning> {
    let mut spelling = String::new();
    let mnemonic = Mnemonic::values().find(|mnemonic| {
        spelling.clear();
        write!(spelling, "{mnemonic:?}").is_ok() && spelling.eq_ignore_ascii_case(name)
    })?;
    let forms = Code::values().filter(|code| code.mnemonic() == mnemonic).collect();
    (!is_left_out(mnemonic)).then_some(Meaning { mnemonic, forms, suffix: None, immediate: None })
}

/// What has another name or meaning in AT&T's syntax, what only the Xeon Phi or AMD's XOP had, and what is no instruction.
fn is_left_out(mnemonic: Mnemonic) -> bool {
    use Mnemonic::*;
    matches!(mnemonic, Ret | Retf | Iret | Iretd | Iretq | Jmp | Call | Enter | Leave | Sysret | Sysexit)
        || matches!(mnemonic, Vpcmpltd | Vpermil2ps | Vpermil2pd)
        || matches!(mnemonic, INVALID | Db | Dw | Dd | Dq | Zero_bytes | Reservednop)
}

/// The instruction and the immediate that a name such as `vcmpgt_oqps`, `vpcmpltud` or `pclmullqhqdq` stands for.
fn spelled_immediate(name: &str) -> Option<(String, u8)> {
    let (vex, name) = name.strip_prefix('v').map_or(("", name), |rest| ("v", rest));
    let number = |tests: &[&str], test: &str| tests.iter().position(|names| names.split(' ').any(|it| it == test));
    if let Some(halves) = name.strip_prefix("pclmul") {
        let index = number(&["lqlqdq", "hqlqdq", "lqhqdq", "hqhqdq"], halves)?;
        return Some((format!("{vex}pclmulqdq"), [0x00, 0x01, 0x10, 0x11][index]));
    }
    let (stem, tests, lanes_length) = match name.strip_prefix("pcmp") {
        Some(rest) => ("pcmp", &INTEGER_TESTS[..], 1 + usize::from(rest.contains('u'))),
        None => ("cmp", &FLOAT_TESTS[..if vex.is_empty() { 8 } else { 32 }], 2),
    };
    let rest = name.strip_prefix(stem)?;
    let (test, lanes) = rest.split_at_checked(rest.len().checked_sub(lanes_length)?)?;
    Some((format!("{vex}{stem}{lanes}"), number(tests, test)? as u8))
}
