//! The functions of libc that the interpreter takes part in: those that make and free objects, those that leave
//! frames, and those whose accesses it checks before the host does them.

use crate::error::{ErrorKind, Escape, Outcome, broken_promise, escape, stop};
use crate::machine::{Frame, Machine, Values};
use crate::memory::{Kind, Life, Object, Pointer, moved};
use crate::system;
use luffer_ir::{Flags, I8, I32, I64, Inst, PTR, SignatureId, Symbol};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Routine {
    Malloc,
    Calloc,
    Realloc,
    ReallocArray,
    AlignedAlloc,
    PosixMemalign,
    Free,
    UsableSize,
    SetJump,
    SignalSetJump,
    LongJump,
    AtExit,
    AtExitWithArgument,
    Exit,
    ThreadExit,
    Move,
    Set,
    /// The host does these, after a check of what they touch.
    StringLength,
    StringCopy,
    StringAppend,
    /// It may reallocate the block whose address is at its first argument.
    TakesBuffer,
    /// It changes the process's mappings.
    Unmaps,
    /// A step of a collector's walk, which the JIT offers under the same name.
    NextRoots,
}

impl Routine {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "malloc" => Self::Malloc,
            "calloc" => Self::Calloc,
            "realloc" => Self::Realloc,
            "reallocarray" => Self::ReallocArray,
            "aligned_alloc" | "memalign" => Self::AlignedAlloc,
            "posix_memalign" => Self::PosixMemalign,
            "free" => Self::Free,
            "malloc_usable_size" => Self::UsableSize,
            "setjmp" | "_setjmp" => Self::SetJump,
            "sigsetjmp" | "__sigsetjmp" => Self::SignalSetJump,
            "longjmp" | "_longjmp" | "siglongjmp" | "__longjmp_chk" => Self::LongJump,
            "atexit" => Self::AtExit,
            "__cxa_atexit" => Self::AtExitWithArgument,
            "exit" => Self::Exit,
            "pthread_exit" | "thrd_exit" => Self::ThreadExit,
            "memcpy" | "memmove" => Self::Move,
            "memset" => Self::Set,
            "strlen" | "puts" | "fputs" | "strdup" => Self::StringLength,
            "strcpy" | "stpcpy" => Self::StringCopy,
            "strcat" => Self::StringAppend,
            "getline" | "getdelim" | "__getdelim" | "argz_add" | "argz_add_sep" | "argz_append" | "argz_delete"
            | "argz_insert" | "argz_replace" | "envz_add" | "envz_merge" | "envz_remove" => Self::TakesBuffer,
            "munmap" | "mremap" | "mprotect" => Self::Unmaps,
            "luffer.next_roots" => Self::NextRoots,
            _ => return None,
        })
    }
}

/// What `setjmp` writes at the start of its buffer, as three `i64`. A fourth says whether the signal mask follows.
#[derive(Clone, Copy)]
pub(crate) struct JumpTarget {
    frame: u64,
    call: Inst,
    /// The height of the stack of objects.
    objects: usize,
}

/// Where the signal mask is in a `sigjmp_buf`.
const SIGNAL_MASK: u64 = 32;

