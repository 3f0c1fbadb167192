//! Stands in where the host cannot run programs. Its machines are told so, and ask for none.

use std::sync::Arc;

use tapline_core::{Groundwork, Id, Program};

use crate::answers::Answers;
use crate::waker::DriverWaker;
use crate::{Report, Settings, Task};

#[derive(Debug)]
pub(crate) enum Launcher {}

impl Launcher {
    pub(crate) fn new(_: Arc<Settings>, _: Answers, _: DriverWaker) -> Option<Self> {
        None
    }

    pub(crate) fn spawn(&mut self, _: Id, _: &Program) {}

    pub(crate) fn prepare(&self, _: Id, _: Groundwork) {}

    pub(crate) fn takes(&mut self, _: &Task) -> bool {
        match *self {}
    }

    pub(crate) fn take_reports(&mut self) -> Vec<Report> {
        match *self {}
    }
}
