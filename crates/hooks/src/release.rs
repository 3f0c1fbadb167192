//! What each release of OpenCode can do with tapline, as found by running a spread of them.

use std::fmt;

use crate::install::PluginShape;

type Version = (u32, u32);

/// 1.3.2 calls every export as a function, and 1.14.34 takes the object.
const OBJECT_SHAPE_SINCE: Version = (1, 14);
const TESTED: [Version; 10] =
    [(1, 0), (1, 1), (1, 2), (1, 3), (1, 14), (1, 15), (1, 17), (1, 18), (1, 19), (2, 2)];

/// What is missing from the first release, and before the second.
const LIMITS: [(Version, Version, &str); 5] = [
    ((0, 0), (1, 1), "it takes no reason with a refusal"),
    ((0, 0), (1, 1), "it takes no session_start context"),
    ((1, 1), (1, 2), "its early builds take no session_start context"),
    ((0, 0), OBJECT_SHAPE_SINCE, "it needs a shape of the plugin that OpenCode 2 cannot load"),
    ((2, 0), (u32::MAX, 0), "its questions can be answered only with --attach --answer-questions"),
];

/// The installed release of OpenCode; see [`Agent::release`](crate::Agent::release). It displays
/// as one line on what the release can do.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Release {
    /// The first two numbers of its version.
    pub version: (u32, u32),
    /// Whether a release with these numbers has been run with tapline.
    pub is_tested: bool,
}

impl Release {
    /// The release that has these first two numbers.
    pub fn new(version: (u32, u32)) -> Self {
        Self { version, is_tested: TESTED.contains(&version) }
    }

    /// The shape of plugin that suits it best.
    pub(crate) fn shape(&self) -> PluginShape {
        if self.version < OBJECT_SHAPE_SINCE { PluginShape::Function } else { PluginShape::Object }
    }

    pub(crate) fn loads(&self, shape: PluginShape) -> bool {
        shape == self.shape() || (shape == PluginShape::Function && self.version < (2, 0))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (major, minor) = self.version;
        let can = if self.is_tested { "can" } else { "has not been tested, but probably can" };
        write!(formatter, "OpenCode {major}.{minor} {can} be watched, answered and cancelled")?;
        let mut limits = LIMITS.iter().filter(|(from, to, _)| (*from..*to).contains(&self.version));
        limits.try_for_each(|(.., limit)| write!(formatter, "; {limit}"))
    }
}
