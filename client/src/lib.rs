//! A consumer of any AEP relay: follow it, fold an inbox, send a command.
