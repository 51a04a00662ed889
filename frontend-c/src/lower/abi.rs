//! C's types as the IR's signatures. The target classifies aggregates; this only describes what is in them.

use luffer_ir::{self as ir, Module, Parameter, SignatureId};

use super::Shared;
use crate::ast::{Definition, Global};
use crate::target::Architecture;
use crate::types::{Field, Kind, Prototype, Type};

/// No convention looks inside an aggregate that is larger than this many bytes.
const LARGEST_CLASSIFIED: u64 = 64;

/// What has been translated, by [`Type::index`].
pub(super) struct Cache {
    types: Vec<Option<ir::Type>>,
    signatures: Vec<Option<SignatureId>>,
}

impl Cache {
    pub fn new(type_count: usize) -> Self {
        Self { types: vec![None; type_count], signatures: vec![None; type_count] }
    }
}

impl Shared<'_> {
    /// The type that an argument is passed as. A `_Float16` is the low bits of a float.
    pub(super) fn passed_type(&mut self, module: &mut Module, ty: Type) -> ir::Type {
        if self.unit.types.is_half(ty) { ir::F32 } else { self.member_type(module, ty) }
    }

    /// Whether an argument is passed as a struct of two words, though it is an `i128`, which has a greater alignment.
    pub(super) fn is_passed_as_pair(&self, ty: Type) -> bool {
        let types = &self.unit.types;
        types.is_emulated(ty) && types.value_type(ty) == Some(ir::I128) && types.align(types.base(ty)) == 8
    }

    fn member_type(&mut self, module: &mut Module, ty: Type) -> ir::Type {
        let types = &self.unit.types;
        let ty = types.base(ty);
        if types.is_half(ty) {
            return module.types.half_float();
        }
        if let Some(known) = types.value_type(ty).filter(|_| !self.is_passed_as_pair(ty)).or(self.abi.types[ty.index()])
        {
            return known;
        }
        let size = types.bytes(ty);
        let is_x86 = self.options.target.architecture == Architecture::X86;
        let whole = |ty| vec![ir::Field { ty, offset: 0 }];
        let fields = match types.kind(ty) {
            // On x86-64 a vector of one `double` goes in memory, with whatever holds it. So does a misaligned field,
            // and wherever these two lie, one of them is that.
            Kind::Vector(lane, _) if is_x86 && size == 8 && types.value_type(lane) == Some(ir::F64) => {
                vec![ir::Field { ty: ir::I16, offset: 0 }, ir::Field { ty: ir::I16, offset: 1 }]
            }
            Kind::Vector(..) if size == 8 => whole(ir::I32X2),
            Kind::Vector(..) if size == 16 => whole(ir::I64X2),
            Kind::Record(_) if size <= LARGEST_CLASSIFIED => {
                // To System V's convention a member with no bytes is nothing.
                let counts =
                    |field: &&Field| !is_x86 || field.bits.map_or(types.bytes(field.ty) > 0, |it| it.width > 0);
                types.fields(ty).iter().filter(counts).map(|field| self.passed_field(module, field)).collect()
            }
            Kind::Array(part, _) | Kind::Complex(part) if (1..=LARGEST_CLASSIFIED).contains(&size) => {
                let element = self.member_type(module, part);
                whole(self.checked(module.types.array_of(element, size / types.bytes(part)), ir::I8))
            }
            _ => whole(self.byte_array(module, size)),
        };
        let passed = self.checked(module.types.explicit_struct(fields, size, types.align(ty)), ir::I8);
        self.abi.types[ty.index()] = Some(passed);
        passed
    }

    fn passed_field(&mut self, module: &mut Module, field: &Field) -> ir::Field {
        let types = &self.unit.types;
        let (content, offset) = match field.bits {
            Some(bits) => {
                let (first, end) =
                    (u64::from(bits.start / 8), (u64::from(bits.start) + u64::from(bits.width)).div_ceil(8));
                ((bits.width > 0).then(|| self.byte_array(module, end - first)), field.offset + first)
            }
            // An array of no elements keeps a struct from being homogeneous, and one of empty structs does not.
            None if matches!(types.kind(field.ty), Kind::Array(part, _) if types.bytes(part) == 0) => {
                (None, field.offset)
            }
            None => (Some(self.member_type(module, field.ty)), field.offset),
        };
        // A convention may go by the members' alignments, so each has a type with its own.
        let ty = content.filter(|&ty| module.types.alignment(ty) == field.align).unwrap_or_else(|| {
            let size = content.map_or(0, |ty| module.types.size(ty));
            let fields = content.map(|ty| ir::Field { ty, offset: 0 });
            self.checked(module.types.explicit_struct(fields, size, field.align), ir::I8)
        });
        ir::Field { ty, offset }
    }

    /// A complex number of x87 floats is two results, which is not how a struct of two is returned.
    pub(super) fn is_returned_in_parts(&self, ty: Type) -> bool {
        self.unit.types.kind(ty) == Kind::Complex(Type::LONG_DOUBLE) && self.options.target.info.long_double == ir::F80
    }

    fn parameter(&mut self, module: &mut Module, ty: Type) -> Parameter {
        let passed = self.passed_type(module, ty);
        if self.unit.types.is_signed(ty) { Parameter::signed(passed) } else { Parameter::unsigned(passed) }
    }

    /// A signature with the given number of parameters before its `...`, if it has one.
    pub(super) fn signature_of(
        &mut self,
        module: &mut Module,
        (result, convention): (Type, ir::Convention),
        parameters: &[Type],
        fixed: Option<usize>,
    ) -> SignatureId {
        let mut signature =
            ir::Signature { fixed_parameters: fixed.map(|count| count as u32), convention, ..Default::default() };
        signature.parameters = parameters.iter().map(|&ty| self.parameter(module, ty)).collect();
        match self.unit.types.kind(result) {
            Kind::Void => {}
            _ if self.is_returned_in_parts(result) => signature.results.extend([Parameter::from(ir::F80); 2]),
            _ if self.is_passed_as_pair(result) => signature.results.push(ir::I128.into()),
            _ => signature.results.push(self.parameter(module, result)),
        }
        self.checked(module.intern_signature(signature), SignatureId(0))
    }

    /// The signature of a function type, or of a pointer to one. A function without a prototype may be variadic.
    pub(super) fn declared_signature(&mut self, module: &mut Module, ty: Type) -> SignatureId {
        let Some(signature) = self.unit.types.signature(ty) else {
            return self.signature_of(module, (Type::VOID, ir::Convention::C), &[], None);
        };
        let fixed = (signature.prototype != Prototype::Fixed).then_some(signature.parameters.len());
        let known = self.abi.signatures[ty.index()];
        let id = known.unwrap_or_else(|| {
            self.signature_of(module, (signature.result, signature.convention), &signature.parameters, fixed)
        });
        self.abi.signatures[ty.index()] = Some(id);
        id
    }

    /// The signature of a function's symbol. An old-style definition tells what its type does not.
    pub(super) fn own_signature(&mut self, module: &mut Module, global: &Global) -> SignatureId {
        match (&global.definition, self.unit.types.signature(global.ty)) {
            (Definition::Function(function), Some(signature)) if signature.prototype != Prototype::Variadic => {
                let parameters: smallvec::SmallVec<[Type; 8]> =
                    function.parameters.iter().map(|parameter| parameter.1).collect();
                self.signature_of(module, (signature.result, signature.convention), &parameters, None)
            }
            _ => self.declared_signature(module, global.ty),
        }
    }
}
