//! Which answers a command can give to a request.

use crate::form::Form;
use crate::moment::{Ask, Options, Permission};
use crate::session::Abilities;

#[derive(Debug, Default)]
pub(crate) enum Offer {
    #[default]
    Nothing,
    Options {
        options: Options,
        is_held: bool,
        takes_reason: bool,
        needs_person: bool,
    },
    /// `None` after a restart, until the agent says what the redacted labels stand for.
    Form(Option<Form>),
}

impl Offer {
    pub(super) fn of(ask: &Ask, abilities: Abilities) -> Self {
        match (ask.permission(), ask.form()) {
            _ if ask.terminal_only.is_some() => Self::Nothing,
            (Some(&Permission { options, is_held, takes_reason, needs_person, .. }), _)
                if abilities.decides && (abilities.vouches || !needs_person) =>
            {
                Self::Options { options, is_held, takes_reason, needs_person }
            }
            (_, Some(form)) if abilities.answers && form.answerable => {
                Self::Form(Some(form.clone()))
            }
            _ => Self::Nothing,
        }
    }

    pub(crate) fn form(&self) -> Option<&Form> {
        if let Self::Form(form) = self { form.as_ref() } else { None }
    }

    pub(super) fn is_held(&self) -> bool {
        matches!(self, Self::Options { is_held: true, .. })
    }

    pub(crate) fn is_nothing(&self) -> bool {
        matches!(self, Self::Nothing)
    }
}
