//! From the text of an SQL expression to one that can be evaluated.
//!
//! A variable may have put a secret anywhere in the text, and a forgotten quote makes names and operators of it.
//! So errors point at a position, and repeat none of the text.

mod bind;
mod literal;

use rowferry_sdk::{Context, Error, Result};
use sqlparser::ast;
use sqlparser::dialect::{GenericDialect, MySqlDialect};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use crate::expression::Expr;

/// Of names, keywords and operators, which bound how long a chain can be. Values are free.
const MAX_WORDS: usize = 2000;
const MAX_DEPTH: usize = 64;

/// `column` gives the value that a name stands for.
pub fn compile(sql: &str, column: &mut dyn FnMut(&str) -> Result<Expr>, context: &Context) -> Result<Expr> {
    bind::Binder { column, context, depth: 0, has_pointed: false }.bind(&parse(sql)?)
}

fn too_deep() -> Error {
    Error::new(format!("the expression nests over {MAX_DEPTH} deep; spread it over two transformers"))
}

fn at(error: Error, Location { line, column }: Location) -> Error {
    match line {
        0 => error,
        1 => error.within(format_args!("at character {column}")),
        _ => error.within(format_args!("at character {column} of its line {line}")),
    }
}

/// The parser's messages are like `Expected: ), found: TEXT at Line: 1, Column: 9`.
fn syntax_error(cause: &str) -> Error {
    let expected = cause.strip_prefix("Expected: ").and_then(|rest| rest.split_once(", found"));
    let advice = match expected {
        Some(("EOF", _)) => "an operator or a comma may be missing".into(),
        Some((expected, _)) => format!("{expected} was expected"),
        None => "check its quotes, commas and brackets".into(),
    };
    let place = cause.rsplit_once(" at Line: ").and_then(|(_, place)| place.split_once(", Column: "));
    let place = place.and_then(|(line, column)| Some(Location::new(line.parse().ok()?, column.parse().ok()?)));
    at(Error::new(format!("this is not an SQL expression; {advice}")), place.unwrap_or(Location::empty()))
}

fn parse(sql: &str) -> Result<ast::Expr> {
    // The generic dialect has the strings that we want, and MySQL's the operators.
    let mut tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location().map_err(|cause| {
        at(Error::new("this is not an SQL expression; a quote is missing, or an escape is wrong"), cause.location)
    })?;
    for token in &mut tokens {
        make_plain(&mut token.token).map_err(|error| at(error, token.span.start))?;
    }
    if tokens.array_windows().any(is_bare_date) {
        return Err(Error::new(
            "a date needs quotes, as in '2024-01-31' or '${day}'; to subtract, put spaces around the -",
        ));
    }
    let is_free = |token: &Token| {
        matches!(token, Token::Whitespace(_) | Token::Comma | Token::Number(..) | Token::SingleQuotedString(_))
    };
    if tokens.iter().filter(|token| !is_free(&token.token)).count() > MAX_WORDS {
        return Err(Error::new(format!(
            "the expression has over {MAX_WORDS} names and operators; list values with IN"
        )));
    }
    let dialect = MySqlDialect {};
    let mut parser = Parser::new(&dialect).with_recursion_limit(MAX_DEPTH).with_tokens_with_locations(tokens);
    parser.parse_expr().and_then(|expr| parser.expect_token(&Token::EOF).map(|_| expr)).map_err(|cause| match cause {
        ParserError::RecursionLimitExceeded => too_deep(),
        ParserError::TokenizerError(cause) | ParserError::ParserError(cause) => syntax_error(&cause),
    })
}

fn is_bare_date([year, dash, month, other_dash, day]: &[TokenWithSpan; 5]) -> bool {
    let has = |part: &TokenWithSpan, count| matches!(&part.token, Token::Number(digits, _) if digits.len() == count);
    has(year, 4) && *dash == Token::Minus && has(month, 2) && *other_dash == Token::Minus && has(day, 2)
}

/// Refuses the quoting that Hive and standard SQL read differently, since a guess could be wrong data.
fn make_plain(token: &mut Token) -> Result<()> {
    match token {
        Token::SingleQuotedString(text) if text.contains('\\') => Err(Error::new(
            "a backslash in a plain SQL string is ambiguous; write r'\\d' to keep it, or e'\\n' for an escape",
        )),
        Token::Word(word) if word.quote_style == Some('"') => {
            Err(Error::new("double quotes are ambiguous in SQL; write 'text' or `name`"))
        }
        Token::SingleQuotedRawStringLiteral(text) | Token::EscapedStringLiteral(text) => {
            *token = Token::SingleQuotedString(std::mem::take(text));
            Ok(())
        }
        _ => Ok(()),
    }
}
