//! The `jsonl` and `generate` readers, and the writers of text.
