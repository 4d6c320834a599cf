//! Writes the simplest ORC that holds whole numbers: no compression, no nulls, no runs.

const STRUCT: u64 = 12;
const LONG: u64 = 4;
const DATA: u64 = 1;

pub const ROW: [&str; 2] = ["id", "version"];
const EVENT: [&str; 6] = ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"];

/// A Protocol Buffers message.
#[derive(Default)]
struct Message(Vec<u8>);

fn push_varint(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

impl Message {
    fn number(mut self, field: u64, number: u64) -> Self {
        [field << 3, number].into_iter().for_each(|varint| push_varint(&mut self.0, varint));
        self
    }

    fn bytes(mut self, field: u64, bytes: impl AsRef<[u8]>) -> Self {
        [field << 3 | 2, bytes.as_ref().len() as u64].into_iter().for_each(|varint| push_varint(&mut self.0, varint));
        self.0.extend(bytes.as_ref());
        self
    }
}

/// Each row is the numbers of [`ROW`], after those of an event if `is_events`.
pub fn orc(rows: &[Vec<i64>], is_events: bool, stripe_rows: usize, event_counts: Option<String>) -> Vec<u8> {
    let parent = |names: &[&str], first: u64| {
        let member = |parent: Message, (id, name)| parent.number(2, id).bytes(3, name);
        (first..).zip(names).fold(Message::default().number(1, STRUCT), member)
    };
    let long = || Message::default().number(1, LONG);
    let (types, leaves): (Vec<_>, &[u64]) = match is_events {
        true => (
            vec![parent(&EVENT, 1), long(), long(), long(), long(), long(), parent(&ROW, 7), long(), long()],
            &[1, 2, 3, 4, 5, 7, 8],
        ),
        false => (vec![parent(&ROW, 1), long(), long()], &[1, 2]),
    };

    let (mut file, mut footer) = (b"ORC".to_vec(), Message::default());
    for stripe in rows.chunks(stripe_rows) {
        let (start, mut stripe_footer) = (file.len(), Message::default());
        for (position, &column) in leaves.iter().enumerate() {
            let stream_start = file.len();
            for literals in stripe.chunks(128) {
                file.push((literals.len() as u8).wrapping_neg());
                literals
                    .iter()
                    .for_each(|row| push_varint(&mut file, (row[position] << 1 ^ row[position] >> 63) as u64));
            }
            let stream =
                Message::default().number(1, DATA).number(2, column).number(3, (file.len() - stream_start) as u64);
            stripe_footer = stripe_footer.bytes(1, stream.0);
        }
        let stripe_footer =
            types.iter().fold(stripe_footer, |footer, _| footer.bytes(2, Message::default().number(1, 0).0));
        let extent = [start, 0, file.len() - start, stripe_footer.0.len(), stripe.len()];
        footer = footer
            .bytes(3, (1..).zip(extent).fold(Message::default(), |all, (field, n)| all.number(field, n as u64)).0);
        file.extend(stripe_footer.0);
    }
    footer = types.into_iter().fold(footer, |footer, each| footer.bytes(4, each.0));
    if let Some(counts) = event_counts {
        footer = footer.bytes(5, Message::default().bytes(1, "hive.acid.stats").bytes(2, counts).0);
    }
    let footer = footer.number(1, 3).number(2, file.len() as u64).number(6, rows.len() as u64).0;
    let postscript =
        Message::default().number(1, footer.len() as u64).number(2, 0).bytes(4, [0, 12]).bytes(8000, "ORC").0;
    let length = postscript.len() as u8;
    [file, footer, postscript, vec![length]].concat()
}
