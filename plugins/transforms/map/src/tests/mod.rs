mod columns;
mod expressions;
mod hive;
mod secrets;
