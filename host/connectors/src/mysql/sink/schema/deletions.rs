//! What a job's `pre_sql` deletes from its table, as far as its words tell.

use sqlparser::dialect::MySqlDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::mysql::client::TableName;
use crate::mysql::sink::settings::Settings;

const DELETING: [&str; 4] = ["DELETE", "TRUNCATE", "DROP", "RENAME"];

/// Whether a statement deletes and names the table, or calls a procedure, which might do anything.
pub fn may_delete(settings: &Settings) -> bool {
    let has = |tokens: &[Token], word: &str| tokens.iter().any(|token| is(token, word));
    statements(&settings.pre_sql).iter().any(|tokens| {
        has(tokens, "CALL") || has(tokens, &settings.table.table) && DELETING.iter().any(|verb| has(tokens, verb))
    })
}

/// For each plain DELETE or TRUNCATE of the table, a condition for the rows that it deletes.
pub fn conditions(settings: &Settings) -> Vec<String> {
    statements(&settings.pre_sql).iter().filter_map(|tokens| condition(tokens, &settings.table)).collect()
}

fn statements(script: &[String]) -> Vec<Vec<Token>> {
    let tokens = |sql: &String| Tokenizer::new(&MySqlDialect {}, sql).with_unescape(false).tokenize().ok();
    let split = |tokens: Vec<Token>| Vec::from_iter(tokens.split(|token| *token == Token::SemiColon).map(Vec::from));
    script.iter().filter_map(tokens).flat_map(split).collect()
}

fn is(token: &Token, word: &str) -> bool {
    matches!(token, Token::Word(own) if own.value.replace("``", "`").to_lowercase() == word.to_lowercase())
}

fn condition(tokens: &[Token], table: &TableName) -> Option<String> {
    let (head, rest) = tokens.split_at(tokens.iter().position(|token| is(token, "WHERE")).unwrap_or(tokens.len()));
    let words = Vec::from_iter(head.iter().filter(|token| !matches!(token, Token::Whitespace(_))));
    let name = match &words[..] {
        [verb, from, name @ ..] if is(verb, "DELETE") && is(from, "FROM") => name,
        [verb, noun, name @ ..] if is(verb, "TRUNCATE") && is(noun, "TABLE") => name,
        [verb, name @ ..] if is(verb, "TRUNCATE") => name,
        _ => return None,
    };
    let is_ours = match name {
        [name] => is(name, &table.table),
        [database, Token::Period, name] => is(database, &table.database) && is(name, &table.table),
        _ => false,
    };
    // The line break ends a comment.
    let text = |condition: &[Token]| format!("({}\n)", String::from_iter(condition.iter().map(Token::to_string)));
    is_ours.then(|| rest.get(1..).map_or("TRUE".to_owned(), text))
}
