//! Asking at run time what the processor is, for `__builtin_cpu_supports` and `__builtin_cpu_is`.
//!
//! `cpuid` takes microseconds in a virtual machine, so each question is asked once and its answer kept in a global.

use luffer_ir::builder::{Builder, Value};
use luffer_ir::{AssemblyOperand, AssemblyRole, Feature, Features, I8, I32, InlineAssembly, Linkage, Ordering, Symbol};

/// A leaf of `cpuid`, a subleaf, a register from `eax` to `edx`, and the names of that register's bits.
#[rustfmt::skip]
const WORDS: [(u32, u32, usize, &str); 8] = [
    (1, 0, 2, "sse3=0 pclmul=1 ssse3=9 fma=12 cx16=13 cmpxchg16b=13 sse4.1=19 sse4.2=20 crc32=20 movbe=22 popcnt=23 aes=25 \
        xsave=26 osxsave=27 avx=28 f16c=29 rdrnd=30"),
    (1, 0, 3, "cmpxchg8b=8 cmov=15 mmx=23 fxsave=24 sse=25 sse2=26"),
    (7, 0, 1, "fsgsbase=0 bmi=3 hle=4 avx2=5 bmi2=8 rtm=11 avx512f=16 avx512dq=17 rdseed=18 adx=19 avx512ifma=21 \
        clflushopt=23 clwb=24 avx512pf=26 avx512er=27 avx512cd=28 sha=29 avx512bw=30 avx512vl=31"),
    (7, 0, 2, "avx512vbmi=1 waitpkg=5 avx512vbmi2=6 gfni=8 vaes=9 vpclmulqdq=10 avx512vnni=11 avx512bitalg=12 \
        avx512vpopcntdq=14 rdpid=22"),
    (7, 0, 3, "avx5124vnniw=2 avx5124fmaps=3 avx512vp2intersect=8 avx512fp16=23"),
    (7, 1, 0, "avxvnni=4 avx512bf16=5 avxifma=23"),
    (13, 1, 0, "xsaveopt=0 xsavec=1 xsaves=3"),
    (0x8000_0001, 0, 2, "sahf=0 lahf_lm=0 lzcnt=5 abm=5 sse4a=6 prfchw=8 xop=11 fma4=16 tbm=21"),
];
/// The bit of leaf 1's `ecx` that says that `xgetbv` works.
const SYSTEM_SAVES: u32 = 1 << 27;
/// The bits of `xcr0` that say that the system saves the registers of AVX, and of AVX-512.
const AVX_STATE: u32 = 0x06;
const AVX512_STATE: u32 = 0xe6;

/// Something that a program can ask of the processor that runs it.
pub struct Question {
    name: String,
    /// The bits of each of [`WORDS`] that must be set.
    bits: [u32; WORDS.len()],
    /// The same for `xcr0`.
    state: u32,
    /// The first four letters of its maker's name.
    maker: Option<[u8; 4]>,
}

impl Question {
    /// Whether it has a feature, or all those of a level such as `x86-64-v3`.
    pub fn supports(name: &str) -> Option<Self> {
        let mut question = Self { name: name.into(), bits: [0; _], state: 0, maker: None };
        match Features::of_processor(name).filter(|_| name.starts_with("x86-64")) {
            Some(level) => level.iter().try_for_each(|feature| question.require(feature.name()))?,
            None => question.require(name)?,
        }
        Some(question)
    }

    /// Whether `intel` or `amd` made it.
    pub fn is_made_by(name: &str) -> Option<Self> {
        let maker = [("intel", *b"Genu"), ("amd", *b"Auth")].into_iter().find(|row| row.0 == name)?.1;
        Some(Self { name: name.into(), bits: [0; _], state: 0, maker: Some(maker) })
    }

    fn require(&mut self, name: &str) -> Option<()> {
        let bit_in =
            |names: &str| names.split(' ').find_map(|it| it.strip_prefix(name)?.strip_prefix('=')?.parse().ok());
        let (word, bit): (_, u32) = WORDS.iter().enumerate().find_map(|(word, row)| Some((word, bit_in(row.3)?)))?;
        self.bits[word] |= 1 << bit;
        let builds_on_avx = Feature::from_name(name).is_some_and(|feature| Features::of(&[feature]).has(Feature::Avx));
        if name.starts_with("avx512") {
            self.state |= AVX512_STATE;
        } else if builds_on_avx || matches!(name, "xop" | "fma4") {
            self.state |= AVX_STATE;
        }
        Some(())
    }

    /// The answer, as an `i32` that is 0 or 1.
    pub fn emit(&self, b: &Builder) -> Value {
        // It holds 0 until the question is asked, and then one more than the answer. Threads that race store the same.
        let memory = b.address(self.memory(b));
        let (known, one) = (b.atomic_load(I8, memory, Ordering::Relaxed), b.int(I8, 1));
        let ask = || {
            let known = b.add(b.convert_unsigned(self.ask(b), I8), one);
            b.atomic_store(memory, known, Ordering::Relaxed);
            known
        };
        b.convert_unsigned(b.sub(b.if_value(b.eq(known, b.int(I8, 0)), ask, || known), one), I32)
    }

    fn memory(&self, b: &Builder) -> Symbol {
        let name = format!(".Lprocessor.{}", self.name.replace('-', "_"));
        b.with_module(|module| module.lookup(&name)).unwrap_or_else(|| {
            let symbol = b.global(&name, I8, 0);
            b.with_module(|module| module.symbol_mut(symbol).linkage = Linkage::Internal);
            symbol
        })
    }

    fn ask(&self, b: &Builder) -> Value {
        let word = |number: u32| b.bits(I32, number.into());
        let has_all = |value, bits| b.eq(b.and(value, word(bits)), word(bits));
        let cpuid = |leaf, subleaf| registers(b, "cpuid", word(leaf), word(subleaf));
        let mut answer = self.maker.map_or(b.bool(true), |maker| b.eq(cpuid(0, 0)[1], word(u32::from_le_bytes(maker))));
        for (&(leaf, subleaf, register, _), bits) in WORDS.iter().zip(self.bits).filter(|row| row.1 != 0) {
            let has_leaf = b.ge_unsigned(cpuid(leaf & 0x8000_0000, 0)[0], word(leaf));
            answer = b.and(answer, b.and(has_leaf, has_all(cpuid(leaf, subleaf)[register], bits)));
        }
        if self.state == 0 {
            return answer;
        }
        let is_saved = || has_all(registers(b, "xgetbv", word(0), word(0))[0], self.state);
        b.and(answer, b.if_value(has_all(cpuid(1, 0)[2], SYSTEM_SAVES), is_saved, || b.bool(false)))
    }
}

/// `eax` to `edx` after an instruction that reads `eax` and `ecx`.
fn registers(b: &Builder, instruction: &str, eax: Value, ecx: Value) -> [Value; 4] {
    use AssemblyRole::{InputOutput, Output};
    let operands = [(InputOutput, "a"), (Output, "b"), (InputOutput, "c"), (Output, "d")];
    let operands = operands.map(|(role, constraint)| AssemblyOperand { role, constraint: constraint.into() }).into();
    let assembly = InlineAssembly { template: instruction.into(), operands, clobbers: Vec::new() };
    let results = b.inline_assembly(assembly, &[eax, ecx], &[I32; 4]);
    std::array::from_fn(|index| results.value(index))
}
