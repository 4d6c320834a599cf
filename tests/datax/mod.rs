//! DataX jobs, their launcher and `convert`.
