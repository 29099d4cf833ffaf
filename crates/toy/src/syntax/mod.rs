//! From text to a syntax tree.

pub(crate) mod ast;
mod expressions;
mod lexer;
pub(crate) mod names;
mod parser;
mod token;

pub(crate) use parser::parse;
