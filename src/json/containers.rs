//! The punctuation of objects and arrays.

use std::borrow::Cow;

use super::{Error, Walker};

/// A place among an object's members.
pub struct Members {
    begun: bool,
}

/// A place among an array's items.
pub struct Items {
    begun: bool,
}

/// The key of a member.
#[derive(Clone, Debug)]
pub struct Key(String);

impl Walker<'_> {
    /// Enters the object that is next.
    pub fn object(&mut self) -> Result<Members, Error> {
        self.expect(b'{', "expected an object").map(|()| Members { begun: false })
    }

    /// Enters the array that is next.
    pub fn array(&mut self) -> Result<Items, Error> {
        self.expect(b'[', "expected an array").map(|()| Items { begun: false })
    }

    fn expect(&mut self, byte: u8, reason: &str) -> Result<(), Error> {
        if self.eat(byte)? { Ok(()) } else { Err(self.unexpected(reason)) }
    }
}

impl Members {
    /// Passes the next key, after which the caller passes its value. `None` once it has left the object.
    pub fn next(&mut self, walker: &mut Walker) -> Result<Option<Key>, Error> {
        if walker.eat(b'}')? {
            return Ok(None);
        }
        if std::mem::replace(&mut self.begun, true) {
            walker.expect(b',', "expected `,` or `}`")?;
        }
        if walker.peek()? != Some(b'"') {
            return Err(walker.unexpected("expected a key"));
        }
        let key = Key(walker.value()?.to_owned());
        walker.expect(b':', "expected `:`").map(|()| Some(key))
    }
}

impl Items {
    /// Moves to the next item, which the caller then passes. False once it has left the array.
    pub fn next(&mut self, walker: &mut Walker) -> Result<bool, Error> {
        if walker.eat(b']')? {
            return Ok(false);
        }
        if std::mem::replace(&mut self.begun, true) {
            walker.expect(b',', "expected `,` or `]`")?;
        }
        Ok(true)
    }

    /// Expects no comma before the next item, as after [`Walker::until_line`].
    pub fn resume(&mut self) {
        self.begun = false;
    }
}

impl Key {
    /// Its JSON text, with the quotation marks.
    pub fn text(&self) -> &str {
        &self.0
    }

    /// What it spells.
    pub fn name(&self) -> Cow<'_, str> {
        let inner = &self.0[1..self.0.len() - 1];
        let unescaped = inner.contains('\\').then(|| serde_json::from_str(&self.0).ok()).flatten();
        unescaped.map_or(Cow::Borrowed(inner), Cow::Owned)
    }
}
