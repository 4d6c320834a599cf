//! A remote file that answers reads from the bytes that it holds, and makes few requests for the rest.

use std::ops::Range;

use rowferry_core::Result;

use super::file_system::OpenFile;

/// Fetching this much in vain costs less than another round trip.
const LEAST_REQUEST: u64 = 128 << 10;

pub struct CoalescingFile {
    file: Box<dyn OpenFile>,
    size: u64,
    fetched_ahead: Vec<Buffer>,
    /// What came with the last small read.
    latest: Buffer,
}

#[derive(Default)]
struct Buffer {
    offset: u64,
    bytes: Vec<u8>,
}

impl Buffer {
    /// What it holds from `offset` on.
    fn starting_at(&self, offset: u64) -> Option<&[u8]> {
        self.bytes.get(offset.checked_sub(self.offset)? as usize..).filter(|rest| !rest.is_empty())
    }
}

/// Onwards, and backwards where the file ends first. So a tail or a small file takes one request.
fn widened(range: Range<u64>, size: u64) -> Range<u64> {
    let end = range.end.max(range.start.saturating_add(LEAST_REQUEST)).min(size);
    range.start.min(end.saturating_sub(LEAST_REQUEST))..end
}

/// The fewest requests that are worth making for these ranges, which may pass the file's end.
pub fn requests(ranges: impl IntoIterator<Item = Range<u64>>, size: u64) -> Vec<Range<u64>> {
    let within = ranges.into_iter().filter(|range| range.start < range.end.min(size));
    let mut requests = Vec::from_iter(within.map(|range| widened(range, size)));
    requests.sort_unstable_by_key(|range| range.start);
    requests.dedup_by(|next, last| {
        let is_near = next.start.saturating_sub(last.end) <= LEAST_REQUEST;
        if is_near {
            last.end = last.end.max(next.end);
        }
        is_near
    });
    requests
}

impl CoalescingFile {
    pub fn new(file: Box<dyn OpenFile>, size: u64) -> Self {
        Self { file, size, fetched_ahead: Vec::new(), latest: Buffer::default() }
    }

    /// Holds the bytes for as long as the file is open.
    pub fn fetch_ahead(&mut self, range: &Range<u64>) -> Result<()> {
        let bytes = self.file.read_once(range.start, (range.end - range.start) as usize)?;
        self.fetched_ahead.push(Buffer { offset: range.start, bytes });
        Ok(())
    }
}

impl OpenFile for CoalescingFile {
    fn read(&mut self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < length {
            let (start, left) = (offset + bytes.len() as u64, length - bytes.len());
            let request = widened(start..start + left as u64, self.size);
            let held = self.fetched_ahead.iter().chain([&self.latest]).find_map(|buffer| buffer.starting_at(start));
            match held {
                Some(held) => {
                    bytes.reserve_exact(left);
                    bytes.extend_from_slice(&held[..left.min(held.len())]);
                }
                None if request.contains(&start) && request.end - request.start > left as u64 => {
                    let bytes = self.file.read(request.start, (request.end - request.start) as usize)?;
                    self.latest = Buffer { offset: request.start, bytes };
                }
                None if bytes.is_empty() => return self.file.read(start, left),
                None => bytes.extend(self.file.read(start, left)?),
            }
        }
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{Receiver, Sender, channel};

    use super::*;

    struct Recording(Vec<u8>, Sender<usize>);

    impl OpenFile for Recording {
        fn read(&mut self, offset: u64, length: usize) -> Result<Vec<u8>> {
            self.1.send(length).unwrap();
            Ok(self.0[offset as usize..][..length].to_vec())
        }
    }

    /// With the lengths of its requests.
    fn open(content: &[u8]) -> (CoalescingFile, Receiver<usize>) {
        let (sender, lengths) = channel();
        (CoalescingFile::new(Box::new(Recording(content.to_vec(), sender)), content.len() as u64), lengths)
    }

    #[test]
    fn any_reads_give_the_files_bytes_whatever_was_fetched_ahead() {
        let (mut random, mut noise) = (fastrand::Rng::with_seed(1), vec![0; 1 << 20]);
        random.fill(&mut noise);
        for _ in 0..300 {
            let content = &noise[..random.usize(1..=noise.len()) >> random.u32(..4)];
            let ((mut file, lengths), size) = (open(content), content.len() as u64);
            let mut range = || {
                let start = random.u64(..=size);
                start..start + (random.u64(..=size - start) >> random.u32(..8))
            };
            let ahead = [range(), range(), size..size + 5];
            requests(ahead.clone(), size).iter().for_each(|request| file.fetch_ahead(request).unwrap());
            for (number, Range { start, end }) in ahead.into_iter().take(2).chain([(); 8].map(|()| range())).enumerate()
            {
                lengths.try_iter().for_each(drop);
                assert!(file.read(start, (end - start) as usize).unwrap() == content[start as usize..end as usize]);
                assert!(lengths.try_iter().count() <= usize::from(number >= 2));
            }
        }
    }

    #[test]
    fn a_small_file_a_tail_and_neighbours_each_take_one_request() {
        for (size, offsets) in
            [(1000, [990, 0, 500]), (1 << 20, [1_048_566, 1_000_000, 950_000]), (1 << 20, [5, 15, 9000])]
        {
            let (mut file, lengths) = open(&vec![0; size]);
            offsets.into_iter().for_each(|offset| drop(file.read(offset, 10).unwrap()));
            assert_eq!(Vec::from_iter(lengths.try_iter()), [size.min(LEAST_REQUEST as usize)]);
        }
    }
}
