//! Chooses the back end for a target triple.

use crate::{Error, Options};
use luffer_codegen::Target;
use std::sync::Arc;

pub(crate) fn choose(options: &Options) -> Result<Arc<dyn Target>, Error> {
    Err(Error::UnsupportedTarget(options.triple.to_string()))
}
