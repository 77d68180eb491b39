//! Local files, as answers.

use std::fs;
use std::io;

use crate::model::{Body, Cause, FileError, Request, Response};

pub(super) fn read(request: Request) -> Result<Response, FileError> {
    let open = || {
        let path = request.url.to_file_path().map_err(|()| io::Error::other("it isn't a path on this machine"))?;
        let mut file = fs::File::open(&path)?;
        if file.metadata()?.is_file() {
            return Ok(Body::file(path));
        }
        // A pipe can be read only once, and a body must be readable again.
        let mut copy = tempfile::NamedTempFile::new()?;
        io::copy(&mut file, &mut copy)?;
        Ok(Body::temporary(copy.into_temp_path()))
    };
    match open() {
        Ok(body) => Ok(Response::new(request, 200, body)),
        // A spider that counts its way through files can then tell their end, as on the web.
        Err(error) if io::Error::kind(&error) == io::ErrorKind::NotFound => Ok(Response::new(request, 404, "")),
        Err(error) => Err(FileError::new(Cause::Request, format!("can't be read: {error}"))),
    }
}
