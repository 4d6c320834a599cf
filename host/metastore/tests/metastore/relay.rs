//! Stands between the client and a real metastore, to be a second server or to fail like one.

use std::io::{BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use rowferry_metastore::thrift::Message;

/// Serves each connection to the returned address on a thread.
pub fn serve(handle: impl Fn(TcpStream) + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let handle = Arc::new(handle);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let handle = Arc::clone(&handle);
            thread::spawn(move || handle(stream));
        }
    });
    address
}

/// Passes calls on to `server`, and its answers back through `answer`. If that gives none, hangs up.
pub fn relay(server: &str, answer: impl Fn(Message) -> Option<Message> + Send + Sync + 'static) -> String {
    let server = server.to_owned();
    serve(move |client| {
        let server = TcpStream::connect(&server).unwrap();
        while let Ok(call) = Message::decode(BufReader::new(&client)) {
            (&server).write_all(&call.encode()).unwrap();
            let reply = answer(Message::decode(BufReader::new(&server)).unwrap());
            if reply.is_none_or(|reply| (&client).write_all(&reply.encode()).is_err()) {
                break;
            }
        }
    })
}
