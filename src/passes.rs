//! Running the optimiser's passes, and writing your own.

pub use luffer_passes::{
    Analysis, Context, Copier, Cursor, ExtensionPoint, FunctionPass, Inspection, InspectionLog, Level, ModulePass,
    Observer, Options, Pass, PassError, PassFailure, PassManager, Pipeline, Preserved, analysis, built_in_passes, fold,
    loops,
};
