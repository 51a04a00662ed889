//! What may be skipped, and why. Whatever is neither here nor obeyed is refused.

/// Whether a keyword attribute changes nothing that a right program can see.
pub(super) fn is_keyword(word: &[u8]) -> bool {
    matches!(
        word,
        // Promises about a value. Breaking one gives poison or undefined behaviour, so any result will do.
        b"noundef" | b"nonnull" | b"dereferenceable" | b"dereferenceable_or_null" | b"range" | b"nofpclass" | b"returned"
        | b"writeonly" | b"writable" | b"initializes" | b"dead_on_return"
        | b"byref" | b"elementtype" | b"immarg" | b"noext"
        // Promises about what a function does.
        | b"mustprogress" | b"norecurse" | b"nosync" | b"nofree" | b"nocallback" | b"speculatable" | b"argmemonly"
        | b"inaccessiblememonly" | b"inaccessiblemem_or_argmemonly" | b"nocreateundeforpoison" | b"vscale_range"
        // What an allocator does, so that its calls may be removed.
        | b"allocsize" | b"allockind" | b"allocalign" | b"allocptr"
        // Wishes about speed, size and the quality of debugging.
        | b"hot" | b"optsize" | b"minsize" | b"optdebug" | b"optforfuzzing" | b"nomerge" | b"nonlazybind"
        // Leave to put the frame of a coroutine on the stack. The intrinsics that would do so are refused.
        | b"coro_only_destroy_when_complete" | b"coro_elide_safe"
        // Leave to merge with an equal symbol.
        | b"unnamed_addr" | b"local_unnamed_addr"
        // The defaults, or what every function gets here.
        | b"default" | b"dso_preemptable" | b"ccc" | b"x86_64_sysvcc" | b"uwtable"
        // On both targets this is the C convention.
        | b"fastcc"
        // Exemptions from instrumentation that Luffer does not add to IR.
        | b"noprofile" | b"skipprofile" | b"nocf_check" | b"nosanitize_bounds" | b"no_sanitize_hwaddress"
        // These are about threads that run in lockstep, and about Windows.
        | b"convergent" | b"nodivergencesource" | b"dllimport" | b"dllexport"
        // Only the arrays whose names start with `llvm.` may have it, and each of those is read by its name.
        | b"appending"
    )
}

/// The same for `"key"="value"`.
pub(super) fn is_string(key: &str, value: &str) -> bool {
    match key {
        // Leave to compute less exactly, or to ignore the exception flags, which plain operations always may.
        "less-precise-fpmad" | "no-infs-fp-math" | "no-nans-fp-math" | "no-signed-zeros-fp-math" | "no-trapping-math"
        | "unsafe-fp-math" | "approx-func-fp-math" | "reciprocal-estimates" | "denormal-fp-math"
        | "denormal-fp-math-f32" | "correctly-rounded-divide-sqrt-fp-math"
        // Tuning and profiles.
        | "tune-cpu" | "prefer-vector-width" | "profile-sample-accurate"
        | "use-sample-profile" | "sample-profile-suffix-elision-policy" | "memprof"
        // Notes that LLVM's passes leave for each other.
        | "function-inline-threshold" | "function-inline-cost" | "function-inline-cost-multiplier"
        | "call-inline-cost" | "call-threshold-bonus" | "inline-remark" | "thinlto-internalize" | "llvm.assume"
        // Other functions that may be called in its place, or along with it.
        | "alloc-family" | "alloc-variant-zeroed" | "vector-function-abi-variant" | "modular-format" | "thunk"
        // Warnings, and the quality of debugging.
        | "warn-stack-size" | "dontcall-warn" | "no-inline-line-tables"
        // Every frame is probed, page by page.
        | "probe-stack" | "no-stack-arg-probe"
        // The code suits a guarded control stack, though no object says so.
        | "guarded-control-stack"
        // A size of 8 or more, for which `ssp` guards no more than it does here.
        | "stack-protector-buffer-size" => true,
        "stack-probe-size" => value.parse().is_ok_and(|bytes: u64| bytes >= 4096),
        // Front ends also write these when they are off.
        "no-jump-tables" | "use-soft-float" | "branch-target-enforcement" => value == "false",
        "sign-return-address" => value == "none",
        "sign-return-address-key" => value == "a_key",
        "patchable-function-entry" | "patchable-function-prefix" => value == "0",
        "zero-call-used-regs" => value == "skip",
        // The vector forms of a function, as OpenMP names them.
        _ => key.starts_with("_ZGV"),
    }
}

/// The same for an entry of `!llvm.module.flags`, whose value is given if it is a number.
pub(crate) fn is_module_flag(key: &str, value: Option<u64>) -> bool {
    match key {
        // Where the code will live, which is for `Options::relocation_model` to say, and how it may reach symbols.
        "PIC Level" | "PIE Level" | "RtLibUseGOT" | "direct-access-external-data" | "SkipRaxSetup"
        // Defaults for functions that LLVM itself would add. The others have attributes of their own.
        | "uwtable" | "frame-pointer"
        // What the front end assumed, for linkers of IR to compare.
        | "wchar_size" | "min_enum_size" | "MaxTLSAlign" | "openmp" | "SDK Version"
        // The form of debugging information.
        | "Dwarf Version" | "DWARF64" | "Debug Info Version" | "debug-info-assignment-tracking"
        // Profiles, and what optimisers that see several modules may assume.
        | "ProfileSummary" | "CSProfileSummary" | "CG Profile" | "ThinLTO" | "UnifiedLTO" | "EnableSplitLTOUnit"
        | "LTOPostLink" | "Virtual Function Elim" | "StrictVTablePointers" | "StrictVTablePointersRequirement"
        // This only qualifies the code models that are refused.
        | "Large Data Threshold" => true,
        // The small model.
        "Code Model" => value == Some(1),
        "guarded-control-stack" => true,
        "branch-protection-pauth-lr" | "sign-return-address-all"
        | "sign-return-address-with-bkey" | "ptrauth-elf-got" | "ptrauth-sign-personality" => value == Some(0),
        _ => false,
    }
}

/// The same for metadata on a function or global. LLVM lets any pass drop what is on an instruction.
pub(crate) fn is_attachment(kind: &[u8]) -> bool {
    matches!(
        kind,
        // Debugging and profiles.
        b"dbg" | b"prof" | b"section_prefix" | b"PGOFuncName" | b"PGOName" | b"srcloc" | b"annotation"
        // What calls there may be. The intrinsics that test types are refused.
        | b"type" | b"vcall_visibility" | b"callback"
        // Leave for a linker to drop it, and the range that its address lies in.
        | b"associated" | b"absolute_symbol"
    )
}

/// The same for a named list of metadata that is not empty. LLVM itself reads only those that start with `llvm.`.
pub(crate) fn is_named_metadata(name: &[u8]) -> bool {
    !name.starts_with(b"llvm.")
        || matches!(name, b"llvm.ident" | b"llvm.commandline" | b"llvm.dbg.cu" | b"llvm.errno.tbaa")
}
