//! The modes of writing, and what they do to the rows that a table has.

mod basics;
mod creating;
mod mirroring;
mod ordering;
mod overwriting;
mod scripts;
mod sorting;
mod unchanged;
