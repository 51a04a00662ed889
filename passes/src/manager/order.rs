//! Makes lists of passes: the standard ones, those given by name, and either with the user's passes in order.

use crate::pipeline::{STANDARD, Step};
use crate::{Level, Pass, PassError, built_in_passes};

/// A place in the standard pipelines for the user's passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExtensionPoint {
    /// Before everything, at every level.
    Start,
    /// After calls are inlined and the result is simplified. Not at `-O0`.
    AfterInlining,
    /// After the loop passes, with a clean-up still to come. Not at `-O0`.
    AfterLoops,
    /// After everything, at every level.
    End,
}

impl ExtensionPoint {
    /// Each point with its name, in the order that they are reached.
    pub const NAMES: [(Self, &str); 4] = [
        (Self::Start, "start"),
        (Self::AfterInlining, "after-inlining"),
        (Self::AfterLoops, "after-loops"),
        (Self::End, "end"),
    ];
}

/// An ordered list of passes.
#[derive(Clone, Default)]
pub struct Pipeline {
    passes: Vec<Pass>,
}

impl Pipeline {
    /// The standard pipeline of a level.
    pub fn standard(level: Level) -> Self {
        Self::extended(level, &[]).expect("the standard pipelines name only built-in passes")
    }

    /// The standard pipeline of a level, with the user's passes at their extension points.
    /// A pass's predecessors that have not run by then are put just before it.
    pub fn extended(level: Level, extensions: &[(ExtensionPoint, Pass)]) -> Result<Self, PassError> {
        let mut planner = Planner::new(extensions.iter().map(|(_, pass)| pass))?;
        for (_, step) in STANDARD.iter().filter(|(levels, _)| levels.contains(&level)) {
            match step {
                Step::Run(name) => planner.add(name)?,
                Step::Extend(point) => {
                    let mut here = extensions.iter().filter(|(wanted, _)| wanted == point);
                    here.try_for_each(|(_, pass)| planner.require(&pass.name))?;
                }
            }
        }
        Ok(planner.pipeline)
    }

    /// The passes of a list such as `promote,simplify`, from the built-in ones and `own`. `none` is the empty list.
    /// A pass's predecessors that have not run by then are put just before it.
    pub fn from_names(list: &str, own: &[Pass]) -> Result<Self, PassError> {
        let mut planner = Planner::new(own.iter())?;
        list.split(',').map(str::trim).filter(|&name| name != "none").try_for_each(|name| planner.add(name))?;
        Ok(planner.pipeline)
    }

    /// The same without any run of this pass, which is a built-in one or one of the pipeline's. A pass that runs it as
    /// a part of itself still does.
    pub fn without(mut self, name: &str) -> Result<Self, PassError> {
        if !self.passes.iter().any(|pass| pass.name == name) {
            // Another level may have it, so only a name that no pass has is an error.
            Planner::new([].iter())?.add(name)?;
        }
        self.passes.retain(|pass| pass.name != name);
        Ok(self)
    }

    /// The passes, in order.
    pub fn passes(&self) -> &[Pass] {
        &self.passes
    }
}

struct Planner {
    known: Vec<Pass>,
    /// The passes whose predecessors are being added.
    waiting: Vec<String>,
    pipeline: Pipeline,
}

impl Planner {
    fn new<'a>(own: impl Iterator<Item = &'a Pass>) -> Result<Self, PassError> {
        let mut known = built_in_passes();
        for pass in own {
            if known.iter().any(|other| other.name == pass.name) {
                return Err(PassError::Duplicate(pass.name.to_string()));
            }
            known.push(pass.clone());
        }
        Ok(Self { known, waiting: Vec::new(), pipeline: Pipeline::default() })
    }

    fn require(&mut self, name: &str) -> Result<(), PassError> {
        if self.pipeline.passes.iter().any(|pass| pass.name == name) { Ok(()) } else { self.add(name) }
    }

    fn add(&mut self, name: &str) -> Result<(), PassError> {
        let Some(pass) = self.known.iter().find(|pass| pass.name == name).cloned() else {
            let known = self.known.iter().map(|pass| pass.name.to_string()).collect();
            return Err(PassError::Unknown { name: name.into(), known });
        };
        if !pass.predecessors.is_empty() {
            let repeat = self.waiting.iter().position(|waiting| waiting == name);
            self.waiting.push(name.into());
            if let Some(start) = repeat {
                return Err(PassError::Cycle(self.waiting.split_off(start)));
            }
            pass.predecessors.iter().try_for_each(|predecessor| self.require(predecessor))?;
            self.waiting.pop();
        }
        self.pipeline.passes.push(pass);
        Ok(())
    }
}
