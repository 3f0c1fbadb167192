//! Context injection and tool guards for coding agents.
