//! Rules in, a verdict out: what a coding agent may do without asking a person.
