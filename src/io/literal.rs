//! The Python literals of a `.npy` header, which NumPy reads with `ast.literal_eval`.
//!
//! The crate py_literal lacks Python 2's `2L` and `u'..'`, comments and line breaks, and takes exponential time on
//! nested brackets.

/// A parsed literal.
#[derive(Debug, PartialEq)]
pub(super) enum Literal {
    Bool(bool),
    /// Saturated to the range of `i128`.
    Integer(i128),
    Text(String),
    Tuple(Vec<Literal>),
    List(Vec<Literal>),
    Dictionary(Vec<(Literal, Literal)>),
}

/// The limit on nested brackets, which is that of Python's tokenizer. It bounds the recursion.
const MAX_DEPTH: usize = 200;

/// Parses `source`, which must be exactly one literal.
pub(super) fn parse_literal(source: &str) -> Option<Literal> {
    let mut parser = Parser { rest: source };
    let literal = parser.parse_value(0)?;
    parser.skip_whitespace();
    parser.rest.is_empty().then_some(literal)
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    /// Also skips comments and line continuations.
    fn skip_whitespace(&mut self) {
        loop {
            self.rest = self.rest.trim_ascii_start();
            if self.rest.starts_with('#') {
                self.take_while(|character| !matches!(character, '\n' | '\r'));
            } else if !self.consume_prefix("\\\n") && !self.consume_prefix("\\\r") {
                return;
            }
        }
    }

    fn take_while(&mut self, predicate: impl Fn(char) -> bool) -> &'a str {
        let len = self.rest.len() - self.rest.trim_start_matches(predicate).len();
        let (taken, rest) = self.rest.split_at(len);
        self.rest = rest;
        taken
    }

    fn consume_prefix(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn consume_token(&mut self, token: &str) -> bool {
        self.skip_whitespace();
        self.consume_prefix(token)
    }

    fn parse_value(&mut self, depth: usize) -> Option<Literal> {
        if depth > MAX_DEPTH {
            return None;
        }
        let parse_item = |parser: &mut Self| parser.parse_value(depth + 1);
        Some(if self.consume_token("(") {
            // Parentheses around one item without a comma only group it.
            match self.parse_items(")", parse_item)? {
                (mut items, false) if items.len() == 1 => items.pop()?,
                (items, _) => Literal::Tuple(items),
            }
        } else if self.consume_token("[") {
            Literal::List(self.parse_items("]", parse_item)?.0)
        } else if self.consume_token("{") {
            let parse_entry = |parser: &mut Self| {
                let key = parse_item(parser)?;
                parser.consume_token(":").then_some(())?;
                Some((key, parse_item(parser)?))
            };
            Literal::Dictionary(self.parse_items("}", parse_entry)?.0)
        } else if self.consume_token("True") {
            Literal::Bool(true)
        } else if self.consume_token("False") {
            Literal::Bool(false)
        } else if self.is_at_string() {
            // Adjacent strings are concatenated.
            let mut text = String::new();
            while self.is_at_string() {
                self.parse_string(&mut text)?;
                self.skip_whitespace();
            }
            Literal::Text(text)
        } else {
            Literal::Integer(self.parse_integer()?)
        })
    }

    /// Parses comma-separated items up to `terminator`. The flag is whether a comma follows the last item.
    fn parse_items<Item>(
        &mut self,
        terminator: &str,
        parse_item: impl Fn(&mut Self) -> Option<Item>,
    ) -> Option<(Vec<Item>, bool)> {
        let mut items = vec![];
        while !self.consume_token(terminator) {
            items.push(parse_item(self)?);
            if !self.consume_token(",") {
                return self.consume_token(terminator).then_some((items, false));
            }
        }
        Some((items, true))
    }

    fn parse_integer(&mut self) -> Option<i128> {
        let is_negative = !self.consume_token("+") && self.consume_token("-");
        self.skip_whitespace();
        let token = self
            .take_while(|character| {
                character.is_ascii_alphanumeric() && character != 'L' || character == '_'
            })
            .to_ascii_lowercase();
        // Python 2's suffix for a `long`.
        self.consume_token("L");
        let (radix, digits) = match token.as_bytes() {
            [b'0', b'x', ..] => (16, &token[2..]),
            [b'0', b'o', ..] => (8, &token[2..]),
            [b'0', b'b', ..] => (2, &token[2..]),
            // A leading zero was octal in Python 2, and is a syntax error in Python 3.
            [b'0', ..] if token.contains(|digit| !matches!(digit, '0' | '_')) => return None,
            [b'0'..=b'9', ..] => (10, &token[..]),
            _ => return None,
        };
        let mut digits = digits.chars().filter(|&digit| digit != '_').peekable();
        digits.peek()?;
        let magnitude = digits.try_fold(0i128, |value, digit| {
            let digit = digit.to_digit(radix)?.into();
            Some(value.saturating_mul(radix.into()).saturating_add(digit))
        })?;
        Some(if is_negative { -magnitude } else { magnitude })
    }

    fn is_at_string(&self) -> bool {
        let rest = self.rest.strip_prefix(['u', 'U', 'r', 'R']);
        rest.unwrap_or(self.rest).starts_with(['\'', '"'])
    }

    /// Appends the contents of one string literal to `text`.
    fn parse_string(&mut self, text: &mut String) -> Option<()> {
        let is_raw = self
            .take_while(char::is_alphabetic)
            .eq_ignore_ascii_case("r");
        let quote = ["'''", "\"\"\"", "'", "\""]
            .into_iter()
            .find(|quote| self.consume_prefix(quote))?;
        while !self.consume_prefix(quote) {
            match self.take_character()? {
                '\\' if !is_raw => text.extend(self.parse_escape()?),
                character => text.push(character),
            }
        }
        Some(())
    }

    /// Parses what follows a backslash. The inner `None` is an escaped line break.
    fn parse_escape(&mut self) -> Option<Option<char>> {
        let is_octal_digit = |byte: &u8| matches!(byte, b'0'..=b'7');
        let (radix, digit_count) =
            match self.rest.bytes().take(3).take_while(is_octal_digit).count() {
                0 => match self.take_character()? {
                    'x' => (16, 2),
                    'u' => (16, 4),
                    'U' => (16, 8),
                    '\n' => return Some(None),
                    character @ ('\\' | '\'' | '"') => return Some(Some(character)),
                    // The other escapes are control characters, which no key or numeric dtype contains.
                    _ => return Some(Some(char::REPLACEMENT_CHARACTER)),
                },
                digit_count => (8, digit_count),
            };
        let (digits, rest) = self.rest.split_at_checked(digit_count)?;
        self.rest = rest;
        char::from_u32(u32::from_str_radix(digits, radix).ok()?).map(Some)
    }

    fn take_character(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }
}
