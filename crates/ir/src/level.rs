//! Optimisation levels, which the optimiser and the back ends share.

/// What the user asked for with `-O`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum OptLevel {
    #[default]
    O0,
    O1,
    O2,
    O3,
    Os,
    Oz,
    /// The `-O2` pipeline, with every variable in scope kept readable.
    Og,
}

impl OptLevel {
    /// Whether any optimisation is wanted.
    pub fn optimises(self) -> bool {
        self != Self::O0
    }

    /// Whether smaller code is preferred to faster code.
    pub fn prefers_size(self) -> bool {
        matches!(self, Self::Os | Self::Oz)
    }
}
