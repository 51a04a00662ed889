//! When two types are compatible, and the composite type that two declarations of one thing then give it.

use super::{Kind, Length, Prototype, Signature, Type, Types};

impl Types {
    /// Whether two types are compatible, qualifiers included.
    pub fn compatible(&self, left: Type, right: Type) -> bool {
        left == right || left.qualifiers() == right.qualifiers() && self.compatible_unqualified(left, right)
    }

    /// Whether two types are compatible once their outermost qualifiers are dropped.
    pub fn compatible_unqualified(&self, left: Type, right: Type) -> bool {
        let (left, right) = (self.base(left), self.base(right));
        if left == right {
            return true;
        }
        match (self.kind(left), self.kind(right)) {
            // An enumeration is compatible with its underlying type, but not with another enumeration.
            (Kind::Integer(a), Kind::Integer(b)) => a == b && (left == a || right == a),
            (Kind::Bool, Kind::Bool) => left == Type::BOOL || right == Type::BOOL,
            (Kind::Pointer(a), Kind::Pointer(b)) => self.compatible(a, b),
            (Kind::Array(a, m), Kind::Array(b, n)) => {
                !matches!((m, n), (Length::Fixed(m), Length::Fixed(n)) if m != n) && self.compatible(a, b)
            }
            (Kind::Function(a), Kind::Function(b)) => {
                self.compatible_signatures(&self.signatures[a.index()], &self.signatures[b.index()])
            }
            _ => false,
        }
    }

    fn compatible_signatures(&self, left: &Signature, right: &Signature) -> bool {
        let survives_promotion = |signature: &Signature| {
            let mut parameters = signature.parameters.iter();
            signature.prototype != Prototype::Variadic
                && parameters.all(|&ty| self.compatible_unqualified(ty, self.promote_argument(ty)))
        };
        self.compatible_unqualified(left.result, right.result)
            && left.convention == right.convention
            && match (left.prototype, right.prototype) {
                (Prototype::Absent, _) => survives_promotion(right),
                (_, Prototype::Absent) => survives_promotion(left),
                (a, b) => {
                    let mut pairs = left.parameters.iter().zip(&right.parameters);
                    a == b
                        && left.parameters.len() == right.parameters.len()
                        && pairs.all(|(&a, &b)| self.compatible_parameters(a, b))
                }
            }
    }

    /// A parameter of a transparent union type also matches the type of any member.
    fn compatible_parameters(&self, left: Type, right: Type) -> bool {
        let has_member = |union: Type, ty: Type| {
            self.transparent_members(union).iter().any(|field| self.compatible_unqualified(field.ty, ty))
        };
        self.compatible_unqualified(left, right) || has_member(left, right) || has_member(right, left)
    }

    /// The composite of two compatible types, which knows all that either knows.
    pub fn composite(&mut self, left: Type, right: Type) -> Type {
        if left == right {
            return left;
        }
        match (self.kind(left), self.kind(right)) {
            (Kind::Pointer(a), Kind::Pointer(b)) => {
                let pointee = self.composite(a, b);
                self.pointer(pointee).with(left.qualifiers())
            }
            (Kind::Array(a, m), Kind::Array(b, n)) => {
                let element = self.composite(a, b);
                self.array(element, if m == Length::Unknown || matches!(n, Length::Fixed(_)) { n } else { m })
            }
            (Kind::Function(a), Kind::Function(b)) => {
                let (mut first, mut second) = (self.signatures[a.index()].clone(), self.signatures[b.index()].clone());
                if first.prototype == Prototype::Absent {
                    std::mem::swap(&mut first, &mut second);
                }
                first.result = self.composite(first.result, second.result);
                for (parameter, &other) in first.parameters.iter_mut().zip(&second.parameters) {
                    *parameter = self.composite(*parameter, other);
                }
                self.function(first)
            }
            _ => left,
        }
    }
}
