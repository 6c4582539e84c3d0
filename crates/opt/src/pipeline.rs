//! Pipelines: the standard one of each level, and those that the user spells out.

use trueline_ir::OptLevel;

use crate::pass::FunctionPass;
use crate::{Error, order, scalar};

/// Passes in the order in which they run.
pub struct Pipeline {
    level: OptLevel,
    steps: Vec<Step>,
}

pub(crate) enum Step {
    /// Each function goes through all these passes, independently of the others.
    Functions(Vec<&'static FunctionPass>),
}

impl Pipeline {
    /// The standard pipeline of a level.
    pub fn for_level(level: OptLevel) -> Pipeline {
        let names =
            if level.optimises() { [order::EARLY, order::MAIN, order::LATE].concat() } else { Vec::new() };
        Pipeline {
            level,
            steps: vec![Step::Functions(names.into_iter().filter_map(function_pass).collect())],
        }
    }

    /// A pipeline from pass names separated by commas.
    pub fn parse(text: &str) -> Result<Pipeline, Error> {
        let find = |name: &str| {
            let known = scalar::PASSES.iter().map(|pass| pass.name).collect::<Vec<_>>().join(", ");
            function_pass(name).ok_or(Error::UnknownPass { name: name.into(), known })
        };
        let passes = text.split(',').filter(|&name| name != "verify").map(find).collect::<Result<_, _>>()?;
        Ok(Pipeline { level: OptLevel::O2, steps: vec![Step::Functions(passes)] })
    }

    pub(crate) fn level(&self) -> OptLevel {
        self.level
    }

    pub(crate) fn steps(&self) -> &[Step] {
        &self.steps
    }
}

fn function_pass(name: &str) -> Option<&'static FunctionPass> {
    scalar::PASSES.iter().find(|pass| pass.name == name || pass.aliases.contains(&name))
}
