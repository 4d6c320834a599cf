//! Thrift's SASL transport, with the GSSAPI mechanism of RFC 4752.

use std::io::{self, Cursor, Read, Write};

use super::gssapi::Context;
use crate::thrift::decode::{invalid, read_array, read_binary};
use crate::{options::Kerberos, thrift::encode::write_binary};

const START: u8 = 1;
const OK: u8 = 2;
const BAD: u8 = 3;
const ERROR: u8 = 4;
const COMPLETE: u8 = 5;

// The protections, which Hadoop calls authentication, integrity and privacy.
const AUTH: u8 = 1;
const AUTH_INT: u8 = 2;
const AUTH_CONF: u8 = 4;

const MAX_TOKEN: usize = 1 << 20;
/// Java sends a whole message as one frame, whatever size was agreed.
const MAX_FRAME: usize = 1 << 30;

/// Whether an answer that starts with this byte is a SASL server's complaint.
pub(crate) fn is_refusal(first_byte: u8) -> bool {
    matches!(first_byte, BAD | ERROR)
}

pub(crate) enum Failure {
    /// Kerberos failed on our side.
    Local(String),
    /// The server said no.
    Refused(String),
    Io(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// An authenticated conversation, whose messages travel in frames.
pub(crate) struct Session {
    context: Context,
    protection: u8,
}

impl Session {
    /// Fetches the ticket for `service`, and gives the token that opens the conversation.
    pub fn prepare(kerberos: &Kerberos, service: &str) -> Result<(Context, Vec<u8>), Failure> {
        let mut context = Context::new(kerberos, service).map_err(Failure::Local)?;
        let token = context.step(&[]).map_err(Failure::Local)?;
        Ok((context, token))
    }

    pub fn negotiate(stream: &mut (impl Read + Write), mut context: Context, token: &[u8]) -> Result<Self, Failure> {
        // In one write, so that a refusal of the first part cannot break the second.
        stream.write_all(&[step(START, b"GSSAPI"), step(OK, token)].concat())?;
        while !context.is_established {
            let token = context.step(&receive(stream, OK)?).map_err(Failure::Local)?;
            stream.write_all(&step(OK, &token))?;
        }
        let offer = context.unwrap(&receive(stream, OK)?, false).map_err(Failure::Local)?;
        let protection = match offer[..] {
            [offered, _, _, _] => [AUTH_CONF, AUTH_INT, AUTH].into_iter().find(|layer| offered & layer != 0),
            _ => None,
        };
        let protection = protection.ok_or_else(|| Failure::Local("the server offers no known protection".into()))?;
        let largest_frame = if protection == AUTH { 0 } else { 0xff };
        let choice = [protection, largest_frame, largest_frame, largest_frame];
        stream.write_all(&step(COMPLETE, &context.wrap(&choice, false).map_err(Failure::Local)?))?;
        receive(stream, COMPLETE)?;
        Ok(Self { context, protection })
    }

    pub fn frame(&mut self, mut message: Vec<u8>) -> io::Result<Vec<u8>> {
        if self.protection != AUTH {
            message = self.context.wrap(&message, self.protection == AUTH_CONF).map_err(io::Error::other)?;
        }
        let mut frame = Vec::new();
        write_binary(&message, &mut frame);
        Ok(frame)
    }

    /// What the frames of `input` carry.
    pub fn unframe(&mut self, input: impl Read) -> impl Read {
        Frames { session: self, input, frame: Cursor::default() }
    }
}

struct Frames<'a, R> {
    session: &'a mut Session,
    input: R,
    frame: Cursor<Vec<u8>>,
}

impl<R: Read> Read for Frames<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.position() == self.frame.get_ref().len() as u64 {
            let Session { context, protection } = self.session;
            let mut frame = read_binary(&mut self.input, MAX_FRAME)?;
            if *protection != AUTH {
                frame = context.unwrap(&frame, *protection == AUTH_CONF).map_err(io::Error::other)?;
            }
            self.frame = Cursor::new(frame);
        }
        self.frame.read(buffer)
    }
}

fn step(status: u8, payload: &[u8]) -> Vec<u8> {
    let mut bytes = vec![status];
    write_binary(payload, &mut bytes);
    bytes
}

fn receive(input: &mut impl Read, expected: u8) -> Result<Vec<u8>, Failure> {
    let [status] = read_array(input)?;
    if status != expected && !is_refusal(status) {
        return Err(invalid("it does not speak Thrift's SASL").into());
    }
    let payload = read_binary(input, MAX_TOKEN)?;
    if is_refusal(status) {
        return Err(Failure::Refused(String::from_utf8_lossy(&payload).into_owned()));
    }
    Ok(payload)
}
