//! The flags about code that need no action, each under the reason why.

use super::is_in;
use crate::target::Target;

/// These switch one of another compiler's optimisations, or set its limits. Either way a right program does the same.
const TUNING: &str = "
    -faggressive-loop-optimizations -falign-jumps* -falign-labels* -falign-loops* -fallocation-dce -fauto-inc-dec
    -fbit-tests -fbranch-count-reg -fcaller-saves -fcode-hoisting -fcombine-stack-adjustments -fcompare-elim
    -fconserve-stack -fcprop-registers -fcrossjumping -fcse-* -fdce -fdefer-pop -fdelayed-branch -fdevirtualize* -fdse
    -fearly-inlining -fexpensive-optimizations -fforce-addr -fforward-propagate -ffunction-cse -fgcse* -fgraphite*
    -fguess-branch-probability -fhoist-adjacent-loads -fif-conversion* -findirect-inlining -finline-functions-called-once
    -finline-hint-functions -finline-limit* -finline-small-functions -fipa-* -fira-* -fisolate-erroneous-paths-* -fivopts
    -flimit-function-alignment -flive-range-shrinkage -floop-* -flra-remat -fmodulo-sched* -fmove-loop-*
    -foptimize-register-move -foptimize-strlen -fpartial-inlining -fpeel-loops -fpeephole* -fpredictive-commoning
    -fprefetch-loop-arrays -fprintf-return-value -free -fregmove -frename-registers -freorder-blocks* -freorder-functions
    -frerun-* -freschedule-modulo-scheduled-loops -fsched* -fsel-sched-* -fselective-scheduling* -fshrink-wrap*
    -fsimd-cost-model=* -fslp-vectorize -fsplit-ivs-in-unroller -fsplit-loops -fsplit-paths -fsplit-wide-types* -fssa-*
    -fstdarg-opt -fstore-merging -fstrength-reduce -fthread-jumps -ftracer -ftree-* -funit-at-a-time -funroll-*
    -funswitch-loops -fvariable-expansion-in-unroller -fvect-cost-model* -fvectorize -fversion-loops-for-strides -fweb
    -fbranch-target-load-optimize* -fbtr-bb-exclusive -finline-max-stacksize=* -finline-stringops* -fsee -fzee
    -fsplit-machine-functions -ffold-mem-offsets -flate-combine-instructions -fmalloc-dce* -funreachable-traps
";

/// One form of each grants a liberty that Luffer does not take, and so the other form holds anyway.
const LIBERTIES: &str = "
    -fallow-store-data-races -fcx-fortran-rules -fcx-limited-range -fdelete-dead-exceptions
    -ffinite-loops -ffinite-math-only -fhonor-infinities -fhonor-nans -fapprox-func -freciprocal-math
    -fargument-alias -fargument-noalias* -funsafe-loop-optimizations -funconstrained-commons -ffp-int-builtin-inexact
    -fopenmp-simd
    -fstrict-enums -fwrapv-pointer
    -fasynchronous-unwind-tables -funwind-tables -momit-leaf-frame-pointer
";

/// These matter on other targets, where a table of jumps needs relocating, or a `double` has bits to spare.
const FOR_OTHER_TARGETS: &str = "-fjump-tables -ffloat-store -fexcess-precision=standard -fexcess-precision=fast";

/// Every frame and every `alloca` touches each page that it takes, asked or not.
const STACK_PROBES: &str = "-fstack-clash-protection -fstack-check -fstack-check=no -fstack-check=specific";

/// Exactly these forms ask for what Luffer always does.
const ALREADY_SO: &str = "
    -fstack-reuse=all -fno-non-call-exceptions -fno-signaling-nans
    -fno-single-precision-constant -fno-short-enums -freg-struct-return
    -fdenormal-fp-math=ieee -ffp-eval-method=source -fstrict-float-cast-overflow
    -fno-pcc-struct-return -ftoplevel-reorder -finline-atomics -fno-split-stack -fno-instrument-functions
";

/// Whether `flag`, which is `positive` or its `no-` form, needs no action.
pub(super) fn is_hint(target: &Target, flag: &str, positive: &str) -> bool {
    [ALREADY_SO, target.flags_that_hold].iter().any(|table| is_in(table, flag))
        || [TUNING, LIBERTIES, STACK_PROBES, FOR_OTHER_TARGETS, target.hint_flags]
            .iter()
            .any(|table| is_in(table, positive))
}
