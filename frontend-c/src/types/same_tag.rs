//! In C23, two definitions with the same tag and the same contents give compatible types, in any scope.
//!
//! The later type becomes a variant of the earlier, so that nothing else needs to know.

use super::{Entry, Field, Type, Types};

impl Types {
    /// Makes a type stand for an earlier one, if `agree` holds once it does. Its members may refer to it.
    pub fn unify(&mut self, ty: Type, earlier: Type, agree: impl FnOnce(&Self) -> bool) -> bool {
        let (own, other) = (*self.entry(ty), *self.entry(earlier));
        self.entries[ty.index()] = Entry { pointer: own.pointer, ..other };
        let are_same = (own.size, own.align, own.signed) == (other.size, other.align, other.signed) && agree(self);
        if !are_same {
            self.entries[ty.index()] = own;
        }
        are_same
    }

    /// Notes that the enumerators of an enumeration have been seen.
    pub fn note_listed(&mut self, enumeration: Type) {
        self.listed.insert(enumeration);
    }

    pub fn is_listed(&self, enumeration: Type) -> bool {
        self.listed.contains(&enumeration)
    }

    pub fn unify_records(&mut self, ty: Type, earlier: Type) -> bool {
        let (fields, sort) = (self.fields(ty).to_vec(), |ty| self.record(ty).map(|it| (it.is_union, it.is_big_endian)));
        sort(ty) == sort(earlier) && self.unify(ty, earlier, |types| types.are_fields_of(&fields, earlier))
    }

    fn are_fields_of(&self, fields: &[Field], record: Type) -> bool {
        let place = |field: &Field| (field.name, field.offset, field.align, field.bits, field.in_union);
        let agree = |(a, b): (&Field, &Field)| {
            let is_anonymous = a.name.is_none() && self.is_record(a.ty) && self.is_record(b.ty);
            place(a) == place(b)
                && if is_anonymous { self.are_fields_of(self.fields(a.ty), b.ty) } else { self.compatible(a.ty, b.ty) }
        };
        fields.len() == self.fields(record).len() && fields.iter().zip(self.fields(record)).all(agree)
    }
}
