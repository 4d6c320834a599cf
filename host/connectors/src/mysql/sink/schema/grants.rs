//! Whether the account has a grant whose lack no statement reveals.

use crate::mysql::client::{Connection, TableName, quote_text};
use crate::sql::fault::Fault;

/// A line of SHOW GRANTS, which lists those of the session's roles too.
#[derive(Debug, PartialEq)]
struct Grant {
    is_revoked: bool,
    has_trigger: bool,
    /// A pattern for LIKE, or none for all.
    database: Option<String>,
    table: Option<String>,
}

/// Without the grant TRIGGER, a table seems to have none. Trying to create one tells nothing, since
/// a server with a binary log first asks for SUPER.
pub fn can_see_triggers(connection: &mut Connection, target: &TableName) -> Result<bool, Fault> {
    let mut grants = Vec::from_iter(connection.query("SHOW GRANTS")?.iter().filter_map(|row| parse(&row.text(0))));
    grants.retain(|grant| grant.table.as_ref().is_none_or(|table| table.eq_ignore_ascii_case(&target.table)));
    let is_exact = |grant: &Grant| {
        grant.database.as_ref().is_some_and(|name| name.replace('\\', "").eq_ignore_ascii_case(&target.database))
    };
    // The server uses only the closest of the patterns that match.
    let heeds_patterns = !grants.iter().any(|grant| is_exact(grant) && grant.table.is_none());
    let is_revoked = grants.iter().any(|grant| grant.is_revoked && grant.has_trigger && is_exact(grant));
    for grant in grants.iter().filter(|grant| grant.has_trigger && !grant.is_revoked) {
        let applies = match &grant.database {
            None => !is_revoked,
            Some(_) if is_exact(grant) => true,
            Some(pattern) if heeds_patterns && grant.table.is_none() => {
                let query = format!("SELECT {} LIKE {}", quote_text(&target.database), quote_text(pattern));
                connection.value::<u8>(&query)? == Some(1)
            }
            Some(_) => false,
        };
        if applies {
            return Ok(true);
        }
    }
    Ok(false)
}

fn parse(line: &str) -> Option<Grant> {
    let (verb, rest) = line.split_once(' ')?;
    let (privileges, scope) = rest.split_once(" ON ")?;
    let (database, rest) = name(scope)?;
    Some(Grant {
        is_revoked: verb == "REVOKE",
        has_trigger: privileges.split(", ").any(|privilege| matches!(privilege, "TRIGGER" | "ALL PRIVILEGES")),
        database,
        table: name(rest.strip_prefix('.')?)?.0,
    })
}

/// `*` or a quoted name, and what follows it.
fn name(text: &str) -> Option<(Option<String>, &str)> {
    if let Some(rest) = text.strip_prefix('*') {
        return Some((None, rest));
    }
    let quote = text.chars().next().filter(|quote| matches!(quote, '`' | '"'))?;
    let (mut name, mut rest) = (String::new(), text);
    while let Some((part, after)) = rest.strip_prefix(quote).and_then(|rest| rest.split_once(quote)) {
        name.extend((rest.len() < text.len()).then_some(quote));
        name.push_str(part);
        rest = after;
    }
    Some((Some(name), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_gives_its_scope() {
        let grant = |is_revoked, has_trigger, database: Option<&str>, table: Option<&str>| {
            Some(Grant { is_revoked, has_trigger, database: database.map(Into::into), table: table.map(Into::into) })
        };
        for (line, expected) in [
            ("GRANT ALL PRIVILEGES ON *.* TO `a`@`%`", grant(false, true, None, None)),
            ("GRANT SELECT, TRIGGER ON `a.``b`.* TO `a`@`%`", grant(false, true, Some("a.`b"), None)),
            ("GRANT SELECT ON \"d\".\"TRIGGER\" TO a", grant(false, false, Some("d"), Some("TRIGGER"))),
            ("REVOKE TRIGGER ON `d`.* FROM `a`@`%`", grant(true, true, Some("d"), None)),
            ("GRANT ALL PRIVILEGES ON PROCEDURE `d`.`p` TO `a`@`%`", None),
            ("GRANT `role`@`%` TO `a`@`%`", None),
        ] {
            assert_eq!(parse(line), expected, "{line}");
        }
    }
}
