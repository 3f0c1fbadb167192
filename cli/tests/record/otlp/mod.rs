//! OTLP in its JSON encoding. `live/record.test.mjs` holds the binary one against the same.

mod delivery;
mod mapping;
mod rig;
mod settings;
