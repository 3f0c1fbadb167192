//! A policy without a parser.

use std::sync::Arc;

use tapline_core::Input;
use tapline_core::policy::{Case, Decision, Policy, Rules, Verdict};

use super::Host;

#[derive(Debug)]
struct ByFunction(fn(&Case) -> Option<Decision>);

impl Rules for ByFunction {
    fn judge(&self, case: &Case) -> Verdict {
        let rule = self.0(case).map(|decision| format!("to-{}", decision.as_str()));
        Verdict::new(self.0(case).unwrap_or(Decision::Ask), rule, "")
    }
}

/// Its rules are called `to-allow`, `to-ask` and `to-deny`.
pub(crate) fn policy(decide: fn(&Case) -> Option<Decision>) -> Policy {
    let mut policy = Policy::default();
    (policy.count, policy.digest) = (3, "d1".to_owned());
    policy.rules = Some(Arc::new(ByFunction(decide)));
    policy
}

impl Host {
    /// It is given again after each restart.
    pub(crate) fn enforce(&mut self, policy: Policy) {
        self.input(Input::Policy(&policy));
        self.policy = Some(policy);
    }
}
