//! What tapline up runs: the relay, the machines and the alerts in one process.