impl Machine<'_> {
    /// The slot of the next frame that has one, or zero. `walk` counts the frames passed, from the innermost.
    fn next_roots(&mut self, walk: Pointer) -> Outcome<Pointer> {
        if crate::host::is_in_callback() {
            return Err(crate::error::trap(luffer_ir::TrapCode::INCOMPLETE_WALK));
        }
        let passed = self.load(walk, I64)?;
        let next = (1..).zip(self.frames.iter().rev()).skip(passed as usize).find(|(_, frame)| frame.roots != 0);
        let (passed, roots) = next.map_or((passed, 0), |(passed, frame)| (passed, frame.roots));
        self.store(walk, I64, passed).map(|()| roots)
    }

    pub fn call_library(
        &mut self,
        symbol: Symbol,
        routine: Routine,
        id: SignatureId,
        arguments: &[u128],
    ) -> Outcome<Values> {
        let [a, b, c] = [0, 1, 2].map(|index| arguments.get(index).copied().unwrap_or(0));
        let product = |a: u128, b: u128| (a as u64).saturating_mul(b as u64);
        let result = match routine {
            Routine::Malloc => self.malloc(a as u64, 16, self.state.fresh),
            Routine::Calloc => self.malloc(product(a, b), 16, 0),
            Routine::AlignedAlloc => {
                self.malloc(b as u64, (a as u64).checked_next_power_of_two().unwrap_or(u64::MAX), self.state.fresh)
            }
            Routine::PosixMemalign if !(b as u64).is_power_of_two() || (b as u64) < 8 => libc::EINVAL as u128,
            Routine::PosixMemalign => match self.malloc(c as u64, b as u64, self.state.fresh) {
                0 => libc::ENOMEM as u128,
                block => self.store(a, PTR, block).map(|()| 0)?,
            },
            Routine::Realloc | Routine::ReallocArray | Routine::Free | Routine::UsableSize => {
                let size = if routine == Routine::ReallocArray { product(b, c) } else { b as u64 };
                match (self.heap_block(symbol, a)?, routine) {
                    (None, _) if a as u64 != 0 => return self.pass_on(symbol, id, arguments),
                    (block, Routine::UsableSize) => block.map_or(0, |block| block.size.into()),
                    (block, Routine::Free) => block.map_or(0, |block| self.free(block)),
                    (block, _) => self.realloc(block, size)?,
                }
            }
            Routine::SetJump => self.set_jump(a, false)?,
            Routine::SignalSetJump => self.set_jump(a, b as u32 != 0)?,
            Routine::LongJump => {
                let jump = Escape::Jump(self.prepare_jump(a)?, (b as u32).max(1).into());
                return Err(escape(jump, "a `longjmp` to a function that has returned"));
            }
            Routine::AtExit | Routine::AtExitWithArgument => {
                self.state.exit_handlers.push((a, if routine == Routine::AtExit { 0 } else { b }));
                0
            }
            Routine::Exit => {
                self.run_exit_handlers()?;
                return Err(stop(ErrorKind::Exit(a as i32), format!("the program exited with status {}", a as i32)));
            }
            Routine::ThreadExit => {
                let mut stop = stop(ErrorKind::Link, "the interpreter cannot end the main thread alone");
                stop.escape = Some(Escape::ThreadExit(a));
                return Err(stop);
            }
            Routine::NextRoots => self.next_roots(a)?,
            Routine::Move => self.copy(a, b, c as u64, Flags::NONE).map(|()| a)?,
            Routine::Set => self.bytes_mut(a, c as u64).map(|bytes| bytes.fill(b as u8)).map(|()| a)?,
            _ => return self.prepare(routine, a, b).and_then(|()| self.pass_on(symbol, id, arguments)),
        };
        let results = self.program.module.signature(id).value_results().take(1);
        Ok(results
            .map(|ty| if ty == PTR { result } else { self.import_all([ty].into_iter(), &[result & PTR.mask()])[0] })
            .collect())
    }

    fn pass_on(&mut self, symbol: Symbol, id: SignatureId, arguments: &[u128]) -> Outcome<Values> {
        let address = self.program.resolve(self.program.module.symbol(symbol).name());
        self.call_host(address.ok_or_else(|| self.program.undefined(symbol))?, id, arguments)
    }

    fn prepare(&mut self, routine: Routine, a: Pointer, b: Pointer) -> Outcome {
        match routine {
            Routine::StringLength => drop(self.string_length(a)?),
            Routine::StringCopy | Routine::StringAppend => {
                let kept = if routine == Routine::StringAppend { self.string_length(a)? } else { 0 };
                let added = self.string_length(b)?;
                self.check(moved(a, kept), added + 1, true)?;
            }
            Routine::TakesBuffer => {
                let buffer = self.load(a, PTR)?;
                self.state.memory.disown(buffer as u64);
            }
            _ => {
                self.state.memory.forget_mappings();
            }
        }
        Ok(())
    }

    fn string_length(&mut self, text: Pointer) -> Outcome<u64> {
        let mut length = 0;
        while self.load(moved(text, length), I8)? != 0 {
            length += 1;
        }
        Ok(length)
    }
}

