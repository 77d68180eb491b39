//! Keeps the passwords in URLs out of what is shown or stored.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// A URL without its password, whether that is before the host or a parameter. Other text is left as it is.
///
/// It isn't parsed: a database's URL may have several hosts or none, and a password that needed escaping.
pub fn without_password(text: &str) -> String {
    static PASSWORDS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"^(\s*[\w+.-]+://[^:/?]*):(?:\d*[^\d/?].*|\d*)(@)", r"^(\s*[\w+.-]+://.*[?&])password=[^&]*&?"]
            .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    let [before_host, parameter] = &*PASSWORDS;
    let text = match parameter.replace(text, "$1") {
        Cow::Owned(shorter) => shorter.trim_end_matches(['?', '&']).to_owned(),
        Cow::Borrowed(same) => same.to_owned(),
    };
    before_host.replace(&text, "$1$2").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_leave_urls_that_no_parser_would_take() {
        for (given, shown) in [
            ("postgresql://me:p@ss/w#rd@a:1,b:2/db", "postgresql://me@a:1,b:2/db"),
            ("postgresql://me:1234@/db?host=/tmp", "postgresql://me@/db?host=/tmp"),
            ("postgresql://me@server:secret@host/db", "postgresql://me@server@host/db"),
            ("postgresql://host:5432/db?user=me@server&password=a@b", "postgresql://host:5432/db?user=me@server"),
            ("postgresql://me@host:5432/db?password=x&sslmode=require", "postgresql://me@host:5432/db?sslmode=require"),
            ("Started by me: me@example.com?", "Started by me: me@example.com?"),
        ] {
            assert_eq!(without_password(given), shown);
        }
    }
}
