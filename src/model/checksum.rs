//! The checksums that publishers give for their files.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::digest::DynDigest;

use super::{Cause, FileError};

/// An MD5, SHA-1, SHA-256 or SHA-512 in hexadecimal, known by its length. It may follow its name, as in `sha256:…`.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Checksum(Vec<u8>);

impl FromStr for Checksum {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, digits) = text.trim().split_once([':', '=']).unwrap_or(("", text.trim()));
        let plain = |name: &str| name.trim().replace('-', "").to_ascii_uppercase();
        let fits = |sum: &Self| sum.algorithm().is_some_and(|(own, _)| name.is_empty() || plain(name) == plain(own));
        let checksum = hex::decode(digits.trim()).ok().map(Self).filter(fits);
        checksum.ok_or_else(|| format!("the checksum {text:?} isn't an MD5, SHA-1, SHA-256 or SHA-512 in hexadecimal"))
    }
}

impl TryFrom<String> for Checksum {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Checksum> for String {
    fn from(checksum: Checksum) -> Self {
        hex::encode(checksum.0)
    }
}

impl Checksum {
    fn algorithm(&self) -> Option<(&'static str, Box<dyn DynDigest>)> {
        Some(match self.0.len() {
            16 => ("MD5", Box::<md5::Md5>::default()),
            20 => ("SHA-1", Box::<sha1::Sha1>::default()),
            32 => ("SHA-256", Box::<sha2::Sha256>::default()),
            64 => ("SHA-512", Box::<sha2::Sha512>::default()),
            _ => return None,
        })
    }
}

/// Compares a body, as it passes, with what its source said of it.
pub struct Verifier<'a> {
    digest: Option<(&'a Checksum, &'static str, Box<dyn DynDigest>)>,
    size: Option<u64>,
    seen: u64,
}

impl<'a> Verifier<'a> {
    /// `None` if the source said nothing.
    pub fn new(checksum: Option<&'a Checksum>, size: Option<u64>) -> Option<Self> {
        let digest = checksum.and_then(|sum| sum.algorithm().map(|(name, digest)| (sum, name, digest)));
        (digest.is_some() || size.is_some()).then_some(Self { digest, size, seen: 0 })
    }

    /// Takes the next bytes.
    pub fn update(&mut self, bytes: &[u8]) {
        self.seen += bytes.len() as u64;
        self.digest.iter_mut().for_each(|(.., digest)| digest.update(bytes));
    }

    /// Fails unless the bytes were the ones that the source meant.
    pub fn finish(self) -> Result<(), FileError> {
        if let Some(size) = self.size.filter(|size| *size != self.seen) {
            return Err(differs("size in bytes", self.seen, size));
        }
        match self.digest.map(|(stated, name, digest)| (stated, name, digest.finalize())) {
            Some((Checksum(stated), name, own)) if **stated != *own => {
                Err(differs(name, hex::encode(own), hex::encode(stated)))
            }
            _ => Ok(()),
        }
    }
}

fn differs(what: &str, own: impl fmt::Display, stated: impl fmt::Display) -> FileError {
    FileError::new(Cause::Checksum, format!("its {what} is {own}, but the source states {stated}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(stated: &str, bytes: &[u8]) -> Result<(), FileError> {
        let checksum = stated.parse().unwrap();
        let mut verifier = Verifier::new(Some(&checksum), None).unwrap();
        bytes.chunks(2).for_each(|chunk| verifier.update(chunk));
        verifier.finish()
    }

    #[test]
    fn each_algorithm_is_known_by_its_length() {
        for stated in [
            "900150983CD24FB0D6963F7D28E17F72",
            "sha1:a9993e364706816aba3e25717850c26c9cd0d89d",
            " SHA-256=ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad\n",
            "ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a\
             2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f",
        ] {
            assert_eq!(check(stated, b"abc"), Ok(()));
            assert_eq!(check(stated, b"abd").unwrap_err().cause, Cause::Checksum);
        }
    }

    #[test]
    fn another_algorithm_of_the_same_length_is_refused() {
        for stated in [format!("blake3:{}", "0".repeat(64)), "abcd".to_owned(), "z".repeat(32)] {
            assert!(stated.parse::<Checksum>().is_err(), "{stated}");
        }
    }
}