/// The heap.
impl Machine<'_> {
    fn malloc(&mut self, size: u64, alignment: u64, fill: u8) -> Pointer {
        self.state.memory.allocate(Kind::Heap, size, alignment, fill).unwrap_or_else(|_| {
            errno::set_errno(errno::Errno(libc::ENOMEM));
            0
        })
    }

    /// The live block that `pointer` starts, or `None` if it is null or libc's.
    fn heap_block(&self, routine: Symbol, pointer: Pointer) -> Outcome<Option<Object>> {
        let what = match self.state.memory.object(pointer) {
            Ok(None) if pointer as u64 == 0 || self.program.host.is_some() => return Ok(None),
            Ok(Some(block)) if block.start != pointer as u64 => {
                format!("offset {} of {}", (pointer as u64).wrapping_sub(block.start) as i64, self.describe(&block))
            }
            Ok(Some(block @ Object { kind: Kind::Heap, life: Life::Live, .. })) => return Ok(Some(block)),
            Ok(Some(object)) => self.describe(&object),
            _ => "an address where no live block starts".into(),
        };
        Err(stop(ErrorKind::InvalidFree, format!("invalid `{}` of {what}", self.program.module.symbol(routine).name())))
    }

    fn free(&mut self, block: Object) -> Pointer {
        let place = self.frames.last().map(|frame| (frame.function.symbol, frame.inst));
        self.state.memory.release(block.start, place);
        0
    }

    /// The block always moves, so that a use of its old address is always found.
    fn realloc(&mut self, old: Option<Object>, size: u64) -> Outcome<Pointer> {
        let Some(old) = old else { return Ok(self.malloc(size, 16, self.state.fresh)) };
        if size == 0 {
            return Ok(self.free(old));
        }
        let new = self.malloc(size, 16, self.state.fresh);
        if new != 0 {
            self.copy(new, old.start.into(), size.min(old.size), Flags::NONE)?;
            self.free(old);
        }
        Ok(new)
    }
}

/// `setjmp` and `longjmp`.
impl Machine<'_> {
    fn set_jump(&mut self, buffer: Pointer, saves_mask: bool) -> Outcome<u128> {
        let &Frame { number, inst, .. } =
            self.frames.last().ok_or_else(|| broken_promise("the host called `setjmp`"))?;
        for (index, word) in (0..).zip([number, inst.0.into(), self.stack.len() as u64, saves_mask.into()]) {
            self.store(moved(buffer, 8 * index), I64, word.into())?;
        }
        if saves_mask {
            system::save_signal_mask(self.bytes_mut(moved(buffer, SIGNAL_MASK), system::SIGNAL_MASK_SIZE as u64)?);
        }
        Ok(0)
    }

    /// Reads a buffer that `setjmp` wrote, and restores its signal mask.
    fn prepare_jump(&mut self, buffer: Pointer) -> Outcome<JumpTarget> {
        let (frame, call) = (self.load(buffer, I64)? as u64, Inst(self.load(moved(buffer, 8), I32)? as u32));
        let objects = self.load(moved(buffer, 16), I64)? as usize;
        if self.load(moved(buffer, 24), I64)? == 1 {
            system::restore_signal_mask(self.bytes(moved(buffer, SIGNAL_MASK), system::SIGNAL_MASK_SIZE as u64)?);
        }
        Ok(JumpTarget { frame, call, objects })
    }

    /// Returns from the `setjmp` again, if its frame is one of this machine's.
    pub fn land_jump(&mut self, target: JumpTarget, value: u128) -> bool {
        let Ok(index) = self.frames.binary_search_by_key(&target.frame, |frame| frame.number) else { return false };
        let Frame { function, stack_base, .. } = self.frames[index];
        // The program can overwrite its buffer.
        let is_call = target.call.index() < function.inst_count()
            && function.is_placed(target.call)
            && function.opcode(target.call).is_call()
            && function.next(target.call).is_some();
        if !is_call || target.objects < stack_base {
            return false;
        }
        self.pop_frames(index + 1);
        self.pop_objects(target.objects);
        self.go_to(Some(target.call));
        let result =
            self.import_all(function.results(target.call).take(1).map(|result| function.type_of(result)), &[value]);
        self.finish(&result);
        true
    }
}
