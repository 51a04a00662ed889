//! Which attributes are obeyed, and which need no action and why. Any other is refused.

use luffer_ir::Sanitizers;

use super::sanitizing::Sanitizing;
use super::tuning::Tuning;
use crate::ast::Flags;

#[derive(Clone, Copy)]
pub(super) enum Effect {
    Flag(Flags),
    /// It asks of a function what this flag does.
    LikeFlag(&'static str),
    Tuning(Tuning),
    Sanitizing(Sanitizing),
    Aligned,
    VectorSize,
    VectorLanes,
    StorageOrder,
    Copy,
    Mode,
    Cleanup,
    Alias,
    Resolver,
    ClearedRegisters,
    WeakReference,
    Section,
    Visibility,
    Constructor,
    Destructor,
    Format,
    ThreadModel,
    CallError,
    Version,
    Deprecated,
    Unavailable,
    MustUse,
    /// To do nothing is all that it takes.
    Hint,
    /// It changes no right program, but code that asks for it by `__has_attribute` counts on more than nothing.
    Unclaimed,
}

/// The name without the underscores that may surround it.
pub(super) fn bare(name: &[u8]) -> &[u8] {
    name.strip_prefix(b"__").and_then(|rest| rest.strip_suffix(b"__")).unwrap_or(name)
}

#[rustfmt::skip]
pub(super) fn effect(name: &[u8]) -> Option<Effect> {
    Some(match bare(name) {
        // Promises, which a compiler may use and need not.
        b"access" | b"alloc_align" | b"alloc_size" | b"assume" | b"assume_aligned" | b"counted_by" | b"leaf" | b"malloc"
        | b"noescape" | b"nonnull_if_nonzero" | b"reproducible" | b"strict_flex_array" | b"unsequenced"
        | b"align_value" | b"nonblocking" | b"nonallocating" | b"expected_throw"
        // Advice about speed or size, or about what a debugger shows.
        | b"flatten" | b"hot" | b"likely" | b"minsize" | b"nodebug" | b"noplt" | b"unlikely" | b"code_align"
        // They keep a function from what Luffer never does: instrumenting, cloning, merging or hiding it.
        | b"externally_visible" | b"no_icf" | b"no_instrument_function" | b"no_sanitize_memory" | b"no_sanitize_thread"
        | b"no_split_stack" | b"no_stack_limit" | b"noclone"
        | b"no_randomize_layout" | b"xray_never_instrument" | b"no_speculative_load_hardening" | b"noprofile"
        // Every function that a pointer may lead to has its mark.
        | b"cf_check" | b"nocf_check"
        // They name this target's own convention or layout, or one of i386 that means nothing here.
        | b"cdecl" | b"fastcall" | b"gcc_struct" | b"regparm" | b"stdcall" | b"sysv_abi" | b"thiscall"
        // They only add or silence warnings.
        | b"designated_init" | b"fallthrough" | b"flag_enum" | b"format_arg" | b"nonstring" | b"sentinel" => Effect::Hint,

        // They serve diagnostics and analysers that Luffer does not have.
        b"acquire_capability" | b"acquired_after" | b"acquired_before" | b"annotate"
        | b"assert_capability" | b"availability" | b"btf_decl_tag" | b"btf_type_tag" | b"capability" | b"diagnose_if"
        | b"enum_extensibility" | b"exclusive_locks_required" | b"fd_arg" | b"fd_arg_read" | b"fd_arg_write"
        | b"guarded_by" | b"lockable" | b"locks_excluded" | b"no_thread_safety_analysis" | b"noderef"
        | b"null_terminated_string_arg" | b"ownership_holds" | b"ownership_returns" | b"ownership_takes"
        | b"pt_guarded_by" | b"release_capability" | b"requires_capability" | b"swift_name" | b"tainted_args"
        | b"bounded" | b"callback" | b"counted_by_or_null" | b"lifetimebound" | b"sized_by" | b"sized_by_or_null"
        | b"try_acquire_capability" | b"warn_if_not_aligned" | b"warn_unused" | b"warning"
        | b"acquire_shared_capability" | b"assert_exclusive_lock" | b"assert_shared_capability" | b"assert_shared_lock"
        | b"exclusive_lock_function" | b"exclusive_trylock_function" | b"guarded_var" | b"lock_returned"
        | b"pt_guarded_var" | b"release_generic_capability" | b"release_shared_capability" | b"reentrant_capability"
        | b"requires_shared_capability" | b"scoped_lockable" | b"shared_capability" | b"shared_lock_function"
        | b"shared_locks_required" | b"shared_trylock_function" | b"try_acquire_shared_capability" | b"unlock_function"
        | b"acquire_handle" | b"release_handle" | b"use_handle" | b"annotate_type" | b"argument_with_type_tag"
        | b"pointer_with_type_tag" | b"type_tag_for_datatype" | b"called_once" | b"cf_consumed" | b"cf_returns_retained"
        | b"cf_returns_not_retained" | b"diagnose_as_builtin" | b"enforce_tcb" | b"enforce_tcb_leaf" | b"format_matches"
        | b"preferred_type" | b"suppress" | b"swift_attr" | b"swift_private" | b"unsafe_buffer_usage" | b"blocking"
        | b"allocating" | b"external_source_symbol"
        // They mean something only to a GPU, to BPF or to a plug-in, or shape only backtraces and the order of symbols.
        | b"convergent" | b"noduplicate" | b"preserve_access_index" | b"preserve_static_offset" | b"randomize_layout"
        | b"nomerge" | b"not_tail_called" | b"no_reorder"
        // They allow more versions of a function, and the plain one serves every caller in C.
        | b"min_vector_width" | b"simd" | b"target_clones"
        // They are for Windows, and no compiler heeds them in an ELF object.
        | b"dllexport" | b"dllimport" => Effect::Unclaimed,

        b"ifunc" => Effect::Resolver,
        b"ms_abi" => Effect::Flag(Flags::WINDOWS_CONVENTION),
        b"no_stack_protector" => Effect::LikeFlag("-fno-stack-protector"),
        b"stack_protect" => Effect::LikeFlag("-fstack-protector-all"),
        b"uninitialized" => Effect::Flag(Flags::UNFILLED),
        b"zero_call_used_regs" => Effect::ClearedRegisters,
        b"symver" => Effect::Version,
        b"always_inline" => Effect::Flag(Flags::ALWAYS_INLINE),
        b"analyzer_noreturn" => Effect::Flag(Flags::SAID_NOT_TO_RETURN),
        b"artificial" => Effect::Flag(Flags::ARTIFICIAL),
        b"cold" => Effect::Flag(Flags::COLD),
        b"common" => Effect::Flag(Flags::COMMON),
        b"const" => Effect::Flag(Flags::NO_MEMORY),
        b"gnu_inline" => Effect::Flag(Flags::GNU_INLINE),
        b"may_alias" => Effect::Flag(Flags::MAY_ALIAS),
        b"musttail" => Effect::Flag(Flags::MUST_TAIL),
        b"naked" => Effect::Flag(Flags::NAKED),
        b"nothrow" => Effect::Flag(Flags::NO_THROW),
        b"nocommon" => Effect::Flag(Flags::NO_COMMON),
        b"noinline" => Effect::Flag(Flags::NO_INLINE),
        b"no_profile_instrument_function" => Effect::Flag(Flags::NO_COUNTERS),
        b"noipa" => Effect::Flag(Flags::NO_INLINE | Flags::OPAQUE),
        b"noreturn" | b"_Noreturn" => Effect::Flag(Flags::NO_RETURN),
        b"overloadable" => Effect::Flag(Flags::OVERLOADABLE),
        b"packed" => Effect::Flag(Flags::PACKED),
        b"pure" => Effect::Flag(Flags::ONLY_READS),
        b"retain" => Effect::Flag(Flags::KEEP | Flags::RETAIN),
        b"returns_twice" => Effect::Flag(Flags::RETURNS_TWICE),
        b"transparent_union" => Effect::Flag(Flags::TRANSPARENT_UNION),
        b"unused" | b"maybe_unused" => Effect::Flag(Flags::MAYBE_UNUSED),
        b"used" => Effect::Flag(Flags::KEEP),
        b"weak" | b"weak_import" => Effect::Flag(Flags::WEAK),
        b"disable_tail_calls" => Effect::LikeFlag("-fno-optimize-sibling-calls"),
        b"force_align_arg_pointer" => Effect::LikeFlag("-mstackrealign"),
        b"no_builtin" => Effect::LikeFlag("-fno-builtin"),
        b"optnone" => Effect::LikeFlag("-O0"),
        b"optimize" => Effect::Tuning(Tuning::Optimize),
        b"target" => Effect::Tuning(Tuning::Target),
        b"disable_sanitizer_instrumentation" => Effect::Sanitizing(Sanitizing::Exempt(Sanitizers::ALL)),
        b"no_sanitize_address" | b"no_address_safety_analysis" => Effect::Sanitizing(Sanitizing::Exempt(Sanitizers::ADDRESS)),
        b"no_sanitize_coverage" => Effect::Sanitizing(Sanitizing::Exempt(Sanitizers::COVERAGE)),
        b"no_sanitize_undefined" => Effect::Sanitizing(Sanitizing::Exempt(Sanitizers::CHECKS)),
        b"no_sanitize" => Effect::Sanitizing(Sanitizing::ExemptNamed),
        b"nonnull" => Effect::Sanitizing(Sanitizing::Nonnull),
        b"returns_nonnull" => Effect::Sanitizing(Sanitizing::NonnullResult),
        b"alias" => Effect::Alias,
        b"aligned" => Effect::Aligned,
        b"cleanup" => Effect::Cleanup,
        b"constructor" => Effect::Constructor,
        b"deprecated" => Effect::Deprecated,
        b"unavailable" => Effect::Unavailable,
        b"nodiscard" | b"warn_unused_result" => Effect::MustUse,
        b"destructor" => Effect::Destructor,
        b"error" => Effect::CallError,
        b"format" => Effect::Format,
        b"mode" => Effect::Mode,
        b"section" => Effect::Section,
        b"tls_model" => Effect::ThreadModel,
        b"vector_size" => Effect::VectorSize,
        b"ext_vector_type" => Effect::VectorLanes,
        b"scalar_storage_order" => Effect::StorageOrder,
        b"copy" => Effect::Copy,
        b"visibility" => Effect::Visibility,
        b"weakref" => Effect::WeakReference,
        _ => return None,
    })
}

/// The answer of `__has_attribute`. `target` is obeyed but not claimed, since code that asks goes on to use intrinsics.
pub(crate) fn has_attribute(name: &str) -> bool {
    // Nor is `ext_vector_type`, whose vectors lack some of clang's conversions.
    !matches!(
        effect(name.as_bytes()),
        None | Some(Effect::Unclaimed | Effect::Tuning(Tuning::Target) | Effect::VectorLanes)
    )
}

/// The answer of `__has_c_attribute`.
pub(crate) fn has_c_attribute(name: &str) -> u32 {
    match name {
        "deprecated" | "fallthrough" | "maybe_unused" | "nodiscard" | "noreturn" | "_Noreturn" | "reproducible"
        | "unsequenced" => 202311,
        _ => name.strip_prefix("gnu::").or(name.strip_prefix("clang::")).is_some_and(has_attribute).into(),
    }
}
