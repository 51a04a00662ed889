//! Whether two modules mean the same by a struct that one passes to the other.

use crate::{F80, Module, Parameter, Shape, Signature, Type, Types};
use hashbrown::HashSet;

/// The largest aggregate that travels in registers, in words.
const WORDS: usize = 2;

/// What a word of an aggregate holds. Where several members share a word, the last of these decides.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Word {
    #[default]
    Padding,
    Float,
    Vector,
    Extended,
    Integer,
    /// A member that is not aligned, which sends the whole through memory.
    Packed,
}

/// All that a calling convention asks of an aggregate.
#[derive(PartialEq, Eq)]
struct Outline {
    size: u64,
    alignment: u32,
    words: [Word; WORDS],
}

impl Outline {
    fn of(types: &Types, ty: Type) -> Option<Self> {
        let aggregate = types.aggregate(ty)?;
        let (mut words, mut waiting, mut seen) = ([Word::Padding; WORDS], vec![(ty, 0)], HashSet::new());
        while let Some((ty, offset)) = waiting.pop().filter(|_| aggregate.size <= 8 * WORDS as u64) {
            let count = match types.passed_shape(ty) {
                _ if types.size(ty) == 0 || !seen.insert((ty, offset)) => 0,
                Some(Shape::Struct(fields)) => fields.len(),
                Some(&Shape::Array { length, .. }) => length as usize,
                None => {
                    let covered = offset as usize / 8..(offset + types.size(ty)).div_ceil(8) as usize;
                    words[covered].iter_mut().for_each(|word| *word = Word::of(types, ty, offset).max(*word));
                    0
                }
            };
            let members = (0..count).filter_map(|index| types.field(ty, index));
            waiting.extend(members.map(|member| (member.ty, offset + member.offset)));
        }
        let words = if words.contains(&Word::Packed) { [Word::Packed; WORDS] } else { words };
        Some(Self { size: aggregate.size, alignment: aggregate.alignment.max(8), words })
    }
}

impl Word {
    fn of(types: &Types, scalar: Type, offset: u64) -> Self {
        match scalar {
            _ if !offset.is_multiple_of(types.size(scalar)) => Self::Packed,
            F80 => Self::Extended,
            _ if scalar.is_vector() || scalar == crate::F128 => Self::Vector,
            _ if scalar.is_float() || types.is_half_float(scalar) => Self::Float,
            _ => Self::Integer,
        }
    }
}

/// Whether the two signatures, each with its module, have an aggregate in the same place that they pass differently.
pub(crate) fn disagree(first: (&Module, &Signature), second: (&Module, &Signature)) -> bool {
    let outline = |module: &Module, parameter: &Parameter| {
        // A packed struct is also how LLVM's IR is made to say that the registers have run out.
        Outline::of(&module.types, parameter.ty).filter(|it| !(module.is_host_code && it.words[0] == Word::Packed))
    };
    let mut pairs =
        first.1.parameters.iter().zip(&second.1.parameters).chain(first.1.results.iter().zip(&second.1.results));
    pairs.any(|(ours, theirs)| outline(first.0, ours).zip(outline(second.0, theirs)).is_some_and(|(a, b)| a != b))
}
