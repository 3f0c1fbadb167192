//! The outer shape of a bus event, which tells its generation.
//!
//! Agents write `type` before the body, so the body is decoded in the same pass. Any other order
//! costs a second one.

use std::fmt;

use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{Generation, v1, v2};
use crate::moment::{Frame, Text};

pub(super) fn decode(json: &str) -> serde_json::Result<(Frame<'_>, Generation)> {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    let mut frame = Frame::default();
    let generation =
        Envelope { frame: &mut frame, wrapped: false }.deserialize(&mut deserializer)?;
    deserializer.end()?;
    Ok((frame, generation))
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "lowercase")]
enum Key {
    Id,
    Type,
    Properties,
    Data,
    Payload,
    Directory,
    Location,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub(super) struct Location<'a> {
    #[serde(borrow)]
    pub(super) directory: Option<Text<'a>>,
}

/// An event, or the `{directory, payload}` in which the global stream wraps one.
///
/// It fills a frame in place, since one is too large to be handed up through serde cheaply.
struct Envelope<'frame, 'a> {
    frame: &'frame mut Frame<'a>,
    wrapped: bool,
}

impl<'a> DeserializeSeed<'a> for Envelope<'_, 'a> {
    type Value = Generation;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'a> Visitor<'a> for Envelope<'_, 'a> {
    type Value = Generation;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an event")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let (mut name, mut directory): (Option<Text<'a>>, Option<Text<'a>>) = (None, None);
        let mut early_body: Option<&'a RawValue> = None;
        let (frame, mut is_filled, mut generation) = (self.frame, false, Generation::Early);
        while let Some(key) = map.next_key()? {
            match key {
                Key::Type => name = Some(map.next_value()?),
                Key::Directory => directory = map.next_value()?,
                Key::Location => {
                    directory =
                        map.next_value::<Option<Location<'a>>>()?.and_then(|at| at.directory);
                }
                Key::Payload if !self.wrapped => {
                    generation = map.next_value_seed(Envelope { frame, wrapped: true })?;
                    is_filled = true;
                }
                Key::Properties | Key::Data => {
                    if matches!(key, Key::Data) {
                        generation = Generation::Two;
                    }
                    match name.take() {
                        Some(name) => {
                            map.next_value_seed(Body { frame, name, generation })?;
                            is_filled = true;
                        }
                        None => early_body = Some(map.next_value()?),
                    }
                }
                Key::Id | Key::Payload | Key::Other => {
                    map.next_value::<IgnoredAny>()?;
                    if matches!(key, Key::Id) && generation == Generation::Early {
                        generation = Generation::One;
                    }
                }
            }
        }
        if !is_filled {
            let name = name.ok_or_else(|| A::Error::missing_field("type"))?;
            let mut body =
                serde_json::Deserializer::from_str(early_body.map_or("{}", RawValue::get));
            Body { frame, name, generation }.deserialize(&mut body).map_err(A::Error::custom)?;
        }
        // Events of no project name the directory "global".
        if let Some(directory) = directory.filter(|directory| &**directory != "global") {
            frame.directory = Some(directory);
        }
        Ok(generation)
    }
}

struct Body<'frame, 'a> {
    frame: &'frame mut Frame<'a>,
    name: Text<'a>,
    generation: Generation,
}

impl<'a> DeserializeSeed<'a> for Body<'_, 'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, body: D) -> Result<(), D::Error> {
        *self.frame = Frame { name: self.name, ..Frame::default() };
        match self.generation {
            Generation::Early | Generation::One => v1::decode(self.frame, body),
            Generation::Two => v2::decode(self.frame, body),
        }
    }
}
