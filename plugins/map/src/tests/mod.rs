mod columns;
mod expressions;
