//! The functions of the system's libraries that stand in for operations which a target lacks.

macro_rules! routines {
    ($($routine:ident $name:literal)*) => {
        /// A function of libgcc or of the C library, whose arguments and result all fit registers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Routine { $(#[doc = concat!("`", $name, "`")] $routine,)* }

        impl Routine {
            pub(crate) const ALL: &[Routine] = &[$(Self::$routine),*];

            /// Its symbol.
            pub fn name(self) -> &'static str {
                match self { $(Self::$routine => $name,)* }
            }
        }
    };
}

routines! {
    SingleMulAdd "fmaf"
    DoubleMulAdd "fma"
    QuadAdd "__addtf3"
    QuadSub "__subtf3"
    QuadMul "__multf3"
    QuadDiv "__divtf3"
    QuadEqual "__eqtf2"
    QuadOrder "__letf2"
    QuadUnordered "__unordtf2"
    SingleToQuad "__extendsftf2"
    DoubleToQuad "__extenddftf2"
    QuadToSingle "__trunctfsf2"
    QuadToDouble "__trunctfdf2"
    SignedToQuad "__floattitf"
    UnsignedToQuad "__floatuntitf"
    QuadToSigned "__fixtfti"
    QuadToUnsigned "__fixunstfti"
}
