//! Reads tapline's journal for a reviewer: audit, usage and export.
