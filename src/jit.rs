//! The JIT, with Luffer's compiler behind it.

use crate::profile::Profile;
use crate::{Compiler, Error, JitError, JitOptions, Level, Module, Options, RelocationModel, Triple};
use luffer_codegen::CompiledModule;
use luffer_ir::{Features, TargetInfo};
use luffer_jit::{Backend, Compile, CompileError, Engine, Platform};

/// Compiles modules into this process. Its operations are those of the [`Engine`] that it reads as.
///
/// Clones are the same JIT, and any number of threads may use it at once.
///
/// ```
/// use luffer::{I64, Jit, Module, Signature};
///
/// let mut module = Module::new("demo");
/// let double = module.define("double", Signature::new([I64], [I64]), |b| b.ret([b.add(b.param(0), b.param(0))]))?;
/// let code = Jit::host()?.load(&module)?;
/// let double = code.get::<extern "C" fn(i64) -> i64>(double)?;
/// // SAFETY: the function only adds.
/// assert_eq!(unsafe { double.call((21,)) }, 42);
/// # Ok::<(), luffer::Error>(())
/// ```
#[derive(Clone)]
pub struct Jit(Engine);

impl Jit {
    /// A JIT that compiles each module at `-O2` as it is loaded. On a host that has no JIT, an error that names it.
    pub fn host() -> Result<Self, Error> {
        Self::new(Level::O2)
    }

    /// A JIT that compiles with these options, or with a [`Level`]. Unless [`Options::cpu`] says otherwise,
    /// it uses all the features of this processor.
    pub fn new(options: impl Into<Options>) -> Result<Self, Error> {
        Ok(Self(Engine::new(Compilers::for_host(options.into())?)?))
    }

    /// The same, with options for the JIT itself, or with a [`Strategy`](crate::Strategy).
    pub fn with(options: impl Into<Options>, jit_options: impl Into<JitOptions>) -> Result<Self, Error> {
        Ok(Self(Engine::with(Compilers::for_host(options.into())?, jit_options.into())?))
    }
}

impl std::ops::Deref for Jit {
    type Target = Engine;
    fn deref(&self) -> &Engine {
        &self.0
    }
}

struct Compilers {
    options: Options,
    platform: Platform,
    target: TargetInfo,
}

impl Compilers {
    fn for_host(options: Options) -> Result<Box<dyn Backend>, Error> {
        let (host, wanted) = (Features::host(), options.cpu.choice().apply(Features::host()));
        let options = Options { cpu: wanted.into(), relocation_model: RelocationModel::Jit, ..options };
        if crate::target::choose(&Options::default()).is_err() {
            return Err(JitError::UnsupportedHost.into());
        }
        if options.triple.architecture != Triple::host().architecture {
            return Err(Error::ForeignTarget(options.triple.to_string()));
        }
        #[cfg(feature = "sanitizers")]
        {
            options.sanitizers.check()?;
            let refused =
                options.sanitizers.after_passes() | (options.sanitizers.enabled & luffer_ir::Sanitizers::LEAK);
            if !refused.is_empty() {
                return Err(crate::compiler::refusal_in_jit(refused));
            }
        }
        if !host.contains(wanted) {
            return Err(JitError::Processor(host.missing(wanted)).into());
        }
        let target = crate::target::choose(&options)?;
        let platform = Platform::of(&*target).ok_or(JitError::UnsupportedHost)?;
        Ok(Box::new(Self { options, platform, target: target.info() }))
    }
}

#[expect(unsafe_code, reason = "the JIT trusts its compiler")]
// SAFETY: `for_host` refuses any other machine, and the code comes from that one's back end.
unsafe impl Backend for Compilers {
    fn platform(&self) -> Platform {
        self.platform
    }

    fn target(&self) -> TargetInfo {
        self.target.clone()
    }

    fn features(&self) -> Option<Features> {
        Some(self.options.cpu.features())
    }

    fn profile(&self) -> Option<&Profile> {
        self.options.profile.as_deref()
    }

    fn compiler(&self, quick: bool) -> Result<Box<dyn Compile>, CompileError> {
        let options = Options { profile: None, ..self.options.clone() };
        Ok(Box::new(Compiler::new(if quick {
            Options { level: Level::O0, pipeline: None, ..options }
        } else {
            options
        })?))
    }
}

impl Compile for Compiler {
    fn compile(&mut self, module: &mut Module) -> Result<CompiledModule, CompileError> {
        self.optimize(module)?;
        // Only the standard passes are trusted to leave valid bodies.
        if self.options().pipeline.is_some() && self.options().check.is_none() {
            luffer_ir::verify(module)?;
        }
        Ok(self.generate(module)?)
    }
}

/// Runs the examples of the manual.
#[cfg(doctest)]
#[doc = include_str!("../docs/jit.md")]
struct Manual;
